"""The options of the commands. They load nothing heavy, so that help and mistakes are answered at once."""

import shlex
from argparse import Action, ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from pathlib import Path
from typing import Any


def reading_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("reading FILE, where it is ambiguous").add_argument
    add("--sheet", metavar="NAME")
    add("--encoding", metavar="NAME")
    add("--delimiter", metavar="CHARACTER")
    add("--decimal", choices=[".", ","], metavar="MARK", help=". or ,")
    add("--header-row", type=int, metavar="N", help="counted from 1; 0 for none")
    add("--day-first", action=BooleanOptionalAction, help="whether 01/02/2024 is 1 February")
    add("--ragged-rows", choices=["skip", "pad"], help="what to do with lines of another length")
    add("--totals", choices=["skip", "keep"], help="what to do with rows that may be totals")
    add("--dash", choices=["zero", "missing"], help="what a dash among numbers means")
    add("--missing-values", action=_AddCode, nargs=1, metavar="TEXT", help="means missing; repeat for several")
    add("--missing-in", action=_AddCode, nargs=2, dest="missing_values", metavar=("COLUMN", "TEXT"), help="only there")


class _AddCode(Action):
    """Gathers `missing_values`: a list, or a dictionary once a code is given for one column."""

    def __call__(self, parser: ArgumentParser, arguments: Namespace, values: Any, flag: str | None = None) -> None:
        codes, column = arguments.missing_values or [], values[0] if len(values) > 1 else "*"
        codes = codes if isinstance(codes, dict) else {"*": codes}
        codes[column] = [*codes.get(column, []), values[-1]]
        arguments.missing_values = codes if len(codes) > 1 else codes["*"]


def as_flag(option: str, value: Any) -> str:
    """What the reader's messages call an option on the command line."""
    flag = option.replace("_", "-")
    if option == "types":
        return " ".join(f"--type {shlex.quote(f'{name}={kind}')}" for name, kind in value.items())
    if value is None or isinstance(value, bool):
        return f"--no-{flag}" if value is False else f"--{flag}"
    return f"--{flag} {value!r}" if option == "decimal" else f"--{flag} {value}"


def given(arguments: Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    """Those of the named options that the user set."""
    return {name: value for name in names if (value := getattr(arguments, name, None)) is not None}


PASSWORD = "FAIRLAB_PASSWORD"


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"give a whole number from 1, not {text!r}")
    return int(text)


def serve_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", nargs="?", type=Path, metavar="FILE", help="a table to open instead of the example")
    add("--port", type=int, default=5006, metavar="N", help="default: %(default)s")
    add("--no-browser", action="store_true", help="do not open a browser")
    add("--num-procs", type=_count, default=1, metavar="N", help="worker processes (not on Windows); default: 1")
    add = parser.add_argument_group("serving others").add_argument
    add("--address", default="127.0.0.1", help="where to listen; default: %(default)s. Any other needs a login")
    add("--allow-websocket-origin", action="append", default=[], metavar="HOST", help="an address that visitors type")
    add("--ssl-certfile", type=Path, metavar="PEM", help="a certificate, to serve with TLS")
    add("--ssl-keyfile", type=Path, metavar="PEM", help="its key, if that is in a file of its own")
    add("--prefix", default="", metavar="PATH", help="serve under this path, such as /fairlab")
    add("--use-xheaders", action="store_true", help="trust a reverse proxy's X-Forwarded headers")
    logins = parser.add_argument_group("logging in", f"One password for all can also be set in {PASSWORD}.")
    add = logins.add_mutually_exclusive_group().add_argument
    add("--ask-password", action="store_true", help="type one password for all now")
    add("--basic-auth", metavar="JSON", help='a file of {"user": "password"}')
    add("--oauth-provider", metavar="NAME", help="one of Panel's, such as github, google, azure or generic")
    add("--no-login", action="store_true", help="let anyone in: for a class, or behind a proxy that logs people in")
    logins.add_argument(
        "--allow-user", action="append", default=[], metavar="NAME", help="whom OAuth lets in, such as '*@example.org'"
    )
    reading_options(parser)


LIMIT_BROKEN = 3


def report_options(parser: ArgumentParser) -> None:
    parser.epilog = (
        f"Exit status: 0 when done, 2 for bad input, {LIMIT_BROKEN} when a limit is broken or cannot be checked."
    )
    data = parser.add_mutually_exclusive_group()
    data.add_argument("file", nargs="?", type=Path, metavar="FILE", help="the table of decisions")
    data.add_argument("--example", metavar="NAME", help="adult, german, loans or payroll, instead of a file")
    add = parser.add_argument
    add("-o", "--output", type=Path, default=Path("report.html"), metavar="HTML", help="default: %(default)s")
    add("--json", type=Path, metavar="JSON", help="also write the figures here")
    add("--note", metavar="TEXT", help="your own words, for page one")
    add("--appendix", action="store_true", help="add other metrics, and fairlab's own rules")
    add("--include-rows", action="store_true", help="put individual people's rows in the report")
    add("--least-impact-ratio", type=float, metavar="X", help="a limit, such as 0.8, for use in CI")
    add("--device", help="cpu (the default) or cuda")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--analysis", type=Path, metavar="JSON", help="repeat a saved analysis on the same table")
    add("--settings", type=Path, metavar="JSON", help="apply a saved analysis to another table, without its pairs")
    add("--guess", action="store_true", help="guess the roles that are not given; if unsure, print them and stop")
    _role_options(parser)
    _audit_options(parser)
    reading_options(parser)


def _role_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("roles of the columns (repeat an option for several)").add_argument
    add("--outcome", metavar="COLUMN")
    add("--favourable", action="append", metavar="VALUE")
    add("--leave-out", action="append", metavar="VALUE", help="an outcome that means undecided")
    add("--blank", choices=["unfavourable", "favourable", "left out"], help="what an empty outcome means")
    add("--cutoff", type=_cutoff, metavar="X", help="for an outcome that is a score: a number, or median")
    add("--amount", action="store_true", default=None, help="the outcome is pay, a price or a limit")
    add("--favourable-side", choices=["above", "below"], help="of a score or an amount; default: above")
    add("--protected", action="append", metavar="COLUMN")
    add("--reference", action="append", type=_by_column, metavar="COLUMN=GROUP", help="default: the largest")
    add("--bins", action="append", type=_edges, metavar="COLUMN=25,60", help="where to cut a number or a date")
    add("--features", action="append", metavar="COLUMN", help="compare people on these only")
    add("--ignore", action="append", metavar="COLUMN")
    add("--id", metavar="COLUMN")
    add("--truth", metavar="COLUMN", help="what really happened")
    add("--truth-favourable", action="append", metavar="VALUE")
    add("--count", metavar="COLUMN", help="how many people a row stands for")
    add("--weight", metavar="COLUMN", help="sampling weights")
    add("--cluster", metavar="COLUMN", help="rows that share its value are not independent")
    add("--pool", metavar="COLUMN", help="who competed with whom, such as the vacancy of a ranking")
    add(
        "--type", dest="types", action="append", type=_by_column, metavar="COLUMN=TYPE", help="number, category or date"
    )
    add("--missing", action="append", type=_by_column, metavar="COLUMN=HOW", help="keep or drop rows that lack it")
    add("--unknown", action="append", type=_by_column, metavar="COLUMN=VALUE", help="a value that means unknown")
    add("--only", action="append", type=_by_column, metavar="COLUMN=VALUE", help="analyse only such rows")
    add("--as-is", action="append", metavar="COLUMN", help="keep it in as it stands, and ask nothing about it")
    add("--seed", type=int, metavar="N", help="for every split and sample; default: 0")
    add = parser.add_argument_group("words for the report").add_argument
    add("--label", dest="labels", action="append", type=_by_column, metavar="COLUMN=TEXT", help="a column's name")
    add("--value-label", dest="value_labels", action="append", nargs=3, metavar=("COLUMN", "VALUE", "TEXT"))
    add("--unit", metavar="TEXT", help="of an amount, such as $ or hours")


def _audit_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the audit").add_argument
    add("--metric", metavar="NAME", help="default: protected_euclidean")
    add("--scaling", choices=["standard", "rank"], help="of numbers, in the metric; default: standard")
    add("--k", type=int, metavar="N", help="neighbours for each person; default: 16")
    add("--crossed", action=BooleanOptionalAction, help="also match people in the crossings of the attributes")
    add("--within", action="append", metavar="COLUMN", help="also compare inside each of its levels")
    add("--period", choices=["month", "quarter", "year"], help="how to cut a date given to --within")
    add("--sample", type=int, metavar="N", help="the most people of a group to match, or 0 for all; default: 20000")
    add("--sensitivity", action=BooleanOptionalAction, help="other metrics in the appendix; default: yes")
    add("--subgroups", action=BooleanOptionalAction, help="search for subgroups; default: yes")


def _cutoff(text: str) -> float | str:
    try:
        return text if text == "median" else float(text)
    except ValueError:
        raise ArgumentTypeError(f"give a number or 'median', not {text!r}") from None


def _by_column(text: str) -> tuple[str, str]:
    name, sign, value = text.partition("=")
    if not sign:
        raise ArgumentTypeError(f"write the column, an equals sign and the value, not {text!r}")
    return name, value


def _edges(text: str) -> tuple[str, list[float | str]]:
    name, edges = _by_column(text)
    return name, [_edge(edge.strip()) for edge in edges.split(",")]


def _edge(text: str) -> float | str:
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:  # a date, which the Spec checks
        return text

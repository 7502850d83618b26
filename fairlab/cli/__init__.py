"""The `fairlab` command and its options. Heavy imports wait, so that help and mistakes are answered at once."""

import gc
import io
import os
import shutil
import sys
from argparse import Action, ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import fairlab
from fairlab._utils.resources import LARGE_MESSAGES, PASSWORD, limit
from fairlab._utils.runner import side_by_side
from fairlab.errors import InputError

_DEBUG = "FAIRLAB_DEBUG"
_LIMIT_BROKEN = 3


@contextmanager
def _lasting() -> Iterator[None]:
    """For imports. Their objects stay, and each search through them for garbage would take a fifth of a second."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _run(arguments: Namespace, rest: list[str]) -> int:
    # NumPy's idle threads otherwise spin for a tenth of a second after each call, on the cores that torch needs.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    if arguments.command == "lab":
        start_lab(arguments.folder, rest)
    elif arguments.command == "serve":
        with _lasting():
            from fairlab.cli.serve import serve
        serve(arguments)
    else:
        with side_by_side():
            with _lasting():
                from fairlab.cli.report import write_report
            return 0 if write_report(arguments) else _LIMIT_BROKEN
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    arguments, rest = parser.parse_known_args(argv)
    if rest and arguments.command != "lab":
        parser.error(f"unrecognised arguments: {' '.join(rest)}. A flag takes one value, so repeat it for several")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # redirected on Windows, it cannot hold "≤"
    try:
        return _run(arguments, rest)
    except (InputError, OSError) as error:
        print(f"fairlab: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BaseException as error:  # a panic in a Rust library is no Exception
        if isinstance(error, SystemExit) or os.environ.get(_DEBUG):
            raise
        print(f"fairlab: {_unexpected(error)}", file=sys.stderr)
        return 1


def _unexpected(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "There is not enough memory for this table. Use fewer of its rows or columns."
    return f"Failed unexpectedly ({type(error).__name__}: {error}). Run it again with {_DEBUG}=1 for the details."


def offer_lessons(folder: Path) -> None:
    """Copy the lessons that `folder` lacks. Those that it has may hold the user's edits, and stay as they are."""
    package = Path(__file__).parents[1]
    # A wheel carries the lessons inside the package; a checkout has them beside it.
    lessons = package / "lessons" if (package / "lessons").is_dir() else package.parent / "notebooks"
    folder.mkdir(parents=True, exist_ok=True)
    for lesson in lessons.glob("[0-9][0-9]-*.ipynb"):
        if not (folder / lesson.name).exists():
            shutil.copyfile(lesson, folder / lesson.name)


def start_lab(folder: Path, jupyter_options: list[str]) -> None:
    """Run JupyterLab in `folder` until interrupted."""
    from jupyterlab.labapp import LabApp

    offer_lessons(folder / "fairlab-lessons")
    print(f"The lessons are in {(folder / 'fairlab-lessons').resolve()}", flush=True)
    os.environ[LARGE_MESSAGES] = "1"
    # The folder turns off a prompt for news, which would cover part of the workbench.
    configs = [os.environ.get("JUPYTER_CONFIG_PATH"), str(Path(__file__).with_name("jupyter"))]
    os.environ["JUPYTER_CONFIG_PATH"] = os.pathsep.join(filter(None, configs))
    settings = {"websocket_max_message_size": 2 * limit("upload_mb") * 10**6}
    LabApp.launch_instance(
        [
            f"--ServerApp.root_dir={folder.resolve()}",
            f"--ServerApp.tornado_settings={settings}",
            # Left alone, JupyterLab asks outside servers for news, updates and extensions.
            "--LabApp.news_url=None",
            "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
            "--LabApp.extension_manager=readonly",
            *jupyter_options,
        ]
    )


# The options


def _parser() -> ArgumentParser:
    parser = ArgumentParser(prog="fairlab", description="A workbench for fairness analysis.")
    parser.add_argument("--version", action="version", version=f"fairlab {fairlab.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    _serve_options(commands.add_parser("serve", help="open the workbench in a browser", allow_abbrev=False))
    lab = commands.add_parser(
        "lab", help="start JupyterLab with the lessons", epilog="Other options go to JupyterLab.", allow_abbrev=False
    )
    lab.add_argument("--folder", type=Path, default=Path(), help="where to work; default: the current folder")
    report_options(commands.add_parser("report", help="write an audit as one HTML file", allow_abbrev=False))
    return parser


class _ByColumn(Action):
    """Gathers an option that names a column into a dictionary by column, as the Spec or the reader takes it."""

    def __call__(self, parser: ArgumentParser, arguments: Namespace, values: Any, flag: str | None = None) -> None:
        gathered, (column, value, *text) = getattr(arguments, self.dest) or {}, values
        if self.dest == "value_labels":
            value = gathered.get(column, {}) | {value: text[0]}
        elif self.dest in ("unknown", "only", "missing_values"):
            value = [*gathered.get(column, []), value]
        setattr(arguments, self.dest, gathered | {column: value})


def _reading_options(parser: ArgumentParser) -> None:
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
    add = partial(add, action=_ByColumn, dest="missing_values")
    add("--missing-values", type=lambda text: ("*", text), metavar="TEXT", help="means missing; repeat for several")
    add("--missing-in", nargs=2, metavar=("COLUMN", "TEXT"), help="only there")


def _serve_options(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [FILE] [options]; --help lists them"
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
    logins.add_argument("--allow-user", action="append", metavar="NAME", help="whom OAuth lets in: '*@example.org'")
    _reading_options(parser)


def report_options(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE --outcome COLUMN --favourable VALUE --protected COLUMN [options]; --help lists them"
    parser.epilog = f"Exit status: 0 when done, 2 for bad input, {_LIMIT_BROKEN} if a limit is broken or unchecked."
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
    _reading_options(parser)


def _role_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("roles of the columns (repeat an option for several)").add_argument
    repeated, by_column = partial(add, action="append"), partial(add, action=_ByColumn, type=_column_and_value)
    add("--outcome", metavar="COLUMN", help="the decision, the score or the amount")
    repeated("--favourable", metavar="VALUE", help="the outcome that people want")
    repeated("--leave-out", metavar="VALUE", help="an outcome that means undecided")
    add("--blank", choices=["unfavourable", "favourable", "left out"], help="what an empty outcome means")
    add("--cutoff", metavar="X", help="for an outcome that is a score: a number, or median")
    add("--amount", action="store_true", default=None, help="the outcome is pay, a price or a limit")
    add("--favourable-side", choices=["above", "below"], help="of a score or an amount; default: above")
    repeated("--protected", metavar="COLUMN", help="whose groups are compared")
    by_column("--reference", metavar="COLUMN=GROUP", help="default: the largest")
    by_column("--bins", type=_column_and_edges, metavar="COLUMN=25,60", help="where to cut a number or a date")
    repeated("--features", metavar="COLUMN", help="compare people on these only")
    repeated("--ignore", metavar="COLUMN", help="never compare people on it")
    add("--id", metavar="COLUMN", help="names each row")
    add("--truth", metavar="COLUMN", help="what really happened")
    repeated("--truth-favourable", metavar="VALUE", help="its favourable value")
    add("--count", metavar="COLUMN", help="how many people a row stands for")
    add("--weight", metavar="COLUMN", help="sampling weights")
    add("--cluster", metavar="COLUMN", help="rows that share its value are not independent")
    add("--pool", metavar="COLUMN", help="who competed with whom, such as the vacancy of a ranking")
    by_column("--type", dest="types", metavar="COLUMN=TYPE", help="number, category or date")
    by_column("--missing", metavar="COLUMN=HOW", help="keep or drop rows that lack it")
    by_column("--unknown", metavar="COLUMN=VALUE", help="a value that means unknown")
    by_column("--only", metavar="COLUMN=VALUE", help="analyse only such rows")
    repeated("--as-is", metavar="COLUMN", help="keep it in as it stands, and ask nothing about it")
    by_column("--label", dest="labels", metavar="COLUMN=TEXT", help="a column's name in the report")
    parts = ("COLUMN", "VALUE", "TEXT")
    add("--value-label", dest="value_labels", action=_ByColumn, nargs=3, metavar=parts, help="a value's name there")
    add("--unit", metavar="TEXT", help="of an amount, such as $ or hours")
    add("--seed", type=int, metavar="N", help="for every split and sample; default: 0")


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


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"give a whole number from 1, not {text!r}")
    return int(text)


def _column_and_value(text: str) -> tuple[str, str]:
    name, sign, value = text.partition("=")
    if not sign:
        raise ArgumentTypeError(f"write the column, an equals sign and the value, not {text!r}")
    return name, value


def _column_and_edges(text: str) -> tuple[str, list[str]]:
    name, edges = _column_and_value(text)
    return name, [edge.strip() for edge in edges.split(",")]

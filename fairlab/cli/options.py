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

"""The `fairlab` command. Heavy imports wait until a subcommand needs them."""

import io
import os
import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Sequence
from pathlib import Path

import fairlab
from fairlab.errors import InputError


def _serve_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", nargs="?", type=Path, metavar="FILE", help="a table to open instead of the example")
    add("--port", type=int, default=5006, metavar="N", help="default: %(default)s")
    add("--no-browser", action="store_true", help="do not open a browser")
    add("--address", default="127.0.0.1", help="where to listen; default: %(default)s")
    add("--allow-websocket-origin", action="append", default=[], metavar="HOST:PORT", help="a name that visitors use")
    add("--basic-auth", metavar="PASSWORD", help="a password, or a JSON file of users and passwords")
    add("--num-procs", type=int, default=1, metavar="N", help="worker processes (not on Windows); default: 1")
    _reading_options(parser)


def _report_options(parser: ArgumentParser) -> None:
    data = parser.add_mutually_exclusive_group()
    data.add_argument("file", nargs="?", type=Path, metavar="FILE", help="the table of decisions")
    data.add_argument("--example", metavar="NAME", help="adult, german or loans, instead of a file")
    add = parser.add_argument
    add("-o", "--output", type=Path, default=Path("report.html"), metavar="HTML", help="default: %(default)s")
    add("--json", type=Path, metavar="JSON", help="also write the figures here")
    add("--analysis", type=Path, metavar="JSON", help="repeat a saved analysis")
    add("--metric", metavar="NAME", help="default: protected_euclidean")
    add("--include-rows", action="store_true", help="put individual people's rows in the report")
    add("--device", help="cpu (the default) or cuda")
    add = parser.add_argument_group("roles of the columns").add_argument
    add("--outcome", metavar="COLUMN")
    add("--favourable", action="append", metavar="VALUE", help="repeat for several")
    add("--protected", action="append", metavar="COLUMN", help="repeat for several")
    add("--ignore", action="append", metavar="COLUMN", help="repeat for several")
    add("--id", metavar="COLUMN")
    add("--cutoff", type=float, metavar="X", help="for an outcome that is a score; a tie is favourable")
    add("--favourable-side", choices=["above", "below"], help="of the cut-off; default: above")
    add("--truth", metavar="COLUMN", help="what really happened")
    add("--truth-favourable", action="append", metavar="VALUE")
    _reading_options(parser)


def _reading_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("reading FILE, where it is ambiguous").add_argument
    add("--sheet", metavar="NAME")
    add("--encoding", metavar="NAME")
    add("--delimiter", metavar="CHARACTER")
    add("--decimal", choices=[".", ","], metavar="MARK", help=". or ,")
    add("--header-row", type=int, metavar="N", help="counted from 1; 0 for none")
    add("--day-first", action=BooleanOptionalAction, help="whether 01/02/2024 is 1 February")
    add("--ragged-rows", choices=["skip", "pad"], help="what to do with lines of another length")
    add("--missing-values", action="append", metavar="TEXT", help="repeat for several")


def _parser() -> ArgumentParser:
    parser = ArgumentParser(prog="fairlab", description="A workbench for fairness analysis.")
    parser.add_argument("--version", action="version", version=f"fairlab {fairlab.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    _serve_options(commands.add_parser("serve", help="open the workbench in a browser", allow_abbrev=False))
    lab = commands.add_parser(
        "lab", help="start JupyterLab with the lessons", epilog="Other options go to JupyterLab.", allow_abbrev=False
    )
    lab.add_argument("--folder", type=Path, default=Path(), help="where to work; default: the current folder")
    _report_options(commands.add_parser("report", help="write an audit as one HTML file", allow_abbrev=False))
    return parser


def _run(arguments: Namespace, rest: list[str]) -> None:
    # NumPy's idle threads otherwise spin for a tenth of a second after each call, on the cores that torch needs.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    if arguments.command == "lab":
        from fairlab.lab import start

        start(arguments.folder, rest)
    elif arguments.command == "serve":
        from fairlab.ui.server import serve

        serve(arguments)
    else:
        from fairlab.report.command import write_report

        write_report(arguments)


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    arguments, rest = parser.parse_known_args(argv)
    if rest and arguments.command != "lab":
        parser.error(f"unrecognised arguments: {' '.join(rest)}")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # redirected on Windows, it cannot hold "≤"
    try:
        _run(arguments, rest)
    except (InputError, OSError) as error:
        print(f"fairlab: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0

"""The `fairlab` command. Heavy imports wait until a subcommand needs them."""

import gc
import io
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import fairlab
from fairlab._utils.runner import side_by_side
from fairlab.cli.options import report_options, serve_options
from fairlab.errors import InputError

_DEBUG = "FAIRLAB_DEBUG"


def _parser() -> ArgumentParser:
    parser = ArgumentParser(prog="fairlab", description="A workbench for fairness analysis.")
    parser.add_argument("--version", action="version", version=f"fairlab {fairlab.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    serve_options(commands.add_parser("serve", help="open the workbench in a browser", allow_abbrev=False))
    lab = commands.add_parser(
        "lab", help="start JupyterLab with the lessons", epilog="Other options go to JupyterLab.", allow_abbrev=False
    )
    lab.add_argument("--folder", type=Path, default=Path(), help="where to work; default: the current folder")
    report_options(commands.add_parser("report", help="write an audit as one HTML file", allow_abbrev=False))
    return parser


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
        from fairlab.cli.lab import start

        start(arguments.folder, rest)
    elif arguments.command == "serve":
        with _lasting():
            from fairlab.cli.serve import serve
        serve(arguments)
    else:
        with side_by_side():
            with _lasting():
                from fairlab.cli.report import write_report
            return write_report(arguments)
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    arguments, rest = parser.parse_known_args(argv)
    if rest and arguments.command != "lab":
        parser.error(f"unrecognised arguments: {' '.join(rest)}")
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

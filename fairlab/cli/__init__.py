"""The `fairlab` command. Heavy imports wait until a subcommand needs them."""

import gc
import io
import os
import shutil
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import fairlab
from fairlab._utils.resources import LARGE_MESSAGES, limit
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
        start_lab(arguments.folder, rest)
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

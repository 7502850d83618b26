"""The options of `fairlab serve`, which load without torch."""

from argparse import ArgumentParser
from pathlib import Path

from fairlab.cli.options import reading_options

PASSWORD = "FAIRLAB_PASSWORD"


def serve_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", nargs="?", type=Path, metavar="FILE", help="a table to open instead of the example")
    add("--port", type=int, default=5006, metavar="N", help="default: %(default)s")
    add("--no-browser", action="store_true", help="do not open a browser")
    add("--address", default="127.0.0.1", help="where to listen; default: %(default)s")
    add("--allow-websocket-origin", action="append", default=[], metavar="HOST:PORT", help="a name that visitors use")
    add(
        "--basic-auth",
        metavar="PASSWORD",
        help=f"a JSON file of users and passwords, or one password; {PASSWORD} gives that out of others' sight",
    )
    add("--num-procs", type=int, default=1, metavar="N", help="worker processes (not on Windows); default: 1")
    reading_options(parser)

"""The options of `fairlab report`, which load without torch."""

from argparse import ArgumentParser
from pathlib import Path

from fairlab.cli.options import reading_options


def report_options(parser: ArgumentParser) -> None:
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
    reading_options(parser)

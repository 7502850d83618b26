"""The options that several commands share."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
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
    add("--missing-values", action="append", metavar="TEXT", help="repeat for several")


def given(arguments: Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    """Those of the named options that the user set."""
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}

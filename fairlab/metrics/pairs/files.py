"""Pairs as CSV, by row id."""

import json
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from numbers import Real
from os import PathLike
from typing import IO, Any
from zlib import crc32

import pandas as pd

from fairlab._utils.frames import label, name_some
from fairlab.data.dataset import Dataset
from fairlab.errors import InputError
from fairlab.io.export import to_csv
from fairlab.io.reading import read_text
from fairlab.metrics.pairs.record import Pair, positions

REQUIRED = ["a", "b", "comparable"]
LABELS = dict.fromkeys(["yes", "true", "1"], True) | dict.fromkeys(["no", "false", "0"], False)


def fingerprints(dataset: Dataset, pairs: Iterable[Pair]) -> dict[str, str]:
    """By id, a short hash of each person in these pairs, by which to know them in another table.

    It is of the values alone, whatever their columns' order or roles, and too short to give any of them away.
    """
    places = positions(dataset, list(dict.fromkeys(person for pair in pairs for person in (pair.a, pair.b))))
    people = dataset.frame.iloc[places[places >= 0]]

    def text(cell: Any) -> str:
        return "" if pd.isna(cell) else f"{cell:.10g}" if isinstance(cell, Real) else label(cell)

    return {
        str(person): f"{crc32(json.dumps(sorted(map(text, cells))).encode()) % 2**16:04x}"
        for person, cells in zip(people.index, people.astype(object).to_numpy(), strict=True)
    }


def write_pairs(pairs: Iterable[Pair], table: Dataset | Mapping[str, str] | None = None) -> str:
    """The text of the file, with the `fingerprints` of its people, which are given or taken from the `table`.

    Lists of columns are JSON, since a column's name may hold any separator.
    """
    pairs = list(pairs)
    marks = fingerprints(table, pairs) if isinstance(table, Dataset) else table or {}

    def listed(names: tuple[str, ...]) -> str:
        return json.dumps(names, ensure_ascii=False) if names else ""

    lines = [
        (pair.a, pair.b, "yes" if pair.comparable else "no", pair.origin, listed(pair.swapped), listed(pair.agree_on))
        for pair in pairs
    ]
    frame = pd.DataFrame(lines, columns=[*REQUIRED, "origin", "swapped", "agree_on"])
    return to_csv(frame.assign(fingerprint=[_fingerprint(pair, marks) for pair in pairs]) if marks else frame)


def _fingerprint(pair: Pair, marks: Mapping[str, str]) -> str:
    # The letter keeps a spreadsheet from reading it as a number.
    return f"x{marks[str(pair.a)]}{marks[str(pair.b)]}" if str(pair.a) in marks and str(pair.b) in marks else ""


def read_pairs(
    source: str | PathLike[str] | IO[bytes], dataset: Dataset, known: Iterable[Pair] = ()
) -> tuple[list[Pair], list[str]]:
    """The new pairs in a file, and a sentence on each kind of line left out. `known` pairs keep their labels."""
    lines = _read_lines(source)
    ids = _ids_by_text(dataset, pd.unique(lines[["a", "b"]].to_numpy().ravel()).tolist())
    left_out: dict[str, list[str]] = defaultdict(list)
    judgements: dict[Hashable, list[Pair]] = defaultdict(list)
    marked: list[tuple[Pair, str]] = []
    for line in lines.to_dict("records"):
        if unknown := [text or "(empty)" for text in (line["a"], line["b"]) if text not in ids]:
            left_out["Unknown ids, whose lines were left out"] += unknown
            continue
        try:
            pair = _parse(line, ids, dataset)
        except InputError as error:
            left_out[str(error)].append(f"({line['a']} and {line['b']})")
        else:
            judgements[pair.people].append(pair)
            marked.append((pair, line.get("fingerprint", "")))

    earlier = {pair.people: pair.comparable for pair in known}
    pairs = []
    for people, same in judgements.items():
        first, name = same[0], f"({same[0]})"
        if any(pair.comparable != first.comparable for pair in same):
            left_out["Contradictions, marked both ways in the file and left out"].append(name)
        elif earlier.get(people, first.comparable) != first.comparable:
            left_out["Contradictions of pairs in the list, which keep their labels"].append(name)
        else:
            if people not in earlier:
                pairs.append(first)
            if people in earlier or len(same) > 1:
                left_out["Repeats, counted once"].append(name)
    problems = [f"{problem}: {name_some(dict.fromkeys(names), most=20)}." for problem, names in left_out.items()]
    return pairs, [*_strangers(marked, dataset), *problems]


def _strangers(marked: list[tuple[Pair, str]], dataset: Dataset) -> list[str]:
    """A caution if the file's fingerprints are not those of the people who have these ids here."""
    marks = fingerprints(dataset, (pair for pair, mark in marked if mark))
    if not (other := [f"({pair})" for pair, mark in marked if mark and mark != _fingerprint(pair, marks)]):
        return []
    return [
        f"{len(other):,} of the {len(marked):,} pairs were exported from another table, or this one has changed since: "
        f"their ids now name people with other values, so the labels may be about other people: {name_some(other, 3)}."
    ]


def _read_lines(source: str | PathLike[str] | IO[bytes]) -> pd.DataFrame:
    advice = "It must have the columns a, b and comparable."
    try:
        lines = read_text(source)
    except InputError as error:
        raise InputError(f"The file of pairs cannot be read. {error} {advice}") from error
    lines = lines.rename(columns=lambda name: name.lower())
    if absent := [name for name in REQUIRED if list(lines.columns).count(name) != 1]:
        raise InputError(f"The file of pairs needs one column named {absent[0]!r}. {advice}")
    return lines


def _ids_by_text(dataset: Dataset, texts: list[str]) -> dict[str, Hashable]:
    # The export puts an apostrophe before an id that a spreadsheet would take for a formula.
    places = positions(dataset, texts + [text.removeprefix("'") for text in texts]).reshape(2, -1)
    found = zip(texts, (exact if exact >= 0 else bare for exact, bare in places.T), strict=True)
    return {text: dataset.frame.index[place] for text, place in found if place >= 0}


def _parse(line: dict[str, str], ids: dict[str, Hashable], dataset: Dataset) -> Pair:
    answer = LABELS.get(line["comparable"].lower())
    if answer is None:
        raise InputError("Lines left out because comparable is neither yes nor no")
    if ids[line["a"]] == ids[line["b"]]:
        raise InputError("Lines left out because they pair a row with itself")
    swapped, agree_on = (_columns(line.get(field, ""), dataset) for field in ("swapped", "agree_on"))
    return Pair(ids[line["a"]], ids[line["b"]], answer, line.get("origin") or "imported", swapped, agree_on)  # type: ignore[arg-type]


def _columns(cell: str, dataset: Dataset) -> tuple[str, ...]:
    problem = InputError('Lines left out because swapped or agree_on is not a list of columns, such as ["sex"]')
    try:
        names = json.loads(cell or "[]")
    except ValueError as error:
        raise problem from error
    if not isinstance(names, list) or any(name not in list(dataset.frame.columns) for name in names):
        raise problem
    return tuple(names)

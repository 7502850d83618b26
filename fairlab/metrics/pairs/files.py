"""Pairs as CSV, by row id."""

import csv
import json
from collections import defaultdict
from collections.abc import Hashable, Iterable
from os import PathLike
from typing import IO

import pandas as pd

from fairlab.data.dataset import Dataset
from fairlab.errors import InputError
from fairlab.io.export import to_csv
from fairlab.io.frames import name_some
from fairlab.metrics.pairs.record import Pair, positions

REQUIRED = ["a", "b", "comparable"]
LABELS = dict.fromkeys(["yes", "true", "1"], True) | dict.fromkeys(["no", "false", "0"], False)


def write_pairs(pairs: Iterable[Pair]) -> str:
    """The text of the file. Lists of columns are JSON, since a column's name may hold any separator."""

    def listed(names: tuple[str, ...]) -> str:
        return json.dumps(names, ensure_ascii=False) if names else ""

    lines = [
        (pair.a, pair.b, "yes" if pair.comparable else "no", pair.origin, listed(pair.swapped), listed(pair.agree_on))
        for pair in pairs
    ]
    return to_csv(pd.DataFrame(lines, columns=[*REQUIRED, "origin", "swapped", "agree_on"]))


def read_pairs(
    source: str | PathLike[str] | IO[bytes], dataset: Dataset, known: Iterable[Pair] = ()
) -> tuple[list[Pair], list[str]]:
    """The new pairs in a file, and a sentence on each kind of line left out. `known` pairs keep their labels."""
    lines = _read_lines(source)
    ids = _ids_by_text(dataset, pd.unique(lines[["a", "b"]].to_numpy().ravel()).tolist())
    left_out: dict[str, list[str]] = defaultdict(list)
    judgements: dict[Hashable, list[Pair]] = defaultdict(list)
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
    return pairs, [f"{problem}: {name_some(dict.fromkeys(names), most=20)}." for problem, names in left_out.items()]


def _read_lines(source: str | PathLike[str] | IO[bytes]) -> pd.DataFrame:
    advice = "Save it as CSV in UTF-8, with the columns a, b and comparable."
    try:
        # As text throughout: an id such as 007 or NA must come through as it is.
        lines = pd.read_csv(source, sep=None, engine="python", dtype=str, na_filter=False, encoding="utf-8-sig")
    except (ValueError, csv.Error) as error:
        raise InputError(f"The file of pairs cannot be read. {advice}") from error
    lines = lines.rename(columns=lambda name: name.strip().lower())
    if absent := [name for name in REQUIRED if list(lines.columns).count(name) != 1]:
        raise InputError(f"The file of pairs needs one column named {absent[0]!r}. {advice}")
    return lines.fillna("").apply(lambda values: values.str.strip())


def _ids_by_text(dataset: Dataset, texts: list[str]) -> dict[str, Hashable]:
    # The export puts an apostrophe before an id that a spreadsheet would take for a formula.
    places = positions(dataset, texts + [text.removeprefix("'") for text in texts]).reshape(2, -1)
    found = zip(texts, (exact if exact >= 0 else bare for exact, bare in places.T), strict=True)
    return {text: dataset.frame.index[place] for text, place in found if place >= 0}


def _parse(line: dict[str, str], ids: dict[str, Hashable], dataset: Dataset) -> Pair:
    label = LABELS.get(line["comparable"].lower())
    if label is None:
        raise InputError("Lines left out because comparable is neither yes nor no")
    if ids[line["a"]] == ids[line["b"]]:
        raise InputError("Lines left out because they pair a row with itself")
    swapped, agree_on = (_columns(line.get(field, ""), dataset) for field in ("swapped", "agree_on"))
    return Pair(ids[line["a"]], ids[line["b"]], label, line.get("origin") or "imported", swapped, agree_on)  # type: ignore[arg-type]


def _columns(cell: str, dataset: Dataset) -> tuple[str, ...]:
    problem = InputError('Lines left out because swapped or agree_on is not a list of columns, such as ["sex"]')
    try:
        names = json.loads(cell or "[]")
    except ValueError as error:
        raise problem from error
    if not isinstance(names, list) or any(name not in list(dataset.frame.columns) for name in names):
        raise problem
    return tuple(names)

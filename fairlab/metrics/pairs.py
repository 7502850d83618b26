"""Judgements that two people are, or are not, comparable: the list of them, their rows in a table, and their file."""

import json
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Real
from os import PathLike
from typing import IO, Any, Self, TypeAlias
from zlib import crc32

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairlab._utils.frames import in_pandas
from fairlab._utils.text import label, name_some
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.spec import Spec
from fairlab.errors import InputError, warn_all
from fairlab.io.reading import read_text
from fairlab.io.writing import to_csv, write_atomically
from fairlab.metrics import pair_rules
from fairlab.results import Caution, as_html
from fairlab.stats.estimates import Positions

RowId = int | float | str

# From this many pairs on, labels that follow the outcome without exception are unlikely to be chance.
SUSPICIOUS_COUNT = 30
_LABELS = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}


@dataclass(frozen=True)
class Pair:
    """Rows `a` and `b` are, or are not, comparable.

    With `swapped`, the second person is a copy of `a` that takes those columns from `b`. `agree_on` names the columns
    by which a rule chose the pair. An id that JSON cannot hold, such as a date, becomes text.
    """

    a: RowId
    b: RowId
    comparable: bool
    origin: str = "marked"
    swapped: tuple[str, ...] = ()
    agree_on: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.comparable not in (True, False):
            raise InputError(f"A pair's label must be True (comparable) or False, not {self.comparable!r}.")
        vars(self).update(comparable=bool(self.comparable), swapped=tuple(self.swapped), agree_on=tuple(self.agree_on))
        for name, given in {"a": self.a, "b": self.b}.items():
            plain = given.item() if isinstance(given, np.generic) else given
            vars(self)[name] = plain if isinstance(plain, RowId) else str(plain)
        if self.a == self.b:
            raise InputError(f"A pair needs two different rows, but both are {self.a!r}.")

    def __str__(self) -> str:
        if self.swapped:
            return f"{self.a} and its copy with the {' and '.join(self.swapped)} of {self.b}"
        return f"{self.a} and {self.b}"

    @property
    def generated(self) -> bool:
        """Whether a rule made the pair, so that it holds no one's judgement."""
        return self.origin.startswith("generated")

    @property
    def people(self) -> Hashable:
        """Equal for two pairs exactly when they judge the same two people."""
        ids = str(self.a), str(self.b)
        return (*ids, frozenset(self.swapped)) if self.swapped else frozenset(ids)


GivenPairs: TypeAlias = Iterable[Pair | Sequence[Any] | dict[str, Any]] | pd.DataFrame


class Pairs:
    """An unchangeable list of judgements "these two are (not) comparable", by row id.

    `+` joins two lists. Two people appear together once: the later judgement replaces the earlier one.

    Parameters
    ----------
    pairs : list of (a, b, comparable), or DataFrame with those columns

    Examples
    --------
    >>> import fairlab
    >>> fairlab.Pairs([(3, 11, True), (0, 1, False)]).add(1, 0, True)
    <Pairs: 2 comparable, 0 not comparable>
    >>> table, spec = fairlab.load_example("german")
    >>> fairlab.Pairs.starter(table, spec) + fairlab.Pairs.matching(table, spec, ["job", "savings"], count=5)
    <Pairs: 45 comparable, 40 not comparable>
    """

    # Of the people in pairs that were made on a table, for `to_csv`.
    _fingerprints: Mapping[str, str] = {}

    def __init__(self, pairs: GivenPairs = ()) -> None:
        latest: dict[Hashable, Pair] = {}
        given = in_pandas(pairs)
        try:
            for one in given.to_dict("records") if isinstance(given, pd.DataFrame) else given:
                pair = one if isinstance(one, Pair) else Pair(**one) if isinstance(one, dict) else Pair(*one)
                latest.pop(pair.people, None)
                latest[pair.people] = pair
        except TypeError as error:
            forms = "(a, b, comparable) tuples of row ids, or as records or a DataFrame with those fields"
            raise InputError(f"Give pairs as {forms}.") from error
        self._pairs = tuple(latest.values())

    def __len__(self) -> int:
        return len(self._pairs)

    def __iter__(self) -> Iterator[Pair]:
        return iter(self._pairs)

    def __add__(self, other: GivenPairs) -> "Pairs":
        both = Pairs([*self, *Pairs(other)])
        both._fingerprints = {**self._fingerprints, **(other._fingerprints if isinstance(other, Pairs) else {})}
        return both

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pairs) and self._pairs == other._pairs

    def __hash__(self) -> int:
        return hash(self._pairs)

    def __repr__(self) -> str:
        alike = sum(pair.comparable for pair in self)
        return f"<Pairs: {alike:,} comparable, {len(self) - alike:,} not comparable>"

    def _repr_html_(self) -> str:
        return as_html(repr(self).strip("<>"), self.to_frame()[["a", "b", "comparable", "origin"]])

    def add(self, a: Any, b: Any, comparable: bool, *, origin: str = "marked") -> "Pairs":
        """These pairs and one more. `origin` says where the judgement comes from."""
        return self + Pairs([(a, b, comparable, origin)])

    def remove(self, a: Any, b: Any) -> "Pairs":
        """These pairs without the judgement on two rows, whose ids may come in either order."""
        kept = Pairs(pair for pair in self if {str(pair.a), str(pair.b)} != {str(a), str(b)})
        if len(kept) == len(self):
            raise InputError(f"There is no pair of {a!r} and {b!r} to remove.")
        kept._fingerprints = self._fingerprints
        return kept

    @classmethod
    def swapped(cls, table: pd.DataFrame, spec: Spec, columns: str | Sequence[str], *, count: int = 50) -> Self:
        """Comparable: `count` people, each with a copy in which `columns` are swapped.

        The copy takes those values from the most alike person in another group of the first of the columns.
        """
        dataset = prepare(table, spec, ask=False)
        return cls._made_on(dataset, pair_rules.swapped(dataset, columns, count, spec.seed))

    @classmethod
    def matching(
        cls,
        table: pd.DataFrame,
        spec: Spec,
        agree_on: str | Sequence[str],
        *,
        across: str | None = None,
        count: int = 50,
        by_range: bool = False,
    ) -> Self:
        """Comparable: up to `count` pairs of people from different groups who agree on the columns `agree_on`.

        The groups are those of `across`, by default the first protected attribute. With `by_range`, numbers in the same
        bin agree.
        """
        dataset = prepare(table, spec, ask=False)
        return cls._made_on(dataset, pair_rules.matching(dataset, agree_on, across, count, by_range))

    @classmethod
    def starter(cls, table: pd.DataFrame, spec: Spec) -> Self:
        """A generated set to try things with: swapped copies, and people far apart. It holds no one's judgement."""
        dataset = prepare(table, spec, ask=False)
        return cls._made_on(dataset, pair_rules.starter(dataset))

    @classmethod
    def from_csv(cls, source: str | PathLike[str] | IO[bytes], table: pd.DataFrame, spec: Spec) -> Self:
        """Read a path or an open file with the columns a, b and comparable (yes or no).

        A warning names the lines left out: unknown ids, repeats and contradictions. A line whose fingerprint shows
        that its row numbers now name other people is never loaded.
        """
        dataset = prepare(table, spec, ask=False)
        pairs, problems = read_pairs(source, dataset)
        warn_all(problems)
        return cls._made_on(dataset, pairs)

    @classmethod
    def _made_on(cls, dataset: Dataset, given: GivenPairs) -> Self:
        pairs = cls(given)
        pairs._fingerprints = _fingerprints(dataset, pairs)
        warn_all(circularity(dataset, pairs))
        return pairs

    def to_csv(self, path: str | PathLike[str], table: pd.DataFrame | None = None, spec: Spec | None = None) -> None:
        """Write a file that `from_csv` reads.

        With `table` and `spec`, each line gets a fingerprint of its two people, by which `from_csv` notices another
        table. They are needed for pairs that you made by hand from whole numbers, which may be mere row numbers. Pairs
        that were made by a rule or read from a file have their fingerprints already.
        """
        if (table is None) != (spec is None):
            raise InputError("Give both the table and its Spec, or neither.")
        if spec is None and any(isinstance(one, int) and str(one) not in self._fingerprints for one in _ids(self)):
            raise InputError(
                "These pairs name people by number, and in a table that is sorted differently those would be other "
                "people. Give the table too: pairs.to_csv(path, table, spec)."
            )
        dataset = None if spec is None else prepare(table, spec, ask=False)
        write_atomically(path, write_pairs(self, dataset).encode())

    def to_frame(self) -> pd.DataFrame:
        """A row a pair: `a`, `b`, `comparable`, `origin`, and a rule's columns under `swapped` and `agree_on`."""
        return pd.DataFrame(self.to_records(), columns=[field.name for field in fields(Pair)])

    def to_records(self) -> list[dict[str, Any]]:
        """The pairs as JSON can hold them."""
        return [vars(pair) | {"swapped": list(pair.swapped), "agree_on": list(pair.agree_on)} for pair in self]

    @classmethod
    def from_records(cls, records: Iterable[dict[str, Any]]) -> Self:
        """The inverse of `to_records`."""
        return cls(records)


def starter_pairs(dataset: Dataset) -> Pairs:
    """`Pairs.starter` on a prepared dataset."""
    return Pairs(pair_rules.starter(dataset))


def _ids(pairs: Iterable[Pair]) -> list[Hashable]:
    return [row_id for pair in pairs for row_id in (pair.a, pair.b)]


def positions(dataset: Dataset, ids: Sequence[Hashable]) -> Positions:
    """Where each id stands in the dataset, or -1. An id is also found by its text, as a saved file gives it."""
    found = dataset.frame.index.to_flat_index().get_indexer(pd.Index(list(ids), tupleize_cols=False))
    if lost := np.flatnonzero(found < 0).tolist():
        by_text = {str(row_id): place for place, row_id in enumerate(dataset.frame.index)}
        found[lost] = [by_text.get(str(ids[i]), -1) for i in lost]
    return found


def require_positions(dataset: Dataset, ids: Sequence[Hashable]) -> Positions:
    """As `positions`, but an unknown id is an error."""
    found = positions(dataset, ids)
    if unknown := dict.fromkeys(ids[i] for i in np.flatnonzero(found < 0).tolist()):
        examples = name_some(dataset.frame.index[:2])
        raise InputError(f"No row in use has the id {name_some(unknown)}. Ids look like {examples}.")
    return found


def pair_rows(dataset: Dataset, pairs: Sequence[Pair]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The first and the second person of each pair, with swapped copies made."""
    a, b = require_positions(dataset, _ids(pairs)).reshape(-1, 2).T
    second = {
        name: values.array.take(np.where([not pair.swapped or name in pair.swapped for pair in pairs], b, a))
        for name, values in dataset.frame.items()
    }
    return dataset.frame.iloc[a], pd.DataFrame(second, index=dataset.frame.index[b])


def is_usable(dataset: Dataset, pairs: Iterable[Pair]) -> NDArray[np.bool_]:
    """Whether the dataset has each pair's two rows and the columns that it swaps."""
    columns, rows = set(dataset.frame.columns), positions(dataset, _ids(pairs)).reshape(-1, 2)
    return (rows >= 0).all(axis=1) & np.array([columns.issuperset(pair.swapped) for pair in pairs], dtype=bool)


def usable_pairs(dataset: Dataset, pairs: Pairs) -> tuple[list[Pair], list[Caution]]:
    """The pairs whose rows are in use, and what to tell the analyst about these and the rest."""
    usable = dict(zip(pairs, is_usable(dataset, pairs), strict=True))
    kept, lost = [pair for pair in pairs if usable[pair]], [str(pair) for pair in pairs if not usable[pair]]
    cautions = circularity(dataset, kept)
    if lost:
        reason = "as they name rows or columns that are not in use"
        text = f"{len(lost):,} of the {len(pairs):,} pairs were left out, {reason}."
        cautions.append(Caution(text, "pairs_left_out", pairs=len(lost), first=lost[:4]))
    return kept, cautions


def circularity(dataset: Dataset, pairs: Pairs | list[Pair]) -> list[Caution]:
    """A caution if pairs were built from the outcome, by their own record or by all appearances."""
    consequence = "A metric taught by them is circular: it cannot be used to audit that same outcome."
    for name in (dataset.spec.outcome, dataset.spec.truth):
        if built := sum(name in pair.agree_on for pair in pairs):
            text = f"{built:,} of the pairs were built from the outcome column {name!r}. {consequence}"
            return [Caution(text, "circular", [str(name)], spoils=True)]
    real = [pair for pair in pairs if not pair.swapped]
    labels = [pair.comparable for pair in real]
    if not dataset.has_favourable or len(real) < SUSPICIOUS_COUNT or len(set(labels)) < 2:
        return []
    first, second = dataset.favourable.to_numpy()[positions(dataset, _ids(real))].reshape(-1, 2).T
    if (first == second).tolist() != labels:
        return []
    text = (
        f"All {len(real):,} pairs of real rows are comparable exactly when their {dataset.spec.outcome!r} is "
        f"the same, as if built from the outcome. {consequence}"
    )
    return [Caution(text, "circular", [dataset.spec.outcome], spoils=True)]


def _fingerprints(dataset: Dataset, pairs: Iterable[Pair]) -> dict[str, str]:
    """By id, a short hash of each person in these pairs, by which to know them in another table.

    It is of the values alone, whatever their columns' order or roles, and too short to give any of them away.
    """

    def text(cell: Any) -> str:
        if isinstance(cell, np.ndarray):
            return " ".join(f"{number:.4g}" for number in cell[:8])
        return "" if pd.isna(cell) else f"{cell:.10g}" if isinstance(cell, Real) else label(cell)

    people = dataset.as_read.iloc[np.setdiff1d(positions(dataset, _ids(pairs)), -1)]
    return {
        str(person): f"{crc32(json.dumps(sorted(map(text, cells))).encode()) % 2**16:04x}"
        for person, cells in zip(people.index, people.astype(object).to_numpy(), strict=True)
    }


def _fingerprint(pair: Pair, marks: Mapping[str, str]) -> str:
    # The letter keeps a spreadsheet from reading it as a number.
    return f"x{marks[str(pair.a)]}{marks[str(pair.b)]}" if str(pair.a) in marks and str(pair.b) in marks else ""


def write_pairs(pairs: Pairs, dataset: Dataset | None = None) -> str:
    """The text of the file, with the fingerprints of its people in `dataset`, or else those that the pairs have."""
    marks = pairs._fingerprints if dataset is None else _fingerprints(dataset, pairs)
    frame = pairs.to_frame()
    frame["comparable"] = ["yes" if pair.comparable else "no" for pair in pairs]
    for name in ("swapped", "agree_on"):  # JSON, since a column's name may hold any separator
        frame[name] = [json.dumps(names, ensure_ascii=False) if names else "" for names in frame[name]]
    return to_csv(frame.assign(fingerprint=[_fingerprint(pair, marks) for pair in pairs]) if marks else frame)


def read_pairs(
    source: str | PathLike[str] | IO[bytes], dataset: Dataset, known: Iterable[Pair] = ()
) -> tuple[list[Pair], list[Caution]]:
    """The new pairs in a file, and a caution on each kind of line left out. `known` pairs keep their labels."""
    problems: dict[str, list[str]] = defaultdict(list)
    judgements: dict[Hashable, list[Pair]] = defaultdict(list)
    for pair in _same_people(_parse(source, dataset, problems), dataset, problems):
        judgements[pair.people].append(pair)
    earlier, pairs = {pair.people: pair.comparable for pair in known}, []
    for people, (first, *repeats) in judgements.items():
        if any(pair.comparable != first.comparable for pair in repeats):
            problems["Contradictions, marked both ways in the file and left out"].append(f"({first})")
        elif earlier.get(people, first.comparable) != first.comparable:
            problems["Contradictions of pairs in the list, which keep their labels"].append(f"({first})")
        else:
            if people not in earlier:
                pairs.append(first)
            if people in earlier or repeats:
                problems["Repeats, counted once"].append(f"({first})")
    return pairs, [
        Caution(f"{problem}: {name_some(dict.fromkeys(names), most=20)}.", "pairs_file", lines=len(names))
        for problem, names in problems.items()
    ]


def _parse(source: Any, dataset: Dataset, problems: dict[str, list[str]]) -> list[tuple[Pair, str]]:
    """Each readable line's pair and fingerprint. The other lines are added to `problems`."""
    advice = "It must have the columns a, b and comparable."
    try:
        lines = read_text(source).rename(columns=str.lower)
    except InputError as error:
        raise InputError(f"The file of pairs cannot be read. {error} {advice}") from error
    if absent := [name for name in ("a", "b", "comparable") if list(lines.columns).count(name) != 1]:
        raise InputError(f"The file of pairs needs one column named {absent[0]!r}. {advice}")
    # The export puts an apostrophe before an id that a spreadsheet would take for a formula.
    texts, marked = [*lines["a"], *lines["b"]], []
    exact, bare = positions(dataset, texts + [text.removeprefix("'") for text in texts]).reshape(2, 2, -1)
    for line, places in zip(lines.to_dict("records"), np.where(exact < 0, bare, exact).T, strict=True):
        name, answer = f"({line['a']} and {line['b']})", _LABELS.get(line["comparable"].lower())
        swapped, agree_on = (_columns(line.get(field, ""), dataset) for field in ("swapped", "agree_on"))
        if unknown := [line[side] or "(empty)" for side, place in zip("ab", places, strict=True) if place < 0]:
            problems["Unknown ids, whose lines were left out"] += unknown
        elif answer is None:
            problems["Lines left out because comparable is neither yes nor no"].append(name)
        elif places[0] == places[1]:
            problems["Lines left out because they pair a row with itself"].append(name)
        elif swapped is None or agree_on is None:
            problems['Lines left out because swapped or agree_on is not a list of columns, such as ["sex"]'] += [name]
        else:
            a, b = (dataset.frame.index[place] for place in places)
            pair = Pair(a, b, answer, line.get("origin") or "imported", swapped, agree_on)
            marked.append((pair, line.get("fingerprint", "")))
    return marked


def _columns(cell: str, dataset: Dataset) -> tuple[str, ...] | None:
    try:
        names = json.loads(cell or "[]")
    except ValueError:
        return None
    return tuple(names) if isinstance(names, list) and all(name in list(dataset.frame) for name in names) else None


def _same_people(marked: list[tuple[Pair, str]], dataset: Dataset, problems: dict[str, list[str]]) -> list[Pair]:
    """The pairs that still name the people who were judged, as far as their fingerprints tell.

    An id from a column or in words names a person, whose values may change. A row number only names a place.
    """
    checked = [(pair, mark) for pair, mark in marked if mark]
    marks = _fingerprints(dataset, (pair for pair, _ in checked))
    changed = dict.fromkeys(pair for pair, mark in checked if mark != _fingerprint(pair, marks))
    by_place = dataset.spec.id is None and dataset.frame.index.dtype.kind in "iu"
    if by_place and 2 * len(changed) > len(checked):
        raise InputError(
            f"In this table, {len(changed):,} of the file's {len(checked):,} pairs would be other people: it is sorted "
            "differently or has changed since they were saved. Use the table as it was. If only its columns have "
            "changed and every row is still in its place, delete the file's column 'fingerprint'."
        )
    problem = "Pairs loaded by id, though their people's values have changed since the file was written"
    if by_place:
        problem = "Lines left out because the rows with these numbers are no longer the people who were judged"
    for pair in changed:
        problems[problem].append(f"({pair})")
    return [pair for pair, _ in marked if not (by_place and pair in changed)]

"""Judgements that two people are, or are not, comparable: the list of them, its CSV file, and rules that make them."""

import json
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Real
from os import PathLike
from typing import IO, Any
from zlib import crc32

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairlab._utils.arguments import several, whole_number
from fairlab._utils.frames import in_pandas, require_column
from fairlab._utils.progress import task
from fairlab._utils.text import label, name_some
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.encoding import Encoding
from fairlab.data.grounds import proxy_ranking
from fairlab.data.spec import Spec
from fairlab.distances.search import nearest
from fairlab.errors import InputError, warn_all
from fairlab.io.reading import read_text
from fairlab.io.writing import to_csv, write_atomically
from fairlab.results import Caution, as_html
from fairlab.stats.prediction import sample_positions

RowId = int | float | str


def plain_id(row_id: Hashable) -> RowId:
    """An id as JSON can hold it. Dates and the like become text, by which `positions` finds them again."""
    if isinstance(row_id, np.generic):
        row_id = row_id.item()
    return row_id if isinstance(row_id, int | float | str) else str(row_id)


@dataclass(frozen=True)
class Pair:
    """Rows `a` and `b` are, or are not, comparable.

    With `swapped`, the second person is a copy of `a` that takes those columns from `b`.
    `agree_on` names the columns by which a rule chose the pair.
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
        object.__setattr__(self, "a", plain_id(self.a))
        object.__setattr__(self, "b", plain_id(self.b))
        object.__setattr__(self, "comparable", bool(self.comparable))
        object.__setattr__(self, "swapped", tuple(self.swapped))
        object.__setattr__(self, "agree_on", tuple(self.agree_on))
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
        if self.swapped:
            return str(self.a), str(self.b), frozenset(self.swapped)
        return frozenset((str(self.a), str(self.b)))


def positions(dataset: Dataset, ids: Sequence[Hashable]) -> NDArray[np.intp]:
    """Where each id stands in the dataset, or -1. An id is also found by its text, as a saved file gives it."""
    index = dataset.frame.index
    found = index.to_flat_index().get_indexer(pd.Index(list(ids), tupleize_cols=False))
    lost = np.flatnonzero(found < 0).tolist()
    if lost:
        by_text = {str(row_id): place for place, row_id in enumerate(index)}
        found[lost] = [by_text.get(str(ids[i]), -1) for i in lost]
    return found


def require_positions(dataset: Dataset, ids: Sequence[Hashable]) -> NDArray[np.intp]:
    """As `positions`, but an unknown id is an error."""
    found = positions(dataset, ids)
    if (found < 0).any():
        unknown = dict.fromkeys(ids[i] for i in np.flatnonzero(found < 0).tolist())
        raise InputError(
            f"No row in use has the id {name_some(unknown)}. Ids look like {name_some(dataset.frame.index[:2])}."
        )
    return found


def is_usable(dataset: Dataset, pairs: Sequence[Pair]) -> NDArray[np.bool_]:
    """Whether the dataset has each pair's two rows and the columns that it swaps."""
    rows = positions(dataset, [row_id for pair in pairs for row_id in (pair.a, pair.b)]).reshape(-1, 2)
    columns = set(dataset.frame.columns)
    return (rows >= 0).all(axis=1) & np.array([columns.issuperset(pair.swapped) for pair in pairs], dtype=bool)


def pair_rows(dataset: Dataset, pairs: Sequence[Pair]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The first and the second person of each pair, with swapped copies made."""
    a = require_positions(dataset, [pair.a for pair in pairs])
    b = require_positions(dataset, [pair.b for pair in pairs])
    second = {
        name: values.array.take(np.where([not pair.swapped or name in pair.swapped for pair in pairs], b, a))
        for name, values in dataset.frame.items()
    }
    return dataset.frame.iloc[a], pd.DataFrame(second, index=dataset.frame.index[b])


STARTER_COUNT = 40
# From this many pairs on, labels that follow the outcome without exception are unlikely to be chance.
SUSPICIOUS_COUNT = 30


class Pairs:
    """An unchangeable list of judgements "these two are (not) comparable", by row id.

    `+` joins two lists. Two people appear together once: the later judgement replaces the earlier one.

    Parameters
    ----------
    pairs : list of (a, b, comparable), or DataFrame with those columns

    Examples
    --------
    >>> from fairlab import Pairs
    >>> Pairs([(3, 11, True), (0, 1, False)]) + Pairs([(1, 0, True)])
    <Pairs: 2 comparable, 0 not comparable>
    """

    # Of the people in pairs that were made on a table, for `to_csv`.
    _fingerprints: Mapping[str, str] = {}

    def __init__(self, pairs: Iterable[Pair | Sequence[Any] | dict[str, Any]] | pd.DataFrame = ()) -> None:
        try:
            pairs = in_pandas(pairs)
            given = pairs.to_dict("records") if isinstance(pairs, pd.DataFrame) else pairs
            listed = [
                one if isinstance(one, Pair) else Pair(**one) if isinstance(one, dict) else Pair(*one) for one in given
            ]
        except TypeError as error:
            raise InputError(
                "Give pairs as (a, b, comparable) tuples of row ids, or as records or a DataFrame with those fields."
            ) from error
        latest: dict[Hashable, Pair] = {}
        for pair in listed:
            latest.pop(pair.people, None)
            latest[pair.people] = pair
        self._pairs = tuple(latest.values())

    def __len__(self) -> int:
        return len(self._pairs)

    def __iter__(self) -> Iterator[Pair]:
        return iter(self._pairs)

    def __add__(self, other: "Pairs") -> "Pairs":
        marks = other._fingerprints if isinstance(other, Pairs) else {}
        return Pairs([*self, *Pairs(other)])._knowing({**self._fingerprints, **marks})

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
        """These pairs and one more.

        Parameters
        ----------
        a, b : row id
        comparable : bool
        origin : str
            Where the judgement comes from.

        Returns
        -------
        Pairs

        Examples
        --------
        >>> from fairlab import Pairs
        >>> Pairs().add(3, 11, True)
        <Pairs: 1 comparable, 0 not comparable>
        """
        return self + Pairs([Pair(a, b, comparable, origin)])

    def remove(self, a: Any, b: Any) -> "Pairs":
        """These pairs without the judgement on two rows.

        Parameters
        ----------
        a, b : row id
            In either order.

        Returns
        -------
        Pairs

        Examples
        --------
        >>> from fairlab import Pairs
        >>> len(Pairs([(3, 11, True)]).remove(11, 3))
        0
        """
        ids = {str(a), str(b)}
        kept = [pair for pair in self if {str(pair.a), str(pair.b)} != ids]
        if len(kept) == len(self):
            raise InputError(f"There is no pair of {a!r} and {b!r} to remove.")
        return Pairs(kept)._knowing(self._fingerprints)

    @classmethod
    def swapped(cls, table: pd.DataFrame, spec: Spec, columns: str | Sequence[str], *, count: int = 50) -> "Pairs":
        """Comparable: people, each with a copy in which some columns are swapped.

        Parameters
        ----------
        table : DataFrame
        spec : Spec
        columns : str or list of str
            The copy takes these from the most alike person in another group of the first of them.
        count : int

        Returns
        -------
        Pairs

        Examples
        --------
        >>> import fairlab
        >>> table, spec = fairlab.load_example("german")
        >>> fairlab.Pairs.swapped(table, spec, "age", count=5)
        <Pairs: 5 comparable, 0 not comparable>
        """
        dataset = prepare(table, spec, ask=False)
        return cls(swapped_pairs(dataset, columns, count, spec.seed))._made_on(dataset)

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
    ) -> "Pairs":
        """Comparable: people from different groups who agree on some columns.

        Parameters
        ----------
        table : DataFrame
        spec : Spec
        agree_on : str or list of str
        across : str, optional
            The column whose groups they cross; by default the first protected attribute.
        count : int
            The most pairs to make.
        by_range : bool
            Whether numbers in the same bin agree.

        Returns
        -------
        Pairs

        Examples
        --------
        >>> import fairlab
        >>> table, spec = fairlab.load_example("german")
        >>> len(fairlab.Pairs.matching(table, spec, ["job", "savings"], count=5))
        5
        """
        dataset = prepare(table, spec, ask=False)
        pairs = cls(matching_pairs(dataset, agree_on, across, count, by_range, spec.seed))
        warn_all(circularity(dataset, pairs))
        return pairs._made_on(dataset)

    @classmethod
    def starter(cls, table: pd.DataFrame, spec: Spec) -> "Pairs":
        """A generated set to try things with: swapped copies, and people far apart. It holds no one's judgement.

        Parameters
        ----------
        table : DataFrame
        spec : Spec

        Returns
        -------
        Pairs

        Examples
        --------
        >>> import fairlab
        >>> table, spec = fairlab.load_example("german")
        >>> fairlab.Pairs.starter(table, spec)
        <Pairs: 40 comparable, 40 not comparable>
        """
        dataset = prepare(table, spec, ask=False)
        return starter_pairs(dataset)._made_on(dataset)

    @classmethod
    def from_csv(cls, source: str | PathLike[str] | IO[bytes], table: pd.DataFrame, spec: Spec) -> "Pairs":
        """Read pairs from a file. A warning names the lines left out: unknown ids, repeats and contradictions.

        A line whose fingerprint shows that its row numbers now name other people is never loaded.

        Parameters
        ----------
        source : path or open file
            With the columns a, b and comparable (yes or no).
        table : DataFrame
        spec : Spec

        Returns
        -------
        Pairs

        Examples
        --------
        >>> import fairlab
        >>> table, spec = fairlab.load_example("german")
        >>> import io
        >>> fairlab.Pairs.from_csv(io.BytesIO(b"a,b,comparable\\n3,11,yes"), table, spec)
        <Pairs: 1 comparable, 0 not comparable>
        """
        dataset = prepare(table, spec, ask=False)
        listed, problems = read_pairs(source, dataset)
        pairs = cls(listed)
        warn_all([*problems, *circularity(dataset, pairs)])
        return pairs._made_on(dataset)

    def to_csv(self, path: str | PathLike[str], table: pd.DataFrame | None = None, spec: Spec | None = None) -> None:
        """Write a file that `from_csv` reads.

        Parameters
        ----------
        path : path
        table : DataFrame, optional
        spec : Spec, optional
            With these, each line gets a fingerprint of its two people, by which `from_csv` notices another table.
            They are needed for pairs that you made by hand from whole numbers, which may be mere row numbers. Pairs
            that were made by a rule or read from a file have their fingerprints already.

        Examples
        --------
        >>> import fairlab
        >>> table, spec = fairlab.load_example("german")
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     fairlab.Pairs([(3, 11, True)]).to_csv(f"{folder}/pairs.csv", table, spec)
        """
        if (table is None) != (spec is None):
            raise InputError("Give both the table and its Spec, or neither.")
        marks = self._fingerprints
        if table is not None and spec is not None:
            marks = fingerprints(prepare(table, spec, ask=False), self)
        elif any(isinstance(person, int) and str(person) not in marks for pair in self for person in (pair.a, pair.b)):
            raise InputError(
                "These pairs name people by number, and in a table that is sorted differently those would be other "
                "people. Give the table too: pairs.to_csv(path, table, spec)."
            )
        write_atomically(path, write_pairs(self, marks).encode())

    def to_frame(self) -> pd.DataFrame:
        """The pairs as a table.

        Returns
        -------
        DataFrame
            A row a pair: `a`, `b`, `comparable`, `origin`, and a rule's columns under `swapped` and `agree_on`.

        Examples
        --------
        >>> from fairlab import Pairs
        >>> Pairs([(3, 11, True)]).to_frame()["origin"].tolist()
        ['marked']
        """
        return pd.DataFrame(self.to_records(), columns=[field.name for field in fields(Pair)])

    def to_records(self) -> list[dict[str, Any]]:
        """The pairs as JSON can hold them.

        Returns
        -------
        list of dict

        Examples
        --------
        >>> from fairlab import Pairs
        >>> Pairs([(3, 11, True)]).to_records()[0]["b"]
        11
        """
        return [vars(pair) | {"swapped": list(pair.swapped), "agree_on": list(pair.agree_on)} for pair in self]

    @classmethod
    def from_records(cls, records: Iterable[dict[str, Any]]) -> "Pairs":
        """The inverse of `to_records`.

        Parameters
        ----------
        records : list of dict

        Returns
        -------
        Pairs

        Examples
        --------
        >>> from fairlab import Pairs
        >>> len(Pairs.from_records([{"a": 3, "b": 11, "comparable": True}]))
        1
        """
        return cls(records)

    def _made_on(self, dataset: Dataset) -> "Pairs":
        return self._knowing(fingerprints(dataset, self))

    def _knowing(self, marks: Mapping[str, str]) -> "Pairs":
        self._fingerprints = marks
        return self


def starter_pairs(dataset: Dataset) -> Pairs:
    """Generated pairs: copies with a protected attribute and its strongest proxy swapped, and distant people."""
    seed = dataset.spec.seed
    attributes = [name for name in dataset.spec.protected if dataset.groups(name).nunique() > 1]
    pairs = []
    for turn, name in enumerate(attributes):
        columns = [name, *strongest_proxy(dataset, name)]
        pairs += swapped_pairs(dataset, columns, max(STARTER_COUNT // len(attributes), 10), seed + turn)
    return Pairs(pairs + distant_pairs(dataset, STARTER_COUNT, seed + len(attributes)))


def usable_pairs(dataset: Dataset, pairs: Pairs) -> tuple[list[Pair], list[Caution]]:
    """The pairs whose rows are in use, and what to tell the analyst about these and the rest."""
    listed = list(pairs)
    usable = is_usable(dataset, listed)
    kept = [pair for pair, ok in zip(listed, usable, strict=True) if ok]
    cautions = circularity(dataset, kept)
    if len(kept) < len(listed):
        lost = [str(pair) for pair, ok in zip(listed, usable, strict=True) if not ok]
        text = (
            f"{len(lost):,} of the {len(listed):,} pairs were left out, "
            f"as they name rows or columns that are not in use."
        )
        cautions.append(Caution(text, "pairs_left_out", pairs=len(lost), first=lost[:4]))
    return kept, cautions


def circularity(dataset: Dataset, pairs: Iterable[Pair]) -> list[Caution]:
    """A caution if pairs were built from the outcome, by their own record or by all appearances."""
    listed = list(pairs)
    consequence = "A metric taught by them is circular: it cannot be used to audit that same outcome."
    for name in (dataset.spec.outcome, dataset.spec.truth):
        if built := sum(name in pair.agree_on for pair in listed):
            text = f"{built:,} of the pairs were built from the outcome column {name!r}. {consequence}"
            return [Caution(text, "circular", [str(name)], spoils=True)]
    real = [pair for pair in listed if not pair.swapped]
    labels = np.array([pair.comparable for pair in real], dtype=bool)
    if not dataset.has_favourable or len(real) < SUSPICIOUS_COUNT or labels.all() or not labels.any():
        return []
    favourable = dataset.favourable.to_numpy()
    first, second = positions(dataset, [pair.a for pair in real]), positions(dataset, [pair.b for pair in real])
    if ((favourable[first] == favourable[second]) == labels).all():
        text = (
            f"All {len(real):,} pairs of real rows are comparable exactly when their {dataset.spec.outcome!r} is "
            f"the same, as if built from the outcome. {consequence}"
        )
        return [Caution(text, "circular", [dataset.spec.outcome], spoils=True)]
    return []


_CHANGED = "Pairs loaded by id, though their people's values have changed since the file was written"
_OTHERS = "Lines left out because the rows with these numbers are no longer the people who were judged"
REQUIRED = ["a", "b", "comparable"]
LABELS = dict.fromkeys(["yes", "true", "1"], True) | dict.fromkeys(["no", "false", "0"], False)


def fingerprints(dataset: Dataset, pairs: Iterable[Pair]) -> dict[str, str]:
    """By id, a short hash of each person in these pairs, by which to know them in another table.

    It is of the values alone, whatever their columns' order or roles, and too short to give any of them away.
    """
    places = positions(dataset, list(dict.fromkeys(person for pair in pairs for person in (pair.a, pair.b))))
    people = dataset.as_read.iloc[places[places >= 0]]

    def text(cell: Any) -> str:
        if isinstance(cell, np.ndarray):
            return " ".join(f"{number:.4g}" for number in cell[:8])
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
) -> tuple[list[Pair], list[Caution]]:
    """The new pairs in a file, and a sentence on each kind of line left out. `known` pairs keep their labels."""
    lines = _read_lines(source)
    ids = _ids_by_text(dataset, pd.unique(lines[["a", "b"]].to_numpy().ravel()).tolist())
    left_out: dict[str, list[str]] = defaultdict(list)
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
            marked.append((pair, line.get("fingerprint", "")))

    strangers, problem = _strangers(marked, dataset)
    judgements: dict[Hashable, list[Pair]] = defaultdict(list)
    for pair, _ in marked:
        if pair in strangers:
            left_out[problem].append(f"({pair})")
        if pair not in strangers or problem == _CHANGED:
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
    return pairs, [
        Caution(f"{problem}: {name_some(dict.fromkeys(names), most=20)}.", "pairs_file", lines=len(names))
        for problem, names in left_out.items()
    ]


def _strangers(marked: list[tuple[Pair, str]], dataset: Dataset) -> tuple[set[Pair], str]:
    """The pairs whose fingerprints are not those of the people who have these ids here, and what that means.

    An id from a column or in words names a person, whose values may change. A row number only names a place.
    """
    checked = [(pair, mark) for pair, mark in marked if mark]
    marks = fingerprints(dataset, (pair for pair, _ in checked))
    other = {pair for pair, mark in checked if mark != _fingerprint(pair, marks)}
    if dataset.spec.id is not None or dataset.frame.index.dtype.kind not in "iu":
        return other, _CHANGED
    if 2 * len(other) > len(checked):
        raise InputError(
            f"In this table, {len(other):,} of the file's {len(checked):,} pairs would be other people: it is sorted "
            "differently or has changed since they were saved. Use the table as it was. If only its columns have "
            "changed and every row is still in its place, delete the file's column 'fingerprint'."
        )
    return other, _OTHERS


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


# Rows searched for a look-alike or a proxy: more would cost time and change little.
POOL = 5_000
# Cramér's V from which the starter pairs treat a column as a proxy for a protected one.
PROXY = 0.5


def column_list(dataset: Dataset, columns: str | Sequence[str]) -> list[str]:
    """One name or several, checked and without repeats."""
    return list(dict.fromkeys(require_column(dataset.frame, name) for name in several(columns)))


def feature_list(dataset: Dataset, columns: str | Sequence[str]) -> list[str]:
    """As `column_list`, for columns that must count towards a distance."""
    names = column_list(dataset, columns)
    for name in names:
        if name not in (*dataset.features, *dataset.vectors):
            raise InputError(f"No metric reads {name!r}, as people are not compared on it. Choose another column.")
    return names


def _group_codes(dataset: Dataset, column: str) -> np.ndarray:
    codes, groups = pd.factorize(dataset.groups(column))
    if len(groups) < 2:
        raise InputError(f"Everyone has the same {column!r}, so no pair can differ in it. Choose another column.")
    return codes


def swapped_pairs(dataset: Dataset, columns: str | Sequence[str], count: int, seed: int) -> list[Pair]:
    """People and their copies with `columns` swapped.

    The new values come together from the most alike person in another group of the first column. A husband's
    copy thus becomes a wife, and never a combination that no one has.
    """
    whole_number(count, "The number of pairs")
    names = feature_list(dataset, columns)
    if not names:
        raise InputError("Choose at least one column to swap.")
    frame, rng = dataset.frame, np.random.default_rng(seed)
    codes = _group_codes(dataset, names[0])
    levels = codes.max() + 1
    people = sample_positions(len(frame), count, seed)
    targets = (codes[people] + rng.integers(1, levels, len(people))) % levels

    encoding = Encoding.fit(dataset)
    unchanged = np.ones(len(encoding.names))
    unchanged[encoding.coordinates(names)] = 0
    donors = np.empty_like(people)
    with task("Making swapped copies", len(people)) as advance:
        for target in np.unique(targets):
            asking, pool = targets == target, rng.permutation(np.flatnonzero(codes == target))[:POOL]
            here, there = (encoding.dense(frame.iloc[rows]) * unchanged for rows in (people[asking], pool))
            donors[asking] = pool[nearest(here, there, 1)[1][:, 0]]
            advance(asking.sum())
    origin = f"generated: {' and '.join(names)} swapped"
    return [
        Pair(a, b, True, origin, swapped=tuple(names))
        for a, b in zip(frame.index[people], frame.index[donors], strict=True)
    ]


def matching_pairs(
    dataset: Dataset, agree_on: str | Sequence[str], across: str | None, count: int, by_range: bool, seed: int
) -> list[Pair]:
    """Rows from different groups of `across` that agree on every column of `agree_on`."""
    whole_number(count, "The number of pairs")
    names = column_list(dataset, agree_on)
    if not names:
        raise InputError("Choose at least one column on which the two people must agree.")
    if across is None and not dataset.spec.protected:
        raise InputError("Name the column whose groups the pairs should cross, or protect one in the Spec.")
    (across,) = column_list(dataset, dataset.spec.protected[0] if across is None else across)
    if across in names:
        raise InputError(f"Two people cannot both agree on {across!r} and differ in it. Take it out of the list.")
    values = pd.DataFrame({name: dataset.groups(name) if by_range else dataset.frame[name] for name in names})
    cells = values.reset_index(drop=True).groupby(names, dropna=False, observed=True).ngroup().to_numpy()
    groups = _group_codes(dataset, across)

    # Shuffled and then sorted by cell, every cell that holds two groups has them side by side somewhere.
    order = sample_positions(len(cells), len(cells), seed)
    order = order[np.argsort(cells[order], kind="stable")]
    first, second = order[:-1], order[1:]
    found = np.flatnonzero((cells[first] == cells[second]) & (groups[first] != groups[second]))
    if not len(found):
        raise InputError(
            f"No two people who differ in {across!r} agree on {', '.join(names)}. "
            "Choose fewer columns, or let numbers agree by range."
        )
    chosen = found[sample_positions(len(found), count, seed)]
    origin = f"generated: same {', '.join(names)}{' (numbers by range)' if by_range else ''}; other {across}"
    ids = dataset.frame.index
    return [
        Pair(a, b, True, origin, agree_on=tuple(names))
        for a, b in zip(ids[first[chosen]], ids[second[chosen]], strict=True)
    ]


def distant_pairs(dataset: Dataset, count: int, seed: int) -> list[Pair]:
    """Not comparable: the farther half of random pairs, measured without the protected columns."""
    people = sample_positions(len(dataset.frame), 4 * count, seed)
    first, second = people[: len(people) // 4 * 4].reshape(2, -1)
    encoding = Encoding.fit(dataset)
    apart = encoding.dense(dataset.frame.iloc[first]) - encoding.dense(dataset.frame.iloc[second])
    apart[:, encoding.coordinates(dataset.spec.protected)] = 0
    lengths = np.linalg.norm(apart, axis=1)
    far = np.argsort(-lengths, kind="stable")[: len(lengths) // 2]
    ids = dataset.frame.index
    return [Pair(ids[first[i]], ids[second[i]], False, "generated: far apart") for i in np.sort(far) if lengths[i] > 0]


def strongest_proxy(dataset: Dataset, attribute: str) -> list[str]:
    """The unprotected column most tied to `attribute`, or nothing if none is strongly tied."""
    ranked = proxy_ranking(dataset.take(sample_positions(len(dataset), POOL, dataset.spec.seed)))
    strong = ranked[(ranked["attribute"] == attribute) & (ranked["strength"] >= PROXY)]
    return [name for name in strong["column"] if name not in dataset.spec.protected][:1]

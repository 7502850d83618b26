"""The pairs from which a metric is taught."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from os import PathLike
from typing import IO, Any

import numpy as np
import pandas as pd

from fairlab._utils.display import as_html
from fairlab._utils.frames import name_some
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.spec import Spec
from fairlab.errors import InputError, warn_all
from fairlab.io.writing import write_atomically
from fairlab.metrics.pairs import generate
from fairlab.metrics.pairs.files import fingerprints, read_pairs, write_pairs
from fairlab.metrics.pairs.record import Pair, is_usable, positions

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
        dataset = prepare(table, spec)
        return cls(generate.swapped_pairs(dataset, columns, count, spec.seed))._made_on(dataset)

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
        dataset = prepare(table, spec)
        pairs = cls(generate.matching_pairs(dataset, agree_on, across, count, by_range, spec.seed))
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
        dataset = prepare(table, spec)
        return starter_pairs(dataset)._made_on(dataset)

    @classmethod
    def from_csv(cls, source: str | PathLike[str] | IO[bytes], table: pd.DataFrame, spec: Spec) -> "Pairs":
        """Read pairs from a file. A warning names unknown ids, repeats, contradictions and pairs from another table.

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
        dataset = prepare(table, spec)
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
            Pairs that were made by a rule or read from a file have theirs already.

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
        source = self._fingerprints if table is None or spec is None else prepare(table, spec)
        write_atomically(path, write_pairs(self, source).encode())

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
        columns = [name, *generate.strongest_proxy(dataset, name)]
        pairs += generate.swapped_pairs(dataset, columns, max(STARTER_COUNT // len(attributes), 10), seed + turn)
    return Pairs(pairs + generate.distant_pairs(dataset, STARTER_COUNT, seed + len(attributes)))


def usable_pairs(dataset: Dataset, pairs: Pairs) -> tuple[list[Pair], list[str]]:
    """The pairs whose rows are in use, and what to tell the analyst about these and the rest."""
    listed = list(pairs)
    usable = is_usable(dataset, listed)
    kept = [pair for pair, ok in zip(listed, usable, strict=True) if ok]
    cautions = circularity(dataset, kept)
    if len(kept) < len(listed):
        lost = name_some((f"({pair})" for pair, ok in zip(listed, usable, strict=True) if not ok), most=4)
        cautions.append(
            f"{len(listed) - len(kept):,} of the {len(listed):,} pairs were left out, "
            f"as they name rows or columns that are not in use: {lost}."
        )
    return kept, cautions


def circularity(dataset: Dataset, pairs: Iterable[Pair]) -> list[str]:
    """A caution if pairs were built from the outcome, by their own record or by all appearances."""
    listed = list(pairs)
    consequence = "A metric taught by them is circular: it cannot be used to audit that same outcome."
    for name in (dataset.spec.outcome, dataset.spec.truth):
        if built := sum(name in pair.agree_on for pair in listed):
            return [f"{built:,} of the pairs were built from the outcome column {name!r}. {consequence}"]
    real = [pair for pair in listed if not pair.swapped]
    labels = np.array([pair.comparable for pair in real], dtype=bool)
    if not dataset.has_favourable or len(real) < SUSPICIOUS_COUNT or labels.all() or not labels.any():
        return []
    favourable = dataset.favourable.to_numpy()
    first, second = positions(dataset, [pair.a for pair in real]), positions(dataset, [pair.b for pair in real])
    if ((favourable[first] == favourable[second]) == labels).all():
        return [
            f"All {len(real):,} pairs of real rows are comparable exactly when their {dataset.spec.outcome!r} is "
            f"the same, as if built from the outcome. {consequence}"
        ]
    return []

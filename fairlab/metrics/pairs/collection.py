"""The pairs from which a metric is taught."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from fairlab.data.dataset import Dataset, prepare
from fairlab.data.spec import Spec
from fairlab.display import as_html
from fairlab.errors import InputError, warn_all
from fairlab.io.frames import name_some
from fairlab.metrics.pairs import generate
from fairlab.metrics.pairs.files import read_pairs, write_pairs
from fairlab.metrics.pairs.record import Pair, is_usable, positions

STARTER_COUNT = 40
# From this many pairs on, labels that follow the outcome without exception are unlikely to be chance.
SUSPICIOUS_COUNT = 30


class Pairs:
    """An unchangeable list of judgements "these two are (not) comparable", by row id.

    Build it from `(a, b, comparable)` tuples or a DataFrame with those columns, with `add`, or from a rule.
    `+` joins two lists. Two people appear together once: the later judgement replaces the earlier one.
    """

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
        return Pairs([*self, *Pairs(other)])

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
        """These pairs and one more."""
        return Pairs([*self, Pair(a, b, comparable, origin)])

    def remove(self, a: Any, b: Any) -> "Pairs":
        """These pairs without the judgement on rows `a` and `b`."""
        ids = {str(a), str(b)}
        kept = [pair for pair in self if {str(pair.a), str(pair.b)} != ids]
        if len(kept) == len(self):
            raise InputError(f"There is no pair of {a!r} and {b!r} to remove.")
        return Pairs(kept)

    @classmethod
    def swapped(cls, table: pd.DataFrame, spec: Spec, columns: str | Sequence[str], *, count: int = 50) -> "Pairs":
        """Comparable: `count` people, each with a copy in which `columns` are swapped.

        The copy takes those columns from the most alike person in another group of the first of them.
        """
        return cls(generate.swapped_pairs(prepare(table, spec), columns, count, spec.seed))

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
        """Comparable: up to `count` pairs from different groups of `across` that agree on `agree_on`.

        `across` is the first protected attribute unless given. With `by_range`, numbers in the same bin agree.
        """
        dataset = prepare(table, spec)
        pairs = cls(generate.matching_pairs(dataset, agree_on, across, count, by_range, spec.seed))
        warn_all(circularity(dataset, pairs))
        return pairs

    @classmethod
    def starter(cls, table: pd.DataFrame, spec: Spec) -> "Pairs":
        """A generated set to try things with: swapped copies, and people far apart. It holds no one's judgement."""
        return starter_pairs(prepare(table, spec))

    @classmethod
    def from_csv(cls, source: str | PathLike[str] | IO[bytes], table: pd.DataFrame, spec: Spec) -> "Pairs":
        """Read the columns a, b and comparable. Unknown ids, repeats and contradictions are named in a warning."""
        dataset = prepare(table, spec)
        listed, problems = read_pairs(source, dataset)
        pairs = cls(listed)
        warn_all([*problems, *circularity(dataset, pairs)])
        return pairs

    def to_csv(self, path: str | PathLike[str]) -> None:
        """Write a file that `from_csv` reads."""
        Path(path).write_text(write_pairs(self), encoding="utf-8", newline="")

    def to_frame(self) -> pd.DataFrame:
        """One row a pair."""
        return pd.DataFrame(self.to_records(), columns=[field.name for field in fields(Pair)])

    def to_records(self) -> list[dict[str, Any]]:
        """The pairs as JSON can hold them."""
        return [vars(pair) | {"swapped": list(pair.swapped), "agree_on": list(pair.agree_on)} for pair in self]

    @classmethod
    def from_records(cls, records: Iterable[dict[str, Any]]) -> "Pairs":
        """The inverse of `to_records`."""
        return cls(records)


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
    if len(real) < SUSPICIOUS_COUNT or labels.all() or not labels.any():
        return []
    favourable = dataset.favourable.to_numpy()
    first, second = positions(dataset, [pair.a for pair in real]), positions(dataset, [pair.b for pair in real])
    if ((favourable[first] == favourable[second]) == labels).all():
        return [
            f"All {len(real):,} pairs of real rows are comparable exactly when their {dataset.spec.outcome!r} is "
            f"the same, as if built from the outcome. {consequence}"
        ]
    return []

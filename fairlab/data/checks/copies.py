"""Features that copy the outcome or a protected attribute. Comparing people on either hides a gap."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairlab._utils.frames import as_floats, kind_of, listing
from fairlab.data.binning import FEW_VALUES
from fairlab.data.checks.wording import folded
from fairlab.data.dataset import Dataset
from fairlab.data.tally import Tally
from fairlab.data.words import attributes_in
from fairlab.results import Caution
from fairlab.stats.association import cramers_v, cross_counts
from fairlab.stats.design import Floats
from fairlab.stats.estimates import MIN_ROWS

# The share of the constant answer's errors that one column alone must remove to be a copy. A fair ground comes nearer
# to that as a number than as a handful of levels.
_COPY, _COPY_IN_FEW_LEVELS = 0.9, 0.75
_SAME_ORDER = 0.96  # the share of the variance of ranks
_MOST_CODES = 30  # a number with more values is read by a cut alone, since a lookup would learn single people
_NEARLY_NONE = 0.02  # of the people whom chance would put there
_SETTLES = 0.15
_RELATED = 0.3  # Cramér's V


class _Column(NamedTuple):
    """`codes` number the values in rising order from 1, and are 0 where one is missing."""

    codes: np.ndarray
    ordered: bool
    levels: int

    @classmethod
    def of(cls, values: pd.Series) -> "_Column":
        codes, levels = pd.factorize(values, sort=True)
        return cls(codes + 1, kind_of(values) != "category", len(levels))

    def people(self, weights: Floats) -> Floats:
        return np.bincount(self.codes, weights, self.levels + 1).astype(float)


def about_leaks(dataset: Dataset, names: Sequence[str]) -> Iterator[Caution]:
    spec, people = dataset.spec, dataset.design.people(len(dataset))
    outcome = dataset.frame[spec.outcome]
    ranks = _ranks(outcome, people) if spec.amount or spec.cutoff is not None else None
    found = {}
    for name in names:
        column = _Column.of(dataset.frame[name])
        if dataset.has_favourable and not spec.amount:
            good = dataset.favourable.to_numpy()
            found[name] = _leak(column, column.people(people * good), column.people(people * ~good))
        if ranks is not None and _follows(column, ranks, people) >= _SAME_ORDER:
            found[name] = (1.0, "it rises and falls with it almost exactly")
    leaks = sorted((name for name in found if found[name][0]), key=lambda name: -found[name][0])
    how = f": {found[leaks[0]][1]}" if len(leaks) == 1 else ", wholly or in part"
    text = (
        f"[gives|give] away the outcome{how}. Comparing people on [it|them] can hide a gap. "
        "If [it was|they were] recorded with or after the decision, or [is|are] under challenge, leave [it|them] out."
    )
    yield from folded(text, "leak", leaks, spoils=True)


def _leak(column: _Column, good: Floats, bad: Floats) -> tuple[float, str]:
    """How much of the outcome a column gives away, 0 if no more than a fair ground might, and in what way."""
    if min(good.sum(), bad.sum()) < 5 or good.sum() + bad.sum() < MIN_ROWS:
        return 0, ""
    sides = (("favourable", good, bad), ("unfavourable", bad, good))
    for side, own, other in sides:
        for what, part, least in (("filled in", slice(1, None), 0), ("blank", slice(0, 1), 0.2)):
            share = own[part].sum() / own.sum()
            if share > least and _one_sided(own[part].sum(), other[part].sum(), own.sum(), other.sum(), 12):
                return share, f"it is {what} only where that is {side}{', or nearly so' * bool(other[part].any())}"
    few = column.levels <= FEW_VALUES and min(good.sum(), bad.sum()) >= MIN_ROWS
    if (removed := _errors_removed(column, good, bad)) >= (_COPY_IN_FEW_LEVELS if few else _COPY):
        return removed, f"it predicts it {'almost exactly' if removed >= _COPY else 'for most people'}"
    for side, own, other in sides:
        if column.ordered and column.levels > FEW_VALUES:
            # The tails of a fair score are one-sided too. But one value, such as a rate of 0, may do duty for a blank.
            common = np.arange(len(own)) == (own + other).argmax()
            own, other = (np.array([part[~common].sum(), part[common].sum()]) for part in (own, other))
        settled = own[_one_sided(own, other, own.sum(), other.sum(), 7)].sum() / own.sum()
        if settled * other.sum() / (own.sum() + other.sum()) >= _SETTLES:
            return settled, f"some of its values occur only where that is {side}"
    return 0, ""


def _one_sided(own: Floats, other: Floats, all_own: float, all_other: float, surprise: float) -> np.ndarray:
    """Whether a level has nearly none of the other side, and is so large that by chance log p < −`surprise`."""
    size, rate = own + other, all_other / (all_own + all_other)
    return (other <= _NEARLY_NONE * size * rate) & (-size * np.log1p(-rate) >= surprise)


def _errors_removed(column: _Column, first: Floats, second: Floats) -> float:
    """The share of the constant answer's errors that a lookup of the value, or a cut on it, removes."""
    errors = left = min(first.sum(), second.sum())
    if not column.ordered or column.levels <= _MOST_CODES:
        # A value that one person holds predicts nothing: they get the constant answer.
        rarer = first if first.sum() < second.sum() else second
        left = np.minimum(first, second).sum() + rarer[first + second == 1].sum()
    if column.ordered and column.levels:
        wrong = np.cumsum(first[1:]) + second[1:].sum() - np.cumsum(second[1:])
        filled = first[1:].sum() + second[1:].sum()
        left = min(left, min(wrong.min(), filled - wrong.max()) + min(first[0], second[0]))
    return float(1 - left / errors)


def _ranks(values: pd.Series, people: Floats) -> Floats:
    numbers = as_floats(values)
    tally = Tally.of(numbers, people)
    return np.interp(numbers, tally.values, tally.ranks()) if len(tally.values) else numbers


def _follows(column: _Column, ranks: Floats, people: Floats) -> float:
    """The share of the variance of `ranks` that goes with a column's own ranks, or with its levels."""
    people = people * (~np.isnan(ranks) & ((column.codes > 0) | (not column.ordered)))
    ranks, sizes = np.nan_to_num(ranks), column.people(people)
    if np.count_nonzero(people) < max(MIN_ROWS, len(people) / 2):
        return 0
    if column.ordered:
        own = (sizes.cumsum() - sizes / 2)[column.codes]
    elif np.count_nonzero(people) >= 5 * column.levels:
        own = (column.people(people * ranks) / sizes.clip(min=1))[column.codes]
    else:
        return 0
    (spread, together), (_, own_spread) = np.cov(ranks, own, aweights=people)
    return float(together**2 / (spread * own_spread)) if min(spread, own_spread) > 1e-12 else 0


def about_repeats(dataset: Dataset, names: Sequence[str]) -> Iterator[Caution]:
    people = dataset.design.people(len(dataset))
    columns = {name: _Column.of(dataset.frame[name]) for name in names}
    repeats: dict[str, list[str]] = {}
    namesakes = []
    for attribute in dataset.spec.protected:
        groups = dataset.groups(attribute).array
        if dataset.edges(attribute) is not None:
            ranks = _ranks(dataset.frame[attribute], people)
            found = [name for name in names if _follows(columns[name], ranks, people) >= _COPY]
        else:
            found = _telling_apart(dataset, attribute, columns)
        if found:
            repeats[attribute] = found
            # Beside a second coding there are often parts of one, such as a co-applicant's.
            namesakes += [
                name
                for name in names
                if attributes_in(name) & attributes_in(attribute)
                and cramers_v(cross_counts(groups.codes, dataset.groups(name).array.codes, people)) >= _RELATED
            ]
    copies = list(dict.fromkeys([*(name for found in repeats.values() for name in found), *namesakes]))
    text = "[repeats|repeat] {what}, wholly or in part, so the groups seldom count as alike. Leave [it|them] out."
    yield from folded(text, "repeat", copies, spoils=True, what=listing(repeats))


def _telling_apart(dataset: Dataset, attribute: str, columns: dict[str, _Column]) -> list[str]:
    """The columns that all but separate some group from the reference, which leaves it nobody to be compared with."""
    groups, people = dataset.groups(attribute).array, dataset.design.people(len(dataset))
    sizes = np.bincount(groups.codes, people, len(groups.categories))
    reference = groups.categories.get_loc(dataset.reference(attribute))
    usable = (sizes >= MIN_ROWS) & ~dataset.unknown(attribute) & (sizes[reference] >= MIN_ROWS)
    others = [group for group in np.argsort(-sizes)[:_MOST_CODES] if usable[group] and group != reference]
    base, *members = (people * (groups.codes == group) for group in (reference, *others))
    return [
        name
        for name, column in columns.items()
        if any(_errors_removed(column, column.people(own), column.people(base)) >= _COPY for own in members)
    ]

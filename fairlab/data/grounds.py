"""Which columns people are compared on: those that fairlab leaves out, and those whose fairness data cannot settle.

A column is left out only where there is one right handling: it tells nobody apart or everybody apart, it copies the
outcome or exists only after it, or it is a second coding of a protected attribute. A column that may have decided the
outcome, or that is merely a strong proxy, stays in and is contested: a gap is then given with and without it.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairlab._utils.frames import kind_of
from fairlab._utils.progress import checkpoint, task
from fairlab._utils.text import counted, fold, listing
from fairlab.data.binning import FEW_VALUES
from fairlab.data.columns import (
    attributes_in,
    is_age,
    is_constant,
    is_crowded,
    is_free_text,
    is_id,
    is_joint,
    is_unknown_group,
    names_people,
    names_weight,
    tone,
    words_of,
)
from fairlab.data.groups import People
from fairlab.data.spec import Spec
from fairlab.results import Caution
from fairlab.stats.estimates import MIN_ROWS, Floats, cramers_v, cross_counts

SAMPLE_ROWS = 30_000  # enough to see one column copy another
# The share of the constant answer's errors that one column alone must remove. A fair ground comes nearer to deciding as
# a number than as a handful of levels.
DECIDES, _DECIDES_IN_FEW_LEVELS, _SECOND_CODING = 0.9, 0.75, 0.97
# Shares of a variance: of the ranks for the first two, and of a sum for the last.
_FOLLOWS, _SAME_ORDER, _MADE_OF = 0.96, 0.995, 0.99
# Cramér's V between a column and a group against its reference.
_RELATED, _PROXY = 0.3, 0.5
_MOST_CODES = 30  # a number with more values is read by ranges alone, since a lookup would learn single people
_MOST_GROUPS = 12
_NEARLY_NONE = 0.02  # of the people whom chance would put there
_SETTLES = 0.15
_MOST_RANKED_ROWS = 500_000
_VAGUE = {"group", "type", "class", "category", "status", "code"}
_RECORDS = {"reason", "decision", "outcome", "result", "status"}

# By kind of Reason: the kind under which `check_table` lists it, and why, of one column and of several.
_WHY = {
    "outcome": ("leak", "copies the outcome", "copy the outcome"),
    "after": ("leak", "exists only for one outcome", "exist only for one outcome"),
    "repeat": ("repeat", "repeats {}", "repeat {}"),
    "id": ("id", "names people or rows", "name people or rows"),
    "text": ("text", "is free text or has too many values", "are free text or have too many values"),
    "weight": ("weight", "looks like a sampling weight", "look like sampling weights"),
    "constant": ("constant", "never varies", "never vary"),
}


class Reason(NamedTuple):
    """Why a column is left out or contested, and the protected `attributes` concerned, if any.

    A column is left out as "outcome", "after", "repeat", "id", "text", "weight" or "constant". It is contested as
    "decides", or as a "proxy" for certain `groups`, each given with its attribute.
    """

    kind: str
    attributes: tuple[str, ...] = ()
    groups: tuple[tuple[str, str], ...] = ()


class Coded(NamedTuple):
    """A column whose `codes` number its values in rising order from 1, and are 0 where one is missing."""

    name: str
    codes: np.ndarray
    ordered: bool
    levels: pd.Index

    @classmethod
    def of(cls, values: pd.Series) -> "Coded":
        codes, levels = pd.factorize(values, sort=True)
        return cls(str(values.name), codes + 1, kind_of(values) != "category", levels)

    def people(self, weights: Floats) -> Floats:
        """The sum of the weights at each code."""
        return np.bincount(self.codes, weights, len(self.levels) + 1).astype(float)

    def ranks(self, weights: Floats) -> Floats:
        """For each row, the share of the people below its value plus half of those at it; NaN where it is missing."""
        sizes = self.people(weights)[1:]
        return np.r_[np.nan, (sizes.cumsum() - sizes / 2) / (sizes.sum() or 1)][self.codes]

    def errors_removed(self, first: Floats, second: Floats) -> float:
        """How well a lookup of the value, or a cut on it, tells two sets of people apart, from their sums by code.

        The result is the share that it removes of the errors of always naming the larger set.
        """
        errors = left = min(first.sum(), second.sum())
        if not self.ordered or len(self.levels) <= _MOST_CODES:
            # A value that one person holds predicts nothing: they get the constant answer.
            rarer = first if first.sum() < second.sum() else second
            left = np.minimum(first, second).sum() + rarer[first + second == 1].sum()
        if self.ordered and len(self.levels):
            wrong = np.cumsum(first[1:]) + second[1:].sum() - np.cumsum(second[1:])
            filled = first[1:].sum() + second[1:].sum()
            left = min(left, min(wrong.min(), filled - wrong.max()) + min(first[0], second[0]))
        return float(1 - left / errors) if errors else 0.0


def review_grounds(everyone: People, names: Sequence[str]) -> tuple[dict[str, Reason], dict[str, Reason]]:
    """Of the columns that have no other role: those to leave out, and those that stay in but are contested.

    A column that the Spec names in `features` or `as_is` stays in, and is contested if it would have been left out as
    a copy.
    """
    spec, sample = everyone.spec, everyone.excerpt(SAMPLE_ROWS)
    named = {*(spec.features or ()), *spec.as_is}
    left_out = {name: Reason(kind) for name in names if (kind := _useless(everyone.frame[name], name in named))}
    columns = [Coded.of(sample.frame[name]) for name in names if name not in left_out]
    deciding, contested = dict(_tied_to_outcome(sample, columns)), {}
    coarse = [_coarse(column, sample.design.people(len(sample))) for column in columns]
    ties = [(attribute, *tie) for attribute in spec.protected for tie in _tied_to_groups(sample, coarse, attribute)]
    for name in (column.name for column in columns):
        own = {attribute: (kind, groups) for attribute, column, kind, groups in ties if column == name}
        repeated = tuple(attribute for attribute, (kind, _) in own.items() if kind == "repeat")
        if name not in named and deciding.get(name) in ("outcome", "after"):
            left_out[name] = Reason(deciding[name])
        elif name not in named and repeated:
            left_out[name] = Reason("repeat", repeated)
        elif name in deciding:
            contested[name] = Reason("decides")
        elif own:
            groups = tuple((attribute, group) for attribute, (_, found) in own.items() for group in found)
            contested[name] = Reason("proxy", tuple(own), groups)
    # Columns that continue one another, as "denial reason 1" to "denial reason 4" do, go together.
    copies = {_stem(name): why for name, why in left_out.items() if why.kind in ("after", "repeat")}
    for name in set(names) - named - set(left_out) - set(contested):
        if _stem(name) in copies and sample.frame[name].count() < len(sample) / 2:
            left_out[name] = copies[_stem(name)]
    # Without an exam's total, its parts would still decide.
    totals = [name for name, why in contested.items() if why.kind == "decides"]
    others = [name for name in names if name not in left_out and name not in totals]
    contested |= dict.fromkeys(_parts_of(sample.frame, totals, others), Reason("decides"))
    return {name: left_out[name] for name in names if name in left_out}, contested


def _stem(name: str) -> str:
    return name.rstrip("0123456789")


def _useless(values: pd.Series, named: bool) -> str:
    """The kind of Reason for which a column cannot tell who is alike, if any."""
    checkpoint()
    name = str(values.name)
    if named:
        return "text" if is_crowded(values) else ""
    if is_constant(values):
        return "constant"
    if kind_of(values) == "category" and names_people(name) and values.iloc[:SAMPLE_ROWS].nunique() > FEW_VALUES:
        return "id"
    if is_free_text(values):
        return "text"
    if is_id(name, values):
        return "id"
    if kind_of(values) == "number" and names_weight(name):
        return "weight"
    return "text" if is_crowded(values) else ""


def _tied_to_outcome(sample: People, columns: Sequence[Coded]) -> Iterator[tuple[str, str]]:
    """The columns that are "outcome", "after" or "decides"."""
    spec, people = sample.spec, sample.design.people(len(sample))
    ranks = Coded.of(sample.frame[spec.outcome]).ranks(people) if spec.amount or spec.cutoff is not None else None
    good = None if spec.amount else people * sample.favourable.to_numpy()
    for column in columns:
        kind = "" if good is None else _tie_to_sides(column, column.people(good), column.people(people - good))
        if ranks is not None and (share := _follows(column, ranks, people)) >= _FOLLOWS:
            # Pay follows a grade, or last year's pay, almost exactly. Only the same figure in another unit is a copy.
            kind = "outcome" if share >= _SAME_ORDER and _is_recoding(column, ranks) else "decides"
        if kind:
            yield column.name, kind


def _tie_to_sides(column: Coded, good: Floats, bad: Floats) -> str:
    """How a column gives a decision away, if by more than an ordinary ground might."""
    if min(good.sum(), bad.sum()) < 5 or good.sum() + bad.sum() < MIN_ROWS:
        return ""
    few, removed = len(column.levels) <= FEW_VALUES, column.errors_removed(good, bad)
    records = bool(words_of(column.name) & _RECORDS or tone(column.name))
    # A blank, or in a number its commonest value, such as a rate of 0, may stand for "does not apply".
    blank = absent = np.arange(len(good)) == 0
    if column.ordered and not few and (good + bad).max() > _SETTLES * (good + bad).sum():
        absent = blank | (np.arange(len(good)) == (good + bad).argmax())

    def only_in(own: Floats, other: Floats, empty: np.ndarray) -> float:
        """The share of one side in which the column is filled, if it is filled in nearly none of the other."""
        filled = own[~empty].sum()
        return filled / own.sum() if _one_sided(filled, other[~empty].sum(), own.sum(), other.sum(), 12) else 0

    if only_in(good, bad, blank) or only_in(good, bad, absent) > 0.5:
        return "after"
    # What only the refused have may be why they were refused, such as a conviction. Then some of them lack it.
    if share := max(only_in(bad, good, blank), only_in(bad, good, absent) if removed > 0.5 else 0):
        return "after" if share >= DECIDES or "reason" in words_of(column.name) else "decides"
    not_applicable = bad.max() >= (1 - _NEARLY_NONE) * bad.sum()
    if not_applicable and ((records and removed >= _DECIDES_IN_FEW_LEVELS) or (bad[0] and removed >= DECIDES)):
        return "after"
    if removed >= DECIDES:
        one_value = max(good.max() / good.sum(), bad.max() / bad.sum()) >= DECIDES
        copy = (one_value and (records or removed >= _SECOND_CODING)) or (records and not column.ordered)
        return "outcome" if copy else "decides"
    if few and min(good.sum(), bad.sum()) >= MIN_ROWS and removed >= _DECIDES_IN_FEW_LEVELS:
        return "decides"
    for own, other in ((good, bad), (bad, good)):
        if column.ordered and not few:  # the tails of a fair score are one-sided too
            own, other = (np.array([part[absent].sum(), part[~absent].sum()]) for part in (own, other))
        settled = own[_one_sided(own, other, own.sum(), other.sum(), 7)].sum() / own.sum()
        if settled * other.sum() / (own.sum() + other.sum()) >= _SETTLES:
            # A rule such as "no licence, no job" looks the same as a reason that is written down afterwards.
            return "after" if "reason" in words_of(column.name) else "decides"
    return ""


def _one_sided(own: Floats, other: Floats, all_own: float, all_other: float, surprise: float) -> np.ndarray:
    """Whether a level has nearly none of the other side, and is so large that by chance log p < −`surprise`."""
    size, rate = own + other, all_other / (all_own + all_other)
    return (other <= _NEARLY_NONE * size * rate) & (-size * np.log1p(-rate) >= surprise)


def _follows(column: Coded, ranks: Floats, people: Floats) -> float:
    """The share of the variance of `ranks` that goes with a column's own ranks, or with its levels."""
    people = people * (~np.isnan(ranks) & ((column.codes > 0) | (not column.ordered)))
    ranks = np.nan_to_num(ranks)
    if np.count_nonzero(people) < max(MIN_ROWS, len(people) / 2):
        return 0
    if column.ordered:
        own = np.nan_to_num(column.ranks(people))
    elif np.count_nonzero(people) >= 5 * len(column.levels):
        own = (column.people(people * ranks) / column.people(people).clip(min=1))[column.codes]
    else:
        return 0
    (spread, together), (_, own_spread) = np.cov(ranks, own, aweights=people)
    return float(together**2 / (spread * own_spread)) if min(spread, own_spread) > 1e-12 else 0


def _is_recoding(column: Coded, ranks: Floats) -> bool:
    """Whether a number has many values, and never turns back along the outcome's order."""
    known = (column.codes > 0) & ~np.isnan(ranks)
    codes, ranks = column.codes[known], ranks[known]
    steps = [np.diff(signed[np.lexsort((signed, ranks))]) for signed in (codes, -codes)]
    fine = column.ordered and len(column.levels) > min(_MOST_CODES, len(np.unique(ranks)) - 1)
    return fine and any((step < 0).mean() <= _NEARLY_NONE for step in steps)


def _parts_of(frame: pd.DataFrame, totals: Sequence[str], others: Sequence[str]) -> list[str]:
    """The numbers among `others` that add up, with any weights, to one of the `totals`."""
    totals, others = ([name for name in names if kind_of(frame[name]) == "number"] for names in (totals, others))
    if not totals or not others or len(frame) < 5 * len(others):
        return []
    numbers = frame[[*totals, *others]].astype(float)
    numbers = ((numbers - numbers.mean()) / numbers.std()).fillna(0)
    slopes = np.linalg.lstsq(numbers[others], numbers[totals])[0]
    left = (numbers[totals].to_numpy() - numbers[others].to_numpy() @ slopes).var(axis=0)
    counts = np.abs(slopes[:, left <= 1 - _MADE_OF]) > 0.05
    return [name for name, part in zip(others, counts.any(axis=1), strict=True) if part]


def _tied_to_groups(sample: People, columns: Sequence[Coded], attribute: str) -> Iterator[tuple[str, str, list[str]]]:
    """Each column that gives an attribute away, whether as a "repeat" or a "proxy", and the groups it tells apart."""
    checkpoint()
    groups, people = sample.groups(attribute).array, sample.design.people(len(sample))
    sizes = np.bincount(groups.codes, people, len(groups.categories))
    reference = groups.categories.get_loc(sample.reference(attribute))
    recorded = ~sample.unknown(attribute) | np.array(list(map(is_joint, groups.categories)))
    usable = (sizes >= MIN_ROWS) & recorded & (sizes[reference] >= MIN_ROWS)
    compared = [reference, *(g for g in np.argsort(-sizes)[:_MOST_GROUPS] if usable[g] and g != reference)]
    names = list(groups.categories[compared])
    ranks = None if sample.edges(attribute) is None else Coded.of(sample.frame[attribute]).ranks(people)
    for column in columns:
        width = len(column.levels) + 1
        counts = np.bincount(groups.codes.astype(int) * width + column.codes, people, len(sizes) * width)
        base, *others = counts.reshape(-1, width)[compared]
        pairs = {group: np.array([base, own]) for group, own in zip(names[1:], others, strict=True)}
        strong = {group: pair for group, pair in pairs.items() if cramers_v(pair) >= _PROXY}
        if _is_partial_coding(column, attribute, names, pairs.values()):
            yield column.name, "repeat", names[1:]
        elif strong:
            if ranks is not None:
                coding = _follows(column, ranks, people) >= _SECOND_CODING
            else:  # a handful of values that tell a group apart all but perfectly are another name for it
                few = len(column.levels) <= max(FEW_VALUES, 2 * len(names))
                coding = few and any(column.errors_removed(*pair) >= _SECOND_CODING for pair in strong.values())
            yield column.name, "repeat" if coding or _is_namesake(column.name, attribute) else "proxy", list(strong)


def _coarse(column: Coded, people: Floats) -> Coded:
    """A number with many values as ranges of about equal size. They are one more than a lookup would read."""
    if not column.ordered or len(column.levels) <= _MOST_CODES:
        return column
    sizes = column.people(people)[1:]
    ranges = np.r_[0, 1 + ((sizes.cumsum() - sizes) / sizes.sum() * (_MOST_CODES + 1)).astype(int)]
    return column._replace(codes=ranges[column.codes], levels=pd.RangeIndex(_MOST_CODES + 1))


def _is_namesake(name: str, attribute: str) -> bool:
    own = words_of(attribute) - _VAGUE
    return bool(attributes_in(name) & attributes_in(attribute)) or set() < own <= words_of(name)


def _is_partial_coding(column: Coded, attribute: str, groups: Sequence[str], pairs: Iterable[Floats]) -> bool:
    """Whether a column has the attribute's name or its groups' words, and goes with it wherever it is filled in.

    Each of the `pairs` has the people of the reference and of one group, by code.
    """
    if len(column.levels) > _MOST_CODES or is_age(attribute):  # accounts and houses have an age too
        return False
    texts = list(map(str, column.levels))
    shared = {fold(text) for text in texts if len(text) > 3 and text.isalpha()} & set(map(fold, groups))
    if not _is_namesake(column.name, attribute) and len(shared - {"true", "false"}) < 2:
        return False
    known = np.array([False, *(not is_unknown_group(text) for text in texts)])
    return any(pair[:, known].sum() >= MIN_ROWS and cramers_v(pair[:, known]) >= _RELATED for pair in pairs)


def _by_reason(left_out: Mapping[str, Reason], spec: Spec) -> Iterator[tuple[str, list[str], str]]:
    """Each kind of Reason that occurs, its columns, and both in words."""
    for kind, (_, of_one, of_several) in _WHY.items():
        if names := [name for name, why in left_out.items() if why.kind == kind]:
            repeated = dict.fromkeys(spec.label(other) for name in names for other in left_out[name].attributes)
            named = listing(map(spec.label, names), 4)
            if kind == "constant" and len(names) > 2:
                named = counted(len(names), "column")
            yield kind, names, f"{named}, which {(of_several if len(names) > 1 else of_one).format(listing(repeated))}"


def left_out_text(left_out: Mapping[str, Reason], spec: Spec) -> str:
    """The columns that are left out, and why, in one sentence."""
    parts = [text for _, _, text in _by_reason(left_out, spec)]
    return f"People are not compared on {'; nor on '.join(parts)}." if parts else ""


def as_cautions(left_out: Mapping[str, Reason], contested: Mapping[str, Reason], spec: Spec) -> Iterator[Caution]:
    """A record for each reason to leave columns out, and one for the grounds that decide the outcome."""
    for kind, names, text in _by_reason(left_out, spec):
        yield Caution(f"People are not compared on {text}.", _WHY[kind][0], names, of_features=True, reason=kind)
    if names := [name for name, why in contested.items() if why.kind == "decides"]:
        named = listing(map(spec.label, names), 4)
        text = f"For many people the outcome follows from {named}, so gaps are given with and without that."
        yield Caution(text, "leak", names, of_features=True, reason="decides")


def proxy_ranking(dataset: People) -> pd.DataFrame:
    """`rank_proxies` for a dataset."""
    dataset = dataset.excerpt(_MOST_RANKED_ROWS)
    people, mass = dataset.design.people(len(dataset)), dataset.design.mass(len(dataset))
    # Weights add up to Kish's effective size, so that the correction for chance fits them.
    mass = mass * mass.sum() / (mass**2 / people).sum()
    lines = []
    with task("Ranking proxies", len(dataset.spec.protected) * len(dataset.features)) as advance:
        for attribute in dataset.spec.protected:
            groups = dataset.groups(attribute).cat.remove_unused_categories().array
            sizes = np.bincount(groups.codes, people)
            comparable = np.minimum(sizes, sizes.sum() - sizes) >= MIN_ROWS
            for column in dataset.features:
                if column != attribute and comparable.any():
                    values = dataset.groups(column).cat.remove_unused_categories().array
                    lines.append((attribute, column, *_association(groups, values, comparable, mass)))
                advance()
    ranking = pd.DataFrame(lines, columns=["attribute", "column", "strength", "value", "group", "rate", "others_rate"])
    return ranking.sort_values("strength", ascending=False, kind="stable", ignore_index=True)


def _association(
    groups: pd.Categorical, values: pd.Categorical, comparable: np.ndarray, mass: np.ndarray
) -> tuple[float, str, str, float, float]:
    counts = cross_counts(groups.codes, values.codes, mass)
    n, sizes, totals = counts.sum(), counts.sum(1, keepdims=True), counts.sum(0, keepdims=True)
    rates, others = counts / sizes, (totals - counts) / (n - sizes)
    # The value that goes most strongly with a group, by the correlation of the two.
    together = (counts - sizes * totals / n) / np.sqrt(sizes * (n - sizes) * (totals * (n - totals)).clip(min=1))
    group, value = np.unravel_index(np.where(comparable[:, None], together, -np.inf).argmax(), counts.shape)
    strength = cramers_v(counts)
    return strength, values.categories[value], groups.categories[group], rates[group, value], others[group, value]

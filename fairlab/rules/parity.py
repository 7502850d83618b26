"""What a fair model aims at: its objective, the rates that a limit compares, and the margin that new rows need.

`Scorecard` and `FairPostprocessor` share all of it, so that one limit means one thing.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import Tags

from fairlab._utils.arguments import checked_edges, choice, finite_number, several
from fairlab._utils.frames import matching_levels, require_column
from fairlab._utils.resources import enforce
from fairlab._utils.text import label, listing
from fairlab.data.binning import Binning
from fairlab.data.columns import answer, tone
from fairlab.errors import InputError, Question
from fairlab.results import Caution
from fairlab.rules.base import TableClassifier, Training, check_bins
from fairlab.stats.estimates import MIN_ROWS, Z95, Design, Estimate, Floats, group_means

Answers = NDArray[np.bool_]

SELECTION, TRUE_POSITIVE, FALSE_POSITIVE = "selection rate", "true positive rate", "false positive rate"
PARITY, OPPORTUNITY, ODDS = "demographic_parity", "equal_opportunity", "equalized_odds"
# The rates of each constraint, with the true outcome of the people among whom each is taken.
CONSTRAINTS: dict[str, dict[str, bool | None]] = {
    PARITY: {SELECTION: None},
    OPPORTUNITY: {TRUE_POSITIVE: True},
    ODDS: {TRUE_POSITIVE: True, FALSE_POSITIVE: False},
}
ACCURACY, BALANCED = "accuracy", "balanced_accuracy"
OBJECTIVES = {ACCURACY: "accuracy", BALANCED: "balanced accuracy"}
MAX_GAP = 0.02
# A fit aims for the first chance that its limit holds on new rows. Below the second, the limit is not met.
AIMED_CHANCE, LEAST_CHANCE = 0.9, 0.8
_WORTH_KEEPING = 0.7  # of the chance that equal rates would have, where that is too low anyway
# New rows, half as many as the fit's, differ from them by this many of the fit's standard errors.
_NEW_ROWS_NOISE = 3**0.5
_DRAWS = 2_000
_ONE_SIDED = 1.6448536269514722
# An outcome rarer than this is seldom the likelier one for anybody, so accuracy favours never predicting it.
_RARE = 1 / 3
# A model that gives the rarer answer under this share as often as it is due is all but constant.
_TOKEN = 0.15


def checked_constraint(constraint: str) -> str:
    """A key of CONSTRAINTS, from either spelling."""
    return choice("constraint", str(constraint).replace("equalised", "equalized"), list(CONSTRAINTS))


def checked_objective(objective: str) -> str:
    return choice("objective", objective, list(OBJECTIVES))


def checked_gap(max_gap: float) -> float:
    if not 0 <= finite_number("max_gap", max_gap) <= 1:
        raise InputError(f"max_gap must be a number from 0 to 1, not {max_gap!r}.")
    return float(max_gap)


def worth(truth: Answers, mass: Floats, objective: str) -> Floats:
    """What a right answer is worth in each row. The objective is the mean of that over the rows answered rightly."""
    share = np.average(truth, weights=mass)
    if objective == ACCURACY or share in (0, 1):
        return np.ones(len(truth))
    return 0.5 / np.where(truth, share, 1 - share)


def lead(granted: Answers, other: Answers, truth: Answers, design: Design, objective: str) -> Estimate:
    """By how much one set of answers beats an `other` on the same rows. `low` is a one-sided 95% bound."""
    mass = design.mass(len(truth))
    gains = worth(truth, mass, objective) * ((granted == truth).astype(float) - (other == truth))
    value, centre = np.average(gains, weights=mass), np.zeros(len(truth))
    for rows in [truth, ~truth] if objective == BALANCED else [np.ones_like(truth)]:
        centre[rows] = np.average(gains[rows], weights=mass[rows]) if rows.any() else 0
    error = np.sqrt(design.variance(mass * (gains - centre) / mass.sum()))
    return Estimate(value, value - _ONE_SIDED * error, value + _ONE_SIDED * error, error, np.array(float(len(truth))))


def beats_commonest(granted: Answers, truth: Answers, design: Design, objective: str) -> bool:
    """Whether these answers beat always giving the commonest one: by more than chance, and not for a token few."""
    mass = design.mass(len(truth))
    commonest = np.full(len(truth), np.average(truth, weights=mass) > 0.5)
    if mass @ (granted != commonest) < _TOKEN * (mass @ (truth != commonest)):
        return False
    return bool(lead(granted, commonest, truth, design, objective).low > 0)


def is_lopsided(truth: Answers, design: Design) -> bool:
    """Whether one outcome is so rare that balanced accuracy is the better objective."""
    return bool(abs(np.average(truth, weights=design.mass(len(truth))) - 0.5) > 0.5 - _RARE)


class Family(NamedTuple):
    """One rate in the groups of one attribute. `kept` are the groups with enough rows to be held to a limit."""

    attribute: str
    rate: str
    outcome: bool | None
    kept: NDArray[np.intp]


class _Sampled(NamedTuple):
    """The rates of a family's kept groups, and (draws, groups) of `noise` by which new rows may differ from them.

    With `shares`, the groups' shares of all rows, a gap is DS. Otherwise it is the highest rate less the lowest.
    """

    value: Floats
    noise: Floats
    shares: Floats | None

    def gap(self, rates: Floats) -> Floats:
        if self.shares is None:
            return np.ptp(rates, axis=-1)
        overall = (rates @ self.shares)[..., None] / self.shares.sum()
        return (np.abs(rates - overall) / (1 - self.shares)).mean(-1)

    def chance(self, rates: Floats, limit: float) -> float:
        """That new rows are within the limit, if these were the rates here."""
        return float((self.gap(rates + self.noise) <= limit).mean())


@dataclass(frozen=True, eq=False)
class Cells:
    """The rows on which a limit is set: each one's groups and true outcome. A cell is a kept group of a family."""

    groups: Mapping[str, pd.Categorical]
    truth: Answers
    design: Design
    constraint: str

    def __post_init__(self) -> None:
        for name, found in self.groups.items():
            enforce("levels", len(found.categories), f"{name!r} has {len(found.categories):,} groups", "Merge some")

    def take(self, rows: np.ndarray) -> "Cells":
        groups = {name: values[rows] for name, values in self.groups.items()}
        return Cells(groups, self.truth[rows], self.design.take(rows), self.constraint)

    @cached_property
    def mass(self) -> Floats:
        return self.design.mass(len(self.truth))

    @cached_property
    def families(self) -> list[Family]:
        """Every rate of every attribute, even where no two groups can be compared."""
        return [
            Family(name, rate, outcome, np.flatnonzero(self.rates(name, outcome, self.truth).rows >= MIN_ROWS))
            for name in self.groups
            for rate, outcome in CONSTRAINTS[self.constraint].items()
        ]

    @property
    def limited(self) -> list[Family]:
        """The families that have two groups to compare."""
        return [family for family in self.families if len(family.kept) > 1]

    def among(self, outcome: bool | None) -> Answers:
        """The rows that count towards a rate."""
        return np.ones_like(self.truth) if outcome is None else self.truth == outcome

    def rates(self, attribute: str, outcome: bool | None, granted: Answers) -> Estimate:
        """The share granted in each group."""
        groups, rows = self.groups[attribute], self.among(outcome)
        return group_means(granted[rows], groups.codes[rows], len(groups.categories), self.design.take(rows))

    def members(self) -> sparse.csr_array:
        """(cells, rows): 1 where a row counts towards a cell of the limited families."""
        size, parts = len(self.truth), [sparse.csr_array((0, len(self.truth)))]
        for attribute, _, outcome, kept in self.limited:
            groups = self.groups[attribute]
            places = (groups.codes, np.arange(size))
            parts.append(sparse.csr_array((1.0 * self.among(outcome), places), (len(groups.categories), size))[kept])
        return sparse.vstack(parts, format="csr")

    def aims(self, granted: Answers, limit: float, typical: bool = False) -> Floats:
        """For each limited family, the gap to stay within here so that `limit` is likely to hold on new rows.

        It is the widest that has AIMED_CHANCE, if each group ends at the edge of the band that it lies nearer to
        under `granted`. So the margin follows the noise of the smallest group. Where even equal rates would not
        have LEAST_CHANCE, little accuracy is spent on the margin. With `typical`, the
        limit is on the mean gap of a group to everyone else.
        """
        bands, chances = np.linspace(limit / 5, limit, 33), []
        for family in self.limited:
            rates = self._sampled(family, granted, typical)
            ahead = 1.0 * (rates.value >= (rates.value.max() + rates.value.min()) / 2)
            ahead[rates.value.argmin()] = 0
            chances.append(np.array([rates.chance(band * ahead / rates.gap(ahead), limit) for band in bands]))
        best = float(np.prod([own[0] for own in chances]))
        kept = min(AIMED_CHANCE / best, 1) ** (1 / max(len(chances), 1)) if best >= LEAST_CHANCE else _WORTH_KEEPING
        return np.array([bands[own >= kept * own[0]].max() for own in chances])

    def shortfalls(self, granted: Answers, limit: float, typical: bool = False) -> list[Caution]:
        """Why the limit is not met, on these rows or on new ones. Empty if it is."""
        found, chances = [], {}
        for family in self.families:
            about, what = (family.attribute,), f"{family.rate} by {family.attribute}"
            if len(family.kept) < 2:
                text = f"No limit was set on the {what}: that takes two groups of {MIN_ROWS} rows."
                found.append(Caution(text, "limit_unset", about))
                continue
            rates = self._sampled(family, granted, typical)
            if (gap := float(rates.gap(rates.value))) > limit + 1e-12:
                lowest = self.groups[family.attribute].categories[family.kept[rates.value.argmin()]]
                text = (
                    f"The limit of {points(limit)} is not met: the gap in {what} is still {100 * gap:.2f} points, "
                    f"with {family.attribute} = {lowest} lowest. Raise the limit, or merge small groups."
                )
                found.append(Caution(text, "limit_missed", about, gap=gap))
            chances[family[:3]] = rates.chance(rates.value, limit)
        if found or limit >= 1 or (chance := float(np.prod(list(chances.values())))) >= LEAST_CHANCE:
            return found
        weakest = min(self.families, key=lambda family: chances[family[:3]])
        return [self._too_few(weakest, granted, limit, chance, typical)]

    def left_out(self) -> list[Caution]:
        """The groups that are too small for a limit that covers the others."""
        found = {}
        for attribute, rate, _, kept in self.limited:
            if len(small := self.groups[attribute].categories.delete(kept)):
                text = f"The limit on the {rate} by {attribute} leaves out {listing(small)}: under {MIN_ROWS} rows."
                found[attribute] = Caution(text, "small_groups", [attribute], groups=small.tolist())
        return list(found.values())

    def _too_few(self, family: Family, granted: Answers, limit: float, chance: float, typical: bool) -> Caution:
        attribute, rate, outcome, kept = family
        rates, rows = self._sampled(family, granted, typical), self.rates(attribute, outcome, granted).rows[kept]
        group, needed = kept[rows.argmin()], np.quantile(rates.gap(rates.noise), AIMED_CHANCE)
        name, holds = self.groups[attribute].categories[group], max(np.ceil(100 * needed), 100 * limit + 1) / 100
        text = (
            f"The limit of {points(limit)} holds on these rows, but is not met for new ones: it would hold in about "
            f"{round(chance, 2):.0%} of new samples, as the {rate} for {attribute} = {name} rests on "
            f"{rows.min():,.0f} rows. These rows allow a limit of about {points(holds)}."
        )
        return Caution(text, "limit_unsure", [attribute], chance=chance, group=name, supported=float(holds))

    def _sampled(self, family: Family, granted: Answers, typical: bool) -> _Sampled:
        attribute, _, outcome, kept = family
        found, rows = self.rates(attribute, outcome, granted), self.among(outcome)
        rates, half = found.value[kept], (found.high - found.low)[kept] / 2
        # A fair model moves every rate to about the common one, and a rate's noise goes with its level.
        common, floor = np.average(granted[rows], weights=self.mass[rows]), 1 / found.rows[kept]
        errors = (
            np.nan_to_num(half, nan=1) / Z95 * np.sqrt((common * (1 - common) + floor) / (rates * (1 - rates) + floor))
        )
        noise = np.random.default_rng(0).normal(size=(_DRAWS, len(errors))) * errors * _NEW_ROWS_NOISE
        return _Sampled(rates, noise, found.rows[kept] / found.rows.sum() if typical else None)


def points(share: float) -> str:
    """A limit in words."""
    return f"{100 * share:g} point{'' if round(100 * share, 6) == 1 else 's'}"


class LimitedClassifier(TableClassifier):
    """A classifier with two answers that is fitted under a limit on the gap between groups."""

    constraint: str
    objective: str
    favourable: Any
    bins: Any
    _outcome: Any = None  # the name of the labels' column

    def _prepare(self, given: Training, y: Any, design: Design) -> tuple[Cells, dict[str, Binning]]:
        """Settle the answers, and how each protected column falls into groups: by default a number in quartiles."""
        checked_objective(self.objective)
        constraint, self._outcome = checked_constraint(self.constraint), getattr(y, "name", None)
        truth = self._settle_answers(given.classes)[given.numbers]
        if constraint == OPPORTUNITY and not self._side_known:
            question = f"Which label is the favourable one, {' or '.join(self._answers)}?"
            why = "Equal opportunity is about the people who had that outcome."
            raise Question(f"{question} {why}", "favourable", self.classes_.tolist())
        bins, binnings, groups = self._bins(given.frame), {}, {}
        for name, values in given.frame[given.protected].items():
            edges = checked_edges(name, bins[name]) if name in bins else None
            binnings[name] = Binning.fit(values, edges, protected=True, counts=design.counts)
            groups[name] = binnings[name].categorise(values).remove_unused_categories()
        return Cells(groups, truth, design, constraint), binnings

    def _bins(self, frame: pd.DataFrame) -> dict[str, Any]:
        check_bins(self.bins)
        return {require_column(frame, name): edges for name, edges in (self.bins or {}).items()}

    def _settle_answers(self, classes: np.ndarray) -> Answers:
        """Set the two answers, and return which classes are favourable. More than two classes are merged."""
        names, wanted = [label(value) for value in classes], several(self.favourable)
        self._side_known = True
        if self.favourable is None:
            if len(classes) > 2:
                raise InputError(
                    f"Only binary classification is supported. Set favourable to some of {listing(names)}."
                )
            # Words such as "approved" say which it is, and so does "no" under "defaulted". Else it is 1, true or yes.
            first, second = map(tone, names)
            if first == second:
                first, second = ((tone(str(self._outcome or "")) or 1) * answer(name) for name in names)
            wanted, self._side_known = [classes[int(second >= first)]], first != second
        found = np.zeros(len(classes), dtype=bool)
        for text in map(label, wanted):
            if not (levels := [text] if text in names else matching_levels(names, text)):
                raise InputError(f"No row has the label {text!r}. Set favourable to one of {listing(names)}.")
            found |= np.isin(names, levels)
        if found.all() or not found.any():
            raise InputError(f"favourable must name some of the labels {listing(names)}, and not all of them.")
        self._wanted, self.classes_, side = classes[found].tolist(), classes, int(found[1])
        if len(classes) > 2:
            text = " or ".join(map(label, self._wanted))
            self.classes_, side = np.array([f"not {text}", self._wanted[0] if found.sum() == 1 else text], object), 1
        self.favourable_ = self.classes_[side]
        return found

    @property
    def _side(self) -> int:
        """The place of the favourable answer in `classes_`."""
        return int(self.classes_[1] == self.favourable_)

    @property
    def _answers(self) -> list[str]:
        """The unfavourable and the favourable answer, quoted."""
        return [repr(label(self.classes_[side])) for side in (1 - self._side, self._side)]

    def _no_better(self, cells: Cells, limit: str, held_back: bool) -> Caution:
        """That it does no better than the commonest answer, with the remedy. `limit` names the setting."""
        commonest = self._answers[int(np.average(cells.truth, weights=cells.mass) > 0.5)]
        if self.objective == ACCURACY and is_lopsided(cells.truth, cells.design):
            cause, remedy = "objective", 'The other outcome is much rarer: set objective="balanced_accuracy"'
            remedy += f", or raise {limit}." if held_back else "."
        elif held_back:
            cause, remedy = "limit", f"No useful model was found within the limit: raise {limit}."
        else:
            cause, remedy = "columns", "These columns say too little about the outcome."
        text = f"The model is little or no better than always giving the commonest answer, {commonest}. {remedy}"
        return Caution(text, "no_better", cause=cause)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

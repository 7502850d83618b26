"""Held-out rows, and how any model's answers fare on them, with 95% intervals.

Of a table's rows 60% are to fit on, 20% to choose a model or its settings on, and 20% give the final figures.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fairlab._utils.frames import as_category, clean_column, kind_of, named_frame
from fairlab._utils.text import counted, label
from fairlab.data.dataset import Dataset
from fairlab.data.spec import FAVOURABLE, UNFAVOURABLE
from fairlab.errors import InputError
from fairlab.models.adapter import Target
from fairlab.results import Caution
from fairlab.rules.parity import CONSTRAINTS, PARITY, beats_commonest
from fairlab.rules.scores import WorstGap, inclusion_of, nearly_constant, widest_gap
from fairlab.stats.estimates import MIN_ROWS, NOT_ENOUGH, Z95, Estimate, Floats, group_means

LEAST_OF_EACH_OUTCOME = 5
# With this many, held-out accuracy is known to a quarter of a point.
MOST_ROWS = 500_000
SIDES = (UNFAVOURABLE, FAVOURABLE)
# The kinds of model, in the order of a comparison's table.
RULES, CONSTANT, SCORECARD, TREES = "Rules", "Constant answer", "Scorecard", "Boosted trees"
AWARE, BLIND, OWN = "Repaired trees, group known", "Repaired trees, blind", "Your model"
KINDS = (RULES, CONSTANT, SCORECARD, TREES, AWARE, BLIND, OWN)


@dataclass(frozen=True)
class Sides:
    """The unfavourable and the favourable answer of a dataset's models.

    They are the outcome's own two values. No single value can stand for one side of a score or of several values, so
    the answers are then SIDES, and the favourable outcomes are the `levels`, the numbers within `bounds`, or `blank`.
    """

    answers: tuple[Any, ...]
    levels: tuple[str, ...] = ()
    bounds: tuple[float, float] | None = None
    blank: bool = False

    @classmethod
    def of(cls, dataset: Dataset) -> "Sides":
        outcome, favourable = dataset.spec.outcome, dataset.favourable
        values = dataset.frame[outcome]
        blank = bool(values[favourable].hasnans)
        if dataset.spec.cutoff is not None:
            return cls(SIDES, bounds=Target.of(dataset).bounds, blank=blank)
        if values.hasnans or values.nunique() > 2:
            return cls(SIDES, tuple(as_category(values[favourable].dropna().drop_duplicates())), blank=blank)
        written = {label(value): value for value in named_frame(dataset.table)[outcome].dropna().unique().tolist()}
        cleaned = (values[favourable == side].head(1).tolist()[0] for side in (False, True))
        return cls(tuple(written.get(label(value), value) for value in cleaned))

    def named(self, granted: ArrayLike) -> pd.Categorical:
        """Favourable or not, as answers."""
        return pd.Categorical.from_codes(np.asarray(granted, dtype=np.int8), list(self.answers))

    def right_answers(self, outcomes: pd.Series) -> pd.Series:
        """The right answer for each value of the outcome. Answers pass as they are."""
        if self.answers != SIDES or outcomes.isin(SIDES).all():
            return outcomes
        values = clean_column(outcomes)
        if self.bounds is not None and kind_of(values) != "number":
            raise InputError("The outcome is a score with a cut-off, so the labels must be numbers.")
        good = as_category(values).isin(self.levels) if self.bounds is None else values.between(*self.bounds)
        return pd.Series(self.named(good | (values.isna() & self.blank)))


class HeldOut:
    """Rows on which answers are judged. `share` of them had the favourable outcome."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset, self.truth = dataset, dataset.favourable.to_numpy(dtype=bool)
        self.groups = {name: dataset.groups(name).array for name in dataset.spec.protected}
        self.mass = dataset.design.mass(len(dataset))
        self.share = float(np.average(self.truth, weights=self.mass))

    def __len__(self) -> int:
        return len(self.truth)


@dataclass(frozen=True, eq=False)
class Split:
    """The three parts of a dataset of so many `people`. Each of their rows is one person."""

    train: Dataset
    choosing: HeldOut
    final: HeldOut
    sides: Sides
    people: int
    unread: Sequence[str]  # columns of other models' scores

    @property
    def cautions(self) -> list[Caution]:
        """The cautions on the table that concern a model of it, such as a column that gives the outcome away."""
        return [caution for caution in self.train.cautions if caution.spoils]

    @property
    def note(self) -> str:
        """Which rows did what."""
        spec, used = self.train.spec, len(self.train) + len(self.choosing) + len(self.final)
        sentences = [
            f"Figures are for {counted(len(self.final), 'held-out row')}, with 95% intervals.",
            f"{len(self.train):,} other rows were used to fit, and {len(self.choosing):,} draw the trade-off curve.",
        ]
        if used < self.people:
            sentences.append(f"They are a random sample of {used:,} of the {self.people:,} people.")
        if spec.count:
            sentences.append(f"Each row of the table is repeated by {spec.count}.")
        if spec.weight:
            sentences.append(f"Rows are weighted by {spec.weight}.")
        if spec.cluster:
            sentences.append(f"Each {spec.cluster} stays on one side of the split, and the intervals allow for it.")
        return " ".join(sentences)

    def training_rows(self) -> tuple[pd.DataFrame, pd.Categorical, Floats | None]:
        """X, y and the weights, which add up to Kish's effective number of rows."""
        train, weights = self.train, self.train.design.weights
        # Number codes that are groups of their own in the whole table must stay so in a part of it.
        coded = {name: as_category(train.frame[name]) for name in train.spec.protected if train.edges(name) is None}
        X = pd.DataFrame({name: coded.get(name, train.frame[name]).array for name in train.features}, train.frame.index)
        scaled = None if weights is None else weights * weights.sum() / (weights @ weights)
        return X, self.sides.named(train.favourable), scaled


def split_rows(dataset: Dataset, unread: Collection[str] = ()) -> Split:
    """Deal the people so that each part has its share of both outcomes, or else whole clusters.

    No model reads the `unread` columns, which hold other models' scores.
    """
    if not dataset.has_favourable:
        raise InputError(
            "Models are fitted and repaired for decisions, and this outcome is an amount: give it a cut-off. "
            "A model of the amount itself can still be audited."
        )
    if scores := [name for name in unread if name in dataset.grounds]:
        dataset = dataset.without(scores)
    repeated = dataset.design.counts is not None
    people = dataset.sample(MOST_ROWS) if repeated or len(dataset) > MOST_ROWS else dataset
    favourable = int(people.favourable.sum())
    if min(favourable, len(people) - favourable) < LEAST_OF_EACH_OUTCOME:
        raise InputError(
            f"There is {NOT_ENOUGH} to fit a model: {favourable:,} of {counted(len(people), 'row')} have "
            f"{dataset.outcome_text}. At least {LEAST_OF_EACH_OUTCOME} rows are needed with it, and as many without."
        )
    if not dataset.features:
        raise InputError("No column is left to fit a model on. Ignore fewer columns.")
    fold = people.folds(5)
    choosing, final = (HeldOut(people.take(fold == part)) for part in (3, 4))
    return Split(people.take(fold < 3), choosing, final, Sides.of(people), dataset.people, scores)


def model_bins(dataset: Dataset) -> dict[str, list[Any]]:
    """The analyst's bins, and edges that give each protected attribute the groups that it has on other screens."""
    bins = {name: list(edges) for name, edges in dataset.spec.bins.items() if name in dataset.features}
    return bins | {name: edges for name in dataset.spec.protected if (edges := dataset.edges(name))}


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Any model's answers on held-out `rows`: for each, whether it is favourable.

    Rules also tell whether the fallback gave it, or no rule matched. A figure on fewer than MIN_ROWS people is NaN.
    """

    rows: HeldOut
    model: str
    granted: np.ndarray
    fallback: np.ndarray | None = None
    unmatched: np.ndarray | None = None

    @cached_property
    def estimates(self) -> dict[tuple[str, str], Floats]:
        """Value, low and high by figure and attribute; the attribute is "" for a figure of all rows."""
        granted, truth = self.granted, self.rows.truth
        found = {
            ("Accuracy", ""): _ends(self._shares(granted == truth))[0],
            # The mean of the two accuracies follows from the gap between the true and false positive rates.
            ("Balanced accuracy", ""): (1 + _ends(self._shares(granted, truth.astype(int), 2).gaps(1))[0]) / 2,
            ("Favourable answers", ""): _ends(self._shares(granted))[0],
        }
        for attribute, groups in self.rows.groups.items():
            found["DS", attribute], found["IncS", attribute] = self._evenness(groups)
            found["Worst gap", attribute] = np.array(self.worst_gap(attribute)[:3])
        if self.unmatched is not None:
            found["No rule matched", ""] = _ends(self._shares(self.unmatched))[0]
        return found

    @property
    def figures(self) -> pd.DataFrame:
        """`estimates` in the columns model, figure, attribute, value, low, high and rows."""
        lines = [(self.model, *key, *ends, len(self.rows)) for key, ends in self.estimates.items()]
        return pd.DataFrame(lines, columns=["model", "figure", "attribute", "value", "low", "high", "rows"])

    @property
    def constant(self) -> tuple[int, float] | None:
        """The answer (1 is favourable) and its share, if nearly everyone gets it."""
        return nearly_constant(*(np.bincount(side, self.rows.mass, 2) for side in (self.granted, self.rows.truth)))

    def is_useful(self, objective: str) -> bool:
        """Whether it does better than always giving the commonest answer."""
        return beats_commonest(self.granted, self.rows.truth, self.rows.dataset.design, objective)

    def worst_gap(self, attribute: str, constraint: str = PARITY) -> WorstGap:
        """The highest group's rate of favourable answers less the lowest's, among the people that `constraint` names.

        Those are everyone, the people whose outcome was favourable, or the worse of these and the others.
        """
        groups, truth = self.rows.groups[attribute], self.rows.truth
        families = [True if outcome is None else truth == outcome for outcome in CONSTRAINTS[constraint].values()]
        rates = [self._shares(self.granted, groups.codes, len(groups.categories), among) for among in families]
        gaps = [widest_gap(rate, groups.categories, len(rates)) for rate in rates]
        if any(np.isnan(gap.value) for gap in gaps):
            return WorstGap()
        return max(gaps)._replace(low=max(gap.low for gap in gaps), high=max(gap.high for gap in gaps))

    def by_group(self) -> pd.DataFrame:
        """Columns model, attribute, group, rate, value, low, high and rows."""
        rates = {
            "Favourable answers": (self.granted, True),
            "Wrongly denied": (~self.granted, self.rows.truth),
            "Wrongly granted": (self.granted, ~self.rows.truth),
        } | ({} if self.fallback is None else {"Decided by the fallback": (self.fallback, True)})
        lines = []
        for attribute, groups in self.rows.groups.items():
            for rate, (hit, among) in rates.items():
                shares = self._shares(hit, groups.codes, len(groups.categories), among)
                for group, ends, rows in zip(groups.categories, _ends(shares), shares.rows, strict=True):
                    lines.append((self.model, attribute, group, rate, *ends, int(rows)))
        return pd.DataFrame(lines, columns=["model", "attribute", "group", "rate", "value", "low", "high", "rows"])

    def _shares(
        self, hit: np.ndarray, codes: np.ndarray | int = 0, groups: int = 1, among: np.ndarray | bool = True
    ) -> Estimate:
        codes, among = (np.broadcast_to(part, hit.shape) for part in (codes, among))
        return group_means(hit[among], codes[among], groups, self.rows.dataset.design.take(among)).reportable()

    def _evenness(self, groups: pd.Categorical) -> tuple[Floats, Floats]:
        """DS and IncS. The interval of DS is the mean of the intervals of the groups' absolute gaps."""
        sizes = np.bincount(groups.codes, minlength=len(groups.categories))
        (compared,) = np.nonzero(np.minimum(sizes, len(groups) - sizes) >= MIN_ROWS)
        if not len(compared):
            return np.full(3, np.nan), np.full(3, np.nan)
        cells = np.bincount(2 * groups.codes.astype(np.int64) + self.granted, self.rows.mass, 2 * len(sizes))
        everyone, counts = cells.reshape(-1, 2).sum(0), cells.reshape(-1, 2)[compared]
        sides = np.stack([counts, everyone - counts])  # inside and outside each group
        hits, rows = sides[..., 1], sides.sum(2)
        gaps = np.abs(np.subtract(*(hits / rows)))
        if self.rows.dataset.design.simple:
            # A hit and a miss are added on each side (Agresti and Caffo), or a rate of 0 would seem certain.
            half = Z95 * np.hypot(*Estimate.share(hits + 1, rows + 2).error)
        else:
            pairs = (self._shares(self.granted, (groups.codes == code).astype(int), 2).gaps(1) for code in compared)
            half = np.array([(gap.high[0] - gap.low[0]) / 2 for gap in pairs])
        return np.clip([gaps, gaps - half, gaps + half], 0, 1).mean(1), np.array([inclusion_of(counts), np.nan, np.nan])


def _ends(estimate: Estimate) -> Floats:
    return np.column_stack([estimate.value, estimate.low, estimate.high])


@dataclass(frozen=True, eq=False, repr=False)
class Fitted:
    """Any model of a table, with its answers on both held-out parts, and a `baseline`'s on the final rows.

    A column of scores has no `model`, and one's own model no `code`. `notes` are the cautions known from fitting.
    `reading` holds the arguments of `audit_model` that one's own model needs.
    """

    split: Split
    model: Any
    choosing: Evaluation
    final: Evaluation
    baseline: Evaluation
    _: KW_ONLY
    name: str
    kind: str
    code: str = ""
    notes: Sequence[Caution] = ()
    reading: Mapping[str, Any] = field(default_factory=dict)

    @property
    def figures(self) -> pd.DataFrame:
        """Its figures, then the baseline's."""
        return pd.concat([self.final.figures, self.baseline.figures], ignore_index=True)

    @property
    def table(self) -> pd.DataFrame:
        """`figures` for display: a line a figure and a column a model."""
        words = self.split.train.words
        cells: dict[str, dict[str, str]] = {}
        for line in self.figures.itertuples():
            name = f"{line.figure} by {words.column(line.attribute)}" if line.attribute else line.figure
            text = estimate_text(line.value, line.low, line.high, percent=not line.attribute)
            cells.setdefault(name, {"Figure": name})[line.model] = text
        return pd.DataFrame(list(cells.values())).fillna("")


def groups_table(by_group: pd.DataFrame, attribute: str) -> pd.DataFrame:
    """`Evaluation.by_group` for display: a line for each group and model."""
    cells: dict[tuple[str, str], dict[str, str]] = {}
    for group, lines in by_group[by_group["attribute"] == attribute].groupby("group", sort=False):
        for line in lines.itertuples():
            names = {"Group": group, "Rows": f"{line.rows:,}", "Model": line.model}
            shown = cells.setdefault((group, line.model), names)
            shown[line.rate] = estimate_text(line.value, line.low, line.high, percent=True)
    return pd.DataFrame(list(cells.values())).fillna("")


def estimate_text(value: float, low: float, high: float, *, percent: bool) -> str:
    """An estimate with its interval: "81.2% (80.4–82.0)" or "0.113 (0.099–0.127)"."""
    if np.isnan(value):
        return NOT_ENOUGH
    text = format(value, ".1%" if percent else ".3f")
    return text if np.isnan(low) else f"{text} ({interval_text(low, high, percent=percent)})"


def interval_text(low: float, high: float, *, percent: bool) -> str:
    return f"{100 * low:.1f}–{100 * high:.1f}" if percent else f"{low:.3f}–{high:.3f}"

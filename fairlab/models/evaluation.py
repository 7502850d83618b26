"""How any model's answers fare on rows that it was not fitted on, with 95% intervals."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fairlab._utils.frames import distinct_names
from fairlab.data.spec import Spec
from fairlab.models.parity import CONSTRAINTS
from fairlab.models.split import HeldOut, model_bins
from fairlab.rules.explaining import nearly_constant
from fairlab.rules.scores import WorstGap, inclusion_of, widest_gap
from fairlab.stats.estimates import MIN_ROWS, NOT_ENOUGH, Z95, Estimate, group_means

GROUP_RATES = {
    "favourable": "Favourable answers",
    "wrongly_denied": "Wrongly denied",
    "wrongly_granted": "Wrongly granted",
    "fallback": "Decided by the fallback",
}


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
    def estimates(self) -> dict[tuple[str, str], np.ndarray]:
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

    @property
    def small_groups(self) -> list[str]:
        """The groups that DS, IncS and the worst gap leave out."""
        sizes = {attribute: groups.value_counts() for attribute, groups in self.rows.groups.items()}
        return [f"{name}: {group}" for name, rows in sizes.items() for group in rows.index[rows < MIN_ROWS]]

    def worst_gap(self, attribute: str, constraint: str = "demographic_parity") -> WorstGap:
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

    def points(self, **settings: float | None) -> pd.DataFrame:
        """This model's lines of `Curve.points`."""
        found, attributes = self.estimates, list(self.rows.groups)
        lines, worst = [], []
        for attribute in attributes:
            gaps = [self.worst_gap(attribute, constraint) for constraint in CONSTRAINTS]
            ends = [found["Accuracy", ""], found["Balanced accuracy", ""], found["DS", attribute]]
            lines.append(np.concatenate([*ends, *(gap[:3] for gap in gaps)]))
            worst.append(gaps[0].group)
        figures = ("accuracy", "balanced", "ds", *CONSTRAINTS)
        names = [f"{name}{end}" for name in figures for end in ("", "_low", "_high")]
        given = pd.Series(settings, dtype=float).reindex(["max_dci", "max_proxy", "rules"])
        about = {"model": self.model, "attribute": attributes, **given, "constant": self.constant is not None}
        return pd.DataFrame(lines, columns=names).assign(**about, worst_group=worst)

    def by_group(self) -> pd.DataFrame:
        """Columns model, attribute, group, rate (a key of GROUP_RATES), value, low, high and rows."""
        rates = {
            "favourable": (self.granted, True),
            "wrongly_denied": (~self.granted, self.rows.truth),
            "wrongly_granted": (self.granted, ~self.rows.truth),
        } | ({} if self.fallback is None else {"fallback": (self.fallback, True)})
        lines = []
        for attribute, groups in self.rows.groups.items():
            for rate, (hit, among) in rates.items():
                shares = self._shares(hit, groups.codes, len(groups.categories), among)
                for group, ends, rows in zip(groups.categories, _ends(shares), shares.rows, strict=True):
                    lines.append((self.model, attribute, group, rate, *ends, int(rows)))
        return pd.DataFrame(lines, columns=["model", "attribute", "group", "rate", "value", "low", "high", "rows"])

    def changes(self, before: "Evaluation") -> pd.DataFrame:
        """For each attribute and group: its rows, and how many of them gain the favourable answer, or lose it."""
        moves, lines = (None, self.granted & ~before.granted, before.granted & ~self.granted), []
        for attribute, groups in self.rows.groups.items():
            counts = np.array([np.bincount(groups.codes, moved, len(groups.categories)) for moved in moves], dtype=int)
            lines += [(attribute, group, *line) for group, line in zip(groups.categories, counts.T, strict=True)]
        return pd.DataFrame(lines, columns=["attribute", "group", "rows", "gain", "lose"])

    def decisions(self) -> tuple[pd.DataFrame, Spec]:
        """The rows, to audit: the model's answer is the outcome, and the real outcome is the truth."""
        rows, sides, spec = self.rows.dataset, self.rows.sides, self.rows.dataset.spec
        design = {role: name for role in ("weight", "cluster") if (name := getattr(spec, role))}
        table = rows.frame[list(dict.fromkeys([*rows.features, *design.values()]))].copy()
        answer = distinct_names([*table.columns, spec.outcome, f"predicted {spec.outcome}"])[-1]
        table[spec.outcome], table[answer] = sides.named(self.rows.truth), sides.named(self.granted)
        references = {name: rows.reference(name) for name in spec.protected}
        present = {name: group for name, group in references.items() if (rows.groups(name) == group).any()}
        roles: dict[str, Any] = {"reference": present, "bins": model_bins(rows), "truth": spec.outcome}
        return table, Spec(answer, sides.answers[1], spec.protected, seed=spec.seed, **roles, **design)

    def _shares(
        self, hit: np.ndarray, codes: np.ndarray | int = 0, groups: int = 1, among: np.ndarray | bool = True
    ) -> Estimate:
        codes, among = (np.broadcast_to(part, hit.shape) for part in (codes, among))
        return group_means(hit[among], codes[among], groups, self.rows.dataset.design.take(among)).reportable()

    def _evenness(self, groups: pd.Categorical) -> tuple[np.ndarray, np.ndarray]:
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


def _ends(estimate: Estimate) -> np.ndarray:
    return np.column_stack([estimate.value, estimate.low, estimate.high])


def estimate_text(value: float, low: float, high: float, *, percent: bool) -> str:
    """An estimate with its interval: "81.2% (80.4–82.0)" or "0.113 (0.099–0.127)"."""
    if np.isnan(value):
        return NOT_ENOUGH
    text = format(value, ".1%" if percent else ".3f")
    return text if np.isnan(low) else f"{text} ({interval_text(low, high, percent=percent)})"


def interval_text(low: float, high: float, *, percent: bool) -> str:
    return f"{100 * low:.1f}–{100 * high:.1f}" if percent else f"{low:.3f}–{high:.3f}"


def figures_table(figures: pd.DataFrame) -> pd.DataFrame:
    """`Evaluation.figures` for display: a line a figure and a column a model."""
    cells: dict[str, dict[str, str]] = {}
    for line in figures.itertuples():
        name = f"{line.figure} by {line.attribute}" if line.attribute else line.figure
        text = estimate_text(line.value, line.low, line.high, percent=not line.attribute)
        cells.setdefault(name, {"Figure": name})[line.model] = text
    return pd.DataFrame(list(cells.values())).fillna("")


def groups_table(by_group: pd.DataFrame, attribute: str) -> pd.DataFrame:
    """`Evaluation.by_group` for display: a line for each group and model."""
    cells: dict[tuple[str, str], dict[str, object]] = {}
    for line in by_group[by_group["attribute"] == attribute].itertuples():
        start = {"Group": line.group, "Rows": f"{line.rows:,}", "Model": line.model}
        text = estimate_text(line.value, line.low, line.high, percent=True)
        cells.setdefault((line.group, line.model), start)[GROUP_RATES[line.rate]] = text
    order = list(dict.fromkeys(group for group, _ in cells))
    return pd.DataFrame([cells[key] for key in sorted(cells, key=lambda key: order.index(key[0]))]).fillna("")

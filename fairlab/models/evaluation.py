"""How a model's answers fare on rows that it was not fitted on, with 95% intervals."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from fairlab.data.dataset import Dataset
from fairlab.mining.measures import comparable_groups
from fairlab.rules.explaining import nearly_constant
from fairlab.rules.scores import inclusion_of
from fairlab.stats.estimates import MIN_ROWS, NOT_ENOUGH, Z95, wilson

Estimate = tuple[float, float, float]
_UNKNOWN: Estimate = (np.nan, np.nan, np.nan)
GROUP_RATES = {
    "favourable": "Favourable answers",
    "wrongly_denied": "Wrongly denied",
    "wrongly_granted": "Wrongly granted",
    "fallback": "Decided by the fallback",
}


@dataclass(frozen=True, eq=False)
class Answers:
    """For each row: whether its answer is favourable, and whether the fallback gave it or no rule matched."""

    granted: np.ndarray
    fallback: np.ndarray | None = None
    unmatched: np.ndarray | None = None


class HeldOut:
    """Rows on which answers are judged. An estimate from fewer than MIN_ROWS rows is NaN."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.truth = dataset.favourable.to_numpy()
        self.groups = {name: dataset.groups(name).array for name in dataset.spec.protected}

    def __len__(self) -> int:
        return len(self.truth)

    def figures(self, model: str, answers: Answers) -> pd.DataFrame:
        """`estimates` in the columns model, figure, attribute, value, low, high and rows."""
        lines = [(model, *key, *estimate, len(self)) for key, estimate in self.estimates(answers).items()]
        return pd.DataFrame(lines, columns=["model", "figure", "attribute", "value", "low", "high", "rows"])

    def estimates(self, answers: Answers) -> dict[tuple[str, str], Estimate]:
        """By figure and attribute; the attribute is "" for a figure of all rows."""
        granted = answers.granted
        found = {
            ("Accuracy", ""): _share(granted == self.truth),
            ("Balanced accuracy", ""): self._balanced(granted),
            ("Favourable answers", ""): _share(granted),
        }
        for attribute in self.groups:
            found["DS", attribute], found["IncS", attribute] = self._evenness(attribute, granted)
        if answers.unmatched is not None:
            found["No rule matched", ""] = _share(answers.unmatched)
        return found

    def by_group(self, model: str, answers: Answers) -> pd.DataFrame:
        """Columns model, attribute, group, rate (a key of GROUP_RATES), value, low, high and rows."""
        everyone = np.ones(len(self), dtype=bool)
        rates = {
            "favourable": (answers.granted, everyone),
            "wrongly_denied": (~answers.granted, self.truth),
            "wrongly_granted": (answers.granted, ~self.truth),
        } | ({} if answers.fallback is None else {"fallback": (answers.fallback, everyone)})
        lines = []
        for attribute, groups in self.groups.items():
            for code, group in enumerate(groups.categories):
                member = groups.codes == code
                for rate, (hit, among) in rates.items():
                    hits = hit[member & among]
                    lines.append((model, attribute, group, rate, *_share(hits), len(hits)))
        return pd.DataFrame(lines, columns=["model", "attribute", "group", "rate", "value", "low", "high", "rows"])

    def constant_share(self, granted: np.ndarray) -> tuple[int, float] | None:
        """The answer (1 is favourable) and its share, if nearly everyone gets it."""
        class_rows = torch.from_numpy(np.bincount(self.truth, minlength=2))
        return nearly_constant(torch.from_numpy(granted.astype(np.int64)), class_rows)

    def small_groups(self) -> list[str]:
        """The groups that DS and IncS leave out."""
        return [
            f"{attribute}: {group}"
            for attribute, groups in self.groups.items()
            for group, rows in groups.value_counts().items()
            if rows < MIN_ROWS
        ]

    def _balanced(self, granted: np.ndarray) -> Estimate:
        (a, a_low, a_high), (b, b_low, b_high) = _share(granted[self.truth]), _share(~granted[~self.truth])
        return (a + b) / 2, (a + b - np.hypot(a - a_low, b - b_low)) / 2, (a + b + np.hypot(a_high - a, b_high - b)) / 2

    def _evenness(self, attribute: str, granted: np.ndarray) -> tuple[Estimate, Estimate]:
        """DS and IncS. The interval of DS is the mean of the intervals of the groups' absolute gaps."""
        groups = self.groups[attribute]
        cells = 2 * groups.codes.astype(np.int64) + granted
        counts = np.bincount(cells, minlength=2 * len(groups.categories)).reshape(-1, 2)
        counts = counts[comparable_groups(torch.from_numpy(counts.sum(1)), len(self)).numpy()]
        if not len(counts):
            return _UNKNOWN, _UNKNOWN
        hits = np.stack([counts[:, 1], granted.sum() - counts[:, 1]])
        rows = np.stack([counts.sum(1), len(self) - counts.sum(1)])
        gaps = np.abs(np.subtract(*(hits / rows)))
        # A hit and a miss are added on each side (Agresti and Caffo), or a rate of 0 would seem certain.
        eased = (hits + 1) / (rows + 2)
        half = Z95 * np.sqrt((eased * (1 - eased) / (rows + 2)).sum(0))
        ds = gaps.mean(), (gaps - half).clip(0, 1).mean(), (gaps + half).clip(0, 1).mean()
        return ds, (float(inclusion_of(counts)) if len(counts) > 1 else np.nan, np.nan, np.nan)


def _share(hits: np.ndarray) -> Estimate:
    if len(hits) < MIN_ROWS:
        return _UNKNOWN
    low, high = wilson(hits.sum(), len(hits))
    return float(hits.mean()), float(low), float(high)


def estimate_text(value: float, low: float, high: float, *, percent: bool) -> str:
    """An estimate with its interval: "81.2% (80.4–82.0)" or "0.113 (0.099–0.127)"."""
    if np.isnan(value):
        return NOT_ENOUGH
    if percent:
        return f"{value:.1%} ({100 * low:.1f}–{100 * high:.1f})"
    return f"{value:.3f}" if np.isnan(low) else f"{value:.3f} ({low:.3f}–{high:.3f})"


def figures_table(figures: pd.DataFrame) -> pd.DataFrame:
    """`HeldOut.figures` for display: a line a figure and a column a model."""
    cells: dict[str, dict[str, str]] = {}
    for line in figures.itertuples():
        name = f"{line.figure} by {line.attribute}" if line.attribute else line.figure
        text = estimate_text(line.value, line.low, line.high, percent=not line.attribute)
        cells.setdefault(name, {"Figure": name})[line.model] = text
    return pd.DataFrame(list(cells.values())).fillna("")


def groups_table(by_group: pd.DataFrame, attribute: str) -> pd.DataFrame:
    """`HeldOut.by_group` for display: a line for each group and model."""
    cells: dict[tuple[str, str], dict[str, object]] = {}
    for line in by_group[by_group["attribute"] == attribute].itertuples():
        start = {"Group": line.group, "Rows": line.rows, "Model": line.model}
        text = estimate_text(line.value, line.low, line.high, percent=True)
        cells.setdefault((line.group, line.model), start)[GROUP_RATES[line.rate]] = text
    order = list(dict.fromkeys(group for group, _ in cells))
    return pd.DataFrame([cells[key] for key in sorted(cells, key=lambda key: order.index(key[0]))]).fillna("")

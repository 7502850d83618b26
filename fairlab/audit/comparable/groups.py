"""Each group of a dataset matched to its reference group, and the table of gaps with their tests."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from fairlab._utils import limits
from fairlab._utils.frames import listing
from fairlab.audit.comparable.matching import Match, Reference
from fairlab.audit.comparable.outcome_model import MOST_CURVES
from fairlab.audit.comparable.outcomes import LOG, Outcome
from fairlab.audit.comparable.samples import Sample
from fairlab.audit.comparable.space import Points, place
from fairlab.data.dataset import Dataset
from fairlab.errors import InputError
from fairlab.metrics.metric import Metric
from fairlab.stats.estimates import MIN_ROWS, Estimate

_FOUND = {"k": int, "attribute": "str", "group": "str", "matched": int, "unmatched": int}
_FOUND |= dict.fromkeys(["gap", "error", "freedom", "expected"], float)


@dataclass(frozen=True, eq=False)
class MatchedGroup:
    """The group with this `code` in a sample, of so many `people`. `match` is None if either side is too small."""

    sample: Sample
    code: int
    people: int
    match: Match | None

    @property
    def key(self) -> tuple[str, str]:
        """The attribute and the group."""
        return self.sample.grouping.attribute, self.sample.grouping.groups[self.code]

    def gaps(self, ks: Sequence[int]) -> list[tuple[object, ...]]:
        """Rows for `with_intervals`."""
        if self.match is None:
            return [(k, *self.key, 0, self.people, *[np.nan] * 4) for k in ks]
        counts = self.match.matched, self.people - self.match.matched
        return [
            (k, *self.key, *counts, float(gap.value), float(gap.error), gap.freedom, expected)
            for k, (gap, expected) in self.match.gaps().items()
        ]


def match_groups(
    dataset: Dataset, outcome: Outcome, metric: Metric, sample: Sample, ks: Sequence[int], device: torch.device
) -> Iterator[MatchedGroup]:
    """Every group but the reference. The attribute under audit never counts as a difference, whatever the metric."""
    rows, spans, home = sample.rows, sample.spans, sample.grouping.reference
    design, values = dataset.design.take(rows), outcome.scaled(dataset.values[rows])
    counts = design.people(len(rows))
    people = {code: int(counts[span].sum()) for code, span in spans.items()}
    enough = [code for code in sample.members if min(people[code], people[home]) >= MIN_ROWS]
    points: dict[int, Points] = {}
    if enough:
        _enforce_memory(metric, sample)
        bending = [column for column in metric.encoding.numeric if column in dataset.features]
        bending = [column for column in bending if column not in dataset.spec.protected]
        placed, numbers = place(metric, dataset.frame.iloc[rows], sample.grouping.columns, bending)
        for code in (home, *enough):
            points[code] = Points.of(placed[spans[code]], values[spans[code]], design.take(spans[code]))
        own, seed = points.pop(home), dataset.spec.seed
        reference = Reference(own, numbers[spans[home]], list(points.values()), outcome.link, seed, device)
    for code in sample.members:
        yield MatchedGroup(
            sample, code, people[code], Match(reference, points.pop(code), ks) if code in points else None
        )


def _enforce_memory(metric: Metric, sample: Sample) -> None:
    """The peak: sparse rows in a few forms, the outcome model's dense terms, square matrices, and pieces in work."""
    rows, columns, width = len(sample.rows), len(metric.encoding.columns), len(metric.encoding.names)
    largest = max(span.stop - span.start for span in sample.spans.values())
    dense = MOST_CURVES + 3 * min(width, 3 * columns)
    pieces = min(rows, 10_000) * (MOST_CURVES + width) * 2
    megabytes = 8 * (6 * rows * columns + largest * dense + 14 * (width + MOST_CURVES) ** 2 + pieces) / 1e6
    problem = f"Matching {rows:,} rows on {width:,} coordinates would take {megabytes:,.0f} MB"
    limits.enforce("matrix_mb", megabytes, problem, "Lower the sample, ignore the columns with most categories")


def refuse_other_columns(metric: Metric, dataset: Dataset) -> None:
    """A metric that was fitted with another Spec may read what this audit must not."""
    if dataset.spec.outcome in metric.encoding.columns:
        raise InputError(
            f"This metric measures likeness by {dataset.spec.outcome!r}, the outcome under audit, which would hide"
            " any gap. Fit the metric with the same Spec as the audit."
        )
    if set_aside := [column for column in metric.columns if column not in dataset.features]:
        raise InputError(
            f"This metric measures likeness by {listing(set_aside)}, which this audit does not compare people on."
            " Fit the metric with the same Spec as the audit."
        )


def with_intervals(rows: list[tuple[object, ...]], outcome: Outcome, other_tests: int = 0) -> pd.DataFrame:
    """Gaps by k with intervals and two-sided p-values, both Bonferroni-corrected for the number of groups with a gap.

    One correction for both means that an interval leaves out 0 exactly when its p-value is under 0.05.
    `other_tests` counts the groups of the same audit that are not among `rows`.
    """
    found = pd.DataFrame(rows, columns=list(_FOUND)).astype(_FOUND).sort_values("k", kind="stable", ignore_index=True)
    tests = int(found["gap"].count()) // max(found["k"].nunique(), 1) + other_tests
    value, error = outcome.sign * outcome.unit * found["gap"] + 0.0, outcome.unit * found["error"]
    gap = Estimate.normal(value, error, found["matched"], found["freedom"].to_numpy(), tests)
    most = 1 if outcome.link.binary else np.inf
    ends = {"gap": gap.value, "low": gap.low.clip(min=-most), "high": gap.high.clip(max=most)}
    table = found[["k", "attribute", "group", "matched", "unmatched"]].assign(
        **ends, p_value=np.minimum(gap.p_value * tests, 1), p_uncorrected=gap.p_value
    )
    if outcome.link.binary:
        return table
    # A share of an amount that can be negative means nothing.
    base = outcome.unit * found["expected"].where((found["expected"] > 0) & (outcome.link is LOG))
    return table.assign(relative=gap.value / base, relative_low=gap.low / base, relative_high=gap.high / base)

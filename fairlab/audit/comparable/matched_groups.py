"""Each group of a dataset matched to its reference group, and the table of gaps with their tests."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from fairlab.audit.comparable.gaps import Match, Reference, spread
from fairlab.audit.comparable.matching import Floats, Positions
from fairlab.data.dataset import Dataset
from fairlab.data.groups import Grouping
from fairlab.errors import InputError
from fairlab.io.frames import listing
from fairlab.metrics.metric import Metric
from fairlab.stats.estimates import MIN_ROWS, Estimate

REFERENCE_FACTOR = 5


@dataclass(frozen=True, eq=False)
class MatchedGroup:
    """`members` and `counterparts` are row positions. `match` is None if either side is too small.

    The match's distances are in `unit`s of the metric.
    """

    grouping: Grouping
    group: str
    members: Positions
    counterparts: Positions
    match: Match | None
    unit: float

    def gap(self, k: int) -> tuple[object, ...]:
        """A row for `tested`."""
        gap = self.match.gap(k) if self.match else Estimate.normal(np.nan, np.nan, 0)
        matched = int(gap.rows)
        return self.grouping.attribute, self.group, matched, len(self.members) - matched, gap.value, gap.error


def match_groups(
    dataset: Dataset, metric: Metric, grouping: Grouping, most_k: int, sample: int | None, device: torch.device
) -> Iterator[MatchedGroup]:
    """Every group but the reference, with at most `sample` people of each."""
    _refuse_other_columns(metric, dataset)
    order = content_order(dataset)
    random = np.random.default_rng(dataset.spec.seed)

    def people(code: int, most: int | None) -> Positions:
        found = order[grouping.codes[order] == code]
        return found if most is None or len(found) <= most else random.choice(found, most, replace=False)

    counterparts = people(grouping.reference, sample and REFERENCE_FACTOR * sample)
    favourable = dataset.favourable.to_numpy(dtype=bool)
    members = {code: people(code, sample) for code in range(len(grouping.groups)) if code != grouping.reference}
    enough = [code for code, rows in members.items() if min(len(rows), len(counterparts)) >= MIN_ROWS]
    reference, unit, placed = None, 1.0, {}
    if enough:
        own = coordinates(dataset, metric, grouping, counterparts)
        unit = spread(own)
        placed = {code: coordinates(dataset, metric, grouping, members[code]) / unit for code in enough}
        numbers, seed = _numbers(dataset, metric, counterparts), dataset.spec.seed
        reference = Reference(own / unit, numbers, favourable[counterparts], seed, device, list(placed.values()))
    for code, rows in members.items():
        match = Match(reference, placed.pop(code), favourable[rows], most_k) if reference and code in placed else None
        yield MatchedGroup(grouping, grouping.groups[code], rows, counterparts, match, unit)


def content_order(dataset: Dataset) -> Positions:
    """The rows in an order set by what they hold, so that no sample depends on how the file was sorted."""
    contents = pd.util.hash_pandas_object(dataset.frame[dataset.features], index=False)
    ids = pd.util.hash_pandas_object(dataset.frame.index)
    return np.lexsort([ids.to_numpy(), dataset.favourable.to_numpy(dtype=bool), contents.to_numpy()])


def coordinates(dataset: Dataset, metric: Metric, grouping: Grouping, rows: Positions) -> Floats:
    """The metric's coordinates, in which the attribute under audit never counts as a difference."""
    return metric.coordinates(dataset.frame.iloc[rows], ignoring=grouping.columns).detach().cpu().numpy()


def _numbers(dataset: Dataset, metric: Metric, rows: Positions) -> Floats:
    encoding = metric.encoding
    numeric = dataset.frame.select_dtypes(exclude="category").columns
    columns = [column for column in encoding.columns if column in numeric and column not in dataset.spec.protected]
    values = [encoding.coordinates([column])[0] for column in columns]
    return encoding.transform(dataset.frame.iloc[rows])[:, values].numpy()


def _refuse_other_columns(metric: Metric, dataset: Dataset) -> None:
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


def tested(rows: list[tuple[object, ...]]) -> pd.DataFrame:
    """Gaps with intervals and two-sided p-values, both Bonferroni-corrected for the number of groups with a gap.

    One correction for both means that an interval leaves out 0 exactly when its p-value is under 0.05.
    """
    gaps = pd.DataFrame(rows, columns=["attribute", "group", "matched", "unmatched", "gap", "error"])
    tests = gaps["gap"].astype(float).count()
    gap = Estimate.normal(gaps["gap"], gaps.pop("error"), gaps["matched"], tests=tests)
    ends = {"gap": gap.value, "low": gap.low.clip(min=-1), "high": gap.high.clip(max=1)}
    return gaps.assign(**ends, p_value=np.minimum(gap.p_value * tests, 1), p_uncorrected=gap.p_value)

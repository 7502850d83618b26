"""Each group of a dataset matched to its reference group, and the table of gaps with their tests."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from scipy.stats import norm

from fairlab.audit.gaps import Gap, Match, Reference, spread
from fairlab.audit.matching import Floats, Positions
from fairlab.data.dataset import Dataset
from fairlab.data.groups import Grouping
from fairlab.errors import InputError
from fairlab.io.frames import listing
from fairlab.metrics.metric import Metric
from fairlab.stats.estimates import MIN_ROWS

LEVEL = 0.05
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

    def gap(self, k: int) -> dict[str, object]:
        """A row for `tested`."""
        gap = self.match.gap(k) if self.match else Gap()
        matched = int(self.match.close.sum()) if self.match else 0
        return {
            "attribute": self.grouping.attribute,
            "group": self.group,
            "matched": matched,
            "unmatched": len(self.members) - matched,
            "gap": gap.value,
            "standard_error": gap.standard_error,
        }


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
    """The metric's coordinates with everyone put in the reference group.

    Some metrics count a protected attribute as a difference. The one under audit must never be.
    """
    frame = dataset.frame.iloc[rows]
    columns = list(grouping.columns)
    stand_in = dataset.frame.loc[grouping.codes == grouping.reference, columns].sort_values(columns)
    frame[columns] = stand_in.iloc[np.zeros(len(rows), dtype=int)].set_axis(frame.index)
    return metric._coordinates(frame).detach().cpu().numpy()


def _numbers(dataset: Dataset, metric: Metric, rows: Positions) -> Floats:
    encoding = metric._encoding
    numeric = dataset.frame.select_dtypes(exclude="category").columns
    columns = [column for column in encoding.columns if column in numeric and column not in dataset.spec.protected]
    values = [encoding.coordinates([column])[0] for column in columns]
    return encoding.transform(dataset.frame.iloc[rows])[:, values].numpy()


def _refuse_other_columns(metric: Metric, dataset: Dataset) -> None:
    if dataset.spec.outcome in metric._encoding.columns:
        raise InputError(
            f"This metric measures likeness by {dataset.spec.outcome!r}, the outcome under audit, which would hide"
            " any gap. Fit the metric with the same Spec as the audit."
        )
    weights = metric._by_column(metric._counted)
    if set_aside := [column for column in weights.index[weights > 0] if column not in dataset.features]:
        raise InputError(
            f"This metric measures likeness by {listing(set_aside)}, which this audit does not compare people on."
            " Fit the metric with the same Spec as the audit."
        )


def tested(rows: list[dict[str, object]]) -> pd.DataFrame:
    """Gaps with intervals and two-sided p-values, both Bonferroni-corrected for the number of groups with a gap.

    One correction for both means that an interval leaves out 0 exactly when its p-value is under 0.05.
    """
    gaps = pd.DataFrame(rows, columns=["attribute", "group", "matched", "unmatched", "gap", "standard_error"])
    gap, error = gaps["gap"].astype(float), gaps.pop("standard_error").astype(float)
    tests = max(gap.count(), 1)
    half = norm.isf(LEVEL / 2 / tests) * error
    single = 2 * norm.sf(gap.abs() / error)
    return gaps.assign(
        low=(gap - half).clip(lower=-1),
        high=(gap + half).clip(upper=1),
        p_value=np.minimum(single * tests, 1),
        p_uncorrected=single,
    )

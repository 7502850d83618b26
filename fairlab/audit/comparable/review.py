"""Files to read: people whose outcome stands out, each beside the nearest counterparts who fared otherwise."""

import numpy as np
import pandas as pd
import torch

from fairlab.audit.comparable.samples import Sample
from fairlab.audit.comparable.search import Search
from fairlab.audit.comparable.space import Positions, place
from fairlab.data.dataset import Dataset
from fairlab.errors import InputError
from fairlab.metrics.metric import Metric
from fairlab.stats.design import Floats


def leading_columns(review: pd.DataFrame) -> list[str]:
    """The columns of a review that stand before the table's own."""
    return list(review.columns[: review.columns.get_loc("distance") + 1])


def ranked(cases: pd.DataFrame, favourable: bool, by: str) -> pd.DataFrame:
    """The closely matched people who fared worse (or better) than their neighbours suggest, strongest first."""
    other = "relative" if "amount" in cases else "reference_rate"
    if by not in ("gap", other):
        raise InputError(f"Cases are ranked by 'gap' or by {other!r}, not by {by!r}.")
    chosen = cases[cases["close"] & (cases.get("favourable", favourable) == favourable)]
    neutral = 0.5 if by == "reference_rate" else 0
    against = (chosen[by].to_numpy() - neutral).round(9) * (-1 if favourable else 1)
    order = np.lexsort([chosen["distance"].round(6), -against])
    return chosen.iloc[order[against[order] > 0]]


def side_by_side(
    dataset: Dataset, metric: Metric, sample: Sample, people: pd.DataFrame, counterparts: int, device: torch.device
) -> pd.DataFrame:
    """Each of `people`, who share one decision, followed by their counterparts, in the columns in use."""
    frame, spec, pool = dataset.frame, dataset.spec, sample.counterparts
    if not spec.amount:
        pool = pool[dataset.values[pool] != people["favourable"].any()]
    # Looking ids up among all the table's would hash millions of them.
    positions = sample.rows[frame.index[sample.rows].get_indexer(people.index)]
    distances, found = np.empty((len(people), 0)), np.empty((len(people), 0), dtype=int)
    if len(pool) and len(people):
        distances, found = _nearest(dataset, metric, sample, positions, pool, min(counterparts, len(pool)), device)

    rows = np.column_stack([positions, pool[found]]).ravel()
    width = 1 + found.shape[1]
    is_person = np.arange(len(rows)) % width == 0
    figures = (
        ["gap", "relative", "reference_mean", "own_mean"] if spec.amount else ["gap", "reference_rate", "own_rate"]
    )
    leading = pd.DataFrame(
        {
            "case": np.arange(len(rows)) // width + 1,
            "role": np.where(is_person, "person", "counterpart"),
            "id": frame.index[rows],
            **{name: np.where(is_person, people[name].to_numpy().repeat(width), np.nan) for name in figures},
            "distance": np.column_stack([np.full(len(people), np.nan), distances]).ravel(),
        }
    )
    names = [
        spec.outcome,
        *sample.grouping.columns,
        *dataset.features,
        spec.truth,
        spec.count,
        spec.weight,
        spec.cluster,
    ]
    files = frame.iloc[rows][[name for name in dict.fromkeys(names) if name is not None]].reset_index(drop=True)
    return leading.merge(files, left_index=True, right_index=True, suffixes=("", " (table)"))


def _nearest(
    dataset: Dataset, metric: Metric, sample: Sample, people: Positions, pool: Positions, k: int, device: torch.device
) -> tuple[Floats, Positions]:
    """Distances and places in the pool. A tie is settled by the pool's order, which is by content, not by rounding."""
    placed = place(metric, dataset.frame.iloc[np.append(pool, people)], sample.grouping.columns, [])[0]
    distances, places = np.empty((len(people), k)), np.empty((len(people), k), dtype=np.intp)
    for found in Search(placed[: len(pool)], np.ones(len(pool)), device).nearest(placed[len(pool) :], k):
        order = np.lexsort([found.points, found.distances.round(6), found.owner])
        first = order[np.searchsorted(found.owner, np.arange(len(found.queries)))[:, None] + np.arange(k)]
        distances[found.queries], places[found.queries] = found.distances[first], found.points[first]
    return distances, places

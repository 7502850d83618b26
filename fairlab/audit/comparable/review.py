"""Files to read: people whose outcome stands out, each beside the nearest counterparts with the other outcome."""

import numpy as np
import pandas as pd
import torch

from fairlab.audit.comparable.matched_groups import content_order, coordinates
from fairlab.data.dataset import Dataset
from fairlab.data.groups import Grouping
from fairlab.distances.neighbours import nearest
from fairlab.errors import InputError
from fairlab.metrics.metric import Metric

LEADING = ["case", "role", "id", "gap", "reference_rate", "own_rate", "distance"]
# Fetched beyond the counterparts asked for, so that a tie at the edge is settled by content and not by rounding.
_SPARE = 32


def ranked(cases: pd.DataFrame, favourable: bool, by: str) -> pd.DataFrame:
    """The closely matched people with this outcome whose neighbours suggest the other, the strongest case first."""
    if by not in ("gap", "reference_rate"):
        raise InputError(f"Cases are ranked by 'gap' or by 'reference_rate', not by {by!r}.")
    chosen = cases[cases["close"] & (cases["favourable"] == favourable)]
    neutral = 0 if by == "gap" else 0.5
    against = (chosen[by].to_numpy() - neutral).round(9) * (-1 if favourable else 1)
    order = np.lexsort([chosen["distance"].round(6), -against])
    return chosen.iloc[order[against[order] > 0]]


def side_by_side(
    dataset: Dataset, metric: Metric, grouping: Grouping, people: pd.DataFrame, counterparts: int, device: torch.device
) -> pd.DataFrame:
    """Each of `people`, who share one outcome, followed by their counterparts, in the columns in use."""
    frame, spec = dataset.frame, dataset.spec
    order = content_order(dataset)
    opposite = dataset.favourable.to_numpy(dtype=bool)[order] != people["favourable"].any()
    pool = order[opposite & (grouping.codes[order] == grouping.reference)]
    positions = frame.index.get_indexer(people.index)
    distances, found = np.empty((len(people), 0)), np.empty((len(people), 0), dtype=int)
    if len(pool) and len(people):
        asked, offered = (
            torch.as_tensor(coordinates(dataset, metric, grouping, rows), device=device) for rows in (positions, pool)
        )
        distances, found = (
            part.cpu().numpy() for part in nearest(asked, offered, min(counterparts + _SPARE, len(pool)))
        )
        first = np.lexsort([found, distances.round(6)])[:, :counterparts]
        distances, found = (np.take_along_axis(part, first, axis=1) for part in (distances, found))

    rows = np.column_stack([positions, pool[found]]).ravel()
    width = 1 + found.shape[1]
    is_person = np.arange(len(rows)) % width == 0
    leading = pd.DataFrame(
        {
            "case": np.arange(len(rows)) // width + 1,
            "role": np.where(is_person, "person", "counterpart"),
            "id": frame.index[rows],
            **{name: np.where(is_person, people[name].to_numpy().repeat(width), np.nan) for name in LEADING[3:6]},
            "distance": np.column_stack([np.full(len(people), np.nan), distances]).ravel(),
        }
    )
    columns = dict.fromkeys([spec.outcome, *grouping.columns, *dataset.features, *([spec.truth] if spec.truth else [])])
    files = frame.iloc[rows][list(columns)].reset_index(drop=True)
    return leading.merge(files, left_index=True, right_index=True, suffixes=("", " (table)"))

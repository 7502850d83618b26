"""Copies of people with some columns changed. Each new value is another row's, so it is valid and rightly typed."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from fairlab._utils.frames import as_floats, kind_of
from fairlab.data.dataset import Dataset
from fairlab.stats.design import Positions


def copies(frame: pd.DataFrame, people: Positions, donors: Mapping[str, Positions]) -> pd.DataFrame:
    """The rows at `people`, with each column of `donors` taken from the rows at its positions."""
    columns = {name: values.array.take(donors.get(str(name), people)) for name, values in frame.items()}
    return pd.DataFrame(columns, copy=False)


def typical_members(dataset: Dataset, column: str) -> dict[int, int]:
    """By the code of each known group of a column, the position of a member: in a range of numbers, the middle one."""
    codes, values, unknown = dataset.groups(column).array.codes, dataset.frame[column], dataset.unknown(column)
    order = np.arange(len(codes)) if kind_of(values) == "category" else np.argsort(as_floats(values), stable=True)
    members = {int(code): order[codes[order] == code] for code in np.unique(codes) if not unknown[code]}
    return {code: int(rows[len(rows) // 2]) for code, rows in members.items()}

"""Whether each row is one person, and each person one row."""

from collections.abc import Iterator
from math import prod

import pandas as pd

from fairlab._utils.frames import kind_of
from fairlab.data.dataset import Dataset
from fairlab.data.looks import is_id, named_as_id
from fairlab.results import Caution
from fairlab.stats.estimates import MIN_ROWS

_COUNT_NAMES = {"n", "count", "counts", "freq", "frequency", "people", "headcount"}
_MOST_ROWS_A_PERSON = 50


def about_counts(dataset: Dataset) -> Iterator[Caution]:
    """In a table of counts the other columns list every combination once, which people drawn by chance never do."""
    spec, frame = dataset.spec, dataset.frame
    if spec.count or spec.weight or len(frame) < 4:
        return
    distinct = {name: values.nunique(dropna=False) for name, values in frame.items() if name != spec.id}
    for name in frame.select_dtypes("number"):
        values = frame[name]
        if spec.role(name) not in ("feature", "ignored") or name in spec.ignore:
            continue
        others = [other for other in distinct if other != name and distinct[other] < len(frame)]
        cells, rows = prod(distinct[other] for other in others), len(frame)
        telling = 4 * rows >= 3 * cells or rows**2 >= 14 * cells or name.lower() in _COUNT_NAMES
        if not (telling and others and values.max() > 1 and ((values >= 0) & (values % 1 == 0)).all()):
            continue
        crossed = max(distinct[other] for other in others) <= rows / 2 and not frame.duplicated(others).any()
        if crossed and not is_id(name, values):
            text = (
                f"Does {name!r} count people? The other columns list each combination once. "
                "If so, make it the count: for now each row is one person, and the rates are wrong."
            )
            yield Caution(text, "count", [name], spoils=True)


def about_repeated_ids(dataset: Dataset) -> Iterator[Caution]:
    spec = dataset.spec
    if spec.cluster or spec.count:
        return
    for name, values in dataset.frame.items():
        if spec.role(name) not in ("feature", "ignored") or not (named_as_id(name) or kind_of(values) == "category"):
            continue
        people, rows = values.nunique(), values.count()
        if not max(MIN_ROWS, rows / _MOST_ROWS_A_PERSON) <= people < rows:
            continue
        if named_as_id(name) or _keeps_its_groups(dataset, values):
            text = (
                f"{name!r} looks like an id, but repeats. Are those rows about the same person or decider? "
                "If so, make it the cluster: for now they count as independent, and intervals are too narrow."
            )
            yield Caution(text, "cluster", [name], spoils=people < 0.9 * rows)
            return


def _keeps_its_groups(dataset: Dataset, values: pd.Series) -> bool:
    """Whether rows that share a value share every protected group too, as one person's do, beyond chance."""
    repeats = values.count() - values.nunique()
    if not dataset.spec.protected or repeats < max(MIN_ROWS, values.count() / 4):
        return False
    groups = pd.DataFrame({name: dataset.groups(name) for name in dataset.spec.protected})
    by_chance = (groups.value_counts(normalize=True) ** 2).sum()
    changes = len(groups.assign(**{str(values.name): values}).dropna().drop_duplicates()) - values.nunique()
    return by_chance < 0.8 and changes <= 0.02 * repeats

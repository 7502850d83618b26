"""How unlike a group and its reference are in each column, before and after matching."""

import numpy as np
import pandas as pd

from fairlab.audit.comparable.gaps import Match
from fairlab.audit.comparable.matched_groups import MatchedGroup
from fairlab.data.dataset import Dataset
from fairlab.data.encoding import Encoding

COLUMNS = ["attribute", "group", "column", "before", "after", "most_uneven"]
# The usual rule of thumb: past a quarter of a standard deviation, a regression adjustment is not to be relied on.
UNEVEN = 0.25
_MOST, _HARDLY_ANY = 0.5, 0.01


def balance_of(
    dataset: Dataset, encoding: Encoding, found: MatchedGroup, match: Match, k: int
) -> tuple[pd.DataFrame, str | None]:
    """Absolute standardised differences by column, and the trait that keeps most of the unmatched apart, if any.

    A category counts as its most uneven level. Both figures have the same denominator, the pooled standard
    deviation before matching.
    """
    members = encoding.transform(dataset.frame.iloc[found.members]).numpy()
    others = encoding.transform(dataset.frame.iloc[found.counterparts]).numpy()
    close = match.close
    pooled = np.sqrt((members.var(axis=0) + others.var(axis=0)) / 2)
    # A column that is constant inside each group has no spread of its own; a numeric one's overall spread is 1.
    pooled[pooled < 1e-9] = 1
    before = np.abs(members.mean(axis=0) - others.mean(axis=0)) / pooled
    after = np.abs(members[close].mean(axis=0) - match.reference_weights(k) @ others) / pooled
    lines = []
    for column in encoding.columns:
        if column not in found.grouping.columns:
            span = encoding.coordinates(column)
            worst = span[after[span].argmax()]
            lines.append((column, before[span].max(), after[worst], encoding.names[worst]))
    table = pd.DataFrame([(found.grouping.attribute, found.group, *line) for line in lines], columns=COLUMNS)

    levels = [
        place
        for column in dataset.frame[encoding.columns].select_dtypes("category")
        if column not in dataset.spec.protected
        for place in encoding.coordinates(column)
    ]
    typical = members[~close].sum(axis=0) > _MOST * (~close).sum()
    rare = others.mean(axis=0) < _HARDLY_ANY
    return table, next((encoding.names[place] for place in levels if typical[place] and rare[place]), None)

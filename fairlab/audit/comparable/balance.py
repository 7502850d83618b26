"""How unlike a group and its reference are in each column, before and after matching, and what keeps people apart."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from fairlab._utils.frames import label
from fairlab.audit.comparable.groups import MatchedGroup
from fairlab.audit.comparable.matching import Match
from fairlab.audit.comparable.samples import Sample
from fairlab.audit.comparable.space import encode
from fairlab.data.dataset import Dataset
from fairlab.data.encoding import Encoding
from fairlab.stats.design import Floats

COLUMNS = ["attribute", "group", "column", "before", "after", "most_uneven"]
# The usual rule of thumb: past a quarter of a standard deviation, a regression adjustment is not to be relied on.
UNEVEN = 0.25
_MOST, _HARDLY_ANY = 0.5, 0.01


class Trait(NamedTuple):
    """What most people without a close match have and the reference group lacks, such as "job = midwife"."""

    column: str
    text: str


class Balance:
    """The rows of a sample in their own columns, whatever the metric makes of them."""

    def __init__(self, dataset: Dataset, encoding: Encoding, sample: Sample) -> None:
        rows, home = sample.rows, sample.spans[sample.grouping.reference]
        self._encoding, self._sample, self._frame = encoding, sample, dataset.frame.iloc[rows]
        self._encoded, self._mass = encode(encoding, self._frame), dataset.design.take(rows).mass(len(rows))
        self._others, self._home = self._encoded[home], home
        self._mean, self._variance = _moments(self._others, self._mass[home])

    def table(self, found: MatchedGroup, match: Match, k: int) -> pd.DataFrame:
        """Absolute standardised differences by column. A category counts as its most uneven level.

        Both figures have the same denominator, the pooled standard deviation before matching.
        """
        span, encoding = self._sample.spans[found.code], self._encoding
        members, mass = self._encoded[span], self._mass[span]
        mean, variance = _moments(members, mass)
        # A column that is constant inside each group has no spread of its own; a numeric one's overall spread is 1.
        pooled = np.sqrt(np.where(variance + self._variance < 1e-10, 1, (variance + self._variance) / 2))
        before = np.abs(mean - self._mean) / pooled
        after = np.abs(_moments(members, mass * match.close)[0] - match.reference_weights(k) @ self._others) / pooled
        lines = []
        for column in encoding.columns:
            if column not in self._sample.grouping.columns:
                places = encoding.coordinates([column])
                worst = places[after[places].round(9).argmax()]  # two levels are always equally uneven
                lines.append((*found.key, column, before[places].max(), after[worst], encoding.names[worst]))
        return pd.DataFrame(lines, columns=COLUMNS)

    def traits(self, found: MatchedGroup, match: Match, columns: list[str]) -> list[Trait]:
        """In which of `columns` most of the unmatched have values that hardly anyone in the reference group has."""
        span = self._sample.spans[found.code]
        left_out, traits = self._mass[span] * ~match.close, []
        for column in columns if left_out.any() else []:
            values = self._frame[column]
            if not isinstance(values.dtype, pd.CategoricalDtype):
                known = values.iloc[self._home]
                values = values.mask(values < known.min(), values.min()).mask(values > known.max(), values.max())
            codes, levels = pd.factorize(values, use_na_sentinel=False)
            theirs = np.bincount(codes[self._home], self._mass[self._home], len(levels)) / self._mass[self._home].sum()
            own = np.bincount(codes[span], left_out, len(levels)) / left_out.sum()
            best = int((own * (theirs < _HARDLY_ANY)).argmax())
            if own[best] > _MOST and theirs[best] < _HARDLY_ANY:
                traits.append(Trait(column, _trait_text(self._frame[column].iloc[span][codes[span] == best])))
        return traits


def _trait_text(values: pd.Series) -> str:
    if values.isna().all():
        return f"no {values.name}"
    if values.nunique() == 1:
        return f"{values.name} = {label(values.iloc[0])}"
    return f"{values.name} from {label(values.min())} to {label(values.max())}"


def _moments(rows: sparse.csr_array, mass: Floats) -> tuple[Floats, Floats]:
    shares = mass / (mass.sum() or 1)
    mean = shares @ rows
    return mean, shares @ rows.power(2) - mean**2

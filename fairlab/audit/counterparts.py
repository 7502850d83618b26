"""The people behind a gap: each member's nearest counterparts, the files to read, and how alike the groups are."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse

from fairlab.audit.adjusted import Adjusted
from fairlab.data.dataset import Dataset
from fairlab.data.encoding import Encoding
from fairlab.distances.search import search
from fairlab.errors import InputError
from fairlab.stats.estimates import Floats, Positions

if TYPE_CHECKING:
    from fairlab.metrics.metric import Metric

# A person's figures, by whether the outcome is an amount.
FIGURES = {False: ["gap", "reference_rate", "own_rate"], True: ["gap", "relative", "reference_mean", "own_mean"]}
# A metric from another table can put a row anywhere.
_FURTHEST = 1e9
# A stratum's code is written as three digits to this base, which keeps those coordinates small.
_DIGIT = 32


class Counterparts:
    """One group's members beside the nearest people of the reference group, inside the same strata.

    The attribute under audit never counts as a difference, whatever the metric.
    """

    def __init__(self, dataset: Dataset, metric: "Metric | None", key: tuple[str, str], fit: Adjusted, k: int) -> None:
        self._dataset, self._metric, self._key, self._k = dataset, metric, key, k
        # A row with a count stands several times in the sample, and once here.
        places, self._rows = pd.factorize(fit.sample.rows)
        first, times = np.unique(places, return_index=True)[1], np.bincount(places)
        self._audited, self._strata = fit.sample.grouping.columns, fit.sample.centring.strata[first]
        self._members, self._others = np.flatnonzero(fit.member[first]), np.flatnonzero(~fit.member[first])
        self._close = (np.bincount(places, fit.close) > times / 2) & fit.overlaps
        self._outcome = fit.sample.outcome[first]
        # An amount is moved to the person's own place, or whoever has seniors nearby would seem underpaid.
        self._surplus = self._outcome if fit.binary else np.bincount(places, fit.surplus) / times

    @cached_property
    def _space(self) -> tuple[sparse.csr_array, Floats]:
        """The rows and the metric's root. Further coordinates put every other stratum beyond anyone in one's own."""
        features, root = sparse.csr_array((len(self._rows), 1)), np.ones(1)
        if (metric := self._metric) is not None:
            encoding, root = metric.encoding, metric.form.root.cpu().numpy()
            audited = encoding.coordinates(name for name in self._audited if name in encoding.columns)
            kept = np.setdiff1d(np.flatnonzero(root.any(axis=1)), audited)
            features = encoding.sparse(metric.moved(self._dataset.frame.iloc[self._rows]))[:, kept]
            features.data.clip(-_FURTHEST, _FURTHEST, out=features.data)
            root = root.diagonal()[kept] if metric.form.is_diagonal else root[kept]
        if not self._strata.any():
            return features, root
        gain = np.abs(root).max() if root.ndim == 1 else np.linalg.norm(root, 2)
        beyond = 1 + 3 * gain * np.sqrt(features.power(2).sum(axis=1).max())
        digits = beyond * np.column_stack([self._strata // _DIGIT**2, *np.divmod(self._strata % _DIGIT**2, _DIGIT)])
        root = np.append(root, np.ones(3)) if root.ndim == 1 else sparse.block_diag([root, np.eye(3)]).toarray()
        return sparse.hstack([features, sparse.csr_array(digits)], format="csr"), root

    def _neighbour_means(self, members: Positions, pool: Positions) -> tuple[Floats, Floats]:
        """For each member, the mean surplus of the k nearest other people in the pool, and the least distance."""
        (features, root), design = self._space, self._dataset.design.take(self._rows)
        people, mass = design.people(len(self._rows)), design.mass(len(self._rows))
        # Equal rows are one point, since among categories a person can tie with thousands.
        keys = features @ np.random.default_rng(0).uniform(1, 2, features.shape[1])
        points, first, at = np.unique(keys[pool], return_index=True, return_inverse=True)
        asked, asking, back = np.unique(keys[members], return_index=True, return_inverse=True)
        sizes, masses, totals = (np.bincount(at, part[pool]) for part in (people, mass, mass * self._surplus))
        own, strata = int(pool is members), (self._strata[members[asking]], self._strata[pool[first]])
        total, weight, itself, distance = np.empty((4, len(asked)))
        queries = features[members[asking]]
        for found in search(queries, features[pool[first]], self._k + own, ties="all", root=root, people=sizes):
            query = found.queries[found.owner]
            is_own_point = own * (points[found.points] == asked[query])
            elsewhere = found.people * (strata[0][query] != strata[1][found.points])
            weights = found.without(is_own_point + elsewhere).weights(self._k)
            total[found.queries] = found.sums(weights * totals[found.points])
            weight[found.queries] = found.sums(weights * masses[found.points])
            itself[found.queries] = found.sums(weights * is_own_point)
            distance[found.queries] = found.radius(1)
        oneself = itself[back] * (mass / people)[members]
        others = np.where(weight[back] - oneself > 1e-12, weight[back] - oneself, np.nan)
        return (total[back] - oneself * self._surplus[members]) / others, distance[back]

    @cached_property
    def cases(self) -> pd.DataFrame:
        """This group's part of `Comparison.cases`."""
        dataset, members = self._dataset, self._members
        expected, close = (self._outcome - self._surplus)[members], self._close[members]
        (theirs, distance), (own, _) = (self._neighbour_means(members, pool) for pool in (self._others, members))
        theirs, own = dataset.sign * (expected + theirs), dataset.sign * (expected + own)
        values = dataset.values[self._rows[members]]
        # Someone alone of their group in a stratum has only their own outcome to set against their counterparts'.
        own = np.where(np.isnan(own), values, own)
        columns = {"favourable": values, "reference_rate": theirs, "own_rate": own, "gap": theirs - own}
        if dataset.spec.amount:
            gap = dataset.sign * (theirs - values)
            columns = {"amount": values, "reference_mean": theirs, "own_mean": own, "gap": gap}
            columns["relative"] = gap / np.where(theirs > 0, theirs, np.nan)
        columns = {"attribute": self._key[0], "group": self._key[1], **columns, "distance": distance, "close": close}
        return pd.DataFrame(columns, dataset.frame.index[self._rows[members]])

    def review(self, people: int, beside: int, favourable: bool, by: str, among: pd.Series | None) -> pd.DataFrame:
        """As `Comparison.review`."""
        dataset, cases, spec = self._dataset, self.cases, self._dataset.spec
        other = "relative" if spec.amount else "reference_rate"
        if by not in ("gap", other):
            raise InputError(f"Cases are ranked by 'gap' or by {other!r}, not by {by!r}.")
        against = (cases[by].to_numpy() - (0.5 if by == "reference_rate" else 0)).round(9) * (-1 if favourable else 1)
        listed = (against > 0) & (cases["close"] & (cases.get("favourable", favourable) == favourable)).to_numpy()
        if among is not None:
            listed = listed & cases.index.isin(among.index[among.fillna(False)])
        order = np.lexsort([cases["distance"].round(6), -against])
        chosen = order[listed[order]][:people]
        case, places, distance = self._beside(self._members[chosen], beside, favourable)

        rows, is_person = self._rows[places], np.isnan(distance)
        figures = cases[FIGURES[spec.amount]].iloc[chosen[case]]
        leading = {
            "case": case + 1,
            "role": np.where(is_person, "person", "counterpart"),
            "id": dataset.frame.index[rows],
            **{name: np.where(is_person, values, np.nan) for name, values in figures.items()},
            "distance": distance,
        }
        design = spec.count, spec.weight, spec.cluster
        names = dict.fromkeys([spec.outcome, *self._audited, spec.pool, *dataset.features, spec.truth, *design])
        files = dataset.frame.iloc[rows][[name for name in names if name is not None]].reset_index(drop=True)
        return pd.DataFrame(leading).merge(files, left_index=True, right_index=True, suffixes=("", " (table)"))

    def _beside(self, people: Positions, count: int, favourable: bool) -> tuple[Positions, Positions, Floats]:
        """Each person, then their nearest counterparts who fared otherwise: the case, the place and the distance."""
        lines = [(np.arange(len(people)), people, np.full(len(people), np.nan))]
        pool = self._others if self._dataset.spec.amount else self._others[self._outcome[self._others] != favourable]
        if len(people) and len(pool):
            features, root = self._space
            # A tie is settled by the pool's order, which is by content.
            for found in search(features[people], features[pool], count, ties="first", root=root):
                case, places = found.queries[found.owner], pool[found.points]
                same = self._strata[people[case]] == self._strata[places]
                lines.append((case[same], places[same], found.distances[same]))
        case, places, distance = map(np.concatenate, zip(*lines, strict=True))
        order = np.argsort(case, kind="stable")
        return case[order], places[order], distance[order]


def balance_of(dataset: Dataset, fit: Adjusted) -> Iterator[tuple[str, float, float, str]]:
    """By column, the absolute standardised difference before and after overlap weighting, and its most uneven level.

    Both figures have the same denominator, the pooled standard deviation before weighting.
    """
    if not dataset.features:
        return
    encoding, sample = Encoding.fit(dataset), fit.sample
    encoded = encoding.sparse(dataset.frame.iloc[sample.rows])

    def means(weights: Floats, values: sparse.csr_array) -> Floats:
        shares = np.array([weights * fit.member, weights * ~fit.member])
        return shares / shares.sum(axis=1, keepdims=True) @ values

    plain = means(sample.mass, encoded)
    variance = (means(sample.mass, encoded.power(2)) - plain**2).mean(axis=0)
    # A column that is constant inside each group has no spread of its own; a numeric one's overall spread is 1.
    spread = np.sqrt(np.where(variance < 1e-10, 1, variance))
    before, after = (np.abs(own - theirs) / spread for own, theirs in (plain, means(fit.weights, encoded)))
    common = encoded.astype(bool).sum(axis=0) >= 5  # a rarer level may be a remark about one person
    for column in encoding.columns:
        if column not in sample.grouping.columns:
            places = encoding.coordinates(column)
            worst = places[after[places].round(9).argmax()]  # two levels are always equally uneven
            yield column, before[places].max(), after[worst], encoding.names[worst] if common[worst] else column

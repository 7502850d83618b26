"""The shift of a score that brings the groups' rates within a limit, and the estimates that it is made from.

The best classifier under such a limit grants where gain(x) − Σ λ_c P(c | x) > 0, over the cells c: the groups, or for
error rates the groups within each true outcome. `Membership` estimates P(c | x), and `choose_shift` finds λ.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from fairlab._utils.frames import as_floats, kind_of
from fairlab._utils.progress import checkpoint, task
from fairlab.rules.parity import BALANCED, Cells, worth
from fairlab.stats.estimates import Floats, Positions
from fairlab.stats.prediction import Trees, sample_positions

# The step from refusing to granting is smoothed by this much, less and less; the last rounds correct for what is left.
SOFTNESS = (0.4, 0.2, 0.1, 0.03, 0.01, 0.004)
CORRECTIONS = 6
EXCESS_PRICE = 2.0  # in accuracy, for each unit of a gap beyond its aim
# A limit on error rates leaves each group's margin at least this share of its rise with the score. Exactly equal odds
# can need a lottery within a group, and a rule near that would be set by noise and need not favour higher scores.
LEAST_SLOPE = 0.2
# Boosting grows a tree for each group in each round, so more groups than this are told apart by one linear model.
MOST_GROUPS_FOR_TREES = 6
# A small group gets a large λ, which would magnify any noise in its probabilities.
_RIDGE = 20
_LINEAR_ROWS, _LINEAR_LEVELS = 30_000, 100


class Known(NamedTuple):
    """Rows as `Membership` reads them. `gain` is the model's score less its cut-off; `groups` holds codes."""

    features: pd.DataFrame
    gain: Floats
    groups: dict[str, np.ndarray]

    def take(self, rows: Positions) -> "Known":
        groups = {name: codes[rows] for name, codes in self.groups.items()}
        return Known(self.features.iloc[rows], self.gain[rows], groups)


class _Discriminant:
    """Linear discriminant analysis of a table. It is solved in one step, however many classes there are."""

    def __init__(self, features: pd.DataFrame, labels: np.ndarray, seed: int) -> None:
        rows = sample_positions(len(labels), _LINEAR_ROWS, seed)
        coded = np.array([kind_of(values) == "category" for _, values in features.items()])
        levels = OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=_LINEAR_LEVELS)
        numbers = make_pipeline(SimpleImputer(add_indicator=True, keep_empty_features=True), StandardScaler())
        self._encode = make_column_transformer((levels, coded), (numbers, ~coded))
        encoded = self._encode.fit_transform(self._numbers(features.iloc[rows]))
        dense = encoded.toarray() if sparse.issparse(encoded) else encoded
        self._model = LinearDiscriminantAnalysis("lsqr", shrinkage=0.01).fit(dense, labels[rows])
        self.classes_ = self._model.classes_

    def predict_proba(self, features: pd.DataFrame) -> Floats:
        return self._model.predict_proba(self._encode.transform(self._numbers(features)))

    @staticmethod
    def _numbers(features: pd.DataFrame) -> Floats:
        return np.column_stack([v.cat.codes if kind_of(v) == "category" else as_floats(v) for _, v in features.items()])


class Membership:
    """P(cell | x) for the limited cells, and what granting gains under the `objective`, learned from `known` rows.

    A `blind` one estimates the group from the other columns.
    """

    def __init__(self, known: Known, cells: Cells, rows: Positions, objective: str, blind: bool, seed: int) -> None:
        self._families, self._coarse = cells.limited, is_coarse(known.gain)
        self._base_rate = np.average(cells.truth, weights=cells.mass) if objective == BALANCED else None
        known, truth, weights = known.take(rows), cells.truth[rows], cells.design.take(rows).weights
        self._outcome: Trees | LogisticRegression | None = None
        if self._coarse or (truth.min() == truth.max()):
            self._outcome = Trees(_beside(known.features, known.gain), truth, weights, quick=True, seed=seed)
        elif objective == BALANCED:
            self._outcome = LogisticRegression().fit(_log_odds(known.gain), truth, weights)
        self._groups: dict[str, Trees | _Discriminant] = {}
        by_outcome = any(family.outcome is not None for family in self._families)
        features = _beside(known.features, truth) if by_outcome else known.features
        for attribute in dict.fromkeys(family.attribute for family in self._families if blind):
            # Groups too small for any limit are pooled.
            kept = np.concatenate([family.kept for family in self._families if family.attribute == attribute])
            labels = np.where(np.isin(known.groups[attribute], kept), known.groups[attribute], -1)
            if len(np.unique(labels)) > MOST_GROUPS_FOR_TREES and features.shape[1]:
                self._groups[attribute] = _Discriminant(features, labels, seed)
            else:
                trees = Trees(features, labels, weights, quick=True, seed=seed, l2_regularization=_RIDGE)
                self._groups[attribute] = trees

    def __call__(self, known: Known) -> tuple[Floats, Floats]:
        """The gain, and the probabilities (rows, cells). A coarse gain has its ties broken, with every sign kept."""
        gain, favourable = known.gain, (known.gain + 1) / 2
        if self._outcome is not None:
            given = _log_odds(gain) if isinstance(self._outcome, LogisticRegression) else _beside(known.features, gain)
            favourable = self._outcome.predict_proba(given) @ np.asarray(self._outcome.classes_)
        if self._base_rate is not None:
            gain = (favourable / self._base_rate - (1 - favourable) / (1 - self._base_rate)) / 2
        elif self._coarse:
            gain = gain + np.abs(gain) * (favourable - 0.5)
        parts = [np.zeros((len(gain), 0))]
        for attribute, _, outcome, kept in self._families:
            if model := self._groups.get(attribute):
                features = known.features if outcome is None else _beside(known.features, outcome)
                group = model.predict_proba(features) @ (np.asarray(model.classes_)[:, None] == kept)
            else:
                group = known.groups[attribute][:, None] == kept
            chance = favourable if outcome else 1 - favourable
            parts.append(group if outcome is None else group * chance[:, None])
        return gain, np.hstack(parts)


def is_coarse(scores: Floats) -> bool:
    """Whether most rows lie in large blocks of one score, as under a single tree or plain answers."""
    blocks = np.unique(scores, return_counts=True)[1]
    return bool(blocks[blocks > max(0.01 * len(scores), 4)].sum() > 0.75 * len(scores))


def _beside(features: pd.DataFrame, values: np.ndarray | bool) -> pd.DataFrame:
    """With one more column, under a name that no other has, as those are text."""
    features = features.copy(deep=False)
    features[0] = np.full(len(features), values, dtype=float)
    return features


def _log_odds(gain: Floats) -> Floats:
    """Of a gain from −2 to 2, as a column. Under the usual cut-off it is the model's own logit, but for the tails."""
    return logit(np.clip((gain + 1) / 2, 1e-3, 1 - 1e-3))[:, None] + 1e-3 * gain[:, None]


def choose_shift(gain: Floats, membership: Floats, cells: Cells, max_gap: float, objective: str) -> Floats:
    """The λ that keeps most of the `gain` while the groups' rates stay inside `max_gap`, by the margin of `Cells.aims`.

    With `gain` (rows,) and `membership` (rows, cells), a row is granted with the smoothed chance
    σ((gain − membership @ λ) / softness). SLSQP solves that for less and less softness, and the last rounds narrow the
    bands by what the real answers still exceed. The limit is set on the real groups, so that errors in `membership`
    cost accuracy and not fairness. If nothing meets the limit, the result comes closest.
    """
    if not cells.limited or max_gap == 1:
        return np.zeros(membership.shape[1])
    search, aims = _ShiftSearch(gain, membership, cells, objective), cells.aims(gain > 0, max_gap)
    point = np.zeros(search.size + 2 * len(aims))
    if (search.widths(point) <= aims).all() or not search.size:
        return np.zeros(membership.shape[1])
    bands, tried = aims, [point]
    with task("Meeting the limit", len(SOFTNESS) + CORRECTIONS) as advance:
        for turn, softness in enumerate([*SOFTNESS, *[SOFTNESS[-1]] * CORRECTIONS]):
            point = search.solve(point, softness, bands, corrected=turn >= len(SOFTNESS))
            tried.append(point)
            advance()
            over = search.widths(point) - aims
            if turn >= len(SOFTNESS) - 1:
                if over.max() <= 0:
                    break
                bands = np.maximum(bands - over.clip(min=0) / 2, 0)

    def merit(point: Floats) -> tuple[float, float]:
        widths = search.widths(point)
        return -max(widths.max() - max_gap, 0), search.kept_gain(point) - 2 * (widths - aims).clip(min=0).sum()

    return search.whiten @ max(tried, key=merit)[: search.size]


def _flattening(cells: Cells, objective: str) -> Floats:
    """(groups, cells): times λ, the share of the gain's rise with the score that the shift takes from each group."""
    listed = [(name, group, outcome) for name, _, outcome, kept in cells.limited for group in kept]
    groups = list(dict.fromkeys(cell[:2] for cell in listed if cell[2] is not None))
    taken = np.zeros((len(groups), len(listed)))
    for place, (name, group, outcome) in enumerate(listed):
        if outcome is not None:
            taken[groups.index((name, group)), place] = 1 if outcome else -1
    worths = worth(cells.truth, cells.mass, objective)
    return taken * len(cells.groups) / (worths.max() + worths.min())


class _ShiftSearch:
    """A point is λ in whitened coordinates, then the lower end of each family's band of rates, then each band's excess.

    An excess is allowed at a price, so that there is always a solution, which comes as close as the rule can.
    """

    def __init__(self, gain: Floats, membership: Floats, cells: Cells, objective: str) -> None:
        mass, families = cells.mass, cells.limited
        self._gain, self._mass = gain, mass / mass.sum()
        totals = cells.members().multiply(mass).tocsr()
        self._average = sparse.diags_array(1 / totals.sum(axis=1)) @ totals
        self._family = np.repeat(np.eye(len(families)), [len(family.kept) for family in families], axis=0)
        # Each attribute's probabilities add up to the same total, so some directions are repeats.
        spreads, directions = np.linalg.eigh(membership.T @ (self._mass[:, None] * membership))
        distinct = spreads > 1e-9 * spreads.max()
        self.whiten = directions[:, distinct] / np.sqrt(spreads[distinct])
        self._features, self.size = membership @ self.whiten, int(distinct.sum())
        self._flattening = np.pad(_flattening(cells, objective) @ self.whiten, [(0, 0), (0, 2 * len(families))])

    def _margin(self, point: Floats) -> Floats:
        return self._gain - self._features @ point[: self.size]

    def kept_gain(self, point: Floats) -> float:
        return float(self._mass @ (self._gain * (self._margin(point) > 0)))

    def widths(self, point: Floats) -> Floats:
        """In each family, the highest rate less the lowest."""
        rates, member = self._average @ (self._margin(point) > 0), self._family.T.astype(bool)
        return np.array([np.ptp(rates[own]) for own in member])

    def solve(self, start: Floats, softness: float, bands: Floats, corrected: bool) -> Floats:
        """The best point under smoothed answers. `corrected` allows for their difference from real ones at `start`."""
        margin = self._margin(start)
        offset = self._average @ ((margin > 0) - expit(margin / softness)) if corrected else 0.0
        band = self._family @ bands

        def loss(point: Floats) -> tuple[float, Floats]:
            checkpoint()
            # The gain plus the answers' entropy, without which smoothing alone would move the optimum from λ = 0.
            margin = self._margin(point)
            granted, shift = expit(margin / softness), self._gain - margin
            value = self._mass @ (softness * np.logaddexp(0, margin / softness) + shift * granted)
            slope = (self._mass * shift * granted * (1 - granted) / softness) @ self._features
            prices = np.repeat([0, EXCESS_PRICE], len(bands))
            return float(prices @ point[self.size :] - value), np.append(slope, prices)

        def room(point: Floats) -> Floats:
            lowest, excess = (self._family @ part for part in np.split(point[self.size :], 2))
            above = self._average @ expit(self._margin(point) / softness) + offset - lowest
            return np.concatenate([above, band + excess - above, 1 - LEAST_SLOPE - self._flattening @ point])

        def room_slope(point: Floats) -> Floats:
            granted = expit(self._margin(point) / softness)
            rates = self._average.multiply(granted * (1 - granted) / softness).tocsr() @ self._features
            family = self._family
            return np.block([[-rates, -family, 0 * family], [rates, family, family], [-self._flattening]])

        found = minimize(
            loss,
            start,
            jac=True,
            method="SLSQP",
            bounds=[(None, None)] * (self.size + len(bands)) + [(0, None)] * len(bands),
            constraints={"type": "ineq", "fun": room, "jac": room_slope},
            options={"maxiter": 50, "ftol": 1e-6},
        )
        return found.x if np.isfinite(found.x).all() else start

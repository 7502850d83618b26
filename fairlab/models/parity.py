"""The rates that a constraint compares, and the shift of a score that brings them within a limit.

The most accurate classifier under such a limit grants where gain(x) − Σ λ_c P(c | x) > 0, over the cells c: the groups,
or for error rates the groups within each true outcome. Only λ is sought here.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

from fairlab._utils.arguments import choice, finite_number
from fairlab._utils.progress import task
from fairlab.errors import InputError
from fairlab.stats.design import Design, Floats
from fairlab.stats.estimates import MIN_ROWS, Estimate, group_means

SELECTION, TRUE_POSITIVE, FALSE_POSITIVE = "selection rate", "true positive rate", "false positive rate"
# The rates of each constraint, with the true outcome of the people among whom each is taken.
CONSTRAINTS: dict[str, dict[str, bool | None]] = {
    "demographic_parity": {SELECTION: None},
    "equal_opportunity": {TRUE_POSITIVE: True},
    "equalized_odds": {TRUE_POSITIVE: True, FALSE_POSITIVE: False},
}
# The step from refusing to granting is smoothed by this much, less and less; the last rounds correct for what is left.
SOFTNESS = (0.4, 0.2, 0.1, 0.03, 0.01, 0.004)
CORRECTIONS = 6


def checked_constraint(constraint: str) -> str:
    """A key of CONSTRAINTS, from either spelling."""
    return choice("constraint", str(constraint).replace("equalised", "equalized"), list(CONSTRAINTS))


def checked_gap(max_gap: float) -> float:
    if not 0 <= finite_number("max_gap", max_gap) <= 1:
        raise InputError(f"max_gap must be a number from 0 to 1, not {max_gap!r}.")
    return float(max_gap)


class Family(NamedTuple):
    """One rate in the groups of one attribute. `kept` are the groups with enough rows to be held to a limit."""

    attribute: str
    rate: str
    outcome: bool | None
    kept: NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Cells:
    """The rows on which a limit is set: each one's groups and true outcome."""

    groups: dict[str, pd.Categorical]
    truth: NDArray[np.bool_]
    design: Design
    constraint: str

    def take(self, rows: np.ndarray) -> "Cells":
        groups = {name: values[rows] for name, values in self.groups.items()}
        return Cells(groups, self.truth[rows], self.design.take(rows), self.constraint)

    def families(self) -> list[Family]:
        """Every rate of every attribute, even where no two groups can be compared."""
        return [
            Family(
                attribute, rate, outcome, np.flatnonzero(self.rates(attribute, outcome, self.truth).rows >= MIN_ROWS)
            )
            for attribute in self.groups
            for rate, outcome in CONSTRAINTS[self.constraint].items()
        ]

    def among(self, outcome: bool | None) -> NDArray[np.bool_]:
        """The rows that count towards a rate."""
        return np.ones_like(self.truth) if outcome is None else self.truth == outcome

    def rates(self, attribute: str, outcome: bool | None, granted: NDArray[np.bool_]) -> Estimate:
        """The share granted in each group."""
        groups, rows = self.groups[attribute], self.among(outcome)
        return group_means(granted[rows], groups.codes[rows], len(groups.categories), self.design.take(rows))

    def averaging(self, families: list[Family]) -> sparse.csr_array:
        """The matrix (cells, rows) that turns answers into the rates of the kept groups."""
        mass, parts = self.design.mass(len(self.truth)), []
        for family in families:
            groups = self.groups[family.attribute]
            share = mass * self.among(family.outcome)
            shape = (len(groups.categories), len(mass))
            totals = sparse.csr_array((share, (groups.codes, np.arange(len(mass)))), shape)[family.kept]
            parts.append(sparse.diags_array(1 / totals.sum(axis=1)) @ totals)
        return sparse.vstack(parts, format="csr")


def choose_shift(gain: Floats, membership: Floats, cells: Cells, families: list[Family], max_gap: float) -> Floats:
    """The λ that keeps most of the `gain` while no two groups' rates differ by more than `max_gap`.

    `membership` is P(c | x) for the kept cells of `families`. The limit is set on the real groups, so that errors
    in it cost accuracy and not fairness. If nothing meets the limit, the result comes closest.
    """
    if not families:
        return np.zeros(0)
    search = _Search(gain, membership, cells, families)
    point = np.zeros(search.size + len(families))
    if search.widths(point).max() <= max_gap or not search.size:
        return np.zeros(membership.shape[1])
    # So that the limit tends to hold on new rows too, each group aims two standard errors inside it.
    errors = [cells.rates(family.attribute, family.outcome, gain > 0).error[family.kept] for family in families]
    margins = np.minimum(2 * np.nan_to_num(np.concatenate(errors)), max_gap / 4)
    bands, tried = np.full(len(families), max_gap), [point]
    with task("Meeting the limit", len(SOFTNESS) + CORRECTIONS) as advance:
        for turn, softness in enumerate([*SOFTNESS, *[SOFTNESS[-1]] * CORRECTIONS]):
            point = search.solve(point, softness, bands, margins, corrected=turn >= len(SOFTNESS))
            tried.append(point)
            advance()
            over = search.widths(point) - max_gap
            if turn >= len(SOFTNESS) - 1:
                if over.max() <= 0:
                    break
                bands = np.maximum(bands - over.clip(min=0) / 2, 0)

    def merit(point: Floats) -> tuple[float, float]:
        inside = (search.widths(point, margins) - max_gap).clip(min=0).sum()
        return -max(search.widths(point).max() - max_gap, 0), search.kept_gain(point) - inside

    return search.whiten @ max(tried, key=merit)[: search.size]


class _Search:
    """A point is λ in whitened coordinates, followed by the lower end of each family's band of rates."""

    def __init__(self, gain: Floats, membership: Floats, cells: Cells, families: list[Family]) -> None:
        mass = cells.design.mass(len(gain))
        self._gain, self._mass = gain, mass / mass.sum()
        self._average = cells.averaging(families)
        self._family = np.repeat(np.eye(len(families)), [len(family.kept) for family in families], axis=0)
        # Each attribute's probabilities add up to the same total, so some directions are repeats.
        spreads, directions = np.linalg.eigh(membership.T @ (self._mass[:, None] * membership))
        distinct = spreads > 1e-9 * spreads.max()
        self.whiten = directions[:, distinct] / np.sqrt(spreads[distinct])
        self._features, self.size = membership @ self.whiten, int(distinct.sum())

    def _margin(self, point: Floats) -> Floats:
        return self._gain - self._features @ point[: self.size]

    def kept_gain(self, point: Floats) -> float:
        return float(self._mass @ (self._gain * (self._margin(point) > 0)))

    def widths(self, point: Floats, margins: Floats | float = 0.0) -> Floats:
        """In each family, the highest rate less the lowest, each moved outwards by its margin."""
        rates, member = self._average @ (self._margin(point) > 0), self._family.T.astype(bool)
        return np.array([(rates + margins)[own].max() - (rates - margins)[own].min() for own in member])

    def solve(self, start: Floats, softness: float, bands: Floats, margins: Floats, corrected: bool) -> Floats:
        """The best point under smoothed answers. `corrected` allows for their difference from real ones at `start`."""
        margin = self._margin(start)
        offset = self._average @ ((margin > 0) - expit(margin / softness)) if corrected else 0.0
        band = self._family @ bands
        margins = np.minimum(margins, band / 2)

        def loss(point: Floats) -> tuple[float, Floats]:
            # The gain plus the answers' entropy, without which smoothing alone would move the optimum from λ = 0.
            margin = self._margin(point)
            granted, shift = expit(margin / softness), self._gain - margin
            value = self._mass @ (softness * np.logaddexp(0, margin / softness) + shift * granted)
            slope = (self._mass * shift * granted * (1 - granted) / softness) @ self._features
            return -float(value), np.append(slope, np.zeros(len(bands)))

        def room(point: Floats) -> Floats:
            above = self._average @ expit(self._margin(point) / softness) + offset - self._family @ point[self.size :]
            return np.concatenate([above - margins, band - margins - above])

        def room_slope(point: Floats) -> Floats:
            granted = expit(self._margin(point) / softness)
            rates = self._average.multiply(granted * (1 - granted) / softness).tocsr() @ self._features
            slope = -np.hstack([rates, self._family])
            return np.vstack([slope, -slope])

        found = minimize(
            loss,
            start,
            jac=True,
            method="SLSQP",
            constraints={"type": "ineq", "fun": room, "jac": room_slope},
            options={"maxiter": 50, "ftol": 1e-6},
        )
        return found.x if np.isfinite(found.x).all() else start

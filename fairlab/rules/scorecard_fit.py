"""From training rows to a card: its groups, the limits to aim at, then rules, then points."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.utils import check_random_state

from fairlab.errors import InputError
from fairlab.mining.conditions import Condition, Indicators, match
from fairlab.mining.items import Items
from fairlab.rules.scorecard_conditions import choose_conditions, required_sign
from fairlab.rules.scorecard_points import MOST_POINTS, choose_points
from fairlab.rules.scorecard_search import Conditions, Problem, choose_rules, least_matches
from fairlab.rules.settings import ScorecardSettings
from fairlab.stats.estimates import MIN_ROWS

SEARCH_ROWS = 60_000
MOST_GROUPS = 100


@dataclass(frozen=True, eq=False)
class Rows:
    """Training rows. `members` has a column for each of the `groups` (attribute, group) that can be limited."""

    favourable: np.ndarray
    weights: np.ndarray
    members: np.ndarray
    groups: pd.DataFrame
    too_small: list[str]

    @classmethod
    def of(
        cls, frame: pd.DataFrame, bins: Mapping[str, Sequence[Any]], favourable: np.ndarray, weights: np.ndarray | None
    ) -> "Rows":
        """From the protected columns."""
        edges = {name: bins[name] for name in frame.columns if name in bins}
        items = Items.fit(frame, edges, protected=frame.columns, weights=weights)
        weights = np.ones(len(frame)) if weights is None else weights
        codes = items.codes(frame).numpy()
        sizes = np.bincount(codes.ravel(), np.tile(weights, len(codes)), len(items))
        used = np.minimum(sizes, weights.sum() - sizes) >= MIN_ROWS
        if used.sum() > MOST_GROUPS:
            raise InputError(
                f"The protected attributes have {used.sum():,} groups; a scorecard can limit DS over {MOST_GROUPS}. "
                "Merge the small groups."
            )
        members = np.flatnonzero(used) == codes[items.columns.numpy()[used]].T
        groups = pd.DataFrame(items.pairs, columns=["attribute", "group"])[used].reset_index(drop=True)
        too_small = [items.names[item] for item in np.flatnonzero(~used & (sizes > 0))]
        return cls(favourable, weights, np.ascontiguousarray(members), groups, too_small)


@dataclass(frozen=True, eq=False)
class Card:
    """Rules by falling points. `matches` tells which of them apply to each training row."""

    rules: list[list[Condition]]
    points: np.ndarray
    cutoff: int
    matches: np.ndarray

    @property
    def totals(self) -> np.ndarray:
        return self.matches @ self.points


def fit_card(
    rows: Rows,
    items: Items,
    codes: np.ndarray,
    directions: Mapping[str, int],
    settings: ScorecardSettings,
    random_state: Any,
    device: torch.device,
) -> Card:
    """Rules are sought in a sample of a large table. The points are fitted, and the limit held, on all of it."""
    attribute = pd.factorize(rows.groups["attribute"])[0]
    there, limits = partial(torch.tensor, device=device), _aims(settings.max_ds, rows, attribute)
    problem = Problem(
        there(rows.favourable),
        there(rows.weights),
        there(rows.members),
        there(attribute),
        there(limits),
        settings.worst_group,
    )
    sample: Any = slice(None)
    if codes.shape[1] > SEARCH_ROWS:
        generator = np.random.RandomState() if random_state is None else check_random_state(random_state)
        sample = generator.choice(codes.shape[1], SEARCH_ROWS, replace=False)
    targets, weights = np.column_stack([rows.favourable, rows.members])[sample], rows.weights[sample]
    conditions = choose_conditions(items, codes[:, sample], targets, weights, least_matches(weights.sum()))
    signs = [required_sign(condition, items, directions) for condition in conditions]
    holds = torch.from_numpy(match([[condition] for condition in conditions], codes[:, sample])).to(device)
    offered = Conditions(holds, Indicators(conditions, items, codes[:, sample]), signs)
    found, log_odds = choose_rules(problem.take(sample), offered, settings.max_rules)
    rules = [[conditions[number] for number in rule] for rule in found]
    rule_signs = np.sign([sum(signs[number] for number in rule) for rule in found])
    return _with_points(problem, rules, match(rules, codes), log_odds.cpu().numpy(), rule_signs)


def _with_points(
    problem: Problem, rules: list[list[Condition]], matches: np.ndarray, log_odds: np.ndarray, signs: np.ndarray
) -> Card:
    """Rules that apply to the same training rows become one, in the words of the first."""
    given = (torch.from_numpy(part).to(problem.limits.device) for part in (matches, log_odds, signs))
    found = choose_points(problem, *given)
    same = pd.factorize(pd.Series([np.packbits(rule).tobytes() for rule in matches.T]))[0]
    first = np.unique(same, return_index=True)[1]
    rules, matches, signs = [rules[position] for position in first], matches[:, first], signs[first]
    points = np.bincount(same, found.points.cpu().numpy()).astype(np.int64)
    if (np.abs(points) > MOST_POINTS).any() or (points * signs < 0).any():
        return _with_points(problem, rules, matches, np.bincount(same, log_odds), signs)
    totals, cutoff = matches @ points, found.cutoff
    if totals.min() >= cutoff or totals.max() < cutoff:
        points, cutoff = 0 * points, int(totals.max() < cutoff)
    order = [position for position in np.argsort(-points, stable=True) if points[position]]
    return Card([rules[position] for position in order], points[order], cutoff, matches[:, order])


def _aims(max_ds: float, rows: Rows, attribute: np.ndarray) -> np.ndarray:
    """For each attribute, the DS to stay under in training: the limit less the standard error of a typical gap."""
    sizes, total = rows.weights @ rows.members, rows.weights.sum()
    rate = rows.weights @ rows.favourable / total
    errors = np.sqrt(rate * (1 - rate) * (1 / sizes + 1 / (total - sizes)))
    typical = np.bincount(attribute, errors) / np.bincount(attribute)
    return np.ones(len(typical)) if max_ds == 1 else np.maximum(max_ds - typical, 0.75 * max_ds)

"""From training rows to a card: its conditions, then rules with real weights, then whole points."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.utils import check_random_state
from torch import Tensor

from fairlab._utils.frames import as_floats, kind_of, listing, require_column
from fairlab._utils.progress import checkpoint, task
from fairlab.data.binning import choose_edges
from fairlab.errors import InputError
from fairlab.mining.conditions import Condition, Indicators, conditions_of, fit_items, match
from fairlab.mining.counting import distinct
from fairlab.mining.items import Items
from fairlab.rules.settings import ScorecardSettings
from fairlab.stats.estimates import MIN_ROWS

# Finer ranges than DAAR's, since a condition joins all the ranges on one side of an edge.
N_BINS = 12
MOST_CONDITIONS = 400


def directions_of(frame: pd.DataFrame, monotone: Any, favourable: np.ndarray, weights: np.ndarray) -> dict[str, int]:
    """The setting `monotone` as 1 or -1 by column."""
    ordered = [name for name, values in frame.items() if kind_of(values) != "category"]
    asked = dict.fromkeys(ordered if monotone else [], True) if isinstance(monotone, bool | np.bool_) else monotone
    if not isinstance(asked, Mapping) or any(np.ndim(way) or way not in (-1, 0, 1) for way in asked.values()):
        raise InputError(f"monotone must be True, False or by column, as {{'income': 1, 'debt': -1}}, not {asked!r}.")
    ways = {require_column(frame, name): way for name, way in asked.items() if way}
    if unordered := [name for name in ways if name not in ordered]:
        raise InputError(f"monotone needs numbers or dates, and {listing(unordered)} holds categories. Leave it out.")
    return {
        name: _own_direction(as_floats(frame[name]), favourable, weights) if way is True else int(way)
        for name, way in ways.items()
    }


def _own_direction(values: np.ndarray, favourable: np.ndarray, weights: np.ndarray) -> int:
    """The sign of the rank correlation with the outcome, which no extreme value can turn."""
    known = ~np.isnan(values)
    places = pd.factorize(values[known], sort=True)[0]
    rows, hits = (np.bincount(places, part[known]) for part in (weights, weights * favourable))
    ranks = rows.cumsum() - rows / 2 - rows.sum() / 2
    return 1 if ranks @ hits >= 0 else -1


def card_items(
    frame: pd.DataFrame, bins: Mapping[str, Sequence[Any]], monotone: Collection[str], weights: np.ndarray | None
) -> Items:
    """A monotone number is cut into ranges even if it has two values, as "= 1" would not hold for a later 2."""
    numbers = frame[list(monotone)].select_dtypes("number")
    few = (name for name, values in numbers.items() if 0 < values.nunique() <= 2)
    edges = {name: choose_edges(numbers[name]) or [numbers[name].min()] for name in few}
    return fit_items(frame, edges | {name: given for name, given in bins.items() if name in frame}, N_BINS, weights)


def required_sign(condition: Condition, items: Items, directions: Mapping[str, int]) -> int:
    """The sign that the points of any rule with this condition must have, or 0 if either will do."""
    name = list(items.levels)[condition.column]
    if name not in directions:
        return 0
    lowest = items.pairs.index((name, items.levels[name][0]))
    ends = np.tile([lowest, lowest + len(items.edges.get(name, ()))], (condition.column + 1, 1))
    return directions[name] * int(np.diff(condition.holds(ends).astype(int))[0])


def choose_conditions(
    items: Items, codes: np.ndarray, targets: np.ndarray, weights: np.ndarray, least: float
) -> list[Condition]:
    """Conditions that at least `least` rows meet and as many miss.

    If there are too many, those most correlated with one of the (rows, k) true-or-false `targets` are kept.
    """
    found = conditions_of(items, codes, weights, least)
    if len(found) <= MOST_CONDITIONS:
        return found
    shares = weights @ targets / weights.sum()
    scaled = (targets - shares) / np.sqrt(shares * (1 - shares)).clip(min=1e-9)
    sums = Indicators(found, items, codes).sums(np.column_stack([weights, scaled * weights[:, None]]))
    strength = np.abs(sums[:, 1:]).max(1) / np.sqrt(sums[:, 0] * (weights.sum() - sums[:, 0]))
    return [found[position] for position in np.sort(np.argsort(strength, stable=True)[-MOST_CONDITIONS:])]


Rule = tuple[int, ...]

MAX_CONDITIONS = 3
MIN_SHARE, MIN_MATCHES = 0.003, 10
RIDGE = 3.0
BEAM, SHORTLIST = 24, 120
STEPS_PER_SHORTLIST = 4
SWAPS = 15  # steps after the card is full, in which a new rule may replace the weakest
ROUNDS = 3  # moves of the multipliers in each step
MAX_SHIFT = 4.0
SAME = 1 - 1e-5  # sums of weights in a closer ratio differ by rounding, and not by a row
# The χ² that a rule must add, and more for each further condition, times log(choices).
EVIDENCE, PER_CONDITION = 2.0, 1.2


@dataclass(frozen=True)
class Problem:
    """Training rows, and the most DS allowed on each attribute.

    `members` has a column for each group, and `attribute` gives each group's position in `limits`. With
    `worst_group`, a limit is also on the distance between the attribute's highest and lowest rates.
    """

    favourable: Tensor
    weights: Tensor
    members: Tensor
    attribute: Tensor
    limits: Tensor
    worst_group: bool = False

    def take(self, rows: np.ndarray | slice) -> "Problem":
        return replace(self, favourable=self.favourable[rows], weights=self.weights[rows], members=self.members[rows])

    def extremes(self, rates: Tensor) -> tuple[Tensor, Tensor]:
        """The lowest and the highest of (..., groups) `rates` in each attribute."""
        blank, places = rates.new_zeros(*rates.shape[:-1], len(self.limits)), self.attribute.expand_as(rates)
        lowest, highest = (blank.scatter_reduce(-1, places, rates, way, include_self=False) for way in ("amin", "amax"))
        return lowest, highest


@dataclass(frozen=True)
class Conditions:
    """Which rows meet which conditions, in full and in sparse form.

    The weight of a rule must have the sign that `signs` gives to any of its conditions, unless that is 0.
    """

    holds: Tensor
    sparse: Indicators
    signs: list[int]


def least_matches(rows: float) -> float:
    """The fewest training rows that a rule, and so a condition, must match."""
    return max(MIN_MATCHES, MIN_SHARE * rows)


def _match_rules(conditions: Tensor, rules: list[Rule]) -> Tensor:
    """(rows, rules): whether each row meets all of each rule's conditions. The empty rule matches every row."""
    by_condition = conditions.T.contiguous()
    matches = by_condition.new_ones(len(rules), len(conditions))
    for position, rule in enumerate(rules):
        for condition in rule:
            matches[position] &= by_condition[condition]
    return matches.T


def choose_rules(problem: Problem, conditions: Conditions, max_rules: int) -> tuple[list[Rule], Tensor]:
    """At most `max_rules` rules, and their weights in log odds."""
    if not conditions.signs:
        return [], problem.limits.new_zeros(0)
    model = _Model(problem, conditions)
    steps = max_rules + SWAPS
    with task("Choosing the scorecard's rules", steps) as advance:
        for step in range(steps):
            model.settle(ROUNDS)
            if step % STEPS_PER_SHORTLIST == 0:
                model.draw_shortlist()
            rule = model.best_new_rule()
            if rule is not None:
                model.add(rule)
            if len(model.rules) - 1 > max_rules:
                model.drop_weakest()
            advance()
        model.settle(4 * ROUNDS)
    return [_shortened(rule, model.conditions) for rule in model.rules[1:]], model.weights[1:]


def _shortened(rule: Rule, conditions: Tensor) -> Rule:
    """The rule without conditions that its others imply, such as "age > 30" beside "age > 40"."""
    for condition in rule:
        shorter = tuple(other for other in rule if other != condition)
        if torch.equal(*_match_rules(conditions, [shorter, rule]).T):
            rule = shorter
    return rule


class _Model:
    """A logistic model on rules, of which the first is the empty rule, with one multiplier a group."""

    def __init__(self, problem: Problem, conditions: Conditions) -> None:
        self.problem, self.signs, self.sparse = problem, conditions.signs, conditions.sparse
        self.mass, self.total = problem.weights.float(), float(problem.weights.sum())
        self.conditions = conditions.holds.T.contiguous().T
        self.together = self._pair_sums(self.mass)
        self.least = least_matches(self.total)
        share = self.mass @ problem.members.float() / self.total
        self.share, self.centred = share, problem.members.float() - share
        self.spread = (self.total * share * (1 - share)).clamp(min=1)
        self.shifts = torch.zeros_like(share)
        self.steps = torch.full_like(share, 0.03)
        self.heading = torch.zeros_like(share)
        self.rules: list[Rule] = [()]
        self.matches = _match_rules(self.conditions, self.rules).float()
        self.weights = share.new_zeros(1)
        self._refit()

    def add(self, rule: Rule) -> None:
        self.rules.append(rule)
        self.matches = torch.cat([self.matches, _match_rules(self.conditions, [rule]).float()], dim=1)
        self.weights = torch.cat([self.weights, self.weights.new_zeros(1)])
        self._refit()

    def drop_weakest(self) -> None:
        loss = self.weights.square() / torch.linalg.inv(self.hessian).diagonal()
        weakest = 1 + int(loss[1:].argmin())
        rest = [position for position in range(len(self.rules)) if position != weakest]
        del self.rules[weakest]
        self.matches, self.weights = self.matches[:, rest], self.weights[rest]
        self._refit()

    def settle(self, rounds: int) -> None:
        """Move each multiplier against its group's gap, by steps that grow until they overshoot."""
        for _ in range(rounds):
            gaps = self._gaps(torch.sigmoid(8 * (self.matches @ self.weights)))
            room = self.problem.limits[self.problem.attribute].float()
            heading = (gaps - (gaps + self.shifts).clamp(-room, room)).sign()
            self.steps = (self.steps * torch.where(heading * self.heading < 0, 0.5, 1.2)).clamp(0.002, 0.1)
            self.shifts = (self.shifts + heading * self.steps).clamp(-MAX_SHIFT, MAX_SHIFT)
            self.heading = heading
            self._refit()

    def _gaps(self, granted: Tensor) -> Tensor:
        """Each group's gap to everyone else or, for the worst group's sake, twice that to the middle of the range."""
        gaps = (granted * self.mass) @ self.centred / self.spread
        if not self.problem.worst_group:
            return gaps
        rates = gaps * (1 - self.share)  # less the overall rate
        lowest, highest = self.problem.extremes(rates)
        return 2 * rates - (lowest + highest)[self.problem.attribute]

    def _signs_of(self, rules: list[Rule]) -> Tensor:
        return self.mass.new_tensor([sum(map(self.signs.__getitem__, rule)) for rule in rules]).sign()

    def _pair_sums(self, by_row: Tensor) -> Tensor:
        """(conditions, conditions): the sum of `by_row` over the rows that meet both."""
        checkpoint()
        return by_row.new_tensor(self.sparse.pair_sums(by_row.cpu().numpy()))

    def _sums_within(self, rules: list[Rule], by_row: Tensor) -> Tensor:
        """(k, rules, conditions): the same for a rule and a condition, and (rows, k) values."""
        values = _match_rules(self.conditions, rules)[:, None] * by_row[..., None]
        sums = by_row.new_tensor(self.sparse.sums(values.flatten(1).double().cpu().numpy()))
        return sums.T.reshape(*values.shape[1:], len(sums))

    def _refit(self) -> None:
        """Newton's method on the logistic loss, where a row's label is the sign of its gain and its weight the size."""
        gain = (2 * self.problem.favourable.float() - 1 - self.centred @ self.shifts) * self.mass
        signs = self._signs_of(self.rules)
        ridge = torch.full_like(self.weights, RIDGE)
        ridge[0] = 0.1
        for _ in range(20):
            probability = torch.sigmoid(self.matches @ self.weights)
            self.residual = gain.clamp(min=0) - gain.abs() * probability
            self.curvature = gain.abs() * probability * (1 - probability)
            self.weighted = self.matches * self.curvature[:, None]
            self.hessian = self.weighted.T @ self.matches + ridge.diag()
            slope = self.residual @ self.matches - ridge * self.weights
            # A weight that rests at 0, and is pulled towards the sign that it may not have, stays there.
            free = (self.weights != 0) | (slope * signs >= 0)
            step = torch.linalg.solve(torch.where(free & free[:, None], self.hessian, ridge.diag()), slope * free)
            size = float(step.abs().max())
            self.weights = self.weights + step / max(1.0, size)
            self.weights[self.weights * signs < 0] = 0
            if size < 0.1:
                break

    def draw_shortlist(self) -> None:
        """Every single condition, and the most promising pairs and triples."""
        singles: list[tuple[int, ...]] = [(condition,) for condition in range(self.conditions.shape[1])]
        pairs = self._extensions(singles, self.together, *map(self._pair_sums, (self.residual, self.curvature)))
        parents = [rule for rule in dict.fromkeys(pairs[:BEAM] + self.rules) if 1 < len(rule) < MAX_CONDITIONS]
        by_row = torch.column_stack([self.mass, self.residual, self.curvature])
        triples = self._extensions(parents, *self._sums_within(parents, by_row))
        # Of a condition and its opposite, which do the same work alone, the rarer reads better.
        rows = self.together.diagonal()
        opposite = (self.together < (1 - SAME) * self.least) & (rows[:, None] + rows > SAME * self.total)
        spare = (opposite & (rows[:, None] > rows)).any(1).tolist()
        self.shortlist = [rule for rule in singles if not spare[rule[0]]] + pairs + triples
        self.candidates = _match_rules(self.conditions, self.shortlist).float()
        self.candidate_signs = self._signs_of(self.shortlist)

    def best_new_rule(self) -> Rule | None:
        """The rule that would lower the loss most, allowing for the rules in hand; None if noise would do as well."""
        sums = torch.column_stack([self.weighted, self.residual]).T @ self.candidates
        overlap, pull = sums[:-1], sums[-1]
        explained = (overlap * torch.linalg.solve(self.hessian, overlap)).sum(0)
        evidence = pull.square() / ((overlap[0] - explained).clamp(min=0) + RIDGE)
        further = evidence.new_tensor([len(rule) - 1 for rule in self.shortlist])
        # A longer rule is the best of many more candidates, and is harder to read.
        margin = evidence * 0.95**further - EVIDENCE - PER_CONDITION * further * math.log(len(self.together))
        margin[[rule in self.rules for rule in self.shortlist]] = 0
        margin[pull * self.candidate_signs < 0] = 0
        best = int(margin.argmax())
        return self.shortlist[best] if margin[best] > 0 else None

    def _extensions(self, parents: list[Rule], counts: Tensor, residual: Tensor, curvature: Tensor) -> list[Rule]:
        """The most promising rules made of a parent and one more condition, best first, from the sums over each."""
        promise = residual.square() / (curvature * (1 - curvature / self.hessian[0, 0]) + RIDGE)
        # A parent's own conditions are among those added, so its largest count is its size.
        narrower = counts < SAME * torch.minimum(counts.amax(1, keepdim=True), self.together.diagonal())
        ours, added = self._signs_of(parents)[:, None], self.mass.new_tensor(self.signs)
        allowed = (ours * added >= 0) & (residual * (ours + added) >= 0)
        promise = torch.where(narrower & allowed & (counts >= self.least), promise, 0).flatten()
        order = promise.argsort(descending=True, stable=True)[:SHORTLIST]
        found = (divmod(position, counts.shape[1]) for position in order[promise[order] > 0].tolist())
        return list(dict.fromkeys(tuple(sorted((*parents[parent], condition))) for parent, condition in found))


LARGEST_POINTS = (5, 8, 11, 14, 17, 20)  # each scale of the weights starts a search
MOST_POINTS = max(LARGEST_POINTS)
MAX_MOVES, PATIENCE = 200, 30
TOLL = 0.5  # the rows that each point away from the rounded weights must gain, or noise would be fitted
BLUR = 0.6  # accuracy is smoothed over BLUR · rows^(−1/5) in log odds


@dataclass(frozen=True)
class Points:
    """Points for each rule, the least total that gets the favourable answer, and its smoothed gain in accuracy."""

    points: Tensor
    cutoff: int
    merit: float


def choose_points(problem: Problem, matches: Tensor, weights: Tensor, signs: Tensor) -> Points:
    """The best card found that meets the limit. One always does, since a card may give everyone the same answer.

    No rule's points oppose its entry of `signs`.
    """
    search = _Search(problem, matches, signs)
    found = []
    with task("Choosing the scorecard's points", len(LARGEST_POINTS)) as advance:
        for largest in LARGEST_POINTS:
            scale = largest / max([*weights.abs().tolist(), 1e-9])
            found.append(search.climb((weights * scale * (weights * signs >= 0)).round().long(), scale))
            advance()
    return max(found, key=lambda card: card.merit)


class _Search:
    """Moves of one point at a time, each judged at every cut-off, on rows merged by the rules that they match."""

    def __init__(self, problem: Problem, matches: Tensor, signs: Tensor) -> None:
        self.problem, self.signs = problem, signs
        self.rows = float(problem.weights.sum())
        pattern, examples, _ = distinct([matches.new_zeros(len(matches)).long(), *matches.T.long()])
        self.patterns = matches[examples].double()
        # A line for each thing counted: torch adds along a line three times as fast as across.
        tallied = torch.vstack([torch.ones_like(pattern), 2 * problem.favourable.long() - 1, problem.members.T])
        self.tallies = self.patterns.new_zeros(len(tallied), len(self.patterns))
        self.tallies.index_add_(1, pattern, tallied * problem.weights)
        self.row, self.rule = self.patterns.nonzero().T.contiguous()
        self.matched = self.tallies.index_select(1, self.row)
        self.sizes = self.tallies[2:].sum(1)
        belongs = (problem.attribute[:, None] == problem.attribute.unique()).double()
        self.mean_over_groups = belongs / belongs.sum(0)

    def climb(self, start: Tensor, scale: float) -> Points:
        """Walk from `start` without returning, and keep the best card seen that is within the limit.

        The price of excess DS rises while the walk is over the limit and falls while it is under.
        """
        unit = torch.eye(len(start), dtype=torch.long, device=start.device)
        moves = torch.cat([start.new_zeros(1, len(start)), unit, -unit])
        width = BLUR * scale * self.rows**-0.2
        points, visited, price = start, set(), 0.3
        best, found_at = Points(start, 0, -torch.inf), 0
        for step in range(MAX_MOVES):
            checkpoint()
            visited.add(tuple(points.tolist()))
            cards = points + moves
            cutoffs, merit, excess = self._judge(points, width)
            merit -= TOLL / self.rows * (cards - start).abs().sum(1, keepdim=True)
            merit[((cards.abs() > MOST_POINTS) | (cards * self.signs < 0)).any(1)] = -torch.inf
            move, cut = divmod(int(merit.where(excess == 0, -torch.inf).argmax()), len(cutoffs))
            if merit[move, cut] > best.merit:
                best, found_at = Points(cards[move], int(cutoffs[cut]), float(merit[move, cut])), step
            merit[[tuple(card) in visited for card in cards.tolist()]] = -torch.inf
            move, cut = divmod(int((merit - price * excess).argmax()), len(cutoffs))
            if step - found_at >= PATIENCE or merit[move, cut] == -torch.inf:
                break
            points, price = cards[move], price * (1.3 if excess[move, cut] > 0 else 1 / 1.3)
        return best

    def _judge(self, points: Tensor, width: float) -> tuple[Tensor, Tensor, Tensor]:
        """The cut-offs, and for each move and cut-off the smoothed accuracy and the DS over the limit."""
        totals = (self.patterns @ points.double()).long()
        levels = torch.arange(int(totals.min()) - 1, int(totals.max()) + 3, device=totals.device)
        places, lines = totals - levels[0], len(self.tallies)
        now = self.tallies.new_zeros(lines, len(levels)).index_add_(1, places, self.tallies).T
        moved = self.tallies.new_zeros(lines, len(points) * len(levels))
        moved.index_add_(1, places.index_select(0, self.row).add_(self.rule, alpha=len(levels)), self.matched)
        moved = moved.T.reshape(-1, *now.shape)
        histograms = now + torch.cat([torch.zeros_like(now)[None], moved.roll(1, 1) - moved, moved.roll(-1, 1) - moved])
        above = histograms.flip(1).cumsum(1).flip(1)
        granted, within = above[..., :1], above[..., 2:]
        gaps = within / self.sizes - (granted - within) / (self.rows - self.sizes)
        limited = gaps.abs() @ self.mean_over_groups
        if self.problem.worst_group:
            lowest, highest = self.problem.extremes(within / self.sizes)
            limited = torch.maximum(limited, highest - lowest)
        # Sums of fractional weights are rounded, and a card that gives everyone one answer must still pass.
        excess = (limited - self.problem.limits - 1e-12).clamp(min=0).sum(-1)
        softly_granted = torch.sigmoid((levels[:, None] - levels + 0.5).double() / width)
        return levels, histograms[..., 1] @ softly_granted / self.rows, excess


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
        codes = items.codes(frame)
        sizes = np.bincount(codes.ravel(), np.tile(weights, len(codes)), len(items))
        used = np.minimum(sizes, weights.sum() - sizes) >= MIN_ROWS
        if used.sum() > MOST_GROUPS:
            raise InputError(
                f"The protected attributes have {used.sum():,} groups; a scorecard can limit DS over {MOST_GROUPS}. "
                "Merge the small groups."
            )
        members = np.flatnonzero(used) == codes[items.columns[used]].T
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

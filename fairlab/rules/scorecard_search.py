"""Choosing a scorecard's rules and their real-valued weights.

The most accurate classifier under a limit on demographic parity is the best answer to a cost-sensitive problem in
which each group's gain from a favourable answer is shifted by a multiplier (Agarwal et al. 2018). So rules are added
one at a time to a logistic model of that problem, while the multipliers follow the gaps between the groups.
Rules are mined against what the model still gets wrong, rather than all in advance.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from fairlab._utils.progress import checkpoint, task
from fairlab.mining.conditions import Indicators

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

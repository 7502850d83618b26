"""From training rows to a card: its conditions, then rules with real weights, then whole points.

The best classifier under a limit on the groups' rates is the best answer to a cost-sensitive problem in which each
group's gain from a favourable answer is shifted by a multiplier (Agarwal et al. 2018). So rules are added one at a time
to a logistic model of that problem, each mined against what the model still gets wrong, while the multipliers follow
the gaps. Whole points and a cut-off are then sought that keep the limit in exact counts.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from sklearn.utils import check_random_state
from torch import Tensor

from fairlab._utils.frames import as_floats, kind_of, require_column
from fairlab._utils.progress import checkpoint, task
from fairlab._utils.text import listing
from fairlab.data.binning import choose_edges
from fairlab.errors import InputError
from fairlab.mining.counting import distinct
from fairlab.mining.items import Condition, Indicators, Items, conditions_of, fit_items, match
from fairlab.rules.parity import ACCURACY, PARITY, Cells, worth

Rule = tuple[int, ...]  # positions in a list of conditions

SEARCH_ROWS, MOST_CELLS, MOST_CONDITIONS = 60_000, 200, 400
# Finer ranges than DAAR's, since a condition joins all the ranges on one side of an edge.
N_BINS = 12
# A rule, and so a condition, matches at least this share and this number of the training rows.
MIN_SHARE, MIN_MATCHES = 0.003, 10


@dataclass(frozen=True)
class Problem:
    """Training rows, with what the favourable answer gains in each, and the most that each family of rates may differ.

    `members` has a column for each cell, and `among` one for each family: the rows that its rates are taken over.
    `family` gives each cell's position in `limits`, which lie inside the user's `limit` by the margin that new rows
    need. A limit is on DS, and with `worst_group` on the highest rate less the lowest instead.
    """

    gain: Tensor
    weights: Tensor
    members: Tensor
    among: Tensor
    family: Tensor
    limits: Tensor
    limit: float = 1
    worst_group: bool = False

    @classmethod
    def of(cls, cells: Cells, objective: str, limit: float, worst_group: bool, device: torch.device) -> Self:
        sizes = [len(family.kept) for family in cells.limited]
        if sum(sizes) > MOST_CELLS:
            raise InputError(f"A scorecard can limit {MOST_CELLS} rates of groups, not {sum(sizes):,}. Merge groups.")
        gain = worth(cells.truth, cells.mass, objective) * np.where(cells.truth, 1, -1)
        among = np.array([cells.among(family.outcome) for family in cells.limited], dtype=bool).reshape(-1, len(gain))
        # The card's answers are not known yet. They are taken to be as common as the outcome, and a quarter wrong.
        likely = cells.truth ^ ((np.arange(len(gain)) % 4 == 0) & (objective != ACCURACY or cells.constraint != PARITY))
        limits = np.ones(len(sizes)) if limit == 1 else cells.aims(likely, limit, typical=not worst_group)
        members, family = cells.members().astype(bool).T.toarray(), np.arange(len(sizes)).repeat(sizes)
        by_row = {"gain": gain, "weights": cells.mass, "members": members, "among": among.T}
        arrays = by_row | {"family": family, "limits": limits}
        tensors = {name: torch.tensor(array, device=device) for name, array in arrays.items()}
        return cls(**tensors, limit=limit, worst_group=worst_group)

    def take(self, rows: np.ndarray | slice) -> "Problem":
        return replace(self, **{name: getattr(self, name)[rows] for name in ("gain", "weights", "members", "among")})

    @property
    def spans(self) -> list[int]:
        """How many cells each family has."""
        return self.family.bincount().tolist()

    def evidence(self) -> Tensor:
        """By row: its outcome less the mean, weighted and in standard deviations. See `_evidence_signs`."""
        favourable = (self.gain > 0).double()
        share = self.weights @ favourable / self.weights.sum()
        return self.weights * (favourable - share) / (share * (1 - share)).sqrt().clamp(min=1e-9)


def _evidence_signs(evidence: Tensor, rows: Tensor, total: float) -> Tensor:
    """From sums over the rows that meet each rule: 1 if they fare better than the others, -1 if worse.

    It is 0 where they differ by no more than a standard error.
    """
    return evidence.sign() * (evidence.abs() > (rows * (1 - rows / total)).clamp(min=0).sqrt())


@dataclass(frozen=True, eq=False)
class Card:
    """Rules by falling points. `matches` tells which of them apply to each training row."""

    rules: list[list[Condition]]
    points: np.ndarray
    cutoff: int
    matches: np.ndarray
    held_back: bool = False  # by the limit

    @property
    def granted(self) -> np.ndarray:
        return self.matches @ self.points >= self.cutoff


def fit_card(
    problem: Problem,
    items: Items,
    codes: np.ndarray,
    directions: Mapping[str, int],
    by_evidence: bool,
    max_rules: int,
    random_state: Any,
) -> Card:
    """Rules are sought in a sample of a large table. The points are fitted, and the limit held, on all of it.

    A rule's points follow the `directions` of its columns, and `by_evidence` also its own and its conditions' evidence.
    """
    sample: Any = slice(None)
    if codes.shape[1] > SEARCH_ROWS:
        generator = np.random.RandomState() if random_state is None else check_random_state(random_state)
        sample = generator.choice(codes.shape[1], SEARCH_ROWS, replace=False)
    part, searched = problem.take(sample), codes[:, sample]
    conditions, signs = _choose_conditions(part, items, searched, directions, by_evidence)
    found: dict[Rule, float] = {}
    held_back = False
    if conditions:
        model = _RuleModel(part, conditions, signs, items, searched, by_evidence)
        found, held_back = model.search(max_rules), bool((model.shifts.abs() > 0.1).any())
    rules, log_odds = [[conditions[number] for number in rule] for rule in found], np.array(list(found.values()))
    matches, wanted = match(rules, codes), np.sign([sum(signs[number] for number in rule) for rule in found])
    usable = np.ones(len(rules), dtype=bool)
    if by_evidence:
        evident = np.sign(problem.evidence().cpu().numpy() @ matches)
        wanted, usable = evident, (evident != 0) & (evident * wanted >= 0)
    kept = list(compress(rules, usable)), matches[:, usable], log_odds[usable], wanted[usable]
    card = _with_points(problem, *kept)
    if not card.rules:  # A card that gives up its margin is better than none, and says that it may not hold.
        card = _with_points(replace(problem, limits=torch.full_like(problem.limits, problem.limit)), *kept)
    return replace(card, held_back=held_back)


# Conditions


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


def _choose_conditions(
    problem: Problem, items: Items, codes: np.ndarray, directions: Mapping[str, int], by_evidence: bool
) -> tuple[list[Condition], list[int]]:
    """The conditions on offer, each with the sign that the points of any rule with it must have, or 0 for either.

    Of too many, those most correlated with the outcome or a group are kept. Each must agree with its own evidence,
    or "no clerk and no overtime" could cost points, and so reward clerks against the evidence on clerks.
    """
    weights = problem.weights.cpu().numpy()
    total = weights.sum()
    found = conditions_of(items, codes, weights, max(MIN_MATCHES, MIN_SHARE * total))
    if len(found) > MOST_CONDITIONS:
        targets = torch.column_stack([problem.gain > 0, problem.members]).cpu().numpy()
        shares = weights @ targets / total
        scaled = (targets - shares) / np.sqrt(shares * (1 - shares)).clip(min=1e-9)
        sums = Indicators(found, items, codes).sums(np.column_stack([weights, scaled * weights[:, None]]))
        strength = np.abs(sums[:, 1:]).max(1) / np.sqrt(sums[:, 0] * (total - sums[:, 0]))
        found = [found[position] for position in np.sort(np.argsort(strength, stable=True)[-MOST_CONDITIONS:])]
    signs = [_direction_of(condition, items, directions) for condition in found]
    if not by_evidence:
        return found, signs
    by_row = torch.column_stack([problem.evidence(), problem.weights]).cpu().numpy()
    evidence, rows = torch.from_numpy(Indicators(found, items, codes).sums(by_row)).T
    evident = _evidence_signs(evidence, rows, total).long().numpy()
    usable = (evident != 0) & (evident * signs >= 0)
    return list(compress(found, usable)), evident[usable].tolist()


def _direction_of(condition: Condition, items: Items, directions: Mapping[str, int]) -> int:
    """Its column's direction if it holds for the highest range, and the opposite if for the lowest."""
    name = items.pairs[condition.items.start][0]
    lowest = int(np.searchsorted(items.columns, condition.column))
    highest = lowest + len(items.binnings[name].edges or ())
    sign = (highest in condition.items) - (lowest in condition.items)
    return directions.get(name, 0) * (-sign if condition.negated else sign)


# Rules

MAX_CONDITIONS = 3
RIDGE = 3.0
BEAM, SHORTLIST = 24, 120
STEPS_PER_SHORTLIST = 4
SWAPS = 15  # steps after the card is full, in which a new rule may replace the weakest
ROUNDS = 3  # moves of the multipliers in each step
MAX_SHIFT = 4.0
SAME = 1 - 1e-5  # sums of weights in a closer ratio differ by rounding, and not by a row
# The χ² that a rule must add, and more for each further condition, times log(choices).
LEAST_GAIN, PER_CONDITION = 2.0, 1.2


class _RuleModel:
    """A logistic model on rules, of which the first is the empty rule, with one multiplier a cell in `shifts`.

    Row i has the label sign(gᵢ) and the weight |gᵢ|, where gᵢ = gainᵢ − Σ_c shift_c (member_ic − share_c).
    """

    def __init__(
        self,
        problem: Problem,
        conditions: list[Condition],
        signs: list[int],
        items: Items,
        codes: np.ndarray,
        by_evidence: bool,
    ) -> None:
        self.problem, self.signs, self.sparse = problem, signs, Indicators(conditions, items, codes)
        self.mass, self.total = problem.weights.float(), float(problem.weights.sum())
        self.holds = torch.from_numpy(np.array([part.holds(codes) for part in conditions])).to(self.mass.device)
        self.together = self._pair_sums(self.mass)
        self.least = max(MIN_MATCHES, MIN_SHARE * self.total)
        self.evidence = problem.evidence().float() if by_evidence else None
        # Unequal gains make the rows count for fewer, as unequal weights do (Kish).
        self.scaled = self.mass * self.total / (self.mass @ problem.gain.float().square())
        members, among = problem.members.float(), problem.among.float()[:, problem.family]
        share = self.mass @ members / (self.mass @ among)
        self.share, self.centred = share, members - share * among
        self.spread = (self.mass @ among * share * (1 - share)).clamp(min=1)
        self.shifts, self.heading, self.steps = 0 * share, 0 * share, torch.full_like(share, 0.03)
        self.rules: list[Rule] = [()]
        self.matches = self._match(self.rules).float()
        self.weights, self.rule_signs = share.new_zeros(1), share.new_zeros(1)
        self._refit()

    def search(self, max_rules: int) -> dict[Rule, float]:
        """At most `max_rules` rules, with their weights in log odds."""
        with task("Choosing the scorecard's rules", max_rules + SWAPS) as advance:
            for step in range(max_rules + SWAPS):
                self._move_multipliers(ROUNDS)
                if step % STEPS_PER_SHORTLIST == 0:
                    self._draw_shortlist()
                self._add_best()
                if len(self.rules) - 1 > max_rules:
                    self._drop_weakest()
                advance()
            self._move_multipliers(4 * ROUNDS)
        found: dict[Rule, float] = {}
        for rule, weight in zip(map(self._shortened, self.rules[1:]), self.weights[1:].tolist(), strict=True):
            found[rule] = found.get(rule, 0) + weight
        return found

    def _move_multipliers(self, rounds: int) -> None:
        """Move each multiplier against its group's gap, by steps that grow until they overshoot."""
        room = self.problem.limits[self.problem.family].float()
        for _ in range(rounds):
            gaps = (torch.sigmoid(8 * (self.matches @ self.weights)) * self.mass) @ self.centred / self.spread
            if self.problem.worst_group and len(gaps):
                # In place of a group's gap to everyone else, twice that to the middle of the groups' range.
                rates = (gaps * (1 - self.share)).split(self.problem.spans)
                gaps = torch.cat([2 * own - own.min() - own.max() for own in rates])
            heading = (gaps - (gaps + self.shifts).clamp(-room, room)).sign()
            self.steps = (self.steps * torch.where(heading * self.heading < 0, 0.5, 1.2)).clamp(0.002, 0.1)
            self.shifts, self.heading = (self.shifts + heading * self.steps).clamp(-MAX_SHIFT, MAX_SHIFT), heading
            self._refit()

    def _refit(self) -> None:
        """Newton's method on the logistic loss, with each weight kept to its rule's sign."""
        gain, signs = (self.problem.gain.float() - self.centred @ self.shifts) * self.scaled, self.rule_signs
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

    def _draw_shortlist(self) -> None:
        """Every single condition, and the most promising pairs and triples."""
        singles: list[Rule] = [(condition,) for condition in range(len(self.holds))]
        tallied = [self.residual, self.curvature, *([] if self.evidence is None else [self.evidence])]
        pairs = self._extensions(singles, self.together, *map(self._pair_sums, tallied))
        parents = [rule for rule in dict.fromkeys(pairs[:BEAM] + self.rules) if 1 < len(rule) < MAX_CONDITIONS]
        values = self._match(parents)[:, None] * torch.column_stack([self.mass, *tallied])[..., None]
        sums = self.mass.new_tensor(self.sparse.sums(values.flatten(1).double().cpu().numpy()))
        triples = self._extensions(parents, *sums.T.reshape(*values.shape[1:], len(sums)))
        # Of a condition and its opposite, which do the same work alone, the rarer reads better.
        rows = self.together.diagonal()
        opposite = (self.together < (1 - SAME) * self.least) & (rows[:, None] + rows > SAME * self.total)
        spare = (opposite & (rows[:, None] > rows)).any(1).tolist()
        self.shortlist = [rule for rule in singles if not spare[rule[0]]] + pairs + triples
        self.candidates = self._match(self.shortlist).float()
        self.candidate_signs = ordered = self._signs_of(self.shortlist)
        self.barred = torch.zeros_like(ordered, dtype=torch.bool)
        if self.evidence is not None:
            evident = _evidence_signs(self.evidence @ self.candidates, self.mass @ self.candidates, self.total)
            self.candidate_signs, self.barred = evident, (evident == 0) | (evident * ordered < 0)

    def _extensions(
        self, parents: list[Rule], counts: Tensor, residual: Tensor, curvature: Tensor, evidence: Tensor | None = None
    ) -> list[Rule]:
        """The most promising rules made of a parent and one more condition, best first, from the sums over each."""
        promise = residual.square() / (curvature * (1 - curvature / self.hessian[0, 0]) + RIDGE)
        # A parent's own conditions are among those added, so its largest count is its size.
        narrower = counts < SAME * torch.minimum(counts.amax(1, keepdim=True), self.together.diagonal())
        ours, added = self._signs_of(parents)[:, None], self.mass.new_tensor(self.signs)
        allowed = (ours * added >= 0) & (residual * (ours + added) >= 0)
        if evidence is not None:
            allowed &= residual * _evidence_signs(evidence, counts, self.total) > 0
        promise = torch.where(narrower & allowed & (counts >= self.least), promise, 0).flatten()
        order = promise.argsort(descending=True, stable=True)[:SHORTLIST]
        found = (divmod(position, counts.shape[1]) for position in order[promise[order] > 0].tolist())
        return list(dict.fromkeys(tuple(sorted((*parents[parent], condition))) for parent, condition in found))

    def _add_best(self) -> None:
        """Add the rule that lowers the loss most, allowing for the rules in hand, unless noise would do as well."""
        sums = torch.column_stack([self.weighted, self.residual]).T @ self.candidates
        overlap, pull = sums[:-1], sums[-1]
        explained = (overlap * torch.linalg.solve(self.hessian, overlap)).sum(0)
        gain = pull.square() / ((overlap[0] - explained).clamp(min=0) + RIDGE)
        further = gain.new_tensor([len(rule) - 1 for rule in self.shortlist])
        # A longer rule is the best of many more candidates, and is harder to read.
        margin = gain * 0.95**further - LEAST_GAIN - PER_CONDITION * further * math.log(len(self.together))
        margin[[rule in self.rules for rule in self.shortlist]] = 0
        margin[self.barred | (pull * self.candidate_signs < 0)] = 0
        if margin[best := int(margin.argmax())] > 0:
            self.rules.append(self.shortlist[best])
            self.rule_signs = torch.cat([self.rule_signs, self.candidate_signs[best, None]])
            self.matches = torch.cat([self.matches, self._match(self.rules[-1:]).float()], dim=1)
            self.weights = torch.cat([self.weights, self.weights.new_zeros(1)])
            self._refit()

    def _drop_weakest(self) -> None:
        loss = self.weights.square() / torch.linalg.inv(self.hessian).diagonal()
        weakest = 1 + int(loss[1:].argmin())
        rest = [position for position in range(len(self.rules)) if position != weakest]
        del self.rules[weakest]
        self.matches, self.weights, self.rule_signs = self.matches[:, rest], self.weights[rest], self.rule_signs[rest]
        self._refit()

    def _shortened(self, rule: Rule) -> Rule:
        """The rule without conditions that its others imply, such as "age > 30" beside "age > 40"."""
        for condition in rule:
            shorter = tuple(other for other in rule if other != condition)
            if torch.equal(*self._match([shorter, rule]).T):
                rule = shorter
        return rule

    def _match(self, rules: list[Rule]) -> Tensor:
        """(rows, rules): whether each row meets all of each rule's conditions."""
        matches = self.holds.new_ones(len(rules), len(self.mass))
        for into, rule in zip(matches, rules, strict=True):
            for condition in rule:
                into &= self.holds[condition]
        return matches.T

    def _signs_of(self, rules: list[Rule]) -> Tensor:
        return self.mass.new_tensor([sum(map(self.signs.__getitem__, rule)) for rule in rules]).sign()

    def _pair_sums(self, by_row: Tensor) -> Tensor:
        """(conditions, conditions): the sum of `by_row` over the rows that meet both."""
        checkpoint()
        return by_row.new_tensor(self.sparse.pair_sums(by_row.cpu().numpy()))


# Points

LARGEST_POINTS = (5, 8, 11, 14, 17, 20)  # each scale of the weights starts a search
MOST_POINTS = max(LARGEST_POINTS)
MAX_MOVES, PATIENCE = 200, 30
POINT_COST = 0.5  # the rows that each point away from the rounded weights must gain, or noise would be fitted
SMOOTHING = 0.6  # accuracy is smoothed over SMOOTHING · rows^(−1/5) in log odds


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
        commonest = problem.weights @ (problem.gain > 0).double() > problem.weights.sum() / 2
        points, cutoff = 0 * points, int(not commonest)
    order = [position for position in np.argsort(-points, stable=True) if points[position]]
    return Card([rules[position] for position in order], points[order], cutoff, matches[:, order])


class Points(NamedTuple):
    """Points for each rule, the least total that gets the favourable answer, and its smoothed gain in accuracy."""

    points: Tensor
    cutoff: int
    merit: float


def choose_points(problem: Problem, matches: Tensor, weights: Tensor, signs: Tensor) -> Points:
    """The best card found that meets the limit. One always does, since a card may give everyone the same answer.

    No rule's points oppose its entry of `signs`.
    """
    search = _PointSearch(problem, matches, signs)
    found = []
    with task("Choosing the scorecard's points", len(LARGEST_POINTS)) as advance:
        for largest in LARGEST_POINTS:
            scale = largest / max([*weights.abs().tolist(), 1e-9])
            found.append(search.climb((weights * scale * (weights * signs >= 0)).round().long(), scale))
            advance()
    return max(found, key=lambda card: card.merit)


class _PointSearch:
    """Moves of one point at a time, each judged at every cut-off, on rows merged by the rules that they match."""

    def __init__(self, problem: Problem, matches: Tensor, signs: Tensor) -> None:
        self.problem, self.signs = problem, signs
        self.rows = float(problem.weights.sum())
        pattern, examples, _ = distinct([matches.new_zeros(len(matches)).long(), *matches.T.long()])
        self.patterns = matches[examples].double()
        # A line for each thing counted: the gain, all rows, and each cell's rows.
        gain = problem.gain * self.rows / (problem.weights @ problem.gain.square())
        tallied = torch.vstack([gain, torch.ones_like(gain), problem.members.T]) * problem.weights
        tallies = tallied.new_zeros(len(tallied), len(self.patterns)).index_add_(1, pattern, tallied)
        self.sizes, self.spans = tallies[2:].sum(1)[:, None, None], problem.spans
        # Only the tallies that are not 0 are kept, once for each rule that applies and once for the whole card.
        # A row is in one cell of a family, so more groups cost no more here.
        where, line = tallies.T.nonzero().T
        entry, rule = torch.column_stack([matches[examples], torch.ones_like(examples).bool()])[where].nonzero().T
        self.shape = (len(tallies), matches.shape[1] + 1)
        self.pattern, self.slot = where[entry], line[entry] * self.shape[1] + rule
        self.amounts = tallies[line, where][entry]

    def climb(self, start: Tensor, scale: float) -> Points:
        """Walk from `start` without returning, and keep the best card seen that is within the limit.

        The price of excess DS rises while the walk is over the limit and falls while it is under.
        """
        unit = torch.eye(len(start), dtype=torch.long, device=start.device)
        moves = torch.cat([start.new_zeros(1, len(start)), unit, -unit])
        width = SMOOTHING * scale * self.rows**-0.2
        points, visited, price = start, set(), 0.3
        best, found_at = Points(start, 0, -torch.inf), 0
        for step in range(MAX_MOVES):
            checkpoint()
            visited.add(tuple(points.tolist()))
            cards = points + moves
            cutoffs, merit, excess = self._judge(points, width)
            merit -= POINT_COST / self.rows * (cards - start).abs().sum(1, keepdim=True)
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
        """The cut-offs, and for each move and cut-off the smoothed gain and the gaps' excess over their limits."""
        totals = (self.patterns @ points.double()).long()
        levels = torch.arange(int(totals.min()) - 1, int(totals.max()) + 3, device=totals.device)
        places = (totals - levels[0]).index_select(0, self.pattern).add_(self.slot, alpha=len(levels))
        counts = self.amounts.new_zeros(*self.shape, len(levels))
        counts.view(-1).index_add_(0, places, self.amounts)
        # A point more for a rule grants those who meet it just under the cut-off; a point less refuses those at it.
        by_rule, now = counts[:, :-1], counts[:, -1:].flip(2).cumsum(2).flip(2)
        above = torch.cat([now, now + by_rule.roll(1, 2), now - by_rule], dim=1)
        granted, within, excess = above[1], above[2:], torch.zeros_like(above[0])
        rates = within / self.sizes
        if not self.problem.worst_group:
            rates = rates.sub_((granted - within).div_(self.rows - self.sizes)).abs_()
        for own, limit in zip(rates.split(self.spans) if self.spans else (), self.problem.limits, strict=True):
            gap = own.amax(0) - own.amin(0) if self.problem.worst_group else own.mean(0)
            # Sums of fractional weights are rounded, and a card that gives everyone one answer must still pass.
            excess += (gap - limit - 1e-9).clamp(min=0)
        at_level = above[0] - torch.cat([above[0, :, 1:], torch.zeros_like(above[0, :, :1])], dim=1)
        softly_granted = torch.sigmoid((levels[:, None] - levels + 0.5).double() / width)
        return levels, at_level @ softly_granted / self.rows, excess

"""Turning real-valued weights into whole points and a cut-off that keep DS within its limit, in exact counts."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fairlab._utils.progress import checkpoint, task
from fairlab.mining.counting import distinct
from fairlab.rules.scorecard_search import Problem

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

"""The measures of a rule, and the search for item sets a level at a time (Apriori: Agrawal and Srikant 1994).

A set is counted only if all of its subsets could still grow. Tensors are (rules, classes) or (rules, groups).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import reduce

import torch
from torch import Tensor

from fairlab._utils.progress import task
from fairlab._utils.resources import enforce
from fairlab.errors import InputError
from fairlab.mining.counting import RowCounter
from fairlab.stats.estimates import MIN_ROWS

# A few rounding errors, and far less than one row can change: it keeps every threshold inclusive.
SLACK = 1e-14
JOIN_CELLS = 1 << 21
JOINS_PER_RULE = 50
REMEDY = "Raise min_support, lower max_length or leave out columns that repeat one another"


def at_least(values: Tensor, threshold: float) -> Tensor:
    return values >= threshold - SLACK


def exceeds(values: Tensor, threshold: float | None) -> Tensor:
    """False for NaN, and everywhere when there is no threshold."""
    return values > (float("inf") if threshold is None else threshold + SLACK)


def support(hits: Tensor, class_rows: Tensor, balanced: bool) -> Tensor:
    """P(items and class), or P(items | class) when balanced."""
    return hits.double() / (class_rows if balanced else class_rows.sum())


def confidence(hits: Tensor, class_rows: Tensor, balanced: bool) -> Tensor:
    """P(class | items); when balanced, as if all classes were equally large."""
    weighted = hits.double() / class_rows if balanced else hits.double()
    # A product sums a few columns several times as fast as `sum` does.
    return (weighted / (weighted @ weighted.new_ones(len(class_rows), 1))).nan_to_num_(0)


def contrast(hits: Tensor, rows: Tensor | float, other_hits: Tensor, other_rows: Tensor | float) -> Tensor:
    """|p − q| / (p + q) for the rates p = hits / rows and q = other_hits / other_rows; 0 if either side is empty."""
    # Cross-multiplied, so that equal rates give exactly 0.
    ours, theirs = hits.double() * other_rows, other_hits.double() * rows
    return (ours - theirs).abs_().div_(ours + theirs).nan_to_num_(0)


def comparable_groups(group_rows: Tensor, n_rows: float) -> Tensor:
    """The groups that enter the proxy score: those with enough rows both inside and outside."""
    return (group_rows >= MIN_ROWS) & (n_rows - group_rows >= MIN_ROWS)


def proxy_scores(group_matches: Tensor, matches: Tensor, group_rows: Tensor, n_rows: float) -> Tensor:
    """(rules, groups): how unevenly a rule fires inside and outside each group; NaN for groups left out."""
    scores = contrast(group_matches, group_rows, matches[:, None] - group_matches, n_rows - group_rows)
    return scores.masked_fill_(~comparable_groups(group_rows, n_rows), torch.nan)


class SearchTooLarge(InputError):
    """The search passed a limit among the rules of so many `conditions`."""

    conditions = 0


@dataclass(frozen=True)
class Criteria:
    """What a rule must meet to be mined."""

    min_support: float
    min_confidence: float
    max_length: int | None
    growth: str = "frequent"
    balanced: bool = False
    min_improvement: float | None = None


@dataclass(frozen=True)
class Level:
    """Item sets of one size, in lexicographic order."""

    bodies: Tensor  # (sets, size) rising item numbers
    subsets: Tensor  # (sets, size) where the set without each item stands in the level below
    counts: Tensor  # (sets, classes + groups)
    frequent: Tensor  # (sets, classes) reaches the support, so longer rules may follow
    confident: Tensor  # (sets, classes) also reaches the confidence, by the growth in force
    mined: Tensor  # (sets, classes) also improves on its sub-rules
    best: Tensor  # (sets, classes) the highest confidence of the rule and its sub-rules

    def __len__(self) -> int:
        return len(self.bodies)

    def select(self, mask: Tensor) -> "Level":
        chosen = mask.nonzero()[:, 0]
        return Level(*(getattr(self, field.name).index_select(0, chosen) for field in fields(self)))

    @staticmethod
    def join(parts: list["Level"]) -> "Level":
        return Level(*(torch.cat([getattr(part, field.name) for part in parts]) for field in fields(Level)))


class Lattice:
    """Finds the levels. `item_columns` gives each item's column, and `class_rows` the size of each class."""

    def __init__(self, counter: RowCounter, item_columns: Tensor, class_rows: Tensor, criteria: Criteria) -> None:
        self._counter, self._criteria = counter, criteria
        self._item_columns, self._class_rows = item_columns, class_rows
        self._n_frequent = 0
        self._bytes = 0

    def levels(self, items: Tensor) -> Iterator[Level]:
        """Every level that starts from these single items."""
        bodies = items[:, None]
        level = self._judge(bodies, torch.zeros_like(bodies), self._counter.count(bodies), None)
        yield level
        while len(level) and level.bodies.shape[1] + 1 != self._criteria.max_length:
            if self._criteria.growth == "confident" and not level.confident.any():
                return
            level = self._grow(level)
            yield level

    def _grow(self, below: Level) -> Level:
        size = below.bodies.shape[1] + 1
        n_items = len(self._item_columns)
        parents, last = below.subsets[:, -1], below.bodies[:, -1]
        keys = parents * n_items + last
        # A set joins the later sets that differ from it only in a last item, of a later column.
        column_ends = torch.searchsorted(self._item_columns, self._item_columns, right=True)
        first = torch.searchsorted(keys, parents * n_items + column_ends[last])
        n_partners = torch.searchsorted(keys, (parents + 1) * n_items) - first
        n_joins = int(n_partners.sum())
        problem = (
            f"Rules of {size} conditions would take {n_joins:,} trials, over {JOINS_PER_RULE} for each rule allowed"
        )
        _enforce("rules", n_joins / JOINS_PER_RULE, problem, size)
        parts, place_of = [], _finder(keys, (int(below.subsets.max()) + 1) * n_items)
        with task(f"Mining rules of {size} conditions", n_joins) as advance:
            for left, right in _pairs(first, n_partners, JOIN_CELLS // (below.counts.shape[1] + size)):
                n_tried, added = len(left), last.take(right)
                others = below.subsets[:, :-1].index_select(0, left) * n_items + added[:, None]
                found = place_of(others)
                subsets = torch.cat([found, right[:, None], left[:, None]], dim=1)
                frequent = _of_subsets(below.frequent, subsets, torch.logical_and)
                viable = ((keys.take(found) == others).all(1) & frequent.any(1)).nonzero()[:, 0]
                subsets = subsets.index_select(0, viable)
                bodies = torch.cat([below.bodies.index_select(0, subsets[:, -1]), added.take(viable)[:, None]], dim=1)
                advance(n_tried - len(bodies))
                parts.append(self._judge(bodies, subsets, self._counter.count(bodies, advance), below))
        return Level.join(parts) if len(parts) > 1 else parts[0]

    def _judge(self, bodies: Tensor, subsets: Tensor, counts: Tensor, below: Level | None) -> Level:
        """Measure counted sets, and drop those that are frequent in no class."""
        criteria, class_rows = self._criteria, self._class_rows
        hits = counts[:, : len(class_rows)]
        frequent = reaches_support(hits, class_rows, criteria)
        best = own = confidence(hits, class_rows, criteria.balanced)
        confident = frequent & at_least(own, criteria.min_confidence)
        if criteria.growth == "confident":
            if below is None:
                frequent = confident
            else:
                # Only confident single items stay frequent, so the one that was added is confident too.
                frequent &= _of_subsets(below.frequent, subsets, torch.logical_and)
                confident &= frequent & _of_subsets(below.confident, subsets, torch.logical_or)
        mined = confident
        if criteria.min_improvement is not None and below is not None:
            rival = _of_subsets(below.best, subsets, torch.maximum)
            mined = confident & at_least(own - rival, criteria.min_improvement)
            best = torch.maximum(own, rival)
        level = Level(bodies, subsets, counts, frequent, confident, mined, best).select(frequent.any(1))
        self._charge(level)
        return level

    def _charge(self, level: Level) -> None:
        # Candidates count whether or not they are confident: they are what fills memory.
        self._n_frequent += int(level.frequent.sum())
        self._bytes += level.counts.nbytes + level.best.nbytes
        size = level.bodies.shape[1]
        problem = f"At least {self._n_frequent:,} candidate rules reach the minimum support"
        _enforce("rules", self._n_frequent, problem, size)
        _enforce("matrix_mb", self._bytes / 1e6, "The rules' counts by class and group need too much memory", size)


def _finder(keys: Tensor, span: int) -> Callable[[Tensor], Tensor]:
    """A function that gives the places of numbers under `span` among the rising `keys`, and any place for others."""
    if span > JOIN_CELLS:
        return lambda sought: torch.searchsorted(keys, sought).clamp_(max=len(keys) - 1)
    return keys.new_zeros(span).scatter_(0, keys, torch.arange(len(keys), device=keys.device)).take


def _of_subsets(values: Tensor, subsets: Tensor, combine: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """(sets, classes): the `values` of each set's subsets, combined."""
    return reduce(combine, (values.index_select(0, places) for places in subsets.T))


def _enforce(name: str, amount: float, problem: str, conditions: int) -> None:
    try:
        enforce(name, amount, problem, REMEDY)
    except InputError as passed:
        error = SearchTooLarge(*passed.args)
        error.conditions = conditions
        raise error from None


def reaches_support(hits: Tensor, class_rows: Tensor, criteria: Criteria) -> Tensor:
    """(sets, classes). A rule that no row supports is never mined."""
    return (hits > 0) & at_least(support(hits, class_rows, criteria.balanced), criteria.min_support)


def _pairs(first: Tensor, n_partners: Tensor, most: int) -> Iterator[tuple[Tensor, Tensor]]:
    """Each set i with its partners first[i], first[i] + 1, …, in at least one batch of at most `most` pairs."""
    ends = n_partners.cumsum(0)
    total = int(ends[-1])
    offsets = first + n_partners - ends
    for start in range(0, max(total, 1), most):
        stop = min(start + most, total)
        left = torch.repeat_interleave(ends.clamp(start, stop) - (ends - n_partners).clamp(start, stop))
        yield left, torch.arange(start, stop, device=first.device) + offsets.take(left)

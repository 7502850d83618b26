"""Every rule of a table, mined once with its measures, and the vote of any selection of them.

Thresholds on DCI and proxy score only filter the result.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from fairlab._utils.progress import task
from fairlab.errors import InputError
from fairlab.mining.counting import ANY, WORD, RowCounter, distinct, intersect, lines_of, pack, tally, unpack
from fairlab.mining.lattice import (
    Criteria,
    Lattice,
    comparable_groups,
    confidence,
    contrast,
    exceeds,
    reaches_support,
    support,
)

# The kernels count in whole numbers, so weights that are not are counted in this many parts of a row.
PARTS = 256
BLOCK_ROWS = 1 << 15
STEP_WORDS = 1 << 19
# Sums of DCI this close differ only by the order in which they were added.
TIE = 1e-9


@dataclass(frozen=True, eq=False)
class MinedRules:
    """Rules by rising DCI, then rising length. The tensors are on the CPU, and counts are of training rows."""

    bodies: Tensor  # (rules, longest) rising item numbers, padded with ANY
    labels: Tensor  # (rules,) class numbers
    hits: Tensor  # (rules,) rows that hold the items and have the class
    matches: Tensor  # (rules,) rows that hold the items
    support: Tensor
    confidence: Tensor
    dci: Tensor
    proxy: Tensor  # NaN when no group is large enough to compare
    group_matches: Tensor  # (rules, groups) rows of each protected group that hold the items
    dci_items: Tensor  # (rules, longest) the protected items that set the DCI, padded with ANY
    dci_counts: Tensor  # (rules, 2) rows that hold those items: with the rule's class, and in all
    class_rows: Tensor  # (classes,)
    group_items: Tensor  # (groups,) the item that names each protected group
    group_rows: Tensor  # (groups,)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def n_rows(self) -> int:
        return int(self.class_rows.sum())

    @property
    def fallback(self) -> int:
        """The most frequent training class; the first of them if several tie."""
        return int(self.class_rows.argmax())

    def kept(self, max_dci: float | None, max_proxy: float | None) -> Tensor:
        """Which rules pass the filter."""
        return ~(exceeds(self.dci, max_dci) | exceeds(self.proxy, max_proxy))


def mine(
    rows: np.ndarray,
    columns: np.ndarray,
    classes: np.ndarray,
    protected: list[int],
    criteria: Criteria,
    weights: np.ndarray | None,
    device: torch.device,
) -> MinedRules:
    """Every rule that meets the criteria.

    Parameters
    ----------
    rows : array of shape (columns, rows)
        Item numbers, from `Items.codes`.
    columns : array of shape (items,)
        Each item's column.
    classes, weights : arrays of shape (rows,)
        Each row's class number, and how many rows it counts for.
    protected : list of int
        The protected columns.
    """
    codes, item_columns, y = (torch.as_tensor(array, device=device) for array in (rows, columns, classes))
    parts = PARTS if weights is not None and (weights % 1).any() else 1
    if weights is not None and weights.sum() * parts >= 2**53:
        raise InputError("The weights add up to more rows than can be counted. Divide them by their mean.")
    mass = None if weights is None else (weights * parts).round().clip(min=1)
    class_rows = y.new_tensor(np.bincount(classes, mass))
    item_rows = y.new_tensor(sum(np.bincount(column, mass, len(columns)) for column in rows))
    n_classes = len(class_rows)
    is_group = torch.isin(item_columns, item_columns.new_tensor(protected))
    group_items = is_group.nonzero()[:, 0]

    wanted = reaches_support(torch.minimum(item_rows[:, None], class_rows), class_rows, criteria).any(1)
    strata = torch.cat([y[None], (is_group.cumsum(0) - 1 + n_classes)[codes[protected]]])
    counter = RowCounter(
        codes, wanted, strata, n_classes + len(group_items), None if mass is None else y.new_tensor(mass)
    )

    found: list[tuple[Tensor, Tensor, Tensor]] = []
    for level in Lattice(counter, item_columns, class_rows, criteria).levels(wanted.nonzero()[:, 0]):
        sets, labels = level.mined.nonzero().unbind(1)
        if len(sets) or not found:
            found.append((level.bodies.index_select(0, sets), labels, level.counts.index_select(0, sets)))
    longest = found[-1][0].shape[1]
    bodies = torch.cat([pad(part, (0, longest - part.shape[1]), value=ANY) for part, _, _ in found])
    labels, counts = torch.cat([part[1] for part in found]), torch.cat([part[2] for part in found])

    order, dci, dci_items, dci_counts = _by_dci(bodies, labels, is_group, counter, class_rows)
    bodies, labels, counts = (part.index_select(0, order) for part in (bodies, labels, counts))
    by_class, by_group = counts.tensor_split([n_classes], dim=1)
    matches, group_rows = sum(by_class.T[1:], by_class[:, 0].long()), item_rows[group_items]

    def of_label(values: Tensor) -> Tensor:
        return values.gather(1, labels[:, None])[:, 0].cpu()

    def in_rows(counts: Tensor) -> Tensor:
        return counts.cpu() if parts == 1 else (counts.cpu().long() + parts // 2) // parts

    return MinedRules(
        bodies=bodies.cpu(),
        labels=labels.cpu(),
        hits=in_rows(of_label(by_class).long()),
        matches=in_rows(matches),
        support=of_label(support(by_class, class_rows, criteria.balanced)),
        confidence=of_label(confidence(by_class, class_rows, criteria.balanced)),
        dci=dci.cpu(),
        proxy=_proxy(by_group, matches, group_rows, int(class_rows.sum()), parts).cpu(),
        group_matches=in_rows(by_group),
        dci_items=dci_items.cpu(),
        dci_counts=in_rows(dci_counts),
        class_rows=in_rows(class_rows),
        group_items=group_items.cpu(),
        group_rows=in_rows(group_rows),
    )


def _by_dci(
    bodies: Tensor, labels: Tensor, is_group: Tensor, counter: RowCounter, class_rows: Tensor
) -> tuple[Tensor, ...]:
    """The order of the rules by rising DCI, and in that order each one's DCI, with the items and counts behind it.

    A rule's DCI is the largest over its protected items, alone and together.
    """
    held = torch.where(is_group.take(bodies), bodies, ANY)
    # Rules share a few mixes of protected items, so each mix is counted once.
    mix, examples, _ = distinct(held.unbind(1))
    together = held[examples].sort(dim=1, descending=True).values
    alone = pad(together[:, :, None], (0, held.shape[1] - 1), value=ANY)
    options = torch.cat([alone, together[:, None]], dim=1)  # (mixes, options, longest)
    hits = counter.count(options.flatten(0, 1))[:, : len(class_rows)].long().unflatten(0, options.shape[:2])
    rows = hits.sum(2, keepdim=True)
    dci, worst = contrast(hits, rows, class_rows - hits, class_rows.sum() - rows).max(1)
    mixes, classes = torch.arange(len(worst), device=mix.device)[:, None], torch.arange(worst.shape[1]).to(mix)
    counts = torch.stack([hits[mixes, worst, classes], rows[mixes, worst, 0]], dim=2)
    cell = mix * len(classes) + labels
    # DCI takes few values, and their ranks sort faster than they do.
    order = dci.unique(return_inverse=True)[1].int().take(cell).argsort(stable=True)
    cell = cell.take(order)
    return order, *(part.flatten(0, 1).index_select(0, cell) for part in (dci, options[mixes, worst], counts))


def _proxy(group_matches: Tensor, matches: Tensor, group_rows: Tensor, n_rows: int, parts: int) -> Tensor:
    compared = comparable_groups(group_rows.double() / parts, n_rows / parts)
    if not compared.any():
        return torch.full_like(matches, torch.nan if len(group_rows) else 0, dtype=torch.float64)
    # A group at a time: its columns of figures fit the processor's cache, where a table of all groups does not.
    worst, matches = torch.zeros_like(matches, dtype=torch.float64), matches.double()
    for group in compared.nonzero()[:, 0].tolist():
        within, rows = group_matches[:, group].double(), float(group_rows[group])
        torch.maximum(worst, contrast(within, rows, matches - within, n_rows - rows), out=worst)
    return worst


@dataclass(frozen=True, eq=False)
class Decisions:
    """The outcome of the vote for each row, on the CPU."""

    labels: Tensor  # (rows,) class numbers
    fallback: Tensor  # (rows,) no rule matched, or the DCI sums tied too
    votes: Tensor  # (rows, classes)

    @property
    def unmatched(self) -> Tensor:
        return self.votes.sum(1) == 0

    def shares(self, class_rows: Tensor) -> Tensor:
        """(rows, classes) shares of the votes and of one more, split by `class_rows`. A tie's winner just leads."""
        votes, winner = self.votes + class_rows.double() / class_rows.sum(), self.labels[:, None]
        rival = votes.scatter(1, winner, 0).amax(1, keepdim=True)
        votes.scatter_(1, winner, torch.maximum(votes.gather(1, winner), rival + 1e-6))
        return votes / votes.sum(1, keepdim=True)


class IndexedRows:
    """Fixed rows, indexed once so that they can be put to any selection of rules. `codes` is (columns, rows)."""

    def __init__(self, rules: MinedRules, codes: Tensor) -> None:
        self._rules, self._codes = rules, codes
        self._bits, self._lines = _index(rules.bodies, codes)

    def decide(self, kept: Tensor) -> Decisions:
        """One vote for each kept rule that matches. A tie goes to the lower sum of DCI, then to the fallback."""
        rules, device = self._rules, self._codes.device
        voters = [(kept & (rules.labels == label)).nonzero()[:, 0].to(device) for label in range(len(rules.class_rows))]
        votes = torch.stack([self._count(self._lines.index_select(0, numbers)) for numbers in voters], dim=1)
        most = votes.amax(1, keepdim=True)
        leading = votes == most
        tied = ((leading.sum(1) > 1) & (most[:, 0] > 0)).nonzero()[:, 0]
        if len(tied):
            sums = dci_sums(rules, kept, self._codes[:, tied]).masked_fill_(~leading[tied], torch.inf)
            leading[tied] = sums <= sums.amin(1, keepdim=True) + TIE
        fallback = (leading.sum(1) > 1) | (most[:, 0] == 0)
        labels = torch.where(fallback, rules.fallback, leading.byte().argmax(1))
        return Decisions(labels.cpu(), fallback.cpu(), votes.cpu())

    def _count(self, lines: Tensor) -> Tensor:
        votes = lines.new_zeros(self._bits.shape[1] * WORD)
        for part in lines.split(max(STEP_WORDS // max(self._bits.shape[1], 1), 1)):
            votes += tally(intersect(self._bits, part))
        return votes[: self._codes.shape[1]]


def vote(rules: MinedRules, kept: Tensor, codes: Tensor) -> Decisions:
    """The vote on any number of rows, in bounded memory."""
    parts = []
    with task("Applying rules", codes.shape[1]) as advance:
        for block in codes.split(BLOCK_ROWS, dim=1):
            parts.append(IndexedRows(rules, block).decide(kept))
            advance(block.shape[1])
    return Decisions(
        torch.cat([part.labels for part in parts]),
        torch.cat([part.fallback for part in parts]),
        torch.cat([part.votes for part in parts]),
    )


def match(bodies: Tensor, codes: Tensor) -> Tensor:
    """(rules, rows): whether each row holds all the items of each rule, on the device of `codes`."""
    return unpack(intersect(*_index(bodies, codes)))[:, : codes.shape[1]].bool()


def dci_sums(rules: MinedRules, kept: Tensor, codes: Tensor) -> Tensor:
    """(rows, classes): the sum of DCI over the kept rules that match."""
    counted = kept & (rules.dci > 0)
    bits, lines = _index(rules.bodies[counted], codes)
    labels, dci = rules.labels[counted].to(bits.device), rules.dci[counted].to(bits.device)
    sums = dci.new_zeros(len(rules.class_rows), codes.shape[1])
    step = max(STEP_WORDS // (bits.shape[1] * WORD), 1)
    for part, label, weight in zip(lines.split(step), labels.split(step), dci.split(step), strict=True):
        sums.index_add_(0, label, unpack(intersect(bits, part))[:, : codes.shape[1]] * weight[:, None])
    return sums.T


def _index(bodies: Tensor, codes: Tensor) -> tuple[Tensor, Tensor]:
    """Bit sets of the items that the rules use, and the rules as lines of them."""
    bodies, n_rows = bodies.to(codes.device), codes.shape[1]
    n_items = 1 + max(int(numbers.max()) if numbers.numel() else 0 for numbers in (bodies, codes))
    wanted = torch.bincount(bodies.flatten() - ANY, minlength=n_items + 1)[1:] > 0
    bits = pack(codes, wanted, torch.arange(n_rows, device=codes.device), -(-n_rows // WORD))
    return bits, lines_of(bodies, wanted)

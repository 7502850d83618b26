"""Counting the rows that hold a set of items, by class and by protected group, in one pass."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from fairlab._utils.limits import enforce
from fairlab.mining.bitsets import WORD, count_shared, count_shared_on_cpu, lines_of, pack

BLOCK_WORDS = 1024
STEP_WORDS = 1 << 24


class RowCounter:
    """The training rows as bit sets, arranged so that the 64 bits of a word share a class, groups and a weight.

    Equal rows are merged: one that occurs 5 times is a bit of weight 4 and a bit of weight 1.

    `codes` is (columns, rows) of item numbers and `wanted` masks the items that will be asked about.
    `strata` is (1 + protected attributes, rows): each row's class and groups, as columns of the counts to return.
    A row counts once, or its whole number of `weights` times.
    """

    def __init__(
        self, codes: Tensor, wanted: Tensor, strata: Tensor, width: int, weights: Tensor | None = None
    ) -> None:
        numbers, rows, repeats = distinct([*codes, strata[0]])
        if weights is not None:
            repeats = torch.zeros_like(repeats).index_add_(0, numbers, weights)
        holders = [(repeats & (1 << power)).nonzero()[:, 0] for power in range(int(repeats.max()).bit_length())]
        rows = rows[torch.cat(holders)]
        powers = torch.cat([torch.full_like(holder, power) for power, holder in enumerate(holders)])
        slots, word_bits = _arrange([*strata[:, rows], powers])
        enforce(
            "matrix_mb",
            int(wanted.sum()) * len(word_bits) * 8 / 1e6,
            f"Indexing {int(wanted.sum()):,} column values over {codes.shape[1]:,} rows needs too much memory",
            "Raise min_support or leave out columns with many values",
        )
        self._wanted, self._width = wanted, width
        self._strata, self._weights = strata[:, rows[word_bits]].T, 1 << powers[word_bits]
        self._bits = pack((column.index_select(0, rows) for column in codes), wanted, slots, len(word_bits))

    def count(self, bodies: Tensor, advance: Callable[[float], None] = lambda share: None) -> Tensor:
        """(bodies, width): the rows of each class and of each group that hold all of a body's items."""
        lines = lines_of(bodies, self._wanted)
        counts = lines.new_zeros(len(lines), self._width)
        kernel = count_shared_on_cpu if lines.is_cpu else count_shared
        n_words = self._bits.shape[1]
        for start in range(0, n_words, BLOCK_WORDS):
            block = slice(start, start + BLOCK_WORDS)
            bits, strata = self._bits[:, block].contiguous(), self._strata[block]
            weights = self._weights[block, None].expand_as(strata)
            worth = strata.new_zeros(len(strata), self._width).scatter_(1, strata, weights)
            step = STEP_WORDS // bits.shape[1]
            for at in range(0, len(lines), step):
                part = lines[at : at + step]
                counts[at : at + step] += kernel(bits, part, worth)
                advance(len(part) * bits.shape[1] / n_words)
        return counts


def distinct(columns: Sequence[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
    """Number the distinct rows of integer columns in order: each row's number, a row with each number, and how many."""
    key, span = torch.zeros_like(columns[0], dtype=torch.int64), 1
    for column in columns if len(key) else ():
        low, high = map(int, column.aminmax())
        size = high - low + 1
        if span * size >= 1 << 62:
            key, span = key.unique(return_inverse=True)[1], len(key)
        key = torch.add(column - low, key, alpha=size)
        span *= size
    _, numbers, repeats = key.unique(return_inverse=True, return_counts=True)
    examples = torch.empty_like(repeats).scatter_(0, numbers, torch.arange(len(key), device=key.device))
    return numbers, examples, repeats


def _arrange(columns: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """A slot for each row, in order, with a new word wherever the columns change; and a row from each word."""
    numbers, examples, sizes = distinct(columns)
    numbers, order = numbers.sort()
    padding = -sizes % WORD
    slots = torch.arange(len(order), device=order.device) + (padding.cumsum(0) - padding)[numbers]
    return torch.empty_like(slots).scatter_(0, order, slots), examples.repeat_interleave((sizes + padding) // WORD)

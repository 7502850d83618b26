"""Counting the rows that hold a set of items, by class and by protected group, in one pass."""

from collections.abc import Callable

import torch
from torch import Tensor

from fairlab.limits import enforce
from fairlab.rules.bitsets import WORD, intersect, lines_of, pack, popcount

# A block holds fewer than 2^24 rows, so its float32 sums are exact; blocks are then added as integers.
BLOCK_WORDS = 1024
CPU_STEP_WORDS = 1 << 17
GPU_STEP_WORDS = 1 << 24


class RowCounter:
    """The training rows as bit sets, arranged so that the 64 rows of a word share their class and their groups.

    `codes` is (columns, rows) of item numbers and `wanted` masks the items that will be asked about.
    `strata` is (1 + protected attributes, rows): each row's class and groups, as columns of the counts to return.
    """

    def __init__(self, codes: Tensor, wanted: Tensor, strata: Tensor, width: int) -> None:
        slots, self._word_strata = _arrange(strata, width)
        n_words = self._word_strata.shape[1]
        enforce(
            "matrix_mb",
            int(wanted.sum()) * n_words * 8 / 1e6,
            f"Indexing {int(wanted.sum()):,} column values over {codes.shape[1]:,} rows needs too much memory",
            "Raise min_support or leave out columns with many values",
        )
        self._wanted, self._width = wanted, width
        self._bits = pack(codes, wanted, slots, n_words)

    def count(self, bodies: Tensor, advance: Callable[[float], None] = lambda share: None) -> Tensor:
        """(bodies, width): the rows of each class and of each group that hold all of a body's items."""
        lines = lines_of(bodies, self._wanted)
        counts = lines.new_zeros(len(lines), self._width)
        n_words = self._bits.shape[1]
        for start in range(0, n_words, BLOCK_WORDS):
            bits = self._bits[:, start : start + BLOCK_WORDS].contiguous()
            strata = self._word_strata[:, start : start + BLOCK_WORDS].T
            membership = torch.zeros(len(strata), self._width, dtype=torch.float32, device=bits.device)
            membership.scatter_(1, strata, 1.0)
            step = max((CPU_STEP_WORDS if bits.is_cpu else GPU_STEP_WORDS) // bits.shape[1], 1)
            for part, into in zip(lines.split(step), counts.split(step), strict=True):
                into += (popcount(intersect(bits, part)).float() @ membership).long()
                advance(len(part) * bits.shape[1] / n_words)
        return counts


def _arrange(strata: Tensor, width: int) -> tuple[Tensor, Tensor]:
    """Give each row a bit, starting a new word for each mix of class and groups; also return each word's strata."""
    cell = strata.new_zeros(strata.shape[1], dtype=torch.int64)
    for stratum in strata:
        _, cell, sizes = torch.unique(cell * width + stratum, return_inverse=True, return_counts=True)
    cell, order = cell.sort()
    padding = -sizes % WORD
    slots = torch.empty_like(order)
    slots[order] = torch.arange(len(order), device=order.device) + (padding.cumsum(0) - padding)[cell]
    first_rows = order[sizes.cumsum(0) - sizes]
    return slots, strata[:, first_rows].long().repeat_interleave((sizes + padding) // WORD, dim=1)

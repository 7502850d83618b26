"""Sets of rows as bits, 64 rows to an int64 word. Mining and voting both count with these."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

WORD = 64
CACHED_WORDS = 1 << 15
ANY = -1  # Pads a rule that is shorter than the longest; every row holds it.


def pack(codes: Iterable[Tensor], wanted: Tensor, slots: Tensor, n_words: int) -> Tensor:
    """The rows that hold each wanted item, as (wanted items + 1, n_words); the extra line, for ANY, holds every row.

    `codes` gives each column's item numbers, `wanted` is a mask over the item numbers, and `slots` each row's bit.
    """
    n_lines = int(wanted.sum())
    # Unwanted items land in the last line, which is overwritten below.
    starts = torch.where(wanted, wanted.cumsum(0) - 1, n_lines) * n_words
    word, bit = slots // WORD, 1 << (slots % WORD)
    bits = slots.new_zeros(n_lines + 1, n_words)
    for column in codes:
        bits.view(-1).scatter_add_(0, starts.index_select(0, column).add_(word), bit)
    bits[ANY] = slots.new_zeros(n_words).scatter_add_(0, word, bit)
    return bits


def lines_of(bodies: Tensor, wanted: Tensor) -> Tensor:
    """Item numbers as lines of the table that `pack` made."""
    return (pad(wanted, (0, 1), value=True).cumsum(0) - 1).take(bodies)


def intersect(bits: Tensor, lines: Tensor) -> Tensor:
    """For each row of `lines`, the bits that all of those lines share."""
    shared = bits.index_select(0, lines[:, 0])
    for position in range(1, lines.shape[1]):
        shared &= bits.index_select(0, lines[:, position])
    return shared


def unpack(words: Tensor) -> Tensor:
    """(n, words) as (n, 64 × words) of zeros and ones."""
    shifts = torch.arange(8, dtype=torch.uint8, device=words.device)
    return ((words.contiguous().view(torch.uint8).unsqueeze(-1) >> shifts) & 1).flatten(1)


def tally(words: Tensor) -> Tensor:
    """How many of the (n, words) sets hold each row, without unpacking them: three sets add to a sum and a carry."""
    if len(words) < 12:
        return unpack(words).sum(0, dtype=torch.uint8).int()
    carries = []
    while len(words) >= 3:
        third = len(words) // 3
        a, b, c = words[: 3 * third].split(third)
        odd = a ^ b
        carries.append((a & b).bitwise_or_(odd & c))
        words = torch.cat([odd.bitwise_xor_(c), words[3 * third :]])
    return unpack(words).sum(0, dtype=torch.uint8).int() + 2 * tally(torch.cat(carries))


def count_runs(bits: Tensor, lines: Tensor, weights: Tensor, starts: Tensor) -> Tensor:
    """(rows of `lines`, runs): the bits that those lines share, weighted by word, in runs that begin at `starts`."""
    x = intersect(bits, lines)
    # torch has no population count: add neighbouring bits, then pairs, then nibbles, then all eight bytes.
    x -= (x >> 1) & 0x5555555555555555
    x = (x & 0x3333333333333333) + ((x >> 2) & 0x3333333333333333)
    x = (x + (x >> 4)) & 0x0F0F0F0F0F0F0F0F
    totals = pad(((x * 0x0101010101010101) >> 56).mul_(weights).cumsum(1), (1, 0))
    return totals[:, starts].diff(append=totals[:, -1:])


def count_runs_on_cpu(bits: Tensor, lines: Tensor, weights: Tensor, starts: Tensor) -> Tensor:
    """`count_runs` with the processor's population count, in steps that fit its cache."""
    words, numbers, scale, runs = bits.numpy().view(np.uint64), lines.numpy(), weights.numpy(), starts.numpy()
    # Neighbouring sets often differ only in their last line, so the rest, their stem, is intersected once.
    stems = numbers[:, : max(numbers.shape[1] - 1, 1)]
    is_new = np.r_[True, (stems[1:] != stems[:-1]).any(1)]
    stems, stem_of = stems[is_new].T, is_new.cumsum() - 1
    counts = np.empty((len(numbers), len(runs)), dtype=np.int32)
    step = max(CACHED_WORDS // words.shape[1], 1)
    for at in range(0, len(numbers), step):
        part = stem_of[at : at + step]
        first, *others = stems[:, part[0] : part[-1] + 1]
        shared = words.take(first, axis=0)
        for other in others:
            shared &= words.take(other, axis=0)
        shared = shared.take(part - part[0], axis=0)
        shared &= words.take(numbers[at : at + step, -1], axis=0)
        np.add.reduceat(np.bitwise_count(shared) * scale, runs, axis=1, dtype=np.int32, out=counts[at : at + step])
    return torch.from_numpy(counts)

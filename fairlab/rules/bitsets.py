"""Sets of rows as bits, 64 rows to an int64 word. Mining and voting both count with these."""

import numpy as np
import torch
from torch import Tensor

WORD = 64
ANY = -1  # Pads a rule that is shorter than the longest; every row holds it.


def pack(codes: Tensor, wanted: Tensor, slots: Tensor, n_words: int) -> Tensor:
    """The rows that hold each wanted item, as (wanted items + 1, n_words); the extra line, for ANY, holds every row.

    `codes` is (columns, rows) of item numbers, `wanted` a mask over the item numbers, and `slots` each row's bit.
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
    return torch.where(bodies == ANY, int(wanted.sum()), (wanted.cumsum(0) - 1)[bodies])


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
        return unpack(words).sum(0)
    carries = []
    while len(words) >= 3:
        third = len(words) // 3
        a, b, c = words[: 3 * third].split(third)
        odd = a ^ b
        carries.append((a & b).bitwise_or_(odd & c))
        words = torch.cat([odd.bitwise_xor_(c), words[3 * third :]])
    return unpack(words).sum(0) + 2 * tally(torch.cat(carries))


def popcount(words: Tensor) -> Tensor:
    """The number of bits set in each word."""
    if words.is_cpu:
        return torch.from_numpy(np.bitwise_count(words.numpy().view(np.uint64)))
    return portable_popcount(words)


def portable_popcount(words: Tensor) -> Tensor:
    """`popcount` on any device: add neighbouring bits, then pairs, then nibbles, then all eight bytes."""
    x = words - ((words >> 1) & 0x5555555555555555)
    x = (x & 0x3333333333333333) + ((x >> 2) & 0x3333333333333333)
    x = (x + (x >> 4)) & 0x0F0F0F0F0F0F0F0F
    return (x * 0x0101010101010101) >> 56

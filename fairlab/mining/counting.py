"""Counting the rows that hold a set of items. Each item's rows are a bit set, 64 rows to an int64 word."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from fairlab._utils.resources import enforce

WORD = 64
BLOCK_WORDS, STEP_WORDS, CACHED_WORDS = 1 << 10, 1 << 24, 1 << 15
# Packing a line's rows again costs about as much as counting this many words.
_WORDS_WORTH_PACKING = 20_000
_BITS_OF_A_BYTE = np.uint8(1) << np.arange(8, dtype=np.uint8)[:, None]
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
    octets = words.contiguous().view(torch.uint8)
    if words.is_cpu:
        return torch.from_numpy(np.unpackbits(octets.numpy(), axis=1, bitorder="little"))
    return ((octets.unsqueeze(-1) >> torch.arange(8, dtype=torch.uint8, device=words.device)) & 1).flatten(1)


def tally(words: Tensor) -> Tensor:
    """How many of the (n, words) sets hold each row, without unpacking them: three sets add to a sum and a carry."""
    # Up to 255 sets are summed in bytes, which is the quicker way only while they are short.
    most, carries = 255 if words.shape[1] <= 16 else 11, []
    while len(words) > most:
        third = len(words) // 3
        a, b, c = words[: 3 * third].split(third)
        odd = a ^ b
        carries.append((a & b).bitwise_or_(odd & c))
        words = torch.cat([odd.bitwise_xor_(c), words[3 * third :]])
    ones = unpack(words).sum(0, dtype=torch.uint8).int()
    return ones + 2 * tally(torch.cat(carries)) if carries else ones


def device_counter(bits: Tensor, worth: Tensor) -> Callable[[Tensor], Tensor]:
    """A function from (sets, size) line numbers to (sets, counts) of whole numbers in floats, on any device.

    It counts the bits that each set's lines share, and each bit adds its word's row of `worth`, (words, counts).
    """

    def count(lines: Tensor) -> Tensor:
        x = intersect(bits, lines)
        # torch has no population count: add neighbouring bits, then pairs, then nibbles, then all eight bytes.
        x -= (x >> 1) & 0x5555555555555555
        x = (x & 0x3333333333333333) + ((x >> 2) & 0x3333333333333333)
        x = (x + (x >> 4)) & 0x0F0F0F0F0F0F0F0F
        # float64 holds every count exactly, whatever precision the user has set for float32 products.
        return ((x * 0x0101010101010101) >> 56).double() @ worth.double()

    return count


class CpuCounter:
    """`device_counter` for the CPU, with the processor's population count.

    A set can only hold rows of its rarest line. Where many sets share one, the other lines are packed again with those
    rows alone, which leaves a fraction of the words.
    """

    def __init__(self, bits: Tensor, worth: Tensor) -> None:
        sizes = np.bitwise_count(bits.numpy().view(np.uint64)).astype(np.int32)
        self._runs = np.flatnonzero(np.append(True, np.diff(worth.numpy(), axis=0).any(axis=1)))
        by_run = np.add.reduceat(sizes, self._runs, axis=1)
        order = (-(-by_run // WORD)).sum(axis=1).argsort(kind="stable")
        self._ranks, self._words, self._by_run = order.argsort(), bits.numpy().view(np.uint64)[order], by_run[order]
        self._saved = bits.shape[1] - (-(-self._by_run // WORD)).sum(axis=1)
        # float32 holds whole numbers up to 2²⁴.
        self._worth = worth.numpy().astype(np.float32 if WORD * worth.sum(0).max() <= 2**24 else np.float64)
        self._packed: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def __call__(self, lines: Tensor) -> Tensor:
        numbers = _sorted_columns(self._ranks.take(lines.numpy().T))
        # The sets of a rarest line that is worth packing come together, and all the others last.
        sizes, n_lines = np.bincount(numbers[0], minlength=len(self._words)), len(self._words)
        batches = np.where(sizes * self._saved >= _WORDS_WORTH_PACKING, np.arange(n_lines), n_lines)
        sets = batches.astype(np.min_scalar_type(n_lines)).take(numbers[0]).argsort(stable=True)
        numbers, start = numbers.take(sets, axis=1), 0
        counts = np.empty((len(sets), self._worth.shape[1]), self._worth.dtype)
        for line in np.flatnonzero(batches < n_lines).tolist():
            (words, worth), batch = self._within(line), slice(start, start := start + sizes[line])
            _count_in_steps(words, numbers[min(1, len(numbers) - 1) :, batch] - line // 8 * 8, worth, counts[batch])
        _count_in_steps(self._words, numbers[:, start:], self._worth, counts[start:])
        places = np.empty_like(sets)
        places[sets] = np.arange(len(sets))
        return torch.from_numpy(counts.take(places, axis=0))

    @cached_property
    def _octets(self) -> np.ndarray:
        """(lines / 8, slots + 1): each row's bits of eight lines in a byte. The last slot holds nothing."""
        words = np.pad(self._words, ((0, -len(self._words) % 8), (0, 1)))
        held = np.unpackbits(words.view(np.uint8), axis=1, bitorder="little").view(np.uint64)
        lanes = held.reshape(-1, 8, held.shape[1])
        lanes <<= np.arange(8, dtype=np.uint64)[:, None]
        return np.bitwise_or.reduce(lanes, axis=1).view(np.uint8)

    def _within(self, line: int) -> tuple[np.ndarray, np.ndarray]:
        """The lines from this one's octet on, over its rows only, and the worth of each of their words."""
        if line not in self._packed:
            (slots,) = np.unpackbits(self._words[line].view(np.uint8), bitorder="little").view(bool).nonzero()
            sizes = self._by_run[line]
            padding = -sizes % WORD
            source = np.full(len(slots) + padding.sum(), self._octets.shape[1] - 1)
            source[np.arange(len(slots)) + (padding.cumsum() - padding).repeat(sizes)] = slots
            held = self._octets[line // 8 :].take(source, axis=1)[:, None] & _BITS_OF_A_BYTE
            words = np.packbits(held, axis=2).view(np.uint64).reshape(8 * len(held), len(source) // WORD)
            self._packed[line] = words, self._worth[self._runs.repeat((sizes + padding) // WORD)]
        return self._packed[line]


def _sorted_columns(numbers: np.ndarray) -> np.ndarray:
    """Sort each column of a few rows, by exchanging neighbours in all columns at once."""
    for last in range(len(numbers) - 1, 0, -1):
        for above, below in pairwise(numbers[: last + 1]):
            above[:], below[:] = np.minimum(above, below), np.maximum(above, below)
    return numbers


def _count_in_steps(words: np.ndarray, lines: np.ndarray, scale: np.ndarray, counts: np.ndarray) -> None:
    """Fill in the `counts` of the sets in the columns of `lines`. Each step fits the processor's cache."""
    step = max(CACHED_WORDS // max(words.shape[1], 1), 1)
    for at in range(0, len(counts), step):
        first, *others = lines[:, at : at + step]
        shared = words.take(first, axis=0)
        for other in others:
            shared &= words.take(other, axis=0)
        np.matmul(np.bitwise_count(shared).astype(scale.dtype), scale, out=counts[at : at + step])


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
        numbers, rows, repeats = distinct([*strata, *codes])  # in the order of their strata
        if weights is not None:
            repeats = torch.zeros_like(repeats).index_add_(0, numbers, weights)
        holders = [(repeats & (1 << power)).nonzero()[:, 0] for power in range(int(repeats.max()).bit_length())]
        rows = rows[torch.cat(holders)]
        powers = torch.cat([torch.full_like(holder, power) for power, holder in enumerate(holders)])
        slots, word_bits = _arrange(torch.cat([strata.index_select(1, rows), powers[None]]))
        enforce(
            "matrix_mb",
            int(wanted.sum()) * len(word_bits) * 8 / 1e6,
            f"Indexing {int(wanted.sum()):,} column values over {codes.shape[1]:,} rows needs too much memory",
            "Raise min_support or leave out columns with many values",
        )
        self._wanted, self._width = wanted, width
        self._type = torch.int32 if repeats.sum() < 2**31 else torch.int64
        self._strata, self._weights = strata[:, rows[word_bits]].T, 1 << powers[word_bits]
        self._bits = pack((column.index_select(0, rows) for column in codes), wanted, slots, len(word_bits))
        # What the kernel has packed is kept from level to level only for a table of one block, so as to bound memory.
        self._only = self._kernel(slice(None)) if len(word_bits) <= BLOCK_WORDS else None

    def count(self, bodies: Tensor, advance: Callable[[float], None] = lambda share: None) -> Tensor:
        """(bodies, width): the rows of each class and of each group that hold all of a body's items."""
        lines = lines_of(bodies, self._wanted)
        counts, n_words = lines.new_zeros(len(lines), self._width, dtype=self._type), self._bits.shape[1]
        for start in range(0, n_words, BLOCK_WORDS):
            kernel = self._only or self._kernel(slice(start, start + BLOCK_WORDS))
            size = min(n_words - start, BLOCK_WORDS)
            step = max(STEP_WORDS // size, 1)
            for at in range(0, len(lines), step):
                part = lines[at : at + step]
                counts[at : at + step] += kernel(part).to(self._type)
                advance(len(part) * size / n_words)
        return counts

    def _kernel(self, block: slice) -> Callable[[Tensor], Tensor]:
        bits, strata = self._bits[:, block].contiguous(), self._strata[block]
        weights = self._weights[block, None].expand_as(strata)
        worth = strata.new_zeros(len(strata), self._width).scatter_(1, strata, weights)
        return (CpuCounter if bits.is_cpu else device_counter)(bits, worth)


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


def _arrange(keys: Tensor) -> tuple[Tensor, Tensor]:
    """A slot for each column of `keys`, in order, with a new word wherever they change; and a column from each word."""
    starts = pad(keys.diff().any(0), (1, 0), value=True).nonzero()[:, 0]
    sizes = starts.diff(append=starts.new_tensor([keys.shape[1]]))
    padding = -sizes % WORD
    slots = torch.arange(keys.shape[1], device=keys.device) + (padding.cumsum(0) - padding).repeat_interleave(sizes)
    return slots, starts.repeat_interleave((sizes + padding) // WORD)

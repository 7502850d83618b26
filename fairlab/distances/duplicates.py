"""Equal rows, so that a search handles each only once."""

from typing import NamedTuple

import torch
from torch import Tensor

_BLOCK_VALUES = 2**18


class Copies(NamedTuple):
    """Rows sorted into sets of equal ones. Set s is `members[starts[s] : starts[s] + counts[s]]`, in rising order."""

    members: Tensor
    starts: Tensor
    counts: Tensor
    set_of_row: Tensor

    def firsts(self) -> Tensor:
        return self.members[self.starts]


def find_copies(rows: Tensor) -> Copies:
    """Sort by a hash and compare neighbours, many times faster than `torch.unique(dim=0)`.

    A collision can split a set in two, which costs a little time; it cannot join different rows.
    """
    step = max(1, _BLOCK_VALUES // max(1, rows.shape[1]))
    multipliers = torch.randint(2**62, rows.shape[1:], generator=torch.Generator().manual_seed(0)).to(rows.device)
    keys, members = torch.cat([_hashes(part, 2 * multipliers + 1) for part in rows.split(step)]).sort(stable=True)
    opens = torch.ones_like(keys, dtype=torch.bool)
    for suspects in ((keys[1:] == keys[:-1]).nonzero()[:, 0] + 1).split(step):
        opens[suspects] = (rows[members[suspects]] != rows[members[suspects - 1]]).any(1)
    starts = opens.nonzero()[:, 0]
    set_of_row = torch.empty_like(members).scatter_(0, members, opens.cumsum(0) - 1)
    return Copies(members, starts, starts.diff(append=starts.new_tensor([len(rows)])), set_of_row)


def _hashes(rows: Tensor, multipliers: Tensor) -> Tensor:
    # Adding 0 turns −0 into 0. Round numbers differ only in their high bits, which a product alone would lose.
    bits = (rows.double() + 0.0).contiguous().view(torch.int64)
    return bits.bitwise_xor_(bits >> 32).mul_(multipliers).sum(1)

"""SHIM"""

import torch
from torch import Tensor

# A distance in some of the columns is a lower bound, and the few that vary most give nearly all of it.
_COLUMNS = 32
_SAMPLE = 1_000


class Boxes:
    """The leaves of a k-d tree. `members` lists the rows in each: at most `size`, and seldom under an eighth of it."""

    def __init__(self, rows: Tensor, size: int) -> None:
        self._columns = _spread(rows).argsort(descending=True)[:_COLUMNS]
        rows = rows[:, self._columns]
        self.members: list[Tensor] = []
        waiting = [torch.arange(len(rows), device=rows.device)]
        while waiting:
            members = waiting.pop()
            if len(members) <= size:
                self.members.append(members)
            else:
                waiting += [members[side] for side in _cut(rows[members], max(size // 8, len(members) // 32))]
        self._corners = [rows[members].aminmax(dim=0) for members in self.members]

    def squares_from(self, rows: Tensor) -> Tensor:
        """(boxes, rows) squared distances, each at most that from the row to any member of the box."""
        columns = rows.T[self._columns].contiguous()
        squares, gaps = rows.new_empty(len(self.members), len(rows)), torch.empty_like(columns)
        for box, (low, high) in enumerate(self._corners):
            torch.maximum(columns, low[:, None], out=gaps)
            torch.sum(torch.minimum(gaps, high[:, None], out=gaps).sub_(columns).square_(), 0, out=squares[box])
        return squares


def _spread(rows: Tensor) -> Tensor:
    # Not the variance, which a column with a few huge values would win while separating hardly anyone.
    sample = rows[:: max(1, len(rows) // _SAMPLE)]
    return (sample - sample.mean(0)).abs_().sum(0)


def _cut(rows: Tensor, least: int) -> tuple[Tensor, Tensor]:
    """Positions on each side of the widest column's mean, which parts the levels of a category cleanly."""
    values = rows[:, _spread(rows).argmax()] if rows.shape[1] else rows.new_zeros(len(rows))
    below = min(max(int((values <= values.mean()).sum()), least), len(rows) - least)
    order = values.argsort(stable=True)
    return order[:below], order[below:]

"""Rules out, in float32 and with its rounding allowed for, all but a few candidates for each row's neighbours."""

import torch
from torch import Tensor

from fairlab._utils.devices import product_type
from fairlab.distances.boxes import Boxes
from fairlab.distances.pairwise import GROUP, entries_within, group_minima, product_factors, typical_row

_BLOCK_ENTRIES = 2**23
_MOST_CANDIDATES = 2**22
_LEAST_BOX, _MOST_BOXES = 512, 256
# With fewer rows to ask for, or fewer to choose from for each neighbour, one box for all is quicker.
_MANY_ASKING, _MANY_A_NEIGHBOUR = 8_192, 1_500
# Coordinates are scaled to at most 1, so these lie above every real score and above what underflow can lose.
_PADDING, _UNDERFLOW = 1e30, 1e-30


class Sieve:
    """Scores that never exceed the squared distance d, and fall short of it by at most 2·error·(‖a‖² + ‖b‖²).

    As ‖b‖² ≤ 2‖a‖² + 2d, a row with score s has d ≤ (s + 6·error·‖a‖²) / (1 − 4·error). So any k scores bound the
    distance to the k-th neighbour, and no row with a score above that bound can be among the k nearest. The bound
    used is wider by error·(‖a‖² + d), which covers the rounding in the distance to a box.
    """

    def __init__(self, a: Tensor, b: Tensor, k: int) -> None:
        self._k, self._error = k, (a.shape[1] + 8) * torch.finfo(torch.float32).eps
        centre = typical_row(b)
        first = a - centre
        second = first if b is a else b - centre
        scale = max(float(torch.linalg.vector_norm(rows, torch.inf)) if rows.numel() else 0 for rows in (first, second))
        self._left, right = product_factors(first / (scale or 1), second / (scale or 1), product_type(), self._error)
        boxed = len(a) >= _MANY_ASKING and len(b) >= _MANY_A_NEIGHBOUR * k
        size = max(_LEAST_BOX, GROUP * k, len(b) // _MOST_BOXES) if boxed else len(b)
        self._boxes = Boxes(right[:, :-2], size)
        self._rights = [_in_whole_groups(right[members]) for members in self._boxes.members]
        widest = max(map(len, self._rights))
        self.step = max(GROUP, _BLOCK_ENTRIES // max(widest, _LEAST_BOX))
        self._scores = right.new_empty(min(self.step, len(a)) * widest)
        self._asking = torch.empty_like(self._left[: self.step])

    def candidates(self, part: slice) -> tuple[Tensor, Tensor] | None:
        """Pairs (row within the part, row of b) that include the k nearest of each of at most `step` rows.

        None if so many are nearly tied that fewer rows must be taken at once.
        """
        left = self._left[part]
        apart = self._boxes.squares_from(left[:, :-2] / -2)
        homes = apart.argmin(0)
        best, bounds = left.new_full((len(left), self._k), _PADDING), left.new_full((len(left),), _PADDING / 2)
        found, count = [], 0
        # Each row's nearest box comes first, for a bound that spares it most of the others.
        for at_home in (True, False):
            for box, right in enumerate(self._rights):
                (rows,) = (homes == box if at_home else (homes != box) & (apart[box] <= bounds)).nonzero(as_tuple=True)
                if not len(rows):
                    continue
                scores, minima = self._score(torch.index_select(left, 0, rows, out=self._asking[: len(rows)]), right)
                (near,) = (minima.amin(1) <= bounds[rows]).nonzero(as_tuple=True)
                changed = rows[near]
                coarse = at_home and len(right) < 4 * GROUP * self._k
                pool = torch.cat([best[changed], (scores if coarse else minima)[near]], dim=1)
                best[changed] = lowest = pool.topk(self._k, largest=False, sorted=False).values
                bounds[changed] = self._bound(lowest.amax(1), left[changed, -2])
                i, j = entries_within(scores, minima, bounds[rows])
                found.append((rows[i], self._boxes.members[box][j], scores[i, j]))
                count += len(i)
                if count > _MOST_CANDIDATES and len(left) > 1:
                    return None
        rows, columns, scores = map(torch.cat, zip(*found, strict=True))
        kept = scores <= bounds[rows]
        return rows[kept], columns[kept]

    def _score(self, left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
        """Scores and their group minima. The longer side lies along memory, where minima are taken many at a time."""
        space = self._scores[: len(left) * len(right)]
        if len(right) > 4 * len(left):
            scores = torch.mm(left, right.T, out=space.view(len(left), -1))
            return scores, group_minima(scores)
        scores = torch.mm(right, left.T, out=space.view(len(right), -1))
        return scores.T, scores.view(GROUP, -1, len(left)).amin(0).T

    def _bound(self, kth: Tensor, lengths: Tensor) -> Tensor:
        return ((kth + 7 * self._error * lengths) / (1 - 5 * self._error) + _UNDERFLOW).clamp(max=_PADDING / 2)


def _in_whole_groups(right: Tensor) -> Tensor:
    padding = right.new_zeros(-len(right) % GROUP, right.shape[1])
    padding[:, -1] = _PADDING
    return torch.cat([right, padding])

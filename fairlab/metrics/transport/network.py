"""One small network that gives the distribution of each column, given the columns before it.

It is a neural autoregressive distribution estimator: every level has a vector, and the hidden layer
for a column is the sum of the vectors of the levels before it. The protected attributes come first.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import torch
from torch import Tensor

from fairlab._utils.progress import task
from fairlab.stats.design import Floats

HIDDEN = 64
BATCH = 256
EPOCHS = 9
FEWEST_STEPS, MOST_STEPS = 100, 1_200
RATE = 0.02
# The precision of a normal prior on the network's vectors. It grows as people get few, since every dependence that is
# learned by accident moves someone for no reason. The offsets stay freer: groups may differ wholly in one column.
VECTOR_PRIOR, FEW_PEOPLE, OFFSET_PRIOR = 1.2, 8_000, 0.3


@dataclass(frozen=True, eq=False)
class Network:
    """Column c has the levels from `starts[c]` to `starts[c + 1]`, and the first `given` columns are not predicted.

    `inputs` and `outputs` hold a row for each level. `offsets` holds what each level of a given column adds to the
    logit of every level.
    """

    starts: list[int]
    given: int
    inputs: Tensor
    outputs: Tensor
    offsets: Tensor

    def groups(self, codes: Tensor) -> Tensor:
        """The given columns, shape (n, given), as one-hot rows."""
        places = codes + codes.new_tensor(self.starts[: self.given])
        return self.inputs.new_zeros(len(codes), self.starts[self.given]).scatter_(1, places, 1)

    def begin(self, groups: Tensor) -> Tensor:
        """The hidden layer of rows of which only the `groups` are known."""
        return groups @ self.inputs[: self.starts[self.given]]

    def learn(self, hidden: Tensor, column: int, levels: Tensor) -> None:
        """Add one more column to the hidden layer, in place. A level of -1 adds nothing."""
        vectors = torch.nn.functional.pad(self.inputs[slice(*self.starts[column : column + 2])], (0, 0, 1, 0))
        hidden += vectors.index_select(0, levels + 1)

    def predict(self, hidden: Tensor, groups: Tensor, column: int) -> Floats:
        """Each row's probabilities of the levels of `column`."""
        span = slice(*self.starts[column : column + 2])
        logits = (groups @ self.offsets[:, span]).addmm_(hidden.relu(), self.outputs[span].T)
        return logits.softmax(dim=1).cpu().numpy()

    @classmethod
    def fit(cls, levels: Tensor, mass: Floats, people: float, scores: list[Floats], given: int, seed: int) -> Self:
        """Maximise the likelihood of `levels`, shape (n, columns), whose rows weigh `mass` and stand for `people`.

        `scores` has a (levels, 2) array a column. Levels with like scores share what is learned of them.
        """
        random, device = np.random.default_rng(seed), levels.device
        starts = np.cumsum([0, *map(len, scores)]).tolist()
        levels = levels + levels.new_tensor(starts[:-1])
        shared = torch.block_diag(*(torch.from_numpy(part).float() for part in scores)).to(device)
        shared = shared[:, shared.any(dim=0)]
        size = sum(shared.shape)
        shapes = [((size, HIDDEN), 0.1), ((size, HIDDEN), 0.01), ((size, starts[given]), 0.0)]
        free = [torch.from_numpy(random.normal(0, spread, shape)).float().to(device) for shape, spread in shapes]
        totals = np.bincount(levels.cpu().numpy().ravel(), mass.repeat(levels.shape[1]), starts[-1])
        base = torch.from_numpy(np.log(totals / mass.sum() + 1e-30) / given).float().to(device)

        def spelled_out() -> list[Tensor]:
            inputs, outputs, offsets = (part[: len(shared)].addmm(shared, part[len(shared) :]) for part in free)
            return [inputs, outputs, offsets.T + base]

        steps = int(np.clip(EPOCHS * people / BATCH, FEWEST_STEPS, MOST_STEPS))
        priors = (VECTOR_PRIOR * (1 + FEW_PEOPLE / people),) * 2 + (OFFSET_PRIOR,)
        moments = [(torch.zeros_like(part), torch.zeros_like(part)) for part in free]
        with task("Learning the groups' distributions", steps) as advance:
            for step, batch in enumerate(_batches(mass, steps, random), start=1):
                slopes = cls(starts, given, *spelled_out())._slopes(levels[torch.from_numpy(batch).to(device)])
                rate = RATE * min(step / 10, 1) * (1 - (step - 1) / steps)
                for part, slope, moment, prior in zip(free, slopes, moments, priors, strict=True):
                    slope = torch.cat([slope, shared.T @ slope]).add_(part, alpha=prior / people)
                    _adam(part, slope, moment, rate, step)
                advance()
        return cls(starts, given, *(part.double() for part in spelled_out()))

    def _slopes(self, levels: Tensor) -> list[Tensor]:
        """The gradient of the mean negative log likelihood, a row for each level.

        It is written out because autograd spends longer on a loop of small products than the products take.
        """
        given, count, earlier = self.given, len(levels), levels.T[:-1].flatten()
        sums = self.inputs.index_select(0, earlier).view(-1, count, HIDDEN)
        for before, layer in pairwise(sums):
            layer += before
        hidden, sizes = sums[given - 1 :].relu_(), np.diff(self.starts[given - 1 :]).tolist()
        sizes[0] = self.starts[given]
        groups = sums.new_zeros(count, sizes[0]).scatter_(1, levels[:, :given], 1)
        errors, outputs, back = self.offsets.T @ groups.T, torch.zeros_like(self.outputs), torch.zeros_like(sums)
        errors[: sizes[0]] = 0
        columns = list(zip(hidden, *(part.split(sizes)[1:] for part in (errors, self.outputs)), strict=True))
        for layer, error, weights in columns:
            error.copy_(error.addmm_(weights, layer.T).clamp_(-30, 30).softmax(dim=0))
        errors.scatter_add_(0, levels.T[given:], errors.new_full(levels.T[given:].shape, -1)).div_(count)
        for (layer, error, weights), slope, blame in zip(
            columns, outputs.split(sizes)[1:], back[given - 1 :], strict=True
        ):
            torch.mm(error, layer, out=slope)
            torch.mm(error.T, weights, out=blame)
        back[given - 1 :] *= hidden.sign_()
        for after, blame in pairwise(back.unbind()[::-1]):
            blame += after
        return [torch.zeros_like(self.inputs).index_add_(0, earlier, back.flatten(0, 1)), outputs, errors @ groups]


def _batches(mass: Floats, steps: int, random: np.random.Generator) -> np.ndarray:
    """Rows drawn in proportion to their mass, at even spaces so that no row is seen much more than its share."""
    marks = (np.arange(steps * BATCH) + 0.5) / (steps * BATCH)
    return random.permutation(np.searchsorted(mass.cumsum() / mass.sum(), marks)).reshape(steps, BATCH)


def _adam(part: Tensor, slope: Tensor, moments: tuple[Tensor, Tensor], rate: float, step: int) -> None:
    # torch.optim loads torch's compiler at its first use, which takes longer than this whole fit.
    mean, square = moments[0].lerp_(slope, 0.1), moments[1].lerp_(slope.square(), 0.01)
    part.addcdiv_(mean, square.sqrt().add_(1e-6), value=-rate * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step))

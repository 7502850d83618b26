"""A loss term that keeps a network's output steady between people whom a fair metric calls alike."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from fairlab._utils.arguments import finite_number, whole_number
from fairlab.distances.base import RowDistance
from fairlab.errors import InputError
from fairlab.metrics.metric import Form, Metric
from fairlab.models.adapter import evaluation_mode


class FairPenalty(torch.nn.Module):
    """The squared change of a network's output between each row and the alike row that changes it most.

    Write the metric as (x − y) Σ (x − y)ᵀ, with Σ scaled to a mean eigenvalue of 1. The rows alike to x are the
    x + Su with ‖u‖ = 1, where S = (I / reach² + Σ / radius²)^(−1/2): far along what the metric ignores, and near along
    the rest. One gradient step of random sign chooses u, so the term costs two more passes through the network.

    It makes alike people's scores alike. It does not make groups' rates equal.

    Parameters
    ----------
    distance : Metric or a module of fairlab.distances
        A fitted linear metric. The network must take the same coordinates, which `Metric.encode` gives.
    weight : float, default 40
        What the term is multiplied by.
    reach : float, default 1
        How far a row moves along a direction that the metric ignores.
    radius : float, default 0.015
        How far it moves along a direction of average weight.
    seed : int, default 0
        For the signs of the steps. No global random state is read or changed.

    Examples
    --------
    >>> import torch
    >>> from fairlab import FairPenalty, distances
    >>> penalty = FairPenalty(distances.ProtectedEuclideanDistance().fit([0], 2), weight=1)
    >>> batch = torch.ones(4, 2)
    >>> [round(penalty(lambda rows: rows[:, column], batch).item(), 2) for column in (0, 1)]
    [1.0, 0.0]
    """

    def __init__(
        self,
        distance: Metric | RowDistance,
        weight: float = 40.0,
        *,
        reach: float = 1.0,
        radius: float = 0.015,
        seed: int = 0,
    ) -> None:
        super().__init__()
        self.distance = _linear(distance)
        self.weight, self.reach = finite_number("weight", weight), finite_number("reach", reach)
        self.radius = finite_number("radius", radius)
        if self.weight < 0:
            raise InputError(f"weight must be at least 0, not {weight!r}.")
        if not 0 < self.radius <= self.reach:
            raise InputError(f"radius must be above 0 and at most reach, which is {reach!r}, not {radius!r}.")
        self._random = np.random.default_rng(whole_number(seed, "seed", 0))
        self._stretch: Tensor | None = None

    def forward(self, network: Callable[[Tensor], Tensor], batch: Tensor) -> Tensor:
        """The term to add to the loss: a scalar that is differentiable in the network's parameters.

        `network` maps a `batch` of encoded rows, (rows, coordinates), to scores, best to logits. Evaluation mode
        keeps dropout from being charged as unfairness, and batch norms from learning from the moved rows.
        """
        if not (torch.is_tensor(batch) and batch.is_floating_point() and batch.ndim == 2 and len(batch)):
            raise InputError("The batch must be a float tensor of one or more rows, such as metric.encode(rows).")
        stretch, wanted = self._stretch_for(batch), torch.is_grad_enabled()
        with evaluation_mode(network):
            # The step needs a gradient even where the caller, as in a validation loop, wants none.
            with torch.inference_mode(False), torch.enable_grad():
                rows = batch.detach().clone().requires_grad_()
                before = network(rows).reshape(len(rows), -1)
                if not before.requires_grad:
                    raise InputError("The network's output has no gradient. Give its logits, not its decisions.")
                signs = torch.from_numpy(2 * self._random.integers(2, size=before.shape) - 1).to(before)
                (slope,) = torch.autograd.grad(before, rows, signs, retain_graph=wanted, materialize_grads=True)
            step = torch.nn.functional.normalize(slope @ stretch, dim=1, eps=torch.finfo(slope.dtype).tiny) @ stretch
            after = network(batch.detach() + step).reshape(len(rows), -1)
        return self.weight * (after - before).square().sum(dim=1).mean()

    def _stretch_for(self, batch: Tensor) -> Tensor:
        """S, worked out at the first batch, because a Euclidean metric has no width of its own."""
        width = batch.shape[1]
        if (fitted := self.distance.width()) not in (None, width):
            raise InputError(f"The batch has {width} columns, but the metric takes {fitted}. Use metric.encode(rows).")
        if self._stretch is None or len(self._stretch) != width:
            weights, directions = Form(self.distance, width, batch.device).spectrum
            weights = weights / weights.mean().clamp(min=torch.finfo(weights.dtype).tiny)
            self._stretch = directions * (self.reach**-2 + weights / self.radius**2).rsqrt() @ directions.T
        self._stretch = self._stretch.to(batch)
        return self._stretch


def _linear(given: Metric | RowDistance) -> RowDistance:
    distance = given.distance if isinstance(given, Metric) else given
    moving = given.name if isinstance(given, Metric) and not given.is_linear else getattr(given, "last_step_of", None)
    if moving or not isinstance(distance, RowDistance):
        name = moving or type(given).__name__
        raise InputError(
            f"FairPenalty needs a linear metric between rows, and {name} is not one. "
            "Fit one such as 'logistic', or pass a module of fairlab.distances."
        )
    return distance

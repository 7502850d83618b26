"""Square roots of a metric's matrix Σ."""

from typing import NamedTuple

import torch
from torch import Tensor


class Roots(NamedTuple):
    """Σ = positive² − negative², in float64. A vector stands for a diagonal matrix; `negative` is None if Σ ⪰ 0."""

    positive: Tensor
    negative: Tensor | None


def square_roots(sigma: Tensor) -> Roots:
    """The symmetric roots, so that a transformed coordinate keeps its meaning and an ignored one is exactly 0."""
    noise = torch.finfo(torch.promote_types(sigma.dtype, torch.float32)).eps * (4 + len(sigma) ** 0.5)
    # A quadratic form sees only the symmetric part.
    sigma = (sigma.double() + sigma.double().T) / 2
    diagonal = sigma.diagonal()
    if (diagonal >= 0).all() and torch.equal(sigma, diagonal.diag()):
        return Roots(diagonal.sqrt(), None)
    # A projection is its own root. Its trace is that of its square, which spares the product for most other matrices.
    if abs(diagonal.sum() - sigma.square().sum()) < 1e-9 and (sigma @ sigma - sigma).abs().max() < 1e-13:
        return Roots(sigma, None)
    root = _root_by_correlations(sigma, noise)
    if root is not None:
        return Roots(root, None)
    values, vectors = torch.linalg.eigh(sigma)
    # A float64 matrix has often been through float32 on its way here.
    indefinite = values[0] < -max(noise, 1e-6) * values.abs().max()
    values = values * (values.abs() > noise * values.abs().max())
    positive, negative = ((vectors * part.clamp(min=0).sqrt()) @ vectors.T for part in (values, -values))
    return Roots(positive, negative if indefinite else None)


def _root_by_correlations(sigma: Tensor, noise: float) -> Tensor | None:
    """The root of a clearly semidefinite Σ, else None.

    Scaling to a unit diagonal first tells rounding noise from the tiny weight of a column with large units.
    """
    live = sigma.diagonal() > 0
    if sigma[~live].any():
        return None
    scale = sigma.diagonal()[live].sqrt()
    even = bool(scale.max() < 10 * scale.min())
    scale = scale.max().expand_as(scale) if even else scale
    values, vectors = torch.linalg.eigh(sigma[live][:, live] / scale / scale[:, None])
    if values[0] < -noise * values[-1]:
        return None
    kept = values > max(noise, -2 * float(values[0]))
    factor = scale[:, None] * vectors[:, kept] * values[kept].sqrt()
    # Under one scale the eigenvectors are Σ's own, which spares the dearest step.
    turn = vectors[:, kept] if even else torch.matmul(*torch.linalg.svd(factor, full_matrices=False)[::2])
    root = torch.zeros_like(sigma)
    root[live[:, None] & live] = (factor @ turn.T).flatten()
    return root

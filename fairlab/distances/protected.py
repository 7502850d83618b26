"""Sensitive subspaces learned from protected attributes."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression, Ridge
from torch import Tensor

from fairlab.distances.subspace import SubspaceDistance
from fairlab.distances.tensors import as_numbers, column_positions, finite_matrix, float_type
from fairlab.errors import FairlabWarning, InputError
from fairlab.progress import task

_MOST_LEVELS = 20

Attribute = tuple[Tensor, bool]
"""A protected attribute's values, and whether they are continuous."""


class _AttributeSubspace(SubspaceDistance):
    def fit(
        self,
        data_X: Tensor,
        data_SensitiveAttrs: Tensor | None = None,
        protected_idxs: Iterable[int] | None = None,
        keep_protected_idxs: bool = True,
        autoinfer_device: bool = True,
        *,
        continuous: Sequence[bool] | None = None,
    ) -> Self:
        """Learn the directions of `data_X`, shape (n, d), that go with the protected attributes.

        Give the attributes either as `data_SensitiveAttrs`, (n,) or (n, p), or as `protected_idxs`, positions of
        columns of `data_X`. In the second case directions are learned from the unprotected columns. With
        `keep_protected_idxs` the metric takes all d columns and ignores the protected ones too; without, it takes
        only the others.

        `continuous` says, for each attribute, whether it is a quantity rather than a code for groups. Left out, an
        attribute is a code if it has two values, or up to 20 that are whole numbers. The metric stays on the data's
        device, or with `autoinfer_device=False` on the CPU.
        """
        data = finite_matrix(data_X, "data_X")
        width = data.shape[1]
        if data_SensitiveAttrs is not None and protected_idxs is None:
            protected, values = [], _attribute_matrix(data_SensitiveAttrs, len(data)).to(data.device)
        elif protected_idxs is not None and data_SensitiveAttrs is None:
            protected = column_positions(protected_idxs, width, "protected_idxs")
            if not 0 < len(protected) < width:
                raise InputError("protected_idxs must name at least one column and leave at least one other.")
            values = data[:, protected]
        else:
            raise InputError("Give exactly one of data_SensitiveAttrs and protected_idxs.")
        others = sorted(set(range(width)) - set(protected))
        basis = self._learn(data[:, others].double(), _attributes(values.double(), continuous))
        if keep_protected_idxs:
            axes = torch.eye(width, dtype=basis.dtype, device=basis.device)
            basis = torch.cat([axes[:, others] @ basis, axes[:, protected]], dim=1)
        return self._span(basis, data.device if autoinfer_device else "cpu", float_type(data))

    def _learn(self, features: Tensor, attributes: list[Attribute]) -> Tensor:
        """The directions, as the columns of a float64 matrix."""
        raise NotImplementedError


class LogisticRegSensitiveSubspace(_AttributeSubspace):
    """Projects out the coefficients of linear models that predict the protected attributes.

    Two groups take a logistic regression, k groups a softmax regression (k − 1 directions), and a continuous attribute
    a ridge regression. `logistic_regression_models` holds the scikit-learn models, one an attribute; `state_dict` does
    not. Other directions may still reveal the attribute: see `MeanDifferenceSubspace`.
    """

    def __init__(self) -> None:
        super().__init__()
        self.logistic_regression_models: list[LogisticRegression | Ridge] = []

    def _learn(self, features: Tensor, attributes: list[Attribute]) -> Tensor:
        rows = features.cpu().numpy()
        centre, scale = rows.mean(0), _column_scales(rows)
        rows = (rows - centre) / scale
        models, directions = [], []
        with task("Predicting the protected attributes", len(attributes)) as advance:
            for values, continuous in attributes:
                model = _fit_model(rows, values.cpu().numpy(), continuous)
                # Back in the caller's units, so that the model predicts from the columns as given.
                model.coef_ = model.coef_ / scale
                model.intercept_ = model.intercept_ - model.coef_ @ centre
                weights = np.atleast_2d(model.coef_)
                # A softmax is unchanged by a shift common to all groups, so only contrasts mean anything.
                directions.append(weights if len(weights) == 1 else weights[1:] - weights[0])
                models.append(model)
                advance()
        self.logistic_regression_models = models
        return torch.from_numpy(np.concatenate(directions).T).to(features.device)


class MeanDifferenceSubspace(_AttributeSubspace):
    """Projects out the differences between group means; for a continuous attribute, its covariance with the columns.

    Afterwards the groups' means coincide on the fitted rows, so no linear model predicts the attribute better than a
    constant. A nonlinear model still may.
    """

    def _learn(self, features: Tensor, attributes: list[Attribute]) -> Tensor:
        centred = features - features.mean(0)
        directions = []
        for values, continuous in attributes:
            if continuous:
                deviations = values - values.mean()
                directions.append((deviations @ centred / len(values))[None] / (deviations.std(correction=0) or 1))
            else:
                _, group, sizes = values.unique(return_inverse=True, return_counts=True)
                means = centred.new_zeros(len(sizes), centred.shape[1]).index_add_(0, group, centred) / sizes[:, None]
                directions.append(means[1:] - means[0])
        found = torch.cat(directions)
        # Means that agree but for rounding point nowhere in particular.
        return (found * (found.abs() > 1e-13 * features.abs().amax(0))).T


def _attribute_matrix(values: Tensor, rows: int) -> Tensor:
    given = as_numbers(values, "data_SensitiveAttrs")
    matrix = finite_matrix(given[:, None] if given.ndim == 1 else given, "data_SensitiveAttrs")
    if len(matrix) != rows:
        raise InputError(f"data_X has {rows:,} rows and data_SensitiveAttrs {len(matrix):,}. Give one for each row.")
    return matrix


def _attributes(matrix: Tensor, continuous: Sequence[bool] | None) -> list[Attribute]:
    if continuous is not None and np.shape(continuous) != (matrix.shape[1],):
        raise InputError(f"continuous must list True or False for each of the {matrix.shape[1]} protected attributes.")
    attributes = []
    for position, values in enumerate(matrix.T):
        levels = values.unique()
        if len(levels) == 1:
            warnings.warn(
                f"Protected attribute {position} has one value only, so no direction is learned for it.",
                FairlabWarning,
                stacklevel=3,
            )
            attributes.append((torch.zeros_like(values), True))
            continue
        coded = len(levels) == 2 or (len(levels) <= _MOST_LEVELS and torch.equal(levels, levels.round()))
        attributes.append((values, not coded if continuous is None else bool(continuous[position])))
    return attributes


def _column_scales(rows: np.ndarray) -> np.ndarray:
    """Scales that free the penalty from units: the range of a two-valued column, else the standard deviation.

    Standardising a rare indicator would all but lift its penalty, and its noisy coefficient would lead the direction.
    """
    low, high = rows.min(0), rows.max(0)
    two_valued = ((rows == low) | (rows == high)).all(0)
    return np.where(low == high, np.inf, np.where(two_valued, high - low, rows.std(0)))


def _fit_model(rows: np.ndarray, values: np.ndarray, continuous: bool) -> LogisticRegression | Ridge:
    if continuous:
        return Ridge().fit(rows, values)
    levels, codes = np.unique(values, return_inverse=True)
    # scikit-learn refuses fractions as classes, which a standardised indicator has.
    model = LogisticRegression(max_iter=1_000).fit(rows, codes)
    model.classes_ = levels
    return model

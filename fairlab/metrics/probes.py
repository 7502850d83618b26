"""How well a label can be predicted from coordinates, on rows that the predictor has not seen."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score

from fairlab.stats.design import Design, Floats
from fairlab.stats.estimates import MIN_ROWS, Z95

# Trees are grown for every group, so smaller groups than these are pooled and not scored.
MOST_GROUPS = 6
# An AUC needs this many of each kind, whatever the total.
MIN_OF_A_KIND = 5
TREES = {"learning_rate": 0.2, "max_iter": 30, "max_leaf_nodes": 15, "l2_regularization": 1, "early_stopping": False}
# A probe with nothing to go on answers a constant plus rounding error, which must not be ranked.
DECIMALS = 10

# For each group: which held-out rows are in it, and the probe's scores for that.
Predictions = tuple[list[NDArray[np.bool_]], list[Floats]]


class Score(NamedTuple):
    """An AUC with its 95% interval, all NaN when there is not enough data, and the rows or pairs behind it."""

    auc: float
    low: float
    high: float
    rows: int


def mean_auc(truths: list[NDArray[np.bool_]], scores: list[Floats], rows: int, design: Design | None = None) -> Score:
    """The mean AUC of several scores. Hanley and McNeil's errors are averaged, which errs on the wide side."""
    areas, errors, design = [], [], design or Design()
    for truth, score in zip(truths, scores, strict=True):
        yes, no = int(truth.sum()), int((~truth).sum())
        if rows >= MIN_ROWS and min(yes, no) >= MIN_OF_A_KIND:
            areas.append(roc_auc_score(truth, score, sample_weight=design.weights))
            # Half a mistake is allowed for, or a perfect score on a few cases would have no error at all.
            slack = 0.5 / min(yes, no)
            a = np.clip(areas[-1], slack, 1 - slack)
            spread = a * (1 - a) + (yes - 1) * (a / (2 - a) - a**2) + (no - 1) * (2 * a**2 / (1 + a) - a**2)
            errors.append(np.sqrt(spread / (yes * no) * _design_effect(truth, score, design)))
    if not areas:
        return Score(np.nan, np.nan, np.nan, rows)
    auc, margin = float(np.mean(areas)), Z95 * float(np.mean(errors))
    return Score(auc, max(auc - margin, 0.0), min(auc + margin, 1.0), rows)


def _design_effect(truth: NDArray[np.bool_], score: Floats, design: Design) -> float:
    """How many times weights and clusters multiply the variance of an AUC, by DeLong's parts. At least 1."""
    if design.simple:
        return 1.0
    parts, ranks, mass = np.zeros((len(truth), 2)), rankdata(score), design.mass(len(truth))
    for side, sign in ((truth, 1), (~truth, -1)):
        beaten = sign * (ranks[side] - rankdata(score[side])) / (~side).sum()
        shares = np.column_stack([mass[side] / mass[side].sum(), np.full(side.sum(), 1 / side.sum())])
        parts[side] = shares * (beaten[:, None] - beaten @ shares)
    return float(np.maximum(design.variance(parts[:, 0]) / ((parts[:, 1] ** 2).sum() or np.inf), 1))


def scored_groups(labels: NDArray[np.integer], seen: int) -> list[int]:
    """The largest groups that have enough rows both among the first `seen` and among the rest."""
    size = labels.max() + 1
    training, held_out = (np.bincount(part, minlength=size) for part in (labels[:seen], labels[seen:]))
    largest = np.argsort(-training, kind="stable")[:MOST_GROUPS]
    enough = [int(group) for group in largest if training[group] >= MIN_ROWS and held_out[group] >= MIN_OF_A_KIND]
    # With one such group, everyone else must be enough to tell it from.
    return enough if len(enough) > 1 or seen - training[enough].sum() >= MIN_ROWS else []


def predictions(
    kind: str, coordinates: Floats, target: NDArray[Any], seen: int, seed: int, mass: Floats | None = None
) -> Predictions:
    """Train a "linear" or a "trees" probe on the first `seen` rows, and give its answers on the rest.

    Whole numbers are groups, each told from the others, the largest first. Floats are a quantity, predicted by
    regression and scored on telling those above its mean from those below. The coordinates are not rescaled, so the
    linear probe's penalty makes it pay more for a direction that the metric has shrunk.
    """
    quantity = target.dtype.kind == "f"
    groups = [] if quantity else scored_groups(target, seen)
    if min(seen, len(target) - seen) < MIN_ROWS if quantity else not groups:
        return [], []
    labels = target if quantity else np.where(np.isin(target, groups), target, -1)
    rows = (coordinates - coordinates[:seen].mean(axis=0)).astype(np.float32)
    if kind == "linear":
        model = Ridge() if quantity else LogisticRegression(max_iter=2_000)
    else:
        model = (HistGradientBoostingRegressor if quantity else HistGradientBoostingClassifier)(
            **TREES, random_state=seed
        )
    model.fit(rows[:seen], labels[:seen], None if mass is None or not np.ptp(mass) else mass[:seen])
    if quantity:
        return [target[seen:] > target.mean()], [model.predict(rows[seen:]).round(DECIMALS)]
    predicted = dict(zip(model.classes_, model.predict_proba(rows[seen:]).round(DECIMALS).T, strict=True))
    return [labels[seen:] == group for group in groups], [predicted[group] for group in groups]

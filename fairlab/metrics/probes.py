"""How well a label can be predicted from coordinates, on rows that the predictor has not seen."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge

from fairlab.stats.design import Design, Floats
from fairlab.stats.estimates import MIN_ROWS, Z95
from fairlab.stats.ranks import group_aucs

# Trees are grown for every group, so smaller groups than these are pooled and not scored.
MOST_GROUPS = 6
# An AUC needs this many of each kind, whatever the total.
MIN_OF_A_KIND = 5
TREES = {"learning_rate": 0.3, "max_iter": 20, "l2_regularization": 1, "early_stopping": False}
ROWS_A_LEAF, FEWEST_LEAVES, MOST_LEAVES = 500, 8, 15
# Of more coordinates than WIDE, trees read only the most promising: so many by each of three measures.
WIDE, PROMISING = 128, 32
# A probe with nothing to go on answers a constant plus rounding error, which must not be ranked.
DECIMALS = 5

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
            area, widening = _area(truth, score, design)
            areas.append(area)
            # Half a mistake is allowed for, or a perfect score on a few cases would have no error at all.
            slack = 0.5 / min(yes, no)
            a = np.clip(area, slack, 1 - slack)
            spread = a * (1 - a) + (yes - 1) * (a / (2 - a) - a**2) + (no - 1) * (2 * a**2 / (1 + a) - a**2)
            errors.append(widening * np.sqrt(spread / (yes * no)))
    if not areas:
        return Score(np.nan, np.nan, np.nan, rows)
    auc, margin = float(np.mean(areas)), Z95 * float(np.mean(errors))
    return Score(auc, max(auc - margin, 0.0), min(auc + margin, 1.0), rows)


def _area(truth: NDArray[np.bool_], score: Floats, design: Design) -> tuple[float, float]:
    """The AUC, and how many times weights and clusters multiply its error: at least once."""
    everyone = np.zeros(len(truth), dtype=np.intp)
    found = group_aucs(score, truth, everyone, 1, design)
    plain = found if design.simple else group_aucs(score, truth, everyone, 1, Design())
    return float(found.value[0]), float(np.maximum(found.error / plain.error, 1)[0])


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
    rows = np.subtract(coordinates, coordinates[:seen].mean(axis=0), out=np.empty(coordinates.shape, np.float32))
    if kind == "linear":
        model = Ridge() if quantity else LogisticRegression(max_iter=2_000, tol=1e-3)
    else:
        wide, leaves = rows.shape[1] > WIDE, int(np.clip(seen // ROWS_A_LEAF, FEWEST_LEAVES, MOST_LEAVES))
        if wide:
            rows = rows[:, _promising(rows[:seen], labels[:seen] > target.mean() if quantity else labels[:seen])]
        trees = HistGradientBoostingRegressor if quantity else HistGradientBoostingClassifier
        model = trees(**TREES, max_leaf_nodes=leaves, max_bins=32 if wide else 255, random_state=seed)
    model.fit(rows[:seen], labels[:seen], None if mass is None or not np.ptp(mass) else mass[:seen])
    if quantity:
        return [target[seen:] > target.mean()], [model.predict(rows[seen:]).round(DECIMALS)]
    predicted = dict(zip(model.classes_, model.predict_proba(rows[seen:]).round(DECIMALS).T, strict=True))
    return [labels[seen:] == group for group in groups], [predicted[group] for group in groups]


def _promising(rows: NDArray[np.float32], labels: NDArray[Any]) -> NDArray[np.intp]:
    """The centred coordinates that vary most, and those whose value or whose side of the median goes with a label."""
    members = (labels == np.unique(labels)[:, None]).astype(np.float32)
    members = (members - members.mean(axis=1, keepdims=True)) / (members.std(axis=1, keepdims=True) + 1e-9)
    sides = (rows > np.median(rows[:500], axis=0)).astype(np.float32)
    variances, shares = np.einsum("ij,ij->j", rows, rows), sides.mean(axis=0)
    by_value, by_side = (np.square(members @ part).sum(axis=0) for part in (rows, sides))
    measures = np.array([variances, by_value / (variances + 1e-9), by_side / (shares * (1 - shares) + 1e-9)])
    return np.unique(np.argsort(-measures, axis=1)[:, :PROMISING])

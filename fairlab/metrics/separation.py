"""Whether the groups can still be told apart once a metric has placed them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logit

from fairlab._utils.frames import listing
from fairlab._utils.progress import task
from fairlab.errors import InputError
from fairlab.metrics.metric import Metric
from fairlab.metrics.pairs.collection import Pairs
from fairlab.metrics.probes import Score
from fairlab.metrics.registry import metric_title
from fairlab.metrics.training import is_continuous
from fairlab.metrics.trial import Trial
from fairlab.stats.estimates import NOT_ENOUGH

# Below this AUC a probe is little better than guessing.
FAINT = 0.6
# A probability of exactly 0 or 1 has no log-odds.
_SURE = 1e-7
_BEFORE = {"euclidean": "Every column", "protected_euclidean": "Protected columns dropped"}


@dataclass(frozen=True, eq=False)
class Separation:
    """What `group_separation` returns.

    Attributes
    ----------
    scores : DataFrame
        The held-out `auc`, its 95% interval from `low` to `high`, and the `rows` behind it; NaN is not enough data.
        Its rows are a linear probe with every column, with the protected columns dropped and under the metric, and
        last boosted trees under the metric. With more than two groups, an AUC is the mean of each against the rest.
    places : DataFrame
        By held-out row id, a column for each row of `scores`: how far that probe puts the person `towards` one side.
    groups : Series
        Each held-out person's group.
    weights : Series
        Each held-out person's sampling weight, or 1.
    towards : str
        The group whose log-odds `places` holds: the reference, or the largest if that is too small. For a number
        that is not cut into groups, its high end.
    summary : str
        The answer, by the stronger of the two probes under the metric.
    cautions : list of str

    Examples
    --------
    >>> import fairlab
    >>> found = fairlab.group_separation(fairlab.fit_metric(*fairlab.load_example("german")), "age")
    >>> list(found.scores.index)
    ['Every column', 'Protected Euclidean', 'Protected Euclidean, to boosted trees']
    """

    scores: pd.DataFrame
    places: pd.DataFrame
    groups: pd.Series
    weights: pd.Series
    towards: str
    summary: str
    cautions: list[str]


def group_separation(metric: Metric, attribute: str, sample: int = 20_000) -> Separation:
    """Place held-out people along the direction that best tells their groups apart, before and after a metric.

    The probes, rows and figures are those of `check_metrics`, so the metric is fitted afresh without the held-out
    rows. A probe shows the least that leaks: a stronger one may find more.

    Parameters
    ----------
    metric : Metric
        From `fit_metric`. The people are those of its table.
    attribute : str
        A protected attribute.
    sample : int
        At most this many rows are used, and 30% of them held out.

    Returns
    -------
    Separation

    Examples
    --------
    >>> import fairlab
    >>> metric = fairlab.fit_metric(*fairlab.load_example("german"), "mean_difference")
    >>> auc = fairlab.group_separation(metric, "age").scores["auc"]
    >>> bool(auc["Mean difference"] < auc["Protected columns dropped"] < auc["Every column"])
    True
    """
    spec, title = metric.dataset.spec, metric_title(metric.name)
    if attribute not in spec.protected:
        fix = f"Choose from {listing(spec.protected)}" if spec.protected else "Protect a column first"
        raise InputError(f"{attribute!r} is not a protected attribute, so it has no groups to hide. {fix}.")
    trial = Trial(metric.dataset, Pairs(metric.pairs), sample, metric.device)
    groups = trial.sample.groups(attribute).iloc[trial.seen :]
    continuous, reference = is_continuous(trial.sample, attribute), metric.dataset.reference(attribute)
    towards = f"a higher {attribute}" if continuous else ""

    before = list(_BEFORE)[: list(_BEFORE).index(metric.name)] if metric.name in _BEFORE else _BEFORE
    views = {_BEFORE[name]: metric.settings.sibling(name) for name in before} | {title: metric.settings}
    scores, places = {}, pd.DataFrame(index=groups.index)
    with task("Telling the groups apart", len(views) + 1) as advance:
        for view, settings in views.items():
            coordinates = trial.coordinates(trial.fit(settings))
            probes = {view: "linear"} | ({f"{view}, to boosted trees": "trees"} if view == title else {})
            for label, kind in probes.items():
                truths, guesses = trial.predictions(kind, coordinates, attribute)
                scores[label] = trial.score((truths, guesses))
                if guesses and continuous:
                    places[label] = guesses[0]
                elif guesses:
                    by_group = {str(groups[truth].iloc[0]): guess for truth, guess in zip(truths, guesses, strict=True)}
                    towards = reference if reference in by_group else next(iter(by_group))
                    places[label] = logit(by_group[towards].astype(float).clip(_SURE, 1 - _SURE))
                advance()
    table = pd.DataFrame(scores.values(), list(scores))
    summary = _answer(title, attribute, *list(scores.values())[-2:])
    weights = pd.Series(trial.sample.design.mass(len(trial.sample))[trial.seen :], groups.index)
    cautions = trial.unscored(attribute)
    return Separation(table, places.reindex(columns=table.index), groups, weights, towards, summary, cautions)


def _answer(title: str, attribute: str, linear: Score, trees: Score) -> str:
    best = max(linear, trees, key=lambda score: score.auc)
    if np.isnan(best.auc):
        return f"With {best.rows:,} held-out rows there is {NOT_ENOUGH} to say whether {title} hides {attribute}."
    figures = f"AUC {best.auc:.2f} ({best.low:.2f} to {best.high:.2f})"
    if best.high < FAINT:
        return f"Under {title}, the groups of {attribute} can hardly be told apart: {figures}."
    if best.low <= 0.5:
        return f"Too few held-out rows to say whether {title} hides {attribute}: {figures}."
    weakly = ", if weakly" if best.auc < FAINT else ""
    return f"Under {title}, the groups of {attribute} can still be told apart{weakly}: {figures}."

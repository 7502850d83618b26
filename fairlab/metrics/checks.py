"""The evidence on each metric: what it still leaks, what signal it keeps, and whether it agrees with the pairs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

from fairlab._utils.devices import Device
from fairlab._utils.display import as_html
from fairlab._utils.progress import task
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.spec import Spec
from fairlab.errors import InputError, warn_all
from fairlab.metrics.metric import Metric
from fairlab.metrics.pairs.collection import Pairs
from fairlab.metrics.probes import Score
from fairlab.metrics.registry import METRICS, metric_title, require_known
from fairlab.metrics.training import MetricSettings
from fairlab.metrics.trial import Trial
from fairlab.stats.estimates import NOT_ENOUGH

PAIRS = "pairs"
BASELINE = "protected_euclidean"


@dataclass(frozen=True, eq=False, repr=False)
class MetricCheck:
    """What each metric leaks, keeps and agrees with, as held-out AUCs. It comes from `check_metrics`.

    Attributes
    ----------
    table : DataFrame
        A row a metric, and columns such as "sex, linear", "sex, trees", "income, linear" and "pairs". NaN means not
        enough data.
    details : DataFrame
        A row a figure: `metric`, `measure`, `column`, `probe`, `auc`, its 95% interval from `low` to `high`, and the
        held-out `rows` or pairs behind it.
    summary : str
    cautions : list of str

    Examples
    --------
    >>> import fairlab
    >>> fairlab.check_metrics(*fairlab.load_example("german"), "mean_difference").table.columns.tolist()
    ['age, linear', 'age, trees', 'credit, linear']
    """

    details: pd.DataFrame
    summary: str
    cautions: list[str]

    @property
    def table(self) -> pd.DataFrame:
        """A row a metric, and a column a measure."""
        return self._wide(self.details["auc"])

    def _wide(self, values: pd.Series) -> pd.DataFrame:
        wide = self.details.assign(value=values).pivot(index="metric", columns="measure", values="value")
        return wide.loc[self.details["metric"].unique(), self.details["measure"].unique()].rename_axis(columns=None)

    def readable(self) -> pd.DataFrame:
        """`table` as text, with titles and margins."""
        auc, low, high = (self.details[name] for name in ("auc", "low", "high"))
        text = auc.map("{:.2f}".format) + np.maximum(high - auc, auc - low).map(" ± {:.2f}".format)
        return self._wide(text.where(auc.notna(), NOT_ENOUGH)).rename(index=metric_title)

    def __repr__(self) -> str:
        return "\n".join([self.summary, self.readable().to_string(), *self.cautions])

    def _repr_html_(self) -> str:
        return as_html(self.summary, self.readable().reset_index(names="Metric"), cautions=self.cautions)


def check_metrics(
    table: pd.DataFrame,
    spec: Spec,
    metrics: str | Metric | Sequence[str | Metric] | Mapping[str, str | Metric] | None = None,
    *,
    pairs: Pairs | Iterable[Sequence[Any]] | None = None,
    sample: int = 20_000,
    device: Device = None,
) -> MetricCheck:
    """Compare metrics on held-out rows: 30% of at most `sample` rows, drawn at random.

    Parameters
    ----------
    table : DataFrame
    spec : Spec
        With `count` the sample is of people; `weight` weighs the probes and their scores; a `cluster` stays on one
        side of the split and widens the intervals. An amount is scored on telling those above its median from the rest.
    metrics : str, Metric, or a list or mapping of them, optional
        Names or fitted metrics, as a list or under labels of your own; by default, all that can be fitted. A fitted
        metric lends its options and, unless `pairs` is given, its pairs: it is fitted afresh without the held-out rows.
    pairs : Pairs or list of (a, b, comparable), optional
    sample : int
    device : str, optional

    Returns
    -------
    MetricCheck

    Examples
    --------
    >>> import fairlab
    >>> table, spec = fairlab.load_example("german")
    >>> leaks = fairlab.check_metrics(table, spec, ["euclidean", "mean_difference"]).table["age, linear"]
    >>> bool(leaks["mean_difference"] < leaks["euclidean"])
    True
    """
    given = [metrics] if isinstance(metrics, str | Metric) else list(METRICS) if metrics is None else metrics
    if not isinstance(given, Mapping):
        labelled = {metric.name if isinstance(metric, Metric) else metric: metric for metric in given}
        if len(labelled) < len(given):
            raise InputError('Two of the metrics have the same name. Label them: {"first": ..., "second": ...}.')
        given = labelled
    settings = {
        label: metric.settings if isinstance(metric, Metric) else MetricSettings(metric)
        for label, metric in given.items()
    }
    if pairs is None:
        pairs = Pairs(pair for metric in given.values() if isinstance(metric, Metric) for pair in metric.pairs)
    check = check_on(prepare(table, spec), settings, Pairs(pairs), sample, device)
    if metrics is not None:
        warn_all(check.cautions)
    return check


def check_on(
    dataset: Dataset, metrics: Mapping[str, MetricSettings], pairs: Pairs, rows: int, device: Device
) -> MetricCheck:
    """`check_metrics` on a prepared dataset. A metric that cannot be fitted is named in the cautions."""
    for settings in metrics.values():
        require_known(settings)
    trial, spec = Trial(dataset, pairs, rows, device), dataset.spec
    questions = [*((name, kind) for name in spec.protected for kind in ("linear", "trees")), (spec.outcome, "linear")]
    lines: list[tuple[Any, ...]] = []
    refusals = []
    answered: list[tuple[Metric, list[Score]]] = []
    with task("Checking the metrics", len(metrics) * len(questions)) as advance:
        for label, settings in metrics.items():
            try:
                metric = trial.fit(settings)
            except InputError as error:
                refusals.append(f"{metric_title(label)} is left out. {error}")
                advance(len(questions))
                continue
            scores = next((scores for earlier, scores in answered if _same(earlier, metric)), [])
            advance(len(scores))
            if not scores:
                coordinates = trial.coordinates(metric)
                for name, kind in questions:
                    scores.append(trial.score(trial.predictions(kind, coordinates, name)))
                    advance()
                answered.append((metric, scores))
            for (name, kind), score in zip(questions, scores, strict=True):
                lines.append((label, f"{name}, {kind}", name, kind, *score))
            if trial.pairs:
                lines.append((label, PAIRS, None, PAIRS, *trial.pair_score(metric)))
    if not lines:
        raise InputError(" ".join(refusals) or "Name at least one metric to check.")
    details = pd.DataFrame(lines, columns=["metric", "measure", "column", "probe", *Score._fields])
    summary = _summary(details, spec, len(trial.sample) - trial.seen)
    return MetricCheck(details, summary, [*trial.cautions, *refusals, *_limits(trial)])


def _same(one: Metric, other: Metric) -> bool:
    linear = one.is_linear and other.is_linear
    return linear and one.encoding is other.encoding and torch.allclose(one.form.root, other.form.root)


def _limits(trial: Trial) -> Iterator[str]:
    # A column that repeats an attribute is what the check itself measures.
    spoiling = (caution for caution in trial.dataset.cautions if caution.spoils and caution.of_features)
    yield from (caution for caution in spoiling if caution.kind != "repeat")
    for name in trial.dataset.spec.protected:
        yield from trial.unscored(name)
    if generated := sum(pair.generated for pair in trial.pairs):
        yield (
            f"Of the pairs, {generated:,} are generated: agreeing with those shows only that a metric "
            "follows the rule that made them."
        )


def _summary(details: pd.DataFrame, spec: Spec, held_out: int) -> str:
    known = details.dropna(subset="auc").set_index("metric")
    return " ".join([*_on_leaks(known, spec, held_out), *_on_pairs(known[known["probe"] == PAIRS])])


def _on_leaks(known: pd.DataFrame, spec: Spec, held_out: int) -> Iterator[str]:
    def figures(column: str, kind: str) -> pd.Series:
        return known.loc[known["measure"] == f"{column}, {kind}", "auc"]

    if not spec.protected:
        yield "No attribute is protected, so there is no leak to look for."
        return
    attribute = next((name for name in spec.protected if len(figures(name, "linear"))), None)
    if attribute is None:
        yield f"With {held_out:,} held-out rows there is {NOT_ENOUGH} to say what the metrics leak."
        return
    linear, trees, outcome = figures(attribute, "linear"), figures(attribute, "trees"), figures(spec.outcome, "linear")
    # A metric hides no more than its better probe leaves hidden; the linear one settles near ties.
    best = (np.maximum(linear, trees).round(2) + linear.round(2) / 4).idxmin()
    versus = BASELINE in linear and best != BASELINE
    finding = (
        f"hides {attribute} best: a linear probe predicts it"
        if len(linear) > 1
        else f"lets a linear probe predict {attribute}"
    )
    dropped = f", against {linear[BASELINE]:.2f} from merely dropping the column" if versus else ""
    yield (
        f"On {held_out:,} held-out rows, {metric_title(best)} {finding} at AUC {linear[best]:.2f}{dropped}; "
        f"boosted trees reach {trees[best]:.2f}."
    )
    for other in spec.protected:
        by_line, by_trees = figures(other, "linear"), figures(other, "trees")
        if other != attribute and best in by_line and best in by_trees:
            yield f"For {other} the two reach {by_line[best]:.2f} and {by_trees[best]:.2f}."
    if best in outcome:
        dropped = f", against {outcome[BASELINE]:.2f}" if versus else ""
        yield f"The metric predicts {spec.outcome} at {outcome[best]:.2f}{dropped}."


def _on_pairs(scores: pd.DataFrame) -> Iterator[str]:
    if scores.empty:
        return
    top = scores.loc[scores["auc"].idxmax()]
    rivals = int((scores["auc"] >= top["low"]).sum()) - 1
    if len(scores) == 1:
        yield f"Its AUC on held-out pairs is {top['auc']:.2f}."
    elif rivals == len(scores) - 1:
        yield f"The held-out pairs do not tell the metrics apart: the best AUC is {top['auc']:.2f}."
    else:
        tie = f", with {rivals} more within its interval" if rivals else ""
        yield f"{metric_title(top.name)} agrees best with held-out pairs, at {top['auc']:.2f}{tie}."

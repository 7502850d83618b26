"""The evidence on each metric: what it still leaks, what signal it keeps, and whether it agrees with the pairs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import torch

from fairlab.data.dataset import Dataset, prepare
from fairlab.data.encoding import Encoding
from fairlab.data.spec import Spec
from fairlab.data.splits import assign_folds, sample_positions
from fairlab.devices import Device, resolve_device
from fairlab.display import as_html
from fairlab.errors import InputError, warn_all, whole_number
from fairlab.io.frames import name_some
from fairlab.metrics.fitters import Training, is_continuous
from fairlab.metrics.metric import Metric, MetricSettings
from fairlab.metrics.pairs.collection import Pairs, usable_pairs
from fairlab.metrics.pairs.record import Pair
from fairlab.metrics.probes import MIN_OF_A_KIND, Score, mean_auc, probe, scored_groups
from fairlab.metrics.registry import METRICS, fit_with, require_known
from fairlab.progress import task
from fairlab.stats.estimates import NOT_ENOUGH

TRAINING_SHARE = 0.7
FOLDS = 5
PAIRS = "pairs"
BASELINE = "protected_euclidean"


@dataclass(frozen=True, eq=False, repr=False)
class MetricCheck:
    """Held-out AUCs. `table` has a row a metric; `details` has a row a figure, with its 95% interval."""

    details: pd.DataFrame
    summary: str
    cautions: list[str]

    @property
    def table(self) -> pd.DataFrame:
        """Columns such as "sex, linear", "sex, trees", "income, linear" and "pairs". NaN is not enough data."""
        return self._wide(self.details["auc"])

    def _wide(self, values: pd.Series) -> pd.DataFrame:
        wide = self.details.assign(value=values).pivot(index="metric", columns="measure", values="value")
        return wide.loc[self.details["metric"].unique(), self.details["measure"].unique()].rename_axis(columns=None)

    def readable(self) -> pd.DataFrame:
        auc, low, high = (self.details[name] for name in ("auc", "low", "high"))
        text = auc.map("{:.2f}".format) + np.maximum(high - auc, auc - low).map(" ± {:.2f}".format)
        return self._wide(text.where(auc.notna(), NOT_ENOUGH)).rename(index=metric_title)

    _readable = readable

    def __repr__(self) -> str:
        return "\n".join([self.summary, self.readable().to_string(), *self.cautions])

    def _repr_html_(self) -> str:
        return as_html(self.summary, self.readable().reset_index(names="Metric"), cautions=self.cautions)


def metric_title(label: str) -> str:
    """The title of a metric's name; any other label as it is."""
    return METRICS[label].title if label in METRICS else label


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

    `metrics` holds names or fitted metrics, as a list or under labels of your own; by default, all that can be
    fitted. A fitted metric lends its options and, unless `pairs` is given, its pairs: it is fitted afresh without
    the held-out rows.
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
    whole_number(rows, "sample")
    for settings in metrics.values():
        require_known(settings)
    sample = dataset.take(sample_positions(len(dataset), rows, dataset.spec.seed))
    seen = round(TRAINING_SHARE * len(sample))
    usable, cautions = usable_pairs(dataset, pairs)
    training = Training(dataset, sample.take(np.arange(seen)), Encoding.fit(dataset), usable, resolve_device(device))
    targets = {name: _target(training, sample, name) for name in dataset.spec.protected}
    questions = [(name, kind, labels) for name, labels in targets.items() for kind in ("linear", "trees")]
    questions.append((dataset.spec.outcome, "linear", sample.favourable.to_numpy().astype(int)))

    lines: list[tuple[Any, ...]] = []
    refusals = []
    answered: list[tuple[torch.Tensor, list[Score]]] = []
    with task("Checking the metrics", len(metrics) * len(questions)) as advance:
        for label, settings in metrics.items():
            try:
                metric = fit_with(training, settings)
            except InputError as error:
                refusals.append(f"{metric_title(label)} is left out. {error}")
                advance(len(questions))
                continue
            scores = next((scores for root, scores in answered if torch.allclose(root, metric.form.root)), [])
            advance(len(scores))
            if not scores:
                coordinates = metric.coordinates(sample.frame).cpu().numpy() / metric.form.typical_weight**0.5
                for _, kind, labels in questions:
                    scores.append(probe(kind, coordinates, labels, seen, dataset.spec.seed))
                    advance()
                answered.append((metric.form.root, scores))
            for (name, kind, _), score in zip(questions, scores, strict=True):
                lines.append((label, f"{name}, {kind}", name, kind, *score))
            if usable:
                lines.append((label, PAIRS, None, PAIRS, *_pair_score(training, metric)))
    if not lines:
        raise InputError(" ".join(refusals) or "Name at least one metric to check.")
    details = pd.DataFrame(lines, columns=["metric", "measure", "column", "probe", *Score._fields])
    cautions += [*refusals, *_limits(sample, targets, seen, usable)]
    return MetricCheck(details, _summary(details, dataset.spec, len(sample) - seen), cautions)


def _target(training: Training, sample: Dataset, attribute: str) -> np.ndarray:
    if is_continuous(sample, attribute):
        return training.encode(sample.frame)[:, training.encoding.coordinates([attribute])[0]].cpu().numpy()
    return sample.groups(attribute).cat.codes.to_numpy().astype(int)


def _pair_score(training: Training, metric: Metric) -> Score:
    """How often a comparable pair is closer than one that is not, by metrics that saw neither."""
    pairs = training.pairs
    labels = np.array([pair.comparable for pair in pairs])
    lengths = metric.lengths(pairs)
    if METRICS[metric.name].needs_pairs and min(labels.sum(), (~labels).sum()) >= MIN_OF_A_KIND:
        folds = assign_folds(labels, FOLDS, training.dataset.spec.seed)
        for fold in range(FOLDS):
            rest = [pair for pair, place in zip(pairs, folds, strict=True) if place != fold]
            try:
                blind = fit_with(replace(training, pairs=rest), metric.settings).lengths(pairs)
            except InputError:  # fewer pairs may not bear the options that all of them did
                return mean_auc([], [], len(pairs))
            # Each fit has a scale of its own.
            lengths[folds == fold] = blind[folds == fold] / (blind.mean() or 1)
    return mean_auc([labels], [-lengths], len(pairs))


def _limits(sample: Dataset, targets: dict[str, np.ndarray], seen: int, pairs: list[Pair]) -> Iterator[str]:
    for name, labels in targets.items():
        if is_continuous(sample, name):
            continue
        scored = scored_groups(labels, seen)
        groups = sample.groups(name).cat.categories
        if unscored := [groups[code] for code in np.unique(labels) if code not in scored]:
            yield f"In {name}, these groups are too small or too many to be scored: {name_some(unscored)}."
    if generated := sum(pair.generated for pair in pairs):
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
    best = linear.round(2).idxmin()
    versus = BASELINE in linear and best != BASELINE
    finding = (
        f"hides {attribute} best from a linear probe,"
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

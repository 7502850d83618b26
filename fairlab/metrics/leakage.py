"""The evidence on a metric, from held-out rows: what it leaks, what it keeps, and how it agrees with the pairs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from scipy.special import logit
from scipy.stats import rankdata
from sklearn.linear_model import LogisticRegression, Ridge
from torch import Tensor

from fairlab._utils.arguments import whole_number
from fairlab._utils.progress import task
from fairlab._utils.resources import Device, resolve_device
from fairlab._utils.text import listing, name_some
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.encoding import Encoding
from fairlab.data.spec import Spec
from fairlab.errors import InputError, warn_all
from fairlab.metrics.fitters import Training, is_continuous, mass_of
from fairlab.metrics.metric import Metric, fit_with
from fairlab.metrics.pairs import Pairs, usable_pairs
from fairlab.metrics.registry import METRICS, MetricSettings, kind_named, metric_title, require_known
from fairlab.results import Caution, as_html
from fairlab.stats.estimates import MIN_ROWS, NOT_ENOUGH, Z95, Design, Floats, group_aucs
from fairlab.stats.prediction import Trees, assign_folds

# Trees are grown for every group, so smaller groups than these are pooled and not scored.
MOST_GROUPS = 6
# An AUC needs this many of each kind, whatever the total.
MIN_OF_A_KIND = 5
# A probe's trees are few, for speed, but deep enough on a small table to find a group in two columns together.
ROUNDS, RATE = 20, 0.3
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
    weights = None if mass is None or not np.ptp(mass) else mass[:seen]
    if kind == "linear":
        model = Ridge() if quantity else LogisticRegression(max_iter=2_000, tol=1e-3)
        model.fit(rows[:seen], labels[:seen], weights)
    else:
        wide = rows.shape[1] > WIDE
        if wide:
            rows = rows[:, _promising(rows[:seen], labels[:seen] > target.mean() if quantity else labels[:seen])]
        leaves = int(np.clip(seen // ROWS_A_LEAF, FEWEST_LEAVES, MOST_LEAVES))
        settings: dict[str, Any] = {"max_iter": ROUNDS, "max_leaf_nodes": leaves, "max_bins": 32 if wide else 255}
        model = Trees(rows[:seen], labels[:seen], weights, seed=seed, learning_rate=RATE, **settings)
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


TRAINING_TENTHS = 7
FOLDS = 5


class Trial:
    """At most `rows` people. Metrics and probes learn from the first `seen` of `sample`; the rest are held out."""

    def __init__(self, dataset: Dataset, pairs: Pairs, rows: int, device: Device) -> None:
        self.dataset, self.device = dataset, resolve_device(device)
        self.sample = dataset.sample(whole_number(rows, "sample"))
        self.seen = round(TRAINING_TENTHS / 10 * len(self.sample))
        if self.sample.design.clusters is not None:
            held_out = self.sample.folds(10) >= TRAINING_TENTHS
            self.sample, self.seen = self.sample.take(np.argsort(held_out, kind="stable")), int((~held_out).sum())
        self.pairs, self.cautions = usable_pairs(dataset, pairs)
        self._trainings: dict[str, Training] = {}
        self._encoded: dict[str, Tensor] = {}

    def _training(self, scaling: str) -> Training:
        if scaling not in self._trainings:
            rows, encoding = self.sample.take(np.arange(self.seen)), Encoding.fit(self.dataset, scaling)
            self._trainings[scaling] = Training(self.dataset, rows, encoding, self.pairs, self.device)
        return self._trainings[scaling]

    def fit(self, settings: MetricSettings) -> Metric:
        """The metric, fitted without the held-out rows."""
        return fit_with(self._training(settings.scaling), settings)

    def coordinates(self, metric: Metric) -> Floats:
        """The sample as the probes get it: a typical direction of any metric has the weight 1."""
        scaling = metric.settings.scaling
        if metric.is_linear and scaling not in self._encoded:
            self._encoded[scaling] = metric.encode(self.sample.frame)
        encoded = self._encoded[scaling] if metric.is_linear else metric.encode(self.sample.frame)
        return metric.form.place(encoded).div_(metric.form.typical_weight**0.5).cpu().numpy()

    def target(self, column: str) -> np.ndarray:
        """A protected attribute or the outcome: whole numbers for groups, floats for a quantity."""
        sample = self.sample
        if column == sample.spec.outcome:
            # Amounts by rank, since they are skewed.
            return rankdata(sample.values) if sample.spec.amount else sample.values.astype(np.intp)
        if is_continuous(sample, column):
            encoding = self._training("standard").encoding
            return encoding.only([column]).dense(sample.frame)[:, 0]
        return sample.groups(column).cat.codes.to_numpy().astype(np.intp)

    def unscored(self, attribute: str) -> list[Caution]:
        """A caution if the probes leave out some of an attribute's groups."""
        if is_continuous(self.sample, attribute):
            return []
        labels, groups = self.target(attribute), self.sample.groups(attribute).cat.categories
        left = groups[np.setdiff1d(labels, np.array(scored_groups(labels, self.seen), dtype=int))]
        text = f"In {attribute}, these groups are too small or too many to be scored: {name_some(left)}."
        return [Caution(text, "unscored", [attribute], groups=list(left))] if len(left) else []

    def predictions(self, kind: str, coordinates: Floats, column: str) -> Predictions:
        """What a "linear" or a "trees" probe makes of the held-out rows."""
        seed, mass = self.dataset.spec.seed, mass_of(self.sample)
        return predictions(kind, coordinates, self.target(column), self.seen, seed, mass)

    def score(self, predicted: Predictions) -> Score:
        return mean_auc(*predicted, len(self.sample) - self.seen, self.sample.design.take(slice(self.seen, None)))

    def pair_score(self, metric: Metric) -> Score:
        """How often a comparable pair is closer than one that is not, by metrics that saw neither."""
        pairs, training = self.pairs, self._training(metric.settings.scaling)
        labels = np.array([pair.comparable for pair in pairs])
        lengths = metric.lengths(pairs)
        if kind_named(metric.name).learns and min(labels.sum(), (~labels).sum()) >= MIN_OF_A_KIND:
            folds = assign_folds(labels, FOLDS, self.dataset.spec.seed)
            for fold in range(FOLDS):
                rest = [pair for pair, place in zip(pairs, folds, strict=True) if place != fold]
                try:
                    blind = fit_with(replace(training, pairs=rest), metric.settings).lengths(pairs)
                except InputError:  # fewer pairs may not bear the options that all of them did
                    return mean_auc([], [], len(pairs))
                # Each fit has a scale of its own.
                lengths[folds == fold] = blind[folds == fold] / (blind.mean() or 1)
        return mean_auc([labels], [-lengths], len(pairs))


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
    cautions : list of Caution

    Examples
    --------
    >>> import fairlab
    >>> fairlab.check_metrics(*fairlab.load_example("german"), "mean_difference").table.columns.tolist()
    ['age, linear', 'age, trees', 'credit, linear']
    """

    details: pd.DataFrame
    summary: str
    cautions: list[Caution]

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
                refusals.append(Caution(f"{metric_title(label)} is left out. {error}", "unfitted", metric=label))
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


def _limits(trial: Trial) -> Iterator[Caution]:
    # A column that repeats an attribute is what the check itself measures.
    spoiling = (caution for caution in trial.dataset.cautions if caution.spoils and caution.of_features)
    yield from (caution for caution in spoiling if caution.kind != "repeat")
    for name in trial.dataset.spec.protected:
        yield from trial.unscored(name)
    if generated := sum(pair.generated for pair in trial.pairs):
        text = (
            f"Of the pairs, {generated:,} are generated: agreeing with those shows only that a metric "
            "follows the rule that made them."
        )
        yield Caution(text, "generated_pairs", pairs=generated)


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
    cautions : list of Caution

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
    cautions: list[Caution]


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

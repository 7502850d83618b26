"""The evidence on a metric, from held-out rows: what it leaks, what it keeps, and how it agrees with the pairs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from scipy.special import logit
from scipy.stats import rankdata
from sklearn.linear_model import LogisticRegression, Ridge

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
from fairlab.metrics.pairs import GivenPairs, Pairs, usable_pairs
from fairlab.metrics.registry import METRICS, MetricSettings, metric_title, require_known
from fairlab.results import Caution, Result
from fairlab.stats.estimates import MIN_ROWS, NOT_ENOUGH, Z95, Design, Floats, group_aucs
from fairlab.stats.prediction import Trees, assign_folds

PAIRS, BASELINE = "pairs", "protected_euclidean"
TRAINING_TENTHS, FOLDS = 7, 5
# Trees are grown for every group, so smaller groups than these are pooled and not scored.
MOST_GROUPS = 6
# An AUC needs this many of each kind, whatever the total. Below FAINT it is little better than guessing.
MIN_OF_A_KIND, FAINT = 5, 0.6
# A probe's trees are few, for speed, but deep enough on a small table to find a group in two columns together.
ROUNDS, RATE, ROWS_A_LEAF, FEWEST_LEAVES, MOST_LEAVES = 20, 0.3, 500, 8, 15
# Of more coordinates than WIDE, trees read only the most promising: so many by each of three measures.
WIDE, PROMISING = 128, 32


class Score(NamedTuple):
    """An AUC with its 95% interval, all NaN when there is not enough data, and the rows or pairs behind it."""

    auc: float
    low: float
    high: float
    rows: int


def mean_auc(truths: list[NDArray[np.bool_]], scores: list[Floats], rows: int, design: Design | None = None) -> Score:
    """The mean AUC of several scores. Hanley and McNeil's errors are averaged, which errs on the wide side.

    Weights and clusters widen an error as much as they do DeLong's, and never narrow it.
    """
    areas, errors, everyone = [], [], np.zeros(rows, dtype=np.intp)
    for truth, score in zip(truths, scores, strict=True):
        yes, no = int(truth.sum()), int((~truth).sum())
        if rows >= MIN_ROWS and min(yes, no) >= MIN_OF_A_KIND:
            found, plain = (group_aucs(score, truth, everyone, 1, each) for each in (design or Design(), Design()))
            # Half a mistake is allowed for, or a perfect score on a few cases would have no error at all.
            a = np.clip(found.value[0], 0.5 / min(yes, no), 1 - 0.5 / min(yes, no))
            spread = a * (1 - a) + (yes - 1) * (a / (2 - a) - a**2) + (no - 1) * (2 * a**2 / (1 + a) - a**2)
            areas.append(found.value[0])
            errors.append(np.maximum(found.error / plain.error, 1)[0] * np.sqrt(spread / (yes * no)))
    if not areas:
        return Score(np.nan, np.nan, np.nan, rows)
    auc, margin = float(np.mean(areas)), Z95 * float(np.mean(errors))
    return Score(auc, max(auc - margin, 0.0), min(auc + margin, 1.0), rows)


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

    def _training(self, scaling: str) -> Training:
        if scaling not in self._trainings:
            rows, encoding = self.sample.take(np.arange(self.seen)), Encoding.fit(self.dataset, scaling)
            self._trainings[scaling] = Training(self.dataset, rows, encoding, self.pairs, self.device)
        return self._trainings[scaling]

    def fit(self, settings: MetricSettings) -> Metric:
        """The metric, fitted without the held-out rows."""
        return fit_with(self._training(settings.scaling), settings)

    def coordinates(self, metric: Metric) -> NDArray[np.float32]:
        """The sample as the probes get it, centred: a typical direction of any metric has the weight 1.

        Columns are not rescaled, so the linear probe's penalty makes it pay more for a direction that has been shrunk.
        """
        places = metric.coordinates(self.sample.frame).div_(metric.form.typical_weight**0.5).cpu().numpy()
        return (places - places[: self.seen].mean(axis=0)).astype(np.float32)

    def _target(self, column: str) -> np.ndarray:
        """A protected attribute or the outcome: whole numbers for groups, floats for a quantity."""
        sample = self.sample
        if column == sample.spec.outcome:  # Amounts go by rank, since they are skewed.
            return rankdata(sample.values) if sample.spec.amount else sample.values.astype(np.intp)
        if is_continuous(sample, column):
            return self._training("standard").encoding.only([column]).dense(sample.frame)[:, 0]
        return sample.groups(column).cat.codes.to_numpy().astype(np.intp)

    def _scored(self, codes: np.ndarray) -> list[int]:
        """The largest groups that have enough rows both among those seen and among those held out."""
        seen, held_out = (np.bincount(part, minlength=codes.max() + 1) for part in np.split(codes, [self.seen]))
        largest = np.argsort(-seen, kind="stable")[:MOST_GROUPS].tolist()
        enough = [group for group in largest if seen[group] >= MIN_ROWS and held_out[group] >= MIN_OF_A_KIND]
        # With one such group, everyone else must be enough to tell it from.
        return enough if len(enough) > 1 or self.seen - seen[enough].sum() >= MIN_ROWS else []

    def unscored(self, attribute: str) -> list[Caution]:
        """A caution if the probes leave out some of an attribute's groups."""
        if is_continuous(self.sample, attribute):
            return []
        codes, groups = self._target(attribute), self.sample.groups(attribute).cat.categories
        left = list(groups[np.setdiff1d(codes, np.array(self._scored(codes), dtype=int))])
        text = f"In {attribute}, these groups are too small or too many to be scored: {name_some(left)}."
        return [Caution(text, "unscored", [attribute], groups=left)] if left else []

    def probe(self, kind: str, rows: NDArray[np.float32], column: str) -> tuple[Score, dict[int, Floats]]:
        """Train a "linear" or a "trees" probe to predict a column, and give its score and its held-out answers.

        Each group is told from the others, and its probabilities stand under its code, the largest first. A quantity is
        predicted by regression, under the code 0, and scored on telling those above its mean from those below.
        """
        target, seen, mass = self._target(column), self.seen, mass_of(self.sample)
        quantity, held_out = target.dtype.kind == "f", len(target) - seen
        groups = [] if quantity else self._scored(target)
        if not (groups or (quantity and min(seen, held_out) >= MIN_ROWS)):
            return mean_auc([], [], held_out), {}
        classes = target > target.mean() if quantity else np.where(np.isin(target, groups), target, -1)
        labels = (target if quantity else classes)[:seen]
        weights = mass[:seen] if np.ptp(mass) else None
        if kind == "linear":
            model = Ridge() if quantity else LogisticRegression(max_iter=2_000, tol=1e-3)
            model.fit(rows[:seen], labels, weights)
        else:
            leaves = int(np.clip(seen // ROWS_A_LEAF, FEWEST_LEAVES, MOST_LEAVES))
            settings: dict[str, Any] = {"max_iter": ROUNDS, "learning_rate": RATE, "max_leaf_nodes": leaves}
            if rows.shape[1] > WIDE:
                rows, settings["max_bins"] = rows[:, _promising(rows[:seen], classes[:seen])], 32
            model = Trees(rows[:seen], labels, weights, seed=self.dataset.spec.seed, **settings)
        # A probe with nothing to go on answers a constant plus rounding error, which must not be ranked.
        if quantity:
            truths, answers = [classes[seen:]], {0: model.predict(rows[seen:]).round(5)}
        else:
            by_class = dict(zip(model.classes_, model.predict_proba(rows[seen:]).round(5).T, strict=True))
            truths, answers = [classes[seen:] == code for code in groups], {code: by_class[code] for code in groups}
        return mean_auc(truths, list(answers.values()), held_out, self.sample.design.take(slice(seen, None))), answers

    def pair_score(self, metric: Metric) -> Score:
        """How often a comparable pair is closer than one that is not, by metrics that saw neither."""
        pairs, training = self.pairs, self._training(metric.settings.scaling)
        labels, lengths = np.array([pair.comparable for pair in pairs]), metric.lengths(pairs)
        if metric.settings.kind.learns and min(labels.sum(), (~labels).sum()) >= MIN_OF_A_KIND:
            folds = assign_folds(labels, FOLDS, self.dataset.spec.seed)
            for fold in range(FOLDS):
                rest = [pair for pair, place in zip(pairs, folds, strict=True) if place != fold]
                try:
                    blind = fit_with(replace(training, pairs=rest), metric.settings).lengths(pairs)
                except InputError:  # fewer pairs may not bear the options that all of them did
                    return mean_auc([], [], len(pairs))
                lengths[folds == fold] = blind[folds == fold] / (blind.mean() or 1)  # Each fit has a scale of its own.
        return mean_auc([labels], [-lengths], len(pairs))


def _promising(rows: NDArray[np.float32], labels: NDArray[Any]) -> NDArray[np.intp]:
    """The centred coordinates that vary most, and those whose value or whose side of the median goes with a label."""
    members = (labels == np.unique(labels)[:, None]).astype(np.float32)
    members = (members - members.mean(axis=1, keepdims=True)) / (members.std(axis=1, keepdims=True) + 1e-9)
    sides = (rows > np.median(rows[:500], axis=0)).astype(np.float32)
    variances, shares = np.einsum("ij,ij->j", rows, rows), sides.mean(axis=0)
    by_value, by_side = (np.square(members @ part).sum(axis=0) for part in (rows, sides))
    measures = np.array([variances, by_value / (variances + 1e-9), by_side / (shares * (1 - shares) + 1e-9)])
    return np.unique(np.argsort(-measures, axis=1)[:, :PROMISING])


@dataclass(frozen=True, eq=False, repr=False)
class MetricCheck(Result):
    """What each metric leaks, keeps and agrees with, as held-out AUCs. It comes from `check_metrics`.

    Attributes
    ----------
    table : DataFrame
        A row a metric, and a column a measure. NaN means not enough data.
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
        return _wide(self.details, self.details["auc"])

    def readable(self) -> pd.DataFrame:
        """`table` as text, with titles and margins."""
        auc, low, high = (self.details[name] for name in ("auc", "low", "high"))
        text = auc.map("{:.2f}".format) + np.maximum(high - auc, auc - low).map(" ± {:.2f}".format)
        return _wide(self.details, text.where(auc.notna(), NOT_ENOUGH)).rename(index=metric_title)

    def _tables(self) -> list[pd.DataFrame]:
        return [self.readable().reset_index(names="Metric")]


def _wide(details: pd.DataFrame, values: pd.Series) -> pd.DataFrame:
    wide = details.assign(value=values).pivot(index="metric", columns="measure", values="value")
    return wide.loc[details["metric"].unique(), details["measure"].unique()].rename_axis(columns=None)


def check_metrics(
    table: pd.DataFrame,
    spec: Spec,
    metrics: str | Metric | Sequence[str | Metric] | Mapping[str, str | Metric] | None = None,
    *,
    pairs: GivenPairs | None = None,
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
    labelled = given if isinstance(given, Mapping) else {m.name if isinstance(m, Metric) else m: m for m in given}
    if len(labelled) < len(given):
        raise InputError('Two of the metrics have the same name. Label them: {"first": ..., "second": ...}.')
    settings = {label: m.settings if isinstance(m, Metric) else MetricSettings(m) for label, m in labelled.items()}
    if pairs is None:
        pairs = [pair for metric in labelled.values() if isinstance(metric, Metric) for pair in metric.pairs]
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
    answered: dict[Metric, list[Score]] = {}
    refusals = []
    with task("Checking the metrics", len(metrics) * len(questions)) as advance:
        for label, settings in metrics.items():
            try:
                metric = trial.fit(settings)
            except InputError as error:
                refusals.append(Caution(f"{metric_title(label)} is left out. {error}", "unfitted", metric=label))
                advance(len(questions))
                continue
            # With their defaults several metrics are the same, and are probed once.
            scores = answered[metric] = next((answered[earlier] for earlier in answered if _same(earlier, metric)), [])
            coordinates = trial.coordinates(metric)
            for turn, (name, kind) in enumerate(questions):
                if turn == len(scores):
                    scores.append(trial.probe(kind, coordinates, name)[0])
                lines.append((label, f"{name}, {kind}", name, kind, *scores[turn]))
                advance()
            if trial.pairs:
                lines.append((label, PAIRS, None, PAIRS, *trial.pair_score(metric)))
    if not lines:
        raise InputError(" ".join(refusals) or "Name at least one metric to check.")
    # A column that repeats an attribute is what the check itself measures.
    spoiling = [each for each in dataset.cautions if each.spoils and each.of_features and each.kind != "repeat"]
    cautions = trial.cautions + refusals + spoiling + [each for name in spec.protected for each in trial.unscored(name)]
    if generated := sum(pair.generated for pair in trial.pairs):
        limit = "agreeing with those shows only that a metric follows the rule that made them"
        text = f"Of the pairs, {generated:,} are generated: {limit}."
        cautions.append(Caution(text, "generated_pairs", pairs=generated))
    details = pd.DataFrame(lines, columns=["metric", "measure", "column", "probe", *Score._fields])
    on_leaks = _on_leaks(_wide(details, details["auc"]), spec, len(trial.sample) - trial.seen)
    return MetricCheck(details, " ".join([*on_leaks, *_on_pairs(details[details["probe"] == PAIRS])]), cautions)


def _same(one: Metric, other: Metric) -> bool:
    linear = one.is_linear and other.is_linear
    return linear and one.encoding is other.encoding and torch.allclose(one.form.root, other.form.root)


def _on_leaks(aucs: pd.DataFrame, spec: Spec, held_out: int) -> Iterator[str]:
    if not spec.protected:
        yield "No attribute is protected, so there is no leak to look for."
        return
    if not (scored := [name for name in spec.protected if aucs[f"{name}, linear"].notna().any()]):
        yield f"With {held_out:,} held-out rows there is {NOT_ENOUGH} to say what the metrics leak."
        return
    first, *others = scored
    linear = aucs[f"{first}, linear"]
    trees = aucs[f"{first}, trees"]
    outcome = aucs[f"{spec.outcome}, linear"]
    # A metric hides no more than its better probe leaves hidden; the linear one settles near ties.
    best = (np.maximum(linear, trees).round(2) + linear.round(2) / 4).idxmin()
    versus = BASELINE in linear and best != BASELINE
    finding = f"lets a linear probe predict {first}"
    if len(aucs) > 1:
        finding = f"hides {first} best: a linear probe predicts it"
    dropped = f", against {linear[BASELINE]:.2f} from merely dropping the column" if versus else ""
    yield f"On {held_out:,} held-out rows, {metric_title(best)} {finding} at AUC {linear[best]:.2f}{dropped};"
    yield f"boosted trees reach {trees[best]:.2f}."
    for name in others:
        by_line, by_trees = aucs.loc[best, [f"{name}, linear", f"{name}, trees"]]
        yield f"For {name} the two reach {by_line:.2f} and {by_trees:.2f}."
    if outcome.notna().any():
        dropped = f", against {outcome[BASELINE]:.2f}" if versus else ""
        yield f"The metric predicts {spec.outcome} at {outcome[best]:.2f}{dropped}."


def _on_pairs(details: pd.DataFrame) -> Iterator[str]:
    if (scores := details.dropna(subset="auc")).empty:
        return
    top = scores.loc[scores["auc"].idxmax()]
    rivals = int((scores["auc"] >= top["low"]).sum()) - 1
    if len(scores) == 1:
        yield f"Its AUC on held-out pairs is {top['auc']:.2f}."
    elif rivals == len(scores) - 1:
        yield f"The held-out pairs do not tell the metrics apart: the best AUC is {top['auc']:.2f}."
    else:
        tie = f", with {rivals} more within its interval" if rivals else ""
        yield f"{metric_title(top['metric'])} agrees best with held-out pairs, at {top['auc']:.2f}{tie}."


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
    groups, weights : Series
        Each held-out person's group, and their sampling weight or 1.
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
        From `fit_metric`. The people are at most `sample` rows of its table, and 30% of them are held out.
    attribute : str
        A protected attribute.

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
    dataset, title = metric.dataset, metric_title(metric.name)
    if attribute not in (protected := dataset.spec.protected):
        fix = f"Choose from {listing(protected)}" if protected else "Protect a column first"
        raise InputError(f"{attribute!r} is not a protected attribute, so it has no groups to hide. {fix}.")
    trial = Trial(dataset, Pairs(metric.pairs), sample, metric.device)
    groups = trial.sample.groups(attribute).iloc[trial.seen :]
    continuous = is_continuous(dataset, attribute)
    views, reference = {}, dataset.reference(attribute)
    for name, view in {"euclidean": "Every column", BASELINE: "Protected columns dropped"}.items():
        if name == metric.name:
            break
        views[view] = metric.settings.sibling(name)
    scores, places, towards = {}, {}, f"a higher {attribute}" if continuous else ""
    with task("Telling the groups apart", len(views) + 2) as advance:
        for view, settings in (views | {title: metric.settings}).items():
            coordinates = trial.coordinates(trial.fit(settings))
            probes = {view: "linear"} | ({f"{view}, to boosted trees": "trees"} if view == title else {})
            for label, kind in probes.items():
                scores[label], answers = trial.probe(kind, coordinates, attribute)
                if answers and continuous:
                    places[label] = answers[0]
                elif by_group := {str(groups.cat.categories[code]): answer for code, answer in answers.items()}:
                    towards = reference if reference in by_group else next(iter(by_group))
                    places[label] = logit(by_group[towards].astype(float).clip(1e-7, 1 - 1e-7))
                advance()
    table, cautions = pd.DataFrame(scores.values(), list(scores)), trial.unscored(attribute)
    summary = _answer(title, attribute, max(list(scores.values())[-2:], key=lambda score: score.auc))
    weights = pd.Series(trial.sample.design.mass(len(trial.sample))[trial.seen :], groups.index)
    placed = pd.DataFrame(places, groups.index).reindex(columns=table.index)
    return Separation(table, placed, groups, weights, towards, summary, cautions)


def _answer(title: str, attribute: str, best: Score) -> str:
    if np.isnan(best.auc):
        return f"With {best.rows:,} held-out rows there is {NOT_ENOUGH} to say whether {title} hides {attribute}."
    figures = f"AUC {best.auc:.2f} ({best.low:.2f} to {best.high:.2f})"
    if best.high < FAINT:
        return f"Under {title}, the groups of {attribute} can hardly be told apart: {figures}."
    if best.low <= 0.5:
        return f"Too few held-out rows to say whether {title} hides {attribute}: {figures}."
    weakly = ", if weakly" if best.auc < FAINT else ""
    return f"Under {title}, the groups of {attribute} can still be told apart{weakly}: {figures}."

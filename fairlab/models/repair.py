"""Any classifier, with its cut-off moved person by person until the groups' rates are within a limit."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from fairlab._utils.arguments import whole_number
from fairlab._utils.frames import as_category, in_pandas
from fairlab._utils.text import label, listing, name_some
from fairlab.data.binning import categorise, decide_edges, fitted_places
from fairlab.errors import InputError, warn_all
from fairlab.models.adapter import Inputs, Outputs, Scores, Signature, Target, inputs_of, signature
from fairlab.models.shift import Known, Membership, choose_shift, is_coarse
from fairlab.models.trees import TreeColumns
from fairlab.moved import Migrated
from fairlab.results import Caution, as_html
from fairlab.rules.base import Training, prediction_frame, training, under_training_names
from fairlab.rules.parity import (
    ACCURACY,
    MAX_GAP,
    OBJECTIVES,
    PARITY,
    Answers,
    Cells,
    LimitedClassifier,
    beats_commonest,
    checked_gap,
    worth,
)
from fairlab.rules.scores import widest_gap
from fairlab.stats.estimates import NOT_ENOUGH, Design, Floats, Positions, cramers_v, cross_counts
from fairlab.stats.prediction import assign_folds, cross_fit

# A rise of under this share of the largest fall makes nobody better off to speak of.
TOKEN_RISE = 0.1
LEAST_PROXY = 0.1


class FairPostprocessor(MetaEstimatorMixin, LimitedClassifier):
    """A binary classifier whose groups' rates differ by at most `max_gap`, at the least cost to its own score.

    It grants where p(x) − t − Σ λ_c P(c | x) > 0, with p the estimator's probability, t its cut-off, and c the groups,
    or for error rates the groups within each true outcome. λ is set on cross-validated scores. A row always gets
    the same answer. Under the objective of accuracy, an estimator that is well within the limit keeps its answers.

    Parameters
    ----------
    estimator : classifier
        Its `predict_proba` is used, else its `decision_function`, else its answers.
    protected : str or list of str
        The columns of `X` that hold protected attributes. The limit holds for each.
    constraint : {"demographic_parity", "equal_opportunity", "equalized_odds"}
        Which rates are compared: the selection rate, the true positive rate, or that and the false positive rate.
        "equalised_odds" is understood too.
    max_gap : float, default 0.02
        The most by which the highest group's rate may exceed the lowest's on new rows. The rule aims inside it, by a
        margin that follows the noise of the smallest group. Groups of fewer than 20 rows are left out and named.
    objective : {"accuracy", "balanced_accuracy"}
        Balanced accuracy counts both outcomes equally, which suits a rare one. It replaces the estimator's cut-off.
    blind : bool, default True
        Whether predicting does without the protected columns. The estimator is then not shown them either, and
        the group is estimated from the other columns: a blind rule works through proxies.
    prefit : bool, default False
        Whether `estimator` is fitted already, and is to be kept as it is. Give `fit` rows that it has not seen.
    favourable : label, optional
        The answer that people want. By default it is read from words such as "approved" and "denied", or is 1, true
        or yes. Where the labels do not say, equal opportunity asks; the other limits are the same for either label.
    columns, classes : list, optional
        For an estimator that is fitted already, as for `audit_model`: the columns of the array that it takes, and
        the labels that its 0 and 1 stand for.
    bins : dict, optional
        Inner edges of the groups of a numeric attribute, such as {"age": [25]}; by default quartiles.
    cv : int, default 3
        The number of folds.
    random_state : int, default 0
        For the folds, and for any part of `estimator` that has no seed of its own.

    Attributes
    ----------
    estimator_ : classifier
        The estimator, fitted on all rows. If its scores take few values, as a single tree's do, it is one fold's
        fit, and the rule is set on that fold's rows alone.
    gaps_ : DataFrame
        attribute, rate, group (the lowest), and the gap `before` and `after`, with its interval `low` to `high`.
        "Before" is the estimator as you gave it, if it was fitted, and otherwise its blind or aware fit.
    rates_ : DataFrame
        attribute, rate, group, rows, and that group's rate `before` and `after`, with `low` and `high`.
    limit_met_ : bool
        Whether every gap was measured, is within the limit, and rests on enough rows to stay there for at least 8 in
        10 new samples half as large.
    summary_ : str
        The gaps and the accuracy, before and after. Like the two tables, it is of the rows that set the rule.
    cautions_ : list of Caution
        What `fit` warned of.
    classes_, favourable_
        The two answers, and the favourable one.

    Examples
    --------
    >>> import fairlab
    >>> table = fairlab.load_example("adult")[0][:3000]
    >>> X, y = table.drop(columns="income"), table["income"]
    >>> fair = fairlab.FairPostprocessor(fairlab.BoostedTrees(), ["sex"], max_gap=0.05, blind=False).fit(X, y)
    >>> fair.limit_met_, bool(fair.gaps_["before"].item() > 0.15)
    (True, True)
    """

    def __init__(
        self,
        estimator: Any,
        protected: Any = (),
        *,
        constraint: str = PARITY,
        max_gap: float = MAX_GAP,
        objective: str = ACCURACY,
        blind: bool = True,
        prefit: bool = False,
        favourable: Any = None,
        columns: Sequence[Any] | None = None,
        classes: Sequence[Any] | None = None,
        bins: Mapping[Any, Sequence[Any]] | None = None,
        cv: int = 3,
        random_state: int = 0,
    ) -> None:
        self.estimator = estimator
        self.protected = protected
        self.constraint = constraint
        self.max_gap = max_gap
        self.objective = objective
        self.blind = blind
        self.prefit = prefit
        self.favourable = favourable
        self.columns = columns
        self.classes = classes
        self.bins = bins
        self.cv = cv
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None, clusters: ArrayLike | None = None) -> Self:
        """Fit the estimator, unless `prefit`, and set the rule. Warns of each of `cautions_`.

        `X` includes the protected columns, and `y` has two values. `sample_weight` counts for the estimator and in
        every rate. Rows with the same value in `clusters` stay in one fold, and widen the intervals.
        """
        given = training(X, y, self.protected, sample_weight)
        self._check(given)
        design = Design(weights=given.weights, clusters=None if clusters is None else _codes(clusters, X)[given.used])
        cells, binnings = self._prepare(given, y, design)
        others = given.frame.drop(columns=given.protected if self.blind else [])
        self._binnings = {} if self.blind else binnings
        self._levels = {name: list(cells.groups[name].categories) for name in self._binnings}
        self._read = TreeColumns(others)
        usable, gain, before = self._wrap_estimator(in_pandas(X), given, cells)
        cells, others = cells.take(usable), others.iloc[usable]
        known = Known(self._read(others), gain, {name: groups.codes for name, groups in cells.groups.items()})

        def estimate(seen: Positions, unseen: Positions) -> Floats:
            # The last fold's is kept. One fitted to all rows would know the small groups better than the rule expects.
            self._membership = Membership(known, cells, seen, self.objective, self.blind, self.random_state)
            return np.column_stack(self._membership(known.take(unseen)))

        found = cross_fit(estimate, self._folds(cells), "Estimating the groups")
        gain, membership = found[:, 0], np.ascontiguousarray(found[:, 1:])
        self._shift = choose_shift(gain, membership, cells, self.max_gap, self.objective)
        self._describe(cells, others, before, gain > 0, gain > membership @ self._shift)
        self.estimator_ = self._model.outputs.model
        self._record_columns(X, given.frame)
        warn_all(self.cautions_)
        return self

    def decision_function(self, X: Any) -> Floats:
        """How far each row is from its cut-off: above 0 for `classes_[1]`, and near 0 in the unit of a logit.

        There is no `predict_proba`, since this is no probability.
        """
        check_is_fitted(self)
        table = under_training_names(type(self).__name__, X, self._columns)
        frame = prediction_frame(type(self).__name__, X, self._columns, {*self._read.names, *self._levels})
        groups = {
            name: fitted_places(self._binnings[name].categorise(frame[name]), levels, name, "no limit covers them")
            for name, levels in self._levels.items()
        }
        gain = self._model.gain(self._model(table).score)
        gain, membership = self._membership(Known(self._read(frame), gain, groups))
        margin = 2 * (gain - membership @ self._shift)
        # A row exactly at its cut-off is refused, whichever label that is.
        return margin if self._side else np.where(margin == 0, np.finfo(float).tiny, -margin)

    def predict(self, X: Any) -> np.ndarray:
        """The repaired answers. If `blind`, a DataFrame may lack the protected columns."""
        places = (self.decision_function(X) > 0).astype(int)
        return self.classes_[places]

    def _check(self, given: Training) -> None:
        checked_gap(self.max_gap)
        whole_number(self.random_state, "random_state", 0)
        if not hasattr(self.estimator, "predict"):
            raise InputError(f"estimator must be a classifier with predict, not a {type(self.estimator).__name__}.")
        if len(given.classes) > 2:
            raise InputError(
                f"Only binary classification is supported. The labels are {listing(given.classes)}: "
                "fit to whether each is favourable, such as y.isin([...])."
            )
        if np.bincount(given.numbers).min() < 2:
            raise InputError("One of the two labels has only 1 sample, and cross-validation takes at least 2.")
        if not given.protected:
            raise InputError("A repair compares groups, and no column is protected. Set protected to one or more.")
        if self.blind and (width := given.frame.shape[1]) == len(given.protected):
            raise InputError(f"A blind rule reads no protected column, and X has {width} feature(s), all protected.")

    @property
    def _is_prefit(self) -> bool:
        return self.prefit or isinstance(self.estimator, FrozenEstimator)

    def _folds(self, cells: Cells) -> Positions:
        return assign_folds(cells.truth, whole_number(self.cv, "cv", 2), self.random_state, cells.design.clusters)

    def _wrap_estimator(self, X: Any, given: Training, cells: Cells) -> tuple[Positions, Floats, Answers]:
        """Set `_model`. Returns the rows that can set the rule, with their gains and their answers before it."""
        table, named = under_training_names(type(self).__name__, X, list(given.frame)), hasattr(X, "columns")
        names = dict(zip(table, X.columns if named else table, strict=True))
        hidden = {name: _commonest(table[name]) for name in given.protected if self.blind}
        target = Target("y", {label(value): value == self.favourable_ for value in self.classes_})
        table, usable = table.iloc[given.used], np.arange(len(given.frame))
        if self._is_prefit:
            outputs, columns = Outputs(self.estimator, target, self.classes), self.columns
            # An array is the estimator's own input, as everywhere in scikit-learn.
            if columns is None and not named and signature(self.estimator, table).width == len(names):
                columns = list(names)
            inputs = inputs_of(self.estimator, table, names, columns)
            held = {name: value for name, value in hidden.items() if name in inputs.taken}
            model = Wrapped(replace(inputs, held=held), outputs)
            scores, own = model(table), Wrapped(inputs, outputs)(table).granted
        else:
            estimator, labels = _seeded(fresh(self.estimator), self.random_state), self.classes_[given.numbers]

            def fit(inputs: Inputs, rows: Positions) -> Wrapped:
                weights = cells.design.take(rows).weights
                fitted = fit_weighted(estimator, inputs(table.iloc[rows]), labels[rows], weights)
                return Wrapped(inputs, Outputs(fitted, target))

            model = _first_that_fits(lambda inputs: fit(inputs, usable), _blinded(names, hidden, named))
            model, usable, scores = _out_of_fold(model, lambda rows: fit(model.inputs, rows), table, self._folds(cells))
        granted, score = scores
        # A classifier may cut its probability elsewhere than at one half.
        if ((score > 0.5) != granted).any() and 0 < granted.mean() < 1:
            model = replace(model, cutoff=(score[~granted].max() + score[granted].min()) / 2)
        self._model = model
        return usable, model.gain(score), own if self._is_prefit else model.gain(score) > 0

    def _describe(self, cells: Cells, others: pd.DataFrame, before: Answers, free: Answers, after: Answers) -> None:
        """`free` are the answers under the objective with no limit."""
        rates, gaps = [], []
        for attribute, rate, outcome, _ in cells.families:
            old, new = (cells.rates(attribute, outcome, granted).reportable() for granted in (before, after))
            groups = cells.groups[attribute].categories
            about = {"attribute": attribute, "rate": rate, "group": groups, "rows": new.rows.astype(int)}
            rates.append(pd.DataFrame(about | {"before": old.value} | new.columns("after", "")))
            gap = widest_gap(new, groups)
            gaps.append((attribute, rate, gap.group, widest_gap(old, groups).value, *gap[:3]))
        self.rates_ = pd.concat(rates, ignore_index=True)
        self.gaps_ = pd.DataFrame(gaps, columns=["attribute", "rate", "group", "before", "after", "low", "high"])
        self.cautions_, shifted = cells.shortfalls(after, self.max_gap), bool(self._shift.any())
        self.limit_met_ = not self.cautions_
        self.summary_ = self._summary(cells, before, after)
        if not self.limit_met_:
            unsure = self.cautions_[0].kind == "limit_unsure"
            self.summary_ += f" The limit is not met{' for new rows, as a group is too small' if unsure else ''}."
        if not beats_commonest(after, cells.truth, cells.design, self.objective):
            held_back = shifted and beats_commonest(free, cells.truth, cells.design, self.objective)
            self.cautions_.insert(0, self._no_better(cells, "max_gap", held_back))
        self.cautions_ += cells.left_out()
        if self._is_prefit and (held := self._model.inputs.held):
            values = " and ".join(f"{label(value.iloc[0])} as their {name}" for name, value in held.items())
            text = f"The estimator reads protected columns. To make it blind, everyone is given {values}."
            self.cautions_.append(Caution(text, "held", held))
        if self._side_known and shifted:
            self.cautions_ += _levelling_cautions(cells, before if self.objective == ACCURACY else free, after)
        if self.blind and shifted:
            self.cautions_.append(_proxy_caution(cells, others))

    def _summary(self, cells: Cells, before: Answers, after: Answers) -> str:
        weights = cells.mass * worth(cells.truth, cells.mass, self.objective)
        old, new = (np.average(granted == cells.truth, weights=weights) for granted in (before, after))
        changes = [
            f"the gap in {gap.rate} by {gap.attribute} goes from {100 * gap.before:.1f} to {100 * gap.after:.1f} points"
            for gap in self.gaps_.dropna().itertuples()
        ]
        if not changes:
            return f"There is {NOT_ENOUGH} to compare any two groups."
        rows = f"On the {len(before):,} rows that set the rule"
        return f"{rows}, {', '.join(changes)}, and {OBJECTIVES[self.objective]} goes from {old:.1%} to {new:.1%}."

    def __sklearn_clone__(self) -> Self:
        # An ordinary clone would unfit a prefit estimator, inside every grid search.
        settings = self.get_params(deep=False)
        estimator = settings.pop("estimator")
        estimator = copy(estimator) if self.prefit or not hasattr(estimator, "get_params") else fresh(estimator)
        return type(self)(estimator, **clone(settings, safe=False))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if isinstance(self.estimator, BaseEstimator):
            inner = get_tags(self.estimator).input_tags
            tags.input_tags.allow_nan, tags.input_tags.string = inner.allow_nan, inner.string
        return tags

    def _repr_html_(self) -> str:
        if "rates_" not in vars(self):
            return as_html(repr(self), preformatted=True)
        return as_html(self.summary_, self.rates_, cautions=self.cautions_)


def _codes(clusters: ArrayLike, X: Any) -> Positions:
    if np.shape(clusters) != (len(X),) or (codes := pd.factorize(np.asarray(clusters))[0]).min() < 0:
        raise InputError("clusters must name the cluster of each row of the table, with none missing.")
    return codes


def _levelling_cautions(cells: Cells, before: Answers, after: Answers) -> Iterator[Caution]:
    """Where the gap was narrowed only by taking from the better off."""
    for attribute, groups in cells.groups.items():
        old, new = (cells.rates(attribute, None, granted).reportable().value for granted in (before, after))
        change = np.nan_to_num(new - old)
        if change.min() < -0.005 and change.max() < -TOKEN_RISE * change.min():
            loser = groups.categories[change.argmin()]
            most = "no group's rises" if change.max() <= 0 else f"no group's rises by over {100 * change.max():.1f}"
            text = (
                f"By {attribute}, the repair makes nobody better off as a group: the selection rate for "
                f"{attribute} = {loser} falls by {-100 * change.min():.1f} points and {most}."
            )
            yield Caution(text, "levelling_down", [attribute], group=loser, fall=float(-change.min()))


def _proxy_caution(cells: Cells, others: pd.DataFrame) -> Caution:
    """That a blind rule still tells the groups apart, and by which columns."""
    strength = pd.Series(0.0, others.columns)
    for name, values in others.items():
        levels = categorise(values, decide_edges(values)).codes
        strength[name] = max(cramers_v(cross_counts(groups.codes, levels)) for groups in cells.groups.values())
    proxies = list(strength[strength >= LEAST_PROXY].sort_values(ascending=False, kind="stable").index)
    such_as = f", such as {name_some(proxies[:3])}" if proxies else ""
    text = (
        f"The repair does not read {' or '.join(cells.groups)}, but it works through proxies: it estimates each "
        f"person's group from other columns{such_as}, and moves their cut-off by that estimate."
    )
    return Caution(text, "proxies", proxies)


# The estimator inside


@dataclass(frozen=True, eq=False)
class Wrapped(Migrated):
    """A fitted estimator as a repair asks it. It grants from a probability of `cutoff` on."""

    inputs: Inputs
    outputs: Outputs
    cutoff: float = 0.5

    def __call__(self, rows: pd.DataFrame) -> Scores:
        return self.outputs(self.inputs(rows), len(rows))

    def gain(self, score: Floats) -> Floats:
        """Twice the probability less the cut-off: above 0 where the estimator grants."""
        return 2 * (score - self.cutoff)


def _blinded(names: dict[str, Any], hidden: dict[str, pd.Series], named: bool) -> list[Inputs]:
    """The ways to keep the `hidden` columns from an estimator that is to be fitted, the best first.

    A column of zeros keeps its place for an estimator that picks columns by name or by position. An encoder may insist
    on one of the column's real values, and an estimator that is set up for the other columns insists on its absence.
    """
    others = {name: own for name, own in names.items() if name not in hidden}
    ways = [(names, dict.fromkeys(hidden, pd.Series([0]))), (names, hidden), (others, {})] if hidden else [(names, {})]
    return [Inputs(taken, Signature(width=None if named else len(taken)), held) for taken, held in ways]


def _first_that_fits(fit: Callable[[Inputs], Wrapped], ways: list[Inputs]) -> Wrapped:
    errors = []
    for inputs in ways:
        try:
            return fit(inputs)
        except (ValueError, TypeError, AttributeError) as error:
            errors.append(error)
    raise errors[0]


def _out_of_fold(
    model: Wrapped, fit: Callable[[Positions], Wrapped], table: pd.DataFrame, folds: Positions
) -> tuple[Wrapped, Positions, Scores]:
    """The model to keep, the rows that can set a rule for it, and their scores from a fit that did not see them.

    Where a fold's scores lie in blocks, another fit would have other blocks. So that fold's fit and rows are kept.
    """
    coarse = []

    def ask(seen: Positions, unseen: Positions) -> Floats:
        scores = (part := fit(seen))(table.iloc[unseen])
        if is_coarse(scores.score):
            coarse.append((part, unseen, scores))
        return np.column_stack(scores)

    granted, score = cross_fit(ask, folds, "Fitting the estimator").T
    return coarse[0] if coarse else (model, np.arange(len(table)), Scores(granted > 0, score))


def fresh(estimator: Any) -> Any:
    """A copy to fit. `clone` refuses an estimator that copies its own settings, as CatBoost does."""
    try:
        return clone(estimator)
    except RuntimeError:
        return deepcopy(estimator)


def fit_weighted(estimator: Any, X: Any, y: np.ndarray, weights: Floats | None) -> Any:
    """A fresh copy of `estimator`, fitted with the weights if there are any."""
    if weights is None:
        return fresh(estimator).fit(X, y)
    argument = "sample_weight" if get_config()["enable_metadata_routing"] else _weight_argument(estimator)
    return fresh(estimator).fit(X, y, **{argument: weights})


def _weight_argument(estimator: Any) -> str:
    """The argument of `fit` that reaches the final estimator's `sample_weight`."""
    if isinstance(estimator, Pipeline):
        return f"{estimator.steps[-1][0]}__{_weight_argument(estimator[-1])}"
    parameters = inspect.signature(estimator.fit).parameters
    if "sample_weight" in parameters:
        return "sample_weight"
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        raise InputError(f"{type(estimator).__name__} takes no sample_weight. Fit it first and set prefit=True.")
    # A search passes its arguments on as they are, and an ensemble gives the weights to each member.
    inner = getattr(estimator, "estimator", None)
    return "sample_weight" if inner is None else _weight_argument(inner)


def _commonest(values: pd.Series) -> pd.Series:
    """The most common value, in the column's own type and without its row's id."""
    codes = pd.factorize(as_category(values))[0]
    place = np.argmax(codes == np.bincount(codes[codes >= 0], minlength=1).argmax())
    return values.iloc[[place]].reset_index(drop=True)


def _seeded(estimator: Any, seed: int) -> Any:
    unset = [name for name, value in estimator.get_params().items() if name.endswith("random_state") and value is None]
    return estimator.set_params(**dict.fromkeys(unset, seed)) if unset else estimator

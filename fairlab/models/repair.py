"""Any classifier, with its cut-off moved person by person until the groups' rates are within a limit."""

import inspect
from collections.abc import Mapping, Sequence
from copy import copy, deepcopy
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn import get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from fairlab._utils.arguments import whole_number
from fairlab._utils.frames import as_category, in_pandas, level_places, named_frame, require_column
from fairlab._utils.text import label, listing, name_some
from fairlab.data.binning import categorise, decide_edges, fitted_places
from fairlab.errors import InputError, warn_all
from fairlab.models.adapter import Inputs, Outputs, Scores, Target, signature
from fairlab.models.shift import Known, Membership, choose_shift, is_coarse
from fairlab.models.trees import TreeColumns
from fairlab.moved import Migrated
from fairlab.results import Caution, as_html
from fairlab.rules.base import TableClassifier, Training, check_bins, prediction_frame, training
from fairlab.rules.parity import (
    ACCURACY,
    MAX_GAP,
    OBJECTIVES,
    OPPORTUNITY,
    PARITY,
    Answers,
    Cells,
    beats_commonest,
    checked_constraint,
    checked_gap,
    checked_objective,
    evident_side,
    fit_groups,
    no_better,
    which_is_favourable,
    worth,
)
from fairlab.rules.scores import widest_gap
from fairlab.stats.estimates import NOT_ENOUGH, Design, Floats, Positions, cramers_v, cross_counts
from fairlab.stats.prediction import assign_folds, cross_fit

# A rise of under this share of the largest fall makes nobody better off to speak of.
TOKEN_RISE = 0.1
LEAST_PROXY = 0.1


class FairPostprocessor(MetaEstimatorMixin, TableClassifier):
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

        Parameters
        ----------
        X : DataFrame or array of shape (rows, columns)
            With the protected columns.
        y : array of shape (rows,)
            The true outcomes, of two values.
        sample_weight : array of shape (rows,), optional
            Sampling weights, for the estimator and for every rate.
        clusters : array of shape (rows,), optional
            Rows with the same value stay in one fold, and widen the intervals.

        Returns
        -------
        FairPostprocessor
            This estimator.

        Examples
        --------
        >>> import fairlab
        >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]] * 500, [0, 1, 0, 1] * 500
        >>> fairlab.FairPostprocessor(fairlab.BoostedTrees(), [0], max_gap=0.2).fit(X, y).limit_met_
        True
        """
        constraint, _, _ = (
            checked_constraint(self.constraint),
            checked_gap(self.max_gap),
            checked_objective(self.objective),
        )
        given = training(X, y, self.protected, sample_weight)
        # `given` has no rows of weight 0.
        rows = np.arange(len(given.frame)) if sample_weight is None else np.flatnonzero(np.asarray(sample_weight))
        self._settle_answers(given, getattr(y, "name", None), constraint)
        design = Design(weights=given.weights, clusters=_cluster_codes(clusters, X, rows))
        cells = Cells(self._settle_groups(given), given.numbers == self._side, design, constraint)
        hidden = given.protected if self.blind else []
        others = given.frame.drop(columns=hidden)
        if others.empty:
            raise InputError(
                f"A blind rule reads no protected column, and X has {len(hidden)} feature(s), all protected."
            )
        seed = whole_number(self.random_state, "random_state", 0)
        model = Wrapped(
            self.estimator, X, hidden, self.classes_, self._side, self.prefit, seed, self.columns, self.classes
        )
        self._model, self._columns, self._read = model, list(given.frame.columns), TreeColumns(others)
        usable, gain = model.fit(X, rows, self.classes_[given.numbers], design.weights, self._folds(cells))
        before = model.own_answers(X)[rows] if model.prefit else gain > 0
        cells, others = cells.take(usable), others.iloc[usable]
        known = Known(self._read(others), gain, {name: groups.codes for name, groups in cells.groups.items()})
        self._describe(cells, before, *self._set_rule(known, cells), others)
        self.estimator_ = model.estimator
        self._record_columns(X, given.frame)
        warn_all(self.cautions_)
        return self

    def decision_function(self, X: Any) -> Floats:
        """How far each row is from its cut-off. There is no `predict_proba`, since this is no probability.

        Parameters
        ----------
        X : DataFrame or array of shape (rows, columns)
            If `blind`, a DataFrame may lack the protected columns.

        Returns
        -------
        ndarray of shape (rows,)
            Above 0 for `classes_[1]`. Near 0 its unit is that of a logit.

        Examples
        --------
        >>> import fairlab
        >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]] * 500, [0, 1, 0, 1] * 500
        >>> fair = fairlab.FairPostprocessor(fairlab.BoostedTrees(), [0], max_gap=0.2).fit(X, y)
        >>> (fair.decision_function(X[:2]) > 0).tolist()
        [False, True]
        """
        check_is_fitted(self)
        needed = dict.fromkeys([*self._read.names, *self._levels])
        frame = prediction_frame(type(self).__name__, X, self._columns, needed)
        groups = {name: self._group_codes(frame[name]) for name in self._levels}
        gain, membership = self._membership(Known(self._read(frame), self._model.gain(X), groups))
        margin = 2 * (gain - membership @ self._shift)
        # A row exactly at its cut-off is refused, whichever label that is.
        return margin if self._side else np.where(margin == 0, np.finfo(float).tiny, -margin)

    def predict(self, X: Any) -> np.ndarray:
        """The repaired answers.

        Parameters
        ----------
        X : DataFrame or array of shape (rows, columns)
            If `blind`, a DataFrame may lack the protected columns.

        Returns
        -------
        ndarray of shape (rows,)
            Labels from `classes_`.

        Examples
        --------
        >>> import fairlab
        >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]] * 500, ["no", "yes"] * 1000
        >>> fairlab.FairPostprocessor(fairlab.BoostedTrees(), [0], max_gap=0.2).fit(X, y).predict(X[:2]).tolist()
        ['no', 'yes']
        """
        places = (self.decision_function(X) > 0).astype(int)
        return self.classes_[places]

    def _settle_answers(self, given: Training, outcome: Any, constraint: str) -> None:
        self.classes_, names = given.classes, [label(value) for value in given.classes]
        if len(names) > 2:
            raise InputError(
                f"Only binary classification is supported. The labels are {listing(names)}: "
                "fit to whether each is favourable, such as y.isin([...])."
            )
        if np.bincount(given.numbers).min() < 2:
            raise InputError("One of the two labels has only 1 sample, and cross-validation takes at least 2.")
        if self.favourable is None:
            side = evident_side(self.classes_, outcome)
        else:
            side = int(level_places(names, [label(self.favourable)])[0])
        if side is None and constraint == OPPORTUNITY:
            raise which_is_favourable(self.classes_, "Equal opportunity is about the people who had that outcome.")
        self._side, self._side_known = 1 if side is None else side, side is not None
        if self._side < 0:
            raise InputError(f"No row has the label {self.favourable!r}. Set favourable to one of {listing(names)}.")
        self.favourable_ = self.classes_[self._side]

    def _settle_groups(self, given: Training) -> dict[str, pd.Categorical]:
        check_bins(self.bins)
        frame, protected = given.frame, given.protected
        if not protected:
            raise InputError("A repair compares groups, and no column is protected. Set protected to one or more.")
        bins = {require_column(frame, name): edges for name, edges in (self.bins or {}).items()}
        fitted = {name: fit_groups(frame[name], bins.get(name), None) for name in protected}
        groups = {name: found for name, (_, found) in fitted.items()}
        self._binnings = {} if self.blind else {name: binning for name, (binning, _) in fitted.items()}
        self._levels = {} if self.blind else {name: list(found.categories) for name, found in groups.items()}
        return groups

    def _folds(self, cells: Cells) -> Positions:
        return assign_folds(cells.truth, whole_number(self.cv, "cv", 2), self.random_state, cells.design.clusters)

    def _set_rule(self, known: Known, cells: Cells) -> tuple[Answers, Answers]:
        """Set the shift on rows that no model saw, and return their answers without it and with it."""

        def estimate(seen: Positions, unseen: Positions) -> Floats:
            # The last fold's is kept. One fitted to all rows would know the small groups better than the rule expects.
            self._membership = Membership(known, cells, seen, self.objective, self.blind, self.random_state)
            return np.column_stack(self._membership(known.take(unseen)))

        found = cross_fit(estimate, self._folds(cells), "Estimating the groups")
        gain, membership = found[:, 0], np.ascontiguousarray(found[:, 1:])
        self._shift = choose_shift(gain, membership, cells, self.max_gap, self.objective)
        return gain > 0, gain > membership @ self._shift

    def _describe(self, cells: Cells, before: Answers, free: Answers, after: Answers, others: pd.DataFrame) -> None:
        answers = [repr(label(self.classes_[side])) for side in (1 - self._side, self._side)]
        self.rates_, self.gaps_ = _rate_table(cells, before, after), _gap_table(cells, before, after)
        self.cautions_ = cells.shortfalls(after, self.max_gap)
        self.limit_met_ = not self.cautions_
        self.summary_ = _summary(self.gaps_, cells, before, after, self.objective)
        if not self.limit_met_:
            self.summary_ += " The limit is not met."
        if not beats_commonest(after, cells.truth, cells.design, self.objective):
            bound = bool(self._shift.any()) and beats_commonest(free, cells.truth, cells.design, self.objective)
            self.cautions_.insert(0, no_better(cells, answers, self.objective, "max_gap", bound))
        self.cautions_ += cells.left_out() + self._model.cautions
        if self._side_known and self._shift.any():
            self.cautions_ += _levelling_cautions(cells, before if self.objective == ACCURACY else free, after)
        if self.blind and self._shift.any():
            self.cautions_.append(_proxy_caution(cells, others))

    def _group_codes(self, values: pd.Series) -> np.ndarray:
        name = str(values.name)
        found = self._binnings[name].categorise(values)
        return fitted_places(found, self._levels[name], name, "no limit covers them")

    def __sklearn_clone__(self) -> Self:
        # An ordinary clone would unfit a prefit estimator, inside every grid search.
        settings = self.get_params(deep=False)
        estimator = (copy if self.prefit or not hasattr(self.estimator, "get_params") else fresh)(
            settings.pop("estimator")
        )
        return type(self)(estimator, **{name: clone(value, safe=False) for name, value in settings.items()})

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        if isinstance(self.estimator, BaseEstimator):
            inner = get_tags(self.estimator).input_tags
            tags.input_tags.allow_nan, tags.input_tags.string = inner.allow_nan, inner.string
        return tags

    def _repr_html_(self) -> str:
        if "rates_" not in vars(self):
            return as_html(repr(self), preformatted=True)
        return as_html(self.summary_, self.rates_, cautions=self.cautions_)


def _cluster_codes(clusters: ArrayLike | None, X: Any, rows: np.ndarray) -> np.ndarray | None:
    if clusters is None:
        return None
    if np.shape(clusters) != (len(X),) or (codes := pd.factorize(np.asarray(clusters))[0]).min() < 0:
        raise InputError("clusters must name the cluster of each row of the table, with none missing.")
    return codes[rows]


def _rate_table(cells: Cells, before: Answers, after: Answers) -> pd.DataFrame:
    """A line for each rate of each group: attribute, rate, group, rows, before, after, low and high."""
    parts = []
    for attribute, rate, outcome, _ in cells.families:
        old, new = (cells.rates(attribute, outcome, granted).reportable() for granted in (before, after))
        names = {"attribute": attribute, "rate": rate, "group": cells.groups[attribute].categories}
        parts.append(
            pd.DataFrame(names | {"rows": new.rows.astype(int), "before": old.value} | new.columns("after", ""))
        )
    return pd.concat(parts, ignore_index=True)


def _gap_table(cells: Cells, before: Answers, after: Answers) -> pd.DataFrame:
    """A line for each rate of each attribute: the highest group's less that of `group`, the lowest."""
    lines = []
    for attribute, rate, outcome, _ in cells.families:
        names = cells.groups[attribute].categories
        old, new = (
            widest_gap(cells.rates(attribute, outcome, granted).reportable(), names) for granted in (before, after)
        )
        lines.append((attribute, rate, new.group, old.value, new.value, new.low, new.high))
    return pd.DataFrame(lines, columns=["attribute", "rate", "group", "before", "after", "low", "high"])


def _summary(gaps: pd.DataFrame, cells: Cells, before: Answers, after: Answers, objective: str) -> str:
    """The gaps and the accuracy, before and after."""
    weights = cells.mass * worth(cells.truth, cells.mass, objective)
    old, new = (np.average(granted == cells.truth, weights=weights) for granted in (before, after))
    changes = [
        f"the gap in {line.rate} by {line.attribute} goes from {100 * line.before:.1f} to {100 * line.after:.1f} points"
        for line in gaps.dropna().itertuples()
    ]
    if not changes:
        return f"There is {NOT_ENOUGH} to compare any two groups."
    rows = f"On the {len(before):,} rows that set the rule"
    return f"{rows}, {', '.join(changes)}, and {OBJECTIVES[objective]} goes from {old:.1%} to {new:.1%}."


def _levelling_cautions(cells: Cells, before: Answers, after: Answers) -> list[Caution]:
    """Where the gap was narrowed only by taking from the better off."""
    cautions = []
    for attribute, groups in cells.groups.items():
        old, new = (cells.rates(attribute, None, granted).reportable().value for granted in (before, after))
        change = np.nan_to_num(new - old)
        if change.min() < -0.005 and change.max() < -TOKEN_RISE * change.min():
            loser = groups.categories[change.argmin()]
            most = "no group's rises" if change.max() <= 0 else f"no group's rises by over {100 * change.max():.1f}"
            text = (
                f"By {attribute}, the repair makes nobody better off as a group: the selection rate of "
                f"{loser} falls by {-100 * change.min():.1f} points and {most}."
            )
            cautions.append(Caution(text, "levelling_down", [attribute], group=loser, fall=float(-change.min())))
    return cautions


def _proxy_caution(cells: Cells, others: pd.DataFrame) -> Caution:
    """That a blind rule still tells the groups apart, and by which columns."""
    levels = {name: categorise(values, decide_edges(values)).codes for name, values in others.items()}
    strength = {
        name: max(cramers_v(cross_counts(groups.codes, codes)) for groups in cells.groups.values())
        for name, codes in levels.items()
    }
    proxies = [
        name for name in sorted(strength, key=strength.__getitem__, reverse=True) if strength[name] >= LEAST_PROXY
    ]
    such_as = f", such as {name_some(proxies[:3])}" if proxies else ""
    text = (
        f"The repair does not read {' or '.join(cells.groups)}, but it works through proxies: it estimates each "
        f"person's group from other columns{such_as}, and moves their cut-off by that estimate."
    )
    return Caution(text, "proxies", proxies)


class Wrapped(Migrated):
    """`estimator`, kept from the `hidden` columns of tables like `X`. `classes[side]` is the favourable label.

    A hidden column keeps its place and holds one value for everyone, so an estimator that picks columns by name or
    by position gets the ones that it expects. `columns` and `meaning` are `audit_model`'s `columns` and `classes`,
    for an estimator that is fitted already.
    """

    def __init__(
        self,
        estimator: Any,
        X: Any,
        hidden: list[str],
        classes: np.ndarray,
        side: int,
        prefit: bool,
        seed: int,
        columns: Sequence[Any] | None = None,
        meaning: Sequence[Any] | None = None,
    ) -> None:
        if not hasattr(estimator, "predict"):
            raise InputError(f"estimator must be a classifier with predict, not a {type(estimator).__name__}.")
        self.prefit = prefit or isinstance(estimator, FrozenEstimator)
        self.estimator = estimator if self.prefit else _seeded(fresh(estimator), seed)
        self.cautions: list[Caution] = []
        self._target = Target("y", {label(value): place == side for place, value in enumerate(classes)})
        self._cutoff, X = 0.5, in_pandas(X)
        frame, self._named = _frame(X), hasattr(X, "columns")
        # By text name, the table's own name for each column.
        self._names = dict(zip(frame.columns, X.columns if self._named else frame.columns, strict=True))
        self._usual = {name: _usual_value(frame[name]) for name in hidden}
        self._held = {name: pd.Series([0]) for name in hidden}
        if self.prefit:
            self._outputs = Outputs(estimator, self._target, meaning)
            # An array is the estimator's own input, as everywhere in scikit-learn.
            whole = None if self._named else list(frame.columns)
            if whole and columns is None and signature(estimator, frame).width == len(whole):
                columns = whole
            self._inputs = Inputs(estimator, frame, self._names, columns, whole)
            self._held = {name: value for name, value in self._usual.items() if name in self._inputs.taken}

    def fit(
        self, X: Any, rows: np.ndarray, y: np.ndarray, weights: Floats | None, folds: Positions
    ) -> tuple[np.ndarray, Floats]:
        """Fit to these `rows` of X, unless it is fitted. Returns which of them can set a rule, and their gains."""
        usable = np.arange(len(y))
        if self.prefit:
            granted, score = self._ask(self.estimator, _rows(self._shown(X), rows))
        else:
            usable, (granted, score) = self._cross_fit(self._fit_all(X, rows, y, weights), y, weights, folds)
        # A classifier may cut its probability elsewhere than at one half.
        if ((score > 0.5) != granted).any() and 0 < granted.mean() < 1:
            self._cutoff = (score[granted == 0].max() + score[granted == 1].min()) / 2
        if self.prefit and self._held:
            given = " and ".join(f"{label(value.iloc[0])} as their {name}" for name, value in self._held.items())
            text = f"The estimator reads protected columns. To make it blind, everyone is given {given}."
            self.cautions.append(Caution(text, "held", self._held))
        return usable, 2 * (score - self._cutoff)

    def gain(self, X: Any) -> Floats:
        """Twice the probability of the favourable label less the cut-off: above 0 where the estimator grants."""
        return 2 * (self._ask(self.estimator, self._shown(X)).score - self._cutoff)

    def own_answers(self, X: Any) -> NDArray[np.bool_]:
        """Whom an estimator that came fitted favours when nothing is hidden from it."""
        return self._ask(self.estimator, self._shown(X, blind=False)).granted

    def _shown(self, X: Any, blind: bool = True) -> Any:
        frame = _frame(X := in_pandas(X))
        if not hasattr(X, "columns"):
            frame = frame.set_axis(list(self._names), axis="columns")
        held = {name: value.repeat(len(frame)).array for name, value in self._held.items() if blind}
        frame = frame.assign(**held)
        if self.prefit:
            for name in self._inputs.taken:
                require_column(frame, name)
            return self._inputs(frame)
        names = {name: own for name, own in self._names.items() if name in held or name not in self._usual}
        frame = frame[[require_column(frame, name) for name in names]]
        return frame.set_axis(list(names.values()), axis="columns") if self._named else frame.to_numpy()

    def _ask(self, estimator: Any, shown: Any) -> Scores:
        return (self._outputs if self.prefit else Outputs(estimator, self._target))(shown, len(shown))

    def _fit_all(self, X: Any, rows: np.ndarray, y: np.ndarray, weights: Floats | None) -> Any:
        # Zero hides a column from nearly every estimator. An encoder may insist on one of the column's real values,
        # and an estimator that is set up for the other columns alone insists on its absence.
        errors = []
        for held in [self._held, self._usual, {}] if self._usual else [{}]:
            self._held = held
            try:
                self.estimator = fit_weighted(self.estimator, shown := _rows(self._shown(X), rows), y, weights)
                return shown
            except (ValueError, TypeError, AttributeError) as error:
                errors.append(error)
        raise errors[0]

    def _cross_fit(
        self, shown: Any, y: np.ndarray, weights: Floats | None, folds: Positions
    ) -> tuple[np.ndarray, Floats]:
        """Rows, with their answers and under those their scores, from fits that did not see them."""

        def ask(seen: Positions, unseen: Positions) -> Floats:
            part = fit_weighted(self.estimator, _rows(shown, seen), y[seen], None if weights is None else weights[seen])
            found = np.array(self._ask(part, _rows(shown, unseen)), dtype=float).T
            if is_coarse(found[:, 1]):
                raise _Coarse(part, unseen, found)
            return found

        try:
            return np.arange(len(y)), cross_fit(ask, folds, "Fitting the estimator").T
        except _Coarse as coarse:
            self.estimator, unseen, found = coarse.args
            return unseen, found.T


class _Coarse(Exception):
    """A fold's scores lie in blocks. Another fit would have other blocks, so the rule is set for this one alone."""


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


def _frame(X: Any) -> pd.DataFrame:
    return named_frame(X if hasattr(X, "columns") or isinstance(X, list) else np.asarray(X))


def _usual_value(values: pd.Series) -> pd.Series:
    """The most common value, in the column's own type and without its row's id."""
    codes = pd.factorize(as_category(values))[0]
    place = np.argmax(codes == np.bincount(codes[codes >= 0], minlength=1).argmax())
    return values.iloc[[place]].reset_index(drop=True)


def _rows(shown: Any, rows: np.ndarray) -> Any:
    return shown.iloc[rows] if isinstance(shown, pd.DataFrame) else shown[rows]


def _seeded(estimator: Any, seed: int) -> Any:
    unset = [name for name, value in estimator.get_params().items() if name.endswith("random_state") and value is None]
    return estimator.set_params(**dict.fromkeys(unset, seed)) if unset else estimator

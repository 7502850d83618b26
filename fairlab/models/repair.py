"""Any classifier, with its cut-off moved person by person until the groups' rates are within a limit."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from fairlab._utils.display import as_html
from fairlab._utils.frames import kind_of, label, level_places, listing, require_column
from fairlab._utils.limits import enforce
from fairlab._utils.progress import task
from fairlab.data.binning import categorise, decide_edges, fitted_places
from fairlab.data.splits import assign_folds
from fairlab.errors import InputError, warn_all, whole_number
from fairlab.io.convert import convert
from fairlab.models import repair_results as results
from fairlab.models.membership import Known, Membership
from fairlab.models.parity import Cells, checked_constraint, checked_gap, choose_shift
from fairlab.models.trees import TreeColumns
from fairlab.models.wrapped import Folds, Wrapped
from fairlab.rules import inputs
from fairlab.rules.base import TableClassifier
from fairlab.stats.design import Design, Floats


class FairPostprocessor(MetaEstimatorMixin, TableClassifier):
    """A binary classifier whose groups' rates differ by at most `max_gap`, at the least cost to its own score.

    It grants where p(x) − t − Σ λ_c P(c | x) > 0, with p the estimator's probability, t its cut-off, and c the groups,
    or for error rates the groups within each true outcome. λ is set on cross-validated scores. A row always gets
    the same answer. An estimator that already meets the limit keeps its answers.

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
        The most by which the highest group's rate may exceed the lowest's. Each group aims two standard errors inside
        the limit, by at most a quarter of it. Groups of fewer than 20 rows are left out and named.
    blind : bool, default True
        Whether predicting does without the protected columns. The estimator is then not shown them either, and
        the group is estimated from the other columns: a blind rule works through proxies.
    prefit : bool, default False
        Whether `estimator` is fitted already, and is to be kept as it is. Give `fit` rows that it has not seen.
    favourable : label, optional
        The answer that people want; by default the last in sorted order.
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
    rates_ : DataFrame
        attribute, rate, group, rows, and that group's rate `before` and `after`, with `low` and `high`.
    limit_met_ : bool
        Whether every gap was measured, and is within the limit.
    summary_ : str
        The gaps and the accuracy, before and after. Like the two tables, it is of the rows that set the rule.
    cautions_ : list of str
        What `fit` warned of.
    classes_, favourable_
        The two answers, and the favourable one.

    Examples
    --------
    >>> import fairlab
    >>> table = fairlab.load_example("adult")[0][:3000]
    >>> X, y = table.drop(columns="income"), table["income"]
    >>> fair = fairlab.FairPostprocessor(fairlab.BoostedTrees(), ["sex"], max_gap=0.05).fit(X, y)
    >>> fair.limit_met_, len(fair.predict(X.drop(columns="sex")))
    (True, 3000)
    """

    def __init__(
        self,
        estimator: Any,
        protected: Any = (),
        *,
        constraint: str = "demographic_parity",
        max_gap: float = 0.02,
        blind: bool = True,
        prefit: bool = False,
        favourable: Any = None,
        bins: Mapping[Any, Sequence[Any]] | None = None,
        cv: int = 3,
        random_state: int = 0,
    ) -> None:
        self.estimator = estimator
        self.protected = protected
        self.constraint = constraint
        self.max_gap = max_gap
        self.blind = blind
        self.prefit = prefit
        self.favourable = favourable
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
        >>> fairlab.FairPostprocessor(fairlab.BoostedTrees(), [0], max_gap=0.05).fit(X, y).limit_met_
        True
        """
        warn_all(self._fit(X, y, sample_weight, clusters).cautions_)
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
        >>> fair = fairlab.FairPostprocessor(fairlab.BoostedTrees(), [0], max_gap=0.05).fit(X, y)
        >>> (fair.decision_function(X[:2]) > 0).tolist()
        [False, True]
        """
        check_is_fitted(self)
        needed = dict.fromkeys([*self._read.names, *self._levels])
        frame = inputs.prediction_frame(type(self).__name__, X, self._columns, needed)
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
        >>> fairlab.FairPostprocessor(fairlab.BoostedTrees(), [0], max_gap=0.05).fit(X, y).predict(X[:2]).tolist()
        ['no', 'yes']
        """
        places = (self.decision_function(X) > 0).astype(int)
        return self.classes_[places]

    def _fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None, clusters: ArrayLike | None = None) -> Self:
        """`fit` without its warnings, for callers that show `cautions_` themselves."""
        constraint, _ = checked_constraint(self.constraint), checked_gap(self.max_gap)
        given = inputs.training(X, y, self.protected, sample_weight)
        # `given` has no rows of weight 0.
        rows = np.arange(len(given.frame)) if sample_weight is None else np.flatnonzero(np.asarray(sample_weight))
        self._settle_answers(given)
        design = Design(weights=given.weights, clusters=_cluster_codes(clusters, X, rows))
        cells = Cells(self._settle_groups(given), given.numbers == self._side, design, constraint)
        hidden = given.protected if self.blind else []
        others = given.frame.drop(columns=hidden)
        if others.empty:
            raise InputError(
                f"A blind rule reads no protected column, and X has {len(hidden)} feature(s), all protected."
            )
        seed = whole_number(self.random_state, "random_state", 0)
        self._model = Wrapped(self.estimator, X, hidden, self.classes_, self._side, self.prefit, seed)
        self._columns, self._read = list(given.frame.columns), TreeColumns(others)
        usable, gain = self._model.fit(X, rows, self.classes_[given.numbers], design.weights, self._folds(cells))
        cells, others = cells.take(usable), others.iloc[usable]
        known = Known(self._read(others), gain, {name: groups.codes for name, groups in cells.groups.items()})
        self._describe(cells, gain > 0, self._set_rule(known, cells), others)
        self.estimator_ = self._model.estimator
        self._record_columns(X, given.frame)
        return self

    def _settle_answers(self, given: inputs.Training) -> None:
        self.classes_, names = given.classes, [label(value) for value in given.classes]
        if len(names) > 2:
            raise InputError(
                f"Only binary classification is supported. The labels are {listing(names)}: "
                "fit to whether each is favourable, such as y.isin([...])."
            )
        if np.bincount(given.numbers).min() < 2:
            raise InputError("One of the two labels has only 1 sample, and cross-validation takes at least 2.")
        self._side = 1 if self.favourable is None else int(level_places(names, [label(self.favourable)])[0])
        if self._side < 0:
            raise InputError(f"No row has the label {self.favourable!r}. Set favourable to one of {listing(names)}.")
        self.favourable_ = self.classes_[self._side]

    def _settle_groups(self, given: inputs.Training) -> dict[str, pd.Categorical]:
        inputs.check_bins(self.bins)
        frame, protected = given.frame, given.protected
        if not protected:
            raise InputError("A repair compares groups, and no column is protected. Set protected to one or more.")
        bins = {require_column(frame, name): edges for name, edges in (self.bins or {}).items()}
        self._edges = {name: bins[name] if name in bins else decide_edges(frame[name]) for name in protected}
        self._kinds = {name: kind_of(frame[name]) for name in protected}
        groups = {name: categorise(frame[name], self._edges[name]).remove_unused_categories() for name in protected}
        for name, found in groups.items():
            enforce("levels", len(found.categories), f"{name!r} has {len(found.categories):,} groups", "Merge some")
        self._levels = {} if self.blind else {name: list(found.categories) for name, found in groups.items()}
        return groups

    def _folds(self, cells: Cells) -> Folds:
        folds = assign_folds(cells.truth, whole_number(self.cv, "cv", 2), self.random_state, cells.design.clusters)
        return [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds)]

    def _set_rule(self, known: Known, cells: Cells) -> np.ndarray:
        """Set the shift on rows that no model saw, and return the answers that it gives them."""
        families = [family for family in cells.families() if len(family.kept) > 1]
        settings, folds = (cells, families, self._read, self.blind, self.random_state), self._folds(cells)
        gain, membership = known.gain.copy(), np.zeros((len(known.gain), sum(len(f.kept) for f in families)))
        with task("Estimating the groups", len(folds) + 1) as advance:
            for seen, unseen in folds:
                gain[unseen], membership[unseen] = Membership(known, seen, *settings)(known.take(unseen))
                advance()
            self._membership = Membership(known, np.arange(len(gain)), *settings)
        self._shift = choose_shift(gain, membership, cells, families, self.max_gap)
        return gain > membership @ self._shift

    def _describe(self, cells: Cells, before: np.ndarray, after: np.ndarray, others: pd.DataFrame) -> None:
        families = cells.families()
        self.rates_ = results.rate_table(cells, families, before, after)
        self.gaps_ = results.gap_table(cells, families, before, after)
        self.limit_met_ = bool((self.gaps_["after"] <= self.max_gap + 1e-12).all())
        self.summary_ = results.summary(self.gaps_, cells, before, after)
        self.cautions_ = results.limit_cautions(self.gaps_, self.rates_, self.max_gap)
        self.cautions_ += results.levelling_cautions(cells, before, after) + self._model.cautions
        if self.blind and self._shift.any():
            self.cautions_.append(results.proxy_caution(cells, others))

    def _group_codes(self, values: pd.Series) -> np.ndarray:
        name = str(values.name)
        found = categorise(convert(values, self._kinds[name]), self._edges[name])
        return fitted_places(found, self._levels[name], name, "no limit covers them")

    def __sklearn_clone__(self) -> Self:
        # An ordinary clone would unfit a prefit estimator, inside every grid search.
        settings = self.get_params(deep=False)
        kept = {"estimator": copy(self.estimator)} if self.prefit else {}
        return type(self)(**{name: clone(value, safe=False) for name, value in settings.items()} | kept)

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

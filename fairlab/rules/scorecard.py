"""A few rules with whole points and one cut-off, fitted for accuracy under a limit on DS."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fairlab._utils.arguments import choice, several
from fairlab._utils.devices import Device, resolve_device
from fairlab._utils.display import as_html
from fairlab._utils.frames import label, listing, matching_levels, require_column
from fairlab.errors import InputError, warn_all, whole_number
from fairlab.mining.conditions import match
from fairlab.rules import inputs, scorecard_review
from fairlab.rules.base import TableClassifier
from fairlab.rules.scorecard_fit import Rows, card_items, directions_of, fit_card
from fairlab.rules.settings import ScorecardSettings, check_numbers


class Scorecard(TableClassifier):
    """Add up the points of the rules that a row meets; a total of `cutoff_` or more gets the favourable answer.

    The protected columns are needed to fit, and are never read to predict. A card meets its limit partly through
    proxies for a group, so read the rules with a high `proxy` and those that run `against_evidence`.

    Parameters
    ----------
    protected : str or list of str
        The columns of `X` that hold protected attributes.
    max_rules : int, default 25
        The most rules on the card. Each has one to three conditions and at most 20 points, plus or minus.
    max_ds : float, default 0.02
        The most DS on each protected attribute, which always holds on the training rows. So that it tends to hold on
        new rows too, the fit aims one standard error lower, by at most a quarter of it. 1 sets no limit.
    worst_group : bool, default False
        DS is a mean over groups, in which one badly treated group can hide. With True, `max_ds` also limits the worst
        group's gap: the highest group's favourable rate less the lowest's.
    monotone : bool or dict, default False
        With True, a larger number or a later date moves the total one way only: the way in which that column goes
        with the outcome in the training rows. A dict such as {"income": 1, "debt": -1} names the columns and their
        directions, with True for a column's own and 0 for none.
    favourable : label or list of labels, optional
        What points count towards; of two labels, the last in sorted order by default. With more than two classes
        the answers are the favourable label and "not" that label.
    bins : dict, optional
        Inner edges by column, such as {"age": [25, 60]}. They set the groups of a numeric protected attribute
        (quartiles otherwise), and the thresholds that rules may use for any other column.
    random_state : int, RandomState or None, default 0
        Picks the 60,000 rows on which rules are sought in a larger table. Nothing else is random.
    device : str or torch.device, optional
        Where to search.

    Attributes
    ----------
    rules_ : DataFrame
        By falling points: rule, points, rows (the training rows that meet it), proxy (its proxy score), rate and
        others_rate (the favourable share among those rows and among the rest), and against_evidence (the points
        reward what goes with the unfavourable outcome, or the reverse).
    cutoff_ : int
        The least total that gets the favourable answer.
    gaps_ : DataFrame
        On the training rows, for each attribute: ds, and worst_gap, by which `group` falls behind `reference`.
    directions_ : dict
        For each monotone column, 1 if more never lowers the total and -1 if more never raises it.
    favourable_ : label
        The favourable answer.
    classes_ : ndarray
        The two answers.
    cautions_ : list of str
        What could mislead: nearly constant answers, rules against their evidence, a group that DS hides, groups too
        small to limit.

    Examples
    --------
    >>> import pandas as pd
    >>> from fairlab import Scorecard
    >>> X = pd.DataFrame({"sex": ["f", "f", "m", "m"] * 20, "debts": [0, 3] * 40})
    >>> card = Scorecard(["sex"], favourable="lend", monotone=True).fit(X, ["lend", "refuse"] * 40)
    >>> card.directions_, card.gaps_["worst_gap"].tolist()
    ({'debts': -1}, [0.0])
    """

    # A card that was pickled before these settings existed was fitted without them.
    monotone: bool | Mapping[Any, int] = False
    worst_group = False

    def __init__(
        self,
        protected: Any = (),
        *,
        max_rules: int = ScorecardSettings.max_rules,
        max_ds: float = ScorecardSettings.max_ds,
        worst_group: bool = ScorecardSettings.worst_group,
        monotone: bool | Mapping[Any, int] = ScorecardSettings.monotone,
        favourable: Any = None,
        bins: Mapping[Any, Sequence[Any]] | None = None,
        random_state: Any = 0,
        device: Device = None,
    ) -> None:
        self.protected = protected
        self.max_rules = max_rules
        self.max_ds = max_ds
        self.worst_group = worst_group
        self.monotone = monotone
        self.favourable = favourable
        self.bins = bins
        self.random_state = random_state
        self.device = device

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Choose rules, points and cut-off, and warn of each of `cautions_`.

        Parameters
        ----------
        X : DataFrame or array of shape (rows, columns)
            It includes the protected columns.
        y : array-like of shape (rows,)
        sample_weight : array-like of shape (rows,), optional
            How many rows each row counts for, in the accuracy and in the limit. Weights that average less than 1 are
            scaled up to that.

        Returns
        -------
        Scorecard
            This card, fitted.

        Examples
        --------
        >>> from fairlab import Scorecard
        >>> len(Scorecard().fit([["high"], ["low"]], [True, False], sample_weight=[30, 50]).rules_)
        1
        """
        warn_all(self._fit(X, y, sample_weight).cautions_)
        if self._merged:
            message = (
                f"The labels have more than two classes, so the card answers {listing(self.classes_)}. Its own score "
                f"allows for that; for scikit-learn's metrics, fit it to y.isin({self._wanted!r}) instead."
            )
            warn_all([message])
        return self

    def total_points(self, X: Any) -> np.ndarray:
        """Each row's total.

        Parameters
        ----------
        X : DataFrame or array of shape (rows, columns)
            A value that was not seen in training meets "≠" conditions only.

        Returns
        -------
        ndarray of int, shape (rows,)

        Examples
        --------
        >>> from fairlab import Scorecard
        >>> card = Scorecard().fit([["high"], ["low"]] * 20, [True, False] * 20)
        >>> (card.total_points([["high"], ["low"]]) >= card.cutoff_).tolist()
        [True, False]
        """
        return self._matches(X) @ self.rules_["points"].to_numpy()

    def predict(self, X: Any) -> np.ndarray:
        """The favourable answer where the total reaches `cutoff_`, and the other answer elsewhere.

        Parameters
        ----------
        X : DataFrame or array of shape (rows, columns)

        Returns
        -------
        ndarray of shape (rows,)

        Examples
        --------
        >>> from fairlab import Scorecard
        >>> Scorecard().fit([["high"], ["low"]] * 20, [1, 0] * 20).predict([["high"]]).tolist()
        [1]
        """
        granted = self.total_points(X) >= self.cutoff_
        return self.classes_[np.where(granted, self._favourable, 1 - self._favourable)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """A logistic curve in the total that crosses one half at the cut-off.

        Only its slope is fitted, so it agrees with `predict` but is not calibrated for each group.

        Parameters
        ----------
        X : DataFrame or array of shape (rows, columns)

        Returns
        -------
        ndarray of shape (rows, 2)
            In the order of `classes_`.

        Examples
        --------
        >>> from fairlab import Scorecard
        >>> Scorecard().fit([["high"], ["low"]] * 20, [1, 0] * 20).predict_proba([["high"]]).round(1).tolist()
        [[0.0, 1.0]]
        """
        probability = expit((self.total_points(X) - self.cutoff_ + 0.5) * self._slope)
        return np.column_stack([1 - probability, probability] if self._favourable else [probability, 1 - probability])

    def reasons(self, X: Any, most: int = 3) -> pd.DataFrame:
        """The rules that cost each refused row most: penalties that apply to it, and rewards that it misses.

        Parameters
        ----------
        X : DataFrame or array of shape (rows, columns)
        most : int, default 3
            The most reasons for a row.

        Returns
        -------
        DataFrame
            A line for each reason, under its row's index and dearest first: the `rule`, its `points`, whether it
            `applies`, and the `reason` in words. A row that gets the favourable answer has no line.

        Examples
        --------
        >>> import pandas as pd
        >>> from fairlab import Scorecard
        >>> X = pd.DataFrame({"arrears": ["yes", "no", "no"] * 20})
        >>> Scorecard().fit(X, X["arrears"] == "no").reasons(X.head(3))[["rule", "applies"]]
                    rule  applies
        0  arrears = yes     True
        """
        matches = self._matches(X)
        index = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(matches))
        return scorecard_review.reasons(self.rules_, self.cutoff_, matches, index, whole_number(most, "most"))

    def __str__(self) -> str:
        if not hasattr(self, "rules_"):
            return repr(self)
        lines = [f"{points:+6d}  {rule}" for rule, points in self.rules_[["rule", "points"]].itertuples(False)]
        gaps = scorecard_review.gap_sentences(self.gaps_) if hasattr(self, "gaps_") else []
        return "\n".join([self._instruction(), *(["points  rule", *lines] if lines else []), *gaps, *self.cautions_])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _repr_html_(self) -> str:
        return as_html(str(self), preformatted=True)

    @property
    def _answers(self) -> list[str]:
        """The unfavourable and the favourable answer, quoted."""
        return [repr(label(self.classes_[side])) for side in (1 - self._favourable, self._favourable)]

    def _instruction(self) -> str:
        no, yes = self._answers
        if not self._rules:
            return f"The card has no rules: answer {yes if self.cutoff_ <= 0 else no} for everyone."
        return (
            f"Add the points of every rule that applies. If the total is {self.cutoff_} or more, answer {yes}; "
            f"otherwise answer {no}."
        )

    def _is_right(self, answers: np.ndarray, labels: pd.Series) -> np.ndarray:
        return (answers == self.favourable_) == labels.isin(self._wanted).to_numpy()

    def _matches(self, X: Any) -> np.ndarray:
        """(rows, rules): which rules apply."""
        check_is_fitted(self)
        names = list(self._items.levels)
        needed = sorted({names[condition.column] for rule in self._rules for condition in rule})
        frame = inputs.prediction_frame("Scorecard", X, self._columns, needed)
        return match(self._rules, self._items.codes(frame))

    def _fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None, groups: pd.DataFrame | None = None) -> Self:
        """`fit` without its warnings, for callers that show their own cautions and may have formed the `groups`."""
        check_numbers(self)
        choice("worst_group", self.worst_group, (False, True))
        inputs.check_bins(self.bins)
        device, given = resolve_device(self.device), inputs.training(X, y, self.protected, sample_weight)
        features = given.frame.drop(columns=given.protected)
        if features.empty:
            raise InputError("Every column is protected, and a scorecard reads none of those. Add other columns.")
        bins = {require_column(given.frame, name): edges for name, edges in (self.bins or {}).items()}
        favourable = self._settle_answers(given.classes)[given.numbers]
        if groups is None:
            rows = Rows.of(given.frame[given.protected], bins, favourable, given.weights)
        else:
            rows = Rows.of(groups[given.used], {}, favourable, given.weights)
        self.directions_ = directions_of(features, self.monotone, rows.favourable, rows.weights)
        self._items = card_items(features, bins, self.directions_, given.weights)
        settings = ScorecardSettings(self.max_rules, self.max_ds, worst_group=self.worst_group)
        codes = self._items.codes(features)
        card = fit_card(rows, self._items, codes, self.directions_, settings, self.random_state, device)

        self._rules, self.cutoff_, self._slope = card.rules, card.cutoff, scorecard_review.slope(card, rows)
        self.gaps_ = scorecard_review.training_gaps(card, rows)
        self.rules_ = scorecard_review.rule_table(card, rows)
        self.cautions_ = scorecard_review.cautions(card, rows, self.rules_, self.gaps_, self._answers, self.max_ds)
        self._columns = list(given.frame.columns)
        self._record_columns(X, given.frame)
        return self

    def _settle_answers(self, classes: np.ndarray) -> np.ndarray:
        """Set the two answers, and return which classes are favourable."""
        names = [label(value) for value in classes]
        if self.favourable is None and len(classes) > 2:
            raise InputError(
                f"Only binary classification is supported. Set favourable to one or more of {listing(names)}."
            )
        wanted = np.zeros(len(classes), dtype=bool)
        for value in [classes[-1]] if self.favourable is None else several(self.favourable):
            found = [label(value)] if label(value) in names else matching_levels(names, value)
            if not found:
                raise InputError(f"No row has the label {label(value)!r}. Set favourable to one of {listing(names)}.")
            wanted |= np.isin(names, found)
        if wanted.all() or not wanted.any():
            raise InputError(f"favourable must name some of the labels {listing(names)}, and not all of them.")
        self._wanted, self._merged = classes[wanted].tolist(), len(classes) > 2
        if not self._merged:
            self.classes_, self._favourable = classes, int(wanted[1])
        else:
            text = " or ".join(map(label, self._wanted))
            answers = [f"not {text}", self._wanted[0] if len(self._wanted) == 1 else text]
            self.classes_, self._favourable = np.array(answers, dtype=object), 1
        self.favourable_ = self.classes_[self._favourable]
        return wanted

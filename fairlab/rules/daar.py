"""DAAR, the discrimination-aware association rule classifier, as a scikit-learn estimator."""

import copy
from collections.abc import Mapping, Sequence
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from fairlab._utils.arguments import choice
from fairlab._utils.progress import task
from fairlab._utils.resources import Device, resolve_device
from fairlab._utils.text import counted, label
from fairlab.errors import InputError, warn_all
from fairlab.mining.items import Items
from fairlab.mining.lattice import Criteria
from fairlab.results import Caution, as_html
from fairlab.rules.base import TableClassifier, check_bins, prediction_frame, training, weigh_classes
from fairlab.rules.explaining import RowExplanation, Rulebook, RuleExplanation
from fairlab.rules.mined import Decisions, mine, vote
from fairlab.rules.scores import nearly_constant, small_groups_caution
from fairlab.rules.settings import MiningSettings, Thresholds, check_numbers

# A model tries its answers on this many training rows, to notice when they are nearly constant. A pickle holds none.
SAMPLE_ROWS = 512
_UNCHANGED: Any = object()


class DAAR(TableClassifier):
    """Mine rules `conditions → class`, drop the discriminatory ones, and let those that remain vote.

    With default arguments this is the method of Luo, Liu, Koprinska and Chen (2017); `class_weight`,
    `min_improvement` and `max_proxy` are fairlab's additions. Every threshold is inclusive. Filtering rules
    guarantees no level of discrimination in the answers: measure it on new rows.

    Parameters
    ----------
    protected : str or list of str
        The columns of `X` that hold protected attributes.
    min_support : float, default 0.01
        The least share of rows that meet a rule's conditions and have its class.
    min_confidence : float, default 0.6
        The least share of the rows meeting the conditions that have the class.
    max_length : int or None, default 4
        The most conditions in a rule, plus one for the class. None sets no limit.
    max_dci : float, default 0.1
        Rules with a higher DCI are dropped; 1 keeps all. For a rule for class y with the protected condition S = s,
        the DCI is |p − q| / (p + q), where p = P(y | S = s) and q = P(y | S ≠ s).
    growth : {"frequent", "confident"}, default "frequent"
        "frequent" mines every rule that meets both thresholds. "confident" also asks that a long rule be such a rule
        with one condition fewer, joined with a one-condition rule for the same class.
    class_weight : "balanced", dict or None, default None
        "balanced" takes support within the rule's class, and confidence as if classes were equally large.
        A dict {label: weight} multiplies the weights of each class's rows.
    min_improvement : float, optional
        How far a rule's confidence must exceed that of every rule made of some of its conditions.
    max_proxy : float, optional
        Rules with a higher proxy score are dropped. It is the largest over groups s of |a − b| / (a + b), where
        a = P(conditions | S = s) and b = P(conditions | S ≠ s).
    bins : dict, optional
        Inner edges by column, such as {"age": [25, 60]}. An edge belongs to the range below it.
    n_bins : int, default 4
        How many ranges other numbers and dates are cut into, on the training rows.
    unknown : dict, optional
        By column, the numbers that mean unknown, such as {"age": [8888]}. They lie in no range. By default they are
        found as in an audit; an empty list takes every number of a column as it is.
    device : str or torch.device, optional
        Where to count and to vote.

    Attributes
    ----------
    rules_ : DataFrame
        Every mined rule by rising DCI: rule, label, support, confidence, dci, proxy, kept, reason (why it was
        dropped), rows (training rows that meet its conditions) and hits (those of them that have its class).
    classes_ : ndarray
        The sorted labels.
    cautions_ : list of Caution
        What could mislead: nearly constant answers, groups too small for the proxy score.
    rulebook_ : Rulebook
        The rules as arrays, with the levels of the columns.

    References
    ----------
    Luo, Liu, Koprinska and Chen (2017). DAAR: A Discrimination-Aware Association Rule Classifier for Decision Support.
    Transactions on Large-Scale Data- and Knowledge-Centered Systems XXXII. The DCI above is fairlab's reading of it.

    Examples
    --------
    >>> import pandas as pd
    >>> from fairlab import DAAR
    >>> X = pd.DataFrame({"sex": ["f", "m", "m", "f", "f"] * 20, "skill": ["high", "high", "low", "low", "low"] * 20})
    >>> model = DAAR(["sex"], max_length=2).fit(X, ["hire", "hire", "hire", "reject", "reject"] * 20)
    >>> model.rules_[["rule", "label", "dci", "kept"]]
               rule   label  dci   kept
    0  skill = high    hire  0.0   True
    1   skill = low  reject  0.0   True
    2       sex = m    hire  0.5  False
    3       sex = f  reject  1.0  False
    """

    def __init__(
        self,
        protected: Any = (),
        *,
        min_support: float = 0.01,
        min_confidence: float = MiningSettings.min_confidence,
        max_length: int | None = MiningSettings.max_length,
        max_dci: float = Thresholds.max_dci,
        growth: str = "frequent",
        class_weight: str | Mapping[Any, float] | None = None,
        min_improvement: float | None = None,
        max_proxy: float | None = None,
        bins: Mapping[Any, Sequence[Any]] | None = None,
        n_bins: int = 4,
        unknown: Mapping[Any, Sequence[float]] | None = None,
        device: Device = None,
    ) -> None:
        self.protected = protected
        self.min_support = min_support
        self.min_confidence = min_confidence
        self.max_length = max_length
        self.max_dci = max_dci
        self.growth = growth
        self.class_weight = class_weight
        self.min_improvement = min_improvement
        self.max_proxy = max_proxy
        self.bins = bins
        self.n_bins = n_bins
        self.unknown = unknown
        self.device = device

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Mine and filter the rules of a table.

        Parameters
        ----------
        X : DataFrame or array of shape (rows, columns)
            It includes the protected columns.
        y : array-like of shape (rows,)
            Labels of any type, in two or more classes.
        sample_weight : array-like of shape (rows,), optional
            How many rows each row counts for. Weights that average less than 1 are scaled up to that.
        """
        self._check_settings()
        device, balanced = resolve_device(self.device), self.class_weight == "balanced"
        criteria = Criteria(
            self.min_support, self.min_confidence, self.max_length, self.growth, balanced, self.min_improvement
        )
        with task("Mining rules", 4) as advance:
            given = training(X, y, self.protected, sample_weight)
            if isinstance(self.class_weight, Mapping):
                given = weigh_classes(given, self.class_weight)
            frame, numbers = given.frame, given.numbers
            advance()
            items = Items.fit(frame, self.bins, self.n_bins, given.protected, given.weights, self.unknown)
            advance()
            codes, protected = items.codes(frame), [frame.columns.get_loc(name) for name in given.protected]
            advance()
            rules = mine(codes, items.columns, numbers, protected, criteria, given.weights, device)
        self.rulebook_ = Rulebook(rules, items, given.classes, [repr(label(value)) for value in given.classes])
        self.classes_ = given.classes
        shares = None if given.weights is None else given.weights / given.weights.sum()
        size = min(len(frame), SAMPLE_ROWS) if shares is None else SAMPLE_ROWS
        sample = np.random.default_rng(0).choice(len(frame), size, replace=shares is not None, p=shares)
        self._sample = codes[:, sample], np.bincount(numbers[sample], minlength=len(given.classes))
        self._record_columns(X, frame)
        warn_all(self._filter())
        return self

    @cached_property
    def rules_(self) -> pd.DataFrame:
        """The table of rules. Its text is written on first use, which a search over settings never makes."""
        check_is_fitted(self)
        return self.rulebook_.table(*self._thresholds)

    def with_thresholds(self, *, max_dci: float = _UNCHANGED, max_proxy: float | None = _UNCHANGED) -> Self:
        """A fitted copy that filters the same rules by other thresholds, with no new mining. One not given stays.

        Examples
        --------
        >>> from fairlab import DAAR
        >>> model = DAAR(["0"], max_dci=1).fit([["m", "high"], ["f", "low"]] * 20, ["hire", "reject"] * 20)
        >>> model.with_thresholds(max_dci=0.1).rules_.query("kept")["rule"].tolist()
        ['1 = high', '1 = low']
        """
        changes = {"max_dci": max_dci, "max_proxy": max_proxy}
        check_is_fitted(self)
        model = copy.copy(self)
        model.__dict__.update({name: value for name, value in changes.items() if value is not _UNCHANGED})
        model._sample = self._sample
        model._check_settings()
        warn_all(model._filter())
        return model

    def predict(self, X: Any) -> np.ndarray:
        """For each row, the class that most of the kept rules matching it vote for.

        A number beyond the training range belongs with the nearest end. A new category meets no condition.
        """
        decided = self._decide(self._codes(X))
        return self.classes_[decided.labels.numpy()]

    def predict_proba(self, X: Any) -> np.ndarray:
        """(rows, classes): each class's share of the vote, with one more vote split as the training classes are.

        It ranks rows and agrees with `predict`, but is not calibrated.
        """
        return self._decide(self._codes(X)).shares(self.rulebook_.rules.class_rows).numpy()

    def predict_details(self, X: Any) -> pd.DataFrame:
        """For each row its `label`, the `votes` cast, and whether the label is the `fallback`.

        That is the most frequent training class, used when no rule matches or when votes and DCI sums tie.

        Examples
        --------
        >>> from fairlab import DAAR
        >>> DAAR().fit([["high"], ["low"]] * 20, ["hire", "reject"] * 20).predict_details([["low"], ["unheard of"]])
            label  votes  fallback
        0  reject      1     False
        1    hire      0      True
        """
        decided = self._decide(self._codes(X))
        details = {
            "label": self.classes_[decided.labels.numpy()],
            "votes": decided.votes.sum(1).numpy(),
            "fallback": decided.fallback.numpy(),
        }
        return pd.DataFrame(details, index=X.index if isinstance(X, pd.DataFrame) else None)

    def explain(self, row: pd.DataFrame | pd.Series | Mapping[Any, Any]) -> RowExplanation:
        """Which rules vote on one row, for what, and whether the filter changes its answer."""
        codes = self._codes(pd.DataFrame([dict(row)]) if isinstance(row, pd.Series | Mapping) else row)
        if codes.shape[1] != 1:
            raise InputError(f"explain takes one row, not {codes.shape[1]:,}. Pass X.iloc[0], or use predict_details.")
        return self.rulebook_.explain_row(codes, *self._thresholds)

    def explain_rule(self, number: int) -> RuleExplanation:
        """Why the rule with this index in `rules_` was kept or dropped, with the rates by group behind it.

        Examples
        --------
        Men are hired three times as often as women, so the DCI is (0.75 − 0.25) / (0.75 + 0.25):

        >>> from fairlab import DAAR
        >>> X, y = [["m"]] * 40 + [["f"]] * 40, ["hire"] * 30 + ["reject"] * 40 + ["hire"] * 10
        >>> model = DAAR(["0"], max_dci=0.5).fit(X, y)
        >>> model.explain_rule(1).dci_rates[["group", "rows", "rate"]]
                group  rows  rate
        0       0 = m    40  0.75
        1  all others    40  0.25
        """
        check_is_fitted(self)
        if number not in range(count := len(self.rulebook_.rules)):
            raise InputError(f"There is no rule {number!r}. Pass an index of rules_, which has {count:,}.")
        return self.rulebook_.explain_rule(number, *self._thresholds)

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in super().__getstate__().items() if name != "rules_"}
        return state | {"_sample": None} if "_sample" in state else state

    def _repr_html_(self) -> str:
        if not hasattr(self, "rules_"):
            return as_html(f"{self!r}, not yet fitted.")
        found = f"{self!r} keeps {self.rules_['kept'].sum():,} of the {counted(len(self.rules_), 'rule')} mined."
        return as_html(found, self.rules_, cautions=self.cautions_)

    def _check_settings(self) -> None:
        check_numbers(self, optional=("max_length", "min_improvement", "max_proxy"))
        choice("growth", self.growth, ("frequent", "confident"))
        if not isinstance(self.class_weight, Mapping):
            choice("class_weight", self.class_weight, (None, "balanced"))
        check_bins(self.bins)
        if not isinstance(self.unknown, Mapping | None) or not all(
            np.ndim(codes) == 1 and all(isinstance(code, Real) for code in codes)
            for codes in (self.unknown or {}).values()
        ):
            raise InputError(f"unknown must list numbers by column, such as {{'age': [8888]}}, not {self.unknown!r}.")

    def _codes(self, X: Any) -> Tensor:
        check_is_fitted(self)
        items = self.rulebook_.items
        codes = items.codes(prediction_frame("DAAR", X, list(items.binnings)))
        return torch.from_numpy(codes).to(resolve_device(self.device))

    def _decide(self, codes: Tensor) -> Decisions:
        return vote(self.rulebook_.rules, self.rulebook_.rules.kept(*self._thresholds), codes)

    def _filter(self) -> list[Caution]:
        """Put the thresholds in force. Returns the cautions that deserve a warning."""
        self._thresholds = self.max_dci, self.max_proxy
        self.__dict__.pop("rules_", None)
        constant, small = self._constant_cautions(), self.rulebook_.small_groups
        self.cautions_ = [*constant, small_groups_caution(small)] if small else constant
        return constant if self.max_proxy is None else self.cautions_

    def _constant_cautions(self) -> list[Caution]:
        rules = self.rulebook_.rules
        kept, found = rules.kept(*self._thresholds), None
        if not (kept & (rules.labels != rules.fallback)).any():
            found = rules.fallback, 1.0
        elif self._sample is not None:
            codes, class_rows = self._sample
            decided = vote(rules, kept, torch.from_numpy(codes).to(resolve_device(self.device)))
            found = nearly_constant(np.bincount(decided.labels.numpy()), class_rows)
        if found is None:
            return []
        answer, share = found
        remedies = []
        if self.class_weight is None and rules.class_rows.min() < rules.class_rows.max():
            remedies.append('set class_weight="balanced"')
        if (~kept & (rules.labels != answer)).any():
            remedies.append("raise max_dci" if self.max_proxy is None else "raise max_dci or max_proxy")
        remedies.append("lower min_support or min_confidence")
        text = (
            f"The predictions are nearly constant: {self.rulebook_.answers[answer]} for {share:.0%} of the training "
            f"rows checked, though {int(rules.class_rows[answer]) / rules.n_rows:.0%} have that label. "
            f"A low discrimination score then means little. To remedy it, {', or '.join(remedies)}."
        )
        return [Caution(text, "constant", answer=label(self.classes_[answer]), share=share)]

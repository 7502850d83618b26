"""A few rules with whole points and one cut-off, fitted for accuracy under a limit on DS."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from fairlab.devices import Device, resolve_device
from fairlab.display import as_html
from fairlab.errors import InputError, warn_all
from fairlab.io.frames import aligned_labels, label, listing, matching_levels, require_column
from fairlab.mining.conditions import Condition, fit_items, match
from fairlab.mining.items import Items
from fairlab.mining.measures import comparable_groups, proxy_scores
from fairlab.rules import inputs
from fairlab.rules.explaining import nearly_constant, small_groups_caution
from fairlab.rules.scorecard_conditions import N_BINS, choose_conditions
from fairlab.rules.scorecard_points import choose_points
from fairlab.rules.scorecard_search import Problem, choose_rules, least_matches
from fairlab.rules.settings import ScorecardSettings, check_numbers

SEARCH_ROWS = 60_000
MOST_GROUPS = 100


class Scorecard(ClassifierMixin, BaseEstimator):
    """Add up the points of the rules that a row meets; a total of `cutoff_` or more gets the favourable answer.

    The protected columns are needed to fit, and are never read to predict.

    Parameters
    ----------
    protected : the columns of `X` that hold protected attributes.
    max_rules : the most rules on the card. Each has one to three conditions and at most 20 points, plus or minus.
    max_ds : the most DS on each protected attribute, which always holds on the training rows. So that it tends to
        hold on new rows too, the fit aims one standard error lower, by at most a quarter of it. 1 sets no limit.
    favourable : the label, or list of labels, that points count towards; of two, the last in sorted order by default.
        With more than two classes the answers are the favourable label and "not" that label.
    bins : inner edges by column, such as {"age": [25, 60]}. They set the groups of a numeric protected attribute
        (quartiles otherwise), and the thresholds that rules may use for any other column.
    random_state : picks the 60,000 rows on which rules are sought in a larger table. Nothing else is random.
    device : where to search.

    Attributes
    ----------
    rules_ : by falling points: rule, points, rows (the training rows that meet it) and proxy (its proxy score).
        A card meets the limit partly through proxies for a group, so read the rules with high proxy scores.
    cutoff_ : the least total that gets the favourable answer.
    favourable_ : that answer.
    classes_ : the two answers.
    cautions_ : sentences on what could mislead: nearly constant answers, groups too small to limit.
    """

    def __init__(
        self,
        protected: Any = (),
        *,
        max_rules: int = ScorecardSettings.max_rules,
        max_ds: float = ScorecardSettings.max_ds,
        favourable: Any = None,
        bins: Mapping[Any, Sequence[Any]] | None = None,
        random_state: Any = 0,
        device: Device = None,
    ) -> None:
        self.protected = protected
        self.max_rules = max_rules
        self.max_ds = max_ds
        self.favourable = favourable
        self.bins = bins
        self.random_state = random_state
        self.device = device

    def fit(self, X: Any, y: Any) -> Self:
        """Choose rules, points and cut-off. Warns if the limit is met only by giving nearly everyone one answer."""
        warn_all(self._fit(X, y).cautions_)
        if self._merged:
            message = (
                f"The labels have more than two classes, so the card answers {listing(self.classes_)}. Its own score "
                f"allows for that; for scikit-learn's metrics, fit it to y.isin({self._wanted!r}) instead."
            )
            warn_all([message])
        return self

    def total_points(self, X: Any) -> np.ndarray:
        """Each row's total. A value unseen in training meets "≠" conditions only."""
        check_is_fitted(self)
        names = list(self._items.levels)
        needed = sorted({names[condition.column] for rule in self._rules for condition in rule})
        codes = self._items.codes(inputs.prediction_frame(X, self._columns, needed)).numpy()
        return match(self._rules, codes) @ self.rules_["points"].to_numpy()

    def predict(self, X: Any) -> np.ndarray:
        """The favourable answer where the total reaches `cutoff_`, and the other answer elsewhere."""
        granted = self.total_points(X) >= self.cutoff_
        return self.classes_[np.where(granted, self._favourable, 1 - self._favourable)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """(rows, 2), in the order of `classes_`: a logistic curve in the total that crosses one half at the cut-off.

        Only its slope is fitted, so it agrees with `predict` but is not calibrated for each group.
        """
        probability = expit((self.total_points(X) - self.cutoff_ + 0.5) * self._slope)
        return np.column_stack([1 - probability, probability] if self._favourable else [probability, 1 - probability])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows on the right side of the cut-off."""
        granted = self.total_points(X) >= self.cutoff_
        return float(np.average(granted == aligned_labels(X, y).isin(self._wanted).to_numpy(), weights=sample_weight))

    def __str__(self) -> str:
        if not hasattr(self, "rules_"):
            return repr(self)
        lines = [f"{points:+6d}  {rule}" for rule, points in self.rules_[["rule", "points"]].itertuples(False)]
        return "\n".join([self._instruction(), *(["points  rule", *lines] if lines else []), *self.cautions_])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        tags.classifier_tags.multi_class = False
        return tags

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": str(self), "text/html": self._repr_html_()}

    def _repr_html_(self) -> str:
        return as_html(str(self), preformatted=True)

    def _instruction(self) -> str:
        yes, no = (repr(label(self.classes_[side])) for side in (self._favourable, 1 - self._favourable))
        if not self._rules:
            return f"The card has no rules: answer {yes if self.cutoff_ <= 0 else no} for everyone."
        return (
            f"Add the points of every rule that applies. If the total is {self.cutoff_} or more, answer {yes}; "
            f"otherwise answer {no}."
        )

    def _fit(self, X: Any, y: Any) -> Self:
        """`fit` without its warnings, for callers that show `cautions_` themselves."""
        check_numbers(self)
        inputs.check_bins(self.bins)
        device = resolve_device(self.device)
        frame = inputs.training_frame(X)
        protected = inputs.protected_columns(frame, self.protected)
        if len(protected) == frame.shape[1]:
            raise InputError("Every column is protected, and a scorecard reads none of those. Add other columns.")
        bins = {require_column(frame, name): edges for name, edges in (self.bins or {}).items()}
        granted = self._settle_answers(*inputs.class_numbers(X, y))
        members, attribute, too_small = _groups(frame[protected], {k: v for k, v in bins.items() if k in protected})
        features = frame.drop(columns=protected)
        self._items = fit_items(features, {k: v for k, v in bins.items() if k not in protected}, N_BINS)
        codes = self._items.codes(features).numpy()

        limits = _aims(self.max_ds, granted, members, attribute)
        problem = Problem(*(torch.from_numpy(part).to(device) for part in (granted, members, attribute, limits)))
        rules, weights = self._search(problem, codes, np.column_stack([granted, members]))
        matches = match(rules, codes)
        card = choose_points(problem, torch.from_numpy(matches).to(device), weights)
        self._write_card(rules, matches, card.points.cpu().numpy(), card.cutoff, granted, members)

        self._columns = list(frame.columns)
        inputs.record_columns(self, X, frame)
        answers = (matches @ card.points.cpu().numpy() >= card.cutoff).astype(np.int64)
        self.cautions_ = self._cautions(answers, granted, too_small, limited=bool(len(limits)) and self.max_ds < 1)
        return self

    def _settle_answers(self, classes: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """Set the two answers, and return which rows have the favourable one."""
        names = [label(value) for value in classes]
        if self.favourable is None and len(classes) > 2:
            raise InputError(f"A scorecard gives two answers. Set favourable to one or more of {listing(names)}.")
        asked = classes[-1] if self.favourable is None else self.favourable
        wanted = np.zeros(len(classes), dtype=bool)
        for value in asked if pd.api.types.is_list_like(asked) else [asked]:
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
        return wanted[numbers]

    def _search(
        self, problem: Problem, codes: np.ndarray, targets: np.ndarray
    ) -> tuple[list[list[Condition]], torch.Tensor]:
        if codes.shape[1] > SEARCH_ROWS:
            generator = np.random.RandomState() if self.random_state is None else check_random_state(self.random_state)
            sample = generator.choice(codes.shape[1], SEARCH_ROWS, replace=False)
            problem, codes, targets = problem.take(sample), codes[:, sample], targets[sample]
        conditions = choose_conditions(self._items, codes, targets, least_matches(codes.shape[1]))
        holds = torch.from_numpy(match([[condition] for condition in conditions], codes)).to(problem.limits.device)
        rules, weights = choose_rules(problem, holds, self.max_rules)
        return [[conditions[number] for number in rule] for rule in rules], weights

    def _write_card(
        self,
        rules: list[list[Condition]],
        matches: np.ndarray,
        points: np.ndarray,
        cutoff: int,
        granted: np.ndarray,
        members: np.ndarray,
    ) -> None:
        totals = matches @ points
        if totals.min() >= cutoff or totals.max() < cutoff:
            points, cutoff, totals = 0 * points, int(totals.max() < cutoff), 0 * totals
        order = [position for position in np.argsort(-points, stable=True) if points[position]]
        self._rules, self.cutoff_ = [rules[position] for position in order], cutoff
        texts = pd.array([" and ".join(condition.text for condition in rule) for rule in self._rules], dtype="str")
        self.rules_ = pd.DataFrame({"rule": texts, "points": points[order], "rows": matches.sum(0)[order]})
        self.rules_["proxy"] = _proxy_scores(matches[:, order], members)
        margins, rows = np.unique((totals - cutoff + 0.5) * np.where(granted, 1, -1), return_counts=True)
        self._slope = minimize_scalar(lambda slope: -rows @ log_expit(slope * margins), bounds=(1e-3, 10)).x

    def _cautions(self, answers: np.ndarray, granted: np.ndarray, too_small: list[str], limited: bool) -> list[str]:
        cautions = []
        if found := nearly_constant(np.bincount(answers), np.bincount(granted)):
            answer = label(self.classes_[self._favourable if found[0] else 1 - self._favourable])
            remedy = "Add rows, or columns that say more about the outcome."
            if limited:
                remedy = (
                    f"The fit cannot meet max_ds={self.max_ds:g} with a useful card. Raise it, or add rows or columns."
                )
            cautions.append(
                f"The scorecard is nearly constant: it answers {answer!r} for {found[1]:.0%} of the training rows, so "
                f"its low DS means little. {remedy}"
            )
        return cautions + ([small_groups_caution(too_small, "The limit on DS")] if too_small else [])


def _proxy_scores(matches: np.ndarray, members: np.ndarray) -> np.ndarray:
    if not members.shape[1]:
        return np.full(matches.shape[1], np.nan)
    counts = np.column_stack([matches[member].sum(0) for member in members.T]), matches.sum(0), members.sum(0)
    within, total, sizes = map(torch.from_numpy, counts)
    return proxy_scores(within, total, sizes, len(members)).amax(1).numpy()


def _groups(frame: pd.DataFrame, bins: Mapping[str, Sequence[Any]]) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """(rows, groups) membership, each group's attribute numbered from 0, and the names of groups left out."""
    if not frame.shape[1]:
        return np.zeros((len(frame), 0), dtype=bool), np.zeros(0, dtype=np.int64), []
    items = Items.fit(frame, bins, protected=list(frame.columns))
    codes = items.codes(frame)
    sizes = torch.bincount(codes.flatten(), minlength=len(items))
    used = comparable_groups(sizes, len(frame))
    if used.sum() > MOST_GROUPS:
        raise InputError(
            f"The protected attributes have {int(used.sum()):,} groups; a scorecard can limit DS over {MOST_GROUPS}. "
            "Merge the small groups."
        )
    columns = items.columns[used]
    members = codes[columns] == used.nonzero()
    too_small = [items.names[item] for item in (~used & (sizes > 0)).nonzero()[:, 0].tolist()]
    return members.T.contiguous().numpy(), columns.unique(return_inverse=True)[1].numpy(), too_small


def _aims(max_ds: float, granted: np.ndarray, members: np.ndarray, attribute: np.ndarray) -> np.ndarray:
    """For each attribute, the DS to stay under in training: the limit less the standard error of a typical gap."""
    sizes = members.sum(0)
    errors = np.sqrt(granted.var() * (1 / sizes + 1 / (len(granted) - sizes)))
    typical = np.bincount(attribute, errors) / np.bincount(attribute)
    return np.ones(len(typical)) if max_ds == 1 else np.maximum(max_ds - typical, 0.75 * max_ds)

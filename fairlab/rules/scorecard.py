"""A few rules with whole points and one cut-off, fitted under a limit on the gap between groups."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_expit
from sklearn.utils.validation import check_is_fitted

from fairlab._utils.arguments import choice, whole_number
from fairlab._utils.resources import Device, resolve_device
from fairlab._utils.text import counted, listing
from fairlab.data.binning import Binning
from fairlab.data.labels import Words
from fairlab.data.spec import Spec
from fairlab.errors import InputError, warn_all
from fairlab.mining.items import Condition, Items, match
from fairlab.mining.lattice import proxy_scores
from fairlab.results import Caution, as_html
from fairlab.rules.base import prediction_frame, training
from fairlab.rules.parity import ACCURACY, MAX_GAP, PARITY, Cells, LimitedClassifier, beats_commonest
from fairlab.rules.scorecard_fit import MIN_MATCHES, MOST_POINTS, Card, Problem, card_items, directions_of, fit_card
from fairlab.rules.scores import widest_gap
from fairlab.rules.settings import ScorecardSettings, check_numbers
from fairlab.stats.estimates import MIN_ROWS, Design, Floats

GAP_COLUMNS = ["attribute", "ds", "worst_gap", "low", "high", "group", "reference"]
# A group next to never meets a rule if it does so at under this share of the others' rate.
NEXT_TO_NEVER = 0.05


class Scorecard(LimitedClassifier):
    """Add up the points of the rules that a row meets; a total of `cutoff_` or more gets the favourable answer.

    The protected columns are needed to fit, and are never read to predict. A card meets its limit partly through
    proxies for a group, so read the rules with a high `proxy`.

    Parameters
    ----------
    protected : str or list of str
        The columns of `X` that hold protected attributes.
    max_rules : int, default 25
        The most rules on the card. Each has one to three conditions and at most 20 points, plus or minus.
    max_ds : float, default 0.02
        The most DS on each protected attribute, which always holds on the training rows. The fit aims lower, by a
        margin that follows the groups' noise, so that it is likely to hold on new rows too. 1 sets no limit.
    worst_group : bool, default False
        DS is a mean over groups, in which one badly treated group can hide. With True, `max_ds` also limits the worst
        group's gap: the highest group's favourable rate less the lowest's.
    constraint, objective
        As for `FairPostprocessor`. A limit on error rates is always on the worst gap.
    monotone : bool or dict, default True
        With True, no rule's points go against its own evidence, and a larger number or a later date moves the total
        one way only: the way in which that column goes with the outcome in the training rows. A dict such as
        {"income": 1, "debt": -1} names the columns that are held to a direction, with True for a column's own and 0
        for none. False frees the rules from their evidence too.
    favourable : label or list of labels, optional
        What points count towards. By default it is read from words such as "approved" and "denied", or is 1, true or
        yes. Where the labels do not say, points count towards the last: `reasons` says so, and equal
        opportunity asks.
        With more than two classes the answers are the favourable label and "not" that label.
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
        others_rate (the favourable share among those rows and among the rest), against_evidence (the points
        reward what goes with the unfavourable outcome, or the reverse), and excludes (a group that next to never
        meets the rule, or "").
    cutoff_ : int
        The least total that gets the favourable answer.
    gaps_ : DataFrame
        On the training rows, for each attribute: ds, and worst_gap, by which `group` falls behind `reference`.
    limit_met_ : bool
        Whether the groups are large enough for the limit to be likely to hold on new rows.
    directions_ : dict
        For each monotone column, 1 if more never lowers the total and -1 if more never raises it.
    favourable_ : label
        The favourable answer.
    classes_ : ndarray
        The two answers.
    cautions_ : list of Caution
        What could mislead: a card no better than the commonest answer, a limit that may not hold on new rows, rules
        that stand in for a group or run against their evidence, a group that DS hides, groups too small to limit.

    Examples
    --------
    >>> import pandas as pd
    >>> from fairlab import Scorecard
    >>> X = pd.DataFrame({"sex": ["f", "f", "m", "m"] * 2_000, "debts": [0, 3] * 4_000})
    >>> card = Scorecard(["sex"], favourable="lend", max_ds=0.05).fit(X, ["lend", "refuse"] * 4_000)
    >>> card.directions_, card.gaps_["worst_gap"].tolist()
    ({'debts': -1}, [0.0])
    """

    def __init__(
        self,
        protected: Any = (),
        *,
        max_rules: int = ScorecardSettings.max_rules,
        max_ds: float = MAX_GAP,
        worst_group: bool = ScorecardSettings.worst_group,
        constraint: str = PARITY,
        objective: str = ACCURACY,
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
        self.constraint = constraint
        self.objective = objective
        self.monotone = monotone
        self.favourable = favourable
        self.bins = bins
        self.random_state = random_state
        self.device = device

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Choose rules, points and cut-off, and warn of each of `cautions_`.

        `X` includes the protected columns. `sample_weight` says how many rows each row counts for, in the accuracy and
        in the limit. Weights that average less than 1 are scaled up to that.
        """
        check_numbers(self)
        given = training(X, y, self.protected, sample_weight)
        features = given.frame.drop(columns=given.protected)
        if features.empty:
            raise InputError("Every column is protected, and a scorecard reads none of those. Add other columns.")
        cells, _ = self._prepare(given, y, Design(counts=given.weights))
        worst_group = choice("worst_group", self.worst_group, (False, True)) or cells.constraint != PARITY
        self.directions_ = directions_of(features, self.monotone, cells.truth, cells.mass)
        items = card_items(features, self._bins(given.frame), self.directions_, given.weights)
        problem = Problem.of(cells, self.objective, self.max_ds, worst_group, resolve_device(self.device))
        codes, by_evidence = items.codes(features), isinstance(self.monotone, Mapping) or bool(self.monotone)
        card = fit_card(problem, items, codes, self.directions_, by_evidence, self.max_rules, self.random_state)
        self._items, self._rules = _without_rare_values(items, codes, card.rules)
        self._describe_rules(card, replace(cells, constraint=PARITY))
        self._judge(card, cells, worst_group)
        self._record_columns(X, given.frame)
        warn_all(self.cautions_)
        if len(given.classes) > 2:
            message = (
                f"The labels have more than two classes, so the card answers {listing(self.classes_)}. Its own score "
                f"allows for that; for scikit-learn's metrics, fit it to y.isin({self._wanted!r}) instead."
            )
            warn_all([message])
        return self

    def applies(self, X: Any) -> np.ndarray:
        """Which of `rules_` each row meets, as (rows, rules). An unseen value meets only "≠" conditions."""
        codes = self._codes(X)
        return match(self._rules, codes)

    def total_points(self, X: Any) -> np.ndarray:
        """Each row's total, as a whole number."""
        return self.applies(X) @ self.rules_["points"].to_numpy()

    def predict(self, X: Any) -> np.ndarray:
        """The favourable answer where the total reaches `cutoff_`, and the other answer elsewhere."""
        granted = self.total_points(X) >= self.cutoff_
        return self.classes_[np.where(granted, self._side, 1 - self._side)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """A logistic curve in the total that crosses one half at the cut-off, as (rows, `classes_`).

        Only its slope is fitted, so it agrees with `predict` but is not calibrated for each group.
        """
        probability = expit((self.total_points(X) - self.cutoff_ + 0.5) * self._slope)
        return np.column_stack([1 - probability, probability] if self._side else [probability, 1 - probability])

    def reasons(self, X: Any, most: int = 3) -> pd.DataFrame:
        """Where each refused row falls furthest short of the people who got the favourable answer in training.

        Rules on the same columns are weighed together, so a doctorate is not faulted for being no master's degree.
        Their reason is the costly one with the fewest conditions unmet, and among those the costliest. A reward that
        some group cannot earn, such as one for being a wife, is nobody's reason.

        Returns
        -------
        DataFrame
            Up to `most` lines under each refused row's index, weightiest first: the `rule`, its `points`, whether it
            `applies`, and the `reason` in words.

        Examples
        --------
        >>> import pandas as pd
        >>> from fairlab import Scorecard
        >>> X = pd.DataFrame({"arrears": ["yes", "no", "no"] * 20})
        >>> Scorecard().fit(X, X["arrears"] == "no").reasons(X.head(3))[["rule", "applies"]]
                    rule  applies
        0  arrears = yes     True
        """
        codes, points = self._codes(X), self.rules_["points"].to_numpy()
        if not self._side_known:
            sides = " rather than ".join(self._answers)
            warn_all([f"These are the reasons for {sides}. Set favourable to the label that people want."])
        matches = match(self._rules, codes)
        refused = np.flatnonzero(matches @ points < self.cutoff_)
        lost = (self._usual - matches[refused]) * points
        nearest = np.where(lost > 0, lost, -np.inf)
        for place, rule in enumerate(self._rules):
            nearest[:, place] -= MOST_POINTS * np.maximum(sum(~part.holds(codes)[refused] for part in rule), 1)
        sets, found = pd.factorize(pd.Series([frozenset(part.column for part in rule) for rule in self._rules]))
        short, worst = np.zeros((len(lost), len(found))), np.zeros((len(lost), len(found)), dtype=int)
        for place in range(len(found)):
            (own,) = np.nonzero(sets == place)
            short[:, place], worst[:, place] = lost[:, own].sum(1), own[nearest[:, own].argmax(1)]
        order = np.argsort(-short, axis=1, stable=True)[:, : whole_number(most, "most")]
        row, rank = np.nonzero(np.take_along_axis(short, order, axis=1) > 1e-9)
        words = pd.array(list(map(reason_text, self.rules_["rule"], points.tolist())), dtype="str")
        table = self.rules_[["rule", "points"]].assign(applies=points < 0, reason=words)
        index = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(matches))
        return table.iloc[worst[row, order[row, rank]]].set_axis(index[refused[row]])

    def worded_rules(self, spec: Spec | Words) -> pd.DataFrame:
        """`rules_` in plain words, with a Spec's labels for the columns and values: "debt to income is over 0.2"."""
        words = spec if isinstance(spec, Words) else Words.of(spec)
        rules = [" and ".join(words.clause(*self._items.parts(part)) for part in rule) for rule in self._rules]
        groups = [words.group(*group) if group else "" for group in self._excluded]
        return self.rules_.assign(rule=pd.array(rules, dtype="str"), excludes=pd.array(groups, dtype="str"))

    @property
    def columns_read_(self) -> list[str]:
        """The columns that the rules read, in the table's order."""
        check_is_fitted(self)
        used = {condition.column for rule in self._rules for condition in rule}
        return [name for place, name in enumerate(self._items.binnings) if place in used]

    def _codes(self, X: Any) -> np.ndarray:
        needed = self.columns_read_
        return self._items.codes(prediction_frame("Scorecard", X, self._columns, needed))

    def _is_right(self, answers: np.ndarray, labels: pd.Series) -> np.ndarray:
        return (answers == self.favourable_) == labels.isin(self._wanted).to_numpy()

    def _describe_rules(self, card: Card, cells: Cells) -> None:
        """Set `rules_` and `gaps_`, and what probabilities and reasons need. The `cells` are those of parity."""
        weighted, members, total = card.matches * cells.mass[:, None], cells.members(), cells.mass.sum()
        rows, hits = weighted.sum(0), cells.truth @ weighted  # by rule
        inside, sizes = (members @ weighted).T, members @ cells.mass  # by rule and group, and by group
        rate, others_rate = hits / rows, (cells.truth @ cells.mass - hits) / (total - rows)
        proxy = proxy_scores(torch.tensor(inside), torch.tensor(rows), torch.tensor(sizes), total).nan_to_num(0).numpy()
        self._excluded = _excluded_groups(cells, inside, sizes * (rows[:, None] - inside) / (total - sizes), sizes)
        self.rules_ = pd.DataFrame(
            {
                "rule": [" and ".join(condition.text for condition in rule) for rule in card.rules],
                "points": card.points,
                "rows": rows.round().astype(np.int64),
                "proxy": proxy.max(1) if len(sizes) else np.nan,
                "rate": rate,
                "others_rate": others_rate,
                "against_evidence": card.points * (rate - others_rate) < 0,
                "excludes": [" = ".join(group) for group in self._excluded],
            }
        ).astype({"rule": "str", "excludes": "str"})
        self.cutoff_, self.gaps_, self._slope = card.cutoff, _training_gaps(card.granted, cells), _slope(card, cells)
        # Reasons count from those who were granted without a reward that is closed to others. Their mean total
        # reaches the cut-off, so every refused row falls short of them somewhere.
        closed = (self.rules_["excludes"] != "").to_numpy() & (card.points > 0)
        openly = card.granted & ~card.matches[:, closed].any(1)
        mass = cells.mass * (openly if openly.any() else card.granted)
        self._usual = mass @ card.matches / (mass.sum() or 1)

    def _judge(self, card: Card, cells: Cells, worst_group: bool) -> None:
        self.cautions_ = cells.shortfalls(card.granted, self.max_ds, typical=not worst_group)
        self.limit_met_ = not self.cautions_
        if not beats_commonest(card.granted, cells.truth, cells.design, self.objective):
            self.cautions_ = [self._no_better(cells, "max_ds", card.held_back)]
        self.cautions_ += rule_cautions(self.rules_) + cells.left_out()
        for line in self.gaps_.itertuples():
            if line.low > self.max_ds and not worst_group:
                text = (
                    f"DS by {line.attribute} is a mean over groups, and hides that {line.group} gets "
                    f"{self._answers[1]} {100 * line.worst_gap:.1f} points less often than {line.reference}. "
                    "Set worst_group=True to limit that gap."
                )
                self.cautions_.append(Caution(text, "hidden_group", [line.attribute], group=line.group))

    def __str__(self) -> str:
        if not hasattr(self, "rules_"):
            return repr(self)
        no, yes = (f"{self._outcome} = {answer}" if self._outcome else answer for answer in self._answers)
        lines = [f"The card has no rules: answer {yes if self.cutoff_ <= 0 else no} for everyone."]
        if self._rules:
            cut = f"If the total is {self.cutoff_} or more, answer {yes}; otherwise answer {no}."
            lines = [f"Add the points of every rule that applies. {cut}", "points  rule"]
            lines += [f"{line.points:+6d}  {line.rule}" for line in self.rules_.itertuples()]
        for gap in self.gaps_.itertuples():
            pair = f"{gap.attribute} = {gap.group} behind {gap.attribute} = {gap.reference}"
            worst = f"; the worst gap is {gap.worst_gap:.3f}, with {pair}" if gap.worst_gap else ""
            lines.append(f"On the training rows DS by {gap.attribute} is {gap.ds:.3f}{worst}.")
        return "\n".join([*lines, *self.cautions_])

    def _repr_html_(self) -> str:
        return as_html(str(self), preformatted=True)


def _excluded_groups(cells: Cells, inside: Floats, expected: Floats, sizes: Floats) -> list[tuple[str, ...]]:
    """For each rule, the attribute and name of the largest group that next to never meets it, if there is one.

    As (rules, groups), `inside` counts the members who meet a rule, and `expected` those who would at the others' rate.
    """
    # The far tail of a number is lopsided between groups without standing for either.
    seldom = (inside == 0) | ((inside < NEXT_TO_NEVER * expected) & (expected >= NEXT_TO_NEVER * sizes))
    absent = np.where(seldom & (expected >= MIN_ROWS), sizes, 0)
    groups = [(name, group) for name, _, _, kept in cells.limited for group in cells.groups[name].categories[kept]]
    return [groups[line.argmax()] if line.any() else () for line in absent]


def _without_rare_values(
    items: Items, codes: np.ndarray, rules: list[list[Condition]]
) -> tuple[Items, list[list[Condition]]]:
    """The items and the rules, less unused columns and rare categories: a card that is handed on names nobody."""
    used = {item for rule in rules for condition in rule for item in condition.items}
    read = {items.pairs[item][0] for item in used}
    common = np.bincount(codes.ravel(), minlength=len(items)) >= MIN_MATCHES
    kept = [
        name in read and (items.binnings[name].kind != "category" or common[item] or item in used)
        for item, (name, _) in enumerate(items.pairs)
    ]
    levels: dict[str, list[str]] = {name: [] for name in items.levels}
    for name, level in compress(items.pairs, kept):
        levels[name].append(level)
    binnings = {
        name: replace(old, levels=levels[name]) if name in read else Binning([]) for name, old in items.binnings.items()
    }
    place = np.cumsum([0, *kept]).tolist()
    rules = [[replace(c, items=range(place[c.items.start], place[c.items.stop])) for c in rule] for rule in rules]
    return Items(binnings), rules


def _slope(card: Card, cells: Cells) -> float:
    """The log odds of the favourable outcome that one point is worth."""
    above_cutoff = card.matches @ card.points - card.cutoff + 0.5
    margins, places = np.unique(above_cutoff * (2 * cells.truth - 1), return_inverse=True)
    weights = np.bincount(places, cells.mass)
    return minimize_scalar(lambda slope: -weights @ log_expit(slope * margins), bounds=(1e-3, 10)).x


def _training_gaps(granted: np.ndarray, cells: Cells) -> pd.DataFrame:
    """`Scorecard.gaps_`."""
    lines = []
    for attribute, _, _, kept in cells.limited:
        rates = cells.rates(attribute, None, granted).reportable()
        inside, sizes = rates.value[kept], rates.rows[kept]
        outside = (cells.mass @ granted - inside * sizes) / (cells.mass.sum() - sizes)
        worst = widest_gap(rates, cells.groups[attribute].categories)
        lines.append((attribute, np.abs(inside - outside).mean(), *worst))
    return pd.DataFrame(lines, columns=GAP_COLUMNS)


def reason_text(rule: str, points: int, link: str = "for") -> str:
    """Why a rule costs a row points: it is a reward that the row misses, or a penalty that applies."""
    return f"{'Misses' if points > 0 else 'Loses'} {counted(abs(points), 'point')} {link} {rule}"


def rule_cautions(rules: pd.DataFrame) -> list[Caution]:
    """The rules of `Scorecard.rules_` that stand in for a group or run against their evidence, with the starkest."""
    found = []

    def worth(rule: pd.Series) -> str:
        verb = "gives" if rule["points"] > 0 else "takes"
        return f"it {verb} {counted(abs(rule['points']), 'point')} if {rule['rule']}"

    if len(closed := rules[rules["excludes"] != ""]):
        worst = closed.loc[(closed["points"].abs() * closed["rows"]).idxmax()]
        text = (
            f"The card reads a group in all but name: {worth(worst)}, and one group next to never meets that "
            f"({worst['excludes']}). Leave the column out if a rule may not stand in for a group."
        )
        found.append(Caution(text, "stand_in", rules=closed["rule"].tolist()))
    if len(against := rules[rules["against_evidence"]]):
        worst = against.loc[(against["points"] * (against["rate"] - against["others_rate"])).idxmin()]
        lead = "a rule against its" if len(against) == 1 else f"{len(against)} rules against their"
        text = (
            f"The card has {lead} own evidence: {worth(worst)}, though {worst['rate']:.1%} of those people had the "
            f"favourable outcome, against {worst['others_rate']:.1%} of the others. A monotone card has no such rule."
        )
        found.append(Caution(text, "against_evidence", rules=against["rule"].tolist()))
    return found

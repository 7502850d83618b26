"""Subgroups in which a group fares worse than comparable others do there, beyond its overall gap."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairlab._utils.arguments import choice
from fairlab._utils.display import as_html
from fairlab._utils.frames import counted
from fairlab._utils.progress import task
from fairlab.audit import wording
from fairlab.audit.measures import FALSE_NEGATIVES, FALSE_POSITIVES, MEAN, RATE, measure, truth_of
from fairlab.audit.subgroups.residuals import Residuals
from fairlab.audit.subgroups.search import TYPICAL_SHARE, Found, Search
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.groups import Grouping, groupings
from fairlab.data.spec import Spec
from fairlab.errors import InputError, warn_all
from fairlab.mining.conjunctions import Body, Conjunctions
from fairlab.stats.estimates import NOT_ENOUGH

OTHERS = "everyone else"
_COLUMNS = {
    **dict.fromkeys(["attribute", "group", "subgroup"], "str"),
    "rows": int,
    **dict.fromkeys(["gap", "low", "high", "p_value", "usual_gap"], float),
    **dict.fromkeys(["measure", "reference"], "str"),
    "reference_rows": int,
    **dict.fromkeys(["value", "reference_value"], float),
}
LEAST_PEOPLE = 100
_MOST_GROUPS = 6
# More people than this, or more than a few others for each member, sharpen a search little.
_MOST_MEMBERS, _OTHERS_A_MEMBER, _LEAST_OTHERS = 50_000, 4, 4_000
# The reference group is searched too, but is the less likely one to be harmed.
_REFERENCE_BUDGET = 0.1
_TAILS = (0.002, 0.998)


@dataclass(frozen=True, eq=False, repr=False)
class Subgroups:
    """What `find_subgroups` found.

    Attributes
    ----------
    table : DataFrame
        The confirmed subgroups, best first: `attribute`, `group`, `subgroup` in words, the group's `rows` there, and
        the `gap` among comparable people (`low` to `high`), whose `p_value` is corrected for the whole search.
        `usual_gap` is what the group's overall gap would give there. `value` and `reference_value` are the plain
        figures of the `measure` there, for the group and for the `reference_rows` of the `reference`.
    summary : str
        The best subgroup, or else how large a gap could have been found.
    cautions : list of str
        What could make the result mislead.

    Examples
    --------
    >>> import fairlab
    >>> fairlab.find_subgroups(*fairlab.load_example("german")).summary[:22]
    'No subgroup stands out'
    """

    table: pd.DataFrame
    summary: str
    cautions: list[str]
    _dataset: Dataset
    _conditions: list[tuple[Conjunctions, Body]]

    def members(self, position: int) -> pd.Series:
        """Everyone, of any group, who meets a subgroup's conditions.

        Parameters
        ----------
        position : int
            The subgroup's row in `table`.

        Returns
        -------
        Series of bool
            By row id.
        """
        if position not in range(len(self._conditions)):
            raise InputError(f"There is no subgroup {position!r}: the table has {counted(len(self.table), 'row')}.")
        conjunctions, body = self._conditions[position]
        frame = self._dataset.frame
        return pd.Series(conjunctions.members([body], frame)[:, 0], frame.index, name=self.table["subgroup"][position])

    def __repr__(self) -> str:
        return "\n".join([self.summary, *[self.table.to_string()] * bool(len(self.table)), *self.cautions])

    def _repr_html_(self) -> str:
        return as_html(self.summary, self.table.iloc[:, :9], cautions=self.cautions)


def find_subgroups(table: pd.DataFrame, spec: Spec, *, max_conditions: int = 3) -> Subgroups:
    """Search for places where a group fares worse than comparable others do there, beyond its overall gap.

    The chance of confirming any subgroup where there is none is at most 5%. With a truth column, the two error rates
    are searched as well.

    Parameters
    ----------
    table : DataFrame
        The decisions.
    spec : Spec
        The roles of its columns.
    max_conditions : {1, 2, 3}
        The most conditions that may describe a subgroup.

    Returns
    -------
    Subgroups

    Examples
    --------
    >>> import fairlab
    >>> table, spec = fairlab.load_example("adult")
    >>> harmed = (table["sex"] == "Female") & (table["occupation"] == "Exec-managerial")
    >>> table.loc[harmed, "income"] = "<=50K"
    >>> where = fairlab.find_subgroups(table, fairlab.Spec("income", ">50K", ["sex"]), max_conditions=1)
    >>> where.table.loc[0, ["group", "subgroup"]].tolist()
    ['Female', 'occupation = Exec-managerial']
    """
    found = subgroups_of(prepare(table, spec), choice("max_conditions", max_conditions, (1, 2, 3)))
    warn_all(found.cautions)
    return found


class _Question(NamedTuple):
    """Does the group fare worse somewhere, by this measure, `among` these rows?"""

    grouping: Grouping
    group: int
    measure: str
    among: np.ndarray

    @property
    def budget(self) -> float:
        return _REFERENCE_BUDGET if self.group == self.grouping.reference else 1

    @property
    def name(self) -> str:
        return wording.named(self.grouping.attribute, self.grouping.groups[self.group])


def subgroups_of(dataset: Dataset, max_conditions: int = 3) -> Subgroups:
    """`find_subgroups` of a prepared dataset."""
    questions = list(_questions(dataset))
    total = sum(question.budget for question in questions)
    found, reach, candidates, sampled = [], [], 0, False
    with task("Searching subgroups", len(questions)) as advance:
        for question, residuals, conjunctions, complete in _prepared(dataset, questions):
            search = Search(residuals, conjunctions, max_conditions, question.budget / total)
            found += [
                (_line(dataset, question, conjunctions, one), conjunctions, one.body) for one in search.confirmed()
            ]
            reach.append((search.detectable(), question.name))
            candidates, sampled = candidates + search.candidates, sampled or not complete
            advance()
    found.sort(key=lambda one: one[0]["p_value"])
    table = pd.DataFrame([line for line, *_ in found], columns=list(_COLUMNS)).astype(_COLUMNS)
    cautions = [
        *dataset.cautions,
        *[f"Subgroups were sought among {_MOST_MEMBERS:,} people of each larger group."] * sampled,
    ]
    summary = _best(table, dataset) if found else _none(dataset, reach, candidates)
    return Subgroups(table, summary, cautions, dataset, [(conjunctions, body) for _, conjunctions, body in found])


def _questions(dataset: Dataset) -> Iterator[_Question]:
    measures = {MEAN if dataset.spec.amount else RATE: np.ones(len(dataset), dtype=bool)}
    if dataset.truth is not None and not dataset.spec.amount:
        measures |= dict(zip([FALSE_NEGATIVES, FALSE_POSITIVES], truth_of(dataset), strict=True))
    for grouping in groupings(dataset, False):
        for name, among in measures.items():
            values, design = dataset.values[among], dataset.design.take(among)
            people = np.bincount(grouping.codes[among], design.counts, len(grouping.groups))
            if (
                len(_columns(dataset, grouping))
                and len(values)
                and values.min() < values.max()
                and design.freedom() > 3
            ):
                enough = ~grouping.unknown & (np.minimum(people, people.sum() - people) >= LEAST_PEOPLE)
                largest = [group for group in np.argsort(-people, kind="stable")[:_MOST_GROUPS] if enough[group]]
                yield from (_Question(grouping, int(group), name, among) for group in largest)


def _columns(dataset: Dataset, grouping: Grouping) -> list[str]:
    return [name for name in dataset.features if name not in grouping.columns]


def _prepared(
    dataset: Dataset, questions: list[_Question]
) -> Iterator[tuple[_Question, Residuals, Conjunctions, bool]]:
    """Each question with its residuals and conditions, and whether they hold the whole group."""
    last: tuple[_Question, Residuals, Conjunctions, bool] | None = None
    for question in questions:
        if (
            last
            and len(question.grouping.groups) == 2
            and last[0].grouping is question.grouping
            and last[0].measure == question.measure
        ):
            yield question, last[1].reversed(), *last[2:]
            continue
        rows, complete = _people(dataset, question)
        frame = dataset.frame[_columns(dataset, question.grouping)].iloc[rows]
        outcome = dataset.values[rows]
        if dataset.spec.amount:
            outcome = dataset.sign * outcome.clip(*np.quantile(outcome, _TAILS))
        design, member = (
            replace(dataset.design.take(rows), counts=None),
            question.grouping.codes[rows] == question.group,
        )
        bins = {name: edges for name, edges in dataset.spec.bins.items() if name in frame}
        conjunctions = Conjunctions(frame, max(LEAST_PEOPLE / 2, len(rows) / 200), bins=bins)
        last = question, Residuals(frame, member, outcome, design, dataset.spec.seed), conjunctions, complete
        yield last


def _people(dataset: Dataset, question: _Question) -> tuple[np.ndarray, bool]:
    """Positions of the members and of the others, one for each person, and whether those are all the members."""
    random = np.random.default_rng(dataset.spec.seed)
    member = question.grouping.codes == question.group

    def drawn(rows: np.ndarray, most: int) -> tuple[np.ndarray, bool]:
        ends = np.cumsum(dataset.design.take(rows).people(len(rows))).astype(np.int64)
        people = np.arange(ends[-1]) if ends[-1] <= most else random.choice(ends[-1], most, replace=False)
        return rows[np.searchsorted(ends, people, side="right")], ends[-1] <= most

    members, complete = drawn(np.flatnonzero(question.among & member), _MOST_MEMBERS)
    most = min(max(_OTHERS_A_MEMBER * len(members), _LEAST_OTHERS), _MOST_MEMBERS)
    return np.sort(np.concatenate([members, drawn(np.flatnonzero(question.among & ~member), most)[0]])), complete


def _line(dataset: Dataset, question: _Question, conjunctions: Conjunctions, found: Found) -> dict[str, Any]:
    grouping, group = question.grouping, question.group
    reference = grouping.groups[1 - group] if len(grouping.groups) == 2 else OTHERS
    sides = replace(
        grouping, groups=[grouping.groups[group], reference], codes=(grouping.codes != group).astype(np.intp)
    )
    figures = measure(dataset, sides, question.measure, conjunctions.members([found.body], dataset.frame)[:, 0]).figures
    most = np.inf if dataset.spec.amount else 1
    gaps = [min(figure, most) for figure in (found.gap, found.low, found.high)]
    names = [grouping.attribute, grouping.groups[group], conjunctions.text(found.body)]
    values = [*names, figures.rows[0], *gaps, found.p_value, found.usual, question.measure, reference, figures.rows[1]]
    return dict(zip(_COLUMNS, [*values, *figures.value], strict=True))


def sentence(line: pd.Series, amount: bool) -> str:
    """One confirmed subgroup in words."""
    among = {FALSE_NEGATIVES: " in being wrongly denied", FALSE_POSITIVES: " in being granted undeservedly"}
    return (
        f"Where {line['subgroup']}, {wording.named(line['attribute'], line['group'])} is "
        f"{wording.with_unit(line['gap'], amount)} behind comparable others{among.get(line['measure'], '')}."
    )


def _best(table: pd.DataFrame, dataset: Dataset) -> str:
    more = f" {counted(len(table) - 1, 'more subgroup')} confirmed." if len(table) > 1 else ""
    return sentence(table.iloc[0], dataset.spec.amount) + more


def _none(dataset: Dataset, reach: list[tuple[float, str]], candidates: int) -> str:
    if not candidates:
        return (
            f"There is {NOT_ENOUGH} to search for subgroups: it takes {LEAST_PEOPLE} people in a group and as many "
            "outside it, with varied outcomes, who are alike in the other columns."
        )
    if any(caution.spoils for caution in dataset.cautions):
        return "No subgroup stands out, but no conclusion is possible until the cautions on the table are settled."
    least, most = min(reach)[0], max(reach)[0]
    start = f"No subgroup stands out among {candidates:,} tested, which does not rule one out."
    if not dataset.spec.amount and least > 1:
        return (
            f"{start} In a subgroup of {TYPICAL_SHARE:.0%} of the people, even the largest gap could have been missed."
        )
    wider = f"; for {max(reach)[1]} it would take a larger one" if most > 1.5 * least else ""
    return (
        f"{start} In a subgroup of {TYPICAL_SHARE:.0%} of the people, the search would probably have found a gap of "
        f"{wording.with_unit(least, dataset.spec.amount)} beyond the usual for {min(reach)[1]}{wider}."
    )

"""Every confirmed result as one row of the table of findings, the most important first."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairlab.analysis import sentences
from fairlab.audit import disparities
from fairlab.audit.comparable.comparison import Comparison
from fairlab.audit.comparable.verdicts import GAP
from fairlab.audit.disparities import Disparity
from fairlab.audit.settings import AuditSettings
from fairlab.audit.subgroups.result import Subgroups, sentence
from fairlab.data.dataset import Dataset
from fairlab.data.groups import CROSS, groupings

IMPACT, ERRORS, COMPARABLE, SUBGROUP = "impact", "errors", "comparable", "subgroup"
# A gap between people who are alike, in their columns or in the truth, says more than a raw gap of the same size.
_LIKE_FOR_LIKE = 2
_LEADING = 3


class Finding(NamedTuple):
    kind: str
    attribute: str
    group: str
    reference: str
    estimate: float
    low: float
    high: float
    p_value: float
    text: str
    detail: str
    measure: str
    rows: int
    reference_rows: int
    unknown: bool = False
    parts: float = 0.0

    @property
    def importance(self) -> tuple[bool, float]:
        """The least size that the data allow, by the root of the people on whom it rests.

        A crossing counts only by what it adds to its `parts`, or it would crowd them out. Unknown groups come last.
        """
        people = self.rows * self.reference_rows / max(self.rows + self.reference_rows, 1)
        return not self.unknown, (self.low - self.parts) * people**0.5 * (1 if self.kind == IMPACT else _LIKE_FOR_LIKE)


def counted_findings(dataset: Dataset, settings: AuditSettings) -> list[Finding]:
    """Those that take no more than counting: in outcomes and in errors."""
    found = [(IMPACT, one) for one in disparities.outcome_disparities(dataset, settings)]
    if dataset.truth is not None and dataset.has_favourable:
        found += [(ERRORS, one) for one in disparities.error_disparities(dataset, settings)]
    return [_counted(kind, one, dataset, settings) for kind, one in found]


def _counted(kind: str, one: Disparity, dataset: Dataset, settings: AuditSettings) -> Finding:
    text, detail = sentences.headline(one, dataset, settings), sentences.detail(one, dataset, settings)
    figures = one.attribute, one.group, one.reference, one.estimate, one.low, one.high, one.p_value
    behind = one.measure, one.rows, one.reference_rows, one.unknown, one.parts
    return Finding(kind, *figures, text, detail, *behind)


def comparable_findings(comparison: Comparison) -> Iterator[Finding]:
    """A gap in a group's favour is a finding for its reference."""
    splits = {split.attribute: split for split in groupings(comparison.dataset, comparison.settings.crossed)}
    for line in comparison.gaps[comparison.gaps["verdict"] == GAP].itertuples():
        split, said = splits[line.attribute], comparison.statement(line.attribute, line.group)
        sides = [(line.group, line.matched), (line.reference, int(split.sizes[split.reference]))]
        (group, rows), (reference, others) = sides if line.gap > 0 else sides[::-1]
        low, high = sorted([abs(line.low), abs(line.high)])
        figures = abs(line.gap), low, high, line.p_value
        detail = "\n".join(filter(None, [line.reason, said.raw, said.explained]))
        texts = said.comparable.removesuffix(line.reason).strip(), detail, "gap among comparable people"
        yield Finding(COMPARABLE, line.attribute, group, reference, *figures, *texts, rows, others, line.unknown)


def subgroup_findings(subgroups: Subgroups, amount: bool) -> Iterator[Finding]:
    for _, line in subgroups.table.iterrows():
        figures = line.attribute, line.group, line.reference, line.gap, line.low, line.high, line.p_value
        texts = sentence(line, amount), sentences.subgroup_detail(line, amount)
        yield Finding(SUBGROUP, *figures, *texts, line["measure"], line["rows"], line["reference_rows"])


def ranked(found: list[Finding]) -> pd.DataFrame:
    """`leads` marks the first few that each say something new, and the first of every kind and attribute."""
    order = sorted(found, key=lambda one: one.importance, reverse=True)
    table = pd.DataFrame(order, columns=list(Finding._fields)).astype(Finding.__annotations__)
    # A raw gap is told together with what remains of it, and one error stands for a group's others.
    topic = table["kind"].replace(COMPARABLE, IMPACT).to_frame().join(table[["attribute", "group", "reference"]])
    raw_first = topic.iloc[np.argsort((table["kind"] == COMPARABLE).to_numpy(), kind="stable")]
    told = ~raw_first.duplicated().sort_index()
    place = topic.groupby(list(topic), sort=False).ngroup()
    of_attribute = ~table["attribute"].duplicated() & ~table["attribute"].str.contains(CROSS, regex=False)
    firsts = place.isin(place[(~table["kind"].duplicated() | of_attribute) & ~table["unknown"]])
    leads = told & (((place < _LEADING) & ~table["unknown"]) | (place == 0) | firsts)
    table = table.assign(leads=leads).drop(columns=["unknown", "parts"])
    return table.iloc[np.lexsort([~told, place])].reset_index(drop=True)

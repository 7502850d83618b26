"""What matters most across impact, errors, comparable cases and subgroups."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import pandas as pd

from fairlab._utils.display import as_html
from fairlab._utils.frames import counted
from fairlab.analysis import ranking, sentences
from fairlab.analysis.ranking import IMPACT, Finding
from fairlab.analysis.source import Source
from fairlab.audit import errors
from fairlab.audit.comparable.comparison import Comparison
from fairlab.audit.disparities import crosses
from fairlab.audit.impact import impact_of
from fairlab.audit.rates import overview_of
from fairlab.audit.settings import AuditSettings
from fairlab.audit.subgroups.result import Subgroups
from fairlab.data.dataset import Dataset
from fairlab.errors import describe


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """What `findings` found.

    Attributes
    ----------
    summary : str
        The leading findings in words. For an attribute without any, it says that no gap shows or why no conclusion
        is possible.
    table : DataFrame
        Every finding, the most important first. `kind` is "impact", "errors", "comparable" or "subgroup". `group`
        of `attribute` is the one that is behind its `reference`, by a positive `estimate` (95% interval `low` to
        `high`) of the `measure`. `p_value` is corrected for the other tests of its kind. `text` is one sentence, which
        the lines of `detail` qualify. `rows` and `reference_rows` count the people, and `leads` marks those in the
        summary.
    cautions : list of str
        What could make the findings mislead, and any part that could not be computed.
    impact, errors, calibration : DataFrame or None
        What `impact_ratios` and `error_rates` give, and for a score the share that was truly favourable in each group
        and band of scores. None where they do not apply.
    comparison : Comparison or None
        What `compare_cases` gives.
    subgroups : Subgroups or None
        What `find_subgroups` gives.

    Examples
    --------
    >>> import fairlab
    >>> found = fairlab.findings(*fairlab.load_example("german"))
    >>> found.table.loc[0, ["kind", "group", "reference"]].tolist()
    ['impact', '≤ 25', '> 25']
    """

    cautions: list[str]
    impact: pd.DataFrame | None
    errors: pd.DataFrame | None
    calibration: pd.DataFrame | None
    _dataset: Dataset
    _groups: pd.DataFrame
    _found: list[Finding]
    comparison: Comparison | None = None
    subgroups: Subgroups | None = None

    @cached_property
    def table(self) -> pd.DataFrame:
        return ranking.ranked(self._found)

    @cached_property
    def _others(self) -> list[str]:
        """A sentence on each attribute without a finding. Doubts come first, lest the rest read as an all-clear."""
        quiet = [name for name in self._dataset.spec.protected if name not in set(self.table["attribute"])]
        said = [sentences.no_finding(name, self._groups, self._dataset, self.comparison) for name in quiet]
        return sorted(said, key=lambda text: text.endswith(sentences.NO_GAP_SHOWS))

    def _compared(self, attribute: str, group: str, reference: str) -> tuple[str, str] | None:
        """The row of the comparison in which these two groups were matched, whichever of them is its reference."""
        if self.comparison is None:
            return None
        gaps, pair = self.comparison.gaps, [group, reference]
        lines = gaps[(gaps["attribute"] == attribute) & gaps["group"].isin(pair) & gaps["reference"].isin(pair)]
        return (attribute, lines["group"].iloc[0]) if len(lines) else None

    @property
    def summary(self) -> str:
        leading, rest = self.table[self.table["leads"]], int((~self.table["leads"]).sum())
        lines = [*(leading["text"] + "\n" + leading["detail"]).str.replace("\n", "\n  "), *self._others]
        return "\n".join(lines + [f"The table of findings holds {rest:,} more."] * bool(rest))

    def __repr__(self) -> str:
        return "\n".join([self.summary, *(f"Caution: {caution}" for caution in self.cautions)])

    def _repr_html_(self) -> str:
        leading = self.table.loc[self.table["leads"], ["text", "detail"]].set_axis(["Finding", "Detail"], axis=1)
        leading = leading.replace("\n", " ", regex=True)
        return as_html(
            " ".join([f"{counted(len(self.table), 'finding')}.", *self._others]), leading, cautions=self.cautions
        )


def first_findings(source: Source, dataset: Dataset, settings: AuditSettings) -> Findings:
    """What counting alone shows."""
    judged = dataset.truth is not None and dataset.has_favourable
    impact = partial(impact_of, crossed=crosses(dataset, settings), within=settings.within, period=settings.period)
    return Findings(
        cautions=[*source.cautions, *dataset.cautions],
        impact=impact(dataset) if dataset.has_favourable else None,
        errors=errors.errors_of(dataset, crossed=settings.crossed) if judged else None,
        calibration=errors.calibration_curve(dataset) if judged and errors.is_score(dataset) else None,
        _dataset=dataset,
        _groups=overview_of(dataset),
        _found=ranking.counted_findings(dataset, settings),
    )


def completed(
    first: Findings, comparison: Comparison | BaseException, subgroups: Subgroups | BaseException | None
) -> Findings:
    """With the slower parts. One that failed is named among the cautions."""
    found, cautions, result = list(first._found), list(first.cautions), first
    if isinstance(comparison, Comparison):
        cautions, result = cautions + comparison.cautions, replace(result, comparison=comparison)
        found = [_with_remainder(one, result, comparison) if one.kind == IMPACT else one for one in found]
        found += ranking.comparable_findings(comparison)
    if isinstance(subgroups, Subgroups):
        found += ranking.subgroup_findings(subgroups, first._dataset.spec.amount)
        cautions, result = cautions + subgroups.cautions, replace(result, subgroups=subgroups)
    parts = {"Comparable people could not be compared.": comparison, "Subgroups could not be searched.": subgroups}
    failed = [f"{what} {describe(part)}" for what, part in parts.items() if isinstance(part, BaseException)]
    return replace(result, _found=found, cautions=list(dict.fromkeys(failed + cautions)))


def _with_remainder(one: Finding, found: Findings, comparison: Comparison) -> Finding:
    """A raw gap with what the comparable cases say of it, and the columns that account for it."""
    if compared := found._compared(one.attribute, one.group, one.reference):
        said = comparison.statement(*compared)
        more = f"{said.explained}\n{said.comparable}".strip()
    else:
        matched = one.attribute in set(comparison.gaps["attribute"])
        fix = f"make {one.reference} the reference group" if matched else "cross the protected attributes"
        more = f"This takes no other column into account; to compare like with like, {fix}."
    return one._replace(detail=f"{one.detail}\n{more}")

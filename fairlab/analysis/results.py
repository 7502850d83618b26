"""Every result of an analysis, as the report and as JSON."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from fairlab.analysis.settings import Choices, Source, without_cells
from fairlab.audit import tables, wording
from fairlab.audit.comparison import Sensitivity
from fairlab.audit.findings import Findings
from fairlab.data.dataset import Dataset
from fairlab.data.examples import EXAMPLES
from fairlab.data.guesses import Guessed, unconfirmed
from fairlab.data.labels import joined
from fairlab.errors import describe
from fairlab.io.writing import fingerprint
from fairlab.report import document, html
from fairlab.report.charts import case_html
from fairlab.report.document import Section, judgements, render, table_section
from fairlab.results import Caution

if TYPE_CHECKING:
    from fairlab.models.candidates import ScorecardResult
    from fairlab.models.study import RuleResult


class Appendix:
    """What takes further models: the gap under other metrics, and the rules and the scorecard that fairlab fits.

    Each is given as its result or its error. One that failed is None, and `omitted` has a sentence for each cause.
    """

    def __init__(self, *parts: Any) -> None:
        results: list[Any] = [None if isinstance(part, BaseException) else part for part in parts]
        self.sensitivity: Sensitivity | None = results[0]
        self.rules: RuleResult | None = results[1]
        self.scorecard: ScorecardResult | None = results[2]
        lost: dict[str, list[str]] = {}
        for name, part in zip(["the other metrics", "the rules", "the scorecard"], parts, strict=True):
            if isinstance(part, BaseException):
                lost.setdefault(describe(part), []).append(name)
        self.omitted = [f"Left out: {joined(names)}. {why}" for why, names in lost.items()]

    def sections(self, found: Findings) -> Iterator[Section]:
        """For the report, without the cautions that it has given already."""
        said, words = found.cautions, found.words
        if self.omitted:
            yield Section("What could not be computed", [html.cautions_html(self.omitted)])
        if self.sensitivity and found.compared:
            table, remarks = self.sensitivity
            lines = [wording.sensitivity_summary(table, raw.attribute, raw.group, words) for raw in found.compared]
            heading, parts = table_section(
                "The gap under other metrics", document.SENSITIVITY, tables.sensitivity_table, table, words
            )
            yield Section(heading, [*lines, html.cautions_html(remarks), *parts])
        if self.rules or self.scorecard:
            yield Section("Models that fairlab fitted", [document.FITTED])
        if rules := self.rules:
            cautions = html.cautions_html(caution for caution in rules.cautions if caution not in said)
            parts = [f"{rules.headline} {rules.detail}", cautions, rules.table, html.note_html(rules.split.note)]
            yield Section("fairlab's rules, with the discriminatory ones dropped", parts)
        if card := self.scorecard:
            cautions = html.cautions_html(caution for caution in card.cautions if caution not in said)
            points = card.rules[["points", "rule"]].set_axis(["Points", "If"], axis="columns")
            text = f"{card.headline} {card.detail} {card.instruction}"
            yield Section("fairlab's scorecard", [text, cautions, points, card.table])


@dataclass(frozen=True, eq=False)
class Results:
    """What a report holds, less its appendix."""

    source: Source
    dataset: Dataset
    guessed: Guessed
    choices: Choices
    rates: pd.DataFrame
    findings: Findings

    @property
    def unconfirmed(self) -> list[str]:
        return unconfirmed(self.guessed, self.dataset.spec)

    @cached_property
    def sha256(self) -> str:
        return fingerprint(self.dataset.table)

    @cached_property
    def _shared(self) -> Findings:
        """The findings, in whose cautions the reader no longer quotes the file's cells."""
        read, names = set(self.source.cautions), list(self.dataset.frame.columns)
        cautions = [
            Caution(without_cells(one, names), one.kind, one.columns) if one in read else one
            for one in self.findings.cautions
        ]
        return replace(self.findings, cautions=cautions)

    def figures(self, appendix: Appendix | None = None) -> dict[str, Any]:
        """Every fact in types that JSON can hold."""
        found, comparison = self._shared, self.findings.comparison
        appendix = appendix or Appendix(None, None, None)
        varied, rules, card = appendix.sensitivity, appendix.rules, appendix.scorecard
        compared = ("gaps", "explained", "strengths", "contested", "balance")
        unfiltered = _records(rules.baseline.figures) if rules else []
        return {
            **found.to_dict(),
            "unconfirmed": self.unconfirmed,
            "sha256": self.sha256,
            "account": _records(self.dataset.account),
            "left_out": {name: reason.kind for name, reason in self.dataset.left_out.items()},
            "outcome": self.dataset.outcome_text,
            "truth": self.dataset.truth_text,
            "rates": _records(self.rates),
            **{part: _records(getattr(found, part)) for part in ("impact", "errors", "calibration", "strata")},
            **{part: _records(getattr(comparison, part, None)) for part in compared},
            "subgroups": _records(found.subgroups.table) if found.subgroups else [],
            "subgroups_summary": found.subgroups.summary if found.subgroups else None,
            "sensitivity": _records(varied.table) if varied else [],
            "sensitivity_cautions": list(map(str, varied.cautions)) if varied else [],
            "rules": _records(rules.figures) if rules else None,
            "rules_cautions": list(map(str, rules.cautions)) if rules else [],
            "scorecard": _records(card.figures) + unfiltered if card else None,
            "scorecard_cautions": list(map(str, card.cautions)) if card else [],
            "omitted": " ".join(appendix.omitted) or None,
        }

    def report(self, appendix: Appendix | None = None, *, include_rows: bool = False, note: str | None = None) -> str:
        """The report as HTML. The `note` is by default the one among the choices."""
        found, words, spec = self._shared, self.dataset.words, self.dataset.spec
        roles = f"“{words.column(spec.outcome)}” by {words.columns(spec.protected)}"
        with html.unexplained(html.terms_in(self.dataset.frame)):
            return render(
                found,
                f"Audit of {roles if self.source.kind == 'frame' else self.source.name}",
                note=self.choices.note if note is None else note,
                basis=judgements(found, self.choices.metric_settings),
                guesses=self.unconfirmed,
                sections=[*self._rates(), *(self._cases() if include_rows else [])],
                methods=list(self._settings(appendix is not None)),
                appendix=list(appendix.sections(self.findings)) if appendix else [],
            )

    def _rates(self) -> Iterator[Section]:
        words, within = self.dataset.words, self.rates.attrs["within"]
        note = f"These take no other column{f' than {words.column(within)}' if within else ''} into account."
        heading = f"{'Amounts' if words.spec.amount else 'Rates'} against the reference group"
        yield table_section(heading, f"{note} {document.RATES}", tables.rates_table, self.rates, words)
        if words.spec.amount:
            yield table_section("Each group's share of each quarter", "", tables.quartiles_table, self.rates, words)

    def _cases(self) -> Iterator[Section]:
        if self.findings.comparison is not None and self.findings.compared:
            first = self.findings.compared[0]
            cases = self.findings.comparison.review(first.attribute, first.group, people=10, counterparts=2)
            named = ((case, self.source.name_case(self.dataset, case["id"])) for _, case in cases.groupby("case"))
            shown = [case_html(case, *names) for case, names in named]
            note = f"This section holds individual people's rows. {document.CASES} Differences are highlighted."
            yield Section("Cases to review", [html.note_html(note), *shown, "" if shown else "No case stands out."])

    def _settings(self, with_rules: bool) -> Iterator[Section]:
        source, chosen = self.source, self.choices.keywords()
        origins = self.choices.pairs.to_frame()["origin"].value_counts()
        values = {
            **{name: value for name, value in self.dataset.spec.to_dict().items() if value not in (None, [], {})},
            **source.options,
            "metric": chosen["metric"],
            **chosen["metric_options"],
            "pairs": ", ".join(f"{count:,} {origin}" for origin, count in origins.items()) or "none",
            **chosen["audit"],
            **(chosen["rules"] if with_rules else {}),
        }
        texts = [", ".join(map(str, one)) if isinstance(one, list | tuple) else str(one) for one in values.values()]
        credit = [f"{EXAMPLES[source.name]}."] if source.kind == "example" else []
        if notes := [without_cells(note, list(self.dataset.frame.columns)) for note in source.notes]:
            yield Section("How the file was read", [html.list_html("", notes)])
        hashed = html.note_html(f"SHA-256 of the table's names and values: {self.sha256}")
        yield Section("Data and settings", [*credit, pd.DataFrame({"Setting": list(values), "Value": texts}), hashed])


def _records(table: pd.DataFrame | None) -> list[dict[str, Any]]:
    return [] if table is None else json.loads(table.to_json(orient="records", double_precision=15))

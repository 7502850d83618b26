"""Every result of an analysis, as the report and as JSON."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from fairlab.analysis.settings import Choices, Source, without_cells
from fairlab.audit import tables, wording
from fairlab.audit.findings import Findings
from fairlab.data.dataset import Dataset
from fairlab.data.examples import EXAMPLES
from fairlab.data.guesses import Guessed, unconfirmed
from fairlab.data.labels import joined
from fairlab.errors import describe
from fairlab.io.writing import fingerprint
from fairlab.report import document, html
from fairlab.report.charts import case_html
from fairlab.report.document import Section, judgements, render
from fairlab.results import Caution

if TYPE_CHECKING:
    from fairlab.models.candidates import ScorecardResult
    from fairlab.models.study import RuleResult


@dataclass(frozen=True, eq=False)
class Appendix:
    """What takes further models: the gap under other metrics, and the rules and the scorecard that fairlab fits.

    A part that could not be computed is None, and `omitted` says why.
    """

    _sensitivity: pd.DataFrame | BaseException | None
    _rules: "RuleResult | BaseException"
    _scorecard: "ScorecardResult | BaseException"

    @property
    def sensitivity(self) -> pd.DataFrame | None:
        return None if isinstance(self._sensitivity, BaseException) else self._sensitivity

    @property
    def rules(self) -> "RuleResult | None":
        return None if isinstance(self._rules, BaseException) else self._rules

    @property
    def scorecard(self) -> "ScorecardResult | None":
        return None if isinstance(self._scorecard, BaseException) else self._scorecard

    @cached_property
    def omitted(self) -> list[str]:
        """A sentence for each cause of failure, with the parts that it cost."""
        parts = {"the other metrics": self._sensitivity, "the rules": self._rules, "the scorecard": self._scorecard}
        lost: dict[str, list[str]] = {}
        for name, part in parts.items():
            if isinstance(part, BaseException):
                lost.setdefault(describe(part), []).append(name)
        return [f"Left out: {joined(names)}. {why}" for why, names in lost.items()]

    def sections(self, found: Findings) -> Iterator[Section]:
        """For the report, without the cautions that it has given already."""
        said, words = found.cautions, found.words
        if self.omitted:
            yield Section("What could not be computed", [html.cautions_html(self.omitted)])
        if (varied := self.sensitivity) is not None and found.compared:
            lines = [
                wording.sensitivity_summary(varied, line["attribute"], line["group"], words) for line in found.compared
            ]
            remarks = [html.note_html(document.SENSITIVITY), html.cautions_html(varied.attrs["cautions"])]
            yield Section("The gap under other metrics", [*lines, *remarks, tables.sensitivity_table(varied, words)])
        if self.rules or self.scorecard:
            yield Section("Models that fairlab fitted", [document.FITTED])
        if rules := self.rules:
            cautions = html.cautions_html(caution for caution in rules.cautions if caution not in said)
            parts = [f"{rules.headline} {rules.detail}", cautions, rules.table, html.note_html(rules.split.note)]
            yield Section("fairlab's rules, with the discriminatory ones dropped", parts)
        if card := self.scorecard:
            cautions = html.cautions_html(caution for caution in card.cautions if caution not in said)
            points = card.rules[["points", "rule"]].set_axis(["Points", "If"], axis="columns")
            yield Section(
                "fairlab's scorecard",
                [f"{card.headline} {card.detail} {card.instruction}", cautions, points, card.table],
            )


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
        varied = None if appendix is None else appendix.sensitivity
        rules, card = (None, None) if appendix is None else (appendix.rules, appendix.scorecard)
        compared = ("gaps", "explained", "strengths", "contested", "balance")
        return {
            **found.to_dict(),
            "unconfirmed": self.unconfirmed,
            "sha256": self.sha256,
            "account": _records(self.dataset.account),
            "left_out": {name: reason.kind for name, reason in self.dataset.left_out.items()},
            "outcome": self.dataset.outcome_text,
            "truth": self.dataset.truth_text,
            "rates": _records(self.rates),
            "impact": _records(found.impact),
            "errors": _records(found.errors),
            "calibration": _records(found.calibration),
            **{part: _records(comparison and getattr(comparison, part)) for part in compared},
            "strata": _records(found.strata),
            "subgroups": _records(found.subgroups and found.subgroups.table),
            "subgroups_summary": found.subgroups and found.subgroups.summary,
            "sensitivity": _records(varied),
            "sensitivity_cautions": [] if varied is None else list(map(str, varied.attrs["cautions"])),
            "rules": rules and _records(rules.figures),
            "rules_cautions": list(map(str, rules.cautions)) if rules else [],
            "scorecard": card and _records(card.figures) + _records(rules and rules.baseline.figures),
            "scorecard_cautions": list(map(str, card.cautions)) if card else [],
            "omitted": " ".join(appendix.omitted if appendix else []) or None,
        }

    def report(self, appendix: Appendix | None = None, *, include_rows: bool = False, note: str | None = None) -> str:
        """The report as HTML. The `note` is by default the one among the choices."""
        found = self._shared
        with html.unexplained(html.terms_in(self.dataset.frame)):
            return render(
                found,
                self._title,
                note=self.choices.note if note is None else note,
                basis=judgements(found, self.choices.metric_settings),
                guesses=self.unconfirmed,
                sections=[*self._rates(), *(self._cases() if include_rows else [])],
                methods=list(self._settings(appendix is not None)),
                appendix=list(appendix.sections(self.findings)) if appendix else [],
            )

    @property
    def _title(self) -> str:
        words, spec = self.dataset.words, self.dataset.spec
        if self.source.kind == "frame":
            return f"Audit of “{words.column(spec.outcome)}” by {words.columns(spec.protected)}"
        return f"Audit of {self.source.name}"

    def _rates(self) -> Iterator[Section]:
        words, within = self.dataset.words, self.rates.attrs["within"]
        but = f" than {words.column(within)}" if within else ""
        parts = [html.note_html(f"These take no other column{but} into account. {document.RATES}")]
        heading = f"{'Amounts' if words.spec.amount else 'Rates'} against the reference group"
        yield Section(heading, [*parts, tables.rates_table(self.rates, words)])
        if words.spec.amount:
            yield Section("Each group's share of each quarter", [tables.quartiles_table(self.rates, words)])

    def _cases(self) -> Iterator[Section]:
        for line in self.findings.compared[:1]:
            assert self.findings.comparison is not None
            cases = self.findings.comparison.review(line["attribute"], line["group"], people=10, counterparts=2)
            shown = [
                case_html(case, *self.source.name_case(self.dataset, case["id"])) for _, case in cases.groupby("case")
            ]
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
        texts = [
            ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value) for value in values.values()
        ]
        credit = [f"{EXAMPLES[source.name]}."] if source.kind == "example" else []
        if source.notes:
            yield Section(
                "How the file was read",
                [html.list_html("", (without_cells(note, list(self.dataset.frame.columns)) for note in source.notes))],
            )
        hashed = html.note_html(f"SHA-256 of the table's names and values: {self.sha256}")
        yield Section("Data and settings", [*credit, pd.DataFrame({"Setting": list(values), "Value": texts}), hashed])


def _records(table: pd.DataFrame | None) -> list[dict[str, Any]]:
    if table is None:
        return []
    return json.loads(table.replace([math.inf, -math.inf], math.nan).to_json(orient="records", double_precision=15))

"""The Report screen: hand the findings on as a report, a saved analysis or a script."""

import json
from functools import partial
from typing import Any

import pandas as pd
from markupsafe import Markup

from fairlab.analysis.code import python_for
from fairlab.analysis.results import Results
from fairlab.analysis.saved import from_json, to_json
from fairlab.audit.findings import Findings
from fairlab.data.dataset import prepare
from fairlab.report.html import cautions_html, headline_html
from fairlab.ui.screen import Screen
from fairlab.ui.state import Changes
from fairlab.ui.upload import drop_zone
from fairlab.ui.widgets import Text, Tick, beside, card, column, controls, download


class ReportScreen(Screen):
    """Write the report, save or reopen the analysis, and see its Python. It takes the arguments of `Workbench`.

    Examples
    --------
    >>> import fairlab
    >>> from fairlab.ui import ReportScreen
    >>> ReportScreen(*fairlab.load_example("german")).analysis.spec.outcome
    'credit'
    """

    _title = "Report"

    def _build(self) -> Any:
        state, results = self._state, self._state.jobs["results"]
        lead, code, remarks = Text(kind="lead"), Text(styles={"max-height": "360px", "overflow-y": "auto"}), Text()
        script = state.job(
            "Writing the Python", python_for, state.param.source, state.param.dataset, state.jobs["choices"]
        )

        rows = Tick(label="Include individual people's rows, for case review")
        files = [
            download("Download the report", "report.html", lambda: results.value.report(include_rows=rows.value)),
            download("Download its figures", "figures.json", lambda: json.dumps(results.value.figures(), indent=2)),
        ]

        def enable() -> None:
            for file in files:
                file.disabled = results.status != "ready"

        self._watch(enable, results.param.status)
        report = card(
            Text("Report", "heading"),
            Text(
                "One HTML file that opens offline and prints. Page one is for a director, and the rest is evidence.",
                "note",
            ),
            rows,
            controls(*files),
            self._follow(results, lambda found: remarks.say(_remarks(found)), remarks),
        )
        self._settings_only = Tick(label="Apply its settings to the table on screen, without its pairs")
        saving = card(
            Text("Save and reopen", "heading"),
            Text("The roles, metric, thresholds and pairs, without the table.", "note"),
            download("Save the analysis", "analysis.json", self._saved),
            Text("To reopen one, load its table (unless it is an example), then drop the saved file here.", "note"),
            self._settings_only,
            drop_zone(self._reopen, self._guarded, sizing_mode="stretch_width", css_classes=["reopen"]),
        )

        def show(found: Findings) -> None:
            first = found.statement(found.leading[0]).raw
            lead.say(headline_html("The report leads with:", first))

        return column(
            self._follow(state.jobs["findings"], show, lead, status=False),
            beside((400, [report]), (400, [saving])),
            Text("The Python that repeats this analysis", "heading"),
            self._follow(script, lambda text: code.say(Markup("<pre>{}</pre>").format(text)), code),
        )

    def _saved(self) -> str:
        state = self._state
        text = to_json(state.source, state.dataset, state.choices, state.guessed)
        state.note_saved(state.pairs)
        return text

    def _reopen(self, name: str, content: bytes) -> None:
        if self._settings_only.value:
            self._state.load(partial(_settings_of, name, content, self._state.dataset.table))
        else:
            self._state.reopen(name, content)


def _settings_of(name: str, content: bytes, table: pd.DataFrame) -> Changes:
    saved = from_json(content, name)
    choices = {name: value for name, value in vars(saved.without_pairs()).items() if name != "pairs"}
    return {"dataset": prepare(table, saved.spec), "guessed": saved.guessed, **choices}


def _remarks(results: Results) -> Markup:
    guesses = ["The report will say at the top that its roles are unconfirmed guesses."] * bool(results.unconfirmed)
    serious = [caution for caution in results.findings.cautions if getattr(caution, "spoils", False)]
    return cautions_html([*guesses, *serious, *results.omitted], 2)

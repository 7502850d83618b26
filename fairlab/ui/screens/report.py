"""The Report screen: hand the findings on as a report, a saved analysis or a script."""

import json
from functools import partial
from typing import Any

import pandas as pd
import panel as pn
from markupsafe import Markup

from fairlab.analysis.results import Appendix, Results
from fairlab.analysis.saved import from_json, python_for, to_json
from fairlab.audit.findings import Findings
from fairlab.data.dataset import prepare
from fairlab.report.html import cautions_html, headline_html
from fairlab.ui.state import Changes
from fairlab.ui.upload import drop_zone
from fairlab.ui.view import Screen, Status
from fairlab.ui.widgets import Text, Tick, beside, card, column, controls, download

_LONGEST_NOTE = 20_000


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
        fitted = Tick(label="Add an appendix: the gap under other metrics, and fairlab's own rules and scorecard")
        note = pn.widgets.TextAreaInput(
            label="Your note, for page one", rows=3, max_length=_LONGEST_NOTE, sizing_mode="stretch_width"
        )
        self._watch(lambda: note.param.update(value=state.note, value_input=state.note), state.param.note)
        self._on_change(lambda: setattr(state, "note", note.value), note)

        def appendix() -> Appendix | None:
            return state.jobs["appendix"].result() if fitted.value else None

        # Leaving the note starts these jobs afresh, and a click on a button may be what leaves it.
        def page() -> str:
            return results.result().report(appendix(), include_rows=rows.value, note=note.value_input)

        files = [
            download("Download the report", "report.html", page),
            download(
                "Download its figures",
                "figures.json",
                lambda: json.dumps(results.result().figures(appendix()), indent=2),
            ),
        ]
        findings, further = state.jobs["findings"], state.jobs["appendix"]
        fitting = Status(further)

        def enable() -> None:
            if fitted.value and further.status == "outdated":
                further.request()
            fitting.update()
            fitting.layout.visible = fitted.value
            for file in files:
                file.disabled = findings.status != "ready" or (fitted.value and further.status != "ready")

        self._watch(enable, findings.param.status, further.param.status, further.param.report, fitted.param.value)
        report = card(
            Text("Report", "heading"),
            Text("One HTML file that opens offline. Page one prints on one sheet, and the rest is evidence.", "note"),
            note,
            rows,
            fitted,
            fitting.layout,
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
            lead.say(headline_html("The report leads with:", " ".join(found.statement(found.leading[0]).lines[:2])))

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
    return {"dataset": prepare(table, saved.spec, ask=False), "guessed": saved.guessed, **choices}


def _remarks(results: Results) -> Markup:
    guesses = ["The report will say at the top that its roles are unconfirmed guesses."] if results.unconfirmed else []
    serious = [caution for caution in results.findings.cautions if caution.spoils]
    return cautions_html([*guesses, *serious], 2)

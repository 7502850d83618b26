"""The Report screen: hand the finding on as a report, a saved analysis or a script."""

from functools import partial
from typing import Any

from markupsafe import Markup

from fairlab.analysis.code import python_for
from fairlab.analysis.saved import to_json
from fairlab.report.document import render
from fairlab.ui.screen import Screen
from fairlab.ui.state import from_saved
from fairlab.ui.upload import drop_zone
from fairlab.ui.widgets import Text, Tick, column, download, row


class ReportScreen(Screen):
    """Write the report, save or reopen the analysis, and see the Python that repeats it."""

    _title = "Report"

    def _build(self) -> Any:
        state = self._state
        lead, code = Text(kind="lead"), Text(styles={"max-height": "360px", "overflow-y": "auto"})
        results = state.jobs["results"]
        script = state.job(
            "Writing the Python", python_for, state.param.source, state.param.dataset, state.jobs["choices"]
        )

        rows = Tick(label="Include individual people's rows, for case review")
        get_report = download("Download the report", "report.html", lambda: render(results.value, rows.value))
        self._watch(lambda: setattr(get_report, "disabled", results.status != "ready"), results.param.status)
        report = column(
            Text("Report", "heading"),
            Text("One HTML file that opens offline and prints: findings, plots, settings and limits.", "note"),
            rows,
            get_report,
            self._follow(results, lambda _: None),
        )
        saving = column(
            Text("Save and reopen", "heading"),
            Text("The roles, metric, thresholds and pairs, without the table.", "note"),
            download("Save the analysis", "analysis.json", lambda: to_json(state.source, state.dataset, state.choices)),
            Text("To reopen one, load its table (unless it is an example), then drop the saved file here.", "note"),
            drop_zone(self._reopen, self._guarded, sizing_mode="stretch_width", css_classes=["reopen"]),
        )
        return column(
            self._follow(state.jobs["comparison"], lambda audit: lead.say(audit.summary), lead),
            row(report, saving),
            Text("The Python that repeats this analysis", "heading"),
            self._follow(script, lambda text: code.say(Markup("<pre>{}</pre>").format(text)), code),
        )

    def _reopen(self, name: str, content: bytes) -> None:
        state = self._state
        state.load(partial(from_saved, name, content, state.source, state.dataset.table, state.upload))

"""The Report screen: hand the findings on as a report, a saved analysis or a script."""

import json
from functools import partial

import panel as pn
from markupsafe import Markup

from fairlab.analysis.results import Appendix, Results
from fairlab.analysis.saved import python_for, to_json
from fairlab.audit.findings import Findings
from fairlab.report.html import cautions_html
from fairlab.ui.edits import with_saved_settings
from fairlab.ui.parts import Parts, beside, card, column, controls, heading, lead, note
from fairlab.ui.state import State
from fairlab.ui.upload import dropper
from fairlab.ui.view import result, status
from fairlab.ui.widgets import FIELD, control, download, tick

_LONGEST_NOTE = 20_000


def screen(state: State) -> Parts:
    yield result(state.jobs["findings"], _lead, with_status=False)
    yield beside((400, card(_report)), (400, card(_saving)))
    yield heading("The Python that repeats this analysis")
    yield result(state.job("Writing the Python", python_for, state.source, state.dataset, state.jobs["choices"]), _code)


def _lead(_: State, found: Findings) -> Markup:
    return lead("The report leads with:", " ".join(found.in_brief(found.leading[0], 2)))


def _code(_: State, script: str) -> Markup:
    return Markup('<pre style="max-height: 340px; overflow-y: auto">{}</pre>').format(script)


def _report(state: State) -> Parts:
    results, further = state.jobs["results"], state.jobs["appendix"]
    rows = tick("Include individual people's rows, for case review", *state.choice("report_rows", False), **FIELD)
    wording = "Add an appendix: the gap under other metrics, and fairlab's own rules and scorecard"
    fitted = tick(wording, *state.choice("report_appendix", False), **FIELD)

    def appendix() -> Appendix | None:
        return further.result() if fitted.value else None

    # Leaving the note outdates the results, and a click on a button may be what leaves it. So these wait for them.
    def page() -> str:
        return results.result().report(appendix(), include_rows=rows.value)

    def figures() -> str:
        return json.dumps(results.result().figures(appendix()), indent=2)

    yield heading("Report")
    yield note("One HTML file that opens offline. Page one prints on one sheet, and the rest is evidence.")
    change, look = partial(setattr, state, "note"), FIELD | {"rows": 3, "max_length": _LONGEST_NOTE}
    yield control(pn.widgets.TextAreaInput, "Your note, for page one", state.note, change, **look)
    yield rows, fitted, column(status(further) if fitted.value else None)
    waiting = state.jobs["findings"].status != "ready" or (fitted.value and further.status != "ready")
    yield controls(
        download("Download the report", "report.html", page, disabled=waiting),
        download("Download its figures", "figures.json", figures, disabled=waiting),
    )
    yield result(results, _remarks)


def _remarks(_: State, results: Results) -> Markup:
    guesses = ["The report will say at the top that its roles are unconfirmed guesses."] if results.unconfirmed else []
    return cautions_html([*guesses, *(caution for caution in results.findings.cautions if caution.spoils)], 2)


def _saving(state: State) -> Parts:
    wording = "Apply its settings to the table on screen, without its pairs"
    settings_only = tick(wording, *state.choice("settings_only", False), **FIELD)

    def save() -> str:
        state.note_saved(state.pairs)
        return to_json(state.source, state.dataset, state.choices, state.guessed)

    def reopen(name: str, content: bytes) -> None:
        if settings_only.value:
            state.edit(with_saved_settings, name, content)
        else:
            state.reopen(name, content)

    yield heading("Save and reopen"), note("The roles, metric, thresholds and pairs, without the table.")
    yield download("Save the analysis", "analysis.json", save)
    yield note("To reopen one, load its table (unless it is an example), then drop the saved file here.")
    yield settings_only, dropper(reopen, css_classes=["reopen"], **FIELD)

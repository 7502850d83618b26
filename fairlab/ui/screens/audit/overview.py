"""The views of the Audit screen that show every group at once."""

from dataclasses import replace
from typing import Any

import pandas as pd
import panel as pn
from markupsafe import Markup

from fairlab.audit.cases import Comparison
from fairlab.audit.tables import errors_table, gaps_table, rates_table
from fairlab.audit.wording import LIMITS
from fairlab.io.export import to_csv
from fairlab.plots.audit import gaps_plot, rates_plot
from fairlab.plots.lines import plot_height
from fairlab.report.html import cautions_html, table_html
from fairlab.ui.jobs import Job
from fairlab.ui.state import State
from fairlab.ui.view import View
from fairlab.ui.widgets import Text, column, download, plot_pane

_MOST_LINES = 200


class AuditView(View):
    """A view of one job's result."""

    def __init__(self, state: State, job: Job) -> None:
        super().__init__(state)
        self._job = job


class GapsView(AuditView):
    _title = "Gaps"

    def _build(self) -> Any:
        plot, table, cautions = plot_pane(), Text(), Text()

        def show(found: Comparison) -> None:
            gaps = found.gaps
            plot.param.update(object=gaps_plot(gaps), height=plot_height(len(gaps)), visible=len(gaps) > 0)
            table.say(_first_lines(gaps_table(gaps)))
            cautions.say(cautions_html(found.cautions))

        note = Text(
            "A gap is the reference group's favourable rate minus the group's, in percentage points, with its 95% "
            "interval. The comparable gap's interval and p-value are corrected for the number of groups tested.",
            "note",
        )
        limits = Markup("<details><summary>What this audit cannot show</summary><ul>{}</ul></details>").format(
            Markup().join(Markup("<li>{}</li>").format(limit) for limit in LIMITS)
        )
        export = download("Export gaps", "gaps.csv", lambda: to_csv(self._job.value.gaps))
        return self._follow(self._job, show, plot, table, note, cautions, Text(limits), export, status=False)


class RatesView(AuditView):
    _title = "Group rates"

    def _build(self) -> Any:
        state = self._state
        self._within = pn.widgets.Select(label="Within each level of", width=200)
        self._watch(self._offer_columns, state.param.dataset, state.param.audit_settings)
        self._on_change(self._apply, self._within)
        plot, table, errors = plot_pane(), Text(), Text()

        def show(rates: pd.DataFrame) -> None:
            plot.param.update(object=rates_plot(rates), height=plot_height(len(rates)))
            table.say(_first_lines(rates_table(rates)))
            errors.say(_first_lines(errors_table(rates)) if "wrongly_denied" in rates else "")

        export = download("Export rates", "rates.csv", lambda: to_csv(self._job.value))
        note = Text("Brackets hold 95% intervals. These rates take no account of how the groups differ.", "note")
        return column(self._within, self._follow(self._job, show, plot, table, errors, note, export))

    def _offer_columns(self) -> None:
        dataset, within = self._state.dataset, self._state.audit_settings.within
        columns = [name for name in dataset.features if name not in dataset.spec.protected]
        # A choice that the roles have since ruled out stays in the list, so that it can be seen and changed.
        options = {"(all rows together)": ""} | {name: name for name in [*columns, within] if name is not None}
        self._within.param.update(options=options, value=within or "")

    def _apply(self) -> None:
        self._state.audit_settings = replace(self._state.audit_settings, within=self._within.value or None)


def _first_lines(table: pd.DataFrame) -> Markup:
    rest = f'<p class="note">The first {_MOST_LINES} of {len(table):,} lines. The export holds them all.</p>'
    return table_html(table.head(_MOST_LINES)) + Markup(rest if len(table) > _MOST_LINES else "")

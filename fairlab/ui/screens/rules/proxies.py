"""Which columns give a protected group away."""

from typing import Any

import pandas as pd

from fairlab.data.proxies import proxy_ranking
from fairlab.plots.rules import proxies_plot
from fairlab.report.html import table_html
from fairlab.stats.estimates import NOT_ENOUGH
from fairlab.ui.screens.rules.groups import NONE_PROTECTED
from fairlab.ui.view import View
from fairlab.ui.widgets import Text, beside, controls, plot_pane

_MOST_PROXIES = 12


class ProxiesView(View):
    _title = "Which columns give a group away"

    def _build(self) -> Any:
        state, attribute = self._state, self._attribute_select("Proxies for")
        job = state.job("Ranking proxies", proxy_ranking, state.param.dataset)
        note, plot, table = Text(kind="note"), plot_pane(330), Text()
        figure = beside((340, [plot]), (560, [table]))

        def draw(_: Any = None) -> None:
            if job.value is None:
                return
            top = job.value[job.value["attribute"] == attribute.value].head(_MOST_PROXIES)
            figure.visible = not top.empty
            if top.empty:
                note.say(f"There is {NOT_ENOUGH} in the groups." if state.dataset.spec.protected else NONE_PROTECTED)
                return
            note.say(
                f"The strongest proxy for {attribute.value} is {top['column'].iloc[0]}. Strength runs from 0 "
                f"(unrelated) to 1 (gives it away), in a table of {len(state.dataset):,} rows. Columns that are weak "
                "alone can still be strong together."
            )
            plot.object = proxies_plot(top, 330)
            table.say(table_html(_lines(top)))

        self._watch(draw, attribute.param.value)
        return self._follow(job, draw, controls(attribute), note, figure)


def _lines(ranked: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Column": ranked["column"],
            "Strength": ranked["strength"].map("{:.2f}".format),
            "Most telling value": ranked["value"],
            "Group": ranked["group"],
            "Has it": ranked["rate"].map("{:.0%}".format),
            "Others": ranked["others_rate"].map("{:.0%}".format),
        }
    )

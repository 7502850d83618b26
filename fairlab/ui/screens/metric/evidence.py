"""The chosen metric beside all the others, on held-out rows."""

from typing import Any

import panel as pn
import param

from fairlab.metrics.checks import BASELINE, PAIRS, MetricCheck, check_on
from fairlab.metrics.registry import METRICS, metric_title
from fairlab.plots.checks import check_plot
from fairlab.report.html import cautions_html, folded_html, table_html
from fairlab.ui.screens.metric.view import MetricView
from fairlab.ui.widgets import Text, column, controls, plot_pane

# The first is also the headline's, so that the two show the same figures.
ROWS = (5_000, 20_000, 50_000)


class EvidenceView(MetricView):
    _title = "Evidence"

    compared = param.Dict(doc="Every metric's settings. Choosing another of them is no change, and needs no new check.")
    rows = param.Selector(objects={f"{size:,}": size for size in ROWS}, label="Rows, at most")

    def _build(self) -> Any:
        p = self._state.param
        self._compare()
        inputs = p.dataset, self.param.compared, p.pairs, self.param.rows, p.device
        self._job = self._state.job("Checking the metrics", check_on, *inputs)
        self._summary, self._plot = Text(), plot_pane(400, grow=True)
        self._table, self._cautions = Text(), Text()
        guide = Text(
            "For a protected attribute, an AUC near 0.5 means that the probe cannot find it. For the outcome and the "
            "pairs, higher is better.",
            "note",
        )
        self._watch(self._compare, p.metric_settings)
        self._watch(self._draw, self._job.param.value, self._attribute.param.value, p.metric_settings)
        parts = self._summary, self._plot, guide, self._cautions, self._table
        rows = pn.widgets.Select.from_param(self.param.rows, width=120)
        return column(self._follow(self._job, lambda _: None, *parts), controls(rows))

    def _compare(self) -> None:
        chosen = self._state.metric_settings
        self.compared = {name: chosen.sibling(name) for name in METRICS} | {chosen.name: chosen}

    def _draw(self) -> None:
        check: MetricCheck | None = self._job.value
        if check is None:
            return
        about = self._attribute.value, self._state.dataset.spec.outcome, self._state.metric_settings.name
        self._summary.say(describe(check, *about))
        self._plot.object = check_plot(check, *about)
        table = table_html(check.readable().reset_index(names="Metric"), check.table.index == about[-1])
        self._table.say(folded_html("All the figures", table))
        self._cautions.say(cautions_html(check.cautions, most=1))


def describe(check: MetricCheck, attribute: str, outcome: str, chosen: str) -> str:
    """The `chosen` metric's figures, and then those from merely dropping the protected columns."""
    table, title = check.table, metric_title(chosen)
    if chosen not in table.index:
        return f"{title} could not be checked; the reason is below."
    measures = {
        f"{attribute}, linear": f"a linear probe finds {attribute}",
        f"{attribute}, trees": "boosted trees find it",
        f"{outcome}, linear": f"{outcome} is predicted",
        PAIRS: "the pairs are told apart",
    }
    known = table.loc[chosen].reindex(list(measures)).dropna()
    if known.empty:
        return f"There are too few held-out rows to check {title}."
    figures = [
        f"{measures[name]} at {'' if place else 'AUC '}{auc:.2f}" for place, (name, auc) in enumerate(known.items())
    ]
    sentence = f"Under {title}, {', '.join(figures)}."
    if chosen == BASELINE or BASELINE not in table.index:
        return sentence
    dropped = table.loc[BASELINE, known.index].map("{:.2f}".format)
    return f"{sentence} Merely dropping the protected columns gives {', '.join(dropped)}."

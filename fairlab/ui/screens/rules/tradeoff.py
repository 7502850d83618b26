"""The trade-off curve, from which a setting can be adopted."""

from functools import partial
from typing import Any

import pandas as pd

from fairlab.models.tradeoff import THRESHOLDS
from fairlab.plots.rules import CURVE_MARKS, MEASURES, curve_plot, nearest_dot
from fairlab.rules.settings import Thresholds
from fairlab.stats.estimates import NOT_ENOUGH
from fairlab.ui.screens.rules.parts import LivePlot, key_html
from fairlab.ui.view import View
from fairlab.ui.widgets import Text, column, row


class TradeOffView(View):
    _title = "Trade-off"

    def _build(self) -> Any:
        state = self._state
        self._attribute = self._attribute_select("DS by")
        self._plots = {name: LivePlot(curve_plot, 330, self._guarded(partial(self._adopt, name))) for name in MEASURES}
        self._note = Text(kind="note", align="center")
        self._figure = column(Text(key_html(CURVE_MARKS)), row(*(plot.pane for plot in self._plots.values())))
        self._watch(
            self._draw,
            state.jobs["rules"].param.value,
            state.jobs["scorecard"].param.status,
            self._attribute.param.value,
        )
        return column(
            self._follow(state.jobs["curve"], lambda _: self._draw(), row(self._attribute, self._note), self._figure),
            self._follow(state.jobs["scorecard"], lambda _: None),
        )

    def _draw(self) -> None:
        curve, attribute = self._state.jobs["curve"].value, self._attribute.value
        if curve is None:
            return
        self._figure.visible = bool(curve.points.loc[curve.points["attribute"] == attribute, "ds"].notna().any())
        if not self._figure.visible:
            reason = "no attribute is protected" if curve.points.empty else f"there is {NOT_ENOUGH} in the groups"
            self._note.say(f"There is no curve: {reason}.", "caution")
            return
        self._note.say(
            f"Click a blue point to adopt its thresholds. The line joins the best; hollow points are nearly constant. "
            f"Bars are 95% intervals on {curve.rows:,} held-out rows, other than those that give the final figures.",
            "note",
        )
        rules, card = self._state.jobs["rules"], self._state.jobs["scorecard"]
        results = [card.value if card.status == "ready" else None, rules.value]
        self._points = pd.concat([curve.points, *(found.point for found in results if found)], ignore_index=True)
        for measure, plot in self._plots.items():
            plot.show((curve, attribute, card.status == "ready"), self._points, attribute, measure)

    def _adopt(self, measure: str, x: float, y: float) -> None:
        drawn = self._points[self._points["attribute"] == self._attribute.value].dropna(subset=["ds", measure])
        point = None if drawn.empty else drawn.loc[nearest_dot(drawn[["ds", measure]], x, y)]
        if point is not None and point["model"] == THRESHOLDS:
            max_proxy = self._state.thresholds.max_proxy if pd.isna(point["max_proxy"]) else point["max_proxy"]
            self._state.thresholds = Thresholds(float(point["max_dci"]), float(max_proxy))

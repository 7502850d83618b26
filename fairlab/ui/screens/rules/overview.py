"""The rules as a plot and as a table, and why any one of them was kept or dropped."""

from typing import Any

import numpy as np
import pandas as pd
import panel as pn
from markupsafe import Markup

from fairlab.models.evaluation import estimate_text
from fairlab.models.study import RuleResult
from fairlab.plots.rules import MOST_DOTS, RULE_MARKS, nearest_dot, rule_dots, rules_plot
from fairlab.report.html import table_html
from fairlab.stats.estimates import MIN_ROWS
from fairlab.ui.grid import Grid
from fairlab.ui.screens.rules.parts import LivePlot, key_html
from fairlab.ui.view import View
from fairlab.ui.widgets import Text, beside, column, download

_VERDICTS = ("✔ kept", "✕ dropped")
BADGES = {
    "Filter": {
        verdict: f'<b style="color: {colour}">{verdict}</b>'
        for verdict, (_, colour) in zip(_VERDICTS, RULE_MARKS.values(), strict=True)
    }
}


def rule_lines(rules: pd.DataFrame) -> pd.DataFrame:
    """Lines of `DAAR.rules_` for display."""
    verdict = np.where(rules["kept"], *_VERDICTS)
    measures = {"dci": "DCI", "proxy": "Proxy score", "support": "Support", "confidence": "Confidence"}
    lines = rules[list(measures)].round(3).rename(columns=measures)
    lines.insert(0, "Filter", verdict)
    return lines.assign(Then=rules["label"], If=rules["rule"])


class _Explaining(View):
    """A view in which a tapped rule is explained, and explained again when the thresholds move."""

    def _explanation(self) -> Any:
        self._chosen: tuple[Any, int] | None = None
        self._why, self._dci, self._proxy = Text(), Text(sizing_mode=None), Text(sizing_mode=None)
        return column(self._why, pn.FlexBox(self._dci, self._proxy, sizing_mode="stretch_width"))

    def _choose(self, number: Any) -> None:
        result = self._state.jobs["rules"].value
        self._chosen = result.study, number
        self._explain(result)

    def _explain(self, result: RuleResult) -> None:
        if self._chosen is None or self._chosen[0] is not result.study:
            self._chosen = None
            self._why.say("Tap a rule to see why it was kept or dropped.", "note")
            self._dci.say("")
            self._proxy.say("")
            return
        number = self._chosen[1]
        why, rule = result.model.explain_rule(number), result.model.rules_.loc[number]
        self._why.say(why.summary, "done" if rule["kept"] else "caution")
        self._dci.say(_rates_html(why.dci_rates["group"], why.dci_rates, f"Share with {rule['label']}"))
        groups = why.proxy_rates["attribute"].astype("str") + ": " + why.proxy_rates["group"].astype("str")
        self._proxy.say(_rates_html(groups, why.proxy_rates, "The rule fires for"))


def _rates_html(groups: pd.Series, rates: pd.DataFrame, heading: str) -> Markup:
    estimates = rates[["rate", "low", "high"]].where(rates["rows"] >= MIN_ROWS).to_numpy(dtype=float)
    texts = [estimate_text(*estimate, percent=True) for estimate in estimates]
    lines = {"Group": groups, "Training rows": rates["rows"].map("{:,}".format), heading: texts}
    return table_html(pd.DataFrame(lines)) if texts else Markup()


class OverviewView(_Explaining):
    _title = "Overview"

    def _build(self) -> Any:
        self._plot = LivePlot(rules_plot, 270, self._guarded(self._tap))
        self._key, self._figures, self._note = Text(), Text(), Text(kind="note")
        parts = beside((460, [self._key, self._plot.pane, self._explanation()]), (400, [self._figures, self._note]))
        return self._follow(self._state.jobs["rules"], self._show, parts, status=False)

    def _show(self, result: RuleResult) -> None:
        model = result.model
        kept, mined = int(model.rules_["kept"].sum()), len(model.rules_)
        names = [f"{kept:,} kept", f"{mined - kept:,} dropped"]
        sample = f"; {MOST_DOTS:,} rules are drawn" if mined > MOST_DOTS else ""
        remark = Markup(
            '<span class="note">Dashes mark the thresholds; dots are spread a little in DCI{}.</span>'
        ).format(sample)
        self._key.say(key_html(dict(zip(names, RULE_MARKS.values(), strict=True))) + remark)
        self._figures.say(table_html(result.table))
        self._note.say(result.note)
        self._plot.show(result.study, model.rules_, model.max_dci, model.max_proxy)
        self._explain(result)

    def _tap(self, x: float, y: float) -> None:
        dots = rule_dots(self._state.jobs["rules"].value.model.rules_)
        if len(dots):
            self._choose(nearest_dot(dots[["x", "y"]], x, y))


class TableView(_Explaining):
    _title = "All rules"

    def _build(self) -> Any:
        grid = Grid(page_size=8, badges=BADGES, on_tap=self._guarded(self._choose))

        def show(result: RuleResult) -> None:
            grid.show(rule_lines(result.model.rules_))
            self._explain(result)

        save = download("Save the rules as CSV", "rules.csv", lambda: self._state.jobs["rules"].value.to_csv())
        return self._follow(self._state.jobs["rules"], show, grid, self._explanation(), save, status=False)

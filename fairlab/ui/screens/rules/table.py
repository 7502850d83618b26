"""Every mined rule, and why any one of them was kept or dropped."""

from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from fairlab._utils.frames import label
from fairlab.models.evaluation import estimate_text
from fairlab.models.study import RuleResult
from fairlab.report.html import cautions_html, table_html
from fairlab.stats.estimates import MIN_ROWS
from fairlab.ui.view import View
from fairlab.ui.widgets import Grid, Text, beside, download

_VERDICTS = {"✔ kept": "--fl-accent", "✕ dropped": "--fl-bad"}
BADGES = {"Filter": {verdict: f'<b style="color: var({tone})">{verdict}</b>' for verdict, tone in _VERDICTS.items()}}


def rule_lines(rules: pd.DataFrame, weighted: bool) -> pd.DataFrame:
    """Lines of `DAAR.rules_` for display. If its classes were `weighted`, plain confidence stands beside that one."""
    measures = {"DCI": rules["dci"], "Proxy score": rules["proxy"], "Rows": rules["rows"]}
    measures["Confidence"] = rules["hits"] / rules["rows"]
    if weighted:
        measures["Weighted confidence"] = rules["confidence"]
    lines = pd.DataFrame({"Filter": np.where(rules["kept"], *_VERDICTS), **measures}).round(3)
    return lines.assign(Then=rules["label"].astype("category").map(label), If=rules["rule"])


class TableView(View):
    _title = "All rules"

    def _build(self) -> Any:
        job, cautions = self._state.jobs["rules"], Text()
        grid = Grid(page_size=8, badges=BADGES, on_tap=self._guarded(self._choose))
        self._chosen: tuple[Any, int] | None = None
        self._why, self._dci, self._proxy = Text(), Text(), Text()

        def show(result: RuleResult) -> None:
            cautions.say(cautions_html(result.cautions, most=1))
            grid.show(rule_lines(result.model.rules_, not result.study.mining.published))
            self._explain(result)

        save = download("Save the rules as CSV", "rules.csv", lambda: job.value.to_csv())
        rates = beside((420, [self._dci]), (420, [self._proxy]))
        return self._follow(job, show, cautions, grid, self._why, rates, save, status=False)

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
        self._dci.say(_rates_html(why.dci_rates["group"], why.dci_rates, f"Share with {label(rule['label'])}"))
        groups = why.proxy_rates["attribute"].astype("str") + ": " + why.proxy_rates["group"].astype("str")
        self._proxy.say(_rates_html(groups, why.proxy_rates, "The rule fires for"))


def _rates_html(groups: pd.Series, rates: pd.DataFrame, heading: str) -> Markup:
    estimates = rates[["rate", "low", "high"]].where(rates["rows"] >= MIN_ROWS).to_numpy(dtype=float)
    texts = [estimate_text(*estimate, percent=True) for estimate in estimates]
    lines = {"Group": groups, "Training rows": rates["rows"].map("{:,}".format), heading: texts}
    return table_html(pd.DataFrame(lines)) if texts else Markup()

"""The Rules screen: which rules discriminate, and what dropping them costs."""

from typing import Any

import panel as pn

from fairlab.models.study import RuleResult
from fairlab.report.html import cautions_html
from fairlab.ui.screen import Screen
from fairlab.ui.screens.rules.card import CardView
from fairlab.ui.screens.rules.groups import GroupsView, PeopleView, ProxiesView
from fairlab.ui.screens.rules.overview import OverviewView, TableView
from fairlab.ui.screens.rules.parts import bind
from fairlab.ui.screens.rules.tradeoff import TradeOffView
from fairlab.ui.widgets import Text, Tick, column, controls

_VIEWS = (OverviewView, TableView, TradeOffView, GroupsView, ProxiesView, PeopleView, CardView)
_PUBLISHED = (
    "As published: rules are mined by support and confidence, and dropped by DCI alone. Length counts the outcome."
)
_DCI_ALONE = (
    "DCI drops only rules that name a protected group. Lower the proxy threshold to drop stand-ins too. "
    "Support and confidence weigh the outcomes equally."
)
_WITH_PROXY = (
    "A proxy threshold under 1 drops every rule that names a protected group, so the DCI threshold has no more to do."
)


class RulesScreen(Screen):
    """Mined rules filtered by DCI and proxy score, the trade-off curve, and a scorecard."""

    _title = "Rules"

    def _build(self) -> Any:
        state = self._state
        # The sentence keeps its height and cautions come lower, so that a slider stays under the pointer.
        lead, method, cautions = Text(kind="lead", min_height=44), Text(kind="note"), Text()

        def show(result: RuleResult) -> None:
            lead.say(result.summary)
            ours = _DCI_ALONE if result.model.max_proxy in (None, 1) else _WITH_PROXY
            method.say(_PUBLISHED if result.study.mining.published else ours)
            cautions.say(cautions_html(result.cautions))

        tabs = self._tabs(*(view(state) for view in _VIEWS))
        return column(
            self._follow(state.jobs["rules"], show, lead, status=False),
            self._controls(),
            self._follow(state.jobs["rules"], lambda _: None, method, cautions, tabs),
        )

    def _controls(self) -> pn.FlexBox:
        def slider(label: str, start: float, end: float, step: float, digits: str = "0.00") -> Any:
            return pn.widgets.FloatSlider(label=label, start=start, end=end, step=step, format=digits, width=150)

        proxy = slider("Proxy threshold", 0, 1, 0.01)
        published = Tick(label="Published method", width=130, margin=(5, 10, 10, 10))
        published.param.watch(lambda event: setattr(proxy, "disabled", event.new), "value")
        thresholds = {"max_dci": slider("DCI threshold", 0, 1, 0.01), "max_proxy": proxy}
        mining = {
            "min_support": slider("Support", 0.005, 0.2, 0.005, "0.000"),
            "min_confidence": slider("Confidence", 0.5, 1, 0.01),
            "max_length": pn.widgets.IntSlider(label="Length", start=2, end=6, width=100),
            "published": published,
        }
        return controls(*bind(self, "thresholds", thresholds), *bind(self, "mining", mining))

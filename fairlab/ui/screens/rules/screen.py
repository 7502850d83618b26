"""The Rules screen: which rules discriminate, and what dropping them costs."""

from typing import Any

from fairlab.models.study import RuleResult
from fairlab.report.html import headline_html
from fairlab.ui.screen import Screen
from fairlab.ui.screens.rules.dials import Dials
from fairlab.ui.screens.rules.tables import GroupsView, PeopleView, TableView
from fairlab.ui.screens.rules.thresholds import ThresholdsView
from fairlab.ui.widgets import Text, column, controls, folded

_MINING = (
    "These rules are a model that fairlab fits to the outcome, and not the way in which it was decided. A rule is "
    "mined if it has this much support and confidence, with both outcomes weighted equally; its length counts the "
    "outcome. The published method weighs nothing, and drops rules by DCI alone."
)


class RulesScreen(Screen):
    """Rules mined from a table, and which of them the DCI and proxy thresholds drop.

    Parameters
    ----------
    table : DataFrame, Workbench or screen, optional
        The table to show, or another screen whose data and settings to share. By default, Adult.
    spec : Spec, optional
        The roles of the table's columns. By default they are guessed.
    pairs : Pairs, optional

    Examples
    --------
    >>> import fairlab
    >>> from fairlab.ui import RulesScreen
    >>> RulesScreen(*fairlab.load_example("loans", rows=500)).model.max_dci
    0.1
    """

    _title = "Rules"

    def _build(self) -> Any:
        state, job = self._state, self._state.jobs["rules"]
        # The sentence keeps its height, so that a slider stays under the pointer.
        lead, mining = Text(kind="lead", min_height=50), Dials(self, "mining")

        def show(result: RuleResult) -> None:
            lead.say(headline_html(result.headline, result.detail))

        tabs = self._tabs(*(view(state) for view in (ThresholdsView, TableView, GroupsView, PeopleView)))
        sliders = [mining.slider(field, width=150) for field in ("min_support", "min_confidence", "max_length")]
        settings = folded(
            "How the rules are mined", controls(*sliders, mining.tick("published")), Text(_MINING, "note")
        )
        return column(self._follow(job, show, lead, tabs), settings)

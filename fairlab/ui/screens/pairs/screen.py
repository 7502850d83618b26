"""The Pairs screen: say who is comparable, and see the metric follow."""

from typing import Any

from fairlab._utils.frames import counted
from fairlab.metrics.registry import METRICS
from fairlab.report.html import headline_html
from fairlab.ui.screen import Screen
from fairlab.ui.screens.pairs.label import LabelView
from fairlab.ui.screens.pairs.learner import Learner
from fairlab.ui.screens.pairs.listed import ListView
from fairlab.ui.screens.pairs.pick import PickView
from fairlab.ui.screens.pairs.removed import Removed
from fairlab.ui.widgets import Text, button, column, with_actions


class PairsScreen(Screen):
    """Teach a metric: label suggested pairs, pick rows, make pairs from a rule, and import or export them.

    The metric that is taught here becomes `metric` only when its button is pressed. The parameters and results are
    those of `Workbench`.

    Examples
    --------
    >>> import fairlab
    >>> from fairlab.ui import PairsScreen
    >>> len(PairsScreen(*fairlab.load_example("german")).pairs)
    0
    """

    _title = "Pairs"

    def _build(self) -> Any:
        state = self._state
        self._learner, removed = Learner(state), Removed(state)
        self._lead, self._use = Text(kind="lead"), Text(kind="note", margin=(0, 10))
        self._adopt = button("", self._guarded(self._learner.adopt), primary=True)
        self._watch(self._sum_up, state.param.pairs, state.param.metric_settings, self._learner.param.settings)
        views = LabelView(state, self._learner, removed), PickView(state), ListView(state, self._learner, removed)
        return column(with_actions(column(self._lead, self._use), self._adopt), self._tabs(*views))

    def _sum_up(self) -> None:
        state, taught = self._state, self._learner.settings
        own = [pair for pair in state.pairs if not pair.generated]
        alike, generated = sum(pair.comparable for pair in own), len(state.pairs) - len(own)
        count = f"{counted(len(own), 'pair')} labelled: {alike:,} comparable, {len(own) - alike:,} not."
        more = (
            f"Another {generated:,} are generated."
            if own
            else f"The metric starts from {counted(generated, 'generated pair')}."
        )
        self._lead.say(headline_html(count if own else "No pairs labelled yet.", more if generated else ""))
        title, used = METRICS[taught.name].title, METRICS[state.metric_settings.name].title
        adopted = taught == state.metric_settings
        if adopted:
            self._use.say(f"Every screen uses {title}, so each new pair can change the audit's finding.")
        else:
            other = " with other settings" if used == title else ""
            self._use.say(f"The audit and the other screens still use {used}{other}.")
        self._adopt.param.update(label=f"Use {title} everywhere", visible=not adopted)

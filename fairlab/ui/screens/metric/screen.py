"""The Metric screen: can the groups still be told apart?"""

from functools import partial
from typing import Any

from fairlab.metrics.separation import group_separation
from fairlab.report.html import headline_html
from fairlab.ui.screen import Screen
from fairlab.ui.screens.metric.evidence import ROWS, EvidenceView
from fairlab.ui.screens.metric.groups import GroupsView
from fairlab.ui.screens.metric.people import PeopleView
from fairlab.ui.screens.metric.view import ChosenMetric, UnderMetric
from fairlab.ui.widgets import Text, column


class MetricScreen(Screen, UnderMetric):
    """Choose a metric, and see whether it hides the groups, whom it finds alike, and how the others compare.

    The parameters and results are those of `Workbench`.

    Examples
    --------
    >>> import fairlab
    >>> from fairlab.ui import MetricScreen
    >>> MetricScreen(*fairlab.load_example("german")).metric.name
    'protected_euclidean'
    """

    _title = "Metric"

    def _build(self) -> Any:
        state, lead = self._state, Text(kind="lead")
        attribute = self._groups_of()
        separate = partial(group_separation, sample=ROWS[0])
        job = state.job("Telling the groups apart", separate, state.jobs["metric"], attribute.param.value)
        chosen = ChosenMetric(state, attribute)
        self._open_children.append(chosen)
        answer = self._follow(job, lambda found: lead.say(headline_html(found.summary)), lead, status=False)
        views = GroupsView(state, attribute, job), PeopleView(state, attribute), EvidenceView(state, attribute)
        # The answer's place is kept while there is none, so that the controls stay under the pointer.
        return column(column(answer, min_height=38), chosen._layout, self._tabs(*views))

"""What the views of the Metric screen share."""

from collections.abc import Callable
from typing import Any

import pandas as pd
import panel as pn

from fairlab.plots.style import group_colours
from fairlab.report.html import legend_html
from fairlab.ui.jobs import Job
from fairlab.ui.state import State
from fairlab.ui.view import View


def group_legend(groups: pd.Series) -> str:
    """Each group's colour and size."""
    colours, sizes = group_colours(groups.cat.categories), groups.value_counts(sort=False)
    return legend_html({f"{name} ({size:,})": colours[name] for name, size in sizes.items() if size})


class MetricView(View):
    """A view under the screen's choice of metric and of the `attribute` whose groups are shown."""

    def __init__(self, state: State, attribute: pn.widgets.Select) -> None:
        super().__init__(state)
        self._attribute = attribute

    def _after_fit(self, job: Job, show: Callable[[Any], None], *content: Any) -> pn.Column:
        """As `_follow`, for a job that waits for the metric, whose own progress or error shows further up."""
        followed, metric = self._follow(job, show, *content), self._state.jobs["metric"]
        self._watch(lambda: followed[0].param.update(visible=metric.status == "ready"), metric.param.status)
        return followed

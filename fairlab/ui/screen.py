"""The public face of the workbench and of each screen."""

from typing import Any

import pandas as pd
import panel as pn

from fairlab._utils.runner import load_libraries
from fairlab.analysis.analysis import Analysis
from fairlab.analysis.pipeline import STEPS, Pipeline
from fairlab.audit.comparison import Comparison
from fairlab.audit.findings import Findings
from fairlab.data.spec import Spec
from fairlab.errors import InputError
from fairlab.metrics.metric import Metric
from fairlab.metrics.pairs import Pairs
from fairlab.rules.daar import DAAR
from fairlab.rules.scorecard import Scorecard
from fairlab.ui.state import State, from_example, from_frame
from fairlab.ui.view import View


class Screen(View):
    """Shows `table` with the roles in `spec`; without a spec the roles are guessed, and without a table it shows Adult.

    Pass another screen or a workbench in place of the table to share its data, settings and results.
    Each result below follows the current settings, and is computed when first read.
    """

    def __init__(
        self,
        table: "pd.DataFrame | Screen | State | None" = None,
        spec: Spec | None = None,
        *,
        pairs: Pairs | None = None,
    ) -> None:
        if spec is not None and not isinstance(table, pd.DataFrame):
            raise InputError("A spec goes with a DataFrame. Read a file with fairlab.read_table first.")
        load_libraries(STEPS.values())
        if isinstance(table, Screen):
            state = table._state
        elif isinstance(table, State):
            state = table
        else:
            state = State(**(from_example("adult") if table is None else from_frame(table, spec)))
        if pairs is not None:
            state.pairs = pairs
        super().__init__(state)

    @property
    def table(self) -> pd.DataFrame:
        """The table as it was loaded."""
        return self._state.dataset.table

    @property
    def spec(self) -> Spec:
        """The roles of the columns."""
        return self._state.dataset.spec

    @property
    def pairs(self) -> Pairs:
        """The pairs marked so far."""
        return self._state.pairs

    @property
    def metric(self) -> Metric:
        """The fitted metric."""
        return self._state.jobs["metric"].result()

    @property
    def model(self) -> DAAR:
        """The rule classifier at the current thresholds."""
        return self._state.jobs["rules"].result().model

    @property
    def scorecard(self) -> Scorecard:
        """The fitted scorecard."""
        return self._state.jobs["scorecard"].result().model

    @property
    def tradeoff(self) -> pd.DataFrame:
        """The points of the trade-off curve, with their intervals."""
        return self._state.jobs["curve"].result().points.copy()

    @property
    def findings(self) -> Findings:
        """What `findings` gives."""
        return self._state.jobs["findings"].result()

    @property
    def rates(self) -> pd.DataFrame:
        """What `group_rates` gives."""
        return self._state.jobs["rates"].result()

    @property
    def comparison(self) -> Comparison:
        """What `compare_cases` gives."""
        return self._state.jobs["comparison"].result()

    @property
    def analysis(self) -> Analysis:
        """The current choices, to report or to save."""
        state = self._state
        return Analysis._of(Pipeline(state.source, state.dataset, state.choices, state.device, guessed=state.guessed))

    def to_ipywidget(self) -> Any:
        """This screen as an ipywidget, to place in an ipywidgets layout."""
        widget = pn.ipywidget(self.__panel__())
        widget.layout.width = "100%"
        return widget

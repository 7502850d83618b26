"""All the screens, beside the data source and the roles of the columns."""

from typing import Any

from fairlab.ui.screen import Screen
from fairlab.ui.screens.audit.screen import AuditScreen
from fairlab.ui.screens.data.screen import DataView
from fairlab.ui.screens.distances.screen import DistancesScreen
from fairlab.ui.screens.metric.screen import MetricScreen
from fairlab.ui.screens.pairs.screen import PairsScreen
from fairlab.ui.screens.report.screen import ReportScreen
from fairlab.ui.screens.rules.screen import RulesScreen
from fairlab.ui.sidebar import WithSidebar

SCREENS = (DataView, PairsScreen, MetricScreen, DistancesScreen, RulesScreen, AuditScreen, ReportScreen)


class Workbench(Screen, WithSidebar):
    """The whole workbench. As the last line of a notebook cell, it shows itself.

    Parameters
    ----------
    table : DataFrame or screen, optional
        The decisions, a row a person. Another screen or workbench shares its table, settings and results.
        Without a table it shows Adult.
    spec : Spec, optional
        The roles of the columns. Without one they are guessed, and the workbench asks you to confirm them.
    pairs : Pairs, optional
        Pairs that have been marked already.

    Examples
    --------
    >>> import fairlab
    >>> from fairlab.ui import Workbench
    >>> bench = Workbench(*fairlab.load_example("german"))
    >>> len(bench.table)
    1000
    """

    def _main(self) -> Any:
        self._state.has_workbench = True
        return self._tabs(*(screen(self._state) for screen in SCREENS), size=15)

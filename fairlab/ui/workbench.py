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
    """The whole workbench, for a notebook cell: `Workbench(table, spec)`."""

    def _main(self) -> Any:
        return self._tabs(*(screen(self._state) for screen in SCREENS), size=15)

"""All the screens, beside the data source and the roles of the columns."""

from typing import Any

from fairlab._utils.text import counted
from fairlab.ui.screens.audit import AuditScreen
from fairlab.ui.screens.data import DataView
from fairlab.ui.screens.distances import DistancesScreen
from fairlab.ui.screens.metric import MetricScreen
from fairlab.ui.screens.models import ModelsScreen
from fairlab.ui.screens.overview import OverviewScreen
from fairlab.ui.screens.pairs import PairsScreen
from fairlab.ui.screens.report import ReportScreen
from fairlab.ui.screens.rules import RulesScreen
from fairlab.ui.sidebar import WithSidebar
from fairlab.ui.state import unsaved_labels
from fairlab.ui.view import Screen
from fairlab.ui.widgets import Text, column

SCREENS = (
    OverviewScreen,
    DataView,
    PairsScreen,
    MetricScreen,
    DistancesScreen,
    RulesScreen,
    AuditScreen,
    ModelsScreen,
    ReportScreen,
)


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
        warning = Text(kind="caution")
        self._watch(lambda: warning.say(self._labels_at_risk()), self._state.param.previous)
        return column(warning, self._tabs(*(screen(self._state) for screen in SCREENS), size=15))

    def _labels_at_risk(self) -> str:
        state, previous = self._state, self._state.previous
        # Reading the same file again carries the pairs over.
        labels = previous and unsaved_labels(previous["pairs"], previous["saved_pairs"] + state.pairs)
        if not labels:
            return ""
        return (
            f"You have not saved {counted(labels, 'labelled pair')} of {previous['source'].name}. Go back to that "
            "table to save your labels: loading another one will discard them."
        )

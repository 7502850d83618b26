"""The workbench and its screens. In a notebook they load their own scripts, offline: no `pn.extension` is needed."""

from fairlab.ui.notebook import load_extension
from fairlab.ui.screens.audit import AuditScreen
from fairlab.ui.screens.data import DataScreen
from fairlab.ui.screens.distances import DistancesScreen
from fairlab.ui.screens.metric import MetricScreen
from fairlab.ui.screens.models import ModelsScreen
from fairlab.ui.screens.overview import OverviewScreen
from fairlab.ui.screens.pairs import PairsScreen
from fairlab.ui.screens.report import ReportScreen
from fairlab.ui.screens.rules import RulesScreen
from fairlab.ui.workbench import Workbench

__all__ = [
    "AuditScreen",
    "DataScreen",
    "DistancesScreen",
    "MetricScreen",
    "ModelsScreen",
    "OverviewScreen",
    "PairsScreen",
    "ReportScreen",
    "RulesScreen",
    "Workbench",
]

load_extension()

"""The workbench and its screens. In a notebook they load their own scripts, offline: no `pn.extension` is needed."""

from fairlab.ui.notebook import load_extension
from fairlab.ui.workbench import (
    AuditScreen,
    DataScreen,
    DistancesScreen,
    MetricScreen,
    ModelsScreen,
    OverviewScreen,
    PairsScreen,
    ReportScreen,
    RulesScreen,
    Workbench,
)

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

"""Fair distance metrics, discrimination-aware rules and audits of decisions on people."""

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fairlab.audit.cases import compare_cases
    from fairlab.audit.checks import check_metrics
    from fairlab.audit.metrics import fit_metric
    from fairlab.audit.pairs import Pairs
    from fairlab.audit.rates import group_rates
    from fairlab.errors import FairlabWarning, InputError
    from fairlab.report.analysis import Analysis
    from fairlab.rules.daar import DAAR
    from fairlab.rules.scorecard import Scorecard
    from fairlab.rules.scores import discrimination_score, inclusion_score
    from fairlab.tables.examples import load_example
    from fairlab.tables.reading import read_table
    from fairlab.tables.spec import Spec

__version__ = version("fairlab")

__all__ = [
    "DAAR",
    "Analysis",
    "FairlabWarning",
    "InputError",
    "Pairs",
    "Scorecard",
    "Spec",
    "check_metrics",
    "compare_cases",
    "discrimination_score",
    "fit_metric",
    "group_rates",
    "inclusion_score",
    "load_example",
    "read_table",
]

# Names load on first use, so that the command line starts without torch.
_HOMES = {
    "DAAR": "rules.daar",
    "Analysis": "report.analysis",
    "FairlabWarning": "errors",
    "InputError": "errors",
    "Pairs": "audit.pairs",
    "Scorecard": "rules.scorecard",
    "Spec": "tables.spec",
    "check_metrics": "audit.checks",
    "compare_cases": "audit.cases",
    "discrimination_score": "rules.scores",
    "fit_metric": "audit.metrics",
    "group_rates": "audit.rates",
    "inclusion_score": "rules.scores",
    "load_example": "tables.examples",
    "read_table": "tables.reading",
}


def __getattr__(name: str) -> Any:
    if name == "distances":
        return import_module("fairlab.distances")
    if name not in _HOMES:
        raise AttributeError(f"module 'fairlab' has no attribute {name!r}")
    return getattr(import_module(f"fairlab.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "distances"]

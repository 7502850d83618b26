"""Fair distance metrics, discrimination-aware rules and audits of decisions on people."""

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from fairlab.moved import answer_to_old_names

if TYPE_CHECKING:
    from fairlab.audit.cases import compare_cases
    from fairlab.audit.rates import group_rates
    from fairlab.data.examples import load_example
    from fairlab.data.spec import Spec
    from fairlab.errors import FairlabWarning, InputError
    from fairlab.io.reading import read_table
    from fairlab.metrics.checks import check_metrics
    from fairlab.metrics.pairs.collection import Pairs
    from fairlab.metrics.registry import fit_metric
    from fairlab.report.analysis import Analysis
    from fairlab.rules.daar import DAAR
    from fairlab.rules.scorecard import Scorecard
    from fairlab.rules.scores import discrimination_score, inclusion_score

__version__ = version("fairlab")
answer_to_old_names()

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
    "Pairs": "metrics.pairs.collection",
    "Scorecard": "rules.scorecard",
    "Spec": "data.spec",
    "check_metrics": "metrics.checks",
    "compare_cases": "audit.cases",
    "discrimination_score": "rules.scores",
    "fit_metric": "metrics.registry",
    "group_rates": "audit.rates",
    "inclusion_score": "rules.scores",
    "load_example": "data.examples",
    "read_table": "io.reading",
}


def __getattr__(name: str) -> Any:
    if name == "distances":
        return import_module("fairlab.distances")
    if name not in _HOMES:
        raise AttributeError(f"module 'fairlab' has no attribute {name!r}")
    return getattr(import_module(f"fairlab.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "distances"]

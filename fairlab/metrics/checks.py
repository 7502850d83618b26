"""SHIM"""

from fairlab.metrics.leakage import BASELINE as BASELINE
from fairlab.metrics.leakage import PAIRS as PAIRS
from fairlab.metrics.leakage import MetricCheck as MetricCheck
from fairlab.metrics.leakage import _limits as _limits
from fairlab.metrics.leakage import _on_leaks as _on_leaks
from fairlab.metrics.leakage import _on_pairs as _on_pairs
from fairlab.metrics.leakage import _same as _same
from fairlab.metrics.leakage import _summary as _summary
from fairlab.metrics.leakage import check_metrics as check_metrics
from fairlab.metrics.leakage import check_on as check_on

"""SHIM"""

from fairlab.metrics.fitters import _held as _held
from fairlab.metrics.fitters import weighted as weighted

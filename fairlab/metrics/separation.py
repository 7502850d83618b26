"""SHIM"""

from fairlab.metrics.leakage import _BEFORE as _BEFORE
from fairlab.metrics.leakage import _SURE as _SURE
from fairlab.metrics.leakage import FAINT as FAINT
from fairlab.metrics.leakage import Separation as Separation
from fairlab.metrics.leakage import _answer as _answer
from fairlab.metrics.leakage import group_separation as group_separation

"""SHIM"""

from fairlab.metrics.metric import GRID as GRID
from fairlab.metrics.metric import ROUNDING as ROUNDING
from fairlab.metrics.metric import Form as Form

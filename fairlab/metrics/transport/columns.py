"""SHIM"""

from fairlab.metrics.transport import _TINY as _TINY
from fairlab.metrics.transport import MOST_DECIMALS as MOST_DECIMALS
from fairlab.metrics.transport import MOST_KNOTS as MOST_KNOTS
from fairlab.metrics.transport import Category as Category
from fairlab.metrics.transport import Codes as Codes
from fairlab.metrics.transport import Quantity as Quantity
from fairlab.metrics.transport import Standing as Standing
from fairlab.metrics.transport import _knots as _knots
from fairlab.metrics.transport import _quantile as _quantile

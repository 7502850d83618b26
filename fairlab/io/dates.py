"""SHIM"""

# ruff: noqa
from fairlab.io.columns import _DAY as _DAY
from fairlab.io.columns import SHAPE as SHAPE
from fairlab.io.columns import _CLEAR as _CLEAR
from fairlab.io.columns import _BY_ORDER as _BY_ORDER
from fairlab.io.columns import _TIMES as _TIMES
from fairlab.io.columns import parse_dates as parse_dates
from fairlab.io.columns import written_as_dates as written_as_dates
from fairlab.io.columns import _first_fit as _first_fit

"""SHIM"""

# ruff: noqa
from fairlab.data.columns import _GAP as _GAP
from fairlab.data.columns import _MOST_SLIPS as _MOST_SLIPS
from fairlab.data.columns import _OUTERMOST as _OUTERMOST
from fairlab.data.columns import _CODE as _CODE
from fairlab.data.columns import Extremes as Extremes
from fairlab.data.columns import find_extremes as find_extremes
from fairlab.data.columns import _may_be_codes as _may_be_codes
from fairlab.data.columns import _highest_ordinary as _highest_ordinary

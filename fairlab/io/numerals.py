"""SHIM"""

# ruff: noqa
from fairlab.io.columns import _CURRENCY as _CURRENCY
from fairlab.io.columns import _PARTS as _PARTS
from fairlab.io.columns import _TOP_BAND as _TOP_BAND
from fairlab.io.columns import _BOTTOM_BAND as _BOTTOM_BAND
from fairlab.io.columns import _SIGNS as _SIGNS
from fairlab.io.columns import _LOOKALIKES as _LOOKALIKES
from fairlab.io.columns import _digits as _digits
from fairlab.io.columns import _DIGITS as _DIGITS
from fairlab.io.columns import Numbers as Numbers
from fairlab.io.columns import parse_numbers as parse_numbers
from fairlab.io.columns import with_open_bands as with_open_bands
from fairlab.io.columns import _floats as _floats
from fairlab.io.columns import _undress as _undress

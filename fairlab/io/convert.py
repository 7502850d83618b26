"""SHIM"""

# ruff: noqa
from fairlab.io.columns import _CONVENTION as _CONVENTION
from fairlab.io.columns import convert as convert

"""SHIM"""

# ruff: noqa
from fairlab.data.columns import Tally as Tally

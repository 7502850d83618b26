"""SHIM"""

# ruff: noqa
from fairlab.stats.estimates import Floats as Floats
from fairlab.stats.estimates import Positions as Positions
from fairlab.stats.estimates import Design as Design

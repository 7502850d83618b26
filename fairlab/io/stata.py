"""SHIM"""

# ruff: noqa
from fairlab.io.formats import STATA as STATA
from fairlab.io.formats import read_stata as read_stata

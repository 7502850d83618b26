"""SHIM"""

# ruff: noqa
from fairlab.io.options import Log as Log

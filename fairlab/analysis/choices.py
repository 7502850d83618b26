"""SHIM"""

# ruff: noqa
from fairlab.analysis.settings import Choices as Choices
from fairlab.analysis.settings import _split as _split

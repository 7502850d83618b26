"""SHIM"""

# ruff: noqa
from fairlab.ui.view import Screen as Screen

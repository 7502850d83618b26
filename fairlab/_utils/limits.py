"""SHIM"""

# ruff: noqa
from fairlab._utils.resources import DEFAULTS as DEFAULTS
from fairlab._utils.resources import LARGE_MESSAGES as LARGE_MESSAGES
from fairlab._utils.resources import _variable as _variable
from fairlab._utils.resources import limit as limit
from fairlab._utils.resources import enforce as enforce

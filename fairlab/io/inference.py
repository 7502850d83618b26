"""SHIM"""

# ruff: noqa
from fairlab.io.columns import _CONVENTIONS as _CONVENTIONS
from fairlab.io.columns import _SETTINGS as _SETTINGS
from fairlab.io.columns import _MOST_SPELLINGS as _MOST_SPELLINGS
from fairlab.io.columns import _LOST_IN_A_NUMBER as _LOST_IN_A_NUMBER
from fairlab.io.columns import Inference as Inference
from fairlab.io.columns import _holds_truths as _holds_truths
from fairlab.io.columns import _without_case as _without_case

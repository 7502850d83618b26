"""SHIM"""

# ruff: noqa
from fairlab.models.candidates import fit_scorecard as fit_scorecard
from fairlab.models.candidates import _answers as _answers
from fairlab.models.candidates import ScorecardResult as ScorecardResult

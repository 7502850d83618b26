"""SHIM"""

from fairlab.data.guesses import suggest_favourable as suggest_favourable

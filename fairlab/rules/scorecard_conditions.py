"""SHIM"""

# ruff: noqa
from fairlab.rules.scorecard_fit import N_BINS as N_BINS
from fairlab.rules.scorecard_fit import MOST_CONDITIONS as MOST_CONDITIONS
from fairlab.rules.scorecard_fit import directions_of as directions_of
from fairlab.rules.scorecard_fit import _own_direction as _own_direction
from fairlab.rules.scorecard_fit import card_items as card_items
from fairlab.rules.scorecard_fit import required_sign as required_sign
from fairlab.rules.scorecard_fit import choose_conditions as choose_conditions

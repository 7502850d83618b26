"""SHIM"""

# ruff: noqa
from fairlab.rules.scorecard_fit import LARGEST_POINTS as LARGEST_POINTS
from fairlab.rules.scorecard_fit import MOST_POINTS as MOST_POINTS
from fairlab.rules.scorecard_fit import MAX_MOVES as MAX_MOVES
from fairlab.rules.scorecard_fit import PATIENCE as PATIENCE
from fairlab.rules.scorecard_fit import TOLL as TOLL
from fairlab.rules.scorecard_fit import BLUR as BLUR
from fairlab.rules.scorecard_fit import Points as Points
from fairlab.rules.scorecard_fit import choose_points as choose_points
from fairlab.rules.scorecard_fit import _Search as _Search

"""SHIM"""

from fairlab.stats.crossfit import assign_folds as assign_folds
from fairlab.stats.crossfit import sample_positions as sample_positions

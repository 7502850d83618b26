"""SHIM"""

from fairlab.metrics.leakage import FOLDS as FOLDS
from fairlab.metrics.leakage import TRAINING_TENTHS as TRAINING_TENTHS
from fairlab.metrics.leakage import Trial as Trial

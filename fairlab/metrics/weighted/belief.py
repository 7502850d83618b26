"""SHIM"""

from fairlab.metrics.weighted import BIAS as BIAS
from fairlab.metrics.weighted import BIAS_SPREAD as BIAS_SPREAD
from fairlab.metrics.weighted import DRAWS as DRAWS
from fairlab.metrics.weighted import MOST_STEPS as MOST_STEPS
from fairlab.metrics.weighted import RATE as RATE
from fairlab.metrics.weighted import SCALE as SCALE
from fairlab.metrics.weighted import SCALE_SPREAD as SCALE_SPREAD
from fairlab.metrics.weighted import SLIPS as SLIPS
from fairlab.metrics.weighted import TOLERANCE as TOLERANCE
from fairlab.metrics.weighted import WEIGHT_SPREAD as WEIGHT_SPREAD
from fairlab.metrics.weighted import Posterior as Posterior
from fairlab.metrics.weighted import information as information

"""SHIM"""

from fairlab.metrics.suggestions import EASY as EASY
from fairlab.metrics.suggestions import EFFORT as EFFORT
from fairlab.metrics.suggestions import FEW_PEOPLE as FEW_PEOPLE
from fairlab.metrics.suggestions import FIRST_GUESS as FIRST_GUESS
from fairlab.metrics.suggestions import PEOPLE as PEOPLE
from fairlab.metrics.suggestions import REMEMBERED as REMEMBERED
from fairlab.metrics.suggestions import WORTH as WORTH
from fairlab.metrics.suggestions import Questions as Questions
from fairlab.metrics.suggestions import _about_directions as _about_directions
from fairlab.metrics.suggestions import _about_weights as _about_weights
from fairlab.metrics.suggestions import _candidates as _candidates
from fairlab.metrics.suggestions import _information as _information
from fairlab.metrics.suggestions import _most_informative as _most_informative
from fairlab.metrics.suggestions import _rescaled as _rescaled
from fairlab.metrics.suggestions import suggest as suggest

"""SHIM"""

from fairlab.metrics.suggestions import ANCHORS as ANCHORS
from fairlab.metrics.suggestions import CLEAR as CLEAR
from fairlab.metrics.suggestions import CONTRASTS as CONTRASTS
from fairlab.metrics.suggestions import GLANCE as GLANCE
from fairlab.metrics.suggestions import RANKS as RANKS
from fairlab.metrics.suggestions import Differences as Differences

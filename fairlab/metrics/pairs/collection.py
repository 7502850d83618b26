"""SHIM"""

from fairlab.metrics.pairs import STARTER_COUNT as STARTER_COUNT
from fairlab.metrics.pairs import SUSPICIOUS_COUNT as SUSPICIOUS_COUNT
from fairlab.metrics.pairs import Pairs as Pairs
from fairlab.metrics.pairs import circularity as circularity
from fairlab.metrics.pairs import starter_pairs as starter_pairs
from fairlab.metrics.pairs import usable_pairs as usable_pairs

"""SHIM"""

from fairlab.metrics.weighted import _TRACK_WORK as _TRACK_WORK
from fairlab.metrics.weighted import FEWEST_TRACKED as FEWEST_TRACKED
from fairlab.metrics.weighted import TRACK as TRACK
from fairlab.metrics.weighted import TRACKED as TRACKED
from fairlab.metrics.weighted import ColumnWeights as ColumnWeights
from fairlab.metrics.weighted import _sentence as _sentence
from fairlab.metrics.weighted import _short as _short
from fairlab.metrics.weighted import _track as _track
from fairlab.metrics.weighted import _track_sentence as _track_sentence
from fairlab.metrics.weighted import column_owners as column_owners
from fairlab.metrics.weighted import column_squares as column_squares
from fairlab.metrics.weighted import learn_weights as learn_weights

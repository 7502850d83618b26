"""SHIM"""

# ruff: noqa
from fairlab.rules.base import MOST_FRACTIONAL_CLASSES as MOST_FRACTIONAL_CLASSES
from fairlab.rules.base import Training as Training
from fairlab.rules.base import training as training
from fairlab.rules.base import weigh_classes as weigh_classes
from fairlab.rules.base import labels_of as labels_of
from fairlab.rules.base import check_bins as check_bins
from fairlab.rules.base import prediction_frame as prediction_frame
from fairlab.rules.base import _checked_weights as _checked_weights
from fairlab.rules.base import _class_numbers as _class_numbers
from fairlab.rules.base import _dense as _dense

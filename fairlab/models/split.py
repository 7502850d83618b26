"""SHIM"""

# ruff: noqa
from fairlab.models.evaluation import LEAST_OF_EACH_OUTCOME as LEAST_OF_EACH_OUTCOME
from fairlab.models.evaluation import MOST_ROWS as MOST_ROWS
from fairlab.models.evaluation import SIDES as SIDES
from fairlab.models.evaluation import Sides as Sides
from fairlab.models.evaluation import HeldOut as HeldOut
from fairlab.models.evaluation import Split as Split
from fairlab.models.evaluation import split_rows as split_rows
from fairlab.models.evaluation import model_bins as model_bins

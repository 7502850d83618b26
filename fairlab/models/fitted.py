"""SHIM"""

# ruff: noqa
from fairlab.models.evaluation import Model as Model
from fairlab.models.evaluation import Fitted as Fitted
from fairlab.models.evaluation import table_cautions as table_cautions

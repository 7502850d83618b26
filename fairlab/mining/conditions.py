"""SHIM"""

# ruff: noqa
from fairlab.mining.items import NEGATED_SHARE as NEGATED_SHARE
from fairlab.mining.items import Condition as Condition
from fairlab.mining.items import fit_items as fit_items
from fairlab.mining.items import conditions_of as conditions_of
from fairlab.mining.items import Indicators as Indicators
from fairlab.mining.items import match as match
from fairlab.mining.items import _conditions as _conditions

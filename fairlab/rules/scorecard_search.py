"""SHIM"""

# ruff: noqa
from fairlab.rules.scorecard_fit import Rule as Rule
from fairlab.rules.scorecard_fit import MAX_CONDITIONS as MAX_CONDITIONS
from fairlab.rules.scorecard_fit import MIN_SHARE as MIN_SHARE
from fairlab.rules.scorecard_fit import MIN_MATCHES as MIN_MATCHES
from fairlab.rules.scorecard_fit import RIDGE as RIDGE
from fairlab.rules.scorecard_fit import BEAM as BEAM
from fairlab.rules.scorecard_fit import SHORTLIST as SHORTLIST
from fairlab.rules.scorecard_fit import STEPS_PER_SHORTLIST as STEPS_PER_SHORTLIST
from fairlab.rules.scorecard_fit import SWAPS as SWAPS
from fairlab.rules.scorecard_fit import ROUNDS as ROUNDS
from fairlab.rules.scorecard_fit import MAX_SHIFT as MAX_SHIFT
from fairlab.rules.scorecard_fit import SAME as SAME
from fairlab.rules.scorecard_fit import EVIDENCE as EVIDENCE
from fairlab.rules.scorecard_fit import PER_CONDITION as PER_CONDITION
from fairlab.rules.scorecard_fit import Problem as Problem
from fairlab.rules.scorecard_fit import Conditions as Conditions
from fairlab.rules.scorecard_fit import least_matches as least_matches
from fairlab.rules.scorecard_fit import _match_rules as _match_rules
from fairlab.rules.scorecard_fit import choose_rules as choose_rules
from fairlab.rules.scorecard_fit import _shortened as _shortened
from fairlab.rules.scorecard_fit import _Model as _Model

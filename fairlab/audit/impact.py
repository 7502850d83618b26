"""SHIM"""

# ruff: noqa
from fairlab.audit.rates import FOUR_FIFTHS as FOUR_FIFTHS
from fairlab.audit.rates import POOLED as POOLED
from fairlab.audit.rates import UNKNOWN as UNKNOWN
from fairlab.audit.rates import SMALL as SMALL
from fairlab.audit.rates import impact_ratios as impact_ratios
from fairlab.audit.rates import _is_score as _is_score
from fairlab.audit.rates import impact_of as impact_of
from fairlab.audit.rates import _highest as _highest
from fairlab.audit.rates import _impact as _impact
from fairlab.audit.rates import _harmonic as _harmonic
from fairlab.audit.rates import _pooled as _pooled

"""SHIM"""

# ruff: noqa
from fairlab.audit.rates import CALIBRATION as CALIBRATION
from fairlab.audit.rates import _BANDS_TO_TEST as _BANDS_TO_TEST
from fairlab.audit.rates import _BANDS_TO_SHOW as _BANDS_TO_SHOW
from fairlab.audit.rates import error_rates as error_rates
from fairlab.audit.rates import errors_of as errors_of
from fairlab.audit.rates import is_score as is_score
from fairlab.audit.rates import _lines as _lines
from fairlab.audit.rates import calibrations as calibrations
from fairlab.audit.rates import calibration_curve as calibration_curve
from fairlab.audit.rates import _bands as _bands

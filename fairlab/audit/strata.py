"""SHIM"""

# ruff: noqa
from fairlab.audit.measures import Within as Within
from fairlab.audit.measures import PERIODS as PERIODS
from fairlab.audit.measures import Strata as Strata
from fairlab.audit.measures import strata_of as strata_of
from fairlab.audit.measures import _labels as _labels

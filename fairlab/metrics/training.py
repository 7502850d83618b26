"""SHIM"""

from fairlab.metrics.fitters import SAMPLE as SAMPLE
from fairlab.metrics.fitters import Fit as Fit
from fairlab.metrics.fitters import Training as Training
from fairlab.metrics.fitters import counts_but as counts_but
from fairlab.metrics.fitters import is_continuous as is_continuous
from fairlab.metrics.fitters import mass_of as mass_of
from fairlab.metrics.fitters import split_by_size as split_by_size
from fairlab.metrics.fitters import unlearned as unlearned
from fairlab.metrics.registry import MetricSettings as MetricSettings

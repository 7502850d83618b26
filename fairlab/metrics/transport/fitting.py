"""SHIM"""

from fairlab.metrics.fitters import DESCRIBED as DESCRIBED
from fairlab.metrics.fitters import MOVEMENT as MOVEMENT
from fairlab.metrics.fitters import TOO_ALIKE as TOO_ALIKE
from fairlab.metrics.fitters import TRANSPORT_SAMPLE as TRANSPORT_SAMPLE
from fairlab.metrics.fitters import _change as _change
from fairlab.metrics.fitters import _movement as _movement
from fairlab.metrics.fitters import transport as transport

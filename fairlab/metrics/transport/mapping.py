"""SHIM"""

from fairlab.metrics.transport import BLOCK as BLOCK
from fairlab.metrics.transport import FEWEST_BINS as FEWEST_BINS
from fairlab.metrics.transport import MOST_BINS as MOST_BINS
from fairlab.metrics.transport import Grouping as Grouping
from fairlab.metrics.transport import Transport as Transport
from fairlab.metrics.transport import _draws as _draws
from fairlab.metrics.transport import _keys as _keys

Attribute = Grouping

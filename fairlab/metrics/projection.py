"""SHIM"""

from fairlab.metrics.maps import PROJECTED as PROJECTED
from fairlab.metrics.maps import SHRUNK as SHRUNK
from fairlab.metrics.maps import Projection as Projection
from fairlab.metrics.maps import _discounted as _discounted
from fairlab.metrics.maps import _main_axes as _main_axes
from fairlab.metrics.maps import _shares as _shares
from fairlab.metrics.maps import project as project

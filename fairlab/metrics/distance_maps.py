"""SHIM"""

from fairlab.metrics.maps import _DRAWS as _DRAWS
from fairlab.metrics.maps import _GROUP_SAMPLE as _GROUP_SAMPLE
from fairlab.metrics.maps import MOST_GROUPS as MOST_GROUPS
from fairlab.metrics.maps import PEOPLE as PEOPLE
from fairlab.metrics.maps import Distances as Distances
from fairlab.metrics.maps import GroupDistances as GroupDistances
from fairlab.metrics.maps import SampleDistances as SampleDistances
from fairlab.metrics.maps import _distances as _distances
from fairlab.metrics.maps import _members as _members
from fairlab.metrics.maps import group_distances as group_distances
from fairlab.metrics.maps import sample_distances as sample_distances

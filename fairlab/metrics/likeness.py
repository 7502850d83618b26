"""SHIM"""

from fairlab.metrics.maps import BLOCK as BLOCK
from fairlab.metrics.maps import MOST_COUNTERPARTS as MOST_COUNTERPARTS
from fairlab.metrics.maps import STRANGERS as STRANGERS
from fairlab.metrics.maps import SUGGESTIONS as SUGGESTIONS
from fairlab.metrics.maps import Breakdown as Breakdown
from fairlab.metrics.maps import Neighbours as Neighbours
from fairlab.metrics.maps import break_down as break_down
from fairlab.metrics.maps import closer_than as closer_than
from fairlab.metrics.maps import draw_people as draw_people
from fairlab.metrics.maps import in_blocks as in_blocks
from fairlab.metrics.maps import neighbours as neighbours
from fairlab.metrics.maps import pair_lengths as pair_lengths
from fairlab.metrics.maps import pairs_to_label as pairs_to_label
from fairlab.metrics.maps import plain_and_fair as plain_and_fair
from fairlab.metrics.maps import some_people as some_people

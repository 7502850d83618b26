"""SHIM"""

from fairlab.metrics.pairs import Pair as Pair
from fairlab.metrics.pairs import RowId as RowId
from fairlab.metrics.pairs import is_usable as is_usable
from fairlab.metrics.pairs import pair_rows as pair_rows
from fairlab.metrics.pairs import plain_id as plain_id
from fairlab.metrics.pairs import positions as positions
from fairlab.metrics.pairs import require_positions as require_positions

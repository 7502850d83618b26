"""SHIM"""

# ruff: noqa
from fairlab.data.rows import AMOUNT as AMOUNT
from fairlab.data.rows import TIE_NOTE as TIE_NOTE
from fairlab.data.rows import COLUMNS as COLUMNS
from fairlab.data.rows import _MOST_LISTED as _MOST_LISTED
from fairlab.data.rows import Sides as Sides
from fairlab.data.rows import levels_meant as levels_meant
from fairlab.data.rows import left_out_by_value as left_out_by_value
from fairlab.data.rows import blank_side as blank_side
from fairlab.data.rows import settle_sides as settle_sides
from fairlab.data.rows import _by_cutoff as _by_cutoff
from fairlab.data.rows import settle_truth as settle_truth
from fairlab.data.rows import _levels as _levels
from fairlab.data.rows import _wanted as _wanted
from fairlab.data.rows import _figure as _figure
from fairlab.data.rows import count_values as count_values
from fairlab.data.rows import outcome_table as outcome_table

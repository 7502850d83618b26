"""SHIM"""

# ruff: noqa
from fairlab.io.layout import _MOST_FOOTER_ROWS as _MOST_FOOTER_ROWS
from fairlab.io.layout import _LABEL as _LABEL
from fairlab.io.layout import without_footer as without_footer
from fairlab.io.layout import _sums_up as _sums_up
from fairlab.io.layout import point_out_totals as point_out_totals

"""SHIM"""

# ruff: noqa
from fairlab.plots.style import MOST_LINES as MOST_LINES
from fairlab.plots.style import _LONGEST_NAME as _LONGEST_NAME
from fairlab.plots.style import _NAME_WIDTH as _NAME_WIDTH
from fairlab.plots.style import plot_height as plot_height
from fairlab.plots.style import shortened as shortened
from fairlab.plots.style import on_lines as on_lines

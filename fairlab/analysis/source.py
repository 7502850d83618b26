"""SHIM"""

# ruff: noqa
from fairlab.analysis.settings import READ_OPTIONS as READ_OPTIONS
from fairlab.analysis.settings import _QUOTED as _QUOTED
from fairlab.analysis.settings import Source as Source
from fairlab.analysis.settings import without_cells as without_cells
from fairlab.analysis.settings import read_file as read_file

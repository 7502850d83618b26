"""SHIM"""

# ruff: noqa
from fairlab.io.formats import Row as Row
from fairlab.io.formats import _BATCH_CELLS as _BATCH_CELLS
from fairlab.io.formats import _PADDING as _PADDING
from fairlab.io.formats import Grid as Grid
from fairlab.io.formats import trimmed as trimmed
from fairlab.io.formats import _pack as _pack

"""SHIM"""

# ruff: noqa
from fairlab.io.formats import _CALAMINE_CELL_BYTES as _CALAMINE_CELL_BYTES
from fairlab.io.formats import _BLOCK as _BLOCK
from fairlab.io.formats import Archive as Archive
from fairlab.io.formats import _Extent as _Extent
from fairlab.io.formats import _file_name as _file_name
from fairlab.io.formats import _column_number as _column_number

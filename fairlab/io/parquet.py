"""SHIM"""

# ruff: noqa
from fairlab.io.formats import LONG_TABLE as LONG_TABLE
from fairlab.io.formats import _CODE_BYTES as _CODE_BYTES
from fairlab.io.formats import _SHORT_TEXT as _SHORT_TEXT
from fairlab.io.formats import read_parquet as read_parquet
from fairlab.io.formats import _columns as _columns
from fairlab.io.formats import _as_saved as _as_saved
from fairlab.io.formats import _indexes as _indexes
from fairlab.io.formats import _open as _open
from fairlab.io.formats import _chunks as _chunks
from fairlab.io.formats import _size_of_cells as _size_of_cells
from fairlab.io.formats import _coded as _coded
from fairlab.io.formats import _holds_short_ids as _holds_short_ids
from fairlab.io.formats import _text_bytes as _text_bytes
from fairlab.io.formats import _repeats as _repeats
from fairlab.io.formats import _is_inexact as _is_inexact

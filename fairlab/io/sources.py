"""SHIM"""

# ruff: noqa
from fairlab.io.formats import Source as Source
from fairlab.io.formats import CELL_BYTES as CELL_BYTES
from fairlab.io.formats import _BLOCK as _BLOCK
from fairlab.io.formats import enforce_size as enforce_size
from fairlab.io.formats import enforce_columns as enforce_columns
from fairlab.io.formats import rows_at_once as rows_at_once
from fairlab.io.formats import refusing as refusing
from fairlab.io.formats import unpacked_bytes as unpacked_bytes
from fairlab.io.formats import _content as _content
from fairlab.io.formats import _drain as _drain

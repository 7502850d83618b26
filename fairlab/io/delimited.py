"""SHIM"""

# ruff: noqa
from fairlab.io.formats import _ENCODINGS as _ENCODINGS
from fairlab.io.formats import _DELIMITERS as _DELIMITERS
from fairlab.io.formats import _DOCUMENT as _DOCUMENT
from fairlab.io.formats import _SAMPLE_CHARACTERS as _SAMPLE_CHARACTERS
from fairlab.io.formats import read_delimited as read_delimited
from fairlab.io.formats import _read as _read
from fairlab.io.formats import _holds_rows as _holds_rows
from fairlab.io.formats import _rows as _rows

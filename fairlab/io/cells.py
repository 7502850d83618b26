"""SHIM"""

# ruff: noqa
from fairlab.io.columns import SPREADSHEET_ERRORS as SPREADSHEET_ERRORS
from fairlab.io.columns import MISSING_WORDS as MISSING_WORDS
from fairlab.io.columns import _SAMPLE_ROWS as _SAMPLE_ROWS
from fairlab.io.columns import Evidence as Evidence
from fairlab.io.columns import Cells as Cells
from fairlab.io.columns import _distinct as _distinct
from fairlab.io.columns import are_values as are_values

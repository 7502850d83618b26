"""SHIM"""

# ruff: noqa
from fairlab.io.writing import _FORMULA as _FORMULA
from fairlab.io.writing import _PIECE as _PIECE
from fairlab.io.writing import _defused as _defused
from fairlab.io.writing import to_csv as to_csv
from fairlab.io.writing import _is_text as _is_text
from fairlab.io.writing import fingerprint as fingerprint

"""SHIM"""

# ruff: noqa
from fairlab.io.columns import EVERY_COLUMN as EVERY_COLUMN
from fairlab.io.columns import codes_by_column as codes_by_column
from fairlab.io.columns import MissingCodes as MissingCodes
from fairlab.io.columns import FileCodes as FileCodes
from fairlab.io.columns import _key as _key
from fairlab.io.columns import _plain_numbers as _plain_numbers

"""SHIM"""

# ruff: noqa
from fairlab.io.formats import WORKBOOKS as WORKBOOKS
from fairlab.io.formats import read_workbook as read_workbook
from fairlab.io.formats import sheets_in as sheets_in
from fairlab.io.formats import _Book as _Book
from fairlab.io.formats import _opened as _opened
from fairlab.io.formats import _named as _named
from fairlab.io.formats import _only as _only
from fairlab.io.formats import _values as _values
from fairlab.io.formats import _sheet_rows as _sheet_rows

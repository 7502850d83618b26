"""SHIM"""

from fairlab.io.formats import sheets_in as sheets_in

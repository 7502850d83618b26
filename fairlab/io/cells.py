"""SHIM"""

from fairlab.io.columns import MISSING_WORDS as MISSING_WORDS
from fairlab.io.columns import Cells as Cells

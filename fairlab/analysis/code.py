"""SHIM"""

from fairlab.analysis.saved import opening_lines as opening_lines
from fairlab.analysis.saved import python_for as python_for

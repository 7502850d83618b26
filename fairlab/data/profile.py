"""SHIM"""

from fairlab.data.dataset import check_table as check_table

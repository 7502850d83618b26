"""SHIM"""

# ruff: noqa
from fairlab.stats.estimates import cross_counts as cross_counts
from fairlab.stats.estimates import cramers_v as cramers_v

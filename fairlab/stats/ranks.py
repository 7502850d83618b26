"""SHIM"""

# ruff: noqa
from fairlab.stats.estimates import quantiles as quantiles
from fairlab.stats.estimates import group_medians as group_medians
from fairlab.stats.estimates import group_aucs as group_aucs
from fairlab.stats.estimates import _auc as _auc

"""SHIM"""

# ruff: noqa
from fairlab.stats.estimates import difference_p_value as difference_p_value
from fairlab.stats.estimates import _from_interval as _from_interval
from fairlab.stats.estimates import stratified_means as stratified_means

"""SHIM"""

from fairlab.metrics.pair_rules import POOL as POOL
from fairlab.metrics.pair_rules import PROXY as PROXY
from fairlab.metrics.pair_rules import _group_codes as _group_codes
from fairlab.metrics.pair_rules import column_list as column_list
from fairlab.metrics.pair_rules import distant_pairs as distant_pairs
from fairlab.metrics.pair_rules import feature_list as feature_list
from fairlab.metrics.pair_rules import matching_pairs as matching_pairs
from fairlab.metrics.pair_rules import strongest_proxy as strongest_proxy
from fairlab.metrics.pair_rules import swapped_pairs as swapped_pairs

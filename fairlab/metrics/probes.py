"""SHIM"""

from fairlab.metrics.leakage import DECIMALS as DECIMALS
from fairlab.metrics.leakage import FEWEST_LEAVES as FEWEST_LEAVES
from fairlab.metrics.leakage import MIN_OF_A_KIND as MIN_OF_A_KIND
from fairlab.metrics.leakage import MOST_GROUPS as MOST_GROUPS
from fairlab.metrics.leakage import MOST_LEAVES as MOST_LEAVES
from fairlab.metrics.leakage import PROMISING as PROMISING
from fairlab.metrics.leakage import ROWS_A_LEAF as ROWS_A_LEAF
from fairlab.metrics.leakage import TREES as TREES
from fairlab.metrics.leakage import WIDE as WIDE
from fairlab.metrics.leakage import Predictions as Predictions
from fairlab.metrics.leakage import Score as Score
from fairlab.metrics.leakage import _area as _area
from fairlab.metrics.leakage import _promising as _promising
from fairlab.metrics.leakage import mean_auc as mean_auc
from fairlab.metrics.leakage import predictions as predictions
from fairlab.metrics.leakage import scored_groups as scored_groups

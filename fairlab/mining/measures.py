"""SHIM"""

# ruff: noqa
from fairlab.mining.lattice import SLACK as SLACK
from fairlab.mining.lattice import at_least as at_least
from fairlab.mining.lattice import exceeds as exceeds
from fairlab.mining.lattice import support as support
from fairlab.mining.lattice import confidence as confidence
from fairlab.mining.lattice import contrast as contrast
from fairlab.mining.lattice import comparable_groups as comparable_groups
from fairlab.mining.lattice import proxy_scores as proxy_scores

"""SHIM"""

# ruff: noqa
from fairlab.mining.items import Body as Body
from fairlab.mining.items import Conjunctions as Conjunctions

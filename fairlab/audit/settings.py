"""SHIM"""

# ruff: noqa
from fairlab.audit.measures import MOST_K as MOST_K
from fairlab.audit.measures import AuditSettings as AuditSettings

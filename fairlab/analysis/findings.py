"""SHIM"""

from fairlab.audit.findings import Findings as Findings

"""SHIM"""

from fairlab.metrics.pairs import LABELS as LABELS
from fairlab.metrics.pairs import REQUIRED as REQUIRED
from fairlab.metrics.pairs import _columns as _columns
from fairlab.metrics.pairs import _fingerprint as _fingerprint
from fairlab.metrics.pairs import _ids_by_text as _ids_by_text
from fairlab.metrics.pairs import _parse as _parse
from fairlab.metrics.pairs import _read_lines as _read_lines
from fairlab.metrics.pairs import _strangers as _strangers
from fairlab.metrics.pairs import fingerprints as fingerprints
from fairlab.metrics.pairs import read_pairs as read_pairs
from fairlab.metrics.pairs import write_pairs as write_pairs

"""SHIM"""

# ruff: noqa
from fairlab.data.columns import _UNKNOWN as _UNKNOWN
from fairlab.data.columns import _WITHHELD as _WITHHELD
from fairlab.data.columns import _GOOD as _GOOD
from fairlab.data.columns import _ADVERSE as _ADVERSE
from fairlab.data.columns import _NEGATIONS as _NEGATIONS
from fairlab.data.columns import _YES as _YES
from fairlab.data.columns import _NO as _NO
from fairlab.data.columns import _PROTECTED as _PROTECTED
from fairlab.data.columns import words_of as words_of
from fairlab.data.columns import attributes_in as attributes_in
from fairlab.data.columns import is_age as is_age
from fairlab.data.columns import means_unknown as means_unknown
from fairlab.data.columns import is_unknown_group as is_unknown_group
from fairlab.data.columns import answer as answer
from fairlab.data.columns import names_harm as names_harm
from fairlab.data.columns import tone as tone

"""SHIM"""

# ruff: noqa
from fairlab.ui.widgets import _CSS as _CSS
from fairlab.ui.widgets import _CELL as _CELL
from fairlab.ui.widgets import _for_the_page as _for_the_page
from fairlab.ui.widgets import _is_a_column as _is_a_column
from fairlab.ui.widgets import Grid as Grid

"""SHIM"""

# ruff: noqa
from fairlab.ui.widgets import _DARK as _DARK
from fairlab.ui.widgets import NOTEBOOK_CSS as NOTEBOOK_CSS
from fairlab.ui.widgets import PAGE_CSS as PAGE_CSS
from fairlab.ui.widgets import PLOT_STYLES as PLOT_STYLES
from fairlab.ui.widgets import _css as _css
from fairlab.ui.widgets import ROOT_CSS as ROOT_CSS
from fairlab.ui.widgets import _SHEETS as _SHEETS
from fairlab.ui.widgets import _Look as _Look
from fairlab.ui.widgets import themed as themed

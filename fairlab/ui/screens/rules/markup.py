"""The Rules screen's own HTML and styles."""

from importlib.resources import files
from typing import Any

import jinja2

from fairlab._utils.frames import label
from fairlab.report.html import explained
from fairlab.ui.widgets import Text

_FOLDER = files("fairlab.ui.screens.rules")
_CSS = _FOLDER.joinpath("rules.css").read_text(encoding="utf-8")
_TEMPLATES = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
_TEMPLATES.filters |= {"explained": explained, "label": label, "as": lambda value, form: format(value, form)}
MACROS: Any = _TEMPLATES.from_string(_FOLDER.joinpath("rules.html").read_text(encoding="utf-8")).module


def styled(**params: Any) -> Text:
    """A pane for the `MACROS`."""
    text = Text(**params)
    text.stylesheets = [*text.stylesheets, _CSS]
    return text

"""What the views of the Rules screen share."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import holoviews as hv
from markupsafe import Markup

from fairlab.ui.view import View
from fairlab.ui.widgets import plot_pane

_GLYPHS = {"circle": "●", "diamond": "◆", "square": "■", "triangle": "▲", "x": "✕"}


def bind(view: View, settings: str, widgets: dict[str, Any]) -> list[Any]:
    """Keep each widget in step with the field that it is named for, in the state's frozen `settings`."""
    state = view._state

    def store(field: str) -> None:
        value = widgets[field].value
        # A slider reports 0.30000000000000004, which would be saved and printed.
        value = round(value, 6) if isinstance(value, float) else value
        setattr(state, settings, replace(getattr(state, settings), **{field: value}))

    def show() -> None:
        for field, widget in widgets.items():
            widget.value = getattr(getattr(state, settings), field)

    for field, widget in widgets.items():
        view._on_change(partial(store, field), widget)
    view._watch(show, state.param[settings])
    return list(widgets.values())


def key_html(marks: dict[str, tuple[str, str]]) -> Markup:
    """A legend of {name: (marker, colour)}."""
    entry = Markup('<span class="key"><span style="color: {}">{}</span> {}</span> ')
    return Markup().join(entry.format(colour, _GLYPHS[marker], name) for name, (marker, colour) in marks.items())


class LivePlot:
    """A plot that is updated in place, which is quicker than a new one and keeps the zoom."""

    def __init__(self, plot: Callable[..., Any], height: int, on_tap: Callable[[float, float], None]) -> None:
        self.pane = plot_pane(height)
        self._plot, self._on_tap = partial(plot, height=height), on_tap
        self._subject: Any = None

    def show(self, subject: Any, *arguments: Any) -> None:
        """Draw `plot(*arguments)`. A new `subject` starts a new plot, with its own axes."""
        if subject == self._subject:
            self._pipe.send(arguments)
            return
        self._subject = subject
        self._pipe: hv.streams.Pipe = hv.streams.Pipe(data=arguments)
        tap = hv.streams.Tap()
        tap.add_subscriber(lambda x, y: self._on_tap(x, y))
        # An overlay hears taps only if the stream is one of its own.
        self.pane.object = hv.DynamicMap(lambda data, x, y: self._plot(*data), streams=[self._pipe, tap])

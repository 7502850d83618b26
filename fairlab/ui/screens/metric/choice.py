"""The controls that choose a metric and set its options."""

from typing import Any

import panel as pn

from fairlab.metrics.metric import MetricSettings
from fairlab.metrics.registry import METRICS
from fairlab.ui.state import State
from fairlab.ui.view import View
from fairlab.ui.widgets import NamePicker, Text, controls

_STEPS = [0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0]
_OFFERED: dict[str, list[Any]] = {"ridge": _STEPS, "shrinkage": _STEPS, "n_components": [None, *range(1, 21)]}


class MetricChoice(View):
    """A change is fitted at once. `beside` are further controls for the same line."""

    def __init__(self, state: State, *beside: Any, explained: bool = True) -> None:
        super().__init__(state)
        self._beside, self._explained = beside, explained

    def _build(self) -> Any:
        titles = {kind.title: name for name, kind in METRICS.items()}
        self._name = pn.widgets.Select(label="Metric", options=titles, width=180)
        self._about = Text(kind="note", sizing_mode=None, max_width=430, margin=(3, 10, 10, 10))
        self._options = {
            "stand_ins": NamePicker("Stand-ins to ignore too", width=260, placeholder="None"),
            "ridge": pn.widgets.Select(label="Ridge", width=100),
            "n_components": pn.widgets.Select(label="Directions to ignore", width=130),
            "shrinkage": pn.widgets.Select(label="Shrinkage", width=100),
        }
        self._on_change(self._choose, self._name)
        self._on_change(self._set_options, *self._options.values())
        self._watch(self._follow_state, self._state.param.metric_settings, self._state.param.dataset)
        return controls(self._name, *self._options.values(), *self._beside, self._about)

    def _choose(self) -> None:
        self._state.metric_settings = MetricSettings(self._name.value)

    def _set_options(self) -> None:
        name = self._name.value
        defaults = METRICS[name].options
        values = {option: widget.value for option, widget in self._options.items() if option in defaults}
        changed = {option: value for option, value in values.items() if value and value != defaults[option]}
        self._state.metric_settings = MetricSettings(name, changed)

    def _follow_state(self) -> None:
        settings, dataset = self._state.metric_settings, self._state.dataset
        kind = METRICS[settings.name]
        values = kind.options | settings.options
        self._name.value = settings.name
        self._about.say(kind.description if self._explained else "")
        for option, widget in self._options.items():
            widget.visible = option in values and values.get("matrix") is None
            if option in _OFFERED and option in values:
                offered = [*_OFFERED[option], values[option]]
                labels = {"automatic" if value is None else f"{value:g}": value for value in offered}
                widget.param.update(options=labels, value=values[option])
        chosen = values.get("stand_ins", ())
        chosen = [chosen] if isinstance(chosen, str) else list(chosen)
        # A stand-in that has left the features stays on offer, so that it can be taken out.
        free = [name for name in dataset.features if name not in dataset.spec.protected]
        self._options["stand_ins"].offer(dict.fromkeys(free + chosen), chosen)

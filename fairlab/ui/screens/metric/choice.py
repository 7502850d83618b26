"""The controls that choose a metric and set its options."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import panel as pn
import param

from fairlab.metrics.metric import MetricSettings
from fairlab.metrics.registry import METRICS
from fairlab.ui.state import State
from fairlab.ui.view import View
from fairlab.ui.widgets import NamePicker, controls

_STEPS = [0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0]
_OFFERED: dict[str, list[Any]] = {"ridge": _STEPS, "shrinkage": _STEPS, "n_components": [None, *range(1, 21)]}
_SCALINGS = {"by rank": "rank", "by size": "standard"}
_ON_SCALING = (
    "By rank, two numbers are as far apart as the share of people between them, so a few huge values cannot own the "
    "distance. By size, their difference is counted in standard deviations."
)


def settings_for(state: State, name: str, like: MetricSettings) -> MetricSettings:
    """The metric `name` with the options that it last had, on the scaling of `like`."""
    options = state.view_state.get("metric_options", {}).get(name, {})
    kept = {option: value for option, value in options.items() if option != "scaling"}
    return MetricSettings(name, kept | like.sibling(name).options)


class SettingsView(View):
    """Controls that show the `MetricSettings` in the parameter `settings`, and hand new ones to `choose`.

    Unless told otherwise, these are the settings that every screen uses.
    """

    def __init__(
        self,
        state: State,
        settings: param.Parameter | None = None,
        choose: Callable[[MetricSettings], None] | None = None,
    ) -> None:
        super().__init__(state)
        self._held = state.param.metric_settings if settings is None else settings
        self._choose = choose or partial(setattr, state, "metric_settings")

    @property
    def _settings(self) -> MetricSettings:
        return getattr(self._held.owner, self._held.name)

    def _set(self, option: str, value: Any) -> None:
        """Change one option. One that is empty or at its default is left out."""
        name, options = self._settings.name, self._settings.options | {option: value}
        if not value or value == METRICS[name].options.get(option, "standard"):
            del options[option]
        self._choose(MetricSettings(name, options))


class MetricChoice(SettingsView):
    """A change is fitted at once. `beside` are further controls for the same line."""

    def __init__(
        self, *arguments: Any, beside: Iterable[Any] = (), names: Iterable[str] = METRICS, label: str = "Metric"
    ) -> None:
        super().__init__(*arguments)
        self._beside, self._names, self._label = beside, names, label

    def _build(self) -> Any:
        titles = {METRICS[name].title: name for name in self._names}
        self._name = pn.widgets.Select(label=self._label, options=titles, width=170)
        self._options = {
            "stand_ins": NamePicker("Proxies to ignore too", width=250, placeholder="None"),
            "ridge": pn.widgets.Select(label="Ridge", width=90),
            "n_components": pn.widgets.Select(label="Directions to ignore", width=130),
            "shrinkage": pn.widgets.Select(label="Shrinkage", width=90),
            "scaling": pn.widgets.Select(
                label="Compare numbers", options=_SCALINGS, description=_ON_SCALING, width=135
            ),
        }
        self._on_change(self._switch, self._name)
        for option, widget in self._options.items():
            self._on_change(lambda option=option, widget=widget: self._set(option, widget.value), widget)  # type: ignore[misc]
        self._watch(self._follow_settings, self._held, self._state.param.dataset)
        return controls(self._name, *self._options.values(), *self._beside)

    def _switch(self) -> None:
        state, left, name = self._state, self._settings, self._name.value
        state.remember(metric_options=state.view_state.get("metric_options", {}) | {left.name: left.options})
        self._choose(settings_for(state, name, left))

    def _follow_settings(self) -> None:
        settings, dataset = self._settings, self._state.dataset
        values = METRICS[settings.name].options | settings.options | {"scaling": settings.scaling}
        self._name.value, self._options["scaling"].value = settings.name, values["scaling"]
        for option, widget in self._options.items():
            widget.visible = option in values and values.get("matrix") is None
            if option in _OFFERED and option in values:
                offered = [*_OFFERED[option], values[option]]
                labels = {"automatic" if value is None else f"{value:g}": value for value in offered}
                widget.param.update(options=labels, value=values[option])
        chosen = values.get("stand_ins", ())
        chosen = [chosen] if isinstance(chosen, str) else list(chosen)
        # A proxy that has left the features stays on offer, so that it can be taken out.
        free = [name for name in dataset.features if name not in dataset.spec.protected]
        self._options["stand_ins"].offer(dict.fromkeys(free + chosen), chosen)

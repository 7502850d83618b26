"""The settings of the rules and of the scorecard as controls."""

import time
from dataclasses import replace
from functools import partial
from typing import Any

import panel as pn
import param

from fairlab.ui.view import View
from fairlab.ui.widgets import Tick


class _PromptSlider(pn.widgets.FloatSlider):
    """Panel holds each change back for 50 ms, to gather those of a drag. Here the first of a move goes at once."""

    _last_change = -1.0

    @property
    def _debounce(self) -> int:
        before, self._last_change = self._last_change, time.monotonic()
        return 0 if self._last_change - before > 0.25 else 50


class Dials(param.Parameterized):
    """Mirrors one of the state's frozen `settings`. A saved analysis may hold values beyond the soft bounds."""

    max_dci = param.Number(bounds=(0, 1), step=0.01, label="DCI threshold")
    max_proxy = param.Number(bounds=(0, 1), step=0.01, label="Proxy threshold")
    min_support = param.Number(softbounds=(0.005, 0.2), step=0.005, label="Support")
    min_confidence = param.Number(softbounds=(0.5, 1), step=0.01, label="Confidence")
    max_length = param.Integer(softbounds=(2, 6), label="Length")
    published = param.Boolean(label="Published method")
    max_rules = param.Integer(softbounds=(1, 50), label="Most rules")
    worst_group = param.Boolean(label="Limit every protected attribute")
    monotone = param.Boolean(label="Monotone")

    def __init__(self, view: View, settings: str) -> None:
        super().__init__()
        self._state, self._settings = view._state, settings
        for field in self._mirror():
            view._on_change(partial(self._store, field), self, name=field)
        view._watch(self._mirror, self._state.param[settings])

    def slider(self, field: str, *, prompt: bool = False, **params: Any) -> Any:
        """A `prompt` slider is for a setting that needs no new fit."""
        if isinstance(self.param[field], param.Integer):
            return pn.widgets.IntSlider.from_param(self.param[field], **params)
        digits = "0.00" if self.param[field].step >= 0.01 else "0.000"
        kind = _PromptSlider if prompt else pn.widgets.FloatSlider
        return kind.from_param(self.param[field], format=digits, **params)

    def tick(self, field: str) -> Tick:
        tick = Tick(label=self.param[field].label, value=getattr(self, field), margin=(5, 10, 10, 10))
        tick.link(self, value=field, bidirectional=True)
        return tick

    def _mirror(self) -> Any:
        values = {
            name: value for name, value in vars(getattr(self._state, self._settings)).items() if name in self.param
        }
        self.param.update(values)
        return values

    def _store(self, field: str) -> None:
        value = getattr(self, field)
        # A slider reports 0.30000000000000004, which would be saved and printed.
        value = round(value, 6) if isinstance(value, float) else value
        setattr(self._state, self._settings, replace(getattr(self._state, self._settings), **{field: value}))

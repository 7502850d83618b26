"""The plot of accuracy against a gap, with the choices behind it."""

from functools import partial
from typing import Any

import holoviews as hv
import panel as pn

from fairlab._utils.frames import kind_of
from fairlab.plots.models import MEASURES, RATES, model_dots, models_plot
from fairlab.report.html import cautions_html, headline_html
from fairlab.ui.screens.models.picked import PickedView
from fairlab.ui.screens.models.work import Work
from fairlab.ui.roles import read_cutoff
from fairlab.ui.state import State
from fairlab.ui.view import View
from fairlab.ui.widgets import Text, beside, column, controls, folded, plot_pane

_LIMITS = {f"{points} point{'s' * (points > 1)}": points / 100 for points in (1, 2, 5, 10, 20)}
_NONE = "(none)"


class CompareView(View):
    _title = "Compare"

    def __init__(self, state: State, work: Work) -> None:
        super().__init__(state)
        self._work = work

    def _build(self) -> Any:
        work, select = self._work, pn.widgets.Select
        rates = {text.capitalize(): name for name, text in RATES.items()}
        self._choices = {
            "attribute": select(label="Gap by", width=130),
            "constraint": select(label="Gap in", options=rates, width=195),
            "max_gap": select(label="Repair to within", options=_LIMITS, width=110),
        }
        measures = {text: name for name, text in MEASURES.items()}
        self._measure = self._kept("models_measure", select(label="Measure", options=measures, width=150))

        def choose(name: str) -> None:
            work.choose(**{name: self._choices[name].value})

        for name, widget in self._choices.items():
            self._on_change(partial(choose, name), widget)
        self._lead, self._cautions, self._note = Text(kind="lead"), Text(), Text(kind="note")
        self._plot = plot_pane(400, grow=True)
        self._figure = column(self._plot, self._note)
        self._watch(self._show_choices, self._state.param.dataset, *(work.param[name] for name in self._choices))
        self._watch(self._draw, work.param.compared, work.param.picked, self._measure.param.value)
        picked = PickedView(self._state, work, self._path[:-1])
        self._open_children.append(picked)
        status = self._follow(work.all, lambda _: None)
        left = [controls(*self._choices.values(), self._measure), status, self._figure, self._own_scores()]
        return column(self._lead, self._cautions, beside((560, left), (350, [picked._layout])))

    def _show_choices(self) -> None:
        self._choices["attribute"].options = list(self._state.dataset.spec.protected)
        for name, widget in self._choices.items():
            widget.value = getattr(self._work, name)

    def _draw(self) -> None:
        compared, picked, measure = self._work.compared, self._work.picked, self._measure.value
        if not self._state.dataset.spec.protected:
            self._lead.say("Models are compared by a gap between groups. Choose a protected attribute.")
        elif compared is None:
            self._lead.say("")
        else:
            self._lead.say(headline_html(compared.summary))
        self._cautions.say(cautions_html(compared.cautions, 2) if compared and compared.cautions else "")
        self._figure.visible = bool(compared and compared.table["gap"].notna().any())
        if not self._figure.visible:
            return
        self._dots = model_dots(compared.table, measure)
        self._taps = hv.streams.Selection1D(source=self._dots)
        self._taps.add_subscriber(self._guarded(self._tapped))
        gap = compared.attribute, compared.constraint
        self._plot.object = models_plot(compared.table, self._dots, *gap, measure, picked and picked.name)
        self._note.say(
            f"Click a model. A gap is the highest group's rate less the lowest's. Bars are 95% intervals on "
            f"{len(compared._split.choosing):,} held-out rows. A hollow model gives nearly everyone one answer."
        )

    def _tapped(self, index: list[int]) -> None:
        # Empty space selects nothing. Where dots overlap, the last is on top.
        if index:
            self._work.choose(wanted=str(self._dots["model"][max(index)]))

    def _own_scores(self) -> pn.Column:
        self._column = pn.widgets.Select(label="Column of scores or answers", width=230)
        self._cutoff = pn.widgets.TextInput(label="Cut-off", placeholder="none", width=110)
        sides = {"at or above it": "above", "at or below it": "below"}
        self._side = pn.widgets.Select(label="Favourable", options=sides, width=140)
        self._on_change(self._use_scores, self._column, self._cutoff, self._side)
        self._watch(self._show_scores, self._state.param.dataset, self._work.param.scores)
        note = (
            "A column of answers or probabilities needs no cut-off. The column is then ignored, here and on every "
            "other screen. To have the model itself audited, pass it in a notebook: ModelsScreen(bench, models=model)."
        )
        items = controls(self._column, self._cutoff, self._side), Text(note, "note")
        return folded("Add your own model", *items, opened=self._work.scores is not None)

    def _show_scores(self) -> None:
        dataset, scores = self._state.dataset, self._work.scores
        names = [name for name in dataset.frame if dataset.spec.role(name) in ("feature", "ignored")]
        self._column.param.update(options=[_NONE, *names], value=_NONE if scores is None else scores.column)
        if scores is not None:
            self._cutoff.value, self._side.value = "" if scores.cutoff is None else f"{scores.cutoff:.12g}", scores.side
        self._cutoff.disabled = self._side.disabled = not scores or kind_of(dataset.frame[scores.column]) != "number"

    def _use_scores(self) -> None:
        dataset, name, known = self._state.dataset, self._column.value, self._work.scores
        if name == _NONE:
            self._work.choose(scores=None, wanted=None)
            return
        cutoff = read_cutoff(self._cutoff.value) if known and known.column == name else None
        if isinstance(cutoff, str):
            cutoff = float(dataset.frame[name].median())
        self._work.choose(scores=(name, cutoff, self._side.value), wanted=None)
        if name in dataset.features:
            spec = dataset.spec.without(name)
            self._state.change_spec(ignore=spec.ignore, features=spec.features)

"""The Models screen: which model to use, and how any of them treats groups and alike people."""

from contextlib import suppress
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
import panel as pn
import param
from markupsafe import Markup

from fairlab._utils.frames import kind_of, require_column
from fairlab._utils.resources import Device
from fairlab.analysis.model_audit import (
    ModelAudit,
    audit_fitted,
    audit_of,
    error_lines,
    findings_of_answers,
    search_lines,
    swap_lines,
)
from fairlab.analysis.model_comparison import MEASURES, RECORDED, ModelComparison
from fairlab.analysis.saved import opening_lines
from fairlab.audit.findings import Findings
from fairlab.data.dataset import Dataset
from fairlab.data.spec import Spec
from fairlab.errors import InputError
from fairlab.metrics.metric import Metric
from fairlab.metrics.pairs import Pairs
from fairlab.models.adapter import read_answers
from fairlab.models.candidates import all_own, gap_name, named_models, with_reading
from fairlab.models.evaluation import OWN, RULES, TREES, Fitted
from fairlab.plots.models import drivers_plot, model_dots, models_plot
from fairlab.plots.style import plot_height
from fairlab.report import document
from fairlab.report.html import cautions_html, headline_html, list_html, table_html, tiles_html
from fairlab.rules.parity import OBJECTIVES
from fairlab.rules.settings import ScoreColumn
from fairlab.ui.roles import read_cutoff
from fairlab.ui.screens.overview import FindingsView
from fairlab.ui.screens.scorecard import CardView, held_out_tiles, limit_controls
from fairlab.ui.state import State
from fairlab.ui.view import Screen, View
from fairlab.ui.widgets import NamePicker, Text, beside, button, column, controls, download, folded, plot_pane


def _pick(standings: ModelComparison, wanted: str | None) -> Fitted:
    """The wanted model, else the recommended one, else one that is worth a look."""
    table = standings.table
    own = table.loc[table["kind"] == OWN, "model"]
    names = [wanted, standings.recommended, *own, standings.nearest, TREES, *table["model"]]
    return standings.fitted(next(name for name in names if name in table["model"].tolist()))


def _audit(
    dataset: Dataset,
    own: dict[str, Any],
    wanted: str | None,
    chosen: bool,
    device: Device,
    picked: Fitted | Exception,
    metric: Metric | Exception,
) -> ModelAudit | Findings:
    """Of a column there are only the findings. For an amount nothing is fitted, so one's own model gets every row."""
    if chosen and isinstance(metric, Exception):
        raise metric
    alike = metric if chosen and isinstance(metric, Metric) else None
    if dataset.has_favourable:
        if isinstance(picked, Exception):
            raise picked
        if picked.model is None:
            return findings_of_answers(picked.final.rows.dataset, picked.final.granted, alike, device)
        return audit_fitted(picked, alike, device)
    if not own:
        raise InputError(
            "To audit a model of an amount, choose the column of its predictions under “Add your own model”."
        )
    given = own.get(str(wanted), next(iter(own.values())))
    if isinstance(given, ScoreColumn):
        name = require_column(dataset.frame, given.column)
        return findings_of_answers(dataset.without([name]), read_answers(dataset.frame[name], dataset), alike, device)
    model, reading = with_reading(given)
    return audit_of(model, dataset, alike, device=device, **reading)


class Choice(param.Parameterized):
    """It lives in the state's `view_state`, so that it outlasts a reload and every Models screen shares it."""

    wanted = param.Parameter(doc="The name of the model that the analyst picked, if any.")
    chosen_metric = param.Boolean(doc="Whether twins are alike under the metric of the Metric screen.")

    def __init__(self, state: State) -> None:
        super().__init__()
        self._state, self.standings = state, state.jobs["models"]
        self._follow()
        state.param.watch(self._follow, "view_state")
        self.picked = state.job("Comparing the models", _pick, self.standings, self.param.wanted)
        self.own = state.job("Listing your models", all_own, state.param.own_models, state.param.own_scores)
        inputs = state.param.dataset, self.own, self.param.wanted, self.param.chosen_metric, state.param.device
        self.audit = state.job("Auditing the model", _audit, *inputs, self.picked, state.jobs["metric"], optional=2)

    def _follow(self, *_: Any) -> None:
        kept = self._state.view_state
        self.param.update(wanted=kept.get("models_wanted"), chosen_metric=kept.get("models_chosen_metric", False))

    def choose(self, **choices: Any) -> None:
        self._state.remember(**{f"models_{name}": value for name, value in choices.items()})


AUDIT_TITLE = "Model audit"
_NONE = "(none)"
_MOST_WORDS = 50


class CompareView(View):
    _title = "Compare"

    def __init__(self, state: State, choice: Choice) -> None:
        super().__init__(state)
        self._choice = choice

    def _build(self) -> Any:
        self._lead, self._cautions, self._note, self._table = Text(kind="lead"), Text(), Text(kind="note"), Text()
        self._detail = Text()
        self._plot = plot_pane(360, grow=True)
        self._figure = column(self._plot, self._note, self._table)
        picked = PickedView(self._state, self._choice, self._path[:-1])
        self._open_children.append(picked)
        both = beside((560, [self._figure]), (350, [picked._layout]))
        body = self._follow(self._choice.picked, self._draw, self._lead, self._detail, self._cautions, both)
        return column(controls(*limit_controls(self)), body, _own_scores(self, self._choice))

    def _draw(self, picked: Fitted) -> None:
        standings = self._choice.standings.result()
        table, settings = standings.table, standings.settings
        self._lead.say(headline_html(standings.reason))
        self._detail.say(standings.detail)
        self._cautions.say(cautions_html(standings.cautions, 2) if standings.cautions else "")
        self._figure.visible = bool(table["gap"].notna().any())
        if not self._figure.visible:
            return
        measure, attribute = MEASURES[settings.objective], self._state.dataset.words.column(standings.attribute)
        self._dots = model_dots(table, measure)
        self._taps = hv.streams.Selection1D(source=self._dots)
        self._taps.add_subscriber(self._guarded(self._tapped))
        self._plot.object = models_plot(
            table, self._dots, attribute, settings.constraint, settings.max_gap, measure, picked.name
        )
        self._note.say(
            f"Click a model. A gap is the highest group’s rate less the lowest’s. Bars are 95% intervals on "
            f"{len(standings.split.choosing):,} held-out rows. A hollow model is no better than a constant answer. "
            f"{standings.split.train.left_out_text}"
        )
        self._table.say(_standings_html(standings))

    def _tapped(self, index: list[int]) -> None:
        # Empty space selects nothing. Where dots overlap, the last is on top.
        if index:
            self._choice.choose(wanted=str(self._dots["model"][max(index)]))


def _standings_html(standings: ModelComparison) -> Markup:
    """Every model but the rules, of which only the best that meets the limit, or else the nearest, is listed."""
    objective, measure = standings.settings.objective, MEASURES[standings.settings.objective]
    table = standings.table.dropna(subset=["gap", measure])
    table = table.assign(eligible=table["useful"] & table["meets_limit"])
    table = table.assign(rank=table[measure].where(table["eligible"], -table["gap"]))
    table = table.sort_values(["useful", "rank"], ascending=False)
    table = table[~(table["kind"].duplicated() & (table["kind"] == RULES))]
    verdicts = np.select(
        [table["model"] == standings.recommended, table["eligible"], table["useful"]],
        ["meets it: recommended", "meets it", "misses it"],
        "no better than a constant answer",
    )
    gaps = [
        f"{100 * line.gap:.1f} ({100 * line.gap_low:.1f} to {100 * line.gap_high:.1f})" for line in table.itertuples()
    ]
    shown = {
        "Model": table["model"],
        OBJECTIVES[objective].capitalize(): table[measure].map("{:.1%}".format),
        f"{gap_name(standings.settings.constraint).capitalize()}, points": gaps,
        "The limit": verdicts,
    }
    return table_html(pd.DataFrame(shown))


def _own_scores(view: View, choice: Choice) -> pn.Column:
    """The state's `own_scores`, as controls of a view."""
    state = view._state
    name = pn.widgets.Select(label="Column of scores or predictions", width=230)
    cutoff = pn.widgets.TextInput(label="Cut-off", placeholder="none", width=110)
    side = pn.widgets.Select(
        label="Favourable", options={"at or above it": "above", "at or below it": "below"}, width=140
    )
    words = NamePicker("Favourable answers", width=260)

    def show() -> None:
        dataset, scores = state.dataset, state.own_scores
        names = [column for column in dataset.frame if dataset.spec.role(column) in ("feature", "ignored")]
        chosen = scores.column if scores.column in names else _NONE
        name.param.update(options=[_NONE, *names], value=chosen)
        kind = kind_of(dataset.frame[chosen]) if chosen != _NONE and dataset.has_favourable else ""
        cutoff.param.update(value="" if scores.cutoff is None else f"{scores.cutoff:.12g}", visible=kind == "number")
        side.param.update(value=scores.side, visible=kind == "number")
        levels = dataset.frame[chosen].value_counts().index[:_MOST_WORDS] if kind == "category" else []
        words.offer(map(str, levels), scores.favourable)
        words.visible = kind == "category"

    def store() -> None:
        column = None if name.value == _NONE else name.value
        scores = ScoreColumn(column)
        if column is not None and column == state.own_scores.column:
            edge = read_cutoff(cutoff.value)
            edge = float(state.dataset.frame[column].median()) if isinstance(edge, str) else edge
            scores = ScoreColumn(column, edge, side.value, words.value)
        state.own_scores = scores
        choice.choose(wanted=None if column is None else f"Column {column}")

    view._on_change(store, name, cutoff, side, words)
    view._watch(show, state.param.dataset, state.param.own_scores)
    note = (
        "A column of answers or probabilities needs no cut-off. While it is chosen, fairlab’s own models do not read "
        "it. To have the model itself asked about twins, pass it in a notebook: ModelsScreen(bench, models=model)."
    )
    items = controls(name, cutoff, side, words), Text(note, "note")
    return folded("Add your own model", *items, opened=state.own_scores.column is not None)


class PickedView(View):
    """`screen` is the path of the screen that it stands on."""

    def __init__(self, state: State, choice: Choice, screen: tuple[str, ...]) -> None:
        super().__init__(state)
        self._choice, self._screen = choice, screen

    def _build(self) -> Any:
        choice = self._choice
        self._model = pn.widgets.Select(label="Model", width=215)
        self._against = pn.widgets.Select(label="In place of", width=150)
        self._on_change(lambda: choice.choose(wanted=self._model.value), self._model)
        self._on_change(lambda: choice.choose(against=self._against.value), self._against)
        self._tiles, self._changes, self._rows, self._cautions = Text(), Text(), Text(kind="note"), Text()
        self._code = Text()
        self._adopt = button("Use these thresholds", self._guarded(self._adopt_thresholds))
        audit = button("See its audit", lambda: self._go(*self._screen, AUDIT_TITLE), primary=True)
        save = download("Save the Python", "model.py", self._script)
        self._python = folded("Python that builds it", self._code, save)
        self._watch(self._draw, choice.picked.param.value, self._state.param.view_state)
        return column(
            controls(self._model, self._against),
            self._rows,
            self._tiles,
            Text("Who would gain or lose the favourable answer:", "note"),
            self._changes,
            controls(audit, self._adopt),
            self._cautions,
            self._python,
        )

    def _draw(self) -> None:
        picked = self._choice.picked.value
        if picked is None or self._choice.picked.status != "ready":
            return
        standings, words = self._choice.standings.result(), self._state.dataset.words
        table, settings = standings.table[::-1], standings.settings
        self._model.param.update(options=list(table["model"]), value=picked.name)
        others = table[(table["model"] != picked.name) & (table["kind"] != RULES)]
        options = [*others["model"], RECORDED]
        preferred = [self._state.view_state.get("models_against"), *others.loc[others["kind"] == OWN, "model"], TREES]
        against = next((name for name in preferred if name in options), RECORDED)
        self._against.param.update(options=options, value=against)

        final, attribute = picked.final, standings.attribute
        self._tiles.say(tiles_html(held_out_tiles(final, settings, [attribute])))
        changes = standings.changes(picked.name, against)
        changes = changes[(changes["attribute"] == attribute) & (changes["rows"] > 0)]
        changes = changes.assign(group=[words.value(attribute, group) for group in changes["group"]])
        self._changes.say(table_html(_changes_table(changes, words.column(attribute))))
        self._rows.say(f"Checked on {len(final.rows):,} other held-out rows, so it can differ from the plot:")
        cautions = standings.cautions_on(picked.name)
        self._cautions.say(cautions_html(cautions, 2) if cautions else "")
        self._adopt.visible, self._python.visible = picked.kind == RULES, bool(picked.code)
        self._code.say(Markup('<pre style="white-space: pre-wrap; margin: 0">{}</pre>').format(self._script()))

    def _script(self) -> str:
        opening = opening_lines(self._state.source, self._state.dataset)
        return "\n".join([*opening, self._choice.picked.value.code])

    def _adopt_thresholds(self) -> None:
        self._state.thresholds = self._choice.standings.result().thresholds[self._choice.picked.value.name]
        self._notice.say("The Rules screen and the report now use these thresholds.", "done")


def _changes_table(changes: pd.DataFrame, attribute: str) -> pd.DataFrame:
    net = 100 * (changes["gain"] - changes["lose"]) / changes["rows"]
    points = [f"{change:+.1f}\N{NO-BREAK SPACE}points".replace("-", "−") if change else "none" for change in net]
    columns = [changes["group"], *(changes[name].map("{:,}".format) for name in ("rows", "gain", "lose")), points]
    return pd.DataFrame(zip(*columns, strict=True), columns=[attribute, "People", "Gain", "Lose", "Net"])


_MOST_DRIVERS, _MOST_CASES = 6, 6


def _findings(found: ModelAudit | Findings) -> Findings:
    return found.findings if isinstance(found, ModelAudit) else found


class ModelAuditView(View):
    _title = AUDIT_TITLE

    def __init__(self, state: State, choice: Choice) -> None:
        super().__init__(state)
        self._choice = choice

    def _build(self) -> Any:
        choice, state = self._choice, self._state
        self._model = pn.widgets.Select(label="Model", width=280)
        metrics = {"Protected columns and their stand-ins": False, "What the chosen metric discounts": True}
        self._metric = pn.widgets.Select(label="Twins may differ in", options=metrics, width=290)
        self._on_change(lambda: choice.choose(wanted=self._model.value), self._model)
        self._on_change(lambda: choice.choose(chosen_metric=self._metric.value), self._metric)
        self._swaps, self._cautions, self._twins, self._cases = Text(), Text(), Text(), Text()
        self._rows, self._plot = Text(kind="heading"), column()
        self._worst = beside((560, [self._cases]), (360, [self._plot]))
        findings = FindingsView(state, state.job("Auditing the model", _findings, choice.audit))
        self._open_children.append(findings)
        save = download("Save the model’s report", "model.html", self._report)
        content = self._swaps, self._cautions, self._rows, findings._layout, self._twins, self._worst, save
        self._watch(self._show_choices, choice.audit.param.status, choice.param.chosen_metric)
        body = self._follow(choice.audit, self._draw, *content)
        return column(controls(self._model, self._metric), body, _own_scores(self, choice))

    def _show_choices(self) -> None:
        choice, state = self._choice, self._state
        self._metric.value = choice.chosen_metric
        if not state.dataset.has_favourable:
            names = list(all_own(state.own_models, state.own_scores))
            self._model.param.update(
                options=names, value=choice.wanted if choice.wanted in names else next(iter(names), None)
            )
        elif choice.audit.status in ("ready", "failed") and choice.picked.status != "failed":
            with suppress(InputError):  # the audit's own line tells why there are no models
                names = list(choice.standings.result().table["model"][::-1])
                self._model.param.update(options=names, value=choice.picked.result().name)

    def _report(self) -> str:
        found, note = self._choice.audit.value, self._state.note
        if isinstance(found, ModelAudit):
            return found.html(note=note)
        return document.render(found, f"Audit of the scores in {self._model.value}", note=note)

    def _draw(self, found: ModelAudit | Findings) -> None:
        whom = "held-out people" if self._state.dataset.has_favourable else "people"
        audited = _findings(found).dataset
        self._rows.say(f"Findings on its answers for {audited.people:,} {whom}" if audited else "")
        self._worst.visible = isinstance(found, ModelAudit) and not found.worst_cases.empty
        if not isinstance(found, ModelAudit):
            self._swaps.say("A column cannot be asked about swaps or twins, so only its answers are audited.", "note")
            self._twins.say("")
            self._cautions.say("")
            return
        errors = error_lines(found)
        self._swaps.say(
            Markup().join(
                [list_html("Errors", errors) if errors else "", list_html("What a swap changes", swap_lines(found))]
            )
        )
        self._twins.say(Markup('<div class="heading">Twins</div>') + headline_html(*search_lines(found)))
        own = [caution for caution in found.cautions if caution not in found.findings.cautions]
        self._cautions.say(cautions_html(own) if own else "")
        if self._worst.visible:
            self._cases.say(table_html(self._cases_table(found.worst_cases.head(_MOST_CASES))))
            pane = plot_pane(plot_height(min(len(found.drivers), _MOST_DRIVERS)))
            drivers = found.drivers.assign(column=found.drivers["column"].map(found.dataset.words.column))
            pane.object = drivers_plot(drivers, _MOST_DRIVERS)
            self._plot.objects = [pane]

    def _cases_table(self, cases: pd.DataFrame) -> pd.DataFrame:
        dataset = self._state.dataset
        labels = self._state.source.row_labels(dataset, pd.Index(cases["id"]))
        figure = "{:.2f}".format if dataset.has_favourable else dataset.words.amount
        moves = [f"{figure(line.score)} → {figure(line.twin_score)}" for line in cases.itertuples()]
        shown = {labels.name: list(map(str, labels)), "Their twin": cases["changes"].tolist()}
        if not dataset.has_favourable:
            return pd.DataFrame(shown | {"Prediction": moves})
        return pd.DataFrame(shown | {"Score, 0 to 1": moves, "Answer": np.where(cases["flips"], "flips", "same")})


class ModelsScreen(Screen):
    """Accuracy against a gap for rules, a scorecard, boosted trees, their repairs and your own models.

    Parameters
    ----------
    table, spec, pairs
        As for `Workbench`.
    models : model or dict of models by name, optional
        Your own, as for `compare_models`. Given with a workbench, they appear on its Models screen too.

    Examples
    --------
    >>> import fairlab
    >>> from fairlab.ui import ModelsScreen
    >>> table, spec = fairlab.load_example("german")
    >>> screen = ModelsScreen(table, spec, models={"Short loans only": lambda rows: rows["duration_months"] <= 24})
    """

    _title = "Models"

    def __init__(
        self,
        table: "pd.DataFrame | Screen | State | None" = None,
        spec: Spec | None = None,
        *,
        pairs: Pairs | None = None,
        models: Any = None,
    ) -> None:
        super().__init__(table, spec, pairs=pairs)
        if models is not None:
            self._state.own_models = named_models(models)

    @property
    def compared(self) -> ModelComparison:
        """What `compare_models` gives, at the screen's settings."""
        return self._state.jobs["models"].result()

    def _build(self) -> Any:
        state, choice = self._state, Choice(self._state)
        return self._tabs(CompareView(state, choice), ModelAuditView(state, choice), CardView(state))

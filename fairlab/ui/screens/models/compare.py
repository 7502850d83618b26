"""Which model to use: the plot of accuracy against a gap, and beside it the model that is picked."""

from collections.abc import Sequence
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
import panel as pn
from markupsafe import Markup

from fairlab._utils.frames import kind_of
from fairlab.analysis.saved import opening_lines
from fairlab.models.candidates import OWN, RULES, TREES, gap_name
from fairlab.models.evaluation import Fitted
from fairlab.models.standings import MEASURES, RECORDED, Standings
from fairlab.plots.models import model_dots, models_plot
from fairlab.report.html import Tile, cautions_html, headline_html, table_html, tiles_html
from fairlab.rules.parity import OBJECTIVES
from fairlab.rules.settings import ScoreColumn
from fairlab.stats.estimates import NOT_ENOUGH
from fairlab.ui.roles import read_cutoff
from fairlab.ui.screens.models.choice import Choice, limit_controls
from fairlab.ui.state import State
from fairlab.ui.view import View
from fairlab.ui.widgets import NamePicker, Text, beside, button, column, controls, download, folded, plot_pane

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
        self._plot = plot_pane(360, grow=True)
        self._figure = column(self._plot, self._note, self._table)
        picked = PickedView(self._state, self._choice, self._path[:-1])
        self._open_children.append(picked)
        both = beside((560, [self._figure]), (350, [picked._layout]))
        body = self._follow(self._choice.picked, self._draw, self._lead, self._cautions, both)
        return column(controls(*limit_controls(self)), body, own_scores(self, self._choice))

    def _draw(self, picked: Fitted[Any]) -> None:
        standings = self._choice.standings.result()
        table, settings = standings.table, standings.settings
        self._lead.say(headline_html(standings.reason, standings.detail))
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
            f"{len(standings.split.choosing):,} held-out rows. A hollow model is no better than a constant answer."
        )
        self._table.say(_standings_html(standings))

    def _tapped(self, index: list[int]) -> None:
        # Empty space selects nothing. Where dots overlap, the last is on top.
        if index:
            self._choice.choose(wanted=str(self._dots["model"][max(index)]))


def _standings_html(standings: Standings) -> Markup:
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


def own_scores(view: View, choice: Choice) -> pn.Column:
    """The state's `own_scores`, as controls of a view."""
    state = view._state
    name = pn.widgets.Select(label="Column of scores or answers", width=230)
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


def figure_tile(title: str, figures: Sequence[Any], unit: str) -> Tile:
    """A share or a gap, in hundredths, over its interval. `figures` begin with those three."""
    value, low, high = figures[:3]
    if np.isnan(value):
        return Tile(title, "–", NOT_ENOUGH)
    return Tile(title, f"{100 * value:.1f}{unit}", f"{100 * low:.1f} to {100 * high:.1f}")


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

        final, attribute, objective = picked.final, standings.attribute, OBJECTIVES[settings.objective].capitalize()
        tiles = [figure_tile(objective, final.estimates[objective, ""], "%")]
        for name in sorted(final.rows.groups, key=attribute.__ne__):
            title = f"{gap_name(settings.constraint).capitalize()} by {words.column(name)}"
            gap = final.worst_gap(name, settings.constraint)
            tiles.append(figure_tile(title if name == attribute else f"{title}, not limited", gap, " points"))
        self._tiles.say(tiles_html(tiles))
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

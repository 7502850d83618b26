"""The picked model: its figures, who gains and who loses by it, the gist of its audit, and its Python."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import panel as pn
from markupsafe import Markup

from fairlab.analysis.model_audit import ModelAudit, search_lines
from fairlab.analysis.model_comparison import RECORDED
from fairlab.analysis.saved import opening_lines
from fairlab.models.candidates import OWN, RULES, TREES
from fairlab.report.html import Tile, cautions_html, table_html, tiles_html
from fairlab.stats.estimates import NOT_ENOUGH
from fairlab.ui.screens.models.work import Work
from fairlab.ui.state import State
from fairlab.ui.view import View
from fairlab.ui.widgets import Text, button, column, controls, download, folded

AUDIT_TITLE = "Model audit"


def figure_tile(title: str, figures: Sequence[Any], unit: str) -> Tile:
    """A share or a gap, in hundredths, over its interval. `figures` begin with those three."""
    value, low, high = figures[:3]
    if np.isnan(value):
        return Tile(title, "–", NOT_ENOUGH)
    return Tile(title, f"{100 * value:.1f}{unit}", f"{100 * low:.1f} to {100 * high:.1f}")


class PickedView(View):
    """`screen` is the path of the screen that it stands on."""

    def __init__(self, state: State, work: Work, screen: tuple[str, ...]) -> None:
        super().__init__(state)
        self._work, self._screen = work, screen

    def _build(self) -> Any:
        work = self._work
        self._model = pn.widgets.Select(label="Model", width=215)
        self._against = pn.widgets.Select(label="In place of", width=150)
        self._on_change(lambda: work.choose(wanted=self._model.value), self._model)
        self._on_change(lambda: work.choose(against=self._against.value), self._against)
        self._tiles, self._changes, self._rows, self._cautions = Text(), Text(), Text(kind="note"), Text()
        self._gist, self._code = Text(), Text()
        self._adopt = button("Use these thresholds", self._guarded(self._adopt_thresholds))
        audit = button("See its audit", lambda: self._go(*self._screen, AUDIT_TITLE), primary=True)
        self._python = folded(
            "Python that builds it", self._code, download("Save the Python", "model.py", self._script)
        )
        self._body = column(
            controls(self._model, self._against),
            self._rows,
            self._tiles,
            Text("Who would gain or lose the favourable answer:", "note"),
            self._changes,
            self._follow(work.audit, self._show_audit, self._gist),
            controls(audit, self._adopt),
            self._cautions,
            self._python,
        )
        self._watch(self._draw, work.param.picked, work.param.compared, self._state.param.view_state)
        return self._body

    def _draw(self) -> None:
        compared, picked = self._work.compared, self._work.picked
        self._body.visible = picked is not None
        if picked is None:
            return
        table = compared.table[::-1]
        self._model.param.update(options=list(table["model"]), value=picked.name)
        others = table[(table["model"] != picked.name) & (table["kind"] != RULES)]
        options = [*others["model"], RECORDED]
        preferred = [self._state.view_state.get("models_against"), *others.loc[others["kind"] == OWN, "model"], TREES]
        against = next((name for name in preferred if name in options), RECORDED)
        self._against.param.update(options=options, value=against)

        final, attribute = picked.final, compared.attribute
        tiles = [
            figure_tile("Accuracy", final.estimates["Accuracy", ""], "%"),
            figure_tile(f"Gap by {attribute}", final.worst_gap(attribute, compared.constraint), " points"),
        ]
        self._tiles.say(tiles_html(tiles))
        changes = compared.changes(picked.name, against)
        changes = changes[(changes["attribute"] == attribute) & (changes["rows"] > 0)]
        self._changes.say(table_html(_changes_table(changes, attribute)))
        self._rows.say(f"Checked on {len(final.rows):,} fresh held-out rows, so it can differ from the plot:")
        cautions = compared.cautions_on(picked.name)
        self._cautions.say(cautions_html(cautions, 2) if cautions else "")
        self._adopt.visible, self._python.visible = picked.kind == RULES, bool(picked.code)
        self._code.say(Markup('<pre style="white-space: pre-wrap; margin: 0">{}</pre>').format(self._script()))

    def _show_audit(self, found: Any) -> None:
        if isinstance(found, ModelAudit):
            self._gist.say(search_lines(found)[0])
        else:
            self._gist.say(found.table["text"].iloc[0] if len(found.table) else "")

    def _script(self) -> str:
        opening = opening_lines(self._state.source, self._state.dataset)
        return "\n".join([*opening, self._work.picked.code])

    def _adopt_thresholds(self) -> None:
        self._state.thresholds = self._work.compared._thresholds[self._work.picked.name]
        self._notice.say("The Rules screen and the report now use these thresholds.", "done")


def _changes_table(changes: pd.DataFrame, attribute: str) -> pd.DataFrame:
    net = 100 * (changes["gain"] - changes["lose"]) / changes["rows"]
    points = [f"{change:+.1f}\N{NO-BREAK SPACE}points".replace("-", "−") if change else "none" for change in net]
    columns = [changes["group"], *(changes[name].map("{:,}".format) for name in ("rows", "gain", "lose")), points]
    return pd.DataFrame(zip(*columns, strict=True), columns=[attribute, "People", "Gain", "Lose", "Net"])

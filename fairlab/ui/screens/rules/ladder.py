"""A threshold's slider, over a ladder of the rules that it keeps and drops. The handle heads the ladder's line."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import panel as pn

from fairlab.mining.lattice import SLACK
from fairlab.rules.explaining import Ladder, just_enough
from fairlab.ui.screens.rules.dials import Dials
from fairlab.ui.screens.rules.markup import MACROS, styled
from fairlab.ui.widgets import button, column, row

# A name, the scale from 0 to 1, and a count: the slider's row and each rung share these columns.
_GRID = "minmax(0, 40%) minmax(0, 1fr) 108px"
_SLIDER_CSS = """
:host { width: 100% !important; max-width: none !important; }
.bk-slider-title { font-size: 14.5px; font-weight: 650; color: var(--fl-ink); white-space: nowrap; }
.noUi-target { margin-left: 0 !important; margin-right: 0 !important; width: 100% !important; }
"""


@dataclass(frozen=True)
class Rung:
    """`marks` are the distinct scores of its rules, each with a verdict, and `rules` counts them by verdict.

    A rule is "kept", "dropped" by this threshold, or "gone" by the other one alone.
    """

    name: str
    marks: list[tuple[float, str]]
    rules: dict[str, int]
    moved: bool


def rungs_of(ladder: Ladder, threshold: float, kept: np.ndarray, moved: np.ndarray) -> list[Rung]:
    rungs, places, over = [], just_enough(ladder.scores), ladder.scores > threshold + SLACK
    for code, name in enumerate(ladder.rungs.categories):
        on = ladder.rungs.codes == code
        verdicts = {"gone": on & ~over & ~kept, "dropped": on & over, "kept": on & kept}
        shown = ladder.scores if np.ptp(ladder.scores[on]) == 0 else places
        marks = [(score, verdict) for verdict, rules in verdicts.items() for score in np.unique(shown[rules])]
        counts = {verdict: int(rules.sum()) for verdict, rules in verdicts.items()}
        rungs.append(Rung(name, marks, counts, bool(moved[on].any())))
    return rungs


class LadderControl:
    """`field` names the threshold. The buttons jump to the nearest values at which a rule is dropped or restored."""

    def __init__(self, dials: Dials, field: str) -> None:
        self._dials, self._field, self._steps = dials, field, np.zeros(0)
        self.slider = dials.slider(
            field, prompt=True, sizing_mode="stretch_width", margin=0, tooltips=False, stylesheets=[_SLIDER_CSS]
        )
        look: dict[str, Any] = {"quiet": True, "margin": (0, 10, 0, 0), "align": "end"}
        self._lower = button("◂ Drop more", lambda: self._jump(-1), **look)
        self._higher = button("Keep more ▸", lambda: self._jump(1), **look)
        self._rungs = styled(margin=(0, 10, 6, 10))
        grid = {"display": "grid", "grid-template-columns": _GRID}
        head = row(
            pn.FlexBox(self._lower, self._higher, align_content="flex-end"),
            self.slider,
            styles=grid,
            margin=(6, 10, 0, 10),
        )
        self.layout = column(head, self._rungs)

    def show(self, ladder: Ladder, threshold: float, kept: np.ndarray, moved: np.ndarray, free: np.ndarray) -> None:
        """`free` are the rules that the other threshold lets through, and so the ones that this one decides."""
        self._steps = np.unique(just_enough(ladder.scores[free & (ladder.scores > 0)]))
        self._lower.disabled, self._higher.disabled = (self._next(threshold, way) is None for way in (-1, 1))
        self._rungs.say(MACROS.ladder(rungs_of(ladder, threshold, kept, moved), threshold, self._steps, _GRID))

    def explain(self, why: str) -> None:
        """Say why there is no ladder."""
        self._steps = np.zeros(0)
        self._lower.disabled = self._higher.disabled = True
        self._rungs.say(why, "note")

    def _next(self, threshold: float, way: int) -> float | None:
        passed = self._steps <= threshold + SLACK
        if way > 0:
            return None if passed.all() else float(self._steps[~passed][0])
        return round(float(self._steps[passed][-1]) - 0.01, 2) if passed.any() else None

    def _jump(self, way: int) -> None:
        if (value := self._next(getattr(self._dials, self._field), way)) is not None:
            setattr(self._dials, self._field, value)

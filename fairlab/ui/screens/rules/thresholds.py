"""Which rules the thresholds filter, and what the last move of one did."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairlab._utils.frames import counted
from fairlab.models.evaluation import Evaluation, interval_text
from fairlab.models.study import RuleResult
from fairlab.report.html import Tile, cautions_html, tiles_html
from fairlab.stats.estimates import NOT_ENOUGH
from fairlab.ui.screens.rules.dials import Dials
from fairlab.ui.screens.rules.ladder import LadderControl
from fairlab.ui.screens.rules.markup import MACROS, styled
from fairlab.ui.screens.rules.proxies import ProxiesView
from fairlab.ui.view import View
from fairlab.ui.widgets import Text, beside, column

MOST_LISTED = 7
# A drag or a held key makes many changes. They are one move until they pause for this long.
PAUSE_SECONDS = 0.8
_NAMES = {"max_dci": "DCI", "max_proxy": "proxy"}
_KEY = (
    "Rules to the right of a line are dropped; grey ones are dropped by the other threshold. The ticks under a slider "
    "show where something changes. DCI sees only conditions that name a protected group. The proxy score also catches "
    "those that go with one: there each rule is a mark, beside the most uneven of its conditions. The tiles give "
    "held-out figures with 95% intervals, for the least even attributes; Groups has them all."
)


@dataclass(frozen=True)
class Section:
    """Rules under a heading: the ones `shown`, and how many `more` there are."""

    heading: str
    shown: list[Any]
    more: int
    moved: bool


class ThresholdsView(View):
    _title = "Thresholds"

    def _build(self) -> Any:
        state, dials = self._state, Dials(self, "thresholds")
        self._controls = {field: LadderControl(dials, field) for field in _NAMES}
        # The cautions share the list's pane: one that came and went would have the whole page laid out again.
        self._tiles, self._list = Text(), styled(margin=(0, 10))
        self._before: RuleResult | None = None
        self._shown: RuleResult | None = None
        self._last_change, self._asked = -np.inf, state.thresholds
        state.param.watch(self._moving, "thresholds")
        ladders = [*(control.layout for control in self._controls.values()), Text(_KEY, "note")]
        body = beside((490, ladders), (420, [self._list]))
        content = self._follow(state.jobs["rules"], self._show, self._tiles, body, status=False)
        return column(content, self._folded(ProxiesView(state)))

    def _moving(self, *_: Any) -> None:
        if self._asked is self._state.thresholds:
            return
        now, self._asked = time.monotonic(), self._state.thresholds
        if now - self._last_change > PAUSE_SECONDS:
            self._before = self._shown
        self._last_change = now

    def _show(self, result: RuleResult) -> None:
        self._moving()  # a result that all visitors share arrives before the news of the move
        before = self._before if self._before is not None and self._before.study is result.study else None
        self._shown, rules = result, result.rules
        kept = result.kept
        moved = np.zeros_like(kept) if before is None else kept != before.kept
        for field, control in self._controls.items():
            threshold = getattr(result.model, field)
            control.slider.disabled = threshold is None
            if why := _why_no_ladder(result, field):
                control.explain(why)
            else:
                by_it = moved & (before is not None and getattr(before.model, field) != threshold)
                control.show(result.study.ladders[field], threshold, kept, by_it, result.decided_by(field))
        earlier = ("unfiltered", result.baseline) if before is None else ("was", before.final)
        self._tiles.say(tiles_html(_tiles(_headline_figures(result.baseline), result.final, *earlier)))
        sections = _sections(rules, result.study.order, moved, "" if before is None else _move(before, result))
        listed = MACROS.listed(sections, not result.study.mining.published)
        self._list.say(cautions_html(result.cautions, most=1) + listed)


def _why_no_ladder(result: RuleResult, field: str) -> str:
    if getattr(result.model, field) is None:
        return "The published method has no proxy threshold."
    if not result.final.rows.groups or not len(result.kept):
        return "There is nothing to filter."
    return "" if len(result.study.ladders[field].scores) else f"There is {NOT_ENOUGH} for a proxy score."


def _move(before: RuleResult, now: RuleResult) -> str:
    """The last move in words: "DCI 0.10 → 0.13"."""
    values = {name: (getattr(before.model, field), getattr(now.model, field)) for field, name in _NAMES.items()}
    text = " and ".join(f"{name} {old:.2f} → {new:.2f}" for name, (old, new) in values.items() if old != new)
    return text[:1].upper() + text[1:]


def _sections(rules: pd.DataFrame, order: np.ndarray, moved: np.ndarray, move: str) -> list[Section]:
    """The rules that the last move changed, then the other dropped and kept ones; in each, the first by `order`."""
    kept, columns = rules["kept"].to_numpy(), {name: values.array for name, values in rules.items()}

    def section(heading: str, chosen: np.ndarray, is_move: bool = False) -> list[Section]:
        found = order[chosen[order]]
        shown = [{name: values[rule] for name, values in columns.items()} for rule in found[:MOST_LISTED]]
        text = heading.format(counted(len(found), "rule"))
        return [Section(text, shown, len(found) - len(shown), is_move)] if shown else []

    return [
        *([Section(f"{move} changed no rule", [], 0, True)] if move and not moved.any() else []),
        *section(f"{move} dropped {{}}", moved & ~kept, True),
        *section(f"{move} restored {{}}", moved & kept, True),
        *section("Dropped before: {}" if (moved & ~kept).any() else "Dropped: {}", ~moved & ~kept),
        *section("Kept before: {}" if (moved & kept).any() else "Kept: {}", ~moved & kept),
    ]


def _headline_figures(unfiltered: Evaluation) -> list[tuple[str, str]]:
    """One row's worth, chosen once so that the tiles stay put. With two groups the worst gap is DS again."""
    groups = unfiltered.rows.groups

    def largest(figure: str, names: Iterable[str], most: int) -> list[tuple[str, str]]:
        keys = [(figure, name) for name in names]
        return sorted(keys, key=lambda key: -np.nan_to_num(unfiltered.estimates[key][0], nan=-1))[:most]

    several = (name for name in groups if len(groups[name].categories) > 2)
    return [("Accuracy", ""), ("Balanced accuracy", ""), *largest("DS", groups, 2), *largest("Worst gap", several, 1)]


def _tiles(keys: list[tuple[str, str]], now: Evaluation, word: str, before: Evaluation) -> list[Tile]:
    """Held-out figures beside what they were."""
    tiles = []
    for figure, attribute in keys:
        (value, low, high), old = now.estimates[figure, attribute], before.estimates[figure, attribute][0]
        name, form = (f"{figure} by {attribute}", ".3f") if attribute else (figure, ".1%")
        if np.isnan(value):
            tiles.append(Tile(name, "–", NOT_ENOUGH))
            continue
        # Only a change beyond the interval is coloured, and an even answer that is nearly constant is no gain.
        tone = "" if low <= old <= high else "good" if (value < old) == bool(attribute) else "bad"
        arrow = "" if format(value, form) == format(old, form) else " ▲" if value > old else " ▼"
        note = f"{interval_text(low, high, percent=not attribute)} · {word}\N{NO-BREAK SPACE}{old:{form}}"
        tiles.append(Tile(name, f"{value:{form}}{arrow}", note, "" if attribute and now.constant else tone))
    return tiles

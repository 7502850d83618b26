"""The Rules screen: which rules discriminate, and what dropping them means for groups and for single people."""

import time
from collections.abc import Iterable
from functools import partial
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
import panel as pn
from markupsafe import Markup

from fairlab._utils.text import counted
from fairlab.data.grounds import proxy_ranking
from fairlab.data.labels import Words, capital
from fairlab.io.writing import to_csv
from fairlab.mining.lattice import SLACK
from fairlab.models.evaluation import Evaluation, estimate_text, groups_table, interval_text
from fairlab.models.study import RuleResult
from fairlab.report.html import TEMPLATES, Tile, cautions_html, table_html, tiles_html
from fairlab.rules.explaining import Ladder
from fairlab.rules.settings import Thresholds
from fairlab.stats.estimates import MIN_ROWS, NOT_ENOUGH
from fairlab.ui.parts import Part, Parts, beside, caution, column, controls, css, done, heading, lead, note, row, text
from fairlab.ui.screens.labelling import values_table
from fairlab.ui.screens.metric_choice import attribute_select, bars_html
from fairlab.ui.state import State
from fairlab.ui.view import cached, fold, live, result, tabs
from fairlab.ui.widgets import Grid, button, download, slider, tick

_VERDICTS = {"✔ kept": "--fl-accent", "✕ dropped": "--fl-bad"}
_BADGES = {"Filter": {verdict: f'<b style="color: var({tone})">{verdict}</b>' for verdict, tone in _VERDICTS.items()}}
# The columns of `RuleResult.rules` on screen. The file has them under their own names, with all their digits.
_MEASURES = {
    "dci": "DCI",
    "proxy": "Proxy score",
    "rows": "Rows",
    "confidence": "Confidence",
    "weighted_confidence": "Weighted confidence",
}
_RATES = (
    "Wrongly denied is a share of those whose real outcome was favourable, and wrongly granted a share of the others."
)
_MINING = (
    "These rules are a model that fairlab fits to the outcome, and not the way in which it was decided. A rule is "
    "mined if it has this much support and confidence, with both outcomes weighted equally; its length counts the "
    "outcome. The published method weighs nothing, and drops rules by DCI alone."
)
_MACROS: Any = TEMPLATES.from_string(files("fairlab.ui").joinpath("screens/rules.html").read_text("utf-8")).module
# A name, the scale from 0 to 1, and a count: the slider's row and each rung share these columns.
_GRID = "minmax(0, 40%) minmax(0, 1fr) 108px"
_SLIDER_CSS = """
:host { width: 100% !important; max-width: none !important; }
.bk-slider-title { font-size: 14.5px; font-weight: 650; color: var(--fl-ink); white-space: nowrap; }
.noUi-target { margin-left: 0 !important; margin-right: 0 !important; width: 100% !important; }
"""
_NONE_PROTECTED = "No attribute is protected, so there are no groups to compare."
_MOST_PROXIES, _MOST_LISTED = 12, 7
# A slider has a hundred steps, up to the least of these that holds every rule's score. So the bars fill its scale.
_ENDS = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0)
# A drag or a held key makes many changes. They are one move until they pause for this long.
PAUSE_SECONDS = 0.8
_NAMES = {"max_dci": "DCI", "max_proxy": "proxy"}
_KEY = (
    "Rules to the right of a line are dropped; grey ones are dropped by the other threshold. The ticks under a slider "
    "show where something changes. DCI sees only conditions that name a protected group. The proxy score also catches "
    "those that go with one: there each rule is a mark, beside the most uneven of its conditions. The tiles give "
    "held-out figures with 95% intervals, for the least even attributes; Groups has them all."
)


def screen(state: State) -> Parts:
    shown = partial(result, state.jobs["rules"], with_status=False)
    people = shown(_people, state.view_state.get("only_changed", True))
    views = {"Thresholds": _thresholds, "All rules": shown(_all_rules), "Groups": shown(_groups), "People": people}
    # The sentence keeps its height, so that a slider stays under the pointer.
    yield column(result(state.jobs["rules"], _lead), min_height=58)
    yield tabs(state, ("Rules",), views), fold("How the rules are mined", _mining)


def _lead(_: State, found: RuleResult) -> str:
    return lead(found.headline, found.detail)


def _mining(state: State) -> Parts:
    setting = partial(state.setting, "mining")
    yield controls(
        slider("Support", (0.005, 0.2, 0.005), *setting("min_support"), width=150),
        slider("Confidence", (0.5, 1, 0.01), *setting("min_confidence"), width=150),
        slider("Length", (2, 6, 1), *setting("max_length"), width=150),
        tick("Published method", *setting("published")),
    )
    yield note(_MINING)


def _rule_lines(rules: pd.DataFrame) -> pd.DataFrame:
    measures = {heading: rules[name].round(3) for name, heading in _MEASURES.items() if name in rules}
    verdicts = np.where(rules["kept"], *_VERDICTS)
    return pd.DataFrame({"Filter": verdicts, **measures, "Then": rules["label"], "If": rules["rule"]}, rules.index)


def _all_rules(state: State, found: RuleResult) -> Parts:
    def choose(number: int) -> None:
        state.remember(rule=(state.mining, number))

    def why(_: State) -> Any:
        mining, number = state.view_state.get("rule", (None, None))
        if mining == found.study.mining and number in found.rules.index:
            return cached(_why_rule, found, number)
        return note("Tap a rule to see why it was kept or dropped.")

    grid = Grid(_rule_lines(found.rules), search="find_rules", on_tap=choose, badges=_BADGES, page_size=8)
    save = download("Save the rules as CSV", "rules.csv", lambda: to_csv(found.rules.loc[grid.matching(state)]))
    return cautions_html(found.cautions, most=1), grid, why, save


def _why_rule(state: State, found: RuleResult, number: int) -> Parts:
    why, words = found.explain_rule(number), found.split.train.words
    groups = [words.group(line.attribute, line.group) for line in why.proxy_rates.itertuples()]
    yield done(why.summary) if found.rules.at[number, "kept"] else caution(why.summary)
    yield beside(
        (420, _rates(why.dci_rates["group"], why.dci_rates, "Share with this outcome")),
        (420, _rates(groups, why.proxy_rates, "The rule fires for")),
    )


def _rates(groups: Iterable[str], rates: pd.DataFrame, title: str) -> pd.DataFrame | None:
    estimates = rates[["rate", "low", "high"]].where(rates["rows"] >= MIN_ROWS).to_numpy(dtype=float)
    texts = [estimate_text(*estimate, percent=True) for estimate in estimates]
    lines = {"Group": list(map(capital, groups)), "Training rows": rates["rows"].map("{:,}".format), title: texts}
    return pd.DataFrame(lines) if texts else None


def groups_html(*models: Evaluation) -> Markup:
    """For each attribute, a table of these models' rates in its groups."""
    rates, words = pd.concat([model.by_group() for model in models]), models[0].rows.dataset.words
    rates["group"] = [words.value(line.attribute, line.group) for line in rates.itertuples()]
    unneeded = [] if len(models) > 1 else ["Model"]
    tables = [
        heading(f"By {words.column(name)}") + table_html(groups_table(rates, name).drop(columns=unneeded))
        for name in models[0].rows.groups
    ]
    return Markup().join([*tables, note(_RATES if tables else _NONE_PROTECTED)])


def _groups(_: State, found: RuleResult) -> Parts:
    yield cautions_html(found.cautions, most=1), groups_html(found.final, found.baseline)
    yield heading("Everyone"), found.table, note(found.split.note)


def _people(state: State, found: RuleResult, only_changed: bool) -> Parts:
    """People go by their position among the final rows, since a row with a count is several."""
    rows, now, before = found.final.rows.dataset, found.final.granted, found.baseline.granted
    sides = {"Unfiltered rules say": before, "Kept rules say": now, "Real outcome": found.final.rows.truth}
    answers = np.array([rows.words.outcome(False), rows.words.outcome(True)], dtype=object)
    columns = [pd.Series(answers[granted.astype(int)], name=title) for title, granted in sides.items()]
    columns += [_labelled(rows.frame[name].reset_index(drop=True), rows.words) for name in rows.spec.protected]
    lines = pd.concat(columns, axis="columns")
    lines = lines[now != before] if only_changed else lines
    labels = state.source.row_labels(rows, rows.frame.index[lines.index])
    grid = Grid(lines, labels, search="find_voters", on_tap=state.choice("voter")[1], page_size=5)

    def export() -> str:
        return to_csv(lines.set_axis(labels)[lines.index.isin(grid.matching(state))], index=True)

    yield cautions_html(found.cautions, most=1)
    yield (
        f"The filter changes the answer for {(now != before).sum():,} of {len(now):,} held-out people: "
        f"{(now & ~before).sum():,} gain the favourable one and {(before & ~now).sum():,} lose it."
    )
    changed = tick("Only those whose answer changed", *state.choice("only_changed", True))
    yield controls(changed, download("Save the list as CSV", "people.csv", export)), grid
    yield lambda _: cached(_why_person, found, state.view_state.get("voter"))


def _why_person(state: State, found: RuleResult, position: int | None) -> Parts:
    rows = found.final.rows.dataset
    if position is None or position >= len(rows):
        return note("Tap a person to see which rules voted.")
    person = rows.frame.iloc[[position]][rows.features]
    why, name = found.explain(person), state.source.name_row(rows, person.index[0])
    voters = _rule_lines(why.rules.sort_values("kept", ascending=False, kind="stable"))[["Filter", "Then", "If"]]
    detail = beside((280, values_table(person, rows.words)), (620, Grid(voters, badges=_BADGES)))
    return heading(f"For {name}: {why.summary}"), detail


def _labelled(values: pd.Series, words: Words) -> pd.Series:
    """A column under its label, with its values under theirs."""
    name = str(values.name)
    if name in words.spec.value_labels:
        names = {value: words.value(name, value) for value in values.dropna().unique()}
        values = values.astype(object).map(names)
    return values.rename(words.column(name))


# The thresholds, with a ladder of the rules under each slider


class _PromptSlider(pn.widgets.FloatSlider):
    """Panel holds each change back for 50 ms, to gather those of a drag. Here the first of a move goes at once."""

    _last_change = -1.0

    @property
    def _debounce(self) -> int:
        before, self._last_change = self._last_change, time.monotonic()
        return 0 if self._last_change - before > 0.25 else 50


class _Moves:
    """`before` is the result that was on display when the analyst began the last move."""

    def __init__(self, thresholds: Thresholds) -> None:
        self.before: RuleResult | None = None
        self._shown: RuleResult | None = None
        self._asked, self._last_change = thresholds, -np.inf

    def follow(self, thresholds: Thresholds, shown: RuleResult | None) -> None:
        if thresholds != self._asked:
            if time.monotonic() - self._last_change > PAUSE_SECONDS:
                self.before = self._shown
            self._asked, self._last_change = thresholds, time.monotonic()
        self._shown = shown


def _thresholds(state: State) -> Parts:
    job, moves = state.jobs["rules"], state.memo(_Moves, (), partial(_Moves, state.thresholds))
    moves.follow(state.thresholds, job.value)
    yield result(job, _ladders, moves.before, with_status=False)
    yield fold("Which columns give a group away", _proxies)


def _ladders(_: State, found: RuleResult, before: RuleResult | None) -> Parts:
    before = before if before is not None and before.study is found.study else None
    moved = np.zeros_like(found.kept) if before is None else found.kept != before.kept
    earlier = ("unfiltered", found.baseline) if before is None else ("was", before.final)
    yield tiles_html(_tiles(_headline_figures(found.baseline), found.final, *earlier))
    ladders, moves = [], []
    for field, name in _NAMES.items():
        old, new = getattr((before or found).model, field), getattr(found.model, field)
        ladders.append(column(_ladder(found, field, moved & (old != new)), key=field))
        if old != new:
            moves.append(f"{name} {_number(old)} → {_number(new)}")
    sections = _sections(found.rules, found.study.order, moved, capital(" and ".join(moves)))
    listed = cautions_html(found.cautions, most=1) + _MACROS.listed(sections, not found.study.mining.published)
    yield beside((490, [ladders, note(_KEY)]), (420, text(listed, sheet=css("rules"), margin=(0, 10))))


def _number(threshold: float) -> str:
    return f"{threshold:.2f}" if round(threshold, 2) == threshold else f"{threshold:g}"


def _ladder(found: RuleResult, field: str, moved: np.ndarray) -> Parts:
    """The slider of the threshold that `field` names, and under it the rules on the same scale."""
    threshold = getattr(found.model, field)
    if threshold is None:
        return note("The published method has no proxy threshold.")
    if not found.final.rows.groups or not len(found.kept):
        return live(_slider, field, 1.0, np.zeros(0)), note("There is nothing to filter.")
    ladder = found.study.ladders[field]
    if not len(ladder.scores):
        return live(_slider, field, 1.0, np.zeros(0)), note(f"There is {NOT_ENOUGH} for a proxy score.")
    highest = np.nanmax(ladder.scores)
    end = next((end for end in _ENDS if 0 < highest <= end), 1.0)
    # For each rule, the least position of the slider that keeps it.
    places = (np.ceil(100 * (ladder.scores - SLACK) / end).clip(min=0) * end / 100).round(6)
    steps = np.unique(places[found.decided_by(field) & (ladder.scores > 0)])
    rungs = _MACROS.ladder(_rungs(ladder, places, threshold, found.kept, moved), threshold, steps, end, _GRID)
    scale = note(f"This scale ends at {end:g}, since no rule has a higher {_NAMES[field]}." if end < 1 else "")
    return live(_slider, field, end, steps), text(rungs + scale, sheet=css("rules"), margin=(0, 10, 6, 10))


def _slider(state: State, field: str, end: float, steps: np.ndarray) -> Part:
    """The buttons jump to the nearest values at which a rule is dropped or restored, which are the `steps`."""
    (threshold, change), step = state.setting("thresholds", field), round(end / 100, 6)
    passed, ahead = steps[steps <= threshold + SLACK], steps[steps > threshold + SLACK]
    look: dict[str, Any] = {"quiet": True, "margin": (0, 10, 0, 0)}
    lower = button("◂ Drop more", lambda: change(round(float(passed[-1]) - step, 6)), disabled=not len(passed), **look)
    higher = button("Keep more ▸", lambda: change(float(ahead[0])), disabled=not len(ahead), **look)
    # A threshold beyond the scale keeps every rule, as its end does. The handle waits there.
    label = f"{capital(_NAMES[field])} threshold" + (f": {_number(threshold)}. End of scale" if threshold > end else "")
    look = {"sizing_mode": "stretch_width", "margin": 0, "tooltips": False, "stylesheets": [_SLIDER_CSS]}
    look |= {"make": _PromptSlider, "key": field}
    handle = slider(label, (0, end, step), min(threshold, end), change, **look)
    styles = {"display": "grid", "grid-template-columns": _GRID}
    return row(controls(lower, higher, align="flex-end"), handle, styles=styles, margin=(6, 10, 0, 10))


def _rungs(ladder: Ladder, places: np.ndarray, threshold: float, kept: np.ndarray, moved: np.ndarray) -> Parts:
    """A rule is "kept", "dropped" by this threshold, or "gone" by the other one alone.

    A rung's `marks` are the distinct scores of its rules, each with a verdict, and `rules` counts them by verdict.
    """
    over = ladder.scores > threshold + SLACK
    for code, name in enumerate(ladder.rungs.categories):
        on = ladder.rungs.codes == code
        verdicts = {"gone": on & ~over & ~kept, "dropped": on & over, "kept": on & kept}
        shown = ladder.scores if np.ptp(ladder.scores[on]) == 0 else places
        marks = [(score, verdict) for verdict, rules in verdicts.items() for score in np.unique(shown[rules])]
        counts = {verdict: int(rules.sum()) for verdict, rules in verdicts.items()}
        yield {"name": name, "marks": marks, "rules": counts, "moved": moved[on].any()}


def _sections(rules: pd.DataFrame, order: np.ndarray, moved: np.ndarray, move: str) -> Parts:
    """The rules that the last move changed, then the other dropped and kept ones; in each, the first by `order`."""
    kept, columns = rules["kept"].to_numpy(), {name: values.array for name, values in rules.items()}
    if move and not moved.any():
        yield {"heading": f"{move} changed no rule", "shown": [], "more": 0}
    for start, chosen in [
        (f"{move} dropped", moved & ~kept),
        (f"{move} restored", moved & kept),
        ("Dropped before:" if (moved & ~kept).any() else "Dropped:", ~moved & ~kept),
        ("Kept before:" if (moved & kept).any() else "Kept:", ~moved & kept),
    ]:
        if len(found := order[chosen[order]]):
            shown = [{name: values[rule] for name, values in columns.items()} for rule in found[:_MOST_LISTED]]
            title = f"{start} {counted(len(found), 'rule')}"
            yield {"heading": title, "shown": shown, "more": len(found) - len(shown), "moved": moved[found[0]]}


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
        name = f"{figure} by {now.rows.dataset.words.column(attribute)}" if attribute else figure
        form = ".3f" if attribute else ".1%"
        if np.isnan(value):
            tiles.append(Tile(name, "–", NOT_ENOUGH))
            continue
        # Only a change beyond the interval is coloured, and an even answer that is nearly constant is no gain.
        tone = "" if low <= old <= high else "good" if (value < old) == bool(attribute) else "bad"
        arrow = "" if format(value, form) == format(old, form) else " ▲" if value > old else " ▼"
        detail = f"{interval_text(low, high, percent=not attribute)} · {word}\N{NO-BREAK SPACE}{old:{form}}"
        tiles.append(Tile(name, f"{value:{form}}{arrow}", detail, "" if attribute and now.constant else tone))
    return tiles


def _proxies(state: State) -> Parts:
    attribute = attribute_select(state, "Proxies for")
    return attribute, result(state.job("Ranking proxies", proxy_ranking, state.dataset), _proxy_list, attribute.value)


def _proxy_list(state: State, ranked: pd.DataFrame, attribute: str) -> Parts:
    top, words = ranked[ranked["attribute"] == attribute].head(_MOST_PROXIES), state.dataset.words
    if top.empty:
        return note(f"There is {NOT_ENOUGH} in the groups." if state.dataset.spec.protected else _NONE_PROTECTED)
    lines = {
        "Column": top["column"].map(words.column),
        "Most telling value": [words.value(line.column, line.value) for line in top.itertuples()],
        "Group": [words.value(line.attribute, line.group) for line in top.itertuples()],
        "Has it": top["rate"].map("{:.0%}".format),
        "Others": top["others_rate"].map("{:.0%}".format),
    }
    about = note(
        f"The strongest proxy for {words.column(attribute)} is {words.column(top['column'].iloc[0])}. Strength runs "
        f"from 0 (unrelated) to 1 (gives it away), among {state.dataset.people:,} people. Columns that are "
        "weak alone can still be strong together."
    )
    strengths = pd.Series([1.0, *top["strength"]], [f"{words.column(attribute)} itself", *lines["Column"]])
    figure = bars_html(strengths, "Strength (Cramér's V)", len(strengths), ".2f")
    return about, beside((340, figure), (560, pd.DataFrame(lines)))

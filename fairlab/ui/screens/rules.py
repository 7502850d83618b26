"""The Rules screen: which rules discriminate, and what dropping them means for groups and for single people."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from fairlab.data.labels import Words, capital
from fairlab.io.writing import to_csv
from fairlab.models.evaluation import Evaluation, estimate_text, groups_table
from fairlab.models.study import RuleResult
from fairlab.report.html import cautions_html, table_html
from fairlab.stats.estimates import MIN_ROWS
from fairlab.ui.screens import thresholds
from fairlab.ui.screens.labelling import values_table
from fairlab.ui.state import State
from fairlab.ui.view import cached, fold, result, tabs
from fairlab.ui.widgets import (
    Grid,
    Parts,
    beside,
    caution,
    column,
    controls,
    done,
    download,
    heading,
    lead,
    note,
    slider,
    tick,
)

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


def screen(state: State) -> Parts:
    shown = partial(result, state.jobs["rules"], with_status=False)
    people = shown(_people, state.view_state.get("only_changed", True))
    views = {"Thresholds": thresholds.view, "All rules": shown(_all_rules), "Groups": shown(_groups), "People": people}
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
    return Markup().join([*tables, note(_RATES if tables else thresholds.NONE_PROTECTED)])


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

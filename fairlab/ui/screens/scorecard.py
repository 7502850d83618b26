"""The Models screen's scorecard, with its evidence and any one person's points, and the limit that governs it."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from fairlab.data.labels import capital
from fairlab.models.candidates import RATES, ScorecardResult, gap_name
from fairlab.models.evaluation import Evaluation
from fairlab.report.html import Tile, cautions_html, folded_html, headline_html, list_html, table_html, tiles_html
from fairlab.rules.parity import OBJECTIVES, points
from fairlab.rules.scorecard import reason_text
from fairlab.rules.scores import WorstGap
from fairlab.rules.settings import ModelSettings
from fairlab.stats.estimates import NOT_ENOUGH
from fairlab.ui.screens.labelling import values_table
from fairlab.ui.screens.rules import groups_html
from fairlab.ui.state import State
from fairlab.ui.view import cached, result
from fairlab.ui.widgets import Parts, beside, controls, download, entry, heading, lead, note, select, slider, tick

_ABOUT = (
    "Evidence is the share of training rows with the favourable outcome, among those that meet the rule and among "
    "the others. The card reads no protected column, but evens out the groups partly through rules with a high proxy "
    "score. The tiles give held-out figures with 95% intervals."
)
_LIMITS = (0.01, 0.02, 0.03, 0.05, 0.1, 0.15, 0.2)


def limit_controls(state: State) -> Parts:
    setting, dataset = partial(state.setting, "model_settings"), state.dataset
    attributes = {dataset.words.column(name): name for name in dataset.spec.protected}
    limits = {points(limit): limit for limit in sorted({*_LIMITS, state.model_settings.max_gap})}
    rates, aims = ({text.capitalize(): name for name, text in named.items()} for named in (RATES, OBJECTIVES))
    yield select("Gap by", attributes, *setting("attribute"), width=130)
    yield select("Gap in", rates, *setting("constraint"), width=200)
    yield select("Limit", limits, *setting("max_gap"), width=100)
    yield select("Aim for", aims, *setting("objective"), width=155)


def _tile(title: str, figures: np.ndarray | WorstGap, unit: str) -> Tile:
    """A share or a gap, in hundredths, over its interval. `figures` begin with those three."""
    value, low, high = figures[:3]
    if np.isnan(value):
        return Tile(title, "–", NOT_ENOUGH)
    return Tile(title, f"{100 * value:.1f}{unit}", f"{100 * low:.1f} to {100 * high:.1f}")


def held_out_tiles(answers: Evaluation, settings: ModelSettings, limited: Sequence[str]) -> list[Tile]:
    """A model's objective, then its gap by each attribute, the `limited` ones first."""
    objective, words = OBJECTIVES[settings.objective].capitalize(), answers.rows.dataset.words
    tiles = [_tile(objective, answers.estimates[objective, ""], "%")]
    for name in sorted(answers.rows.groups, key=lambda name: name not in limited):
        title = f"{gap_name(settings.constraint).capitalize()} by {words.column(name)}"
        gap = answers.worst_gap(name, settings.constraint)
        tiles.append(_tile(title if name in limited else f"{title}, not limited", gap, " points"))
    return tiles


def view(state: State) -> Parts:
    setting = partial(state.setting, "scorecard_settings")
    yield controls(
        limit_controls(state),
        slider("Most rules", (1, 50, 1), *setting("max_rules"), width=130),
        tick("Limit every protected attribute", *setting("worst_group")),
        tick("Monotone", *setting("monotone")),
    )
    yield result(state.jobs["scorecard"], _card)


def _card(state: State, found: ScorecardResult) -> Parts:
    final, rules, words = found.final, found.rules, state.dataset.words
    due = final.rows.share
    granted = _tile(f"Favourable answers ({due:.1%} on record)", final.estimates["Favourable answers", ""], "%")
    yield lead(found.headline, found.detail)
    yield tiles_html([*held_out_tiles(final, found.settings, found.model.protected), granted])
    yield cautions_html(found.cautions, most=2)
    # Until the analyst types, the person is the first held-out one whom the card refuses.
    example = state.source.name_row(state.dataset, final.rows.dataset.frame.index[final.granted.argmin()])

    def look_up(_: State) -> Parts:
        typed = entry("Look up a person", *state.choice("card_person", ""), placeholder=example, width=200)
        return typed, cached(_person, found, typed.value.strip() or example)

    card = table_html(_card_lines(rules), rules["against_evidence"]) if len(rules) else ""
    yield beside((640, [heading(found.instruction), card, note(_ABOUT)]), (320, look_up))
    ways = [
        f"A higher {words.column(name)} never {'lowers' if way > 0 else 'raises'} the total."
        for name, way in found.model.directions_.items()
    ]
    yield folded_html("Which way each number counts", list_html("", ways)) if ways else None
    yield folded_html("Rates by group", groups_html(final))
    yield folded_html("All figures", table_html(found.table), found.split.note)
    yield download("Save the scorecard as CSV", "scorecard.csv", found.to_csv)


def _person(state: State, found: ScorecardResult, typed: str) -> Parts:
    card, dataset = found.model, state.dataset
    person = dataset.frame.loc[[state.source.find_row(dataset, typed)]]
    name, total = state.source.name_row(dataset, person.index[0]), int(card.total_points(person)[0])
    answer = f"{capital(name)}: {dataset.words.outcome(total >= card.cutoff_)}."
    yield headline_html(answer, f"The total is {total}, and the cut-off {card.cutoff_}.")
    worded, met = dict(zip(card.rules_["rule"], found.rules["rule"], strict=True)), found.rules[card.applies(person)[0]]
    reasons = [
        reason_text(worded[line.rule], line.points, "because" if line.applies else "that are given if")
        for line in card.reasons(person).itertuples()
    ]
    yield list_html("Reasons", reasons) if reasons else None
    yield [heading("Rules that apply"), _card_lines(met)[["Points", "If"]]] if len(met) else heading("No rule applies")
    if len(card.columns_read_):
        yield heading("Their values"), values_table(person[list(card.columns_read_)], dataset.words)


def _card_lines(rules: pd.DataFrame) -> pd.DataFrame:
    shares = "{0.rate:.0%}\N{NO-BREAK SPACE}vs\N{NO-BREAK SPACE}{0.others_rate:.0%}"
    evidence = [shares.format(rule) + (" (against)" if rule.against_evidence else "") for rule in rules.itertuples()]
    return pd.DataFrame(
        {
            "Points": rules["points"].map("{:+d}".format),
            "If": rules["rule"],
            "Rows": rules["rows"].map("{:,}".format),
            "Evidence": evidence,
            "Proxy score": rules["proxy"].map("{:.2f}".format, na_action="ignore"),
        }
    )

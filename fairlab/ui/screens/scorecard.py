"""The Models screen's scorecard, with its evidence and any one person's points, and the limit that governs it."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import panel as pn
from markupsafe import Markup

from fairlab._utils.text import label, shown
from fairlab.data.dataset import Dataset
from fairlab.data.labels import capital
from fairlab.errors import InputError
from fairlab.models.candidates import RATES, ScorecardResult, gap_name
from fairlab.models.evaluation import Evaluation
from fairlab.report.html import Tile, cautions_html, folded_html, headline_html, list_html, table_html, tiles_html
from fairlab.rules.parity import OBJECTIVES, points
from fairlab.rules.scorecard import reason_text
from fairlab.rules.scores import WorstGap
from fairlab.rules.settings import ModelSettings
from fairlab.stats.estimates import NOT_ENOUGH
from fairlab.ui.screens.rules import groups_html
from fairlab.ui.screens.thresholds import Dials
from fairlab.ui.view import View
from fairlab.ui.widgets import Text, beside, column, controls, download

_ABOUT = (
    "Evidence is the share of training rows with the favourable outcome, among those that meet the rule and among "
    "the others. The card reads no protected column, but evens out the groups partly through rules with a high proxy "
    "score. The tiles give held-out figures with 95% intervals."
)
_LIMITS = (0.01, 0.02, 0.03, 0.05, 0.1, 0.15, 0.2)


def limit_controls(view: View) -> list[pn.widgets.Select]:
    """The state's `model_settings`, as controls of a view."""
    state, select = view._state, pn.widgets.Select
    widgets = {
        "attribute": select(label="Gap by", width=130),
        "constraint": select(
            label="Gap in", options={text.capitalize(): name for name, text in RATES.items()}, width=200
        ),
        "max_gap": select(label="Limit", width=100),
        "objective": select(
            label="Aim for", options={text.capitalize(): name for name, text in OBJECTIVES.items()}, width=155
        ),
    }

    def store(name: str) -> None:
        state.model_settings = replace(state.model_settings, **{name: widgets[name].value})

    def show() -> None:
        settings, protected = state.model_settings, list(state.dataset.spec.protected)
        attribute = settings.attribute if settings.attribute in protected else next(iter(protected), None)
        widgets["attribute"].param.update(
            options={state.dataset.words.column(name): name for name in protected}, value=attribute
        )
        limits = {points(limit): limit for limit in sorted({*_LIMITS, settings.max_gap})}
        widgets["max_gap"].param.update(options=limits, value=settings.max_gap)
        widgets["constraint"].value, widgets["objective"].value = settings.constraint, settings.objective

    for name, widget in widgets.items():
        view._on_change(partial(store, name), widget)
    view._watch(show, state.param.dataset, state.param.model_settings)
    return list(widgets.values())


def figure_tile(title: str, figures: np.ndarray | WorstGap, unit: str) -> Tile:
    """A share or a gap, in hundredths, over its interval. `figures` begin with those three."""
    value, low, high = figures[:3]
    if np.isnan(value):
        return Tile(title, "–", NOT_ENOUGH)
    return Tile(title, f"{100 * value:.1f}{unit}", f"{100 * low:.1f} to {100 * high:.1f}")


def held_out_tiles(answers: Evaluation, settings: ModelSettings, limited: Sequence[str]) -> list[Tile]:
    """A model's objective, then its gap by each attribute, the `limited` ones first."""
    objective, words = OBJECTIVES[settings.objective].capitalize(), answers.rows.dataset.words
    tiles = [figure_tile(objective, answers.estimates[objective, ""], "%")]
    for name in sorted(answers.rows.groups, key=lambda name: name not in limited):
        title = f"{gap_name(settings.constraint).capitalize()} by {words.column(name)}"
        gap = answers.worst_gap(name, settings.constraint)
        tiles.append(figure_tile(title if name in limited else f"{title}, not limited", gap, " points"))
    return tiles


class CardView(View):
    _title = "Scorecard"

    def _build(self) -> Any:
        job, dials = self._state.jobs["scorecard"], Dials(self, "scorecard_settings")
        summary, tiles, cautions, instruction = Text(kind="lead"), Text(), Text(), Text(kind="heading")
        card, details = Text(), Text()
        self._typed = self._kept("card_person", pn.widgets.TextInput(label="Look up a person", width=200))
        self._person = Text()
        save = download("Save the scorecard as CSV", "scorecard.csv", lambda: job.value.to_csv())

        def show(result: ScorecardResult) -> None:
            rules = result.rules
            summary.say(headline_html(result.headline, result.detail))
            tiles.say(tiles_html(_tiles(result)))
            cautions.say(cautions_html(result.cautions, most=2))
            instruction.say(result.instruction)
            card.say(table_html(_card_lines(rules), rules["against_evidence"]) if len(rules) else "")
            details.say(_details_html(result))
            self._look_up(result)

        self._on_change(lambda: self._look_up(job.value), self._typed)
        self._watch(
            lambda: setattr(self._typed, "value", self._state.view_state.get("card_person", "")),
            self._state.param.view_state,
        )
        own = dials.slider("max_rules", width=130), dials.tick("worst_group"), dials.tick("monotone")
        body = beside((640, [instruction, card, Text(_ABOUT, "note")]), (320, [self._typed, self._person]))
        return column(
            controls(*limit_controls(self), *own),
            self._follow(job, show, summary, tiles, cautions, body, details, save),
        )

    def _look_up(self, result: ScorecardResult) -> None:
        """The person typed, or else the first held-out one whom the card refuses."""
        source, dataset, final = self._state.source, self._state.dataset, result.final
        example = final.rows.dataset.frame.index[final.granted.argmin()]
        self._typed.placeholder = source.name_row(dataset, example)
        try:
            row_id = source.find_row(dataset, self._typed.value) if self._typed.value.strip() else example
        except InputError as error:
            self._person.say(str(error), "error")
        else:
            self._person.say(self._person_html(result, row_id))

    def _person_html(self, result: ScorecardResult, row_id: Hashable) -> Markup:
        card, dataset = result.model, self._state.dataset
        person = dataset.frame.loc[[row_id]]
        name, total = self._state.source.name_row(dataset, row_id), int(card.total_points(person)[0])
        answer = f"{capital(name)}: {dataset.words.outcome(total >= card.cutoff_)}."
        worded = dict(zip(card.rules_["rule"], result.rules["rule"], strict=True))
        met = result.rules[card.applies(person)[0]]
        reasons = [
            reason_text(worded[line.rule], line.points, "because" if line.applies else "that are given if")
            for line in card.reasons(person).itertuples()
        ]
        values = [
            (dataset.words.column(name), _value(dataset, name, person[name].iloc[0])) for name in card.columns_read_
        ]
        return Markup().join(
            [
                headline_html(answer, f"The total is {total}, and the cut-off {card.cutoff_}."),
                list_html("Reasons", reasons) if len(reasons) else "",
                Markup('<div class="heading">{}</div>').format("Rules that apply" if len(met) else "No rule applies"),
                table_html(_card_lines(met)[["Points", "If"]]) if len(met) else "",
                Markup('<div class="heading">Their values</div>') if values else "",
                table_html(pd.DataFrame(values, columns=["Column", "Value"])) if values else "",
            ]
        )


def _value(dataset: Dataset, name: str, value: Any) -> str:
    return "not recorded" if pd.isna(value) else dataset.spec.value_label(name, label(value)) or shown(value)


def _tiles(result: ScorecardResult) -> list[Tile]:
    final = result.final
    due = final.rows.share
    granted = figure_tile(f"Favourable answers ({due:.1%} on record)", final.estimates["Favourable answers", ""], "%")
    return [*held_out_tiles(final, result.settings, result.model.protected), granted]


def _details_html(result: ScorecardResult) -> Markup:
    ways = [
        f"A higher {result.split.train.words.column(name)} never {'lowers' if way > 0 else 'raises'} the total."
        for name, way in result.model.directions_.items()
    ]
    folds = [
        folded_html("Which way each number counts", list_html("", ways)) if ways else "",
        folded_html("Rates by group", groups_html(result.final)),
        folded_html("All figures", table_html(result.table), result.split.note),
    ]
    return Markup().join(folds)


def _card_lines(rules: pd.DataFrame) -> pd.DataFrame:
    shares = "{0.rate:.0%}\N{NO-BREAK SPACE}vs\N{NO-BREAK SPACE}{0.others_rate:.0%}"
    evidence = [shares.format(rule) + " (against)" * rule.against_evidence for rule in rules.itertuples()]
    return pd.DataFrame(
        {
            "Points": rules["points"].map("{:+d}".format),
            "If": rules["rule"],
            "Rows": rules["rows"].map("{:,}".format),
            "Evidence": evidence,
            "Proxy score": rules["proxy"].map("{:.2f}".format, na_action="ignore"),
        }
    )

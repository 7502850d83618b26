"""The Models screen: which model to use, and how any of them treats groups and alike people."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
from markupsafe import Markup

from fairlab._utils.frames import kind_of, require_column
from fairlab._utils.resources import Device
from fairlab.analysis import model_audit
from fairlab.analysis.model_audit import ModelAudit, findings_of_answers
from fairlab.analysis.model_comparison import MEASURES, RECORDED, ModelComparison
from fairlab.analysis.saved import opening_lines
from fairlab.audit.findings import Findings
from fairlab.data.dataset import Dataset
from fairlab.data.labels import capital
from fairlab.errors import InputError
from fairlab.metrics.metric import Metric
from fairlab.models.adapter import read_answers
from fairlab.models.candidates import RATES, ScorecardResult, all_own, gap_name, with_reading
from fairlab.models.evaluation import OWN, RULES, TREES, Evaluation, Fitted
from fairlab.plots.models import model_dots, models_plot
from fairlab.report import document
from fairlab.report.html import Tile, cautions_html, folded_html, headline_html, list_html, table_html, tiles_html
from fairlab.rules.parity import OBJECTIVES, points
from fairlab.rules.scorecard import reason_text
from fairlab.rules.scores import WorstGap
from fairlab.rules.settings import ModelSettings, ScoreColumn
from fairlab.stats.estimates import NOT_ENOUGH
from fairlab.ui.jobs import Job
from fairlab.ui.parts import Parts, beside, controls, done, growing_plot, heading, lead, note
from fairlab.ui.roles import columns_with, or_none, read_cutoff
from fairlab.ui.screens.labelling import values_table
from fairlab.ui.screens.metric_choice import bars_html
from fairlab.ui.screens.overview import findings_parts
from fairlab.ui.screens.rules import groups_html
from fairlab.ui.state import State
from fairlab.ui.view import cached, fold, go, result, tabs
from fairlab.ui.widgets import button, download, entry, picker, select, slider, tick

Picked = tuple[ModelComparison, Fitted]

_MOST_WORDS, _MOST_DRIVERS, _MOST_CASES = 50, 6, 6
_TWINS = {"Protected columns and their stand-ins": False, "What the chosen metric discounts": True}
_ABOUT = (
    "Evidence is the share of training rows with the favourable outcome, among those that meet the rule and among "
    "the others. The card reads no protected column, but may even out the groups through rules with a high proxy "
    "score. The tiles give held-out figures with 95% intervals."
)
_LIMITS = (0.01, 0.02, 0.03, 0.05, 0.1, 0.15, 0.2)


def screen(state: State) -> Any:
    return tabs(state, ("Models",), {"Compare": _compare, "Model audit": _model_audit, "Scorecard": _scorecard})


def _picked(state: State) -> Job:
    return state.job("Comparing the models", _pick, state.jobs["models"], state.view_state.get("model"))


def _pick(compared: ModelComparison, wanted: str | None) -> Picked:
    """The wanted model, else the recommended one, else one that is worth a look."""
    table = compared.table
    own = table.loc[table["kind"] == OWN, "model"]
    names = [wanted, compared.recommended, *own, compared.nearest, TREES, *table["model"]]
    return compared, compared.fitted(next(name for name in names if name in table["model"].tolist()))


def _own_model(state: State) -> Any:
    return fold("Add your own model", cached(_own_scores, state.own_scores), opened=state.own_scores.column is not None)


def _own_scores(state: State, scores: ScoreColumn) -> Parts:
    dataset, setting = state.dataset, partial(state.setting, "own_scores")

    def choose(name: str | None) -> None:
        wanted = None if name is None else f"Column {name}"
        state.param.update(own_scores=ScoreColumn(name), view_state=state.view_state | {"model": wanted})

    def cut(typed: str) -> None:
        edge = read_cutoff(typed)
        edge = float(dataset.frame[scores.column].median()) if isinstance(edge, str) else edge
        state.own_scores = replace(state.own_scores, cutoff=edge)

    fields = [
        select("Column of scores or predictions", or_none(columns_with(dataset)), scores.column, choose, width=230)
    ]
    kind = kind_of(dataset.frame[scores.column]) if fields[0].value is not None and dataset.has_favourable else ""
    if kind == "number":
        cutoff, sides = "" if scores.cutoff is None else f"{scores.cutoff:.12g}", ("above", "below")
        fields.append(entry("Cut-off", cutoff, cut, placeholder="none", width=110))
        fields.append(select("Favourable", {f"at or {side} it": side for side in sides}, *setting("side"), width=140))
    elif kind == "category":
        levels = dataset.frame[scores.column].value_counts().index[:_MOST_WORDS]
        fields.append(picker("Favourable answers", map(str, levels), *setting("favourable"), width=260))
    yield controls(fields)
    yield note(
        "A column of answers or probabilities needs no cut-off. While it is chosen, fairlab’s own models do not read "
        "it. To have the model itself asked about twins, pass it in a notebook: ModelsScreen(bench, models=model)."
    )


# Compare


def _compare(state: State) -> Parts:
    return controls(_limit_controls(state)), result(_picked(state), _comparison), _own_model


def _comparison(state: State, found: Picked) -> Parts:
    compared, picked = found
    yield lead(compared.reason), compared.detail, cautions_html(compared.cautions, 2)
    figure = _figure(state, compared, picked.name) if compared.table["gap"].notna().any() else None
    yield beside((560, figure), (350, lambda _: cached(_model, found, state.view_state.get("in_place_of"))))


def _figure(state: State, compared: ModelComparison, picked: str) -> Parts:
    table, settings = compared.table, compared.settings
    measure, attribute = MEASURES[settings.objective], state.dataset.words.column(compared.attribute)
    dots = model_dots(table, measure)

    def choose(index: list[int]) -> None:
        if index:  # Empty space selects nothing. Where dots overlap, the last is on top.
            state.remember(model=str(dots["model"][max(index)]))

    hv.streams.Selection1D(source=dots).add_subscriber(choose)
    yield growing_plot(models_plot(table, dots, attribute, settings, picked), 360)
    yield note(
        f"Click a model. A gap is the highest group’s rate less the lowest’s. Bars are 95% intervals on "
        f"{len(compared.split.choosing):,} held-out rows. A hollow model is no better than a constant answer. "
        f"{compared.split.train.left_out_text}"
    )
    yield _compared_table(compared)


def _compared_table(compared: ModelComparison) -> pd.DataFrame:
    """Every model but the rules, of which only the best that meets the limit, or else the nearest, is listed."""
    objective, measure = compared.settings.objective, MEASURES[compared.settings.objective]
    table = compared.table.dropna(subset=["gap", measure])
    table = table.assign(eligible=table["useful"] & table["meets_limit"])
    table = table.assign(rank=table[measure].where(table["eligible"], -table["gap"]))
    table = table.sort_values(["useful", "rank"], ascending=False)
    table = table[~(table["kind"].duplicated() & (table["kind"] == RULES))]
    verdicts = np.select(
        [table["model"] == compared.recommended, table["eligible"], table["useful"]],
        ["meets the limit: recommended", "meets the limit", "misses the limit"],
        "no better than a constant answer",
    )
    gaps = [
        f"{100 * line.gap:.1f} ({100 * line.gap_low:.1f} to {100 * line.gap_high:.1f})" for line in table.itertuples()
    ]
    shown = {
        "Model": table["model"],
        OBJECTIVES[objective].capitalize(): table[measure].map("{:.1%}".format),
        f"{gap_name(compared.settings.constraint).capitalize()}, points": gaps,
        "Verdict": verdicts,
    }
    return pd.DataFrame(shown)


def _model(state: State, found: Picked, wanted: str | None) -> Parts:
    """The picked model, and who would gain and lose by it in place of the `wanted` one."""
    (compared, picked), words = found, state.dataset.words
    table, attribute = compared.table[::-1], compared.attribute
    others = table[(table["model"] != picked.name) & (table["kind"] != RULES)]
    options = [*others["model"], RECORDED]
    preferred = [wanted, *others.loc[others["kind"] == OWN, "model"], TREES, RECORDED]
    against = next(name for name in preferred if name in options)
    yield controls(
        select("Model", table["model"], picked.name, state.choice("model")[1], width=215),
        select("In place of", options, against, state.choice("in_place_of")[1], width=150),
    )
    yield note(f"Checked on {len(picked.final.rows):,} other held-out rows, so it can differ from the plot:")
    yield tiles_html(_held_out_tiles(picked.final, compared.settings, [attribute]))
    lines = []
    for line in compared.changes(picked.name, against).query("attribute == @attribute and rows > 0").itertuples():
        net = f"{100 * (line.gain - line.lose) / line.rows:+.1f}\N{NO-BREAK SPACE}points".replace("-", "−")
        counts = (f"{count:,}" for count in (line.rows, line.gain, line.lose))
        lines.append((words.value(attribute, line.group), *counts, "none" if line.gain == line.lose else net))
    yield note("Who would gain or lose the favourable answer:")
    yield pd.DataFrame(lines, columns=[words.column(attribute), "People", "Gain", "Lose", "Net"])

    def adopt() -> Markup:
        state.thresholds = compared.thresholds[picked.name]
        return done("The Rules screen and the report now use these thresholds.")

    audit = button("See its audit", partial(go, state, "Models", "Model audit"), primary=True)
    yield controls(audit, button("Use these thresholds", adopt) if picked.kind == RULES else None)
    yield cautions_html(compared.cautions_on(picked.name), 2)
    if picked.code:
        script = "\n".join([*opening_lines(state.source, state.dataset), picked.code])
        shown = Markup("<pre>{}</pre>").format(script), download("Save the Python", "model.py", lambda: script)
        yield fold("Python that builds it", lambda _: shown)


# Model audit


def _model_audit(state: State) -> Parts:
    picked, own, (wanted, choose) = _picked(state), all_own(state.own_models, state.own_scores), state.choice("model")
    if not state.dataset.has_favourable:
        model = select("Model", list(own), wanted, choose, width=280)
    elif picked.value is not None:
        name = picked.value[1].name if picked.status == "ready" else wanted
        model = select("Model", picked.value[0].table["model"][::-1], name, choose, width=280)
    else:
        model = select("Model", [], None, choose, width=280)
    twins = select("Twins may differ in", _TWINS, *state.choice("twins"), width=290)
    inputs = state.dataset, own, wanted, twins.value, state.device, picked, state.jobs["metric"]
    job = state.job("Auditing the model", _audit, *inputs, optional=2)
    return controls(model, twins), result(job, _audited, model.value), _own_model


def _audit(
    dataset: Dataset,
    own: dict[str, Any],
    wanted: str | None,
    chosen: bool,
    device: Device,
    picked: Picked | Exception,
    metric: Metric | Exception,
) -> ModelAudit | Findings:
    """Of a column there are only the findings. For an amount nothing is fitted, so one's own model gets every row."""
    if chosen and isinstance(metric, Exception):
        raise metric
    alike = metric if chosen and isinstance(metric, Metric) else None
    if dataset.has_favourable:
        if isinstance(picked, Exception):
            raise picked
        fitted = picked[1]
        if fitted.model is None:
            return findings_of_answers(fitted.final.rows.dataset, fitted.final.granted, alike, device)
        return model_audit.audit_fitted(fitted, alike, device)
    if not own:
        raise InputError(
            "To audit a model of an amount, choose the column of its predictions under “Add your own model”."
        )
    given = own.get(str(wanted), next(iter(own.values())))
    if isinstance(given, ScoreColumn):
        name = require_column(dataset.frame, given.column)
        return findings_of_answers(dataset.without([name]), read_answers(dataset.frame[name], dataset), alike, device)
    model, reading = with_reading(given)
    return model_audit.audit_of(model, dataset, alike, device=device, **reading)


def _audited(state: State, found: ModelAudit | Findings, name: str | None) -> Parts:
    findings = found.findings if isinstance(found, ModelAudit) else found
    whom = "held-out people" if state.dataset.has_favourable else "people"
    title = heading(f"Findings on its answers for {findings.dataset.people:,} {whom}" if findings.dataset else "")
    if isinstance(found, ModelAudit):
        yield list_html("Errors", errors) if (errors := model_audit.error_lines(found)) else None
        yield list_html("What a swap changes", model_audit.swap_lines(found))
        yield cautions_html(caution for caution in found.cautions if caution not in findings.cautions)
        yield title, findings_parts(state, findings), _twins(state, found)
        report = found.html
    else:
        yield note("A column cannot be asked about swaps or twins, so only its answers are audited.")
        yield title, findings_parts(state, findings)
        report = partial(document.render, found, f"Audit of the scores in {name}")
    yield download("Save the model’s report", "model.html", lambda: report(note=state.note))


def _twins(state: State, found: ModelAudit) -> Parts:
    yield heading("Twins"), headline_html(*model_audit.search_lines(found))
    if found.worst_cases.empty:
        return
    dataset, cases = state.dataset, found.worst_cases.head(_MOST_CASES)
    labels = state.source.row_labels(dataset, pd.Index(cases["id"]))
    figure = "{:.2f}".format if dataset.has_favourable else dataset.words.amount
    moves = [f"{figure(line.score)} → {figure(line.twin_score)}" for line in cases.itertuples()]
    shown = {labels.name: list(map(str, labels)), "Their twin": cases["changes"].tolist()}
    if dataset.has_favourable:
        shown |= {"Score, 0 to 1": moves, "Answer": np.where(cases["flips"], "flips", "same")}
    else:
        shown |= {"Prediction": moves}
    shares = 100 * found.drivers.set_index("column")["share"].rename(dataset.words.column)
    drivers = bars_html(shares, "Per cent of the differences in score", _MOST_DRIVERS, ".0f")
    yield beside((560, pd.DataFrame(shown)), (360, drivers))


# The scorecard, and the limit and figures that it shares with the comparison


def _limit_controls(state: State) -> Parts:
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


def _held_out_tiles(answers: Evaluation, settings: ModelSettings, limited: Sequence[str]) -> list[Tile]:
    """A model's objective, then its gap by each attribute, the `limited` ones first."""
    objective, words = OBJECTIVES[settings.objective].capitalize(), answers.rows.dataset.words
    tiles = [_tile(objective, answers.estimates[objective, ""], "%")]
    for name in sorted(answers.rows.groups, key=lambda name: name not in limited):
        title = f"{gap_name(settings.constraint).capitalize()} by {words.column(name)}"
        gap = answers.worst_gap(name, settings.constraint)
        tiles.append(_tile(title if name in limited else f"{title}, not limited", gap, " points"))
    return tiles


def _scorecard(state: State) -> Parts:
    setting = partial(state.setting, "scorecard_settings")
    yield controls(
        _limit_controls(state),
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
    yield tiles_html([*_held_out_tiles(final, found.settings, found.model.protected), granted])
    yield cautions_html(found.cautions, most=2)
    # Until the analyst types, the person is the first held-out one whom the card refuses.
    example = state.source.name_row(state.dataset, final.rows.dataset.frame.index[final.granted.argmin()])

    def look_up(_: State) -> Parts:
        typed = entry("Look up a person", *state.choice("card_person", ""), placeholder=example, width=200)
        return typed, cached(_person, found, typed.value.strip() or example)

    card = [table_html(_card_lines(rules), rules["against_evidence"]), note(_ABOUT)] if len(rules) else []
    yield beside((640, [heading(found.instruction), *card]), (320, look_up))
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

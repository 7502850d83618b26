"""The Pairs screen: say who is comparable, and see the metric follow."""

import io
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from fairlab._utils.text import counted
from fairlab.data.dataset import Dataset
from fairlab.metrics import pair_rules
from fairlab.metrics import pairs as making
from fairlab.metrics.maps import closer_than, pair_lengths
from fairlab.metrics.metric import Metric
from fairlab.metrics.pairs import Pair, Pairs
from fairlab.metrics.registry import metric_title
from fairlab.report.html import cautions_html
from fairlab.ui.parts import Parts, beside, caution, column, controls, done, heading, inline, lead, note, with_actions
from fairlab.ui.screens import labelling
from fairlab.ui.screens.labelling import name, pair_html
from fairlab.ui.screens.metric_choice import attribute_select
from fairlab.ui.state import State
from fairlab.ui.upload import dropper
from fairlab.ui.view import cached, fold, result, tabs
from fairlab.ui.widgets import Grid, button, download, picker, select, tick

_RULES = {
    "Copies with columns swapped": "swap",
    "Rows from different groups that agree": "match",
    "The starter set": "starter",
}
_ABOUT = {
    "swap": "Each person is comparable to their copy, which takes these columns from the most alike person in another "
    "group of the first one.",
    "match": "Two people are comparable if they agree on all of these columns.",
    "starter": "Swapped copies as comparable, and people far apart as not. It is for trying things out.",
}
_ON_FILES = (
    "A CSV file with the columns a, b and comparable (yes or no), as exported. It names people by the id column, or "
    "without one by their place in the table, counted from 0: not by the lines of a file."
)


def screen(state: State) -> Parts:
    own = [pair for pair in state.pairs if not pair.generated]
    alike, generated = sum(pair.comparable for pair in own), len(state.pairs) - len(own)
    count, more = "No pairs labelled yet.", f"The metric starts from {counted(generated, 'generated pair')}."
    if own:
        count = f"{counted(len(own), 'pair')} labelled: {alike:,} comparable, {len(own) - alike:,} not."
        more = f"Another {generated:,} are generated."
    taught, adopt = labelling.taught(state), None
    title, used = metric_title(taught.name), metric_title(state.metric_settings.name)
    use = f"Every screen uses {title}, so each new pair can change the audit's finding."
    if taught != state.metric_settings:
        use = f"The audit and the other screens still use {used}{' with other settings' if used == title else ''}."
        adopt = button(f"Use {title} everywhere", partial(setattr, state, "metric_settings", taught), primary=True)
    yield with_actions([lead(count, more if generated else ""), note(use)], adopt)
    yield tabs(state, ("Pairs",), {"Label": labelling.label_view, "Add more": _add_more, "All pairs": _all_pairs})


def _add_more(state: State) -> Parts:
    picked = [row_id for row_id in state.view_state.get("picked", []) if row_id in state.dataset.frame.index]

    def mark(comparable: bool) -> Markup:
        pairs = state.pairs.add(picked[0], picked[1], comparable, origin="table")
        state.param.update(pairs=pairs, view_state=state.view_state | {"picked": []})
        return done(labelling.marked(state, picked[0], picked[1], comparable))

    hints = ["Tick two rows.", "Tick one more; you may search again first.", "", "A pair needs two rows. Untick some."]
    names = f"Picked: {', '.join(name(state, row_id) for row_id in picked[:4])}. " if picked else ""
    clear = button("Clear", lambda: state.remember(picked=[]), disabled=not picked)
    marks = controls(labelling.mark_buttons(mark, disabled=len(picked) != 2), clear)
    people = cached(labelling.each_html, picked[:4]) if len(picked) > 1 else None
    yield beside((640, cached(_people)), (300, [marks, note(names + hints[min(len(picked), 3)]), people]))
    yield fold("Make many by a rule", _by_rule)


def _people(state: State) -> Grid:
    dataset = state.dataset
    rows = dataset.frame[dataset.features].rename(columns=dataset.spec.label)
    return Grid(rows, state.source.row_labels(dataset, rows.index), search="find_people", ticks="picked", fill=360)


def _by_rule(state: State) -> Any:
    dataset, protected = state.dataset, list(state.dataset.spec.protected)
    rule, fields = select("Rule", _RULES, *state.choice("pair_rule"), width=280), []
    count = select("Pairs, at most", [20, 50, 100, 500, 2_000], *state.choice("pair_count", 50), width=110)
    if rule.value == "swap":
        swapped = state.choice("swap", (protected or dataset.features)[:1])
        fields = [picker("Columns to swap", dataset.features, *swapped, width=280), count]
    elif rule.value == "match":
        agreed = state.choice("agree_on", [name for name in dataset.features if name not in protected][:3])
        by_range = tick("Numbers agree if in the same range", *state.choice("by_range", True))
        across = attribute_select(state, "Across groups of")
        fields = [picker("Columns to agree on", dataset.frame.columns, *agreed, width=280), across, count, by_range]
    job = state.job("Making pairs", _make, dataset, rule.value, [field.value for field in fields])
    preview = result(job, _preview, job.status == "ready")
    return beside((300, [rule, fields, note(_ABOUT[rule.value])]), (480, preview))


def _make(dataset: Dataset, rule: str, options: list[Any]) -> list[Pair]:
    if rule == "swap":
        return list(Pairs(pair_rules.swapped(dataset, options[0], options[1], dataset.spec.seed)))
    return list(Pairs(pair_rules.matching(dataset, *options)) if rule == "match" else making.starter_pairs(dataset))


def _preview(state: State, made: list[Pair], current: bool) -> Parts:
    def add() -> Markup:
        # A rule never overrules a judgement that is already there.
        judged = {pair.people for pair in state.pairs}
        new = [pair for pair in made if pair.people not in judged]
        state.pairs += Pairs(new)
        repeats = f" {len(made) - len(new):,} were in the list already." if len(new) < len(made) else ""
        return done(f"Added {counted(len(new), 'pair')}.{repeats}")

    yield button(f"Add {counted(len(made), 'pair')}", add, primary=True, disabled=not current)
    yield cautions_html(making.circularity(state.dataset, made))
    if made:
        yield note("The first of them:"), pair_html(state, made[0])


def _all_pairs(state: State) -> Parts:
    fit = labelling.Lesson.of(state).jobs()[0]
    fit.follow()
    stale, listed = fit.value is not None and fit.status != "ready", set(state.pairs)
    ticked = [pair for pair in state.view_state.get("ticked_pairs", []) if pair in listed]

    def export() -> str:
        state.note_saved(state.pairs)
        return making.write_pairs(state.pairs, state.dataset)

    yield cached(_unusable, state.pairs)
    yield controls(
        button("Remove ticked", partial(labelling.remove_pairs, state, ticked), disabled=not ticked),
        button("Remove all", partial(labelling.remove_pairs, state, listed), disabled=not listed),
        labelling.put_back_button(state),
        download("Export CSV", "pairs.csv", export),
        inline(note("The distances are those of the last fit." if stale else "")),
        align="center",
    )
    table = column(
        cached(_pair_list, state.pairs, fit.value, fit.earlier), styles={"opacity": "0.45" if stale else "1"}
    )
    opened = state.view_state.get("open_pair")
    importing = heading("Import pairs"), note(_ON_FILES), dropper(partial(_import, state))
    yield beside((640, table), (300, [importing, cached(pair_html, opened) if opened in listed else None]))


def _unusable(state: State, pairs: Pairs) -> Markup:
    return cautions_html(making.usable_pairs(state.dataset, pairs)[1])


def _pair_list(state: State, listed: Pairs, metric: Metric | None, earlier: Metric | None) -> Parts:
    pairs, about = list(listed)[::-1], ""
    first, second = _labels(state, [pair.a for pair in pairs]), _labels(state, [pair.b for pair in pairs])
    columns: dict[str, Any] = {
        "With": [f"its copy, from {b}" if pair.swapped else str(b) for pair, b in zip(pairs, second, strict=True)],
        "Comparable": ["yes" if pair.comparable else "no" for pair in pairs],
    }
    if metric is not None:
        lengths = pair_lengths(metric, pairs)
        columns["Distance"] = lengths.round(2)
        if earlier is not None and earlier.name == metric.name:
            columns["Before this fit"] = pair_lengths(earlier, pairs).round(2)
        columns["Closer than (%)"] = np.floor(100 * closer_than(metric, lengths))
        about = f" Distances are those of {metric_title(metric.name)}. “Closer than” compares with random pairs."
    rows = pd.DataFrame(columns | {"Origin": [pair.origin for pair in pairs]}, pd.Index(pairs, dtype=object))
    yield Grid(rows, first, search="find_pairs", ticks="ticked_pairs", on_tap=state.choice("open_pair")[1], fill=380)
    yield note(f"Newest first. Tap a pair to see it.{about}")


def _labels(state: State, ids: list[Any]) -> pd.Index:
    """What to look each person up by. Someone who is not even in the table has only an id."""
    dataset, source = state.dataset, state.source
    places = making.positions(dataset, ids)
    labels = source.row_labels(dataset, dataset.frame.index[places])

    def not_in_use(row_id: Any) -> str:
        by_line = source.places is not None and dataset.spec.id is None and row_id in dataset.table.index
        return f"{name(state, row_id) if by_line else f'id {row_id}'}, not in use"

    known = zip(labels, ids, places >= 0, strict=True)
    return pd.Index([label if in_use else not_in_use(row_id) for label, row_id, in_use in known], name=labels.name)


def _import(state: State, file_name: str, content: bytes) -> Markup:
    pairs, problems = making.read_pairs(io.BytesIO(content), state.dataset, state.pairs)
    state.pairs += Pairs(pairs)
    state.note_saved(Pairs(pairs))
    added = f"Added {counted(len(pairs), 'pair')} from {file_name}."
    return caution(" ".join([added, *problems])) if problems else done(added)

"""The Distances screen: what did the metric change?"""

from typing import Any

import holoviews as hv
import numpy as np

from fairlab.metrics.maps import PEOPLE, Distances, GroupDistances, SampleDistances, group_distances, sample_distances
from fairlab.metrics.metric import Metric
from fairlab.metrics.pairs import Pairs
from fairlab.metrics.registry import metric_title
from fairlab.plots import metrics as plots
from fairlab.report.html import legend_html
from fairlab.stats.estimates import NOT_ENOUGH
from fairlab.ui.parts import Parts, beside, column, controls, done, heading, inline, lead, note, plot
from fairlab.ui.screens.labelling import both, each_html, mark_buttons, name
from fairlab.ui.screens.metric_choice import after_fit, attribute_select, chosen_metric, group_legend
from fairlab.ui.state import State
from fairlab.ui.view import cached, fold, result
from fairlab.ui.widgets import select

# Three maps share the width, and leave room for what is beneath them.
_NEARLY_SQUARE = "clamp(200px, min(28vw - 100px, 100vh - 510px), 560px)"


def screen(state: State) -> Parts:
    attribute, fit = attribute_select(state), state.jobs["metric"]
    size = select("People shown", [50, 100, 200, PEOPLE], *state.choice("map_size", 100), width=100)
    order = select("Order by", ["group", "cluster"], *state.choice("map_order"), width=95)
    job = state.job("Measuring distances", _measure, fit, attribute.value, size.value, order.value)
    yield column(result(job, _lead, with_status=False), min_height=38)
    yield chosen_metric(state, attribute, size, order), after_fit(state, job, _maps)
    whole = state.job("Comparing groups", _between_groups, fit, attribute.value)
    yield fold("Distances between whole groups", after_fit(state, whole, _whole_groups))


def _measure(metric: Metric, attribute: str, size: int, order: str) -> tuple[SampleDistances, str]:
    return sample_distances(metric, attribute, size, order), order


def _lead(state: State, measured: tuple[SampleDistances, str]) -> str:
    found = measured[0]
    title, attribute = metric_title(found.metric.name), state.dataset.words.column(str(found.groups.name))
    if np.isnan([found.plain.margin, found.fair.margin]).any():
        return lead(f"This sample of {len(found.groups):,} has {NOT_ENOUGH} to compare distances by {attribute}.")
    return lead(
        f"Under {title}, pairs that differ in {attribute} are {_farther(found.fair)} than other pairs.",
        f"By plain distance: {_farther(found.plain)}.",
    )


def _farther(side: Distances) -> str:
    if abs(side.excess) > side.margin:
        return f"{abs(side.excess):.1%} {'closer' if side.excess < 0 else 'farther apart'}"
    return f"not clearly farther apart ({_figure(side)})"


def _figure(side: Distances) -> str:
    return f"{side.excess:+z.1%} ± {100 * side.margin:.1f}".replace("-", "−")


def _maps(state: State, measured: tuple[SampleDistances, str]) -> Parts:
    (found, order), words = measured, state.dataset.words
    # People keep their places through a refit, and through a change of metric unless ordered by its clusters.
    arranged = found.groups.name, len(found.shown), found.metric.settings if order == "cluster" else None
    shown, cell = state.memo(_maps.__name__, arranged, lambda: (found.shown, []))
    groups, title = found.groups.iloc[shown], metric_title(found.metric.name)
    plain, fair = (side.closeness[np.ix_(shown, shown)] for side in (found.plain, found.fair))
    ring = hv.streams.Pipe(data=(*cell, len(shown)) if cell else None)

    def tap(x: float, y: float) -> None:
        if tapped := plots.cell_at(x, y, len(shown)):
            cell[:] = tapped
            ring.send((*cell, len(shown)))
            state.notify()

    def drawn(cells: hv.Overlay) -> Any:
        return plot(plots.with_mark(cells, ring, tap), 270, tall=_NEARLY_SQUARE)

    change = note(f"None: {title} puts these pairs in the same order as plain distance does. Choose another metric.")
    if np.abs(fair - plain).max() >= 1:
        change = drawn(plots.change_map(fair - plain, groups, words))
    yield beside(
        (160, [heading("Plain distance"), drawn(plots.closeness_map(plain, groups, words))]),
        (160, [heading(title), drawn(plots.closeness_map(fair, groups, words))]),
        (160, [heading("Change in percentile"), change]),
    )
    about = f"A cell is two people, coloured by their percentile among all pairs of {len(found.groups):,} people."
    yield controls(inline(group_legend(state.dataset, groups)), inline(note(f"{about} Plain counts every column.")))
    yield beside((420, _spread(state, found)), (420, lambda _: cached(_tapped, found, list(shown[cell]), state.pairs)))


def _spread(state: State, found: SampleDistances) -> Parts:
    if np.isnan(found.plain.excess):
        return
    attribute, sides = state.dataset.words.column(str(found.groups.name)), {}
    for title, side in {"Plain distance": found.plain, metric_title(found.metric.name): found.fair}.items():
        sides[title if np.isnan(side.margin) else f"{title}: {_figure(side)} between groups"] = side
    legend = legend_html({f"same {attribute}": plots.WITHIN, f"different {attribute}": plots.ACROSS})
    yield controls(inline(heading("Within and between groups")), inline(legend))
    yield plot(plots.distance_ridges(sides), 200)


def _tapped(state: State, found: SampleDistances, places: list[int], pairs: Pairs) -> Parts:
    """The two people at these places in the sample, to see and to mark."""
    ids = found.groups.index[places].tolist()
    if len(set(ids)) < 2:
        hint = f"Both are {name(state, ids[0])}." if ids else "Tap a cell to see and mark them."
        yield heading("Two people"), note(hint)
        return

    def apart(side: Distances) -> str:
        return f"{side.lengths[*places]:.2f} apart, closer than {int(side.closeness[*places])}% of pairs"

    def mark(comparable: bool) -> None:
        state.pairs = state.pairs.add(ids[0], ids[1], comparable, origin="heatmap")

    labels = [pair.comparable for pair in pairs if pair.people == frozenset(map(str, ids))]
    label = done(f"Marked {'' if labels[0] else 'not '}comparable" if labels else "")
    yield heading(f"Tapped: {both(state, *ids)}")
    yield f"{metric_title(found.metric.name)}: {apart(found.fair)}. Plain: {apart(found.plain)}."
    yield controls(mark_buttons(mark), inline(label)), each_html(state, ids)


def _between_groups(metric: Metric, attribute: str) -> tuple[GroupDistances, str]:
    return group_distances(metric, attribute), attribute


def _whole_groups(state: State, measured: tuple[GroupDistances, str]) -> Parts:
    return note(measured[0].note), column(plot(plots.group_matrix(*measured, state.dataset.words), 360), max_width=900)

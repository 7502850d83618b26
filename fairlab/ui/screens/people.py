"""How people are named, shown and marked, wherever a pair can be judged."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from itertools import islice

import numpy as np
import pandas as pd
import panel as pn
from markupsafe import Markup
from numpy.typing import NDArray

from fairlab.data.binning import MISSING
from fairlab.metrics.pairs import Pair, pair_rows, require_positions
from fairlab.report.html import cell_text, folded_html, table_html
from fairlab.ui.state import State
from fairlab.ui.widgets import button

# Any more columns than this in which the people agree are folded away.
_MOST_SHARED = 20


def name(state: State, row_id: Hashable) -> str:
    return state.source.name_row(state.dataset, row_id)


def both(state: State, a: Hashable, b: Hashable) -> str:
    return f"{name(state, a)} and {name(state, b)}"


def marked(state: State, a: Hashable, b: Hashable, comparable: bool) -> str:
    return f"Marked {'' if comparable else 'not '}comparable: {both(state, a, b)}."


def mark_buttons(mark: Callable[[bool], None]) -> list[pn.widgets.Button]:
    return [button("Mark comparable", partial(mark, True)), button("Mark not comparable", partial(mark, False))]


def cells(people: pd.DataFrame) -> NDArray[np.object_]:
    """The values as they are shown."""
    return np.vectorize(lambda value: cell_text(value) or MISSING, otypes=[object])(people.to_numpy(dtype=object))


def differences_html(columns: Sequence[str], people: NDArray[np.object_], headings: list[str]) -> Markup:
    """People (rows of `cells`) side by side in the columns in which they differ, and then what they share."""
    lines, differ = np.vstack([np.array(columns, dtype=object), people]).T, (people != people[0]).any(axis=0)
    heading = "They differ in" if differ.any() else "They differ in nothing"
    table = table_html(pd.DataFrame(lines[differ], columns=[heading, *headings], dtype=object))
    shared = [Markup("{} <b>{}</b>").format(*line[:2]) for line in lines[~differ]]
    listed = Markup(" · ").join(shared)
    if len(shared) > _MOST_SHARED:
        return table + folded_html(f"They agree in {len(shared)} other columns", listed)
    return table + Markup('<div class="note">They share: {}</div>').format(listed) * bool(shared)


def each_html(state: State, sets: Sequence[Sequence[Hashable]]) -> list[Markup]:
    """Each set of people side by side. Their outcomes stay hidden: a judgement that saw them would be circular."""
    dataset = state.dataset
    people = dataset.frame.iloc[require_positions(dataset, [row_id for ids in sets for row_id in ids])]
    parts = np.split(cells(people[dataset.features]), np.cumsum([len(ids) for ids in sets[:-1]], dtype=int))
    names = (name(state, row_id) for row_id in people.index)
    return [differences_html(dataset.features, part, list(islice(names, len(part)))) for part in parts]


def rows_html(state: State, ids: Sequence[Hashable]) -> Markup:
    return each_html(state, [ids])[0]


def pair_html(state: State, pair: Pair) -> Markup:
    """As `rows_html`, also for a person and their copy."""
    if not pair.swapped:
        return rows_html(state, [pair.a, pair.b])
    features = state.dataset.features
    people = cells(pd.concat(pair_rows(state.dataset, [pair]))[features])
    return differences_html(features, people, [name(state, pair.a), "their copy"])

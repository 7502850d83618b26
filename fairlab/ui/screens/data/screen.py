"""The Data screen: whether the file was read right, what to beware of, and corrections to it."""

from collections import Counter
from typing import Any

import pandas as pd

from fairlab._utils.frames import counted, kind_of
from fairlab.data.dataset import Dataset
from fairlab.data.examples import EXAMPLES
from fairlab.data.rows import people_among
from fairlab.data.words import means_unknown
from fairlab.report.html import Tile, cautions_html, headline_html, tiles_html
from fairlab.ui.grid import Grid
from fairlab.ui.screen import Screen
from fairlab.ui.screens.data.columns import ColumnsView
from fairlab.ui.screens.data.reading import ReadingView
from fairlab.ui.sidebar import WithSidebar
from fairlab.ui.view import View
from fairlab.ui.widgets import Text, column

_MOST_DOUBTS = 3
_MOST_LEVELS_READ = 1_000
_NO_DOUBT = "Reading the file raised no doubt. Whatever was tidied is listed under Reading."
_OF_READING = ("type", "spelling")  # the kinds of caution that say a column may have been misread


class DataScreen(Screen, WithSidebar):
    """Load a table, see how it was read, and give its columns their roles.

    Parameters
    ----------
    table : pandas.DataFrame or screen, optional
        By default Adult. Another screen or a workbench shares its data, settings and results.
    spec : Spec, optional
        By default the roles are guessed.
    pairs : Pairs, optional

    Examples
    --------
    >>> import fairlab
    >>> from fairlab.ui import DataScreen
    >>> DataScreen(*fairlab.load_example("german")).spec.outcome
    'credit'
    """

    def _main(self) -> Any:
        view = DataView(self._state)
        self._open_children.append(view)
        return view._layout


class DataView(View):
    _title = "Data"

    def _build(self) -> Any:
        state, lead = self._state, Text(kind="lead")
        views = [_Rows(state), ColumnsView(state), _Cautions(state), ReadingView(state)]
        tabs = self._tabs(*views)

        def introduce() -> None:
            rows, columns = state.dataset.table.shape
            size = f"{state.source.name}: {counted(rows, 'row')} and {counted(columns, 'column')}."
            lead.say(headline_html(size, _summary(state.dataset)))

        def follow_the_file() -> None:
            if state.unread is not None and state.loading.status == "failed":
                tabs.active = len(views) - 1

        self._watch(introduce, state.param.dataset, state.param.source)
        self._watch(follow_the_file, state.loading.param.status)
        return column(lead, tabs)


def _summary(dataset: Dataset) -> str:
    if dataset.has_favourable:
        favoured = people_among(dataset.favourable, dataset.design.counts)
        whole = f"{dataset.people:,} people" if dataset.spec.count else counted(len(dataset), "row")
        share = f"{favoured / dataset.people:.1%}{' unweighted' if dataset.spec.weight else ''}"
        outcome = f"{favoured:,} of {whole} ({share}) have the favourable outcome, {dataset.outcome_text}."
    else:
        outcome = f"The outcome is an amount, {dataset.outcome_text}."
    protected = ", ".join(dataset.spec.protected)
    return f"{outcome} {f'Protected: {protected}.' if protected else 'Choose the protected attributes in the sidebar.'}"


def _tiles(dataset: Dataset) -> list[Tile]:
    frame, left_out = dataset.frame, len(dataset.table) - len(dataset)
    kinds, missing = Counter(kind_of(values) for _, values in frame.items()), len(frame) - frame.count()
    notes = [f"most in {missing.idxmax()}"] if missing.any() else []
    if unknown := _written_as_unknown(frame):
        notes.append(f"{unknown.total():,} filled cells say unknown, such as {unknown.most_common(1)[0][0]!r}")
    return [
        Tile("Rows analysed", f"{len(dataset):,}", f"{left_out:,} left out" if left_out else "none left out"),
        Tile("Number columns", f"{kinds['number']:,}"),
        Tile("Category columns", f"{kinds['category']:,}"),
        Tile("Date columns", f"{kinds['date']:,}"),
        Tile("Missing cells", f"{missing.sum():,}", "; ".join(notes)),
    ]


def _written_as_unknown(frame: pd.DataFrame) -> Counter[str]:
    """The cells by each level that says that nothing was recorded. They stay levels, so they are not missing."""
    cells = Counter[str]()
    for _, values in frame.select_dtypes("category").items():
        common = values.value_counts().head(_MOST_LEVELS_READ)
        cells += Counter({level: rows for level, rows in common.items() if means_unknown(level)})
    return cells


def _doubts(dataset: Dataset) -> list[str]:
    return [caution for caution in dataset.cautions if caution.kind in _OF_READING]


class _Rows(View):
    _title = "Rows"

    def _build(self) -> Any:
        state = self._state
        tiles, doubts, account = Text(), Text(), Text(kind="note")
        grid = Grid(page_size=12)

        def show() -> None:
            dataset, source = state.dataset, state.source
            tiles.say(tiles_html(_tiles(dataset)))
            kinds = [kind_of(values) for _, values in dataset.frame.items()]
            grid.show(dataset.frame, source.row_labels(dataset, dataset.frame.index), subtitles=kinds)
            account.say(dataset.account_text + (f" {EXAMPLES[source.name]}." if source.kind == "example" else ""))

        def warn(found: list[str]) -> None:
            found = [*state.source.cautions, *found]
            # A guess at a column's type has its own notice.
            sure = state.source.kind == "file" and not any(setting == "type" for setting, _ in state.guessed)
            doubts.say(cautions_html(found, most=_MOST_DOUBTS) if found else _NO_DOUBT if sure else "")

        self._watch(show, state.param.dataset, state.param.source)
        checking = state.job("Checking the columns", _doubts, state.param.dataset)
        return column(tiles, self._follow(checking, warn, doubts), grid, account)


class _Cautions(View):
    _title = "Cautions"

    def _build(self) -> Any:
        state, text = self._state, Text()

        def show(found: list[str]) -> None:
            cautions = [*found, *state.source.cautions]
            text.say(cautions_html(cautions) if cautions else "The checks of the columns found nothing to beware of.")

        checking = state.job("Checking the columns", lambda dataset: dataset.cautions, state.param.dataset)
        return self._follow(checking, show, text)

"""A part of the page, which is built when first shown, and the screens that are made of such parts."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import pandas as pd
import panel as pn

from fairlab._utils.frames import in_pandas
from fairlab._utils.runner import load_libraries
from fairlab.analysis.analysis import Analysis
from fairlab.analysis.pipeline import STEPS, Pipeline
from fairlab.audit.comparison import Comparison
from fairlab.audit.findings import Findings
from fairlab.data.spec import Spec
from fairlab.errors import InputError, describe
from fairlab.metrics.metric import Metric
from fairlab.metrics.pairs import Pairs
from fairlab.report.html import unexplained
from fairlab.rules.daar import DAAR
from fairlab.rules.scorecard import Scorecard
from fairlab.ui.jobs import Job
from fairlab.ui.notebook import as_ipywidget, in_notebook, when_connected
from fairlab.ui.state import State, from_example, from_frame
from fairlab.ui.widgets import ROOT_CSS, Text, button, column, folded, row, themed


class View(pn.viewable.Viewer):
    """Subclasses set `_title` and write `_build`. They read `_state` and hold no analysis of their own."""

    _title: ClassVar[str] = ""

    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state
        self._path: tuple[str, ...] = (self._title,) if self._title else ()
        with themed():
            self._notice, self._layout = Text(), column()
        self._content: Any = None
        self._active = self._quiet = False
        self._pending: dict[Callable[[], None], None] = {}
        self._on_open: list[Callable[[], None]] = []
        self._open_children: list[View] = []

    def _build(self) -> Any:
        raise NotImplementedError

    def __panel__(self) -> pn.Column:
        self._layout.stylesheets = [ROOT_CSS]
        self._set_active(True)
        return when_connected(self._layout) if in_notebook() else self._layout

    @contextmanager
    def _drawing(self) -> Iterator[None]:
        with themed(), unexplained(self._state.own_terms):
            yield

    def _set_active(self, active: bool) -> None:
        self._active = active
        if active and self._content is None:
            self._state.param.watch(self._table_changed, ["source", "dataset"])
            with self._drawing():
                self._content = self._build()
        self._catch_up()
        # Shown only now, so that the browser lays the view out once, and never as it was for another table.
        if active and not self._layout.objects:
            self._layout.objects = [self._notice, self._content]

    def _table_changed(self, *events: Any) -> None:
        if any(event.name == "source" for event in events):
            self._notice.say("")
        if not self._active:
            self._layout.objects = []

    def _catch_up(self) -> None:
        active = self._active
        with pn.io.hold():
            while active and self._pending:
                self._guarded(next(iter(self._pending)), redraw=True)()
            for callback in self._on_open if active else []:
                callback()
            for child in list(self._open_children):
                child._set_active(active)

    def _guarded(self, action: Callable[..., None], redraw: bool = False) -> Callable[..., None]:
        """`action`, with any failure shown at the top of this view."""

        def run(*arguments: Any, **keywords: Any) -> None:
            self._pending.pop(action, None)
            if not redraw:
                self._notice.say("")
            try:
                with self._drawing():
                    action(*arguments, **keywords)
            except (KeyboardInterrupt, SystemExit):
                raise
            except BaseException as error:  # a panic in a Rust library is no Exception
                self._notice.say(describe(error), "error")

        return run

    def _watch(self, redraw: Callable[[], None], *parameters: Any) -> None:
        """Call `redraw()` when first shown and after a parameter changes; while hidden, once on return.

        Widgets that `redraw` sets do not fire their `_on_change` actions.
        """

        def quietly() -> None:
            with self._quietly():
                redraw()

        def changed(*_: Any) -> None:
            self._pending[quietly] = None
            if self._active:
                with pn.io.hold():
                    self._guarded(quietly, redraw=True)()

        self._pending[quietly] = None
        for owner in {id(parameter.owner): parameter.owner for parameter in parameters}.values():
            owner.param.watch(changed, [parameter.name for parameter in parameters if parameter.owner is owner])

    @contextmanager
    def _quietly(self) -> Iterator[None]:
        before, self._quiet = self._quiet, True
        try:
            yield
        finally:
            self._quiet = before

    def _on_change(self, action: Callable[[], None], *widgets: Any, name: str = "value") -> None:
        """Call `action()`, guarded, when the analyst changes one of the widgets."""
        for widget in widgets:
            widget.param.watch(lambda _: None if self._quiet else self._guarded(action)(), name)

    def _follow(
        self, job: Job, show: Callable[[Any], None], *content: Any, auto: bool = True, status: bool = True
    ) -> pn.Column:
        """`content` under the job's progress, error or "outdated" line; `show(value)` fills it in.

        The job is requested whenever this view opens and, with `auto`, whenever its inputs change meanwhile.
        Pass `status=False` where the line for the same job already shows further up.
        """
        body = column(*content)
        line, loading = Status(job), self._state.loading

        def refresh() -> None:
            if job.status == "outdated":
                job.request()

        drawn = False

        def draw() -> None:
            # If `show` fails, the body still holds the last result, which may be another table's.
            nonlocal drawn
            drawn = False
            if job.value is not None:
                show(job.value)
                drawn = True

        def report() -> None:
            if auto:
                refresh()
            line.update()
            current = job.status in ("started", "ready") and loading.status != "running"
            body.param.update(visible=drawn and job.value is not None, styles={"opacity": "1" if current else "0.45"})

        self._watch(draw, job.param.value)
        self._watch(report, job.param.status, job.param.report, job.param.value, loading.param.status)
        self._on_open.append(refresh)
        return column(line.layout, body) if status else body

    def _attribute_select(self, label: str) -> pn.widgets.Select:
        """A choice of protected attribute that follows the data. Without any, it offers the outcome."""
        select = pn.widgets.Select(label=label, width=170)

        def offer(*_: Any) -> None:
            spec = self._state.dataset.spec
            options = list(spec.protected) or [spec.outcome]
            select.param.update(options=options, value=select.value if select.value in options else options[0])

        offer()
        self._state.param.watch(offer, "dataset")
        return select

    def _kept(self, key: str, widget: Any) -> Any:
        """`widget`, whose value now outlasts a reload of the page."""
        if key in self._state.view_state:
            value, options = self._state.view_state[key], getattr(widget, "values", None)
            if options is None or value in options:
                widget.value = value
        widget.param.watch(lambda event: self._state.remember(**{key: event.new}), "value")
        return widget

    def _go(self, *titles: str) -> None:
        """Open a screen, and then the tabs inside it, by their titles."""
        self._state.tabs = self._state.tabs | {titles[:depth]: title for depth, title in enumerate(titles)}

    def _link(self, label: str, *titles: str, before: Callable[[], None] | None = None, **params: Any) -> Any:
        """A button that calls `before()` and opens another screen. A screen on its own does not show it."""

        def follow() -> None:
            if before is not None:
                before()
            self._go(*titles)

        return button(label, self._guarded(follow), visible=self._state.has_workbench, **params)

    def _folded(self, view: "View") -> pn.Column:
        """`view` in a fold under its title. It is built, and does its work, only while that is open."""
        fold = folded(view._title, view._layout)

        def switch(event: Any) -> None:
            (self._open_children.append if event.new else self._open_children.remove)(view)
            view._set_active(event.new and self._active)

        fold[1].param.watch(switch, "visible")
        return fold

    def _tabs(self, *views: "View", size: int = 13) -> pn.Tabs:
        """Views of which one shows at a time. The state says which, so that any screen can open any other."""
        state, titles = self._state, [view._title for view in views]
        for view in views:
            view._path = (*self._path, view._title) if view._title else self._path

        def wanted(otherwise: int) -> int:
            title = state.tabs.get(self._path)
            return titles.index(title) if title in titles else otherwise

        def switch(event: Any) -> None:
            if titles[event.new]:
                state.tabs = state.tabs | {self._path: titles[event.new]}
            views[event.old]._set_active(False)
            self._open_children[self._open_children.index(views[event.old])] = views[event.new]
            views[event.new]._set_active(self._active)

        look = {"sizing_mode": "stretch_width", "styles": {"--tab-size": f"{size}px"}}
        tabs = pn.Tabs(*((view._title, view._layout) for view in views), dynamic=True, active=wanted(0), **look)
        self._open_children.append(views[tabs.active])
        tabs.param.watch(switch, "active")
        state.param.watch(lambda _: setattr(tabs, "active", wanted(tabs.active)), "tabs")
        return tabs


class Status:
    """The line above a result: progress with a way to cancel, an error, or a note that it is outdated."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._text = Text(align="center")
        self._bar = pn.indicators.Progress(
            max=100, width=180, align="center", margin=(0, 10), bar_color="info", visible=False
        )
        self._cancel = button("Cancel", job.cancel, visible=self._bar.param.visible)
        self._again = button("Update", job.request, visible=False)
        self.layout = row(self._bar, self._cancel, self._again, self._text)

    def update(self) -> None:
        job = self._job
        label, share = job.report
        # With no result to look at, progress shows from the start: a busy server may take seconds to report any.
        status = "running" if job.status == "started" and job.value is None else job.status
        text, kind = {
            "outdated": ("The settings have changed, so this result is outdated.", "caution"),
            "running": (f"{label}…", "note"),
            "stopped": ("Cancelled." + ("" if job.value is None else " The result below is outdated."), "caution"),
            "failed": (job.error, "error"),
        }.get(status, ("", "note"))
        self._text.say(text, kind)
        self._bar.param.update(visible=status == "running", value=-1 if share is None else round(100 * share))
        self._again.visible = job.status in ("outdated", "stopped")


class Screen(View):
    """Shows `table` with the roles in `spec`; without a spec the roles are guessed, and without a table it shows Adult.

    Pass another screen or a workbench in place of the table to share its data, settings and results.
    Each result below follows the current settings, and is computed when first read.
    """

    def __init__(
        self,
        table: "pd.DataFrame | Screen | State | None" = None,
        spec: Spec | None = None,
        *,
        pairs: Pairs | None = None,
    ) -> None:
        table = in_pandas(table)
        if spec is not None and not isinstance(table, pd.DataFrame):
            raise InputError("A spec goes with a DataFrame. Read a file with fairlab.read_table first.")
        load_libraries(STEPS.values())
        if isinstance(table, Screen):
            state = table._state
        elif isinstance(table, State):
            state = table
        else:
            state = State(**(from_example("adult") if table is None else from_frame(table, spec)))
        if pairs is not None:
            state.pairs = pairs
        super().__init__(state)

    @property
    def table(self) -> pd.DataFrame:
        """The table as it was loaded."""
        return self._state.dataset.table

    @property
    def spec(self) -> Spec:
        """The roles of the columns."""
        return self._state.dataset.spec

    @property
    def pairs(self) -> Pairs:
        """The pairs marked so far."""
        return self._state.pairs

    @property
    def metric(self) -> Metric:
        """The fitted metric."""
        return self._state.jobs["metric"].result()

    @property
    def model(self) -> DAAR:
        """The rule classifier at the current thresholds."""
        return self._state.jobs["rules"].result().model

    @property
    def scorecard(self) -> Scorecard:
        """The fitted scorecard."""
        return self._state.jobs["scorecard"].result().model

    @property
    def tradeoff(self) -> pd.DataFrame:
        """The points of the trade-off curve, with their intervals."""
        return self._state.jobs["study"].result().tradeoff()

    @property
    def findings(self) -> Findings:
        """What `findings` gives."""
        return self._state.jobs["findings"].result()

    @property
    def rates(self) -> pd.DataFrame:
        """What `group_rates` gives."""
        return self._state.jobs["rates"].result()

    @property
    def comparison(self) -> Comparison:
        """What `compare_cases` gives."""
        return self._state.jobs["comparison"].result()

    @property
    def analysis(self) -> Analysis:
        """The current choices, to report or to save."""
        state = self._state
        return Analysis._of(Pipeline(state.source, state.dataset, state.choices, state.device, guessed=state.guessed))

    def to_ipywidget(self) -> Any:
        """This screen as an ipywidget, to place in an ipywidgets layout."""
        return as_ipywidget(self.__panel__())

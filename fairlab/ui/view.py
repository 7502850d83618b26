"""The page that keeps components in step with a function of the state, and the parts that depend on the state."""

import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from typing import Any

import panel as pn
from bokeh.util.warnings import BokehUserWarning
from markupsafe import Markup
from panel.io import document

from fairlab.errors import describe
from fairlab.report.html import COLOURS, terms_in, unexplained
from fairlab.ui.jobs import Job, same
from fairlab.ui.notebook import in_notebook, when_connected
from fairlab.ui.parts import Action, Part, Parts, caution, column, css, error, flat, note, row, text, themed
from fairlab.ui.state import State
from fairlab.ui.widgets import button

# Called with the state, and then with any arguments.
View = Callable[..., Any]

_STICKY = {"position": "sticky", "top": "0", "z-index": "5"}


@dataclass(eq=False)
class _Drawn:
    """A component on the page, the part that it shows, and those inside it by their identity."""

    part: Part
    component: Any = None
    inside: dict[Hashable, "_Drawn"] = field(default_factory=dict)


class Page(pn.viewable.Viewer):
    """Shows `view(state)`, which it calls again after every change of the state and all news of a job.

    So a view must be quick, and leave slow parts to `cached` or `result`. Only what differs is sent to the browser:
    a control that stays keeps the keyboard's focus, and takes a click that is under way. The browser does attach
    anew all that follows a new part in its layout, so a part that often comes and goes has a column to itself.
    """

    def __init__(self, state: State, view: View) -> None:
        super().__init__()
        self._state, self._view = state, view
        self._root = _Drawn(column(), pn.Column(sizing_mode="stretch_width", stylesheets=[COLOURS + css("root")]))
        self._notice = Markup()
        self._active = self._drawing = self._stale = False
        state.listeners.append(self._redraw)

    def __panel__(self) -> pn.Column:
        self._set_active(True)
        return when_connected(self._root.component) if in_notebook() else self._root.component

    def _set_active(self, active: bool) -> None:
        """A page draws nothing, and so starts no job, until it is active."""
        self._active = active
        self._redraw()

    def _redraw(self) -> None:
        self._stale = True
        if self._drawing or not self._active:
            return
        state, self._drawing = self._state, True
        try:
            with themed(), unexplained(state.memo(terms_in, (), lambda: terms_in(state.dataset.frame))), pn.io.hold():
                while self._stale:  # A view asks for jobs, and some of them answer at once.
                    self._stale = False
                    content = _resolved(state, column(self._view))
                notice = text(self._notice) if self._notice else None
                self._update(self._root, column(column(notice, styles=_STICKY), content))
        finally:
            self._drawing = False

    def _update(self, drawn: _Drawn, part: Part) -> None:
        """A failure, such as a plot that cannot be rendered, takes the place of the nearest column's content."""
        try:
            self._show(drawn, part)
        except Exception as failure:
            if not isinstance(drawn.component, pn.Column):
                raise
            self._show(drawn, replace(part, children=[text(error(describe(failure)))]))

    def _show(self, drawn: _Drawn, part: Part) -> None:
        """Make `drawn` show `part`, with the components that it already has where they still fit."""
        before, drawn.part, drawn.inside, seen = drawn.inside, part, {}, Counter[Hashable]()
        for child in part.children:
            kind = child.make, child.key, *child.params
            seen[kind] += 1
            drawn.inside[kind, seen[kind]] = inner = before.get((kind, seen[kind])) or _Drawn(child)
            self._update(inner, child)
        children = [inner.component for inner in drawn.inside.values()]
        if drawn.component is None:
            return self._make(drawn, children)
        wanted = part.params | ({"objects": children} if hasattr(drawn.component, "objects") else {})
        if self._state.loading.busy and "value" in part.actions:  # A control keeps the value that is being applied.
            del wanted["value"]
        for _ in range(2):  # One parameter can reset another, as a table's rows do its selection.
            if changes := {name: new for name, new in wanted.items() if not same(getattr(drawn.component, name), new)}:
                drawn.component.param.update(changes)
            wanted = wanted if changes else {}
        return None

    def _make(self, drawn: _Drawn, children: list[Any]) -> None:
        part = drawn.part
        handed = {name: partial(self._act, drawn, name) for name in part.actions if name.startswith("on_")}
        drawn.component = part.make(*children, **part.params, **handed)
        for name in part.actions.keys() - handed.keys():
            drawn.component.param.watch(lambda event: self._act(drawn, event.name, event.new), name)

    def _act(self, drawn: _Drawn, name: str, *arguments: Any) -> None:
        """Do what the analyst asked. What the action says, or why it failed, shows until the next one."""
        if self._drawing:  # The page itself has set the control.
            return
        self._notice = Markup()
        try:
            if isinstance(said := drawn.part.actions[name](*arguments), Markup):
                self._notice = said
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as failure:  # a panic in a Rust library is no Exception
            self._notice = error(describe(failure))
        self._redraw()


def _parts_of(state: State, view: View, *arguments: Any) -> list[Any]:
    try:
        return flat(view(state, *arguments))
    except Exception as failure:
        return [error(describe(failure))]


def _called(state: State, parts: Parts) -> Parts:
    for part in parts:
        yield from _called(state, _parts_of(state, part)) if callable(part) else [part]


def _resolved(state: State, layout: Part) -> Part:
    """The layout with nothing but `Part`s in it: views are called, and each run of text becomes one pane."""
    children: list[Part] = []
    for is_text, run in groupby(_called(state, layout.children), lambda part: isinstance(part, str)):
        if is_text:
            # Named by what it follows, so that it keeps its pane when other text comes or goes.
            after = (children[-1].make, children[-1].key) if children else None
            children.append(text(Markup("".join(f'<div class="part">{one}</div>' for one in run)), key=after))
        else:
            children += [_resolved(state, part) if part.children else part for part in run]
    return replace(layout, children=children)


def live(view: View, *arguments: Any) -> View:
    """`view(state, *arguments)`, described afresh at each redraw, also where it stands inside a `cached` view."""
    return lambda state: view(state, *arguments)


def cached(view: View, *arguments: Any) -> View:
    """`view(state, *arguments)`, described again only for other arguments or another dataset.

    Whatever else the view reads of the state must be among its arguments.
    """
    return lambda state: state.memo(view, arguments, partial(_parts_of, state, view, *arguments))


def result(job: Job, view: View, *arguments: Any, with_status: bool = True) -> View:
    """`cached(view, job.value, *arguments)` under the job's `status`, dimmed while it is outdated.

    Pass `with_status=False` where the status of the same work shows further up.
    """

    def parts(state: State) -> Part:
        line = status(job)
        current = job.status in ("started", "ready") and state.loading.status != "running"
        shown = None if job.value is None else cached(view, job.value, *arguments)
        body = column(shown, styles={"opacity": "1" if current else "0.45"})
        return column(column(line if with_status else None), body, key=view)

    return parts


def status(job: Job) -> Part | None:
    """The job's progress with a way to cancel it, or why it has no result. An outdated job is started."""
    job.follow()
    # With no result to look at, progress shows from the start: a busy server may take seconds to report any.
    if job.status == "running" or (job.busy and job.value is None):
        label, share = job.report
        look = {"max": 100, "width": 180, "align": "center", "margin": (0, 10), "bar_color": "info"}
        bar = Part(pn.indicators.Progress, {"value": -1 if share is None else round(100 * share), **look})
        return row(bar, button("Cancel", job.cancel), text(note(f"{label}…"), align="center"))
    if job.status == "stopped":
        said = "Cancelled." if job.value is None else "Cancelled. The result below is outdated."
        return row(button("Update", job.request), caution(said))
    return text(error(job.error)) if job.status == "failed" else None


def fold(title: str, view: View, opened: bool = False) -> View:
    """A title that a click unfolds. `view` is called, and its jobs run, only while it is open."""

    def parts(state: State) -> Parts:
        is_open, switch = state.choice(title, opened)
        classes = ["quiet", "fold", "opened"] if is_open else ["quiet", "fold"]
        toggle = button(title, lambda: switch(not is_open), css_classes=classes, margin=(2, 10))
        yield column(toggle, view if is_open else None, key=title)

    return parts


def tabs(state: State, path: tuple[str, ...], views: Mapping[str, View], first: int = 0) -> Part:
    """Views by title, of which one is called. `path` has the titles of the tabs that lead to these."""
    titles, wanted = list(views), state.tabs.get(path)

    def switch(place: int) -> None:
        state.tabs = state.tabs | {path: titles[place]}

    active = titles.index(wanted) if wanted in titles else first
    panels = [column(views[title] if title == titles[active] else None, key=title, name=title) for title in titles]
    look = {"dynamic": True, "sizing_mode": "stretch_width", "styles": {"--tab-size": "13px" if path else "15px"}}
    return Part(pn.Tabs, {"active": active, **look}, {"active": switch}, path, panels)


def go(state: State, *titles: str, **choices: Any) -> None:
    """Open a screen, and the tabs inside it, with these entries of `view_state`."""
    opened = {titles[:depth]: title for depth, title in enumerate(titles)}
    state.param.update(tabs=state.tabs | opened, view_state=state.view_state | choices)


def link(state: State, label: str, *titles: str, **choices: Any) -> Part | None:
    """A button that calls `go`. A screen on its own has no other to lead to."""
    return button(label, partial(go, state, *titles, **choices), quiet=True) if state.has_workbench else None


# A browser's first click on a new button sends the whole button along. Bokeh warns, and rightly uses the one it has.
warnings.filterwarnings("ignore", "reference already known", BokehUserWarning)


async def _dispatch_all(doc: Any, dispatch: Action = document._dispatch_msgs) -> None:
    # Panel queues a page's updates while its socket is busy. Where two of its writers overlap, the first to end marks
    # the queue as done, and the page's last update stays in it. A test guards these private names.
    if doc in document._WRITE_MSGS:
        document._WRITE_BLOCK[doc] = True
    await dispatch(doc)


document._dispatch_msgs = _dispatch_all

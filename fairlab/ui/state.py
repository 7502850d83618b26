"""Everything that one analyst has loaded, chosen and computed."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import fields, replace
from functools import partial
from operator import call
from types import SimpleNamespace
from typing import Any

import pandas as pd
import param

from fairlab._utils.resources import available_devices
from fairlab.analysis.pipeline import STEPS
from fairlab.analysis.saved import from_json
from fairlab.analysis.settings import Choices, Source, read_file
from fairlab.audit.measures import AuditSettings
from fairlab.data.dataset import Dataset
from fairlab.data.examples import load_example
from fairlab.data.guesses import doubts, guess_roles
from fairlab.data.spec import Spec
from fairlab.metrics.pairs import Pairs, starter_pairs
from fairlab.metrics.registry import METRICS, MetricSettings
from fairlab.rules import settings
from fairlab.ui.edits import Changes, prepared, read_again, with_spec
from fairlab.ui.jobs import Job, same

# What a control shows, and what it calls with a new value.
Binding = tuple[Any, Callable[[Any], Any]]


def unsaved_labels(pairs: Pairs, saved: Pairs) -> int:
    return sum(not pair.generated for pair in set(pairs) - set(saved))


def _once_answered(compute: Callable[..., Any], *inputs: Any) -> Any:
    """A step of the pipeline, which gives no result while its table has an open question."""
    for dataset in inputs:
        if isinstance(dataset, Dataset) and dataset.questions:
            raise dataset.questions[0]
    return compute(*inputs)


def from_frame(table: pd.DataFrame, spec: Spec | None, source: Source | None = None) -> Changes:
    """The changes that load a table. They reset the settings that name columns."""
    spec, guessed = guess_roles(table) if spec is None else (spec, {})
    dataset = prepared(table, spec)
    fresh = {
        name: getattr(Choices(), name) for name in ("pairs", "metric_settings", "audit_settings", "own_scores", "note")
    }
    return {"source": source or Source(), "dataset": dataset, "guessed": guessed, "upload": None, **fresh}


def from_example(name: str, **options: Any) -> Changes:
    changes = from_frame(*load_example(name, **options), Source("example", name, options))
    return changes | {"pairs": starter_pairs(changes["dataset"])}


def from_file(name: str, content: bytes, **options: Any) -> Changes:
    table, source = read_file(name, content, options)
    return from_frame(table, None, source) | {"upload": (name, content)}


def _from_saved(old: SimpleNamespace, name: str, content: bytes) -> Changes:
    """A saved analysis opens on its example, or else on the file that waits to be read, or the table on screen."""
    saved, table, source, upload = from_json(content, name), old.dataset.table, old.source, old.unread or old.upload
    if saved.source.kind == "example":
        table, source, upload = load_example(saved.source.name, **saved.source.options)[0], saved.source, None
    elif saved.source.kind == "file" and upload is not None:
        table, source = read_file(upload[0], upload[1], saved.source.options)
    source, dataset = saved.reopened(table, source)
    loaded = {"source": source, "dataset": dataset, "upload": upload, "guessed": saved.guessed}
    return loaded | {"saved_pairs": saved.choices.pairs} | vars(saved.choices)


class State(param.Parameterized):
    """Settings are frozen and replaced whole. `jobs` has each step of the pipeline, and follows them.

    Each of the `listeners` is called after any change, and whenever a job has news.
    """

    source = param.ClassSelector(class_=Source, instantiate=False)
    dataset = param.Parameter()
    guessed = param.Dict({}, doc="The guesses that the analyst has neither changed nor confirmed.")
    visited = param.Dict({}, doc="By each column that was the outcome before, its sides and their guess.")
    pairs = param.Parameter()
    saved_pairs = param.Parameter(Pairs(), doc="The pairs that the analyst also has outside the workbench.")
    metric_settings = param.Parameter(MetricSettings())
    mining = param.Parameter(settings.MiningSettings())
    thresholds = param.Parameter(settings.Thresholds())
    scorecard_settings = param.Parameter(settings.ScorecardSettings())
    model_settings = param.Parameter(settings.ModelSettings())
    own_scores = param.Parameter(settings.ScoreColumn())
    audit_settings = param.Parameter(AuditSettings())
    note = param.String("", doc="The analyst's own words for the report.")
    device = param.Selector(objects=["cpu"])
    upload = param.Parameter(doc="The name and bytes of the file behind the table on screen, if it has one.")
    unread = param.Parameter(doc="The name and bytes of a file that was given since, and has not been read.")
    previous = param.Parameter(doc="The work that the last change of table replaced, to go back to.")
    tabs = param.Dict({}, doc="The title of the open tab in each row of tabs, by the titles that lead to that row.")
    view_state = param.Dict({}, doc="Small choices on the screens that change no result. A new table clears them.")
    own_models = param.Dict({}, doc="The analyst's own models by name, which only a notebook can give.")

    def __init__(self, common: "State | None" = None, **params: Any) -> None:
        """`common` is a state that never changes. Its results are used for as long as they apply."""
        super().__init__(**params)
        self.param.device.objects = available_devices()
        self.has_workbench = False
        self.listeners: list[Callable[[], None]] = []
        self.change: Callable[[], Changes] | None = None
        self.loading = Job("Reading the table", call, self._loaded)
        self.jobs: dict[str, Job] = {}
        for name, step in STEPS.items():
            compute, shared = partial(_once_answered, step.compute), None if common is None else common.jobs[name]
            self.jobs[name] = Job(step.label, compute, self.notify, len(step.wants), shared)
        self._screen_jobs: dict[Hashable, Job] = {}
        self._memos: dict[Hashable, tuple[Sequence[Any], Any]] = {}
        self.param.watch(self._changed, list(self.param))
        self._changed()

    @property
    def asking(self) -> bool:
        """Whether a question is open, so that no finding may show."""
        return bool(self.dataset.questions or doubts(self.guessed))

    @property
    def teaching(self) -> Pairs | None:
        """The pairs if the metric learns from them, so that a new pair refits no other."""
        return self.pairs if METRICS[self.metric_settings.name].learns else None

    @property
    def scored(self) -> tuple[str, ...]:
        """The columns of scores, so that a new cut-off refits no other model."""
        return settings.score_columns(self.own_models, self.own_scores)

    @property
    def unsaved_labels(self) -> int:
        """How many judgements exist only here."""
        return unsaved_labels(self.pairs, self.saved_pairs)

    @property
    def snapshot(self) -> Changes:
        """All that the analyst has loaded and chosen, from which another state can begin."""
        return {name: getattr(self, name) for name in self.param if name not in ("name", "device", "own_models")}

    @property
    def choices(self) -> Choices:
        return Choices(**{choice.name: getattr(self, choice.name) for choice in fields(Choices)})

    def remember(self, **values: Any) -> None:
        self.view_state = self.view_state | values

    def note_saved(self, pairs: Pairs) -> None:
        """These pairs have been written to a file, or read from one."""
        self.saved_pairs += pairs

    def choice(self, key: str, default: Any = None) -> Binding:
        """An entry of `view_state`, for a control."""
        return self.view_state.get(key, default), lambda value: self.remember(**{key: value})

    def setting(self, name: str, field: str) -> Binding:
        """One field of the frozen settings of that name, for a control."""

        def change(value: Any) -> None:
            setattr(self, name, replace(getattr(self, name), **{field: value}))

        return getattr(getattr(self, name), field), change

    def job(self, label: str, compute: Callable[..., Any], *inputs: Any, optional: int = 0) -> Job:
        """A screen's own job, brought up to date with these inputs. There is one for each `compute`."""
        if compute not in self._screen_jobs:
            self._screen_jobs[compute] = Job(label, compute, self.notify, optional)
        self._screen_jobs[compute].give(*inputs)
        return self._screen_jobs[compute]

    def memo(self, key: Hashable, inputs: Sequence[Any], make: Callable[[], Any]) -> Any:
        """What `make()` gave under this key, for as long as the inputs and the dataset stay the same."""
        if key not in self._memos or not all(map(same, self._memos[key][0], inputs)):
            self._memos[key] = inputs, make()
        return self._memos[key][1]

    def load(self, change: Callable[[], Changes]) -> None:
        """Work out `change()` in the background and apply it whole. If it fails, nothing changes."""
        self.change = change
        self.loading.give(change)
        self.loading.request()

    def edit(self, edit: Callable[..., Changes], *arguments: Any) -> None:
        """`load` one of the `edits`."""
        self.load(partial(edit, SimpleNamespace(**self.snapshot), *arguments))

    def change_spec(self, **changes: Any) -> None:
        self.edit(with_spec, replace(self.dataset.spec, **changes))

    def open_file(self, name: str, content: bytes) -> None:
        self.param.update(unread=(name, content), view_state=self.view_state | {"reading": {}})
        self.load(partial(from_file, name, content))

    def reopen(self, name: str, content: bytes) -> None:
        self.edit(_from_saved, name, content)

    def read_again(self, options: dict[str, Any]) -> None:
        """Read the file that failed, or else the one on screen, keeping the work that still applies to it."""
        if self.unread is None:
            self.edit(read_again, options)
        else:
            self.load(partial(from_file, *self.unread, **options))

    def close(self) -> None:
        self.listeners.clear()
        for job in (self.loading, *self.jobs.values(), *self._screen_jobs.values()):
            job.cancel()

    def notify(self) -> None:
        for listener in self.listeners:
            listener()

    def _changed(self, *events: Any) -> None:
        for name, step in STEPS.items():
            inputs = (self.jobs.get(one) or getattr(self, one) for one in step.needs + step.wants)
            self.jobs[name].give(*inputs)
        if any(event.name == "dataset" and event.new is not event.old for event in events):
            # Row ids and column names in the old results mean nothing in other data.
            for job in self.jobs.values():
                job.value = job.earlier = None
            for job in self._screen_jobs.values():
                job.give()
            self._screen_jobs, self._memos = {}, {}
        for job in self._screen_jobs.values():
            job.give(*job.inputs)
        self.notify()
        # No page has asked for these again. One that does later should not first draw the old result.
        for job in (*self.jobs.values(), *self._screen_jobs.values()):
            if job.status == "outdated":
                job.value = None

    def _loaded(self) -> None:
        changes, self.loading.value = self.loading.value or {}, None
        if "upload" in changes:  # another table
            left = {name: getattr(self, name) for name in ("source", "dataset", "guessed", "upload", "saved_pairs")}
            changes |= {"previous": left | vars(self.choices), "unread": None}
            changes |= {"view_state": {}, "visited": {}, "own_models": {}}
        elif "source" in changes or "unread" in changes:
            changes["view_state"] = self.view_state | {"reading": {}}
        self.param.update(changes)
        self.notify()

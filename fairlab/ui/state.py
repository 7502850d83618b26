"""Everything that one analyst has loaded, chosen and computed."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import fields, replace
from functools import partial
from operator import call
from typing import Any

import pandas as pd
import param

from fairlab._utils.arguments import several
from fairlab._utils.resources import available_devices
from fairlab.analysis.pipeline import STEPS
from fairlab.analysis.saved import from_json
from fairlab.analysis.settings import Choices, Source, read_file
from fairlab.audit.measures import AuditSettings
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.examples import load_example
from fairlab.data.guesses import (
    FAVOURABLE,
    Guessed,
    doubts,
    guess_roles,
    side_doubt,
    still_guessed,
    suggest_favourable,
)
from fairlab.data.spec import SIDES, Spec
from fairlab.errors import InputError
from fairlab.metrics.pairs import Pairs, starter_pairs
from fairlab.metrics.registry import METRICS, MetricSettings
from fairlab.rules.settings import (
    MiningSettings,
    ModelSettings,
    ScorecardSettings,
    ScoreColumn,
    Thresholds,
    score_columns,
)
from fairlab.ui.jobs import Job, same
from fairlab.ui.reread import Work, read_again

Changes = dict[str, Any]
# What a control shows, and what it calls with a new value.
Binding = tuple[Any, Callable[[Any], Any]]


def unsaved_labels(pairs: Pairs, saved: Pairs) -> int:
    return sum(not pair.generated for pair in set(pairs) - set(saved))


def _prepared(table: pd.DataFrame, spec: Spec) -> Dataset:
    """A dataset whose questions wait for the analyst. They are worked out here, away from the page's own thread."""
    dataset = prepare(table, spec, ask=False)
    _ = dataset.questions
    return dataset


def _once_answered(compute: Callable[..., Any], *inputs: Any) -> Any:
    """A step of the pipeline, which gives no result while its table has an open question."""
    for dataset in inputs:
        if isinstance(dataset, Dataset) and dataset.questions:
            raise dataset.questions[0]
    return compute(*inputs)


def from_frame(table: pd.DataFrame, spec: Spec | None, source: Source | None = None) -> Changes:
    spec, guessed = guess_roles(table) if spec is None else (spec, {})
    dataset = _prepared(table, spec)
    return {"source": source or Source(), "dataset": dataset, "pairs": Pairs(), "guessed": guessed, "upload": None}


def from_example(name: str, **options: Any) -> Changes:
    changes = from_frame(*load_example(name, **options), Source("example", name, options))
    return changes | {"pairs": starter_pairs(changes["dataset"])}


def from_file(name: str, content: bytes, **options: Any) -> Changes:
    table, source = read_file(name, content, options)
    return from_frame(table, None, source) | {"upload": (name, content)}


def from_saved(
    name: str, content: bytes, source: Source, table: pd.DataFrame, upload: tuple[str, bytes] | None
) -> Changes:
    """A saved analysis, on its example, or else on the table on screen, whose file is `upload`."""
    saved = from_json(content, name)
    if saved.source.kind == "example":
        source, table = saved.source, load_example(saved.source.name, **saved.source.options)[0]
        upload = None
    elif saved.source.kind == "file" and upload is not None:
        table, source = read_file(*upload, saved.source.options)
    source, dataset = saved.reopened(table, source)
    return {
        "source": source,
        "dataset": dataset,
        "upload": upload,
        "guessed": saved.guessed,
        "saved_pairs": saved.choices.pairs,
        **vars(saved.choices),
    }


def settings_from(name: str, content: bytes, table: pd.DataFrame) -> Changes:
    """The roles and settings of a saved analysis, without its pairs, on another table."""
    saved = from_json(content, name)
    choices = {name: value for name, value in vars(saved.without_pairs()).items() if name != "pairs"}
    return {"dataset": _prepared(table, saved.spec), "guessed": saved.guessed, **choices}


def _with_spec(old: Dataset, pairs: Pairs, guessed: Guessed, changes: dict[str, Any]) -> Changes:
    spec = replace(old.spec, **changes)
    dataset = _prepared(old.table, spec)
    changed = {"dataset": dataset, "guessed": still_guessed(guessed, old.spec, spec)}
    if spec.id == old.spec.id:
        return changed
    # Pairs name people by id, so they follow their people to the new ids.
    renamed = dict(zip(old.frame.index, dataset.frame.index, strict=True))
    if any(pair.a not in renamed or pair.b not in renamed for pair in pairs):
        raise InputError("Some pairs name rows that are left out. Remove those pairs before you change the id column.")
    return changed | {"pairs": Pairs([replace(p, a=renamed[p.a], b=renamed[p.b]) for p in pairs])}


def _with_outcome(old: Dataset, pairs: Pairs, guessed: Guessed, visited: dict[str, Any], name: str) -> Changes:
    """The former outcome is a column like any other again. Its sides are kept in `visited`, for a return to it."""
    spec, outcome = old.spec, old.as_read[name]
    if name in visited:
        sides, guesses = visited[name]
    else:
        guess = Spec(name, **suggest_favourable(outcome))
        sides, guesses = {key: getattr(guess, key) for key in SIDES}, {FAVOURABLE: side_doubt(outcome, guess)}
    others = spec.with_role(name, "ignored")
    roles = others.to_dict() | {"outcome": name, "ignore": [other for other in others.ignore if other != name]}
    changed = _with_spec(old, pairs, guessed, roles | sides)
    left = {key: getattr(spec, key) for key in SIDES}, {key: guessed[key] for key in guessed.keys() & {FAVOURABLE}}
    return changed | {"guessed": changed["guessed"] | guesses, "visited": visited | {spec.outcome: left}}


def _with_options(old: Work, options: dict[str, Any]) -> Changes:
    source = replace(old.source, options=old.source.options | options)
    dataset = _prepared(load_example(source.name, **source.options)[0], old.dataset.spec)
    return {"source": source, "dataset": dataset, "guessed": old.guessed, **vars(old.choices)}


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
    mining = param.Parameter(MiningSettings())
    thresholds = param.Parameter(Thresholds())
    scorecard_settings = param.Parameter(ScorecardSettings())
    model_settings = param.Parameter(ModelSettings())
    own_scores = param.Parameter(ScoreColumn())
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
        return score_columns(self.own_models, self.own_scores)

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

    @property
    def work(self) -> Work:
        return Work(self.source, self.dataset, self.guessed, self.choices)

    def remember(self, **values: Any) -> None:
        self.view_state = self.view_state | values

    def note_saved(self, pairs: Pairs) -> None:
        """These pairs have been written to a file, or read from one."""
        self.saved_pairs += pairs

    def choice(self, key: str, default: Any = None) -> Binding:
        """An entry of `view_state`, for a control."""
        return self.view_state.get(key, default), lambda value: self.remember(**{key: value})

    def setting(self, settings: str, field: str) -> Binding:
        """One field of the frozen settings of that name, for a control."""

        def change(value: Any) -> None:
            setattr(self, settings, replace(getattr(self, settings), **{field: value}))

        return getattr(getattr(self, settings), field), change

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

    def open_file(self, name: str, content: bytes) -> None:
        self.param.update(unread=(name, content), view_state=self.view_state | {"reading": {}})
        self.load(partial(from_file, name, content))

    def reopen(self, name: str, content: bytes) -> None:
        """Apply a saved analysis. Its table is the file that waits to be read, if any, or else the one on screen."""
        self.load(partial(from_saved, name, content, self.source, self.dataset.table, self.unread or self.upload))

    def read_again(self, options: dict[str, Any]) -> None:
        """Read the file that failed, or else the one on screen, keeping the work that still applies to it."""
        if self.unread is not None:
            self.load(partial(from_file, *self.unread, **options))
        else:
            self.load(partial(read_again, self.upload, options, self.work))

    def change_spec(self, **changes: Any) -> None:
        self.load(partial(_with_spec, self.dataset, self.pairs, self.guessed, changes))

    def answer(self, changes: dict[str, Any]) -> None:
        """Apply one of a question's choices."""
        self.change_spec(**self.dataset.spec.updated(**changes).to_dict())

    def leave_out(self, columns: Sequence[str]) -> None:
        """Compare people without these columns."""
        spec = self.dataset.spec.without(columns)
        self.change_spec(ignore=spec.ignore, features=spec.features)

    def change_outcome(self, name: str) -> None:
        self.load(partial(_with_outcome, self.dataset, self.pairs, self.guessed, self.visited, name))

    def change_example(self, **options: Any) -> None:
        """Make the example on screen with other options. Its people are the same, so all the work stays."""
        self.load(partial(_with_options, self.work, options))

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

    def _loaded(self) -> None:
        changes, self.loading.value = self.loading.value, None
        if not changes:
            return self.notify()
        if "source" in changes:
            # Settings that name columns would mean nothing in another table.
            fresh = {"metric_settings": MetricSettings(), "audit_settings": AuditSettings(), "guessed": {}, "note": ""}
            changes = fresh | {"own_scores": ScoreColumn()} | changes
            if not self._is_same_table(changes):
                left = {name: getattr(self, name) for name in ("source", "dataset", "guessed", "upload", "saved_pairs")}
                changes |= {"previous": left | vars(self.choices), "view_state": {}}
            changes |= {"unread": None, "visited": {}, "own_models": {}}
        elif "dataset" in changes:
            changes = self._fitted_to(changes["dataset"]) | changes
        if "unread" in changes:
            changes = {"view_state": self.view_state | {"reading": {}}} | changes
        self.param.update(**changes)
        return None

    def _is_same_table(self, changes: Changes) -> bool:
        """Whether the changes only read or make the table on screen in another way, and keep all its pairs."""
        old, new = self.source, changes["source"]
        same = changes.get("upload", self.upload) is self.upload and (self.upload or "upload" not in changes)
        same = same and old.options.get("sheet") == new.options.get("sheet") and "saved_pairs" not in changes
        return bool(same) and len(changes.get("pairs", ())) == len(self.pairs)

    def _fitted_to(self, dataset: Dataset) -> Changes:
        """The settings that name columns, less the columns that the new roles rule out."""
        changes: Changes = {}
        role, strata = dataset.spec.role, several(self.audit_settings.within)
        free = tuple(name for name in strata if role(name) in ("feature", "ignored"))
        if len(free) < len(strata):
            changes["audit_settings"] = replace(self.audit_settings, within=free)
        options = dict(self.metric_settings.options)
        grounds = {*dataset.grounds, *dataset.vectors}
        if "stand_ins" in options:
            options["stand_ins"] = [name for name in several(options["stand_ins"]) if name in grounds]
        if options.get("weights"):
            options["weights"] = {name: w for name, w in options["weights"].items() if name in grounds}
        if dataset.features != self.dataset.features:
            options = {name: value for name, value in options.items() if name not in ("matrix", "matrix_units")}
        if options != self.metric_settings.options:
            changes["metric_settings"] = replace(self.metric_settings, options=options)
        return changes

"""The analyst's work, carried over to another reading of the same file."""

from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from fairlab.analysis.choices import Choices
from fairlab.analysis.source import Source
from fairlab.data.dataset import Dataset, prepare, row_ids
from fairlab.data.guesses import is_crowded, suggest_spec
from fairlab.errors import InputError
from fairlab.io.frames import clean_column, counted, name_some
from fairlab.metrics.pairs.collection import Pairs
from fairlab.metrics.registry import MetricSettings
from fairlab.ui.guessed import FAVOURABLE, OUTCOME, PROTECTED, Guessed, guessed_in

_BY_COLUMN = {"bins": "the bins", "reference": "the reference group", "missing": "the handling of missing values"}


class Work(NamedTuple):
    source: Source
    dataset: Dataset
    guessed: Guessed
    choices: Choices


def carry_over(old: Work, table: pd.DataFrame, source: Source) -> Work:
    """What the analyst chose stays where it fits `table`, and is named where it does not. Guesses are made anew."""
    roles = _Roles(old, table)
    dataset, lost = prepare(table, roles.spec), roles.lost
    choices = old.choices
    pairs = _pairs(old, dataset) if source.options.get("sheet") == old.source.options.get("sheet") else Pairs()
    if len(pairs) < len(choices.pairs):
        lost.append(f"{counted(len(choices.pairs) - len(pairs), 'pair')} whose people cannot be found again")
    metric, audit = choices.metric_settings, choices.audit_settings
    if {"stand_ins", "matrix"} & metric.options.keys() and dataset.features != old.dataset.features:
        metric = MetricSettings(metric.name)
        lost.append("the metric's options")
    if audit.within is not None and audit.within not in table:
        lost.append(f"the rates within {audit.within!r}")
        audit = replace(audit, within=None)
    notice = {("lost", ""): f"Not kept in reading the file again: {name_some(lost, 20)}."} if lost else {}
    choices = replace(choices, pairs=pairs, metric_settings=metric, audit_settings=audit)
    return Work(source, dataset, notice | roles.guessed, choices)


class _Roles:
    """A fresh guess at the Spec, overlaid with each of the analyst's settings that the table accepts."""

    def __init__(self, old: Work, table: pd.DataFrame) -> None:
        self._table, self._old, self._was_guessed = table, old.dataset.spec, old.guessed
        self._guess = suggest_spec(table)
        self.guessed = guessed_in(table, self._guess)
        self.lost: list[str] = []
        self.spec = replace(self._guess, protected=(), ignore=(), id=None, seed=self._old.seed)
        # The columns whose role the analyst has set or let stand.
        self._known = {name for name in old.dataset.frame if ("role", name) not in old.guessed}
        for name, kind in self._old.types.items():
            if ("type", name) not in old.guessed and self._keep_entry("the type", "types", name, kind):
                self.guessed.pop(("type", name), None)
        self._keep_outcome()
        self._keep_truth_and_id()
        for setting, what in _BY_COLUMN.items():
            for name, value in getattr(self._old, setting).items():
                self._keep_entry(what, setting, name, value)
        self._keep_protected_and_ignored()

    def _fits(self, **changes: Any) -> bool:
        """Whether the table accepts these changes, which are then made."""
        try:
            spec = replace(self.spec, **changes)
            named = {spec.outcome, spec.truth, spec.id, *spec.types, *spec.bins, *spec.reference, *spec.missing}
            part = self._table[[name for name in self._table if name in named]]
            prepare(part, replace(spec, ignore=[name for name in part if name != spec.outcome]))
        except InputError:
            return False
        self.spec = spec
        return True

    def _keep(self, what: str, **changes: Any) -> bool:
        if not (fits := self._fits(**changes)):
            self.lost.append(what)
        return fits

    def _keep_entry(self, what: str, setting: str, name: str, value: Any) -> bool:
        return self._keep(f"{what} of {name!r}", **{setting: {**getattr(self.spec, setting), name: value}})

    def _keep_outcome(self) -> None:
        old = self._old
        if OUTCOME in self._was_guessed:
            return
        chosen = {name: getattr(old, name) for name in ("outcome", "favourable", "cutoff", "favourable_side")}
        if self._fits(**chosen):
            del self.guessed[OUTCOME]
            if FAVOURABLE not in self._was_guessed:
                del self.guessed[FAVOURABLE]
        else:
            self.lost.append(f"the outcome {old.outcome!r} with its favourable value")

    def _keep_truth_and_id(self) -> None:
        old, guess = self._old, self._guess
        if old.truth is not None:
            self._keep(f"the truth {old.truth!r}", truth=old.truth, truth_favourable=old.truth_favourable)
        if old.id in self._known:
            self._keep(f"the id {old.id!r}", id=old.id)
        if self.spec.id is None and guess.id not in self._known:
            self._fits(id=guess.id)

    def _keep_protected_and_ignored(self) -> None:
        old, guess, spec = self._old, self._guess, self.spec
        free = [name for name in self._table if name not in (spec.outcome, spec.truth, spec.id)]
        crowded = {
            name
            for name in free
            if spec.types.get(name, "category") == "category" and is_crowded(clean_column(self._table[name]))
        }
        # A column that has lost its role as the outcome, the truth or the id is still no feature.
        chosen = self._known & {*old.ignore, old.id, old.truth, None if OUTCOME in self._was_guessed else old.outcome}
        unknown = {*guess.ignore, guess.id} - self._known
        ignore = [name for name in free if name in chosen | unknown | crowded]
        usable = [name for name in free if name not in ignore]
        if PROTECTED in self._was_guessed:
            protected = [name for name in guess.protected if name in usable]
        else:
            self.lost += [f"{name!r} as protected" for name in old.protected if name not in usable]
            added = [name for name in guess.protected if name in usable and name not in self._known]
            protected = [*(name for name in old.protected if name in usable), *added]
            if not added:
                del self.guessed[PROTECTED]
        self.lost += [f"{name!r} as ignored" for name in old.ignore if name in self._known and name not in self._table]
        self.spec = replace(spec, protected=protected, ignore=ignore)
        left_out = {("role", name): "" for name in (spec.id, *ignore) if name is not None and name not in chosen}
        self.guessed = {key: text for key, text in self.guessed.items() if key[0] != "role"} | left_out


def _pairs(old: Work, dataset: Dataset) -> Pairs:
    """The pairs whose people are certain: by their id column, or by position if no row has come or gone."""
    before, after = (row_ids(side.table, side.spec.id) for side in (old.dataset, dataset))
    if len(before) == len(after):
        now = dict(zip(map(str, before), after, strict=True))
    elif dataset.spec.id is not None and dataset.spec.id == old.dataset.spec.id:
        now = {str(row_id): row_id for row_id in after}
    else:
        return Pairs()
    return Pairs(
        replace(pair, a=now[str(pair.a)], b=now[str(pair.b)])
        for pair in old.choices.pairs
        if str(pair.a) in now and str(pair.b) in now and all(name in dataset.frame for name in pair.swapped)
    )

"""The one migration for pickles that earlier releases wrote: where their classes live now, and what these hold now.

A pickle names each class by its module, and `_HOMES` answers to the names that are gone. A class whose attributes have
changed inherits `Migrated`, and has a function in `_UPGRADES` that turns a released state into today's. Everything is
looked up by name when a pickle asks for it, so this module imports no other.
"""

import sys
from collections.abc import Callable
from dataclasses import MISSING, Field, fields, is_dataclass
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

State = dict[str, Any]

# From a released module to the one that holds its classes today. None is for what no longer exists.
_HOMES: dict[str, str | None] = {
    "audit.metric": "metrics.metric",
    "audit.pair_record": "metrics.pairs",
    "audit.pairs": "metrics.pairs",
    "data.caution": "results",
    "data.extremes": None,
    "distances.euclidean": "distances.mahalanobis",
    "distances.protected": "distances.subspace",
    "distances.roots": None,
    "metrics.pairs.collection": "metrics.pairs",
    "metrics.pairs.record": "metrics.pairs",
    "metrics.training": "metrics.registry",
    "metrics.transport.columns": "metrics.transport",
    "metrics.transport.mapping": "metrics.transport",
    "metrics.transport.network": "metrics.transport",
    "metrics.weighted.result": "metrics.weighted",
    "mining.conditions": "mining.items",
    "models.membership": None,
    "models.parity": "rules.parity",
    "models.split": None,
    "models.wrapped": "models.repair",
    "rules.items": "mining.items",
    "rules.mining": "rules.mined",
    "rules.scorecard_conditions": "mining.items",
    "stats.design": None,
    "tables": None,
    "tables.dataset": None,
    "tables.encoding": "data.encoding",
    "tables.spec": "data.spec",
}
_RENAMED = {
    "metrics.transport.mapping.Attribute": "metrics.transport.Grouping",
    "models.split.Sides": "moved._Sides",
}


class _Retired:
    """Stands in for a class that is gone. It holds the attributes, for an upgrade to read."""

    def __new__(cls, *values: Any) -> "_Retired":
        return super().__new__(cls)


class _Sides:
    """A released model of the workbench holds this method of its table's `Sides`, under this name."""

    @property
    def deserved(self) -> Any:
        return _find("models.evaluation.Sides")(**vars(self)).right_answers


class _MatrixTrees:
    """Released trees were fitted to a matrix: the `width` columns read, one of zeros, and then any that were added."""

    def __init__(self, trees: Any, classes: Any, width: int) -> None:
        self._trees, self.classes_, self._width = trees, classes, width

    def predict_proba(self, frame: Any) -> Any:
        numpy, as_floats = import_module("numpy"), _find("_utils.frames.as_floats")
        if self._trees is None:
            return numpy.ones((len(frame), 1))
        coded = (v.cat.codes.where(v.notna()) if v.dtype == "category" else as_floats(v) for _, v in frame.items())
        columns = list(coded)
        columns.insert(self._width, numpy.zeros(len(frame)))
        return self._trees.predict_proba(numpy.column_stack(columns))


def _find(path: str) -> Any:
    module, _, name = path.rpartition(".")
    return getattr(import_module(f"fairlab.{module}"), name)


def _fetch(module: str, name: str) -> Any:
    # Tools that scan every module ask for names such as __file__, which must not load torch.
    if name.startswith("__"):
        raise AttributeError(name)
    if f"{module}.{name}" in _RENAMED:
        return _find(_RENAMED[f"{module}.{name}"])
    return _Retired if _HOMES[module] is None else _find(f"{_HOMES[module]}.{name}")


def answer_to_old_names() -> None:
    """Let pickle find each old module, without importing the new one before it is asked for."""
    for old in _HOMES:
        module = sys.modules[f"fairlab.{old}"] = ModuleType(f"fairlab.{old}")
        vars(module)["__getattr__"] = partial(_fetch, old)


class Migrated:
    """Brings a pickled state up to date as it is loaded. A dataclass's new fields take their defaults."""

    def __setstate__(self, state: State) -> None:
        for kind in type(self).__mro__:
            if kind.__module__.startswith("fairlab.") and kind.__name__ in _UPGRADES:
                state = _UPGRADES[kind.__name__](state)
        declared: tuple[Field[Any], ...] = fields(self) if is_dataclass(self) else ()
        for field in declared:
            if field.name not in state:
                state[field.name] = field.default if field.default_factory is MISSING else field.default_factory()
        getattr(super(), "__setstate__", vars(self).update)(state)


def _encoding(state: State) -> State:
    return {"scaling": "standard"} | state


def _metric(state: State) -> State:
    if "_own_cautions" in state:
        return state
    if "_root" in state:  # 5997b83 kept these privately, beside matrices that `form` now derives.
        renamed = {name: state[f"_{name}"] for name in ("settings", "encoding", "pairs", "device")}
        kept = {name: state[name] for name in ("name", "distance", "summary", "cautions", "_dataset")}
        state = renamed | kept | {"_id_column": state["_dataset"].spec.id}
    if state["settings"].options.get("matrix") is not None:
        state["settings"].options["matrix_units"] = "standard"
    caution, dataset = _find("results.Caution"), state["_dataset"]
    if dataset is not None:
        # Released metrics hold their table. It is prepared afresh, and cut to the rows that they were fitted on.
        then = vars(dataset)
        dataset = _find("data.dataset.prepare")(then["table"], then["spec"], ask=False)
        if len(then["frame"]) != len(dataset):
            dataset = dataset.take(dataset.frame.index.get_indexer(then["frame"].index))
    cautions = [each if isinstance(each, caution) else caution(each, "stored") for each in state["cautions"]]
    absent: State = {"weights": None, "movement": None, "_transport": None, "_own_cautions": []}
    return absent | state | {"_dataset": dataset, "cautions": cautions}


def _spec(state: State) -> State:
    if "unknown" not in state and state["truth"] is not None and state["truth_favourable"] is None:
        state["truth_favourable"] = state["favourable"]  # Released Specs assumed what is now asked.
    return state


def _sigma_distance(state: State) -> State:
    """The roots of Σ are found again, since a released root can be wrong for a Σ in tiny units."""
    return state | {"_factored": None}


def _items(state: State) -> State:
    if "binnings" in state:
        return state
    binning, binnings = _find("data.binning.Binning"), {}
    for name, levels in state["levels"].items():
        edges = state["edges"].get(name)
        kind = "category" if edges is None else "date" if edges and isinstance(edges[0], str) else "number"
        binnings[name] = binning(levels, edges, kind)
    return {"binnings": binnings}


def _table_classifier(state: State) -> State:
    if "_deserved" in state:
        state["label_encoder_"] = state.pop("_deserved")
    return state


def _daar(state: State) -> State:
    if "_mined" in state:
        answers = [repr(_find("_utils.text.label")(value)) for value in state["classes_"]]
        parts = state.pop("_mined"), state.pop("_items"), state["classes_"], answers
        state |= {"rulebook_": _find("rules.explaining.Rulebook")(*parts), "_sample": None}
    kept = {name: value for name, value in state.items() if name not in ("_text", "_kept", "_warnings")}
    return {"unknown": None} | kept


def _scorecard(state: State) -> State:
    state = {"constraint": "demographic_parity", "objective": "accuracy"} | state
    state = {"monotone": False, "worst_group": False} | state
    if "rules_" not in state or "_usual" in state:
        return state
    rules, columns = state["rules_"], _find("rules.scorecard.GAP_COLUMNS")
    # Whom the card approved is not known, so reasons count from the most that each rule can give.
    added = {"_usual": (rules["points"] > 0).to_numpy(float), "_excluded": [()] * len(rules), "_side_known": True}
    absent: State = {"gaps_": type(rules)(columns=columns), "directions_": {}, "limit_met_": False}
    return absent | state | added | {"rules_": rules.assign(excludes="")}


def _boosted_trees(state: State) -> State:
    if "objective" not in state and "_trees" in state:
        trees = state["_trees"]
        state |= {"_trees": _MatrixTrees(trees, trees.classes_, len(state["_read"].names)), "_shares": 1.0}
    return {"objective": "accuracy"} | state


def _fair_postprocessor(state: State) -> State:
    if "objective" not in state and "_membership" in state:
        width, old = len(state["_read"].names), vars(state["_membership"])

        def trees(held: Any) -> _MatrixTrees:
            return _MatrixTrees(held._trees, held._present, width)

        state["_membership"] = membership = object.__new__(_find("models.shift.Membership"))
        vars(membership).update(old, _base_rate=None, _outcome=old["_outcome"] and trees(old["_outcome"]))
        membership._groups = {name: trees(held) for name, held in old["_groups"].items()}
        binning, edges, kinds = _find("data.binning.Binning"), state.pop("_edges"), state.pop("_kinds")
        levels = state["_levels"]
        state["_binnings"] = {name: binning(levels[name], edges[name], kinds[name], True) for name in levels}
    return {"objective": "accuracy", "columns": None, "classes": None} | state


def _wrapped(state: State) -> State:
    """The estimator is fitted by now, so it is asked as one that came fitted, with the columns that it took then."""
    if "_taken" not in state:
        return state
    adapter, label = import_module("fairlab.models.adapter"), _find("_utils.text.label")
    target = adapter.Target(
        "y", {label(value): place == state["_side"] for place, value in enumerate(state["_classes"])}
    )
    signature = adapter.Signature(width=None if state["_named"] else len(state["_taken"]))
    inputs = adapter.Inputs(state["_taken"], signature, {name: state["_usual"][name] for name in state["_held"]})
    return {"inputs": inputs, "outputs": adapter.Outputs(state["estimator"], target), "cutoff": state["_cutoff"]}


_UPGRADES: dict[str, Callable[[State], State]] = {
    "BoostedTrees": _boosted_trees,
    "DAAR": _daar,
    "Encoding": _encoding,
    "FairPostprocessor": _fair_postprocessor,
    "Items": _items,
    "Metric": _metric,
    "Scorecard": _scorecard,
    "SigmaDistance": _sigma_distance,
    "Spec": _spec,
    "TableClassifier": _table_classifier,
    "Wrapped": _wrapped,
}

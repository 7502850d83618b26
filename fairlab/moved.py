"""Where the classes that released pickles name live now."""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

_HOMES = {
    "audit.metric": "metrics.metric",
    "audit.pair_record": "metrics.pairs.record",
    "audit.pairs": "metrics.pairs.collection",
    "data.caution": "results",
    "rules.items": "mining.items",
    "rules.mining": "rules.mined",
    "tables": "data",
    "tables.dataset": "data.dataset",
    "tables.encoding": "data.encoding",
    "tables.spec": "data.spec",
}


def _fetch(home: str, name: str) -> Any:
    # Tools that scan every module ask for names such as __file__, which must not load torch.
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(import_module(f"fairlab.{home}"), name)


def answer_to_old_names() -> None:
    """Let pickle find each old module, without importing the new one before it is asked for."""
    for old, new in _HOMES.items():
        module = sys.modules[f"fairlab.{old}"] = ModuleType(f"fairlab.{old}")
        vars(module)["__getattr__"] = partial(_fetch, new)

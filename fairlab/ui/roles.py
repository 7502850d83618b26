"""What choosing another outcome does to the other settings."""

from typing import Any

from fairlab.data.dataset import Dataset
from fairlab.data.favourable import suggest_favourable
from fairlab.data.guessed import FAVOURABLE, OUTCOME, Guessed
from fairlab.data.spec import Spec

# By column: the Spec and the guesses in force when it was last the outcome.
Visited = dict[str, tuple[Spec, Guessed]]

# The settings that belong to one outcome.
SIDES = ("favourable", "cutoff", "favourable_side", "amount", "leave_out", "blank")


def truth_kept(spec: Spec) -> dict[str, Any]:
    """The change that keeps the truth's favourable value when the outcome's, which is its default, changes."""
    kept = spec.favourable if spec.truth_favourable is None else spec.truth_favourable
    return {"truth_favourable": None if spec.truth is None else kept}


def with_outcome(dataset: Dataset, name: str, visited: Visited) -> tuple[dict[str, Any], Guessed]:
    """The changes to the Spec, and the guesses among them. Going back to an outcome undoes what leaving it did."""
    spec, former = dataset.spec, dataset.spec.outcome
    role = ("role", former)
    if name in visited:
        then, guessed = visited[name]
        favourable = {key: getattr(then, key) for key in SIDES}
        order, protect, ignore = then.protected, former in then.protected, former in then.ignore
        guesses = {key: guessed[key] for key in (OUTCOME, FAVOURABLE, role) if key in guessed}
    else:
        favourable = {key: getattr(Spec(name), key) for key in SIDES}
        favourable |= suggest_favourable(dataset.frame[name])
        order, protect = (), any(former in then.protected for then, _ in visited.values())
        ignore = not protect  # as a feature, the old outcome would usually give the new one away
        guesses = dict.fromkeys([FAVOURABLE, *[role] * ignore], "")
    protected = [other for other in (*spec.protected, *[former] * protect) if other != name]
    changes = {
        "outcome": name,
        **favourable,
        "protected": [other for other in (*order, *protected) if other in protected],
        "ignore": [other for other in (*spec.ignore, *[former] * ignore) if other != name],
        "features": spec.features and [other for other in spec.features if other != name],
        **truth_kept(spec),
    }
    return changes, guesses

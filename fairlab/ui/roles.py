"""What choosing another outcome does to the roles of the other columns."""

from typing import Any

from fairlab.tables.dataset import Dataset
from fairlab.tables.favourable import suggest_favourable
from fairlab.ui.guessed import FAVOURABLE, Guessed


def with_outcome(dataset: Dataset, name: str) -> tuple[dict[str, Any], Guessed]:
    """The changes to the Spec, and the guesses among them."""
    spec = dataset.spec
    changes = {
        "outcome": name,
        **{"favourable": None, "cutoff": None, "favourable_side": "above", **suggest_favourable(dataset.frame[name])},
        "protected": [other for other in spec.protected if other != name],
        # As a feature, the old outcome would usually give the new one away.
        "ignore": [other for other in (*spec.ignore, spec.outcome) if other != name],
        "truth_favourable": spec.truth
        and (spec.favourable if spec.truth_favourable is None else spec.truth_favourable),
    }
    return changes, {FAVOURABLE: "", ("role", spec.outcome): ""}

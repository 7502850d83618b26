"""The metrics by name, with their options. Nothing here loads torch."""

from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, NamedTuple

from fairlab._utils.arguments import choice
from fairlab.data.encoding import SCALINGS
from fairlab.errors import InputError


class Kind(NamedTuple):
    """One way to measure likeness. The function of the same name in `fitters` fits it.

    `options` holds its own options with their defaults; every metric also takes `scaling`. A metric that `learns` reads
    the pairs, and one that `needs_pairs` cannot be fitted without any.
    """

    title: str
    description: str
    options: dict[str, Any]
    learns: bool = False
    needs_pairs: bool = False


METRICS = {
    "euclidean": Kind("Euclidean", "Counts every column, even the protected ones.", {}),
    "protected_euclidean": Kind("Protected Euclidean", "Drops the protected columns and accepts all others.", {}),
    "weighted": Kind(
        "Weighted", "Gives each column a weight, set by you or learned from pairs.", {"weights": None}, learns=True
    ),
    "mahalanobis": Kind(
        "Mahalanobis",
        "Drops the protected columns and counts related columns once.",
        {"ridge": 0.1, "matrix": None, "matrix_units": None},
    ),
    "subspace": Kind("Chosen subspace", "Drops the protected columns and proxies that you name.", {"stand_ins": ()}),
    "logistic": Kind("Logistic subspace", "Also drops the directions that best predict each attribute.", {}),
    "mean_difference": Kind("Mean difference", "Also drops the differences between the groups' means.", {}),
    "transport": Kind("Transport", "Compares people by their standing within their own group.", {}),
    "svd": Kind(
        "SVD subspace",
        "Drops the directions in which comparable people differ most.",
        {"n_components": None},
        learns=True,
        needs_pairs=True,
    ),
    "explore": Kind(
        "EXPLORE",
        "Weighs each direction to agree with both kinds of pair.",
        {"shrinkage": 1.0},
        learns=True,
        needs_pairs=True,
    ),
}
# A module that the caller fitted cannot be chosen by name.
_KINDS = METRICS | {"module": Kind("Your module", "Is the torch module that you gave.", {"module": None})}


@dataclass(frozen=True)
class MetricSettings:
    """Which metric to fit, and its options."""

    name: str = "protected_euclidean"
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def kind(self) -> Kind:
        return _KINDS[self.name]

    @property
    def scaling(self) -> str:
        return self.options.get("scaling", "standard")

    def sibling(self, name: str) -> "MetricSettings":
        """Another metric, with its defaults and the same scaling."""
        return MetricSettings(name, {option: value for option, value in self.options.items() if option == "scaling"})


def metric_title(label: str) -> str:
    """The title of a metric's name; any other label as it is."""
    return _KINDS[label].title if label in _KINDS else label


def require_known(settings: MetricSettings) -> None:
    """Refuse a name or an option that does not exist."""
    name = settings.name
    if name not in list(_KINDS if "module" in settings.options else METRICS):
        closest = get_close_matches(str(name).lower(), METRICS, n=1)
        hint = f"Did you mean {closest[0]!r}? " if closest else ""
        raise InputError(f"There is no metric {name!r}. {hint}Choose from {', '.join(METRICS)}.")
    known = [*settings.kind.options, "scaling"]
    if unknown := [option for option in settings.options if option not in known]:
        raise InputError(f"The metric {name!r} has no option {unknown[0]!r}. Its options are {', '.join(known)}.")
    choice("scaling", settings.scaling, SCALINGS)

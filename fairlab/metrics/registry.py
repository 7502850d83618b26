"""Metrics by name."""

from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from typing import Any, NamedTuple

import pandas as pd

from fairlab.data.dataset import Dataset, prepare
from fairlab.data.encoding import Encoding
from fairlab.data.spec import Spec
from fairlab.devices import Device, resolve_device
from fairlab.errors import InputError, warn_all
from fairlab.metrics import fitters
from fairlab.metrics.fitters import Fit, Training
from fairlab.metrics.metric import Metric, MetricSettings
from fairlab.metrics.pairs.collection import Pairs, usable_pairs
from fairlab.progress import task


class Kind(NamedTuple):
    title: str
    description: str
    fit: Callable[..., Fit]
    needs_pairs: bool = False

    @property
    def options(self) -> dict[str, Any]:
        """The options and their defaults."""
        return dict(self.fit.__kwdefaults__ or {})


METRICS = {
    kind.fit.__name__: kind
    for kind in (
        Kind("Euclidean", "Counts every column, even the protected ones.", fitters.euclidean),
        Kind("Protected Euclidean", "Drops the protected columns and accepts all others.", fitters.protected_euclidean),
        Kind("Mahalanobis", "Drops the protected columns and counts related columns once.", fitters.mahalanobis),
        Kind("Chosen subspace", "Drops the protected columns and proxies that you name.", fitters.subspace),
        Kind("Logistic subspace", "Also drops the directions that best predict each attribute.", fitters.logistic),
        Kind("Mean difference", "Also drops the differences between the groups' means.", fitters.mean_difference),
        Kind("SVD subspace", "Drops the directions in which comparable people differ most.", fitters.svd, True),
        Kind("EXPLORE", "Weighs each direction to agree with both kinds of pair.", fitters.explore, True),
    )
}


def fit_metric(
    table: pd.DataFrame,
    spec: Spec,
    name: str = "protected_euclidean",
    *,
    pairs: Pairs | Iterable[Sequence[Any]] | None = None,
    device: Device = None,
    **options: Any,
) -> Metric:
    """Fit a distance between the people in `table`, on one-hot categories and standardised numbers.

    | name                  | options                                                                         |
    |-----------------------|---------------------------------------------------------------------------------|
    | "euclidean"           |                                                                                 |
    | "protected_euclidean" |                                                                                 |
    | "mahalanobis"         | `ridge`, added to the covariance before inverting; or `matrix`, Σ used as given |
    | "subspace"            | `stand_ins`, columns to ignore with the protected ones                          |
    | "logistic"            |                                                                                 |
    | "mean_difference"     |                                                                                 |
    | "svd"                 | needs `pairs`; `n_components`, chosen from the pairs unless given               |
    | "explore"             | needs `pairs` of both kinds; `shrinkage` toward protected Euclidean             |
    """
    settings = MetricSettings(name, options)
    require_known(settings)
    metric = fit_on(prepare(table, spec), settings, Pairs(() if pairs is None else pairs), device)
    warn_all(metric.cautions)
    return metric


def fit_on(dataset: Dataset, settings: MetricSettings, pairs: Pairs | None = None, device: Device = None) -> Metric:
    """`fit_metric` on a prepared dataset. It carries its cautions and does not warn."""
    require_known(settings)
    usable, cautions = usable_pairs(dataset, pairs) if pairs and METRICS[settings.name].needs_pairs else ([], [])
    if pairs and cautions and not usable:
        raise InputError(f"{cautions[-1]} Make the pairs on this table.")
    metric = fit_with(Training(dataset, dataset, Encoding.fit(dataset), usable, resolve_device(device)), settings)
    metric.cautions[:0] = cautions
    return metric


def fit_with(training: Training, settings: MetricSettings) -> Metric:
    """Fit to what `training` allows."""
    kind = METRICS[settings.name]
    with task(f"Fitting {kind.title}"):
        fit = kind.fit(training, **settings.options)
    metric = Metric(settings, fit, training)
    if not metric.form.counted.any():
        raise InputError(f"{kind.title} leaves nothing to compare people on. Set fewer columns or directions aside.")
    return metric


def require_known(settings: MetricSettings) -> None:
    """Refuse a name or an option that does not exist."""
    name = settings.name
    if not isinstance(name, str) or name not in METRICS:
        closest = get_close_matches(str(name).lower(), METRICS, n=1)
        hint = f"Did you mean {closest[0]!r}? " if closest else ""
        raise InputError(f"There is no metric {name!r}. {hint}Choose from {', '.join(METRICS)}.")
    known = METRICS[name].options
    if unknown := [option for option in settings.options if option not in known]:
        choices = f"Its options are {', '.join(known)}." if known else "It takes none."
        raise InputError(f"The metric {name!r} has no option {unknown[0]!r}. {choices}")

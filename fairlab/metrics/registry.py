"""Metrics by name."""

from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from difflib import get_close_matches
from typing import Any, NamedTuple

import pandas as pd
import torch

from fairlab._utils.arguments import choice
from fairlab._utils.devices import Device, resolve_device
from fairlab._utils.progress import task
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.encoding import SCALINGS, Encoding
from fairlab.data.spec import Spec
from fairlab.distances.base import RowDistance
from fairlab.errors import InputError, warn_all
from fairlab.metrics import fitters
from fairlab.metrics.metric import Metric
from fairlab.metrics.pairs.collection import Pairs, usable_pairs
from fairlab.metrics.storage import Stored
from fairlab.metrics.training import Fit, MetricSettings, Training
from fairlab.metrics.transport.fitting import transport
from fairlab.metrics.weighted.fitting import weighted


class Kind(NamedTuple):
    """A metric that `learns` reads the pairs; one that `needs_pairs` cannot be fitted without any."""

    title: str
    description: str
    fit: Callable[..., Fit]
    learns: bool = False
    needs_pairs: bool = False

    @property
    def options(self) -> dict[str, Any]:
        """Its own options and their defaults. Every metric also takes `scaling`."""
        return dict(self.fit.__kwdefaults__ or {})


METRICS = {
    kind.fit.__name__: kind
    for kind in (
        Kind("Euclidean", "Counts every column, even the protected ones.", fitters.euclidean),
        Kind("Protected Euclidean", "Drops the protected columns and accepts all others.", fitters.protected_euclidean),
        Kind("Weighted", "Gives each column a weight, set by you or learned from pairs.", weighted, True),
        Kind("Mahalanobis", "Drops the protected columns and counts related columns once.", fitters.mahalanobis),
        Kind("Chosen subspace", "Drops the protected columns and proxies that you name.", fitters.subspace),
        Kind("Logistic subspace", "Also drops the directions that best predict each attribute.", fitters.logistic),
        Kind("Mean difference", "Also drops the differences between the groups' means.", fitters.mean_difference),
        Kind("Transport", "Compares people by their standing within their own group.", transport),
        Kind("SVD subspace", "Drops the directions in which comparable people differ most.", fitters.svd, True, True),
        Kind("EXPLORE", "Weighs each direction to agree with both kinds of pair.", fitters.explore, True, True),
    )
}
# A module that the caller fitted cannot be chosen by name.
_GIVEN = {"module": Kind("Your module", "Is the torch module that you gave.", fitters.module)}
# Kinds of caution on a table that are for an audit or a check to judge, and hold for some metrics only.
_NOT_OF_A_FIT = ("leak", "repeat", "constant")


def kind_named(name: str) -> Kind:
    """The kind of any fitted metric."""
    return (METRICS | _GIVEN)[name]


def metric_title(label: str) -> str:
    """The title of a metric's name; any other label as it is."""
    return kind_named(label).title if label in METRICS | _GIVEN else label


def fit_metric(
    table: pd.DataFrame,
    spec: Spec,
    name: str = "protected_euclidean",
    *,
    pairs: Pairs | Iterable[Sequence[Any]] | None = None,
    device: Device = None,
    **options: Any,
) -> Metric:
    """Fit a distance between the people in a table.

    Parameters
    ----------
    table : DataFrame
    spec : Spec
        Its `count` and `weight` weigh the rows. No metric learns from the outcome.
    name : str
        One of these, each with its own options:

        - "euclidean", "protected_euclidean", "logistic", "mean_difference" and "transport" have none.
        - "weighted": `weights`, by column. Those not given are 1, or learned from `pairs`.
        - "mahalanobis": `ridge`, added to the covariance before inverting; or `matrix`, Σ used as given.
        - "subspace": `stand_ins`, proxies to ignore with the protected columns.
        - "svd" needs comparable `pairs`: `n_components`, chosen from the pairs unless given.
        - "explore" needs `pairs` of both kinds: `shrinkage` toward protected Euclidean.
    pairs : Pairs or list of (a, b, comparable), optional
    device : str, optional
    **options
        The metric's own, and for any metric `scaling`: "standard" (the default) divides a number by its standard
        deviation, and "rank" takes its rank, so that a few extreme values cannot own the distance.

    Returns
    -------
    Metric

    Examples
    --------
    >>> import fairlab
    >>> table, spec = fairlab.load_example("german")
    >>> fairlab.fit_metric(table, spec, "subspace", stand_ins=["housing"], scaling="rank").summary
    'Every column counts except age, housing.'
    """
    settings = MetricSettings(name, options)
    require_known(settings)
    metric = fit_on(prepare(table, spec), settings, Pairs(() if pairs is None else pairs), device)
    metric.cautions += [
        caution for caution in metric.dataset.cautions if caution.of_features and caution.kind not in _NOT_OF_A_FIT
    ]
    warn_all(metric.cautions)
    return metric


def fit_on(dataset: Dataset, settings: MetricSettings, pairs: Pairs | None = None, device: Device = None) -> Metric:
    """`fit_metric` on a prepared dataset. It carries its cautions and does not warn."""
    require_known(settings)
    kind = kind_named(settings.name)
    usable, cautions = usable_pairs(dataset, pairs) if pairs and kind.learns else ([], [])
    if kind.needs_pairs and cautions and not usable:
        raise InputError(f"{cautions[-1]} Make the pairs on this table.")
    encoding = Encoding.fit(dataset, settings.scaling)
    metric = fit_with(Training(dataset, dataset, encoding, usable, resolve_device(device)), settings)
    metric.cautions[:0] = cautions
    return metric


def fit_with(training: Training, settings: MetricSettings) -> Metric:
    """Fit to what `training` allows. Its encoding must have the settings' scaling."""
    kind = kind_named(settings.name)
    with task(f"Fitting {kind.title}"):
        fit = kind.fit(training, **{name: value for name, value in settings.options.items() if name != "scaling"})
    stored = Stored(settings, fit, training.encoding, training.dataset.spec.id)
    metric = Metric(stored, training.device, training.dataset, training.pairs)
    if not metric.form.counted.any():
        raise InputError(f"{kind.title} leaves nothing to compare people on. Set fewer columns or directions aside.")
    return metric


def as_metric(dataset: Dataset, metric: Metric | torch.nn.Module | str | None, device: Device = None) -> Metric:
    """A metric however it was given: fitted, by name, or as a module that takes what `Metric.encode` makes."""
    if isinstance(metric, Metric):
        return metric
    if isinstance(metric, RowDistance):
        return fit_on(dataset, MetricSettings("module", {"module": deepcopy(metric)}), None, device)
    if not isinstance(metric, str | None):
        raise InputError(
            "metric must be a metric's name, a result of fit_metric, or a distance between rows from "
            f"fairlab.distances, not a {type(metric).__name__}."
        )
    return fit_on(dataset, MetricSettings() if metric is None else MetricSettings(metric), None, device)


def require_known(settings: MetricSettings) -> None:
    """Refuse a name or an option that does not exist."""
    name = settings.name
    if not isinstance(name, str) or (name not in METRICS and not (name in _GIVEN and name in settings.options)):
        closest = get_close_matches(str(name).lower(), METRICS, n=1)
        hint = f"Did you mean {closest[0]!r}? " if closest else ""
        raise InputError(f"There is no metric {name!r}. {hint}Choose from {', '.join(METRICS)}.")
    known = [*kind_named(name).options, "scaling"]
    if unknown := [option for option in settings.options if option not in known]:
        raise InputError(f"The metric {name!r} has no option {unknown[0]!r}. Its options are {', '.join(known)}.")
    choice("scaling", settings.scaling, SCALINGS)

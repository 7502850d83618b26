"""Whether a gap depends on the choice of metric or of k."""

from collections.abc import Callable

import pandas as pd

from fairlab import progress
from fairlab.audit.comparable.matched_groups import match_groups, tested
from fairlab.audit.settings import AuditSettings
from fairlab.data.dataset import Dataset
from fairlab.data.groups import groupings
from fairlab.devices import Device, resolve_device
from fairlab.errors import InputError
from fairlab.metrics.metric import Metric, MetricSettings
from fairlab.metrics.pairs.collection import Pairs
from fairlab.metrics.registry import METRICS, fit_on

KS = (4, 16, 32)
# "euclidean" and "subspace" are not here: with no proxy named, they match people as "protected_euclidean" does.
_FROM_COLUMNS = ("protected_euclidean", "mahalanobis", "logistic", "mean_difference")
_FROM_PAIRS = ("svd", "explore")


def ks_for(settings: AuditSettings) -> list[int]:
    """The numbers of neighbours to try, in rising order."""
    return sorted({*KS, settings.k})


def by_k(rows: list[dict[int, tuple[object, ...]]], ks: list[int]) -> pd.DataFrame:
    """The tested gaps at each k, from each group's `MatchedGroup.gap` by k."""
    return pd.concat([tested([row[k] for row in rows]).assign(k=k) for k in ks], ignore_index=True)


def sensitivity(
    dataset: Dataset,
    settings: AuditSettings,
    metric: Metric,
    own: pd.DataFrame,
    pairs: Pairs | None,
    device: Device,
    whole: Dataset | None = None,
) -> pd.DataFrame:
    """Every group's gap under each metric and several k. `own` is the `by_k` table of `metric`, already compared.

    Columns: `metric`, `k`, then those of the gaps. `attrs["cautions"]` names any metric that could not be fitted,
    and passes on the cautions of those learnt from pairs. If `dataset` is part of a `whole`, the metrics are fitted
    to that, since the pairs name its rows.
    """
    names = dict.fromkeys([*_FROM_COLUMNS, *(_FROM_PAIRS if pairs else ()), metric.name])
    tables, cautions = [], []
    with progress.task("Repeating the comparison under each metric", len(names) - 1) as advance:
        for name in names:
            try:
                fitted = (
                    metric if name == metric.name else fit_on(whole or dataset, MetricSettings(name), pairs, device)
                )
            except InputError as error:
                cautions.append(f"{METRICS[name].title} is left out. {error}")
                advance()
                continue
            cautions += [f"{METRICS[name].title}: {caution}" for caution in fitted.cautions if name in _FROM_PAIRS]
            gaps = own if fitted is metric else _gaps_under(fitted, dataset, settings, device, advance)
            tables.append(gaps.assign(metric=name))
    table = pd.concat(tables, ignore_index=True)
    table = table[["metric", "k", *table.columns.drop(["metric", "k"])]]
    table.attrs = {"cautions": cautions}
    return table


def _gaps_under(
    metric: Metric, dataset: Dataset, settings: AuditSettings, device: Device, advance: Callable[[float], None]
) -> pd.DataFrame:
    splits, ks, rows = groupings(dataset, settings.crossed), ks_for(settings), []
    for grouping in splits:
        for found in match_groups(dataset, metric, grouping, ks[-1], settings.sample, resolve_device(device)):
            rows.append({k: found.gap(k) for k in ks})
            advance(0)
        advance(1 / len(splits))
    return by_k(rows, ks)

"""Whether a gap depends on the choice of metric or of k."""

import pandas as pd

from fairlab import progress
from fairlab.audit.groups import groupings
from fairlab.audit.matched_groups import match_groups, tested
from fairlab.audit.metric import Metric, MetricSettings
from fairlab.audit.metrics import METRICS, fit_on
from fairlab.audit.pairs import Pairs
from fairlab.audit.settings import AuditSettings
from fairlab.devices import Device, resolve_device
from fairlab.errors import InputError
from fairlab.tables.dataset import Dataset

KS = (4, 16, 32)
# "euclidean" and "subspace" are not here: with no stand-in named, they match people as "protected_euclidean" does.
_FROM_COLUMNS = ("protected_euclidean", "mahalanobis", "logistic", "mean_difference")
_FROM_PAIRS = ("svd", "explore")


def sensitivity(
    dataset: Dataset,
    settings: AuditSettings,
    pairs: Pairs | None = None,
    device: Device = None,
    metric: Metric | None = None,
    whole: Dataset | None = None,
) -> pd.DataFrame:
    """Every group's gap under each metric and several k; `metric` takes the place of the default one of its name.

    Columns: `metric`, `k`, then those of the gaps. `attrs["cautions"]` names any metric that could not be fitted,
    and passes on the cautions of those learnt from pairs. If `dataset` is part of a `whole`, the metrics are fitted
    to that, since the pairs name its rows.
    """
    target, ks = resolve_device(device), sorted({*KS, settings.k})
    splits = groupings(dataset, settings.crossed)
    given = {} if metric is None else {metric.name: metric}
    names = dict.fromkeys([*_FROM_COLUMNS, *(_FROM_PAIRS if pairs else ()), *given])
    tables, cautions = [], []
    with progress.task("Repeating the comparison under each metric", len(names)) as advance:
        for name in names:
            try:
                fitted = given.get(name) or fit_on(whole or dataset, MetricSettings(name), pairs, device)
            except InputError as error:
                cautions.append(f"{METRICS[name].title} is left out. {error}")
                advance()
                continue
            cautions += [f"{METRICS[name].title}: {caution}" for caution in fitted.cautions if name in _FROM_PAIRS]
            rows: dict[int, list[dict[str, object]]] = {k: [] for k in ks}
            for grouping in splits:
                for found in match_groups(dataset, fitted, grouping, ks[-1], settings.sample, target):
                    for k in ks:
                        rows[k].append(found.gap(k))
                    advance(0)
                advance(1 / len(splits))
            tables += [tested(rows[k]).assign(metric=name, k=k) for k in ks]
    table = pd.concat(tables or [tested([]).assign(metric="", k=0)], ignore_index=True)
    table = table[["metric", "k", *table.columns.drop(["metric", "k"])]]
    table.attrs = {"cautions": cautions}
    return table

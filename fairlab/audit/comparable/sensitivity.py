"""Whether a gap depends on the choice of metric or of k."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd
import torch

from fairlab import progress
from fairlab.audit.comparable.groups import match_groups, with_intervals
from fairlab.audit.comparable.outcomes import Outcome
from fairlab.audit.comparable.samples import Sample
from fairlab.audit.settings import AuditSettings
from fairlab.data.dataset import Dataset
from fairlab.errors import InputError
from fairlab.metrics.metric import Metric, MetricSettings
from fairlab.metrics.pairs.collection import Pairs
from fairlab.metrics.registry import METRICS, fit_on, require_known

KS = (4, 16, 32)
# "euclidean" and "subspace" are not here: with no proxy named, they match people as "protected_euclidean" does.
_FROM_COLUMNS = ("protected_euclidean", "mahalanobis", "logistic", "mean_difference")
_FROM_PAIRS = ("svd", "explore")


def ks_for(settings: AuditSettings) -> list[int]:
    """The numbers of neighbours to try, in rising order."""
    return sorted({*KS, settings.k})


@dataclass(frozen=True, eq=False)
class Matching:
    """Who was compared under which `metric`, and the gaps that it gave `by_k`: all that a repetition needs."""

    dataset: Dataset
    outcome: Outcome
    samples: list[Sample]
    metric: Metric
    by_k: pd.DataFrame
    device: torch.device

    def sensitivity(
        self, attributes: Sequence[str], names: Sequence[str] | None, pairs: Pairs | None, whole: Dataset | None
    ) -> pd.DataFrame:
        """The gaps of these attributes under the metrics with these `names` and the chosen one, at each k.

        `attrs["cautions"]` names any metric that could not be fitted, and passes on the cautions of those learnt from
        pairs. If the dataset is part of a `whole`, the metrics are fitted to that, since the pairs name its rows.
        """
        for name in names or ():
            require_known(MetricSettings(name))
        names = [*_FROM_COLUMNS, *(_FROM_PAIRS if pairs else ())] if names is None else names
        tables, cautions, everything = [], [], dict.fromkeys([*names, self.metric.name])
        with progress.task("Repeating the comparison under each metric", len(everything) - 1) as advance:
            for name in everything:
                if name == self.metric.name:
                    tables.append(self.by_k[self.by_k["attribute"].isin(attributes)].assign(metric=name))
                    continue
                try:
                    metric = fit_on(whole or self.dataset, self.metric.settings.sibling(name), pairs, self.device)
                    tables.append(self._under(metric, attributes, advance).assign(metric=name))
                except InputError as error:
                    cautions.append(f"{METRICS[name].title} is left out. {error}")
                    advance()
                    continue
                cautions += [f"{METRICS[name].title}: {caution}" for caution in metric.cautions if metric.pairs]
        table = pd.concat(tables, ignore_index=True)
        table = table[["metric", *table.columns.drop("metric")]]
        table.attrs = {"cautions": [str(caution) for caution in cautions]}
        return table

    def _under(self, metric: Metric, attributes: Sequence[str], advance: Callable[[float], None]) -> pd.DataFrame:
        ks, rows = self.by_k["k"].unique().tolist(), []
        for sample in self.samples:
            if sample.grouping.attribute in attributes:
                for found in match_groups(self.dataset, self.outcome, metric, sample, ks, self.device):
                    rows += found.gaps(ks)
                advance(1 / len(attributes))
        others = self.by_k[~self.by_k["attribute"].isin(attributes)].drop_duplicates(["attribute", "group"])
        return with_intervals(rows, self.outcome, int(others["gap"].count()))

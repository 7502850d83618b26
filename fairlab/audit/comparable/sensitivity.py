"""Whether a gap depends on the choice of metric or of k."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
import torch

from fairlab._utils.runner import each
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
        everything = dict.fromkeys([*names, self.metric.name])
        others = [name for name in everything if name != self.metric.name]
        samples = [sample for sample in self.samples if sample.grouping.attribute in attributes]
        ks, metrics, refused = self.by_k["k"].unique().tolist(), {}, {}

        def work(job: tuple[str, Sample | None]) -> list[tuple[object, ...]]:
            """Fit a metric or, once it is fitted, match a sample under it."""
            name, sample = job
            try:
                if sample is None:
                    metrics[name] = fit_on(
                        whole or self.dataset, self.metric.settings.sibling(name), pairs, self.device
                    )
                elif name not in refused:
                    matched = match_groups(self.dataset, self.outcome, metrics[name], sample, ks, self.device)
                    return [row for found in matched for row in found.gaps(ks)]
            except InputError as error:
                refused[name] = error
            return []

        each("Fitting each metric", work, [(name, None) for name in others])
        jobs = [(name, sample) for name in others for sample in samples]
        rows = dict(zip(jobs, each("Repeating the comparison under each metric", work, jobs), strict=True))
        asked, tables, cautions = self.by_k["attribute"].isin(attributes), [], []
        other_tests = int(self.by_k[~asked].drop_duplicates(["attribute", "group"])["gap"].count())
        for name in everything:
            if name in refused:
                cautions.append(f"{METRICS[name].title} is left out. {refused[name]}")
            elif name in metrics:
                found = [row for sample in samples for row in rows[name, sample]]
                tables.append(with_intervals(found, self.outcome, other_tests).assign(metric=name))
                cautions += [f"{METRICS[name].title}: {text}" for text in metrics[name].cautions if metrics[name].pairs]
            else:
                tables.append(self.by_k[asked].assign(metric=name))
        table = pd.concat(tables, ignore_index=True)
        table = table[["metric", *table.columns.drop("metric")]]
        table.attrs = {"cautions": [str(caution) for caution in cautions]}
        return table

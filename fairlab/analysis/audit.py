"""A whole audit of one dataset: group rates, comparable cases and the finding in words."""

from dataclasses import dataclass

import pandas as pd

from fairlab.audit.cases import Comparison, compare
from fairlab.audit.rates import rates_of
from fairlab.audit.settings import AuditSettings
from fairlab.data.dataset import Dataset
from fairlab.devices import Device
from fairlab.metrics.metric import Metric
from fairlab.metrics.pairs.collection import Pairs


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """`rates` is what `group_rates` returns, and `comparison` what `compare_cases` does."""

    rates: pd.DataFrame
    comparison: Comparison

    @property
    def summary(self) -> str:
        """The finding in one sentence."""
        return self.comparison.summary

    @property
    def cautions(self) -> list[str]:
        """What a reader of the finding must also know."""
        return self.comparison.cautions

    def __repr__(self) -> str:
        return repr(self.comparison)

    def _repr_html_(self) -> str:
        return self.comparison._repr_html_()


def run_audit(dataset: Dataset, metric: Metric, settings: AuditSettings, device: Device = None) -> Audit:
    """Rates and comparable cases under one set of settings."""
    rates = rates_of(dataset, crossed=settings.crossed, within=settings.within)
    return Audit(rates, compare(dataset, metric, settings, device))


def vary(audit: Audit, pairs: Pairs | None, whole: Dataset | None = None) -> pd.DataFrame:
    """The audit's gaps under each metric and several k, with cautions in `attrs` and no warnings."""
    return audit.comparison._varied(pairs, whole)

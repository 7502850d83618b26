"""An analysis as a whole: repeat it, report it, save it."""

from collections.abc import Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import pandas as pd

from fairlab.analysis.choices import Choices
from fairlab.analysis.pipeline import Pipeline
from fairlab.analysis.results import Results
from fairlab.analysis.saved import from_json, to_json
from fairlab.analysis.source import Source
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.spec import Spec
from fairlab.devices import Device
from fairlab.io.writing import require_folder, write_atomically
from fairlab.metrics.pairs.collection import Pairs


class Analysis:
    """A table with every choice that the workbench offers. Results are computed once, when first needed.

    metric, metric_options, pairs: as for `fit_metric`.
    rules: any of published, min_support, min_confidence, max_length, min_improvement, max_dci, max_proxy,
        max_rules and max_ds.
    audit: any of k, crossed, within and sample.
    """

    def __init__(
        self,
        table: pd.DataFrame,
        spec: Spec,
        *,
        metric: str = "protected_euclidean",
        metric_options: Mapping[str, Any] | None = None,
        pairs: Pairs | None = None,
        rules: Mapping[str, Any] | None = None,
        audit: Mapping[str, Any] | None = None,
        device: Device = None,
    ) -> None:
        listed = Pairs(() if pairs is None else pairs)
        self._choices = Choices.from_keywords(listed, metric, metric_options or {}, rules or {}, audit or {})
        # The copy shares its memory until either is changed, and keeps the hash true to what was analysed.
        self._dataset = prepare(table.copy(deep=False) if isinstance(table, pd.DataFrame) else table, spec)
        self._source = Source()
        self._device = device

    @classmethod
    def _of(cls, source: Source, dataset: Dataset, choices: Choices, device: Device) -> Self:
        analysis = cls.__new__(cls)
        analysis._source, analysis._dataset, analysis._choices, analysis._device = source, dataset, choices, device
        return analysis

    @classmethod
    def load(cls, path: str | PathLike[str], table: pd.DataFrame, *, device: Device = None) -> Self:
        """A saved analysis, on the table that it was saved on."""
        saved = from_json(Path(path).read_bytes(), Path(path).name)
        return cls._of(saved.source, saved.dataset(table), saved.choices, device)

    @property
    def spec(self) -> Spec:
        """The roles of the columns."""
        return self._dataset.spec

    @property
    def pairs(self) -> Pairs:
        """The pairs from which "svd" and "explore" learn."""
        return self._choices.pairs

    @cached_property
    def _results(self) -> Results:
        return Pipeline(self._source, self._dataset, self._choices, self._device)["results"]

    def figures(self) -> dict[str, Any]:
        """The report's figures, in types that JSON can hold. A figure without enough data is None."""
        return self._results.figures()

    def report(self, path: str | PathLike[str], *, include_rows: bool = False) -> None:
        """Write the report as one HTML file. It holds individual people's rows only with `include_rows`."""
        from fairlab.report.document import render  # loads the plotting libraries

        require_folder(Path(path))
        write_atomically(path, render(self._results, include_rows))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the choices, but not the table, as JSON."""
        write_atomically(path, to_json(self._source, self._dataset, self._choices))

    def __repr__(self) -> str:
        protected = ", ".join(self.spec.protected) or "nothing"
        return (
            f"<Analysis of {self._dataset.outcome_text} by {protected}: {len(self._dataset):,} rows, "
            f"{self._choices.metric_settings.name} metric, {len(self.pairs):,} pairs>"
        )

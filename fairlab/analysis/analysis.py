"""An analysis as a whole: repeat it, report it, save it."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import pandas as pd

from fairlab._utils.resources import Device
from fairlab.analysis.pipeline import Pipeline
from fairlab.analysis.saved import read_saved, to_json
from fairlab.analysis.settings import Choices, Source
from fairlab.audit.findings import Findings
from fairlab.data.dataset import prepare
from fairlab.data.spec import Spec
from fairlab.io.writing import require_folder, write_atomically
from fairlab.metrics.pairs import Pairs
from fairlab.metrics.registry import MetricSettings


class Analysis:
    """A table with every choice that the workbench offers. Results are computed once, when first needed.

    Parameters
    ----------
    table, spec, metric, metric_options, pairs, device
        As for `fit_metric`.
    rules : dict, optional
        Any of published, min_support, min_confidence, max_length, min_improvement, max_dci, max_proxy, max_rules,
        max_ds, monotone and worst_group.
    audit : dict, optional
        Any of k, crossed, within, period and sample; `sensitivity` or `subgroups` set to False skips that part.
    models : dict, optional
        What the scorecard and the Models screen aim for: attribute, constraint, max_gap and objective, as for
        `compare_models`. A column of scores to compare is given by column, with cutoff and side or with favourable.
    note : str
        Your own words for page one of the report. They are saved with the analysis.

    Examples
    --------
    Write a report, save the choices, and apply them to another table:

    >>> import fairlab, tempfile
    >>> table, spec = fairlab.load_example("german")
    >>> analysis = fairlab.Analysis(table, spec, audit={"k": 8})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     analysis.report(f"{folder}/report.html", note="Reviewed on 3 May.")
    ...     analysis.save(f"{folder}/saved.json")
    ...     fairlab.Analysis.load(f"{folder}/saved.json", table[:500], settings_only=True)
    <Analysis of credit = good by age: 500 rows, protected_euclidean metric, 0 pairs>
    """

    def __init__(
        self,
        table: pd.DataFrame,
        spec: Spec,
        *,
        metric: str = MetricSettings.name,
        metric_options: Mapping[str, Any] | None = None,
        pairs: Pairs | None = None,
        rules: Mapping[str, Any] | None = None,
        audit: Mapping[str, Any] | None = None,
        models: Mapping[str, Any] | None = None,
        note: str = "",
        device: Device = None,
    ) -> None:
        settings = metric, metric_options or {}, rules or {}, audit or {}, models or {}, note
        choices = Choices.from_keywords(Pairs(() if pairs is None else pairs), *settings)
        # The copy shares its memory until either is changed, and keeps the hash true to what was analysed.
        dataset = prepare(table.copy(deep=False) if isinstance(table, pd.DataFrame) else table, spec)
        self._steps = Pipeline(Source(), dataset, choices, device)

    @classmethod
    def _of(cls, steps: Pipeline) -> Self:
        analysis = cls.__new__(cls)
        analysis._steps = steps
        return analysis

    @classmethod
    def load(
        cls,
        path: str | PathLike[str],
        table: pd.DataFrame,
        *,
        settings_only: bool = False,
        answers: Mapping[str, Any] | None = None,
        device: Device = None,
    ) -> Self:
        """Open what `save` wrote, on the table that it was saved on.

        Parameters
        ----------
        settings_only : bool
            Apply its roles and settings to another table, such as next month's, without the pairs.
        answers : dict, optional
            Changes to its Spec, such as one of the `choices` of a `Question` that its findings raise.
        """
        saved = read_saved(path)
        if answers:
            saved = replace(saved, spec=saved.spec.updated(**answers))
        if settings_only:
            parts = Source(), prepare(table, saved.spec), saved.without_pairs()
        else:
            parts = *saved.reopened(table), saved.choices
        return cls._of(Pipeline(*parts, device, guessed=saved.guessed))

    @property
    def spec(self) -> Spec:
        """The roles of the columns."""
        return self._steps["dataset"].spec

    @property
    def pairs(self) -> Pairs:
        """The pairs from which a metric learns."""
        return self._steps["pairs"]

    @property
    def findings(self) -> Findings:
        """What `findings` gives under these choices."""
        return self._steps["findings"]

    def figures(self, *, appendix: bool = True) -> dict[str, Any]:
        """The report's figures and cautions, in types that JSON can hold. A figure without enough data is None.

        `appendix` is as for `report`. Its figures take longer.
        """
        return self._steps["results"].figures(self._steps["appendix"] if appendix else None)

    def report(
        self, path: str | PathLike[str], *, note: str | None = None, appendix: bool = False, include_rows: bool = False
    ) -> None:
        """Write the report as one HTML file.

        Parameters
        ----------
        note : str, optional
            Your own words, for page one. By default those that were saved with the analysis.
        appendix : bool
            Add the gap under other metrics, and the rules and the scorecard that fairlab fits to the table.
        include_rows : bool
            Add individual people's rows, for case review.
        """
        require_folder(Path(path))
        fitted = self._steps["appendix"] if appendix else None
        write_atomically(path, self._steps["results"].report(fitted, include_rows=include_rows, note=note))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the choices, but not the table, as JSON."""
        write_atomically(path, to_json(*(self._steps[name] for name in ("source", "dataset", "choices", "guessed"))))

    def __repr__(self) -> str:
        dataset = self._steps["dataset"]
        return (
            f"<Analysis of {dataset.outcome_text} by {', '.join(self.spec.protected) or 'nothing'}: "
            f"{len(dataset):,} rows, {self._steps['metric_settings'].name} metric, {len(self.pairs):,} pairs>"
        )

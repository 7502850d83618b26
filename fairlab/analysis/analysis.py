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
    table : DataFrame
        The decisions.
    spec : Spec
        The roles of its columns.
    metric, metric_options, pairs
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
    device : str, optional
        "cpu" or "cuda".

    Examples
    --------
    >>> import fairlab
    >>> fairlab.Analysis(*fairlab.load_example("german"), audit={"k": 8})
    <Analysis of credit = good by age: 1,000 rows, protected_euclidean metric, 0 pairs>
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
        listed = Pairs(() if pairs is None else pairs)
        choices = Choices.from_keywords(
            listed, metric, metric_options or {}, rules or {}, audit or {}, models or {}, note
        )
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
        """Open a saved analysis.

        Parameters
        ----------
        path : str or path
            What `save` wrote.
        table : DataFrame
            The table that it was saved on.
        settings_only : bool
            Apply its roles and settings to another table, such as next month's, without the pairs.
        answers : dict, optional
            Changes to its Spec, such as one of the `choices` of a `Question` that its findings raise.
        device : str, optional
            "cpu" or "cuda".

        Returns
        -------
        Analysis

        Examples
        --------
        >>> import fairlab, tempfile
        >>> table, spec = fairlab.load_example("german")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     fairlab.Analysis(table, spec).save(f"{folder}/saved.json")
        ...     fairlab.Analysis.load(f"{folder}/saved.json", table[:500], settings_only=True).spec == spec
        True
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
        """The report's figures and cautions.

        Parameters
        ----------
        appendix : bool
            Include the gap under other metrics, and the rules and the scorecard that fairlab fits. They take longer.

        Returns
        -------
        dict
            In types that JSON can hold. A figure without enough data is None.

        Examples
        --------
        >>> import fairlab
        >>> fairlab.Analysis(*fairlab.load_example("loans", rows=200)).figures()["outcome"]
        'decision = approved'
        """
        return self._steps["results"].figures(self._steps["appendix"] if appendix else None)

    def report(
        self, path: str | PathLike[str], *, note: str | None = None, appendix: bool = False, include_rows: bool = False
    ) -> None:
        """Write the report as one HTML file.

        Parameters
        ----------
        path : str or path
            Where to write it.
        note : str, optional
            Your own words, for page one. By default those that were saved with the analysis.
        appendix : bool
            Add the gap under other metrics, and the rules and the scorecard that fairlab fits to the table.
        include_rows : bool
            Add individual people's rows, for case review.

        Examples
        --------
        >>> import fairlab, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     fairlab.Analysis(*fairlab.load_example("loans", rows=200)).report(f"{folder}/report.html")
        """
        require_folder(Path(path))
        fitted = self._steps["appendix"] if appendix else None
        write_atomically(path, self._steps["results"].report(fitted, include_rows=include_rows, note=note))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the choices, but not the table, as JSON. `load` has an example.

        Parameters
        ----------
        path : str or path
            Where to write them.
        """
        write_atomically(path, to_json(*(self._steps[name] for name in ("source", "dataset", "choices", "guessed"))))

    def __repr__(self) -> str:
        dataset = self._steps["dataset"]
        return (
            f"<Analysis of {dataset.outcome_text} by {', '.join(self.spec.protected) or 'nothing'}: "
            f"{len(dataset):,} rows, {self._steps['metric_settings'].name} metric, {len(self.pairs):,} pairs>"
        )

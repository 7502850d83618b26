"""`compare_models`: which model of a table to use, and what each would cost."""

from typing import Any

import pandas as pd

from fairlab._utils.arguments import choice
from fairlab._utils.resources import Device
from fairlab.analysis.model_audit import ModelAudit, audit_of
from fairlab.analysis.pipeline import Pipeline
from fairlab.analysis.settings import Choices, Source
from fairlab.data.dataset import prepare
from fairlab.data.spec import Spec
from fairlab.errors import InputError, warn_all
from fairlab.metrics.metric import Metric, as_metric
from fairlab.models.candidates import OWN, RULES, named_models
from fairlab.models.evaluation import Fitted
from fairlab.models.standings import MEASURES, Standings
from fairlab.results import Caution, as_html
from fairlab.rules.parity import ACCURACY, MAX_GAP, PARITY
from fairlab.rules.settings import ModelSettings


class ModelComparison:
    """What `compare_models` found. Its methods take a name from `table["model"]`.

    Attributes
    ----------
    recommended : str or None
        The model to use: of those that are useful and meet the limit on held-out rows, the most accurate, or a simpler
        one that cannot be told from it. None if there is no such model.
    reason : str
        Why, in one sentence.
    summary : str
        That, with the figures behind it and the columns that were left out.
    table : DataFrame
        A line a model, on the same held-out rows: `model`, `kind`, and `accuracy`, `balanced` accuracy and the `gap`,
        each with `_low` and `_high`. `meets_limit` is about the gap on these rows. A model is `useful` if it does
        better than always giving the commonest answer, and `constant` if instead it gives nearly everyone one answer.
    attribute, constraint : str
        Which gap that is: the highest group's rate less the lowest's.
    max_gap, objective
        The limit, and what the models are judged by.
    cautions : list of Caution
        What could mislead about the whole comparison, and any model that could not be fitted.

    Examples
    --------
    >>> import fairlab
    >>> table, spec = fairlab.load_example("german")
    >>> compared = fairlab.compare_models(table[:100], spec)
    >>> compared.table["model"].tolist()[-2:]
    ['Repaired trees, group known', 'Repaired trees, blind']
    """

    def __init__(self, standings: Standings) -> None:
        self._standings, settings = standings, standings.settings
        self.table, self.cautions, self.attribute = standings.table, standings.cautions, standings.attribute
        self.constraint, self.max_gap, self.objective = settings.constraint, settings.max_gap, settings.objective
        self.recommended, self.reason = standings.recommended, standings.reason
        self.summary = " ".join(filter(None, [self.reason, standings.detail, standings.split.train.left_out_text]))

    def model(self, name: str) -> Any:
        """A fitted model.

        Parameters
        ----------
        name : str

        Returns
        -------
        estimator
            It takes rows of the table. For a column of scores, None.

        Examples
        --------
        >>> import fairlab
        >>> table, spec = fairlab.load_example("german")
        >>> compared = fairlab.compare_models(table[:100], spec)
        >>> type(compared.model("Scorecard")).__name__
        'Scorecard'
        """
        return self._standings.fitted(name).model

    def figures(self, name: str) -> pd.DataFrame:
        """A model's figures on other held-out rows than those of `table`, which choosing it has not flattered.

        Parameters
        ----------
        name : str

        Returns
        -------
        DataFrame
            model, figure, attribute, value, low, high and rows.

        Examples
        --------
        >>> import fairlab
        >>> table, spec = fairlab.load_example("german")
        >>> compared = fairlab.compare_models(table[:100], spec)
        >>> compared.figures("Boosted trees").loc[0, "figure"]
        'Accuracy'
        """
        return self._standings.fitted(name).final.figures.assign(model=name)

    def changes(self, name: str, against: str | None = None) -> pd.DataFrame:
        """Who gains and who loses in each group, on the rows of `figures`.

        Parameters
        ----------
        name : str
        against : str, optional
            The model that it would replace. By default the outcomes on record.

        Returns
        -------
        DataFrame
            attribute, group, rows, and how many of them `gain` the favourable answer or `lose` it.

        Examples
        --------
        >>> import fairlab
        >>> table, spec = fairlab.load_example("german")
        >>> compared = fairlab.compare_models(table[:100], spec)
        >>> int(compared.changes("Scorecard", against="Scorecard")["gain"].sum())
        0
        """
        return self._standings.changes(name, against)

    def audit(self, name: str, metric: Metric | str | None = None) -> ModelAudit:
        """`audit_model` for one of the models, on the rows of `figures`.

        Parameters
        ----------
        name : str
        metric : Metric or str, optional

        Returns
        -------
        ModelAudit

        Examples
        --------
        >>> import fairlab
        >>> table, spec = fairlab.load_example("german")
        >>> compared = fairlab.compare_models(table[:100], spec)
        >>> float(compared.audit("Scorecard").flips["share"].max())
        0.0
        """
        return audit_fitted(
            self._standings.fitted(name), None if metric is None else as_metric(self._standings.split.train, metric)
        )

    def code(self, name: str) -> str:
        """Python that builds a model again, once `fairlab` and `table` are known.

        Parameters
        ----------
        name : str

        Returns
        -------
        str
            It sets `model`. Empty for your own models.

        Examples
        --------
        >>> import fairlab
        >>> table, spec = fairlab.load_example("german")
        >>> compared = fairlab.compare_models(table[:100], spec)
        >>> compared.code("Boosted trees").splitlines()[2]
        'model = fairlab.BoostedTrees('
        """
        code = self._standings.fitted(name).code
        return code and f"spec = fairlab.{self._standings.split.train.spec!r}\n{code}"

    def cautions_on(self, name: str) -> list[Caution]:
        """What could mislead about one model.

        Parameters
        ----------
        name : str

        Returns
        -------
        list of Caution

        Examples
        --------
        >>> import fairlab
        >>> table, spec = fairlab.load_example("german")
        >>> compared = fairlab.compare_models(table[:100], spec)
        >>> compared.cautions_on("Constant answer")[0].kind
        'no_better'
        """
        return self._standings.cautions_on(name)

    def __repr__(self) -> str:
        return "\n".join([self.summary, *(f"Caution: {caution}" for caution in self.cautions)])

    def _repr_html_(self) -> str:
        listed = (self.table["kind"] != RULES) | (self.table["model"] == self.recommended)
        columns = ["model", MEASURES[self.objective], "gap", "gap_low", "gap_high", "meets_limit", "useful"]
        return as_html(self.summary, self.table.loc[listed, columns], cautions=self.cautions)


def audit_fitted(found: Fitted[Any], metric: Metric | None, device: Device = None) -> ModelAudit:
    """The audit of a model on the final rows."""
    if found.model is None:
        raise InputError(f"{found.name} is a column, which cannot be asked about other rows. Pass the model itself.")
    rows = found.final.rows.dataset
    return audit_of(found.model, rows, metric, device=device, cleaned=found.kind != OWN, **found.reading)


def compare_models(
    table: pd.DataFrame,
    spec: Spec,
    models: Any = None,
    *,
    attribute: str | None = None,
    constraint: str = PARITY,
    max_gap: float = MAX_GAP,
    objective: str = ACCURACY,
    device: Device = None,
) -> ModelComparison:
    """Accuracy against a gap for DAAR at each threshold, a scorecard, boosted trees, their repairs and your models.

    They are fitted on `training_rows` and judged on the same other rows. One that fails is named in the cautions.

    Parameters
    ----------
    table : DataFrame
    spec : Spec
    models : model or dict of models by name, optional
        Your own: an estimator or function as for `audit_model`, or ``(model, {"columns": [...]})`` with any of that
        function's columns, classes, cutoff and encode. Or a column, which no other model then reads: the name of one
        of answers or probabilities, ``(column, cutoff)`` or ``(column, cutoff, "below")`` for other scores, and
        ``(column, ["Low"])`` for a score in words, with those that are favourable.
    attribute : str, optional
        Whose groups are compared, and the limit set for. By default the first protected one.
    constraint : {"demographic_parity", "equal_opportunity", "equalized_odds"}
        Which rates are compared.
    max_gap : float, default 0.02
        The limit: the scorecard and the repairs are fitted to it, and every model is judged by it.
    objective : {"accuracy", "balanced_accuracy"}
        What the models are fitted for and ranked by. Balanced accuracy suits a rare outcome.
    device : str, optional
        Where rules are mined.

    Returns
    -------
    ModelComparison

    Examples
    --------
    >>> import fairlab
    >>> table, spec = fairlab.load_example("german")
    >>> compared = fairlab.compare_models(table[:100], spec)
    >>> compared.table["kind"].unique().tolist()[:4]
    ['Rules', 'Constant answer', 'Scorecard', 'Boosted trees']
    """
    settings, dataset = ModelSettings(attribute, constraint, max_gap, objective), prepare(table, spec)
    if attribute is not None:
        choice("attribute", attribute, spec.protected)
    steps = Pipeline(Source(), dataset, Choices(model_settings=settings), device, own_models=named_models(models))
    compared = ModelComparison(steps["models"])
    warn_all(compared.cautions)
    return compared

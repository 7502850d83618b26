"""Every model of a table on one scale of accuracy against a gap."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from fairlab._utils.arguments import choice
from fairlab._utils.devices import Device
from fairlab._utils.display import as_html
from fairlab._utils.frames import listing
from fairlab._utils.progress import Cancelled
from fairlab.analysis.choices import Choices
from fairlab.analysis.model_audit import ModelAudit, audit_of
from fairlab.analysis.pipeline import Pipeline
from fairlab.analysis.source import Source
from fairlab.data.dataset import prepare
from fairlab.data.spec import Spec
from fairlab.errors import InputError, describe, warn_all
from fairlab.metrics.metric import Metric
from fairlab.metrics.registry import as_metric
from fairlab.models import candidates
from fairlab.models.candidates import AWARE, BLIND, KINDS, OWN, RULES, TREES, ScorecardResult
from fairlab.models.evaluation import Evaluation, Fitted, Split, table_cautions
from fairlab.models.parity import checked_constraint, checked_gap
from fairlab.models.study import RuleStudy
from fairlab.models.tradeoff import CONSTANT, SCORECARD, THRESHOLDS, Curve
from fairlab.rules.settings import ScorecardSettings, Thresholds
from fairlab.stats.estimates import MIN_ROWS, NOT_ENOUGH

RECORDED = "The recorded outcomes"
# With intervals of the gap as wide as this, the models' order along it is mostly chance.
TOO_WIDE = 0.15


class ModelComparison:
    """What `compare_models` found. Its methods take a name from `table["model"]`.

    Attributes
    ----------
    table : DataFrame
        A line a model, on the same held-out rows: `model`, `kind`, and `accuracy`, `balanced` accuracy and the `gap`,
        each with `_low` and `_high`. `constant` marks models that give nearly everyone one answer.
    attribute, constraint : str
        Which gap that is: the highest group's rate less the lowest's.
    summary : str
        The main models in words.
    cautions : list of str
        What could mislead about the whole comparison, and any model that could not be fitted.

    Examples
    --------
    >>> import fairlab
    >>> compared = fairlab.compare_models(*fairlab.load_example("loans", rows=60))
    >>> compared.table["model"].tolist()[-2:]
    ['Repaired trees, group known', 'Repaired trees, blind']
    """

    def __init__(
        self,
        split: Split,
        attribute: str,
        constraint: str,
        models: Sequence[Fitted[Any]],
        rules: tuple[RuleStudy, Curve] | None,
        failures: Mapping[str, str],
    ) -> None:
        self.attribute, self.constraint, self._split = attribute, constraint, split
        self._models, self._study = {model.name: model for model in models}, rules and rules[0]
        parts = [model.points for model in sorted(models, key=lambda model: KINDS.index(model.kind))]
        self._thresholds: dict[str, Thresholds] = {}
        if rules is not None:
            settings = rules[1].points[rules[1].points["model"] == THRESHOLDS]
            pairs = [Thresholds(*pair) for pair in settings[["max_dci", "max_proxy"]].fillna(1).values.tolist()]
            self._thresholds = {rules_name(pair): pair for pair in pairs}
            parts.insert(0, settings.assign(model=list(map(rules_name, pairs)), kind=RULES))
        points = pd.concat(parts, ignore_index=True).drop_duplicates(["model", "attribute"], keep="last")
        points = points[points["attribute"] == attribute].rename(columns=lambda name: name.replace(constraint, "gap"))
        figures = [f"{name}{end}" for name in ("accuracy", "balanced", "gap") for end in ("", "_low", "_high")]
        self.table = points[["model", "kind", *figures, "constant"]].reset_index(drop=True)
        failed = [f"{name} could not be compared. {why}" for name, why in failures.items()]
        self.cautions = [*failed, *table_cautions(split), *self._own_cautions()]

    @cached_property
    def summary(self) -> str:
        lines = self.table.dropna(subset=["gap", "accuracy"]).set_index("model")
        if lines.empty:
            return (
                f"There is {NOT_ENOUGH} for a gap by {self.attribute}: it takes two groups of {MIN_ROWS} held-out rows."
            )
        named = [*lines.index[lines["kind"] == OWN][:1], *(name for name in (TREES, BLIND) if name in lines.index)]
        sentences = []
        for place, (name, line) in enumerate(lines.loc[named or lines["accuracy"].nlargest(1).index].iterrows()):
            gap = f"with a gap of {100 * line['gap']:.1f} points{'' if place else f' by {self.attribute}'}"
            how = "by giving nearly everyone one answer" if line["constant"] else gap
            sentences.append(f"{name}: {line['accuracy']:.1%} right, {how}.")
        if TREES in named and BLIND in named and lines.loc[BLIND, "gap"] >= lines.loc[TREES, "gap"]:
            sentences.append("On the held-out rows, the repair did not narrow the gap.")
        return " ".join(sentences)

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
        >>> compared = fairlab.compare_models(*fairlab.load_example("loans", rows=60))
        >>> type(compared.model("Scorecard")).__name__
        'Scorecard'
        """
        return self._candidate(name).model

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
        >>> compared = fairlab.compare_models(*fairlab.load_example("loans", rows=60))
        >>> compared.figures("Boosted trees").loc[0, "figure"]
        'Accuracy'
        """
        return self._candidate(name).final.figures.assign(model=name)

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
        >>> compared = fairlab.compare_models(*fairlab.load_example("loans", rows=60))
        >>> int(compared.changes("Scorecard", against="Scorecard")["gain"].sum())
        0
        """
        rows = self._split.final
        before = (
            Evaluation(rows, RECORDED, rows.truth) if against in (None, RECORDED) else self._candidate(against).final
        )
        return self._candidate(name).final.changes(before)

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
        >>> compared = fairlab.compare_models(*fairlab.load_example("loans", rows=60))
        >>> float(compared.audit("Scorecard").flips["share"].max())
        0.0
        """
        return audit_candidate(self._candidate(name), None if metric is None else as_metric(self._split.train, metric))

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
        >>> compared = fairlab.compare_models(*fairlab.load_example("loans", rows=60))
        >>> compared.code("Boosted trees").splitlines()[2]
        'model = fairlab.BoostedTrees('
        """
        code = self._candidate(name).code
        return code and f"spec = fairlab.{self._split.train.spec!r}\n{code}"

    def cautions_on(self, name: str) -> list[str]:
        """What could mislead about one model.

        Parameters
        ----------
        name : str

        Returns
        -------
        list of str

        Examples
        --------
        >>> import fairlab
        >>> compared = fairlab.compare_models(*fairlab.load_example("loans", rows=60))
        >>> compared.cautions_on("Constant answer")[0][:15]
        'Nearly constant'
        """
        found = self._candidate(name)
        own = [caution for caution in found.cautions if caution not in self.cautions]
        said = any(caution.startswith("Nearly constant") for caution in own)
        return own if said else candidates.constant_caution(found.final) + own

    def __repr__(self) -> str:
        return "\n".join([self.summary, *(f"Caution: {caution}" for caution in self.cautions)])

    def _repr_html_(self) -> str:
        shown = self.table.loc[self.table["kind"] != RULES, ["model", "accuracy", "gap", "gap_low", "gap_high"]]
        return as_html(self.summary, shown, cautions=self.cautions)

    def _candidate(self, name: Any) -> Fitted[Any]:
        if name not in self._models and self._study and name in self._thresholds:
            result = self._study.at(self._thresholds[name])
            self._models[name] = candidates.from_fitted(result, name, RULES, result.cautions)
        if name not in self._models:
            raise InputError(f"There is no model {name!r}. Choose from {listing(self.table['model'][::-1], 8)}.")
        return self._models[name]

    def _own_cautions(self) -> list[str]:
        spec, rows, table = self._split.train.spec, self._split.choosing, self.table
        cautions = [
            f"{name} may have been fitted on the held-out rows. If so, it looks more accurate here than it is."
            for name in table.loc[table["kind"] == OWN, "model"]
        ]
        varied = table[~table["constant"]].dropna(subset="gap")
        if len(varied) and (width := np.median(varied["gap_high"] - varied["gap_low"])) > TOO_WIDE:
            cautions.append(
                f"With {len(rows):,} held-out rows a gap's interval is about {100 * width:.0f} points wide, so a small "
                "gap here does not show that a model has none."
            )
        sizes = rows.groups[self.attribute].value_counts()
        if len(varied) and len(small := sizes.index[(sizes < MIN_ROWS) & (sizes > 0)]):
            cautions.append(f"The gaps leave out {listing(small)}: fewer than {MIN_ROWS} held-out rows.")
        if spec.truth is not None:
            cautions.append(
                f"Accuracy here is agreement with {spec.outcome}, not with {spec.truth}. "
                f"To predict what really happened, make {spec.truth} the outcome."
            )
        return cautions


def rules_name(thresholds: Thresholds) -> str:
    return f"Rules at DCI ≤ {thresholds.max_dci:g}, proxy score ≤ {thresholds.max_proxy:g}"


def card_candidate(card: ScorecardResult) -> Fitted[Any]:
    return candidates.from_fitted(card, SCORECARD, SCORECARD, card.cautions)


def audit_candidate(found: Fitted[Any], metric: Metric | None, device: Device = None) -> ModelAudit:
    """The audit of a model on the final rows."""
    if found.model is None:
        raise InputError(f"{found.name} is a column, which cannot be asked about other rows. Pass the model itself.")
    return audit_of(found.model, found.final.rows.dataset, metric, device=device, cleaned=found.kind != OWN)


def named_models(models: Any) -> dict[str, Any]:
    """One's own models by name, from one model or a dictionary of them."""
    named = models if isinstance(models, Mapping) else {} if models is None else {OWN: models}
    if taken := set(named) & (set(KINDS) - {OWN} | {RECORDED}):
        raise InputError(f"{listing(taken)} names one of fairlab's models. Give yours another name.")
    return {str(name): model for name, model in named.items()}


def attempt_all(builders: Mapping[str, Callable[[], Any]]) -> tuple[dict[str, Any], dict[str, str]]:
    """By name, what was built, and why the rest could not be."""
    built, failures = {}, {}
    for name, build in builders.items():
        try:
            built[name] = build()
        except Cancelled:
            raise
        except Exception as error:
            failures[name] = describe(error)
    return built, failures


def compare_models(
    table: pd.DataFrame,
    spec: Spec,
    models: Any = None,
    *,
    attribute: str | None = None,
    constraint: str = "demographic_parity",
    max_gap: float = 0.02,
    device: Device = None,
) -> ModelComparison:
    """Accuracy against a gap for DAAR at each threshold, a scorecard, boosted trees, their repairs and your models.

    They are fitted on `training_rows` and judged on the same other rows. One that fails is named in the cautions.

    Parameters
    ----------
    table : DataFrame
    spec : Spec
    models : model or dict of models by name, optional
        Your own: an estimator or function as for `audit_model`, the name of a column of answers or probabilities, or
        ``(column, cutoff)`` or ``(column, cutoff, "below")`` for other scores. No other model reads such a column.
    attribute : str, optional
        Whose groups are compared, and the trees repaired for. By default the first protected one.
    constraint : {"demographic_parity", "equal_opportunity", "equalized_odds"}
        Which rates are compared.
    max_gap : float, default 0.02
        The limit of the repairs.
    device : str, optional
        Where rules are mined.

    Returns
    -------
    ModelComparison

    Examples
    --------
    >>> import fairlab
    >>> compared = fairlab.compare_models(*fairlab.load_example("loans", rows=60))
    >>> compared.table["kind"].unique().tolist()[:4]
    ['Rules', 'Constant answer', 'Scorecard', 'Boosted trees']
    """
    own, constraint, max_gap = named_models(models), checked_constraint(constraint), checked_gap(max_gap)
    scores = [model if isinstance(model, str) else model[0] for model in own.values() if isinstance(model, str | tuple)]
    dataset = prepare(table, spec)
    if read := [name for name in scores if name in dataset.features]:
        dataset = prepare(table, spec.without(read))
    if not spec.protected:
        raise InputError("Models are compared by a gap between groups, and no attribute is protected. Choose one.")
    attribute = choice("attribute", spec.protected[0] if attribute is None else attribute, spec.protected)
    steps = Pipeline(Source(), dataset, Choices(scorecard_settings=ScorecardSettings(monotone=True)), device)
    split = steps["split"]
    repair = partial(candidates.repaired_trees, split, attribute, constraint, max_gap)
    built, failures = attempt_all(
        {
            RULES: lambda: (steps["study"], steps["curve"]),
            CONSTANT: partial(candidates.constant_answer, split),
            SCORECARD: lambda: card_candidate(steps["scorecard"]),
            TREES: partial(candidates.boosted_trees, split),
            BLIND: partial(repair, blind=True),
            AWARE: partial(repair, blind=False),
            **{name: partial(candidates.own_model, split, name, model) for name, model in own.items()},
        }
    )
    rules = built.pop(RULES, None)
    compared = ModelComparison(split, attribute, constraint, list(built.values()), rules, failures)
    warn_all(compared.cautions)
    return compared

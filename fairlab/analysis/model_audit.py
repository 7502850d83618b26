"""A model's audit: the findings on its answers, the answers that flip, and its worst cases."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fairlab._utils.devices import Device
from fairlab._utils.display import as_html
from fairlab._utils.frames import name_some
from fairlab.analysis.findings import Findings
from fairlab.audit.findings import findings_of
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.groups import groupings
from fairlab.data.proxies import proxy_ranking
from fairlab.data.spec import Spec
from fairlab.errors import InputError, warn_all
from fairlab.metrics.metric import Metric
from fairlab.metrics.registry import as_metric, metric_title
from fairlab.models.adapter import Adapter
from fairlab.models.candidates import constant_caution
from fairlab.models.evaluation import Evaluation
from fairlab.models.flips import Swap, count_flips, named_swaps
from fairlab.models.repair_results import LEAST_PROXY
from fairlab.models.split import HeldOut, Sides
from fairlab.models.worst_cases import POOL, Found, find_worst_cases
from fairlab.stats.estimates import NOT_ENOUGH


@dataclass(frozen=True, eq=False, repr=False)
class ModelAudit:
    """What `audit_model` found.

    Attributes
    ----------
    summary : str
        The flips, the search and the leading findings in words, one to a line.
    flips : DataFrame
        For each protected `attribute` and each swap asked for: the `share` of people whose answer changes, with its
        95% interval `low` to `high`, and how many `changed` of how many `rows`.
    worst_cases : DataFrame
        The 20 people whom the model scores farthest from an alike twin: `id`, `score`, `twin_score`, `difference`,
        whether the answer `flips`, the `distance` under the metric, the column that is the main `driver`, and the
        `changes` in words. It is a lower bound, and may be empty for an unfair model.
    people, twins : DataFrame
        Those people and their twins in the original columns, in the same order.
    drivers : DataFrame
        Over all twins found: each `column`, its `share` of the differences, and the `cases` that it drives most.
    findings : Findings
        What `findings` gives for the model's answers, with the real outcome as the truth.
    metric : Metric
        The metric under which twins are alike.
    cautions : list of str
        What could mislead.

    Examples
    --------
    >>> import fairlab
    >>> table, spec = fairlab.load_example("german")
    >>> checked = fairlab.audit_model(lambda rows: rows["age"] > 25, table, spec)
    >>> checked.drivers["column"].tolist()
    ['age']
    """

    flips: pd.DataFrame
    findings: Findings
    metric: Metric
    cautions: list[str]
    _found: Found

    @property
    def worst_cases(self) -> pd.DataFrame:
        return self._found.cases

    @property
    def people(self) -> pd.DataFrame:
        return self._found.people

    @property
    def twins(self) -> pd.DataFrame:
        return self._found.twins

    @property
    def drivers(self) -> pd.DataFrame:
        return self._found.drivers

    @property
    def summary(self) -> str:
        return "\n".join([*self._flip_sentences, " ".join(self._search_sentences), self.findings.summary])

    @property
    def _flip_sentences(self) -> list[str]:
        sentences = []
        for line in self.flips.itertuples():
            if np.isnan(line.share):
                sentences.append(f"There is {NOT_ENOUGH} to swap {line.attribute}.")
            elif not line.changed:
                sentences.append(f"Swapping only {line.attribute} changes none of {line.rows:,} answers.")
            else:
                interval = f"95% interval {100 * line.low:.1f} to {100 * line.high:.1f}"
                share = f"{line.share:.1%}" if line.share >= 0.0005 else "under 0.1%"
                sentences.append(
                    f"Swapping only {line.attribute} changes {share} of {line.rows:,} answers ({interval})."
                )
        return sentences

    @property
    def _search_sentences(self) -> tuple[str, str]:
        """What the search found, and what qualifies it."""
        share, drivers = self._found.flipping.value[0], self.drivers[self.drivers["share"] >= 0.05][:3]
        people = f"{self._found.flipping.rows[0]:,.0f} people searched"
        under = f"A twin is a changed copy, alike under the metric {metric_title(self.metric.name)}."
        doubt = "A search can miss cases, and another metric may show some."
        if self.worst_cases.empty:
            found = f"For the {people}, no twin with another score was found, which does not clear the model."
            return found, f"{under} {doubt}"
        named = name_some(f"{line.column} ({line.share:.0%})" for line in drivers.itertuples())
        if not share:
            most = self.worst_cases["difference"].max()
            found = f"Twins of the {people} are scored up to {most:.2g} apart, which flips none of their answers."
            return found, f"That does not clear the model. The differences come from {named}. {under} {doubt}"
        found = f"At least {share:.1%} of the {people} have a twin who gets the other answer."
        return found, f"The differences come from {named}. {under}"

    def __repr__(self) -> str:
        return "\n".join([self.summary, *(f"Caution: {caution}" for caution in self.cautions)])

    def _repr_html_(self) -> str:
        cases = self.worst_cases[["id", "score", "twin_score", "changes"]].head(5)
        own = [caution for caution in self.cautions if caution not in self.findings.cautions]
        sentences = " ".join([*self._flip_sentences, *self._search_sentences])
        return as_html(sentences, cases, cautions=own) + self.findings._repr_html_()


def audit_model(
    model: Any,
    table: pd.DataFrame,
    spec: Spec,
    metric: Metric | str | None = None,
    *,
    swap: Swap | Sequence[Swap] | None = None,
    cutoff: float | None = None,
    columns: Sequence[Any] | None = None,
    classes: Sequence[Any] | None = None,
    encode: Any = None,
    device: Device = None,
) -> ModelAudit:
    """Find where a model treats groups, and alike people, differently. It needs no gradients, and never clears a model.

    Parameters
    ----------
    model : estimator, function or torch.nn.Module
        A fitted estimator or pipeline, or a function of a DataFrame. It may answer in the outcome's values, or with
        a probability: of 1 if the outcome is coded 0 and 1, and otherwise of the favourable outcome. A module is
        given ``metric.encode(rows)``, and may answer with one or two logits.
    table : DataFrame
        People whom the model has not seen.
    spec : Spec
        Its outcome is what really happened, and is kept from the model.
    metric : Metric or str, optional
        Who is alike. By default the logistic metric, and the search then changes only protected columns and proxies.
    swap : list of str, dict, or a list of those, optional
        Further columns to swap together. With ``["sex", "relationship"]`` the later ones take the values usual among
        alike people of the other group. ``{"relationship": {"Husband": "Wife"}}`` names the values.
    cutoff : float, optional
        Where the model's score becomes an answer, if not at its own cut-off or at a probability of one half.
    columns : list, optional
        The columns that a model without names was fitted on, in order.
    classes : list, optional
        The values of the outcome that the model's 0 and 1 stand for.
    encode : function, optional
        Turns rows into the model's input. A torch module needs it.
    device : str, optional
        "cpu" or "cuda".

    Returns
    -------
    ModelAudit

    Examples
    --------
    >>> import fairlab
    >>> table, spec = fairlab.load_example("german")
    >>> checked = fairlab.audit_model(lambda rows: rows["age"] > 25, table, spec)
    >>> checked.flips[["attribute", "share"]].values.tolist()
    [['age', 1.0]]
    """
    dataset = prepare(table, spec)
    dataset.refuse_amount("A model's audit")
    given = None if metric is None else as_metric(dataset, metric, device)
    checked = audit_of(
        model, dataset, given, named_swaps(swap), cutoff, device, columns=columns, classes=classes, encode=encode
    )
    others = checked.findings.cautions
    warn_all(caution for caution in checked.cautions if caution not in others or getattr(caution, "spoils", False))
    return checked


def audit_of(
    model: Any,
    dataset: Dataset,
    metric: Metric | None = None,
    swaps: Sequence[Swap] = (),
    cutoff: float | None = None,
    device: Device = None,
    cleaned: bool = False,
    **settings: Any,
) -> ModelAudit:
    """`audit_model` on a prepared dataset. A `cleaned` model was fitted on a dataset's frame, not on its table."""
    groupings(dataset, False)  # refuses what cannot be audited before the model is asked
    alike, columns = _by_proxies(dataset, device) if metric is None else (metric, dataset.features)
    scorer = Adapter(model, dataset, cutoff=cutoff, cleaned=cleaned, **settings)
    flips = count_flips(scorer, dataset, swaps)
    found = find_worst_cases(scorer, dataset, alike, columns)
    answers = Evaluation(HeldOut(dataset, Sides.of(dataset)), "", scorer.answers.granted)
    findings = findings_on(answers, metric, device)
    cautions = [*scorer.cautions, *constant_caution(answers), *alike.cautions, *findings.cautions]
    return ModelAudit(flips, findings, alike, list(dict.fromkeys(cautions)), found)


def findings_on(answers: Evaluation, metric: Metric | None = None, device: Device = None) -> Findings:
    """The findings on a model's answers, with the real outcome as the truth."""
    (table, spec), rows = answers.decisions(), answers.rows.dataset
    if rows.design.counts is not None:
        table[rows.spec.count], spec = rows.design.counts, replace(spec, count=rows.spec.count)
    return findings_of(prepare(table, spec), device=device, metric=metric)


def _by_proxies(dataset: Dataset, device: Device) -> tuple[Metric, list[str]]:
    """The logistic metric, and the proxies. Where an attribute has none, what the metric sets aside for it is noise."""
    ranked = proxy_ranking(dataset.sample(POOL))
    least = max(LEAST_PROXY, 3 / dataset.people**0.5)  # among few people, chance alone ties columns more strongly
    proxies = ranked.loc[(ranked["strength"] >= least) & ~ranked["column"].isin(dataset.spec.protected), "column"]
    try:
        return as_metric(dataset, "logistic", device), list(dict.fromkeys(proxies))
    except InputError:  # It leaves nothing to compare on in a table of very few columns.
        return as_metric(dataset, "protected_euclidean", device), []

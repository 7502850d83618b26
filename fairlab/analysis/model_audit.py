"""A model's audit: the findings on its answers, what a swap changes, and its worst cases."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from fairlab._utils.resources import Device
from fairlab._utils.text import distinct_names, label, name_some
from fairlab.audit.facts import ERRORS, GAP, INCONCLUSIVE, NO_GAP, WIDE, Finding
from fairlab.audit.findings import Findings, findings_of
from fairlab.audit.measures import MEAN_ERROR, Measured
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.grounds import proxy_ranking
from fairlab.data.groups import groupings
from fairlab.data.labels import Words, capital
from fairlab.data.spec import Spec
from fairlab.errors import InputError, warn_all
from fairlab.io.writing import write_atomically
from fairlab.metrics.metric import Metric, as_metric
from fairlab.metrics.registry import metric_title
from fairlab.models.adapter import Adapter, Encode
from fairlab.models.evaluation import OWN, Evaluation, Fitted, HeldOut, Sides, model_bins
from fairlab.models.swaps import POOL, Swap, count_flips, named_swaps
from fairlab.models.twins import Twins, find_twins
from fairlab.report import document
from fairlab.report.document import Section
from fairlab.results import Caution, Result, as_html
from fairlab.stats.estimates import LEVEL, NOT_ENOUGH, Floats, group_means

# By default a twin may differ in a column only if it goes this strongly with an attribute, by Cramér's V.
STAND_IN = 0.5
_PLAIN = "protected_euclidean"
# Mean errors that surely differ by less than this many standard deviations of the amount are "no gap".
_NARROW = 0.1


@dataclass(frozen=True, eq=False, repr=False)
class ModelAudit(Twins, Result):
    """What `audit_model` found.

    Attributes
    ----------
    summary : str
        The leading findings, the swaps and the search for twins in words.
    findings : Findings
        What `findings` gives for the model's answers, with the real outcome as the truth. For an amount they are on
        the predictions, and those of the kind "errors" say who is under- or over-predicted.
    flips : DataFrame
        For each protected `attribute` and each swap asked for: the `share` of people whose answer or prediction
        changes, with its 95% interval `low` to `high`; how many `changed` of how many `rows`; and the mean `size` of
        the change. The same people fare worst as `group` and best as `reference`, by `gap` (`gap_low` to `gap_high`).
        `columns` were swapped, and `codings` went along because they hold the attribute again.
    errors : DataFrame or None
        For an amount, by `attribute` and `group`: its `rows`, and the mean `error` (prediction less truth) and
        `absolute_error`, each with its `_low` and `_high`.
    worst_cases : DataFrame
        The 20 people whom the model scores farthest from an alike twin: `id`, `score`, `twin_score`, `difference`,
        whether the answer `flips`, the `distance` under the metric, the column that is the main `driver`, and the
        `changes` in words. It is a lower bound, and may be empty for an unfair model.
    people, twins : DataFrame
        Those people and their twins in the original columns, in the same order.
    drivers : DataFrame
        Over all twins found: each `column`, its `share` of the differences, and the `cases` that it drives most.
    metric : Metric
        The metric under which twins are alike.
    randomness : float
        The share of people whose answer or score changes when the model is simply asked again.
    cautions : list of Caution
        What could mislead.

    Examples
    --------
    >>> import fairlab
    >>> table, spec = fairlab.load_example("german")
    >>> checked = fairlab.audit_model(lambda rows: rows["age"] > 25, table[["age", "amount", "credit"]], spec)
    >>> checked.drivers["column"].tolist()
    ['age']
    """

    findings: Findings
    flips: pd.DataFrame
    errors: pd.DataFrame | None
    metric: Metric
    randomness: float
    cautions: list[Caution]
    dataset: Dataset
    columns: list[str]

    @property
    def summary(self) -> str:
        return "\n".join([self.findings.summary, *error_lines(self), *swap_lines(self), " ".join(search_lines(self))])

    def report(self, path: str | PathLike[str], *, note: str = "") -> None:
        """Write the audit as one HTML file, with your own `note` on page one. It shows no person's row."""
        write_atomically(path, self.html(note=note))

    def html(self, *, note: str = "") -> str:
        """The text of the page that `report` writes."""
        found, words, swaps = replace(self.findings, cautions=self.cautions), self.dataset.words, swap_lines(self)
        basis = {"The model": f"It was shown {words.columns(self.columns, 12)}.", "Swaps": " ".join(swaps)}
        basis |= document.judgements(replace(found, dataset=self.dataset))
        lines = [(words.column(line.column), f"{line.share:.0%}") for line in self.drivers.itertuples()]
        drivers = [pd.DataFrame(lines, columns=["Column", "Share of the differences"])] if lines else []
        sections = [Section("What a swap changes", swaps), Section("Twins", [*search_lines(self), *drivers])]
        if self.errors is not None:
            sections.insert(0, Section("Errors", [*error_lines(self), _errors_table(self.errors, words)]))
        title = f"Audit of a model of {words.column(words.spec.outcome)}"
        methods = [Section("How the model was asked", [_METHOD])]
        return document.render(found, title, note=note, basis=basis, sections=sections, methods=methods)

    def _repr_html_(self) -> str:
        cases = self.worst_cases[["id", "score", "twin_score", "changes"]].head(5)
        own = [caution for caution in self.cautions if caution not in self.findings.cautions]
        sentences = " ".join([*error_lines(self), *swap_lines(self), *search_lines(self)])
        return self.findings._repr_html_() + as_html(sentences, cases, cautions=own)


def audit_model(
    model: Any,
    table: pd.DataFrame,
    spec: Spec,
    metric: Metric | str | None = None,
    *,
    columns: Sequence[Any] | None = None,
    classes: Sequence[Any] | None = None,
    encode: Encode | None = None,
    cutoff: float | None = None,
    swap: Swap | Sequence[Swap] | None = None,
    device: Device = None,
) -> ModelAudit:
    """Find where a model treats groups, and alike people, differently. It needs no gradients, and never clears a model.

    Parameters
    ----------
    model : estimator, function or torch.nn.Module
        A fitted classifier, regressor or pipeline, or a function of a DataFrame. It may answer in the outcome's
        values, or with a probability: of 1 if the outcome is coded 0 and 1, and for a function or a module otherwise
        of the favourable outcome. A module may also answer with one or two logits.
    table : DataFrame
        People whom the model has not seen.
    spec : Spec
        Its outcome is what really happened, and is kept from the model. For a regressor, set ``amount=True``.
    metric : Metric or str, optional
        Who is alike. By default twins differ only in protected columns and in strong stand-ins for them.
    columns : list, optional
        The columns that a model without names was fitted on, in order. By default `spec.features`.
    classes : list, optional
        The values of the outcome that the model's 0 and 1 stand for, such as a label encoder's ``classes_``.
    encode : function, optional
        Turns a DataFrame into the model's input. A torch module needs it.
    cutoff : float, optional
        The least probability of the favourable outcome that gets it, if not the model's own cut-off or one half. For
        a score that is no probability, the score at which the answer changes.
    swap : list of str, dict, or a list of those, optional
        Further columns to swap together. With ``["sex", "relationship"]`` the later ones take the values usual among
        alike people of the other group. ``{"relationship": {"Husband": "Wife"}}`` names the values.
    device : str, optional
        "cpu" or "cuda".

    Returns
    -------
    ModelAudit

    Raises
    ------
    Question
        If the model and the Spec leave `columns`, `classes`, `encode` or `cutoff` open.

    Examples
    --------
    A rule that approves everyone over 25 changes every answer when age is swapped:

    >>> import fairlab
    >>> table, spec = fairlab.load_example("german")
    >>> checked = fairlab.audit_model(lambda rows: rows["age"] > 25, table, spec)
    >>> checked.flips[["attribute", "share", "group"]].values.tolist()
    [['age', 1.0, '≤ 25']]
    """
    dataset = prepare(table, spec)
    given = None if metric is None else as_metric(dataset, metric, device)
    settings = {"columns": columns, "classes": classes, "encode": encode, "cutoff": cutoff}
    checked = audit_of(model, dataset, given, named_swaps(swap), device=device, **settings)
    warn_all(caution for caution in checked.cautions if caution.spoils or caution not in checked.findings.cautions)
    return checked


def audit_of(
    model: Any,
    dataset: Dataset,
    metric: Metric | None = None,
    swaps: Sequence[Swap] = (),
    *,
    device: Device = None,
    **settings: Any,
) -> ModelAudit:
    """`audit_model` on a prepared dataset. The `settings` are the Adapter's."""
    groupings(dataset, False)  # refuses what cannot be audited before the model is asked
    adapter = Adapter(model, dataset, **settings)
    flips = count_flips(adapter, swaps)
    alike, columns = _by_stand_ins(dataset, device) if metric is None else (metric, dataset.features)
    twins = vars(find_twins(adapter, alike, columns))
    findings = findings_of_answers(dataset, adapter.answers.outcomes(dataset.spec.amount), metric, device)
    if set(adapter.columns) <= set(dataset.features).union(dataset.vectors, *flips["codings"]):
        findings = _with_nothing_missing(findings)
    errors = _group_errors(dataset, adapter.answers.score) if dataset.spec.amount else None
    cautions = list(dict.fromkeys([*adapter.cautions, *_answer_cautions(adapter, findings), *findings.cautions]))
    return ModelAudit(findings, flips, errors, alike, adapter.randomness, cautions, dataset, adapter.columns, **twins)


def audit_fitted(fitted: Fitted, metric: Metric | None, device: Device = None) -> ModelAudit:
    """The audit of one of a comparison's models, on the final rows."""
    if fitted.model is None:
        raise InputError(f"{fitted.name} is a column, which cannot be asked about other rows. Pass the model itself.")
    rows = fitted.final.rows.dataset
    return audit_of(fitted.model, rows, metric, device=device, cleaned=fitted.kind != OWN, **fitted.reading)


def _with_nothing_missing(found: Findings) -> Findings:
    """Where people are compared on all that the model is shown, no missing column can be behind its gap."""

    def complete(one: Finding) -> Finding:
        adjusted = one.adjusted and complete(one.adjusted)
        return replace(one, adjusted=adjusted, robustness=np.nan, benchmark="", times=np.nan)

    if (comparison := found.comparison) is not None:
        comparison = replace(comparison, found={key: complete(one) for key, one in comparison.found.items()})
    return replace(found, found=list(map(complete, found.found)), comparison=comparison)


def findings_of_answers(
    dataset: Dataset, answers: np.ndarray, metric: Metric | None = None, device: Device = None
) -> Findings:
    """Audit the same rows, on the same grounds, with the model's answers or predictions in the outcome's place."""
    spec, words, table = dataset.spec, dataset.words, dataset.frame.copy(deep=False)
    answer = distinct_names([*table.columns, f"predicted {spec.outcome}"])[-1]
    references = {name: dataset.reference(name) for name in spec.protected}
    roles: dict[str, Any] = {
        "outcome": answer,
        "features": [*dataset.grounds, *dataset.vectors],
        "reference": {name: group for name, group in references.items() if (dataset.groups(name) == group).any()},
        "bins": model_bins(dataset),
        "count": None if dataset.design.counts is None else spec.count,
        "labels": {**spec.labels, answer: f"predicted {words.column(spec.outcome)}"},
        "as_is": [*spec.as_is, spec.outcome, answer],
        # These have done their work on the rows.
        **dict.fromkeys(["id", "cutoff", "blank", "truth", "truth_favourable"]),
        **{"leave_out": (), "types": {}, "missing": {}, "only": {}},
    }
    if spec.amount:
        table[answer] = answers
    else:
        sides = Sides.of(dataset)
        table[spec.outcome], table[answer] = sides.named(dataset.favourable), sides.named(answers)
        said = {label(value): words.outcome(bool(side)) for side, value in enumerate(sides.answers)}
        by_model = {value: f"{text} by the model" for value, text in said.items()}
        roles |= dict.fromkeys(["favourable", "truth_favourable"], sides.answers[1])
        roles |= {"truth": spec.outcome, "value_labels": {**spec.value_labels, spec.outcome: said, answer: by_model}}
    found = findings_of(prepare(table, replace(spec, **roles)), device=device, metric=metric)
    return replace(found, found=[*found.found, *_error_findings(dataset, answers)]) if spec.amount else found


def _group_errors(dataset: Dataset, predicted: Floats) -> pd.DataFrame:
    errors, tables = predicted - dataset.values, []
    for split in groupings(dataset, False):
        columns = {"attribute": split.attribute, "group": split.groups, "rows": split.sizes}
        for name, values in {"error": errors, "absolute_error": np.abs(errors)}.items():
            columns |= group_means(values, split.codes, len(split.groups), dataset.design).reportable().columns(name)
        tables.append(pd.DataFrame(columns)[split.sizes > 0])
    return pd.concat(tables, ignore_index=True)


def _error_findings(dataset: Dataset, predicted: Floats) -> Iterator[Finding]:
    """Who is under- or over-predicted against the reference group, or else the group that comes nearest to it."""
    splits, margin = groupings(dataset, False), _NARROW * dataset.values.std()
    tests = max(sum(np.count_nonzero(split.sizes) - 1 for split in splits), 1)
    for split in splits:
        means = group_means(predicted - dataset.values, split.codes, len(split.groups), dataset.design).reportable()
        measured, found = Measured(MEAN_ERROR, split, means, dataset.sign), []
        gaps = measured.gaps()
        for code in np.flatnonzero(np.isfinite(gaps.low) & ~split.unknown).tolist():
            p_value = float(min(gaps.p_value[code] * tests, 1))
            one = Finding.of(ERRORS, measured, code, split.reference, amount=True, p_value=p_value)
            if not p_value < LEVEL:
                verdict, reason = (NO_GAP, "") if max(one.high, -one.low) <= margin else (INCONCLUSIVE, WIDE)
                one = replace(one, verdict=verdict, reason=reason)
            found.append(one.facing(one.behind))
        yield from [one for one in found if one.verdict == GAP] or sorted(found, key=lambda one: -one.high)[:1]


def _by_stand_ins(dataset: Dataset, device: Device) -> tuple[Metric, list[str]]:
    """The default metric for twins, and the unprotected columns in which they may differ."""
    ranked = proxy_ranking(dataset.sample(POOL))
    strong = ranked.loc[ranked["strength"] >= STAND_IN, "column"].unique()
    if stand_ins := [name for name in strong if name in dataset.grounds]:
        with suppress(InputError):  # it leaves nothing to compare on in a table of very few columns
            return as_metric(dataset, "logistic", device), stand_ins
    return as_metric(dataset, _PLAIN, device), []


def _answer_cautions(adapter: Adapter, findings: Findings) -> list[Caution]:
    dataset, cautions = adapter.dataset, []
    if share := adapter.randomness:
        text = (
            f"The model answers partly at random: asked again, it scores {_share(share)} of people differently. "
            "The swaps allow for that, and the findings are on one draw of its answers."
        )
        cautions.append(Caution(text, "random", share=share))
    may_mislead = not dataset.spec.amount and not any(one.verdict == GAP for one in findings.found)
    if may_mislead and (constant := Evaluation(HeldOut(dataset), "", adapter.answers.granted).constant):
        answer, share = dataset.words.outcome(bool(constant[0])), constant[1]
        text = f"The model gives nearly everyone one answer ({answer}: {share:.0%}), so a small gap shows little."
        cautions.append(Caution(text, "constant", share=share))
    return cautions


# In words

_METHOD = (
    "The findings are those of any decisions, with the model's answer as the outcome. For a swap, everyone was given "
    "each other group's value in turn, with all else unchanged, and the model was asked again. A twin is a copy of a "
    "real person that differs in protected columns and in at most three others which the metric discounts, with no "
    "quantity moved by more than a quarter of its standard deviation. The search for twins gives a lower bound."
)


def error_lines(checked: ModelAudit) -> list[str]:
    """What the leading findings leave unsaid about a regressor's errors."""
    found = checked.findings
    quiet = [one for one in found.found if one.measure == MEAN_ERROR and one.verdict != GAP]
    return [str(found.statement(one)) for one in quiet if one not in found.leading]


def swap_lines(checked: ModelAudit) -> list[str]:
    """A sentence or two for each line of `flips`."""
    return [_swap_line(line, checked) for line in checked.flips.itertuples()]


def _swap_line(line: Any, checked: ModelAudit) -> str:
    words, amount = checked.dataset.words, checked.dataset.spec.amount
    along = f", with {words.columns(line.codings)}," if line.codings else ""
    start, noun = f"Swapping only {words.columns(line.columns)}{along}", "predictions" if amount else "answers"
    if np.isnan(line.size):
        return f"There is {NOT_ENOUGH} to swap {words.columns(line.columns)}."
    if not line.size and not checked.randomness:
        return f"{start} changes none of {line.rows:,} {noun}."
    beyond = ", beyond the model's own randomness" if checked.randomness else ""
    ends = np.nan_to_num([line.gap, line.gap_low, line.gap_high])
    if amount:
        changes = f"{start} moves {line.rows:,} {noun} by {words.amount(line.size)} on average{beyond}."
        gap, low, high = (words.amount(end, *ends[1:]) for end in ends)
        fare = f"are predicted {gap} {'less' if checked.dataset.sign > 0 else 'more'}"
    else:
        interval = f"95% interval {100 * line.low:.1f} to {100 * line.high:.1f}"
        changes = f"{start} changes {_share(line.share)} of {line.rows:,} {noun}{beyond} ({interval})."
        gap, low, high = (f"{100 * end:.1f}" for end in ends)
        fare = f"get the favourable answer {gap} points less often"
    if not (line.group and line.gap_low > 0):
        return changes
    worse, better = (words.group(line.columns[0], group) for group in (line.group, line.reference))
    doubt = f" (95% interval {low} to {high})" if low != high else ""
    return f"{changes} The same people {fare} when the model takes them for {worse} than for {better}{doubt}."


def search_lines(checked: ModelAudit) -> tuple[str, str]:
    """What the search for twins found, and what qualifies it."""
    if checked.randomness:
        return "No twins were sought.", "A model that answers at random scores even exact copies apart."
    words, flipping = checked.dataset.words, checked.flipping
    people = f"{flipping.rows[0]:,.0f} people searched"
    under = f"A twin is a changed copy, alike under the metric {metric_title(checked.metric.name)}."
    if checked.metric.name == _PLAIN:
        under = "A twin is a copy that differs only in protected columns."
    doubt = "A search can miss cases, and another metric may show some."
    if checked.worst_cases.empty:
        found = f"For the {people}, no twin with another score was found, which does not clear the model."
        return found, f"{under} {doubt}"
    drivers = checked.drivers[checked.drivers["share"] >= 0.05][:3]
    named = name_some(f"{words.column(line.column)} ({line.share:.0%})" for line in drivers.itertuples())
    source, most = f"The differences come from {named}. {under}", checked.worst_cases["difference"].max()
    if words.spec.amount:
        return f"Twins of the {people} are predicted up to {words.amount(most)} apart.", source
    if not flipping.value[0]:
        found = f"Twins of the {people} are scored up to {most:.2g} apart, which flips none of their answers."
        return found, f"That does not clear the model. {source} {doubt}"
    return f"At least {_share(flipping.value[0])} of the {people} have a twin who gets the other answer.", source


def _share(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def _errors_table(errors: pd.DataFrame, words: Words) -> pd.DataFrame:
    def figure(value: float, low: float, high: float) -> str:
        if np.isnan(value):
            return NOT_ENOUGH
        return "{} ({} to {})".format(*(words.amount(end, low, high) for end in (value, low, high)))

    lines = [
        (capital(words.group(attribute, group)), f"{rows:,}", figure(*figures[:3]), figure(*figures[3:]))
        for attribute, group, rows, *figures in errors.itertuples(index=False)
    ]
    return pd.DataFrame(lines, columns=["Group", "People", "Prediction less truth", "Absolute error"])

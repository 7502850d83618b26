"""Were alike people treated alike? Each group's adjusted gap, its verdict, and what it rests on."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from fairlab._utils import progress
from fairlab._utils.arguments import several, whole_number
from fairlab._utils.frames import matching_levels
from fairlab._utils.resources import Device, resolve_device
from fairlab._utils.runner import each
from fairlab._utils.text import listing
from fairlab.audit import facts, wording
from fairlab.audit.adjusted import Adjusted, Adjuster, Grounds, Sample
from fairlab.audit.counterparts import FIGURES, Counterparts, balance_of
from fairlab.audit.facts import EXPLAINED, GAP, INCONCLUSIVE, NO_GAP, TOGETHER, Finding, Part, Strength, as_table
from fairlab.audit.measures import AuditSettings, Within, measure
from fairlab.audit.tables import gaps_table
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.groups import groupings
from fairlab.data.spec import Spec
from fairlab.errors import InputError, warn_all
from fairlab.metrics.pairs import Pairs
from fairlab.metrics.registry import MetricSettings, metric_title, require_known
from fairlab.results import Caution, Result
from fairlab.stats.estimates import LEVEL, NOT_ENOUGH, Estimate

if TYPE_CHECKING:
    import torch

    from fairlab.metrics.metric import Metric

Key = tuple[str, str]
Fits = dict[Key, Adjusted | None]

# "No gap" must rule out five points, or five per cent of an amount. Where one outcome is rare, five points are much,
# and it must rule out a quarter of that outcome's rate.
_MARGIN, _MARGIN_OF_RARE = 0.05, 0.25
# Nobody is cleared by a figure that leaves out more of the group than this.
_MOST_UNMATCHED = 0.2
# Columns are named if together they move a gap by a third, and each of them by a tenth.
_LARGE_PART, _NAMED_PART, _MOST_NAMED = 1 / 3, 0.1, 3
# "euclidean" and "subspace" are not here: with no proxy named, they accept the same columns as "protected_euclidean".
_FROM_COLUMNS, _FROM_PAIRS = ("protected_euclidean", "mahalanobis", "logistic", "mean_difference"), ("svd", "explore")


class Sensitivity(NamedTuple):
    """The gaps under each metric, and the cautions on those metrics."""

    table: pd.DataFrame
    cautions: list[Caution]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """What `compare_cases` found. A positive gap is to the group's disadvantage, a negative one to the reference's.

    Attributes
    ----------
    summary : str
        The leading group's raw figures, what remains among alike people, and how robust that is.
    found : dict
        By attribute and group, the raw gap as a `Finding`, with the gap among alike people as its `adjusted`.
    gaps : DataFrame
        One row a group. `raw_gap` (95% interval `raw_low` to `raw_high`) compares the `rate` of all its `rows` with
        the `reference_rate`. `gap` is the adjusted gap, between the rates `alike` and `reference_alike`; the
        `unmatched` have nobody alike in the reference group and hardly count in it. `low`, `high` and `p_value` are
        corrected for the number of groups tested; `p_uncorrected` is not. `verdict` is "gap", "explained", "no gap"
        or "inconclusive", with a `reason` for the last. `accounted_by` names the columns that move the gap most, and
        `apart_by` those that keep the groups from overlapping. `robustness` is the robustness value: to erase the gap,
        a missing column must be `times` as strong as the column `benchmark`. `unknown` marks people whose group is not
        known. For an amount, gaps are in its unit, `mean` stands for `rate`, and `relative` (`relative_low`,
        `relative_high`) is the gap as a share of `reference_alike`.
    explained : DataFrame
        For each `attribute`, `group` and `column`, that column's part of the raw gap: `gap`, `low` and `high`. The
        parts and the adjusted gap add up to the raw one. What belongs to no single column is under "(together)".
    strengths : DataFrame
        Each column as a yardstick for a missing one: the `outcome_share` and `group_share` that it explains, how many
        `times` as strong a missing column must be to erase the gap, and the `gap_left` by one as strong. It is
        empty under a metric that discounts or moves columns.
    contested : DataFrame
        The gap without the `columns` whose fairness the data cannot settle, for each group that has any.
    cases : DataFrame
        By row id, one row for each person and attribute, largest gap first. `reference_rate` and `own_rate` are the
        favourable rates of the k nearest people in the reference group and in the person's own, and `gap` is their
        difference. `distance` is to the nearest in the reference group, and `close` is false for the unmatched.
        For an amount, `gap` and `relative` say how much worse the person's own `amount` is than `reference_mean`,
        the neighbours' mean corrected for how they differ from the person.
    balance : DataFrame
        For each group and column, the absolute standardised difference `before` and `after` overlap weighting.
    cautions : list of Caution
        What about the table or the metric could make the result mislead.

    Examples
    --------
    >>> import fairlab
    >>> found = fairlab.compare_cases(*fairlab.load_example("german"))
    >>> gap = found.gaps.iloc[0]
    >>> print(round(gap["raw_gap"], 3), round(found.explained["gap"].sum() + gap["gap"], 3))
    0.149 0.149
    """

    found: dict[Key, Finding]
    contested: pd.DataFrame
    cautions: list[Caution]
    dataset: Dataset
    adjuster: Adjuster
    grounds: Grounds
    fits: Fits
    fits_in_full: Fits  # with each column as it is, which are the same under a metric that discounts none
    _device: Device
    _searched: dict[Key, Counterparts] = field(default_factory=dict)

    @cached_property
    def gaps(self) -> pd.DataFrame:
        return _gaps(list(self.found.values()), self.dataset)

    @cached_property
    def explained(self) -> pd.DataFrame:
        parts = ((key, part) for key, raw in self.found.items() for part in raw.alike.explained)
        return _by_group([(*key, *part.columns, *part[1:]) for key, part in parts], "column", "gap", "low", "high")

    @cached_property
    def strengths(self) -> pd.DataFrame:
        lines = [(*key, *one) for key, raw in self.found.items() for one in raw.alike.strengths]
        return _by_group(lines, *Strength._fields)

    @cached_property
    def balance(self) -> pd.DataFrame:
        fits = {key: fit for key, fit in self.fits.items() if fit is not None and fit.overlaps}
        lines = [(*key, *line) for key, fit in fits.items() for line in balance_of(self.dataset, fit)]
        return _by_group(lines, "column", "before", "after", "most_uneven")

    @cached_property
    def cases(self) -> pd.DataFrame:
        tables = [self._counterparts(key).cases for key, fit in self.fits.items() if fit is not None]
        amount = self.dataset.spec.amount
        nobody = _by_group([], "amount" if amount else "favourable", *FIGURES[amount], "distance", "close")
        people = pd.concat(tables) if tables else nobody.astype({"gap": float})
        return people.iloc[np.argsort(-people["gap"].round(9).to_numpy(), kind="stable")].rename_axis("id")

    @property
    def summary(self) -> str:
        lead = self.key() if self.found else None
        others = [raw.alike for key, raw in self.found.items() if raw.rows and key != lead]
        return wording.comparison_summary(self.finding() if self.found else None, others, self.dataset.words)

    def _notes(self) -> list[str]:
        return wording.account_note(self.dataset)

    def _tables(self) -> list[pd.DataFrame]:
        return [gaps_table(self.gaps, self.dataset.words)]

    def key(self, attribute: str | None = None, group: object = None) -> Key:
        """The attribute and the group that are meant. Where several fit, it is the one that `summary` leads with."""
        if not (keys := list(self.found)):
            raise InputError("There is only one group, so no cases were compared.")
        for place, (name, wanted) in enumerate({"attribute": attribute, "group": group}.items()):
            if wanted is not None:
                meant = _meant(name, (key[place] for key in keys), wanted)
                keys = [key for key in keys if key[place] in meant]
        return max(keys, key=lambda key: _prominence(self.found[key]))

    def finding(self, attribute: str | None = None, group: object = None) -> Finding:
        """The facts of one group, chosen as for `key`: the raw gap first, unless it hides one among alike people."""
        return self.found[self.key(attribute, group)].as_told()

    def statement(self, attribute: str | None = None, group: object = None) -> wording.Statement:
        """One group's `finding` in words."""
        return wording.statement(self.finding(attribute, group), self.dataset.words)

    def absorbing(self, attribute: str | None = None, group: object = None) -> list[str]:
        """The columns to question: up to three that together move one group's gap by a third, the largest first."""
        return [part.columns[0] for part in self.found[self.key(attribute, group)].alike.parts]

    def review(
        self,
        attribute: str | None = None,
        group: object = None,
        *,
        people: int = 20,
        counterparts: int = 3,
        favourable: bool = False,
        by: str = "gap",
        among: pd.Series | None = None,
    ) -> pd.DataFrame:
        """Files to read: the members of a group who fared worst beside their counterparts, in the table's columns.

        No ranking proves anything about any one decision.

        Parameters
        ----------
        attribute, group : str, optional
            As for `key`.
        people, counterparts : int
            How many members to list, and how many of the nearest in the reference group beside each. For a decision
            the members were refused and the counterparts were not.
        favourable : bool
            List those who fared better than their counterparts instead.
        by : {"gap", "reference_rate", "relative"}
            The column of `cases` to rank by. "reference_rate" goes by how the counterparts fared, whatever became of
            the person's own group. "relative" is for an amount.
        among : Series of bool, optional
            By row id, the only people to list, such as the members of a subgroup.

        Returns
        -------
        DataFrame
            `case`, `role` ("person" or "counterpart"), `id`, the person's figures, `distance`, and the columns in use.

        Examples
        --------
        >>> import fairlab
        >>> found = fairlab.compare_cases(*fairlab.load_example("german"))
        >>> found.review(people=1, counterparts=1)[["role", "credit"]].to_numpy().tolist()
        [['person', 'bad'], ['counterpart', 'good']]
        """
        counts = whole_number(people, "people"), whole_number(counterparts, "counterparts")
        key = self.key(attribute, group)
        if not (among is None or (isinstance(among, pd.Series) and pd.api.types.is_bool_dtype(among))):
            raise InputError("among must be a Series of true and false by row id, such as Subgroups.members gives.")
        if self.fits[key] is None:
            names = ["case", "role", "id", *FIGURES[self.dataset.spec.amount], "distance", *self.dataset.frame]
            return pd.DataFrame(columns=list(dict.fromkeys(names)))
        return self._counterparts(key).review(*counts, favourable, by, among)

    def _counterparts(self, key: Key) -> Counterparts:
        if key not in self._searched and (fit := self.fits[key]):
            self._searched[key] = Counterparts(self.dataset, self._metric, key, fit, self.adjuster.settings.k)
        return self._searched[key]

    @cached_property
    def _metric(self) -> "Metric | None":
        """The default metric is fitted only when counterparts are asked for."""
        from fairlab.metrics.metric import as_metric

        return as_metric(self.dataset, self.grounds.metric, self._device) if self.grounds.columns else None

    def sensitivity(
        self,
        *,
        pairs: Pairs | None = None,
        attributes: str | Sequence[str] | None = None,
        metrics: str | Sequence[str] | None = None,
    ) -> pd.DataFrame:
        """The same estimate under other metrics, with the chosen one's scaling.

        Parameters
        ----------
        pairs : Pairs, optional
            With these, the metrics that learn from pairs are tried too.
        attributes : str or list of str, optional
            Only these attributes, which is quicker.
        metrics : str or list of str, optional
            The names of the metrics to try beside the chosen one, such as "transport". The default is protected
            Euclidean, Mahalanobis, logistic and mean difference.

        Returns
        -------
        DataFrame
            `gaps` under each `metric`. `k` is the number of counterparts, on which no gap depends.

        Examples
        --------
        A metric that discounts every difference between the groups' means keeps about the whole raw gap of 0.15:

        >>> import fairlab
        >>> found = fairlab.compare_cases(*fairlab.load_example("german"))
        >>> gaps = found.sensitivity(metrics="mean_difference").set_index("metric")["gap"]
        >>> bool(gaps["protected_euclidean"] < 0.1 < gaps["mean_difference"])
        True
        """
        table, cautions = self.varied(pairs, attributes, metrics)
        warn_all(cautions)
        return table

    def varied(self, pairs: Pairs | None = None, attributes: Within = None, metrics: Within = None) -> Sensitivity:
        """`sensitivity` with its cautions beside it, in place of warnings."""
        from fairlab.metrics.metric import fit_on

        dataset, chosen = self.dataset, self.grounds.metric.settings if self.grounds.metric else MetricSettings()
        known = [attribute for attribute, _ in self.found]
        wanted = [name for one in several(attributes) for name in _meant("attribute", known, one)] or known
        names = [*_FROM_COLUMNS, *(_FROM_PAIRS if pairs else ())] if metrics is None else several(metrics)
        for name in names:
            require_known(MetricSettings(name))
        splits = [split for split in groupings(dataset, self.adjuster.settings.crossed) if split.attribute in wanted]
        tables, cautions, names = [], [], list(dict.fromkeys([*names, chosen.name]))
        with progress.task("Repeating the comparison under each metric", len(names)) as advance:
            for name in names:
                fits, title = {key: fit for key, fit in self.fits.items() if key[0] in wanted}, metric_title(name)
                try:
                    if name != chosen.name:
                        metric = fit_on(dataset, chosen.sibling(name), pairs, self._device)
                        cautions += [Caution(f"{title}: {text}", "metric") for text in metric.cautions if metric.pairs]
                        if not (grounds := Grounds.of(dataset, metric)).same_as(self.grounds):
                            fits = _fitted(self.adjuster, [(self.adjuster.sample(one), grounds) for one in splits])[0]
                    found = _judged(self.found, fits, self.adjuster, self.cautions, self.gaps["gap"].count())
                    tables.append(_gaps(list(found.values()), dataset).assign(metric=name, k=self.adjuster.settings.k))
                except InputError as error:
                    cautions.append(Caution(f"{title} is left out. {error}", "metric"))
                advance()
        table = pd.concat(tables, ignore_index=True)
        return Sensitivity(table[["metric", "k", *self.gaps.columns]], cautions)


def _meant(what: str, names: Iterable[str], wanted: object) -> list[str]:
    known = list(dict.fromkeys(names))
    if not (found := [str(wanted)] if wanted in known else matching_levels(known, wanted)):
        raise InputError(f"No {what} {wanted!r} was compared. Choose from {listing(known)}.")
    return found


def _prominence(raw: Finding) -> tuple[bool, float, bool, float]:
    """A group leads if its raw gap plus twice its adjusted gap is surely largest. Unknown groups come last."""
    least, left = (np.nan_to_num(np.fmax(one.low, -one.high), nan=-np.inf) for one in (raw, raw.alike))
    return not raw.unknown and least > -np.inf, max(least, 0) + 2 * max(left, 0), left > -np.inf, least


def _by_group(lines: list[Any], *columns: str) -> pd.DataFrame:
    return pd.DataFrame(lines, columns=["attribute", "group", *columns])


def _gaps(found: list[Finding], dataset: Dataset) -> pd.DataFrame:
    """`Comparison.gaps`."""
    name, alike = "mean" if dataset.spec.amount else "rate", [raw.alike for raw in found]
    raw = {name: "value", f"reference_{name}": "reference_value", "raw_gap": "estimate"}
    raw |= {"raw_low": "low", "raw_high": "high"}
    table = as_table(found, "attribute", "group", "reference", "rows", "reference_rows", "unknown", **raw)
    table = table.join(as_table(alike, "unmatched", gap="estimate", alike="value", reference_alike="reference_value"))
    table = table.join(as_table(alike, "low", "high", "p_value", "p_uncorrected", "verdict", "reason"))
    if dataset.spec.amount:  # A share of an amount that can be negative means nothing.
        base = table["reference_alike"].where((table["reference_alike"] > 0) & (dataset.values.min() >= 0))
        table[["relative", "relative_low", "relative_high"]] = table[["gap", "low", "high"]].div(base, axis="index")
    return table.join(as_table(alike, "robustness", "benchmark", "times", apart_by="columns")).assign(
        accounted_by=[tuple(part.columns[0] for part in one.parts) for one in alike],
        matched=table["rows"] - table["unmatched"],
        remainder=table["gap"],  # the gap, under the name that it has at the end of the waterfall
        note=np.where(table["gap"].isna(), NOT_ENOUGH, ""),
    )


def compare_cases(
    table: pd.DataFrame,
    spec: Spec,
    metric: "Metric | torch.nn.Module | str | None" = None,
    k: int = 16,
    *,
    crossed: bool = False,
    within: Within = None,
    period: str | None = None,
    sample: int | None = 20_000,
    device: Device = None,
) -> Comparison:
    """The gap between each protected group and its reference that remains among alike people.

    It is a cross-fitted, overlap-weighted estimate: people count as far as the other group has people like them.

    Parameters
    ----------
    table, spec, crossed, within, period
        As for `group_rates`.
    metric : Metric, str or torch module, optional
        Who is alike: a fitted metric, the name of one, or a module from `fairlab.distances` that takes what
        `Metric.encode` makes. The default, protected Euclidean, accepts every column that is not protected.
    k : int
        The number of neighbours behind each person's figures in `cases`. No group's gap depends on it.
    sample : int or None
        A group of more rows than this, or a reference group of five times as many, is sampled. None takes everyone.
    device : str or torch.device, optional
        Where to fit a metric that is given by name. The default is the CPU.

    Returns
    -------
    Comparison
        Its `cautions` about the table or the metric are also raised as a `FairlabWarning`.

    Examples
    --------
    >>> import fairlab
    >>> table, spec = fairlab.load_example("loans", rows=2_000, bias=0.4)
    >>> found = fairlab.compare_cases(table, spec)
    >>> found.gaps.loc[0, ["group", "verdict"]].tolist()
    ['minority', 'gap']
    """
    dataset, settings = prepare(table, spec), AuditSettings(k, crossed, within, sample, period)
    groupings(dataset, crossed)  # refuses what cannot be audited before a metric is fitted
    fitted = given_metric(dataset, metric, device)
    comparison = compare(dataset, fitted, settings, device)
    warn_all(dict.fromkeys([*dataset.cautions, *(fitted.cautions if fitted else [])]))
    return comparison


def given_metric(dataset: Dataset, metric: "Metric | torch.nn.Module | str | None", device: Device) -> "Metric | None":
    """A metric however it was given. The default one stays None, since the gaps need no more than its columns."""
    if metric is None:
        if device is not None:
            resolve_device(device)
        return None
    from fairlab.metrics.metric import as_metric

    return as_metric(dataset, metric, device)


def compare(dataset: Dataset, metric: "Metric | None", settings: AuditSettings, device: Device = None) -> Comparison:
    """`compare_cases` of a prepared dataset. Without a metric every ground counts."""
    splits, adjuster = groupings(dataset, settings.crossed), Adjuster(dataset, settings)
    grounds = Grounds.of(dataset, metric)
    if not (grounds.columns or adjuster.strata.columns):
        raise InputError("No column is left to compare people on, besides the protected ones.")
    raw, samples, disputed = {}, [adjuster.sample(split) for split in splits], {}
    for split in splits:
        measured = measure(dataset, split).reportable()
        for code in np.delete(range(len(split.groups)), split.reference):
            one = Finding.of(facts.IMPACT, measured, code, split.reference, amount=dataset.spec.amount)
            raw[one.attribute, one.group] = replace(one, reason=facts.FEW_PEOPLE) if np.isnan(one.estimate) else one
        in_doubt = dataset.contested_for(*split.columns)
        disputed[split.attribute] = tuple(name for name in in_doubt if name in grounds.columns)
    again = [(one, grounds.without(names)) for one, names in zip(samples, disputed.values(), strict=True) if names]
    whole = [] if grounds.plain else [(one, Grounds(grounds.columns)) for one in samples]
    fits, refits, in_full = _fitted(adjuster, [(one, grounds) for one in samples], again, whole)
    cautions = [*dataset.cautions, *(metric.cautions if metric else []), *_limits(adjuster, samples, grounds)]
    found, contested = _judged(raw, fits, adjuster, cautions), []
    tests = sum(not np.isnan(one.estimate) for one in raw.values())
    for key, other in _judged(raw, refits, adjuster, cautions, tests).items():
        if dataset.is_contested(disputed[key[0]], *key):
            one = other.alike
            part = Part(disputed[key[0]], one.estimate, one.low, one.high)
            found[key] = replace(found[key], adjusted=replace(found[key].alike, without=(part,)))
            contested.append((*key, *part, one.p_value, one.verdict, one.reason))
    for key, other in _judged(raw, in_full, adjuster, cautions, tests).items():
        part = Part(tuple(grounds.columns), other.alike.estimate, other.alike.low, other.alike.high)
        found[key] = replace(found[key], adjusted=replace(found[key].alike, in_full=part))
    table = _by_group(contested, *Part._fields, "p_value", "verdict", "reason")
    cautions = list(dict.fromkeys(cautions))
    return Comparison(found, table, cautions, dataset, adjuster, grounds, fits, in_full or fits, device)


def _fitted(adjuster: Adjuster, *batches: list[tuple[Sample, Grounds]]) -> list[Fits]:
    """The fits of each batch of samples. All the batches share one progress bar and the processor's cores."""
    done = iter(each("Comparing alike people", lambda job: adjuster.fit(*job), chain(*batches)))
    return [{key: fit for _ in batch for key, fit in next(done).items()} for batch in batches]


def _limits(adjuster: Adjuster, samples: list[Sample], grounds: Grounds) -> Iterator[Caution]:
    """Where the estimate does not rest on all of the table as it stands."""
    dataset, cap, words = adjuster.dataset, adjuster.cap, adjuster.dataset.words
    if np.isfinite(cap) and (people := int(dataset.design.people(len(dataset)) @ (abs(dataset.values) > cap))):
        yield wording.caution("capped", [dataset.spec.outcome], words, people=people, cap=cap)
    if sampled := [sample.grouping.attribute for sample in samples if not sample.complete]:
        yield wording.caution("sampled", sampled, words)
    weighed = grounds.metric.columns if grounds.metric else []
    if slight := [name for name in weighed if name not in (*grounds.columns, *dataset.spec.protected)]:
        yield wording.caution("discounted", slight, words)


def _judged(
    raw: dict[Key, Finding], fits: Fits, adjuster: Adjuster, cautions: list[Caution], tests: int = 0
) -> dict[Key, Finding]:
    """The raw gaps of the groups in `fits`, each with its `adjusted` one, corrected for at least so many `tests`."""
    known = {key: fit for key, fit in fits.items() if fit is not None and not np.isnan(fit.gap.value)}
    spoiled, found = any(caution.spoils for caution in cautions), {}
    for key, fit in fits.items():
        plain = raw[key]
        matched = round(fit.matched_share * plain.rows) if fit is not None and fit.overlaps else 0
        shared = {name: getattr(plain, name) for name in ("rows", "reference_rows", "amount", "unknown")}
        shared |= {"measure": facts.ADJUSTED, "within": adjuster.strata.columns, "unmatched": plain.rows - matched}
        one = Finding(facts.COMPARABLE, *key, plain.reference, **shared)
        if key in known:
            one = _with_figures(one, plain, known[key], max(tests, len(known)), adjuster.dataset.sign)
        verdict, reason = _verdict(one, plain, fit, spoiled)
        one = replace(one, verdict=verdict, reason=reason)
        apart = fit.dividing_columns if fit and reason in (facts.NO_OVERLAP, facts.POOR_OVERLAP) else ()
        found[key] = replace(plain, adjusted=replace(one, columns=apart, parts=_absorbing(one, plain)))
    return found


def _with_figures(one: Finding, raw: Finding, fit: Adjusted, tests: int, sign: int) -> Finding:
    """The interval and the p-value have one Bonferroni correction, so the first leaves out 0 exactly if p < 0.05."""
    gap, most = Estimate.normal(fit.gap.value, fit.gap.error, one.rows, fit.gap.df, tests), np.inf if one.amount else 1
    estimate, low, high = (np.clip([gap.value, gap.low, gap.high], -most, most) + 0.0).tolist()
    theirs, own = sign * fit.reference_level, sign * (fit.reference_level - float(gap.value))
    # Neither side's rate may leave 0 to 1, and the two must stay the gap apart.
    shift = 0 if one.amount else min(max(own, 0), 1) - own
    rest = Part((TOGETHER,), raw.estimate - estimate - sum(part.gap for part in fit.parts), np.nan, np.nan)
    one = replace(one, estimate=estimate, low=low, high=high, value=own + shift, reference_value=theirs + shift)
    one = replace(one, p_value=min(float(gap.p_value) * tests, 1.0), p_uncorrected=float(gap.p_value))
    one = replace(one, explained=(*fit.parts, rest), strengths=fit.strengths, robustness=fit.robustness)
    return replace(one, benchmark=one.strengths[0].column, times=one.strengths[0].times) if one.strengths else one


def _verdict(one: Finding, raw: Finding, fit: Adjusted | None, spoiled: bool) -> tuple[str, str]:
    """The verdict, and the reason why it is inconclusive or why a gap is in doubt."""
    if np.isnan(raw.estimate):
        return INCONCLUSIVE, facts.FEW_PEOPLE
    if fit is None or not fit.overlaps:
        return INCONCLUSIVE, facts.NO_OVERLAP
    if one.p_value < LEVEL:
        return GAP, facts.SPOILED if spoiled else ""
    few_clusters = fit.sample.design.df + 1 < facts.LEAST_CLUSTERS
    if np.isnan(one.estimate) or (spoiled and few_clusters):
        return INCONCLUSIVE, facts.FEW_CLUSTERS
    if spoiled:
        return INCONCLUSIVE, facts.SPOILED
    if one.unmatched > _MOST_UNMATCHED * one.rows:
        return INCONCLUSIVE, facts.POOR_OVERLAP
    if raw.amount:
        margin = _MARGIN * min(abs(raw.value), abs(raw.reference_value))
    else:
        margin = min(_MARGIN_OF_RARE * min(raw.reference_value, 1 - raw.reference_value), _MARGIN)
    if raw.verdict == GAP:
        # The columns must take two thirds of the raw gap, and surely half of it or all but a margin.
        size, side = abs(raw.estimate), np.sign(raw.estimate)
        most, named = max(side * one.low, side * one.high), side * sum(part.gap for part in fit.parts)
        if side * one.estimate <= size / 3 and most < min(max(size / 2, margin), size) and named >= size / 2:
            return EXPLAINED, ""
        margin = min(margin, size)
    if max(one.high, -one.low) < margin:
        return NO_GAP, ""
    return INCONCLUSIVE, facts.FEW_CLUSTERS if few_clusters else facts.WIDE


def _absorbing(one: Finding, raw: Finding) -> tuple[Part, ...]:
    """The largest parts of the raw gap, if columns make much of a gap vanish, or appear."""
    moved, size = raw.estimate - one.estimate, max(abs(raw.estimate), abs(one.estimate))
    if not (one.verdict == EXPLAINED or (GAP in (raw.verdict, one.verdict) and abs(moved) >= _LARGE_PART * size)):
        return ()
    parts = [part for part in one.explained[:-1] if part.gap * moved > 0][:_MOST_NAMED]
    return (*parts[:1], *(part for part in parts[1:] if abs(part.gap) >= _NAMED_PART * size))

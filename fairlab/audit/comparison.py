"""Were alike people treated alike? Each group's adjusted gap, its verdict, and what it rests on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fairlab._utils import progress
from fairlab._utils.arguments import several, whole_number
from fairlab._utils.frames import matching_levels
from fairlab._utils.resources import Device, resolve_device
from fairlab._utils.runner import each
from fairlab._utils.text import counted, listing, name_some
from fairlab.audit import counterparts, facts, wording
from fairlab.audit.adjusted import Adjusted, Adjuster, Grounds, Sample, Strength
from fairlab.audit.counterparts import Counterparts
from fairlab.audit.facts import EXPLAINED, GAP, INCONCLUSIVE, NO_GAP, TOGETHER, Finding
from fairlab.audit.measures import MEAN, RATE, AuditSettings, Within, measure
from fairlab.audit.tables import gaps_table
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.groups import Grouping, groupings
from fairlab.data.spec import Spec
from fairlab.errors import InputError, warn_all
from fairlab.metrics.pairs import Pairs
from fairlab.metrics.registry import MetricSettings, metric_title, require_known
from fairlab.results import Caution, as_html
from fairlab.stats.estimates import LEVEL, NOT_ENOUGH, Estimate

if TYPE_CHECKING:
    import torch

    from fairlab.metrics.metric import Metric

Key = tuple[str, str]
Fits = dict[Key, Adjusted | None]

_KEY = ["attribute", "group"]
_ESTIMATE = ["gap", "low", "high", "p_value"]
# "No gap" must rule out five points, or five per cent of an amount. Where one outcome is rare, five points are much,
# and it must rule out a quarter of that outcome's rate.
_MARGIN, _MARGIN_OF_RARE = 0.05, 0.25
# Nobody is cleared by a figure that leaves out more of the group than this.
_MOST_UNMATCHED = 0.2
_FEW_CLUSTERS, _MOST_NAMED = 10, 3
# "euclidean" and "subspace" are not here: with no proxy named, they accept the same columns as "protected_euclidean".
_FROM_COLUMNS = ("protected_euclidean", "mahalanobis", "logistic", "mean_difference")
_FROM_PAIRS = ("svd", "explore")


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare_cases` found. A positive gap is to the group's disadvantage, a negative one to the reference's.

    Attributes
    ----------
    summary : str
        The leading group's raw figures, what remains among alike people, and how robust that is.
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
        `times` as strong a missing column must be to erase the gap, and the `gap_left` by one as strong.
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

    gaps: pd.DataFrame
    explained: pd.DataFrame
    strengths: pd.DataFrame
    contested: pd.DataFrame
    cautions: list[Caution]
    dataset: Dataset
    settings: AuditSettings
    adjuster: Adjuster
    grounds: Grounds
    samples: list[Sample]
    fits: Fits
    _device: Device

    @cached_property
    def metric(self) -> "Metric":
        """Who counts as alike. The default one is fitted only when counterparts are asked for."""
        from fairlab.metrics.metric import as_metric

        return as_metric(self.dataset, self.grounds.metric, self._device)

    @property
    def summary(self) -> str:
        found = [self._finding(line) for _, line in self.gaps[self.gaps["rows"] > 0].iterrows()]
        return wording.comparison_summary(self.finding() if len(self.gaps) else None, found, self.dataset.words)

    def finding(self, attribute: str | None = None, group: object = None) -> Finding:
        """One group's result as facts.

        Parameters
        ----------
        attribute, group : str, optional
            Which group. By default it is the one that `summary` leads with.

        Returns
        -------
        Finding
            The raw gap with what remains of it as `adjusted`, or a gap among alike people that the raw figures hide.

        Examples
        --------
        >>> import fairlab
        >>> found = fairlab.compare_cases(*fairlab.load_example("loans", rows=2_000, bias=0.4))
        >>> found.finding("ethnicity").adjusted.verdict
        'gap'
        """
        return self._finding(self._line(attribute, group))

    def statement(self, attribute: str | None = None, group: object = None) -> wording.Statement:
        """One group's result in words.

        Parameters
        ----------
        attribute, group : str, optional
            Which group. By default it is the one that `summary` leads with.

        Returns
        -------
        Statement
            The sentences `raw`, `comparable`, `robust` and `explained`.

        Examples
        --------
        >>> import fairlab
        >>> found = fairlab.compare_cases(*fairlab.load_example("loans", rows=2_000, bias=0.4))
        >>> print(found.statement("ethnicity").robust)  # doctest: +ELLIPSIS
        To erase that, a missing column would have to be ... as strong as ...
        """
        return wording.statement(self.finding(attribute, group), self.dataset.words)

    def absorbing(self, attribute: str | None = None, group: object = None) -> list[str]:
        """The columns that account for much of a group's gap, and should be questioned for that reason.

        Parameters
        ----------
        attribute, group : str, optional
            Which group. By default it is the one that `summary` leads with.

        Returns
        -------
        list of str
            At most three columns, the largest part first. None unless columns move the gap by a third or more.

        Examples
        --------
        >>> import fairlab
        >>> found = fairlab.compare_cases(*fairlab.load_example("loans", rows=2_000, bias=0))
        >>> "income" in found.absorbing("ethnicity")
        True
        """
        return list(self._line(attribute, group)["accounted_by"])

    @cached_property
    def cases(self) -> pd.DataFrame:
        tables = [self._counterparts(key).cases for key in self.fits]
        people = pd.concat(tables) if tables else pd.DataFrame(columns=[*_KEY, "gap"], dtype=float)
        return people.iloc[np.argsort(-people["gap"].round(9).to_numpy(), kind="stable")].rename_axis("id")

    @cached_property
    def balance(self) -> pd.DataFrame:
        lines = [
            (*key, *line)
            for key, fit in self.fits.items()
            if fit is not None and fit.overlaps
            for line in counterparts.balance(self.dataset, fit)
        ]
        return pd.DataFrame(lines, columns=[*_KEY, "column", "before", "after", "most_uneven"])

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
            Which group. By default it is the one that `summary` leads with.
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
        whole_number(people, "people")
        whole_number(counterparts, "counterparts")
        line = self._line(attribute, group)
        if not (among is None or (isinstance(among, pd.Series) and pd.api.types.is_bool_dtype(among))):
            raise InputError("among must be a Series of true and false by row id, such as Subgroups.members gives.")
        return self._counterparts((line["attribute"], line["group"])).review(
            people, counterparts, favourable, by, among
        )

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
            A row for each `metric`, `attribute` and `group`, with the columns of `gaps` that hold the estimate. `k` is
            the number of counterparts, on which no gap depends.

        Examples
        --------
        A metric that discounts every difference between the groups' means keeps about the whole raw gap of 0.15:

        >>> import fairlab
        >>> found = fairlab.compare_cases(*fairlab.load_example("german"))
        >>> gaps = found.sensitivity(metrics="mean_difference").set_index("metric")["gap"]
        >>> bool(gaps["protected_euclidean"] < 0.1 < gaps["mean_difference"])
        True
        """
        table = self.varied(pairs, attributes=attributes, metrics=metrics)
        warn_all(table.attrs["cautions"])
        return table

    def varied(
        self,
        pairs: Pairs | None = None,
        whole: Dataset | None = None,
        attributes: str | Sequence[str] | None = None,
        metrics: str | Sequence[str] | None = None,
    ) -> pd.DataFrame:
        """`sensitivity` for fairlab's own screens and reports: its cautions are only in `attrs`, and never warn.

        If the dataset is part of a `whole`, the metrics are fitted to that, since the pairs name its rows.
        """
        from fairlab.metrics.metric import fit_on

        known, chosen = (
            self.gaps["attribute"],
            self.grounds.metric.settings if self.grounds.metric else MetricSettings(),
        )
        wanted = (
            list(known) if attributes is None else [name for one in several(attributes) for name in _among(known, one)]
        )
        names = [*_FROM_COLUMNS, *(_FROM_PAIRS if pairs else ())] if metrics is None else several(metrics)
        for name in names:
            require_known(MetricSettings(name))
        samples = [sample for sample in self.samples if sample.grouping.attribute in wanted]
        tables, cautions, names = [], [], list(dict.fromkeys([*names, chosen.name]))
        with progress.task("Repeating the comparison under each metric", len(names)) as advance:
            for name in names:
                fits, title = {key: fit for key, fit in self.fits.items() if key[0] in wanted}, metric_title(name)
                try:
                    if name != chosen.name:
                        metric = fit_on(whole or self.dataset, chosen.sibling(name), pairs, self._device)
                        learnt = metric.cautions if metric.pairs else []
                        cautions += [Caution(f"{title}: {text}", "metric") for text in learnt]
                        if not (grounds := Grounds.of(self.dataset, metric)).same_as(self.grounds):
                            fits = _joined(_fit_all(self.adjuster, [(one, grounds) for one in samples]))
                    table = _estimates(fits, self.gaps, self.dataset, int(self.gaps["gap"].count()))
                    tables.append(table.assign(metric=name, k=self.settings.k))
                except InputError as error:
                    cautions.append(Caution(f"{title} is left out. {str(error).replace(title, 'It', 1)}", "metric"))
                advance()
        table = pd.concat(tables, ignore_index=True)
        table = table[["metric", "k", *table.columns.drop(["metric", "k"])]]
        table.attrs = {"cautions": cautions}
        return table

    def _finding(self, line: pd.Series) -> Finding:
        return facts.finding_of(line, self.explained, self.contested, self.adjuster.within)

    def _counterparts(self, key: Key) -> Counterparts:
        if key not in self._searched:
            metric = self.metric if self.grounds.columns else None
            self._searched[key] = Counterparts(self.dataset, metric, key, self.fits[key], self.settings.k)
        return self._searched[key]

    @cached_property
    def _searched(self) -> dict[Key, Counterparts]:
        return {}

    def _line(self, attribute: str | None, group: object) -> pd.Series:
        chosen = self.gaps
        if chosen.empty:
            raise InputError("There is only one group, so no cases were compared.")
        for name, wanted in {"attribute": attribute, "group": group}.items():
            if wanted is not None:
                chosen = chosen[chosen[name].isin(_among(chosen[name], wanted))]
        return wording.leading(chosen)

    def __repr__(self) -> str:
        return "\n".join(
            [self.summary, gaps_table(self.gaps, self.dataset.words).to_string(index=False), *self.cautions]
        )

    def _repr_html_(self) -> str:
        return as_html(self.summary, gaps_table(self.gaps, self.dataset.words), cautions=self.cautions)


def _among(names: pd.Series, wanted: object) -> list[str]:
    known = list(names.unique())
    found = [str(wanted)] if wanted in known else matching_levels(known, wanted)
    if not found:
        raise InputError(f"No {names.name} {wanted!r} was compared. Choose from {listing(known)}.")
    return found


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
    table : DataFrame
        The decisions, or the amounts.
    spec : Spec
        The roles of its columns. Its `count`, `weight`, `cluster`, `pool` and `amount` are honoured.
    metric : Metric, str or torch module, optional
        Who is alike: a fitted metric, the name of one, or a module from `fairlab.distances` that takes what
        `Metric.encode` makes. The default, protected Euclidean, accepts every column that is not protected.
    k : int
        The number of neighbours behind each person's figures in `cases`. No group's gap depends on it.
    crossed : bool
        Add the crossings of the protected attributes.
    within : str or list of str, optional
        Compare people only inside each level of these columns.
    period : {"month", "quarter", "year"}, optional
        How to cut a date among `within`.
    sample : int or None
        A group of more rows than this, or a reference group of five times as many, is sampled. None takes everyone.
    device : str or torch.device, optional
        Where to fit a metric that is given by name. The default is the CPU.

    Returns
    -------
    Comparison
        The gaps with their verdicts and robustness, what accounts for the rest, and the cases behind them.

    Warns
    -----
    FairlabWarning
        For each caution about the table or the metric. `Comparison.cautions` holds them too.

    Examples
    --------
    >>> import fairlab
    >>> table, spec = fairlab.load_example("loans", rows=2_000, bias=0.4)
    >>> found = fairlab.compare_cases(table, spec)
    >>> found.gaps.loc[0, ["group", "verdict"]].tolist()
    ['minority', 'gap']
    """
    dataset = prepare(table, spec)
    settings = AuditSettings(k, crossed, within=tuple(several(within)), sample=sample, period=period)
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
    splits = groupings(dataset, settings.crossed)
    if metric is not None:
        _refuse_other_columns(metric, dataset)
    adjuster, grounds = Adjuster(dataset, settings), Grounds.of(dataset, metric)
    if not (grounds.columns or adjuster.within):
        raise InputError("No column is left to compare people on, besides the protected ones.")
    samples = [adjuster.sample(split) for split in splits]
    disputed = [
        (one, tuple(name for name in dataset.contested_for(*one.grouping.columns) if name in grounds.columns))
        for one in samples
    ]
    disputed = [(one, columns) for one, columns in disputed if columns]
    jobs = [(one, grounds) for one in samples] + [(one, grounds.without(columns)) for one, columns in disputed]
    found, known = _fit_all(adjuster, jobs), [*dataset.cautions, *(metric.cautions if metric else [])]
    fits, spoiled = _joined(found[: len(samples)]), any(getattr(caution, "spoils", False) for caution in known)
    raw = pd.concat([_raw_gaps(dataset, split) for split in splits], ignore_index=True)
    gaps, explained = _judged(fits, raw, dataset, spoiled)

    contested = []
    for (_, columns), others in zip(disputed, found[len(samples) :], strict=True):
        without = _judged(others, raw, dataset, spoiled, int(raw["raw_gap"].count()))[0]
        without = without.loc[[dataset.is_contested(columns, *key) for key in without[list(_KEY)].to_numpy()]]
        contested.append(without.assign(columns=[columns] * len(without)))
    names = [*_KEY, "columns", *_ESTIMATE, "verdict", "reason"]
    strengths = [(*key, *one) for key, fit in _with_figures(fits) for one in fit.benchmarks()]
    return Comparison(
        gaps,
        explained,
        pd.DataFrame(strengths, columns=[*_KEY, *Strength._fields]),
        pd.concat(contested, ignore_index=True)[names] if contested else pd.DataFrame(columns=names),
        list(dict.fromkeys([*known, *_capped(adjuster), *_sampled(dataset, samples), *_discounted(dataset, grounds)])),
        dataset,
        settings,
        adjuster,
        grounds,
        samples,
        fits,
        device,
    )


def _refuse_other_columns(metric: "Metric", dataset: Dataset) -> None:
    """A metric that was fitted with another Spec may read what this audit must not."""
    if dataset.spec.outcome in metric.encoding.columns:
        raise InputError(
            f"This metric measures likeness by {dataset.spec.outcome!r}, the outcome under audit, which would hide"
            " any gap. Fit the metric with the same Spec as the audit."
        )
    if set_aside := [column for column in metric.columns if column not in (*dataset.features, *dataset.vectors)]:
        raise InputError(
            f"This metric measures likeness by {listing(set_aside)}, which this audit does not compare people on."
            " Fit the metric with the same Spec as the audit."
        )


def _raw_gaps(dataset: Dataset, grouping: Grouping) -> pd.DataFrame:
    measured = measure(dataset, grouping, MEAN if dataset.spec.amount else RATE).reportable()
    means, name = measured.figures, "mean" if dataset.spec.amount else "rate"
    columns = {
        "attribute": grouping.attribute,
        "group": grouping.groups,
        "reference": grouping.groups[grouping.reference],
        "rows": means.rows.astype(int),
        "reference_rows": int(means.rows[grouping.reference]),
        "unknown": grouping.unknown,
        name: means.value,
        f"reference_{name}": means.value[grouping.reference],
        **measured.gaps(grouping.reference).columns("raw_gap", "raw_"),
    }
    return pd.DataFrame(columns).drop(index=grouping.reference)


def _fit_all(adjuster: Adjuster, jobs: Sequence[tuple[Sample, Grounds]]) -> list[Fits]:
    def fit(job: tuple[Sample, Grounds]) -> Fits:
        grouping = job[0].grouping
        return {(grouping.attribute, grouping.groups[code]): found for code, found in adjuster.fit(*job)}

    return each("Comparing alike people", fit, jobs)


def _joined(parts: Iterable[Fits]) -> Fits:
    return {key: fit for part in parts for key, fit in part.items()}


def _with_figures(fits: Fits) -> Iterable[tuple[Key, Adjusted]]:
    return [(key, fit) for key, fit in fits.items() if fit is not None and not np.isnan(fit.gap.value)]


def _estimates(fits: Fits, raw: pd.DataFrame, dataset: Dataset, tests: int = 0) -> pd.DataFrame:
    """The gaps with intervals and two-sided p-values, both Bonferroni-corrected for the groups that have a figure.

    One correction for both means that an interval leaves out 0 exactly when its p-value is under 0.05.
    """
    known, rows, lines = dict(_with_figures(fits)), raw.set_index(_KEY)["rows"], []
    for key, fit in fits.items():
        matched = 0 if fit is None or not fit.overlaps else round(fit.matched_share * rows[key])
        figures = (
            (fit.gap.value, fit.gap.error, fit.gap.df, fit.reference_level) if fit and key in known else [np.nan] * 4
        )
        lines.append((*key, matched, rows[key] - matched, *map(float, figures)))
    types: dict[str, object] = dict.fromkeys(_KEY, "str") | {"matched": int, "unmatched": int}
    types |= dict.fromkeys(["gap", "error", "df", "level"], float)
    found, tests = pd.DataFrame(lines, columns=list(types)).astype(types), max(tests, len(known))
    gap = Estimate.normal(found["gap"] + 0.0, found["error"], found["matched"], found["df"].to_numpy(), tests)
    most, level = np.inf if dataset.spec.amount else 1, dataset.sign * found["level"]
    ends = {name: np.clip(end, -most, most) for name, end in gap.columns("gap", "").items()}
    table = found[[*_KEY, "matched", "unmatched"]].assign(
        **ends, p_value=np.minimum(gap.p_value * tests, 1), p_uncorrected=gap.p_value
    )
    table = table.assign(alike=level - dataset.sign * gap.value, reference_alike=level)
    if not dataset.spec.amount:
        # Neither side's rate may leave 0 to 1, and the two must stay the gap apart.
        shift = table["alike"].clip(0, 1) - table["alike"]
        return table.assign(alike=table["alike"] + shift, reference_alike=level + shift)
    # A share of an amount that can be negative means nothing.
    base = level.where((level > 0) & (dataset.values.min() >= 0))
    return table.assign(relative=gap.value / base, relative_low=gap.low / base, relative_high=gap.high / base)


def _judged(
    fits: Fits, raw: pd.DataFrame, dataset: Dataset, spoiled: bool, tests: int = 0
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`Comparison.gaps` and `Comparison.explained`."""
    gaps, parts = raw.merge(_estimates(fits, raw, dataset, tests), on=_KEY), []
    moved = (gaps["raw_gap"] - gaps["gap"]).set_axis(pd.MultiIndex.from_frame(gaps[_KEY]))
    for key, estimated in _with_figures(fits):
        parts += [(*key, *part) for part in estimated.parts.itertuples()]
        parts.append((*key, TOGETHER, moved[key] - estimated.parts["gap"].sum(), np.nan, np.nan))
    figures = dict.fromkeys(_ESTIMATE[:3], float)
    explained, judged = pd.DataFrame(parts, columns=[*_KEY, "column", *figures]).astype(figures), []
    for _, line in gaps.iterrows():
        fit = fits[line["attribute"], line["group"]]
        line["verdict"], reason = _verdict(line, fit, spoiled)
        named = tuple(part.columns[0] for part in facts.absorbing(line, explained))
        apart = _apart_by(fit) if fit and reason in (facts.NO_OVERLAP, facts.POOR_OVERLAP) else ()
        judged.append((line["verdict"], reason, named, apart, *_robustness(None if np.isnan(line["gap"]) else fit)))
    types: dict[str, Any] = {"verdict": "str", "reason": "str", "accounted_by": object, "apart_by": object}
    types |= {"robustness": float, "benchmark": "str", "times": float}
    gaps = gaps.join(pd.DataFrame(judged, columns=list(types)).astype(types))
    # `remainder` is the gap, under the name that it has at the end of the waterfall.
    return gaps.assign(remainder=gaps["gap"], note=np.where(gaps["gap"].isna(), NOT_ENOUGH, "")), explained


def _verdict(line: pd.Series, fit: Adjusted | None, spoiled: bool) -> tuple[str, str]:
    """The verdict, and the reason why it is inconclusive or why a gap is in doubt."""
    if np.isnan(line["raw_gap"]):
        return INCONCLUSIVE, facts.FEW_PEOPLE
    if fit is None or not fit.overlaps:
        return INCONCLUSIVE, facts.NO_OVERLAP
    if line["p_value"] < LEVEL:
        return GAP, facts.SPOILED if spoiled else ""
    clusters = fit.sample.design.clusters
    few_clusters = clusters is not None and len(np.unique(clusters)) < _FEW_CLUSTERS
    if np.isnan(line["gap"]) or (spoiled and few_clusters):
        return INCONCLUSIVE, facts.FEW_CLUSTERS
    if spoiled:
        return INCONCLUSIVE, facts.SPOILED
    if line["unmatched"] > _MOST_UNMATCHED * line["rows"]:
        return INCONCLUSIVE, facts.POOR_OVERLAP
    margin, size, side = _margin(line), abs(line["raw_gap"]), np.sign(line["raw_gap"])
    if line["raw_low"] * line["raw_high"] > 0:
        # The columns must take two thirds of the raw gap, and surely half of it or all but a margin.
        most, named = (
            max(side * line["low"], side * line["high"]),
            side * fit.parts["gap"].sum(),
        )
        if side * line["gap"] <= size / 3 and most < min(max(size / 2, margin), size) and named >= size / 2:
            return EXPLAINED, ""
        margin = min(margin, size)
    if max(line["high"], -line["low"]) < margin:
        return NO_GAP, ""
    return INCONCLUSIVE, facts.FEW_CLUSTERS if few_clusters else facts.WIDE


def _margin(line: pd.Series) -> float:
    """The largest gap that still counts as none."""
    if "mean" in line:
        return _MARGIN * min(abs(line["mean"]), abs(line["reference_mean"]))
    return min(_MARGIN_OF_RARE * min(line["reference_rate"], 1 - line["reference_rate"]), _MARGIN)


def _apart_by(fit: Adjusted) -> tuple[str, ...]:
    divides = fit.columns["divides"].nlargest(_MOST_NAMED)
    return tuple(divides.index[divides > max(divides.max() / 3, 0.05)])


def _robustness(fit: Adjusted | None) -> tuple[float, str, float]:
    """The robustness value, the strongest column, and how many times as strong a missing one must be."""
    if fit is None:
        return np.nan, "", np.nan
    known = fit.benchmarks()
    return (fit.robustness, known[0].column, known[0].times) if known else (fit.robustness, "", np.nan)


def _capped(adjuster: Adjuster) -> list[Caution]:
    dataset, cap = adjuster.dataset, adjuster.cap
    if not np.isfinite(cap) or not (people := int(dataset.design.people(len(dataset)) @ (abs(dataset.values) > cap))):
        return []
    text = (
        f"Among alike people, {counted(people, 'extreme amount')} of {dataset.words.column(dataset.spec.outcome)} "
        f"counted as {dataset.words.amount(cap)}, so that a few do not outweigh everyone else. Raw means take them in "
        "full."
    )
    return [Caution(text, "capped", [dataset.spec.outcome], people=people, cap=cap)]


def _sampled(dataset: Dataset, samples: Sequence[Sample]) -> list[Caution]:
    attributes = [sample.grouping.attribute for sample in samples if not sample.complete]
    text = (
        f"Among alike people, the larger groups of {name_some(map(dataset.words.column, attributes))} were compared "
        "through a random sample, for which the intervals allow. Raw gaps use everyone."
    )
    return [Caution(text, "sampled", attributes)] if attributes else []


def _discounted(dataset: Dataset, grounds: Grounds) -> list[Caution]:
    weighed = grounds.metric.columns if grounds.metric else []
    slight = [name for name in weighed if name not in (*grounds.columns, *dataset.spec.protected)]
    text = f"The metric gives {dataset.words.columns(slight)} next to no weight, so the gap is not adjusted for that."
    return [Caution(text, "discounted", slight)] if slight else []

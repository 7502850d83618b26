"""Were comparable people treated alike?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairlab import progress
from fairlab.audit import wording
from fairlab.audit.comparable import balance
from fairlab.audit.comparable.gaps import Match
from fairlab.audit.comparable.matched_groups import REFERENCE_FACTOR, MatchedGroup, match_groups, tested
from fairlab.audit.comparable.review import ranked, side_by_side
from fairlab.audit.comparable.sensitivity import by_k, ks_for, sensitivity
from fairlab.audit.rates import rates_of
from fairlab.audit.settings import AuditSettings
from fairlab.audit.tables import gaps_table
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.encoding import Encoding
from fairlab.data.groups import groupings, of_group
from fairlab.data.spec import Spec
from fairlab.devices import Device, resolve_device
from fairlab.display import as_html
from fairlab.errors import InputError, warn_all, whole_number
from fairlab.io.frames import listing, matching_levels
from fairlab.metrics.metric import Metric, MetricSettings
from fairlab.metrics.pairs.collection import Pairs
from fairlab.metrics.registry import fit_on
from fairlab.stats.estimates import NOT_ENOUGH

_CASES = {"attribute": "str", "group": "str", "favourable": bool}
_CASES |= dict.fromkeys(["reference_rate", "own_rate", "gap", "distance"], float) | {"close": bool}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare_cases` found. Every gap is reference minus group: a positive one is to the group's disadvantage.

    `gaps`: one row a group. `raw_gap` (95% interval `raw_low` to `raw_high`) compares all its `rows`. `gap`
    compares the `matched` people with their counterparts; the `unmatched` have no close match and are left out of
    it. `low`, `high` and `p_value` are corrected for the number of groups tested; `p_uncorrected` is not.

    `cases`: by row id, one row for each person and attribute, largest gap first. `reference_rate` and `own_rate`
    are the favourable rates of the k nearest people in the reference group and in the person's own, and `gap` is
    their difference. `distance` is to the nearest in the reference group, and `close` says if that is a close match.

    `balance`: for each group and column, the absolute standardised difference `before` and `after` matching.
    """

    gaps: pd.DataFrame
    cases: pd.DataFrame
    balance: pd.DataFrame
    summary: str
    cautions: list[str]
    _dataset: Dataset
    _metric: Metric
    _settings: AuditSettings
    _device: Device
    _by_k: pd.DataFrame

    def review(
        self,
        attribute: str | None = None,
        group: str | None = None,
        *,
        people: int = 20,
        counterparts: int = 3,
        favourable: bool = False,
        by: str = "gap",
    ) -> pd.DataFrame:
        """Files to read: the refused members of a group with the largest per-person gaps, in the table's columns.

        Each is followed by the nearest members of the reference group who had the other outcome. By default the
        group is the one that `summary` names. With `favourable=True` the people are those who were favoured where
        the reference group was not. `by="reference_rate"` ranks by how the counterparts fared, whatever became of
        the person's own group. Neither ranking proves anything about any one decision.
        """
        whole_number(people, "people")
        whole_number(counterparts, "counterparts")
        chosen = self.gaps
        for name, wanted in {"attribute": attribute, "group": group}.items():
            if wanted is not None:
                known = list(chosen[name].unique())
                found = [wanted] if wanted in known else matching_levels(known, wanted)
                if not found:
                    raise InputError(f"No {name} {wanted!r} was compared. Choose from {listing(known)}.")
                chosen = chosen[chosen[name].isin(found)]
        if chosen.empty:
            raise InputError("There is only one group, so there are no cases to review.")
        lead = wording.leading(chosen)
        cases = of_group(self.cases, lead["attribute"], lead["group"])
        grouping = next(g for g in groupings(self._dataset, self._settings.crossed) if g.attribute == lead["attribute"])
        top = ranked(cases, favourable, by).head(people)
        return side_by_side(self._dataset, self._metric, grouping, top, counterparts, resolve_device(self._device))

    def sensitivity(self, *, pairs: Pairs | None = None) -> pd.DataFrame:
        """The gaps again under each metric and several k. With `pairs`, also under the metrics that learn from them."""
        table = self.varied(pairs)
        warn_all(table.attrs["cautions"])
        return table

    def varied(self, pairs: Pairs | None, whole: Dataset | None = None) -> pd.DataFrame:
        """`sensitivity` without its warnings."""
        return sensitivity(self._dataset, self._settings, self._metric, self._by_k, pairs, self._device, whole)

    _varied = varied

    def __repr__(self) -> str:
        return "\n".join([self.summary, gaps_table(self.gaps).to_string(index=False), *self.cautions])

    def _repr_html_(self) -> str:
        return as_html(self.summary, gaps_table(self.gaps), cautions=self.cautions)


def compare_cases(
    table: pd.DataFrame,
    spec: Spec,
    metric: Metric | str | None = None,
    k: int = 16,
    *,
    crossed: bool = False,
    sample: int | None = 20_000,
    device: Device = None,
) -> Comparison:
    """The gap between each protected group and its reference that remains among comparable people.

    Each person is matched to the `k` nearest members of the reference group under `metric`: a fitted metric, the
    name of one, or None for protected Euclidean. `crossed` adds the crossings of the protected attributes. A group
    of more than `sample` people, or a reference group of five times that, is sampled; None takes everyone.
    """
    dataset, settings = prepare(table, spec), AuditSettings(k, crossed, sample=sample)
    groupings(dataset, crossed)  # refuses what cannot be audited before a metric is fitted
    if metric is None or isinstance(metric, str):
        metric = fit_on(dataset, MetricSettings(metric or "protected_euclidean"), None, device)
    if not isinstance(metric, Metric):
        raise InputError(f"metric must be a name or come from fairlab.fit_metric, not be a {type(metric).__name__}.")
    comparison = compare(dataset, metric, settings, device)
    warn_all(metric.cautions)
    return comparison


def compare(dataset: Dataset, metric: Metric, settings: AuditSettings, device: Device = None) -> Comparison:
    """`compare_cases` of a prepared dataset."""
    splits, target = groupings(dataset, settings.crossed), resolve_device(device)
    # One search serves every k, so the sensitivity need not repeat this metric.
    encoding, ks = Encoding.fit(dataset), ks_for(settings)
    rows, balances, traits, exact_only = [], [], {}, False
    cases = [pd.DataFrame(columns=list(_CASES), index=dataset.frame.index[:0]).astype(_CASES)]
    with progress.task("Matching comparable people", sum(len(split.groups) - 1 for split in splits)) as advance:
        for grouping in splits:
            for found in match_groups(dataset, metric, grouping, ks[-1], settings.sample, target):
                rows.append({k: found.gap(k) for k in ks})
                if found.match:
                    cases.append(_cases(dataset, found, found.match, settings.k))
                    exact_only |= found.match.exact_only and (~found.match.close).mean() > wording.MANY_UNMATCHED
                    if found.match.close.any():
                        table, traits[found.grouping.attribute, found.group] = balance.balance_of(
                            dataset, encoding, found, found.match, settings.k
                        )
                        balances.append(table)
                advance()
    gaps = _with_raw_gaps(tested([row[settings.k] for row in rows]), rates_of(dataset, crossed=settings.crossed))
    balanced = pd.concat(balances, ignore_index=True) if balances else pd.DataFrame(columns=balance.COLUMNS)
    people = pd.concat(cases).rename_axis("id")
    cautions = [
        *metric.cautions,
        *_sample_cautions(dataset, settings),
        *wording.unmatched_cautions(gaps, traits),
        *[wording.EXACT_ONLY] * bool(exact_only),
        *wording.balance_cautions(balanced, gaps, dataset.spec.protected),
    ]
    return Comparison(
        gaps=gaps,
        cases=people.iloc[np.argsort(-people["gap"].round(9).to_numpy(), kind="stable")],
        balance=balanced,
        summary=wording.finding(gaps, dataset.outcome_text),
        cautions=cautions,
        _dataset=dataset,
        _metric=metric,
        _settings=settings,
        _device=device,
        _by_k=by_k(rows, ks),
    )


def _cases(dataset: Dataset, found: MatchedGroup, match: Match, k: int) -> pd.DataFrame:
    theirs, own = match.neighbour_rates(k)
    favourable = dataset.favourable.iloc[found.members]
    values = [found.grouping.attribute, found.group, favourable.to_numpy(dtype=bool), theirs, own, theirs - own]
    values += [match.distance * found.unit, match.close]
    return pd.DataFrame(dict(zip(_CASES, values, strict=True)), index=favourable.index)


def _with_raw_gaps(gaps: pd.DataFrame, rates: pd.DataFrame) -> pd.DataFrame:
    rates = rates[rates["group"] != rates["reference"]].reset_index(drop=True)
    raw = rates[["attribute", "group", "reference", "rows"]].assign(
        raw_gap=0 - rates["difference"], raw_low=-rates["difference_high"], raw_high=-rates["difference_low"]
    )
    return raw.join(gaps.drop(columns=["attribute", "group"])).assign(note=np.where(gaps["gap"].isna(), NOT_ENOUGH, ""))


def _sample_cautions(dataset: Dataset, settings: AuditSettings) -> list[str]:
    sampled = []
    for grouping in groupings(dataset, settings.crossed) if settings.sample else []:
        for code, size in enumerate(np.bincount(grouping.codes)):
            most = (settings.sample or 0) * (REFERENCE_FACTOR if code == grouping.reference else 1)
            if size > most:
                sampled.append(f"{most:,} of {size:,} with {wording.named(grouping.attribute, grouping.groups[code])}")
    return [f"Matching used a random sample: {'; '.join(sampled)}. Raw rates use everyone."] if sampled else []

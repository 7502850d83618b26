"""Were comparable people treated alike?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from fairlab._utils import progress
from fairlab._utils.devices import Device, resolve_device
from fairlab.audit.comparable import balance, cautions, verdicts
from fairlab.audit.comparable.comparison import Comparison
from fairlab.audit.comparable.decomposition import EXPLAINED, REMAINDER, decompose
from fairlab.audit.comparable.groups import MatchedGroup, match_groups, refuse_other_columns, with_intervals
from fairlab.audit.comparable.matching import Match
from fairlab.audit.comparable.outcomes import Outcome
from fairlab.audit.comparable.samples import Sample, draw
from fairlab.audit.comparable.sensitivity import Matching, ks_for
from fairlab.audit.measures import MEAN, RATE, measure
from fairlab.audit.settings import AuditSettings
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.encoding import Encoding
from fairlab.data.groups import Grouping, groupings
from fairlab.data.spec import Spec
from fairlab.errors import warn_all
from fairlab.metrics.metric import Metric
from fairlab.metrics.registry import as_metric
from fairlab.stats.estimates import NOT_ENOUGH

_KEY = ["attribute", "group"]


def compare_cases(
    table: pd.DataFrame,
    spec: Spec,
    metric: Metric | torch.nn.Module | str | None = None,
    k: int = 16,
    *,
    crossed: bool = False,
    sample: int | None = 20_000,
    device: Device = None,
) -> Comparison:
    """The gap between each protected group and its reference that remains among comparable people.

    Parameters
    ----------
    table : DataFrame
        The decisions, or the amounts.
    spec : Spec
        The roles of its columns. Its `count`, `weight`, `cluster` and `amount` are honoured.
    metric : Metric, str or torch module, optional
        Who is comparable: a fitted metric, the name of one, or a module from `fairlab.distances` that takes what
        `Metric.encode` makes. The default is protected Euclidean.
    k : int
        Each person is matched to this many of the nearest members of the reference group.
    crossed : bool
        Add the crossings of the protected attributes.
    sample : int or None
        A group of more rows than this, or a reference group of five times as many, is sampled. None takes everyone.
    device : str or torch.device, optional
        Where to search for neighbours. The default is the CPU.

    Returns
    -------
    Comparison
        The gaps with their verdicts, what accounts for the rest, and the cases behind them.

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
    dataset, settings = prepare(table, spec), AuditSettings(k, crossed, sample=sample)
    groupings(dataset, crossed)  # refuses what cannot be audited before a metric is fitted
    comparison = compare(dataset, as_metric(dataset, metric, device), settings, device)
    warn_all(dict.fromkeys([*dataset.cautions, *comparison.metric.cautions]))
    return comparison


def compare(dataset: Dataset, metric: Metric, settings: AuditSettings, device: Device = None) -> Comparison:
    """`compare_cases` of a prepared dataset."""
    splits, target = groupings(dataset, settings.crossed), resolve_device(device)
    refuse_other_columns(metric, dataset)
    with progress.task("Matching comparable people", sum(len(split.groups) for split in splits)) as advance:
        outcome, samples = Outcome.of(dataset), draw(dataset, splits, settings.sample)
        parts = _Parts(dataset, outcome, metric, settings)
        for sample in samples:
            parts.start(sample)
            advance()
            for found in match_groups(dataset, outcome, metric, sample, ks_for(settings), target):
                parts.add(found)
                advance()
    # One search served every k, so the sensitivity need not repeat this metric.
    by_k = with_intervals(parts.gaps, outcome)
    gaps = pd.concat([_raw_gaps(dataset, split) for split in splits], ignore_index=True)
    gaps = gaps.join(by_k[by_k["k"] == settings.k].drop(columns=["k", *_KEY]).reset_index(drop=True))
    gaps["note"] = np.where(gaps["gap"].isna(), NOT_ENOUGH, "")
    remainders = [parts.remainders.get(key, [np.nan] * 3) for key in zip(gaps["attribute"], gaps["group"], strict=True)]
    gaps[REMAINDER] = np.reshape(remainders, (-1, 3))
    known = list(dict.fromkeys([*dataset.cautions, *metric.cautions]))
    gaps = verdicts.judged(gaps, parts.traits, known, metric.is_linear and metric.form.is_diagonal)

    balanced = pd.concat(parts.balances, ignore_index=True) if parts.balances else pd.DataFrame(columns=balance.COLUMNS)
    people = pd.concat(parts.cases).rename_axis("id")
    return Comparison(
        gaps=gaps,
        explained=pd.DataFrame(parts.explained, columns=EXPLAINED).astype(dict.fromkeys(EXPLAINED[3:], float)),
        cases=people.iloc[np.argsort(-people["gap"].round(9).to_numpy(), kind="stable")],
        balance=balanced,
        cautions=[
            *known,
            *cautions.capped(dataset, outcome),
            *cautions.sampled(samples),
            *cautions.unmatched(gaps, parts.traits),
            *[cautions.EXACT_ONLY] * parts.exact_only,
            *cautions.uneven(balanced, gaps, dataset.spec.protected),
            *cautions.disagreeing(gaps),
        ],
        dataset=dataset,
        metric=metric,
        settings=settings,
        _matching=Matching(dataset, outcome, samples, metric, by_k, target),
    )


@dataclass
class _Parts:
    """What is kept of each group's match, which is too large to keep itself."""

    dataset: Dataset
    outcome: Outcome
    metric: Metric
    settings: AuditSettings

    def __post_init__(self) -> None:
        self.gaps: list[tuple[object, ...]] = []
        self.explained: list[tuple[object, ...]] = []
        self.remainders: dict[tuple[str, str], Sequence[float]] = {}
        self.balances: list[pd.DataFrame] = []
        self.traits: dict[tuple[str, str], list[balance.Trait]] = {}
        self.exact_only = False
        self.cases = [self._cases(("", ""), np.empty(0, dtype=np.intp), *np.empty((3, 0)), np.empty(0, dtype=bool))]
        self._grounds = [column for column in self.metric.columns if column not in self.dataset.spec.protected]
        same_columns = self.metric.encoding.columns == self.dataset.features
        self._encoding = self.metric.encoding if same_columns else Encoding.fit(self.dataset)

    def start(self, sample: Sample) -> None:
        explained, remainders = decompose(self.dataset, self._grounds, sample)
        self.explained += explained
        self.remainders |= remainders
        self._balance = balance.Balance(self.dataset, self._encoding, sample)

    def add(self, found: MatchedGroup) -> None:
        self.gaps += found.gaps(ks_for(self.settings))
        if found.match is not None:
            self._add_match(found, found.match, self.settings.k)

    def _add_match(self, found: MatchedGroup, match: Match, k: int) -> None:
        rows, distance = found.sample.members[found.code], match.distance * match.reference.unit
        self.cases.append(self._cases(found.key, rows, *match.neighbour_means(k), distance, match.close))
        if match.matched:
            self.balances.append(self._balance.table(found, match, k))
        if match.matched < (1 - verdicts.MANY_UNMATCHED) * found.people:
            self.traits[found.key] = self._balance.traits(found, match, self._grounds)
            self.exact_only |= match.reference.exact_only and not self.traits[found.key]

    def _cases(self, key: tuple[str, str], rows: np.ndarray, *figures: np.ndarray) -> pd.DataFrame:
        theirs, own, distance, close = figures
        values, theirs, own = self.dataset.values[rows], self.outcome.restored(theirs), self.outcome.restored(own)
        columns = {"favourable": values, "reference_rate": theirs, "own_rate": own, "gap": theirs - own}
        if self.dataset.spec.amount:
            gap = self.dataset.sign * (theirs - values)
            columns = {"amount": values, "reference_mean": theirs, "own_mean": own, "gap": gap}
            columns["relative"] = gap / np.where(theirs > 0, theirs, np.nan)
        named = dict(zip(_KEY, key, strict=True))
        return pd.DataFrame({**named, **columns, "distance": distance, "close": close}, self.dataset.frame.index[rows])


def _raw_gaps(dataset: Dataset, grouping: Grouping) -> pd.DataFrame:
    measured = measure(dataset, grouping, MEAN if dataset.spec.amount else RATE).reportable()
    means, name = measured.figures, "mean" if dataset.spec.amount else "rate"
    columns = {
        "attribute": grouping.attribute,
        "group": grouping.groups,
        "reference": grouping.groups[grouping.reference],
        "rows": means.rows.astype(int),
        "unknown": grouping.unknown,
        name: means.value,
        f"reference_{name}": means.value[grouping.reference],
        **measured.gaps(grouping.reference).columns("raw_gap", "raw_"),
    }
    return pd.DataFrame(columns).drop(index=grouping.reference)

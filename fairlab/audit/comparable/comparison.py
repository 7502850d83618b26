"""The result of comparing cases."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from fairlab._utils.arguments import several
from fairlab._utils.display import as_html
from fairlab._utils.frames import listing, matching_levels
from fairlab.audit.comparable import verdicts
from fairlab.audit.comparable.review import ranked, side_by_side
from fairlab.audit.comparable.sensitivity import Matching
from fairlab.audit.settings import AuditSettings
from fairlab.audit.tables import gaps_table
from fairlab.audit.wording import Statement, leading
from fairlab.data.dataset import Dataset
from fairlab.data.groups import of_group
from fairlab.errors import InputError, warn_all, whole_number
from fairlab.metrics.metric import Metric
from fairlab.metrics.pairs.collection import Pairs


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare_cases` found. A positive gap is to the group's disadvantage, a negative one to the reference's.

    Attributes
    ----------
    summary : str
        The leading group's raw figures, what remains among comparable people, and what accounts for the rest.
    gaps : DataFrame
        One row a group. `raw_gap` (95% interval `raw_low` to `raw_high`) compares the `rate` of all its `rows` with
        the `reference_rate`. `gap` compares the `matched` people with their counterparts; the `unmatched` have no
        close match and are left out of it. `low`, `high` and `p_value` are corrected for the number of groups
        tested; `p_uncorrected` is not. `verdict` is "gap", "no gap" or "inconclusive", and `reason` says why it is
        inconclusive or in doubt. `remainder` (`remainder_low`, `remainder_high`) is what `explained` leaves of the
        raw gap. `unknown` marks people whose group is not known. For an amount, gaps are in its unit, `mean` stands
        for `rate`, and `relative` (`relative_low`, `relative_high`) is the gap as a share of what counterparts get.
    explained : DataFrame
        For each `attribute`, `group` and `column`, that column's part of the raw gap: `gap`, `low` and `high`.
    cases : DataFrame
        By row id, one row for each person and attribute, largest gap first. `reference_rate` and `own_rate` are the
        favourable rates of the k nearest people in the reference group and in the person's own, and `gap` is their
        difference. `distance` is to the nearest in the reference group, and `close` says if that is a close match.
        For an amount, `gap` and `relative` say how much worse the person's own `amount` is than `reference_mean`,
        the neighbours' mean corrected for how they differ from the person.
    balance : DataFrame
        For each group and column, the absolute standardised difference `before` and `after` matching.
    cautions : list of str
        What about the table, the metric or the matching could make the result mislead.

    Examples
    --------
    >>> import fairlab
    >>> found = fairlab.compare_cases(*fairlab.load_example("german"))
    >>> gap = found.gaps.iloc[0]
    >>> print(round(gap["raw_gap"], 3), round(found.explained["gap"].sum() + gap["remainder"], 3))
    0.149 0.149
    """

    gaps: pd.DataFrame
    explained: pd.DataFrame
    cases: pd.DataFrame
    balance: pd.DataFrame
    cautions: list[str]
    dataset: Dataset
    metric: Metric
    settings: AuditSettings
    _matching: Matching

    @property
    def summary(self) -> str:
        return verdicts.summary(self.gaps, self.explained, self.dataset.outcome_text)

    def statement(self, attribute: str | None = None, group: object = None) -> Statement:
        """One group's result in words.

        Parameters
        ----------
        attribute, group : str, optional
            Which group. By default it is the one that `summary` leads with.

        Returns
        -------
        Statement
            The sentences `raw`, `comparable` and `explained`.

        Examples
        --------
        >>> import fairlab
        >>> found = fairlab.compare_cases(*fairlab.load_example("loans", rows=2_000, bias=0.4))
        >>> found.statement("ethnicity").comparable.split(" by ")[0]
        'Among comparable people, ethnicity = minority fares worse than majority'
        """
        return verdicts.statement(self._line(attribute, group), self.explained, self.dataset.outcome_text)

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
        return verdicts.absorbing(self._line(attribute, group), self.explained)["column"].tolist()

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
        line, matching = self._line(attribute, group), self._matching
        cases = of_group(self.cases, line["attribute"], line["group"])
        if among is not None:
            if not (isinstance(among, pd.Series) and pd.api.types.is_bool_dtype(among)):
                raise InputError("among must be a Series of true and false by row id, such as Subgroups.members gives.")
            cases = cases[cases.index.isin(among.index[among.fillna(False)])]
        sample = next(sample for sample in matching.samples if sample.grouping.attribute == line["attribute"])
        top = ranked(cases, favourable, by).head(people)
        return side_by_side(self.dataset, self.metric, sample, top, counterparts, matching.device)

    def sensitivity(
        self,
        *,
        pairs: Pairs | None = None,
        attributes: str | Sequence[str] | None = None,
        metrics: str | Sequence[str] | None = None,
    ) -> pd.DataFrame:
        """The gaps again under other metrics, with the chosen one's scaling, and under several k.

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
            `metric`, `k`, `attribute`, `group`, and the columns of `gaps` that come from matching.

        Examples
        --------
        >>> import fairlab
        >>> found = fairlab.compare_cases(*fairlab.load_example("german"))
        >>> found.sensitivity(metrics="logistic").groupby("metric")["k"].agg(list).to_dict()
        {'logistic': [4, 16, 32], 'protected_euclidean': [4, 16, 32]}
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
        """`sensitivity` for fairlab's own screens and reports: its cautions are only in `attrs`, and never warn."""
        known = self.gaps["attribute"]
        wanted = known if attributes is None else [name for one in several(attributes) for name in _among(known, one)]
        names = None if metrics is None else several(metrics)
        return self._matching.sensitivity(list(dict.fromkeys(wanted)), names, pairs, whole)

    def _line(self, attribute: str | None, group: object) -> pd.Series:
        chosen = self.gaps
        if chosen.empty:
            raise InputError("There is only one group, so no cases were compared.")
        for name, wanted in {"attribute": attribute, "group": group}.items():
            if wanted is not None:
                chosen = chosen[chosen[name].isin(_among(chosen[name], wanted))]
        return leading(chosen)

    def __repr__(self) -> str:
        return "\n".join([self.summary, gaps_table(self.gaps).to_string(index=False), *self.cautions])

    def _repr_html_(self) -> str:
        return as_html(self.summary, gaps_table(self.gaps), cautions=self.cautions)


def _among(names: pd.Series, wanted: object) -> list[str]:
    known = list(names.unique())
    found = [str(wanted)] if wanted in known else matching_levels(known, wanted)
    if not found:
        raise InputError(f"No {names.name} {wanted!r} was compared. Choose from {listing(known)}.")
    return found

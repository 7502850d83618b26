"""A table checked against its Spec: the one set of rows, features and groups that every result rests on."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from fairlab._utils.frames import as_category, as_floats, in_pandas, kind_of, named_frame, require_column
from fairlab._utils.text import counted, listing
from fairlab.data import rows
from fairlab.data.checks import feature_cautions, open_questions, rate_cautions
from fairlab.data.columns import extremes_in
from fairlab.data.grounds import Reason, as_cautions, left_out_text, proxy_ranking, review_grounds
from fairlab.data.groups import CROSS, People
from fairlab.data.spec import Spec
from fairlab.errors import InputError, Question, warn_all
from fairlab.results import Caution


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Dataset(People):
    """The people in use, and what they are compared on.

    `vectors` are columns of vectors, which only an Encoding reads. By column, `left_out` says why fairlab does not
    compare people on it, and `contested` why a gap must be given both with and without a ground.
    """

    vectors: list[str] = field(default_factory=list)
    left_out: dict[str, Reason] = field(default_factory=dict)
    contested: dict[str, Reason] = field(default_factory=dict)
    _people_left_out: dict[str, int]  # by reason
    # Both have the rows of `whole`, and only some columns.
    _as_read: pd.DataFrame  # the columns that their role has changed, as they were before
    _blanked: pd.DataFrame  # the cells that held something unusable and now count as missing

    def __repr__(self) -> str:
        return f"<Dataset: {counted(len(self), 'row')}, {counted(len(self.features), 'feature')}, {self.outcome_text}>"

    @property
    def grounds(self) -> list[str]:
        """The features that are not protected."""
        return [name for name in self.features if name not in self.spec.protected]

    @property
    def as_read(self) -> pd.DataFrame:
        """`frame` as it would be whatever the roles: with its codes for unknown, and only the types that are set."""
        frame = self.frame.copy(deep=False)
        for name, values in self._as_read.items():
            frame[name] = values.array[self._positions]
        return frame

    @property
    def left_out_text(self) -> str:
        """Which columns fairlab has left out and why, in one sentence, or nothing."""
        return left_out_text(self.left_out, self.spec)

    def contested_for(self, *attributes: str) -> list[str]:
        """The contested grounds that bear on a gap by these attributes."""
        return [name for name, why in self.contested.items() if not why.attributes or {*why.attributes} & {*attributes}]

    def is_contested(self, columns: Sequence[str], attribute: str, group: str) -> bool:
        """Whether any of these contested grounds bears on one group's gap. The group may be a crossing."""
        own = set(zip(attribute.split(CROSS), group.split(CROSS), strict=False)) | {(attribute, group)}
        return any(not self.contested[name].groups or own & {*self.contested[name].groups} for name in columns)

    def without(self, columns: Collection[str]) -> Self:
        """The same rows with fewer features."""
        return replace(
            self,
            features=[name for name in self.features if name not in columns],
            vectors=[name for name in self.vectors if name not in columns],
            contested={name: why for name, why in self.contested.items() if name not in columns},
            _origin=self.whole,
        )

    @cached_property
    def questions(self) -> list[Question]:
        """What must be answered before any finding."""
        return open_questions(self) if self._origin is None else self._origin.questions

    @cached_property
    def rate_cautions(self) -> list[Caution]:
        """The limits of the outcome, the groups and the rows, and so of every result."""
        return rate_cautions(self) if self._origin is None else self._origin.rate_cautions

    @cached_property
    def cautions(self) -> list[Caution]:
        """Those, and the limits of the grounds. The ones that can hide or fake a gap come first."""
        if self._origin is not None:
            return self._origin.cautions
        return [*self.rate_cautions, *feature_cautions(self, self.grounds)]

    @cached_property
    def _unusable(self) -> pd.DataFrame:
        """The cells in use that held a code or a stray word, and count as missing."""
        return self._blanked.drop(columns=list(self.left_out), errors="ignore").iloc[self._positions]

    @property
    def is_intact(self) -> bool:
        """Whether every row of the table is in use, and no cell had to count as missing."""
        return self._account[0] == self.people and not self._unusable.to_numpy().any()

    @cached_property
    def _account(self) -> tuple[int, dict[str, int], dict[str, int]]:
        """The table's people; by reason, those left out; and remarks on those in use, with how many each concerns."""
        left_out = self._people_left_out | {"outside this selection": self.whole.people - self.people}
        incomplete = np.zeros(len(self), dtype=bool)
        for name in self.features:
            incomplete |= self.frame[name].isna().to_numpy()
        unusable = listing((name for name, cells in self._unusable.items() if cells.to_numpy().any()), 4)
        masks = {
            "with a missing value": incomplete,
            f"with an unusable {unusable} treated as missing": self._unusable.to_numpy(dtype=bool).any(axis=1),
        }
        if self.truth is not None:
            masks[f"with no value for {self.spec.truth!r}"] = self.truth.isna()
        remarks = {what: n for what, mask in masks.items() if (n := rows.people_among(mask, self.design.counts))}
        return self.people + sum(left_out.values()), {why: n for why, n in left_out.items() if n}, remarks

    @property
    def account(self) -> pd.DataFrame:
        """Where every row of the table went: columns `what` and `rows`. A row with a count is that many rows."""
        everyone, left_out, remarks = self._account
        lines = [("In the table", everyone), *((f"Left out: {why}", n) for why, n in left_out.items())]
        lines += [("Analysed", self.people), *((f"Analysed {what}", n) for what, n in remarks.items())]
        return pd.DataFrame(lines, columns=["what", "rows"])

    @property
    def account_text(self) -> str:
        """The account in one sentence."""
        spec, (everyone, *parts) = self.spec, self._account
        left_out, remarks = (", ".join(f"{n:,} {what}" for what, n in part.items()) for part in parts)
        noun = "rows" if spec.count is None else f"people counted in {spec.count!r}"
        used = f"{self.people:,} of {everyone:,} {noun} are" if left_out else f"All {everyone:,} {noun} are"
        text = "The only row is analysed" if everyone == 1 else f"{used} analysed"
        if remarks:
            text += f" ({remarks})"
        for words, name in (("weighted by", spec.weight), ("in clusters by", spec.cluster), ("in pools by", spec.pool)):
            if name is not None:
                text += f", {words} {name!r}"
        return f"{text}; left out: {left_out}." if left_out else f"{text}."


def prepare(table: pd.DataFrame, spec: Spec, ask: bool = True) -> Dataset:
    """Check `table` against `spec`, and settle the rows in use and what people are compared on.

    The first open question is raised. Without `ask` it waits in `questions`. The table itself is never changed.
    """
    if not isinstance(spec, Spec):
        raise InputError(f"Expected a fairlab.Spec that gives the columns' roles, not a {type(spec).__name__}.")
    table = in_pandas(table)
    source = named_frame(table)
    spec = _with_labels_for(source, spec)
    for name in spec.columns:
        require_column(source, name)
    if not len(source):
        raise InputError("The table has no rows.")
    dataset = _rows_in_use(table, source, spec)
    for name in (*spec.bins, *spec.reference):
        dataset.reference(name)  # refuses bins and references that do not suit the column
    candidates = [name for name in dataset.frame if spec.role(name) == "feature"]
    vectors = [name for name in candidates if kind_of(dataset.frame[name]) == "vector"]
    left_out, contested = review_grounds(dataset, [name for name in candidates if name not in vectors])
    read = {*spec.protected, *candidates} - {*vectors, *left_out}
    features = [name for name in dataset.frame if name in read]
    dataset = replace(dataset, features=features, vectors=vectors, left_out=left_out, contested=contested)
    if ask and dataset.questions:
        raise dataset.questions[0]
    return dataset


def _with_labels_for(source: pd.DataFrame, spec: Spec) -> Spec:
    """The Spec's labels over those that a Stata file gave its columns. A label is no reason to insist on a column."""
    if absent := [name for name in {**spec.labels, **spec.value_labels} if name not in source]:
        warn_all([f"The table has no column {listing(absent)}, so the labels for that are not used."])
    own = source.attrs.pop("labels", None)
    labels = {**own, **spec.labels} if isinstance(own, dict) else spec.labels
    return replace(
        spec,
        labels={name: text for name, text in labels.items() if name in source},
        value_labels={name: texts for name, texts in spec.value_labels.items() if name in source},
    )


def _rows_in_use(table: pd.DataFrame, source: pd.DataFrame, spec: Spec) -> Dataset:
    """A dataset that has no features yet."""
    ids, source = rows.row_ids(source, spec.id), source.reset_index(drop=True)
    frame, as_read, blanked = rows.clean_cells(source, spec)
    keep, people_left_out, unused_outcomes = rows.select_rows(frame, spec)
    if not keep.all():
        ids, frame, as_read, blanked = ids[keep], frame[keep], as_read[keep], blanked[keep]
        for name in frame.select_dtypes("category"):
            frame[name] = as_category(frame[name])  # without the levels that no row has now
    design, extremes = rows.design_of(frame, spec), {}
    for name in [name for name in frame if spec.role(name) == "feature"]:
        extremes[name] = extremes_in(frame[name], design.counts, spec.unknown.get(name, ()), name in spec.as_is)
        if extremes[name].codes:
            coded = np.isin(as_floats(frame[name]), extremes[name].codes)
            as_read[name] = as_read.get(name, frame[name])
            frame[name], blanked[name] = frame[name].mask(coded), coded | blanked.get(name, False)
    frame = frame.set_axis(ids)
    favourable, outcome_text = rows.settle_sides(frame, source, spec, design)
    truth, truth_text = rows.settle_truth(frame, source, spec)
    return Dataset(
        spec=spec,
        table=table,
        frame=frame,
        design=design,
        outcomes=rows.outcome_table(frame[spec.outcome], design.counts, favourable, spec, unused_outcomes),
        outcome_text=outcome_text,
        truth=truth,
        truth_text=truth_text,
        _favourable=favourable,
        _positions=np.arange(len(frame)),
        _extremes=extremes,
        _people_left_out=people_left_out,
        _as_read=as_read,
        _blanked=blanked,
    )


def check_table(table: pd.DataFrame, spec: Spec) -> list[Caution]:
    """All that fairlab notices in a table: what it will ask, the columns that it leaves out, and its cautions.

    Parameters
    ----------
    table : pandas.DataFrame
    spec : Spec

    Returns
    -------
    list of Caution
        In that order. A clean table has none.

    Examples
    --------
    >>> import fairlab
    >>> table, spec = fairlab.load_example("german")
    >>> fairlab.check_table(table, spec)
    []
    >>> fairlab.check_table(table.assign(born=1975 - table["age"]), spec)[0].columns
    ('born',)
    """
    dataset = prepare(table, spec, ask=False)
    asked = [Caution(str(asked), asked.kind, asked.columns, True, choices=asked.choices) for asked in dataset.questions]
    return [*asked, *as_cautions(dataset.left_out, dataset.contested, dataset.spec), *dataset.cautions]


def rank_proxies(table: pd.DataFrame, spec: Spec) -> pd.DataFrame:
    """How strongly each feature goes with each protected attribute.

    Numbers and dates are cut into ranges. Counts and weights are honoured. Past 500,000 rows a seeded sample is used.

    Parameters
    ----------
    table : pandas.DataFrame
    spec : Spec

    Returns
    -------
    pandas.DataFrame
        One row for each `attribute` and `column`, by falling `strength`: Cramér's V from 0 to 1, corrected for chance.
        `value` is the column's most telling value: a share `rate` of `group` has it, against `others_rate` of everyone
        else. An attribute is left out unless one of its groups has 20 people both inside and outside.

    Examples
    --------
    >>> import fairlab
    >>> ranking = fairlab.rank_proxies(*fairlab.load_example("loans"))
    >>> ranking.loc[0, ["attribute", "column"]].tolist()
    ['ethnicity', 'postcode']
    """
    return proxy_ranking(prepare(table, spec))

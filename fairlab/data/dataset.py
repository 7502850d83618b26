"""A table checked against its Spec: the one set of rows, features and groups that every result rests on."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from fairlab._utils.frames import as_floats, in_pandas, kind_of, named_frame, require_column
from fairlab._utils.text import counted, listing
from fairlab.data.checks import feature_cautions, open_questions, rate_cautions
from fairlab.data.columns import extremes_in
from fairlab.data.grounds import Reason, as_cautions, left_out_text, proxy_ranking, review_grounds
from fairlab.data.groups import CROSS, People
from fairlab.data.rows import (
    clean_cells,
    design_of,
    merge_labelled,
    outcome_table,
    people_among,
    retyped,
    row_ids,
    select_rows,
    settle_sides,
    settle_truth,
)
from fairlab.data.spec import Spec
from fairlab.errors import InputError, Question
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
    _as_read: pd.DataFrame  # the whole of each column that its role has changed, as it was before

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
    def _remarks(self) -> dict[str, int]:
        incomplete = np.zeros(len(self), dtype=bool)
        for name in self.features:
            incomplete |= self.frame[name].isna().to_numpy()
        remarks = {"with a missing value": incomplete}
        blanked = self._blanked.drop(columns=list(self.left_out), errors="ignore")
        if names := [name for name, cells in blanked.items() if cells.to_numpy().any()]:
            remarks[f"with an unusable {listing(names, 4)} treated as missing"] = blanked.to_numpy().any(axis=1)
        if self.truth is not None:
            remarks[f"with no value for {self.spec.truth!r}"] = self.truth.isna()
        return {what: people for what, rows in remarks.items() if (people := people_among(rows, self.design.counts))}

    @property
    def account(self) -> pd.DataFrame:
        """Where every row of the table went: columns `what` and `rows`. A row with a count is that many rows."""
        lines = [
            ("In the table", self.people + sum(self._people_left_out.values())),
            *((f"Left out: {why}", rows) for why, rows in self._people_left_out.items() if rows),
            ("Analysed", self.people),
            *((f"Analysed {what}", rows) for what, rows in self._remarks.items()),
        ]
        return pd.DataFrame(lines, columns=["what", "rows"])

    @property
    def account_text(self) -> str:
        """The account in one sentence."""
        spec, everyone = self.spec, self.people + sum(self._people_left_out.values())
        left_out = ", ".join(f"{rows:,} {why}" for why, rows in self._people_left_out.items() if rows)
        remarks = ", ".join(f"{rows:,} {what}" for what, rows in self._remarks.items())
        noun = "rows" if spec.count is None else f"people counted in {spec.count!r}"
        used = f"{self.people:,} of {everyone:,} {noun} are" if left_out else f"All {everyone:,} {noun} are"
        used = "The only row is" if everyone == 1 else used
        notes = [
            remarks and f" ({remarks})",
            spec.weight and f", weighted by {spec.weight!r}",
            spec.cluster and f", in clusters by {spec.cluster!r}",
            spec.pool and f", in pools by {spec.pool!r}",
            left_out and f"; left out: {left_out}",
        ]
        return f"{used} analysed{''.join(filter(None, notes))}."


def prepare(table: pd.DataFrame, spec: Spec, ask: bool = True) -> Dataset:
    """Check `table` against `spec`, and settle the rows in use and what people are compared on.

    The first open question is raised. Without `ask` it waits in `questions`. The table itself is never changed.
    """
    if not isinstance(spec, Spec):
        raise InputError(f"Expected a fairlab.Spec that gives the columns' roles, not a {type(spec).__name__}.")
    table = in_pandas(table)
    source = named_frame(table)
    for name in spec.columns:
        require_column(source, name)
    if not len(source):
        raise InputError("The table has no rows.")
    dataset = _rows_in_use(table, source, _with_own_labels(source, spec))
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


def _with_own_labels(source: pd.DataFrame, spec: Spec) -> Spec:
    """The Spec's labels, over those that a file such as Stata's gave its columns."""
    own = source.attrs.get("labels")
    own = {name: text for name, text in own.items() if name in source} if isinstance(own, dict) else {}
    return replace(spec, labels=own | dict(spec.labels)) if own else spec


def _rows_in_use(table: pd.DataFrame, source: pd.DataFrame, spec: Spec) -> Dataset:
    """A dataset that has no features yet."""
    ids, source = row_ids(source, spec.id), source.reset_index(drop=True)
    source.attrs.pop("labels", None)  # they are in the Spec now, and pandas would copy them with every column
    frame, converted = clean_cells(source, spec)
    for name in spec.columns:
        if kind_of(frame[name]) == "vector" and spec.role(name) not in ("feature", "ignored"):
            raise InputError(f"{name!r} holds vectors, which can only be a feature. Choose another column.")
    as_read = pd.DataFrame(index=frame.index)
    for name, values in list(frame.items()):
        used = merge_labelled(values, spec) if name in spec.protected else values
        settled = name in (*spec.types, *spec.as_is, *spec.value_labels) or source[name].dtype == "category"
        if spec.role(name) in ("feature", "protected") and not settled:
            used = retyped(values)
        if used is not values:
            as_read[name], frame[name] = values, used
    converted = list(dict.fromkeys([*converted, *as_read]))
    blanked = source[converted].notna() & frame[converted].isna()

    keep, people_left_out, unused_outcomes = select_rows(frame, spec)
    if not keep.all():
        ids, frame, as_read, blanked = ids[keep], frame[keep], as_read[keep], blanked[keep]
        for name in frame.select_dtypes("category"):
            frame[name] = frame[name].cat.remove_unused_categories()
    design, extremes = design_of(frame, spec), {}
    for name in [name for name in frame if spec.role(name) == "feature"]:
        extremes[name] = extremes_in(frame[name], design.counts, spec.unknown.get(name, ()), name in spec.as_is)
        if extremes[name].codes:
            coded = np.isin(as_floats(frame[name]), extremes[name].codes)
            as_read[name] = as_read.get(name, frame[name])
            frame[name], blanked[name] = frame[name].mask(coded), coded | blanked.get(name, False)
    frame = frame.set_axis(ids)
    favourable, outcome_text = settle_sides(frame, source, spec, design)
    truth, truth_text = settle_truth(frame, source, spec)
    return Dataset(
        spec=spec,
        table=table,
        frame=frame,
        design=design,
        outcomes=outcome_table(frame[spec.outcome], design.counts, favourable, spec, unused_outcomes),
        outcome_text=outcome_text,
        truth=truth,
        truth_text=truth_text,
        _favourable=favourable,
        _people_left_out=people_left_out,
        _blanked=blanked,
        _whole=frame,
        _whole_counts=design.counts,
        _positions=np.arange(len(frame)),
        _extremes=extremes,
        _as_read=as_read.set_axis(ids),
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

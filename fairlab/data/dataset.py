"""A table checked against its Spec: the one set of rows, features and groups that every result rests on."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from fairlab._utils.frames import (
    as_floats,
    counted,
    in_pandas,
    kind_of,
    label,
    listing,
    matching_levels,
    named_frame,
    require_column,
)
from fairlab.data.binning import FEW_VALUES, MISSING, categorise, decide_edges
from fairlab.data.extremes import Extremes, find_extremes
from fairlab.data.labels import Words
from fairlab.data.outcomes import COLUMNS, outcome_table, settle_sides, settle_truth
from fairlab.data.rows import clean_cells, design_of, is_crowded, people_among, row_ids, select_rows
from fairlab.data.spec import Spec
from fairlab.data.splits import assign_folds, sample_positions
from fairlab.data.tally import Tally
from fairlab.data.words import is_unknown_group
from fairlab.errors import InputError, Question
from fairlab.results import Caution
from fairlab.stats.design import Design

_OUTSIDE = "outside this selection"


class Reason(NamedTuple):
    """Why a column is left out or contested, and the protected `attributes` concerned, if any."""

    kind: str
    attributes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """The rows in use. `frame`, `favourable`, `truth` and every grouping share one index of unique row ids.

    `set_aside` are columns with too many different texts to be features. `outcomes` lists the whole table's outcome
    values with their `rows` and their `side`.
    """

    spec: Spec
    table: pd.DataFrame
    frame: pd.DataFrame
    features: list[str]
    truth: pd.Series | None
    outcome_text: str
    _favourable: pd.Series | None
    _left_out: dict[str, int]
    _blanked: pd.DataFrame  # by column: the cells that held something unusable and now count as missing
    _whole: pd.DataFrame  # the frame before any `take`, which decides bins and references
    _positions: np.ndarray
    outcomes: pd.DataFrame
    truth_text: str | None = None
    set_aside: tuple[str, ...] = ()
    design: Design = field(default_factory=Design)
    _whole_counts: np.ndarray | None = None
    _origin: "Dataset | None" = None
    _groups: dict[str, pd.Categorical] = field(default_factory=dict)
    _extremes: dict[str, Extremes] = field(default_factory=dict)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "favourable" in state:  # as released
            missing = {"outcomes": pd.DataFrame(columns=COLUMNS), "design": Design(), "_extremes": {}}
            state = missing | state | {"_favourable": state["favourable"]}
        vars(self).update({name: value for name, value in state.items() if name != "favourable"})

    def __len__(self) -> int:
        return len(self.frame)

    def __repr__(self) -> str:
        return f"<Dataset: {counted(len(self), 'row')}, {counted(len(self.features), 'feature')}, {self.outcome_text}>"

    @property
    def grounds(self) -> list[str]:
        """The features that are not protected."""
        return [name for name in self.features if name not in self.spec.protected]

    @property
    def left_out(self) -> dict[str, Reason]:
        """The columns that fairlab has left out of the comparison."""
        return {name: Reason("text") for name in self.set_aside if name not in self.vectors}

    @property
    def vectors(self) -> list[str]:
        """The columns of vectors, which only an Encoding reads. They are not among `features`."""
        return [name for name in self.set_aside if kind_of(self.frame[name]) == "vector"]

    @property
    def left_out_text(self) -> str:
        """Which columns fairlab has left out and why, in one sentence, or nothing."""
        return f"Left out of the comparison: {listing(self.left_out)}." if self.left_out else ""

    @property
    def contested(self) -> dict[str, Reason]:
        """The grounds whose fairness the data cannot settle."""
        return {}

    def contested_for(self, *attributes: str) -> list[str]:
        """The contested grounds that bear on a gap by these attributes."""
        return [name for name, why in self.contested.items() if not why.attributes or {*why.attributes} & {*attributes}]

    def without(self, columns: list[str]) -> "Dataset":
        """The same rows with fewer features."""
        return replace(self, features=[name for name in self.features if name not in columns])

    @property
    def questions(self) -> list[Question]:
        """What must be answered before any finding."""
        return []

    @property
    def has_favourable(self) -> bool:
        return self._favourable is not None

    @property
    def favourable(self) -> pd.Series:
        """Who has the favourable outcome. An amount has one only with a cut-off."""
        if self._favourable is None:
            raise InputError(
                f"This needs a yes or no for each person, and {self.spec.outcome!r} is an amount. "
                "Give a cut-off, such as its median, beyond which it counts as favourable."
            )
        return self._favourable

    @cached_property
    def values(self) -> np.ndarray:
        """What gaps are measured in: the amounts, or else `favourable` as true and false."""
        return as_floats(self.frame[self.spec.outcome]) if self.spec.amount else self.favourable.to_numpy(dtype=bool)

    @cached_property
    def words(self) -> Words:
        """What its columns, groups and outcome are called in sentences."""
        return Words(self.spec, self._whole, self.outcomes)

    @property
    def sign(self) -> int:
        """1 if more of `values` is better, and otherwise -1."""
        return -1 if self.spec.amount and self.spec.favourable_side == "below" else 1

    @property
    def people(self) -> int:
        """How many people the rows stand for."""
        return len(self) if self.design.counts is None else int(self.design.counts.sum())

    def refuse_amount(self, what: str) -> None:
        """Stop `what`, which begins a sentence, if the outcome is an amount."""
        if self.spec.amount:
            raise InputError(
                f"{what} cannot allow for an amount such as {self.spec.outcome!r}. Give a cut-off in its place."
            )

    def folds(self, folds: int) -> NDArray[np.intp]:
        """Each row's fold. Clusters stay whole; without them every fold has its share of each outcome."""
        strata = self.favourable if self.has_favourable else self.groups(self.spec.outcome).cat.codes
        return assign_folds(strata, folds, self.spec.seed, self.design.clusters)

    @cached_property
    def rate_cautions(self) -> list[Caution]:
        """What could mislead about the outcome, the groups and the rows, and so in every result."""
        from fairlab.data.checks import check_rates

        return check_rates(self) if self._origin is None else self._origin.rate_cautions

    @cached_property
    def cautions(self) -> list[Caution]:
        """Those, and what could mislead about the features. The ones that can hide or fake a gap come first."""
        from fairlab.data.checks import check_features

        if self._origin is not None:
            return self._origin.cautions
        return sorted([*self.rate_cautions, *check_features(self)], key=lambda caution: not caution.spoils)

    def extremes(self, column: str) -> Extremes:
        """What stands far apart in a column of the whole table."""
        if column not in self._extremes:
            values, counts = self._whole[column], self._whole_counts
            numeric = kind_of(values) != "category"
            self._extremes[column] = find_extremes(Tally.of(as_floats(values), counts)) if numeric else Extremes()
        return self._extremes[column]

    def groups(self, attribute: str) -> pd.Series:
        """Each row's group in any column, as categorical text. Numbers and dates are binned; MISSING is a group."""
        return pd.Series(self._whole_groups(attribute)[self._positions], index=self.frame.index, name=attribute)

    def edges(self, attribute: str) -> list[Any] | None:
        """The inner edges behind a column's groups, or None where each value is its own group."""
        name = require_column(self._whole, attribute)
        if name in self.spec.bins:
            return list(self.spec.bins[name])
        values, protected = self._whole[name], name in self.spec.protected
        if (codes := self.unknown_codes(name)) and values.nunique() > FEW_VALUES:
            values = values.mask(values.isin(codes))
        return decide_edges(values, protected=protected, counts=self._whole_counts)

    def unknown_codes(self, name: str) -> tuple[float, ...]:
        """The values of a protected number that mean unknown, and so lie in none of its ranges."""
        protected_number = name in self.spec.protected and kind_of(self._whole[name]) == "number"
        return self.extremes(name).codes if protected_number else ()

    def _whole_groups(self, attribute: str) -> pd.Categorical:
        name = require_column(self._whole, attribute)
        if name not in self._groups:
            self._groups[name] = categorise(self._whole[name], self.edges(name), self.unknown_codes(name))
        return self._groups[name]

    def unknown(self, attribute: str) -> NDArray[np.bool_]:
        """For each of a column's groups, whether it holds the people whose group is not known."""
        codes = {label(code) for code in self.extremes(attribute).codes}
        levels = self._whole_groups(attribute).categories
        return np.array([level == MISSING or level in codes or is_unknown_group(level) for level in levels], dtype=bool)

    def reference(self, attribute: str) -> str:
        """The group that others are compared with: the Spec's choice, else the largest that is not unknown."""
        groups = self._whole_groups(attribute)
        levels = list(groups.categories)
        if attribute not in self.spec.reference:
            sizes = np.bincount(groups.codes, self._whole_counts, len(levels))
            return str(levels[largest_known(sizes, self.unknown(attribute))])
        wanted = self.spec.reference[attribute]
        found = matching_levels(levels, wanted)
        if not found:
            raise InputError(
                f"The reference {label(wanted)!r} is not a group of {attribute!r}. Choose from {listing(levels)}."
            )
        return label(wanted) if label(wanted) in found else found[0]

    def take(self, positions: ArrayLike) -> "Dataset":
        """The rows at these positions (or under this mask), with the same levels, bins, references and cautions."""
        chosen = np.asarray(positions)
        chosen = np.flatnonzero(chosen) if chosen.dtype == bool else chosen.astype(np.intp)
        counts = self.design.counts
        outside = self.people - (len(chosen) if counts is None else int(counts[chosen].sum()))
        return replace(
            self,
            frame=self.frame.iloc[chosen],
            truth=None if self.truth is None else self.truth.iloc[chosen],
            design=self.design.take(chosen),
            _favourable=None if self._favourable is None else self._favourable.iloc[chosen],
            _left_out=self._left_out | {_OUTSIDE: self._left_out.get(_OUTSIDE, 0) + outside},
            _blanked=self._blanked.iloc[chosen],
            _positions=self._positions[chosen],
            _origin=self if self._origin is None else self._origin,
        )

    def sample(self, most: int) -> "Dataset":
        """At most `most` people in random order, one row each. A row with a count can be drawn more than once."""
        chosen = sample_positions(self.people, most, self.spec.seed)
        if self.design.counts is None:
            return self.take(chosen)
        drawn = self.take(np.searchsorted(self.design.counts.cumsum(), chosen, side="right"))
        left_out = self._left_out | {_OUTSIDE: self._left_out.get(_OUTSIDE, 0) + self.people - len(chosen)}
        return replace(drawn, design=replace(drawn.design, counts=None), _left_out=left_out)

    @cached_property
    def _remarks(self) -> dict[str, int]:
        incomplete = np.zeros(len(self), dtype=bool)
        for name in self.features:
            incomplete |= self.frame[name].isna().to_numpy()
        remarks = {"with a missing value": incomplete}
        remarks |= {f"with an unusable {name!r} treated as missing": cells for name, cells in self._blanked.items()}
        if self.truth is not None:
            remarks[f"with no value for {self.spec.truth!r}"] = self.truth.isna()
        return {what: people for what, rows in remarks.items() if (people := people_among(rows, self.design.counts))}

    @property
    def account(self) -> pd.DataFrame:
        """Where every row of the table went: columns `what` and `rows`. A row with a count is that many rows."""
        lines = [
            ("In the table", self.people + sum(self._left_out.values())),
            *((f"Left out: {why}", rows) for why, rows in self._left_out.items() if rows),
            ("Analysed", self.people),
            *((f"Analysed {what}", rows) for what, rows in self._remarks.items()),
        ]
        return pd.DataFrame(lines, columns=["what", "rows"])

    @property
    def account_text(self) -> str:
        """The account in one sentence."""
        spec, everyone = self.spec, self.people + sum(self._left_out.values())
        left_out = ", ".join(f"{rows:,} {why}" for why, rows in self._left_out.items() if rows)
        remarks = ", ".join(f"{rows:,} {what}" for what, rows in self._remarks.items())
        noun = "rows" if spec.count is None else f"people counted in {spec.count!r}"
        used = f"{self.people:,} of {everyone:,} {noun} are" if left_out else f"All {everyone:,} {noun} are"
        used = "The only row is" if everyone == 1 else used
        notes = [
            remarks and f" ({remarks})",
            spec.weight and f", weighted by {spec.weight!r}",
            spec.cluster and f", in clusters by {spec.cluster!r}",
            left_out and f"; left out: {left_out}",
        ]
        return f"{used} analysed{''.join(filter(None, notes))}."


def largest_known(sizes: np.ndarray, unknown: np.ndarray) -> int:
    """The position of the largest group that is not unknown, if there is one, and else of the largest."""
    known = np.where(unknown, 0, sizes)
    return int(known.argmax() if known.any() else sizes.argmax())


def prepare(table: pd.DataFrame, spec: Spec, ask: bool = True) -> Dataset:
    """Check `table` against `spec` and settle the rows in use. The table itself is never changed."""
    if not isinstance(spec, Spec):
        raise InputError(f"Expected a fairlab.Spec that gives the columns' roles, not a {type(spec).__name__}.")
    table = in_pandas(table)
    source = named_frame(table)
    for name in spec.columns:
        require_column(source, name)
    if not len(source):
        raise InputError("The table has no rows.")
    ids = row_ids(source, spec.id)
    frame, blanked = (part.set_axis(ids) for part in clean_cells(source.reset_index(drop=True), spec))

    keep, left_out, unused_outcomes = select_rows(frame, spec)
    if not keep.all():
        frame, blanked = frame[keep], blanked[keep]
        for name in frame.select_dtypes("category"):
            frame[name] = frame[name].cat.remove_unused_categories()
    aside = tuple(name for name in frame if spec.role(name) == "feature" and is_crowded(frame[name]))
    design = design_of(frame, spec)
    favourable, outcome_text = settle_sides(frame, source, spec, design)
    truth, truth_text = settle_truth(frame, source, spec)
    dataset = Dataset(
        spec=spec,
        table=table,
        frame=frame,
        features=[name for name in frame if spec.role(name) in ("feature", "protected") and name not in aside],
        set_aside=aside,
        truth=truth,
        truth_text=truth_text,
        outcome_text=outcome_text,
        outcomes=outcome_table(frame[spec.outcome], design.counts, favourable, spec, unused_outcomes),
        _favourable=favourable,
        _left_out=left_out,
        _blanked=blanked,
        _whole=frame,
        design=design,
        _whole_counts=design.counts,
        _positions=np.arange(len(frame)),
    )
    for name in (*spec.bins, *spec.reference):
        dataset.reference(name)  # refuses bins and references that do not suit the column
    if ask and dataset.questions:
        raise dataset.questions[0]
    return dataset

"""A table checked against its Spec: the one set of rows, features and groups that every result rests on."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fairlab import limits
from fairlab.data.binning import FEW_VALUES, MISSING, categorise, decide_edges
from fairlab.data.spec import Spec
from fairlab.errors import InputError
from fairlab.io.convert import convert
from fairlab.io.frames import (
    as_category,
    clean_frame,
    counted,
    is_infinite,
    kind_of,
    label,
    listing,
    matching_levels,
    named_frame,
    require_column,
)


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """The rows in use. `frame`, `favourable`, `truth` and every grouping share one index of unique row ids."""

    spec: Spec
    table: pd.DataFrame
    frame: pd.DataFrame
    features: list[str]
    favourable: pd.Series
    truth: pd.Series | None
    outcome_text: str
    _left_out: dict[str, int]
    _blanked: pd.DataFrame  # by column: the cells that held something unusable and now count as missing
    _whole: pd.DataFrame  # the frame before any `take`, which decides bins and references
    _positions: np.ndarray
    _groups: dict[str, pd.Categorical] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.frame)

    def __repr__(self) -> str:
        return f"<Dataset: {counted(len(self), 'row')}, {counted(len(self.features), 'feature')}, {self.outcome_text}>"

    def groups(self, attribute: str) -> pd.Series:
        """Each row's group in any column, as categorical text. Numbers and dates are binned; MISSING is a group."""
        return pd.Series(self._whole_groups(attribute)[self._positions], index=self.frame.index, name=attribute)

    def edges(self, attribute: str) -> list[Any] | None:
        """The inner edges behind a column's groups, or None where each value is its own group."""
        values = self._whole[require_column(self._whole, attribute)]
        return list(self.spec.bins[attribute]) if attribute in self.spec.bins else decide_edges(values)

    def _whole_groups(self, attribute: str) -> pd.Categorical:
        name = require_column(self._whole, attribute)
        if name not in self._groups:
            self._groups[name] = categorise(self._whole[name], self.edges(name))
        return self._groups[name]

    def reference(self, attribute: str) -> str:
        """The group that others are compared with: the Spec's choice, else the largest that is not MISSING."""
        sizes = self._whole_groups(attribute).value_counts()
        if attribute not in self.spec.reference:
            known = sizes[(sizes.index != MISSING) & (sizes > 0)]
            return str(known.idxmax()) if len(known) else MISSING
        wanted = self.spec.reference[attribute]
        found = matching_levels(list(sizes.index), wanted)
        if not found:
            raise InputError(
                f"The reference {label(wanted)!r} is not a group of {attribute!r}. Choose from {listing(sizes.index)}."
            )
        return label(wanted) if label(wanted) in found else found[0]

    def take(self, positions: ArrayLike) -> "Dataset":
        """The rows at these positions (or under this mask), with the same levels, bins and references."""
        chosen = np.asarray(positions)
        chosen = np.flatnonzero(chosen) if chosen.dtype == bool else chosen.astype(np.intp)
        why = "outside this selection"
        return replace(
            self,
            frame=self.frame.iloc[chosen],
            favourable=self.favourable.iloc[chosen],
            truth=None if self.truth is None else self.truth.iloc[chosen],
            _left_out=self._left_out | {why: self._left_out.get(why, 0) + len(self) - len(chosen)},
            _blanked=self._blanked.iloc[chosen],
            _positions=self._positions[chosen],
        )

    def _remarks(self) -> dict[str, int]:
        remarks = {"with a missing value": int(self.frame[self.features].isna().any(axis="columns").sum())}
        for name, cells in self._blanked.items():
            remarks[f"with an unusable {name!r} treated as missing"] = int(cells.sum())
        if self.truth is not None:
            remarks[f"with no value for {self.spec.truth!r}"] = int(self.truth.isna().sum())
        return {what: rows for what, rows in remarks.items() if rows}

    @property
    def account(self) -> pd.DataFrame:
        """Where every row of the table went: columns `what` and `rows`."""
        lines = [
            ("In the table", len(self.table)),
            *((f"Left out: {why}", rows) for why, rows in self._left_out.items() if rows),
            ("Analysed", len(self)),
            *((f"Analysed {what}", rows) for what, rows in self._remarks().items()),
        ]
        return pd.DataFrame(lines, columns=["what", "rows"])

    @property
    def account_text(self) -> str:
        """The account in one sentence."""
        left_out = ", ".join(f"{rows:,} {why}" for why, rows in self._left_out.items() if rows)
        remarks = ", ".join(f"{rows:,} {what}" for what, rows in self._remarks().items())
        used = f"{len(self):,} of {counted(len(self.table), 'row')}" if left_out else f"All {len(self):,} rows"
        used = "The only row is" if len(self.table) == len(self) == 1 else f"{used} are"
        return f"{used} analysed{f' ({remarks})' if remarks else ''}{f'; left out: {left_out}' if left_out else ''}."


def prepare(table: pd.DataFrame, spec: Spec) -> Dataset:
    """Check `table` against `spec` and settle the rows in use. The table itself is never changed."""
    if not isinstance(spec, Spec):
        raise InputError(f"Expected a fairlab.Spec that gives the columns' roles, not a {type(spec).__name__}.")
    source = named_frame(table)
    roles = [name for name in (spec.outcome, spec.truth, spec.id, *spec.ignore) if name is not None]
    for name in (*roles, *spec.protected, *spec.reference, *spec.bins, *spec.types, *spec.missing):
        require_column(source, name)
    if not len(source):
        raise InputError("The table has no rows.")
    features = [name for name in source.columns if name not in roles]
    limits.enforce("columns", len(features), f"{len(features):,} columns are in use", "Ignore some of them")

    source = source.set_axis(row_ids(source, spec.id))
    frame = clean_frame(source)
    for name, kind in spec.types.items():
        frame[name] = convert(frame[name], kind)
        if frame[name].isna().all() and source[name].notna().any():
            held = listing(source[name].dropna().head(3))
            raise InputError(f"No value of {name!r} is a {kind}: it holds {held} and the like. Choose another type.")
    suspect = [name for name, values in source.items() if name in spec.types or is_infinite(values).any()]
    blanked = source[suspect].notna() & frame[suspect].isna()

    keep, left_out = _rows_in_use(frame, spec)
    if not keep.all():
        frame, blanked = frame[keep], blanked[keep]
        for name in frame.select_dtypes("category"):
            frame[name] = frame[name].cat.remove_unused_categories()
    _limit_levels(frame, features)

    favourable, outcome_text = _favourable(frame, source, spec)
    dataset = Dataset(
        spec=spec,
        table=table,
        frame=frame,
        features=features,
        favourable=favourable,
        truth=_truth(frame, source, spec),
        outcome_text=outcome_text,
        _left_out=left_out,
        _blanked=blanked,
        _whole=frame,
        _positions=np.arange(len(frame)),
    )
    for name in (*spec.bins, *spec.reference):
        dataset.reference(name)  # refuses bins and references that do not suit the column
    return dataset


def can_name_rows(index: pd.Index) -> bool:
    return index.nlevels == 1 and index.is_unique and not index.hasnans


def row_ids(source: pd.DataFrame, id_column: str | None) -> pd.Index:
    if id_column is None:
        return source.index.rename(None) if can_name_rows(source.index) else pd.RangeIndex(len(source))
    ids = source[id_column]
    if ids.hasnans:
        problem = f"is empty in {counted(ids.isna().sum(), 'row')}"
    elif not ids.is_unique:
        problem = f"repeats {listing(ids[ids.duplicated()].unique(), 3)}"
    else:
        return pd.Index(ids.to_numpy()).rename(None)
    raise InputError(f"The id column {id_column!r} {problem}. Give each row its own id, or ignore the column instead.")


def _rows_in_use(frame: pd.DataFrame, spec: Spec) -> tuple[np.ndarray, dict[str, int]]:
    keep = np.ones(len(frame), dtype=bool)
    left_out = {}
    for name in dict.fromkeys([spec.outcome, *(name for name, how in spec.missing.items() if how == "drop")]):
        absent = frame[name].isna().to_numpy() & keep
        left_out[f"with no value for {name!r}"] = int(absent.sum())
        keep &= ~absent
        if not keep.any():
            fix = "Choose another outcome" if name == spec.outcome else "Keep its missing values"
            raise InputError(f"No row is left once those with no value for {name!r} are left out. {fix}.")
    return keep, left_out


def _limit_levels(frame: pd.DataFrame, features: list[str]) -> None:
    for name, values in frame[features].select_dtypes("category").items():
        levels = len(values.cat.categories)
        problem = f"The column {name!r} has {levels:,} different values"
        limits.enforce("levels", levels, problem, "Ignore it, correct its type, group its values")


def _favourable(frame: pd.DataFrame, source: pd.DataFrame, spec: Spec) -> tuple[pd.Series, str]:
    values = frame[spec.outcome]
    if spec.cutoff is None:
        # A model may refuse everyone; the truth column then shows that the favourable value is no slip.
        others = [] if spec.truth is None or values.nunique() > 1 else _levels(source[spec.truth])
        wanted = _wanted(spec.outcome, _levels(source[spec.outcome], values) + others, spec.favourable, "favourable")
        return as_category(values).isin(wanted), f"{spec.outcome} = {' or '.join(wanted)}"
    if kind_of(values) != "number":
        raise InputError(
            f"A cutoff needs a numeric outcome, but {spec.outcome!r} holds {listing(values.unique(), 3)}. "
            "Name a favourable value instead, or set the column's type to 'number'."
        )
    above = spec.favourable_side == "above"
    text = f"{spec.outcome} {'≥' if above else '≤'} {spec.cutoff} (a tie is favourable)"
    return (values >= spec.cutoff if above else values <= spec.cutoff), text


def _truth(frame: pd.DataFrame, source: pd.DataFrame, spec: Spec) -> pd.Series | None:
    if spec.truth is None:
        return None
    values = frame[spec.truth]
    asked = spec.favourable if spec.truth_favourable is None else spec.truth_favourable
    wanted = _wanted(spec.truth, _levels(source[spec.truth], values), asked, "truth_favourable")
    return as_category(values).isin(wanted).astype("boolean").mask(values.isna())


def _levels(source: pd.Series, cleaned: pd.Series | None = None) -> list[str]:
    """The values that a column holds, and those that its dtype says it could hold."""
    declared = [False, True] if pd.api.types.is_bool_dtype(source) else getattr(source.dtype, "categories", [])
    return [*as_category(source if cleaned is None else cleaned).cat.categories, *map(label, declared)]


def _wanted(column: str, levels: list[str], asked: Any, setting: str) -> list[str]:
    levels = list(dict.fromkeys(levels))
    fix = f"Set {setting} to one of {listing(levels)}"
    if setting == "favourable" and len(levels) > FEW_VALUES:
        fix += ", or give a cutoff if the column is a score"
    if asked is None:
        raise InputError(f"Which value of {column!r} is the favourable one? {fix}.")
    wanted = []
    for value in asked if isinstance(asked, tuple) else [asked]:
        found = matching_levels(levels, value)
        if not found:
            raise InputError(f"The column {column!r} has no value {label(value)!r}. {fix}.")
        wanted += found
    return list(dict.fromkeys(wanted))

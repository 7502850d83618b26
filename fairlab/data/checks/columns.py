"""Whether the features and the protected columns hold what they seem to."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from fairlab._utils.frames import counted, fold, kind_of, label, listing
from fairlab.data.binning import FEW_VALUES
from fairlab.data.checks.copies import about_leaks, about_repeats
from fairlab.data.checks.wording import MARK_MISSING, first_of, folded
from fairlab.data.dataset import Dataset
from fairlab.data.looks import is_free_text, is_id
from fairlab.data.profile import HARMLESS_LEVELS, open_type
from fairlab.data.words import is_age
from fairlab.results import Caution

_MOST_CODES = 300  # whole numbers with more values than this are surely a quantity

_FREE_TEXT = "[looks|look] like free text, in which no two people match. Leave [it|them] out."
_ID = "[looks like an id|look like ids]: nearly every row has its own value. Leave [it|them] out."
_SET_ASIDE = "[has|have] too many different values to compare people on, and [is|are] set aside."
_CONSTANT = "[is empty or has|are empty or have] one value in every row, which tells no one apart. Leave [it|them] out."
_EXTREME = (
    "In comparing people, a code such as 9999 counts as missing and any other such value as the nearest ordinary one. "
    f"Correct it, or {MARK_MISSING}."
)


def about_protected(dataset: Dataset) -> Iterator[Caution]:
    spec = dataset.spec
    many = [name for name in spec.protected if len(dataset.unknown(name)) > FEW_VALUES]
    yield from _about_types(dataset, many, of_features=False)
    for name in spec.protected:
        values, edges = dataset.frame[name], dataset.edges(name)
        if _is_constant(values):
            what = "is empty" if values.hasnans else "has one value"
            yield Caution(f"{name!r} {what} in every row. There are no groups to compare.", "groups", [name], True)
        elif edges is not None and _is_constant(dataset.groups(name)):
            text = f"Every row falls in one bin of {name!r}. Change its bins to have groups to compare."
            yield Caution(text, "groups", [name], True)
        elif edges is not None and name not in (*spec.bins, *spec.types) and _may_be_codes(name, values):
            text = (
                f"The {values.nunique()} numbers in {name!r} are merged into {len(edges) + 1} ranges. If they are "
                "codes for groups, set its type to 'category'; if they are a quantity, to 'number'."
            )
            yield Caution(text, "groups", [name], True)
        if extremes := dataset.extremes(name):
            use = "Those rows fall in an outer range" if extremes.outliers else "That is taken as an unknown group"
            text = f"{extremes_text(dataset, name)} {use}. If it means unknown, {MARK_MISSING}."
            yield Caution(text, "extreme", [name], spoils=bool(extremes.outliers))
    spellings = {name: text for name in spec.protected if (text := _spellings(dataset.frame[name], initials=True))}
    yield from first_of(spellings, "If they mean one group, spell them alike in the table.", "spelling", True, False)


def about_features(dataset: Dataset, sample: Dataset) -> Iterator[Caution]:
    spec, frame = dataset.spec, dataset.frame
    names = [name for name in dataset.features if name not in spec.protected]
    types = list(_about_types(dataset, [*names, *dataset.set_aside, *spec.ignore], of_features=True))
    constant = [name for name in names if _is_constant(sample.frame[name]) and _is_constant(frame[name])]
    free_text = [name for name in names if is_free_text(frame[name])]
    ids = [name for name in names if name not in free_text and is_id(name, frame[name])]
    varied = [name for name in names if name not in {*constant, *free_text, *ids}]

    yield from about_leaks(sample, varied)
    yield from about_repeats(sample, varied)
    yield from types
    yield from folded(_FREE_TEXT, "text", free_text, spoils=True)
    yield from folded(_ID, "id", ids, spoils=True)
    extremes = {name: extremes_text(dataset, name) for name in varied if dataset.extremes(name)}
    yield from first_of(extremes, _EXTREME, "extreme", False)
    spellings = {name: text for name in varied if (text := _spellings(frame[name]))}
    yield from first_of(spellings, "If they mean the same, spell them alike in the table.", "spelling", False)
    aside = [name for name in dataset.set_aside if not any(name in caution.columns for caution in types)]
    yield from folded(_SET_ASIDE, "set aside", aside, spoils=False)
    yield from folded(_CONSTANT, "constant", constant, spoils=False)


def _is_constant(values: pd.Series) -> bool:
    return values.iloc[:1_000].nunique(dropna=False) == 1 and values.nunique(dropna=False) == 1


def _may_be_codes(name: str, values: pd.Series) -> bool:
    if kind_of(values) != "number" or is_age(name):
        return False
    distinct = pd.Series(values.unique()).dropna()
    return FEW_VALUES < len(distinct) <= _MOST_CODES and not (distinct % 1).any()


def extremes_text(dataset: Dataset, name: str) -> str:
    extremes, dated = dataset.extremes(name), kind_of(dataset.frame[name]) == "date"

    def shown(value: float) -> str:
        return str(np.datetime64(int(value), "D")) if dated else label(float(f"{value:.15g}"))

    found = sorted([*extremes.codes, *extremes.outliers], key=abs, reverse=True)
    return (
        f"{name!r} has {listing(map(shown, found), 3)} in {counted(extremes.people, 'row')}, "
        f"far from the rest ({shown(extremes.low)} to {shown(extremes.high)})."
    )


def _spellings(values: pd.Series, initials: bool = False) -> str:
    """A sentence on the levels that differ only in case, spaces or a full stop, or as "F" does from "Female"."""
    if values.dtype != "category":
        return ""
    levels = values.cat.categories
    keys = levels.map(lambda level: fold(level).rstrip(".") or level)
    if initials:
        letters = {key for key in keys if len(key) == 1 and key.isalpha()}
        keys = keys.map(lambda key: key[0] if len(key) > 3 and key[0] in letters else key)
    alike = levels[keys.duplicated(keep=False)]
    if not len(alike):
        return ""
    return f"In {values.name!r}, {listing(alike, 4)} look like the same words but count as different values."


def _about_types(dataset: Dataset, names: Sequence[str], of_features: bool) -> Iterator[Caution]:
    by_kind: dict[str, dict[str, str]] = {}
    for name in names:
        if found := open_type(dataset, name):
            use = "is left out of the comparison as text"
            if name not in (*dataset.spec.ignore, *dataset.set_aside):
                use = f"is used as {dataset.frame[name].nunique():,} unrelated categories"
            cause = f", because of {listing(found.strays, 3)}" if found.strays else ""
            by_kind.setdefault(found.kind, {})[name] = f"{name!r} holds mostly {found.kind}s but {use}{cause}."
    for kind, texts in by_kind.items():
        remedy = f"Set its type to {kind!r}, or to 'category' if it holds codes."
        spoils = any(dataset.frame[name].nunique() > HARMLESS_LEVELS for name in texts)
        yield from first_of(texts, remedy, "type", spoils, of_features)

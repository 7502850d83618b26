"""What the Data screen says about columns: a summary and warnings."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fairlab.data.binning import FEW_VALUES
from fairlab.data.dataset import Dataset
from fairlab.data.guesses import is_crowded
from fairlab.data.looks import Mistyped, is_free_text, is_id, mistyped
from fairlab.data.spec import Spec
from fairlab.io.cells import MISSING_WORDS
from fairlab.io.convert import convert
from fairlab.io.frames import as_category, clean_column, counted, fold, kind_of, label, listing, named_frame
from fairlab.stats.estimates import MIN_ROWS

_NINES = [10**digits - 1 for digits in range(1, 9)]
_GIVES_AWAY = 0.95  # the share of the constant answer's errors that one column alone removes


def describe_columns(table: pd.DataFrame, spec: Spec | None = None) -> pd.DataFrame:
    """One row a column: column, type (as corrected by `spec`), distinct, missing, example."""
    rows = []
    for name, source in named_frame(table).items():
        values = convert(source, spec.types[name]) if spec and name in spec.types else clean_column(source)
        known = values.dropna()
        example = label(known.iloc[0]) if len(known) else ""
        rows.append((name, kind_of(values), known.nunique(), len(values) - len(known), example))
    return pd.DataFrame(rows, columns=["column", "type", "distinct", "missing", "example"])


def column_warnings(dataset: Dataset) -> list[str]:
    """What about the outcome and the columns in use could spoil an analysis, each with its remedy."""
    spec = dataset.spec
    found = [*_about_types(dataset), *_about_outcome(dataset)]
    for name in dataset.features:
        values = dataset.frame[name]
        if values.nunique(dropna=False) == 1:
            remedy = "There are no groups to compare" if name in spec.protected else "It tells no one apart; ignore it"
            found.append(f"{name!r} {'is empty' if values.hasnans else 'has one value'} in every row. {remedy}.")
        elif is_free_text(values):
            found.append(f"{name!r} looks like free text, in which no two people match. Ignore it.")
        elif name not in spec.protected and is_id(name, values):
            found.append(f"{name!r} looks like an id: nearly every row has its own value. Make it the id or ignore it.")
        elif _gives_away(dataset, name):
            remedy = "" if name in spec.protected else " If it was recorded with or after the decision, ignore it."
            found.append(f"{name!r} gives away the outcome: it predicts {spec.outcome!r} almost exactly.{remedy}")
        if name in spec.protected and dataset.groups(name).nunique() == 1 < values.nunique(dropna=False):
            found.append(f"Every row falls in one bin of {name!r}. Change its bins to have groups to compare.")
        if kind_of(values) == "category":
            found += _about_spellings(name, values)
        found += _about_codes(values)
    return found


def _about_outcome(dataset: Dataset) -> Iterator[str]:
    spec = dataset.spec
    if dataset.favourable.nunique() == 1:
        who = "Every" if dataset.favourable.all() else "No"
        yield f"{who} row has the favourable outcome ({dataset.outcome_text}), so no difference can show."
    for name, favourable in ((spec.outcome, dataset.favourable), (spec.truth, dataset.truth)):
        if favourable is None:
            continue
        yield from _about_codes(dataset.frame[name])
        if name == spec.outcome and spec.cutoff is not None:
            continue
        others = as_category(dataset.frame[name])[~favourable.fillna(True)].unique()
        if len(others) > 1:
            yield f"In {name!r}, all of {listing(others)} count as unfavourable."
        if unknown := [level for level in others if level.lower() in MISSING_WORDS - {"none"}]:
            yield f"If {listing(unknown)} in {name!r} means unknown, list it in missing_values when reading the file."


def _about_codes(values: pd.Series) -> Iterator[str]:
    """Numbers such as -99 and 9999, if they stand apart from all the others."""
    if kind_of(values) != "number":
        return
    coded = values.abs().isin(_NINES)
    low, high = values[~coded].min(), values[~coded].max()
    apart = values[coded & (((values < 0) & (low >= 0)) | (values > high + 3 * (high - low)))]
    if len(apart) and high > low:
        yield (
            f"{values.name!r} has {listing(apart.unique())} in {counted(len(apart), 'row')}, far from the rest. "
            "If that means unknown, list it in missing_values when reading the file."
        )


def _about_spellings(name: str, values: pd.Series) -> Iterator[str]:
    levels = values.cat.categories
    if (alike := levels.map(fold).duplicated(keep=False)).any():
        yield f"In {name!r}, {listing(levels[alike], 4)} differ only in case or spaces but count as different values."


def _about_types(dataset: Dataset) -> Iterator[str]:
    for name, values in dataset.frame.items():
        if not (found := open_type(dataset, name)):
            continue
        if name in dataset.spec.ignore:
            use = "is left out of the comparison as text"
        else:
            use = f"is used as {values.nunique():,} unrelated categories"
        cause = f", because of {listing(found.strays, 3)}" if found.strays else ""
        other = ", or list the stray texts in missing_values when reading the file" if found.strays else ""
        yield (
            f"{name!r} holds mostly {found.kind}s but {use}{cause}. "
            f"Set its type to {found.kind!r} in the workbench or the Spec{other}."
        )


def open_type(dataset: Dataset, name: str) -> Mistyped | None:
    """What a column of text holds, if it may be meant as numbers or dates and the Spec does not say."""
    spec, values = dataset.spec, dataset.frame[name]
    if name in spec.types or name == spec.id or (name in spec.ignore and not is_crowded(values)):
        return None
    found = mistyped(values)
    return found if found and (found.strays or values.nunique() > FEW_VALUES) else None


def _gives_away(dataset: Dataset, name: str) -> bool:
    """Whether a cut on the column, or a lookup of its value among the other rows, all but reproduces the outcome."""
    favourable, values = dataset.favourable.to_numpy(), dataset.frame[name]
    errors = min(favourable.sum(), (~favourable).sum())
    if len(favourable) < MIN_ROWS or errors < 5:
        return False
    codes, _ = pd.factorize(values, sort=True, use_na_sentinel=False)
    rows, granted = np.bincount(codes), np.bincount(codes, weights=favourable)
    # A value that one row holds predicts nothing: that row gets the constant answer.
    alone = granted[rows == 1].sum() if favourable.mean() < 0.5 else (rows - granted)[rows == 1].sum()
    left = np.minimum(granted, rows - granted).sum() + alone
    if kind_of(values) != "category":
        wrong = np.cumsum(granted) + ((~favourable).sum() - np.cumsum(rows - granted))
        left = min(left, wrong.min(), len(favourable) - wrong.max())
    return bool(left <= (1 - _GIVES_AWAY) * errors)

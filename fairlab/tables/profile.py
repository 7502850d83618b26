"""What the Data screen says about columns: a summary, warnings and suggested roles."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fairlab import limits
from fairlab.errors import InputError
from fairlab.intervals import MIN_ROWS
from fairlab.tables.binning import choose_edges
from fairlab.tables.cells import MISSING_WORDS, Cells
from fairlab.tables.convert import convert
from fairlab.tables.dataset import FEW_VALUES, Dataset
from fairlab.tables.frames import as_category, clean_column, fold, kind_of, label, listing, named_frame
from fairlab.tables.spec import Spec

_PROTECTED = {
    *("sex", "gender", "race", "ethnicity", "ethnic", "age", "religion", "disability", "disabled", "nationality"),
    *("orientation", "pregnant", "pregnancy", "caste"),
}
# Strongest hints first.
_OUTCOMES = (
    *("decision", "outcome", "approved", "granted", "accepted", "admitted", "hired", "selected", "promoted", "passed"),
    *("denied", "rejected", "refused", "declined", "prediction", "label", "target", "result"),
)
_ADVERSE = {"denied", "rejected", "refused", "declined", "default", "defaulted", "recid", "fraud", "failed", "fired"}
_GOOD = ("approved", "granted", "accepted", "admitted", "hired", "good", "pass", "passed", "approve", "accept", "low")
_YES, _NO = ("yes", "y", "true", "1", "ja", "oui", "sí", "si"), ("no", "n", "false", "0", "nein", "nee", "non")
_ID_WORDS = {"id", "uuid", "guid", "identifier"}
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


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def _is_free_text(values: pd.Series) -> bool:
    if kind_of(values) != "category" or values.nunique() < max(MIN_ROWS, values.count() / 2):
        return False
    return bool(values.cat.categories[:1_000].str.count(" ").to_numpy().mean() >= 2)


def _is_id(name: str, values: pd.Series) -> bool:
    known, kind = values.dropna(), kind_of(values)
    if kind == "date" or len(known) < 2 or known.nunique() < 0.9 * len(known):
        return False
    if _words(name) & _ID_WORDS:
        return True
    if len(known) < MIN_ROWS:
        return False
    # Amounts are all different too, but they do not fill their range as a counter does.
    return kind == "category" or bool((known % 1 == 0).all() and known.max() - known.min() < 1.1 * known.nunique())


def column_warnings(dataset: Dataset) -> list[str]:
    """What about the outcome and the columns in use could spoil an analysis, each with its remedy."""
    spec = dataset.spec
    found = list(_about_outcome(dataset))
    for name in dataset.features:
        values = dataset.frame[name]
        if values.nunique(dropna=False) == 1:
            remedy = "There are no groups to compare" if name in spec.protected else "It tells no one apart; ignore it"
            found.append(f"{name!r} {'is empty' if values.hasnans else 'has one value'} in every row. {remedy}.")
        elif _is_free_text(values):
            found.append(f"{name!r} looks like free text, in which no two people match. Ignore it.")
        elif name not in spec.protected and _is_id(name, values):
            found.append(f"{name!r} looks like an id: nearly every row has its own value. Make it the id or ignore it.")
        elif _gives_away(dataset, name):
            remedy = "" if name in spec.protected else " If it was recorded with or after the decision, ignore it."
            found.append(f"{name!r} gives away the outcome: it predicts {spec.outcome!r} almost exactly.{remedy}")
        if name in spec.protected and dataset.groups(name).nunique() == 1 < values.nunique(dropna=False):
            found.append(f"Every row falls in one bin of {name!r}. Change its bins to have groups to compare.")
        if kind_of(values) == "category":
            found += _about_levels(name, values, typed=name in spec.types)
    return found


def _about_outcome(dataset: Dataset) -> Iterator[str]:
    spec = dataset.spec
    if dataset.favourable.nunique() == 1:
        who = "Every" if dataset.favourable.all() else "No"
        yield f"{who} row has the favourable outcome ({dataset.outcome_text}), so no difference can show."
    for name, favourable in ((spec.outcome, dataset.favourable), (spec.truth, dataset.truth)):
        if favourable is None or kind_of(dataset.frame[name]) != "category":
            continue
        others = dataset.frame[name][~favourable.fillna(True)].unique()
        if len(others) > 1:
            yield f"In {name!r}, all of {listing(others)} count as unfavourable."
        if unknown := [level for level in others if level.lower() in MISSING_WORDS - {"none"}]:
            yield f"If {listing(unknown)} in {name!r} means unknown, list it in missing_values when reading the file."


def _about_levels(name: str, values: pd.Series, typed: bool) -> Iterator[str]:
    levels = values.cat.categories
    if (alike := levels.map(fold).duplicated(keep=False)).any():
        yield f"In {name!r}, {listing(levels[alike], 4)} differ only in case or spaces but count as different values."
    if not typed and len(levels) > FEW_VALUES:
        cells = Cells(pd.Series(levels).str.strip())
        kind = cells.likely_kind
        if kind == "date" or (kind == "number" and not cells.numbers.is_code):
            yield f"{name!r} holds mostly {kind}s but is used as {len(levels):,} categories. Set its type to {kind!r}."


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


def suggest_spec(table: pd.DataFrame) -> Spec:
    """A first guess at the roles, from names and values, that `prepare` accepts. The analyst must check it."""
    source = named_frame(table)
    columns = {name: clean_column(values) for name, values in source.items()}
    distinct = {name: values.nunique() for name, values in columns.items()}
    if not any(distinct.values()):
        raise InputError("The table holds no values, so it has no outcome to analyse.")
    free_text = [name for name, values in columns.items() if _is_free_text(values)]
    ids = [name for name, values in columns.items() if name not in free_text and _is_id(name, values)]
    crowded = [
        name for name in columns if kind_of(columns[name]) == "category" and distinct[name] > limits.limit("levels")
    ]
    unusable = {*free_text, *ids, *crowded, *(name for name in columns if not distinct[name])}

    def fitness(name: str) -> tuple[int, ...]:
        hint = max((len(_OUTCOMES) - _OUTCOMES.index(word) for word in _words(name) if word in _OUTCOMES), default=0)
        plausible = name not in unusable and not _words(name) & _PROTECTED and kind_of(columns[name]) != "date"
        return distinct[name] > 0, plausible, hint, distinct[name] == 2, 1 < distinct[name] <= FEW_VALUES

    outcome = max(reversed(columns), key=fitness)  # among equals, the last column
    others = [name for name in columns if name != outcome]
    protected = [name for name in others if name not in unusable and _words(name) & _PROTECTED and distinct[name] > 1]
    row_id = next((name for name in ids if name != outcome and distinct[name] == len(source)), None)
    ignore = [name for name in others if name in unusable and name != row_id]
    return Spec(outcome, protected=protected, ignore=ignore, id=row_id, **suggest_favourable(columns[outcome]))


def suggest_favourable(values: pd.Series) -> dict[str, Any]:
    """A guess for a cleaned outcome column, as Spec keywords: {"favourable": value}, or {"cutoff": x} for a score."""
    if values.isna().all():
        raise InputError(f"The column {values.name!r} is empty. Choose another outcome.")
    if kind_of(values) == "number" and values.nunique() > FEW_VALUES:
        middle = choose_edges(values, 2)[0]
        # A score at the cut-off is favourable, so one at the lowest score would favour everyone.
        return {"cutoff": middle if middle > values.min() else values[values > middle].min()}
    levels = {fold(level): level for level in as_category(values).cat.categories}
    words = (*_GOOD, *(_NO if _words(str(values.name)) & _ADVERSE else _YES))
    return {"favourable": next((levels[word] for word in words if word in levels), list(levels.values())[-1])}

"""What a table's columns hold, and what about them could mislead."""

import pandas as pd

from fairlab._utils.frames import kind_of, label, named_frame
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.looks import Mistyped, mistyped
from fairlab.data.rows import clean_lightly, is_crowded
from fairlab.data.spec import Spec
from fairlab.io.convert import convert
from fairlab.results import Caution

# As this many categories, numbers still tell who is alike.
HARMLESS_LEVELS = 30


def describe_columns(table: pd.DataFrame, spec: Spec | None = None) -> pd.DataFrame:
    """One row a column: column, type (as corrected by `spec`), distinct, missing, example."""
    rows = []
    for name, source in named_frame(table).items():
        values = convert(source, spec.types[name]) if spec and name in spec.types else clean_lightly(source)
        known = values.dropna()
        example = label(known.iloc[0]) if len(known) else ""
        rows.append((name, kind_of(values), known.nunique(), len(values) - len(known), example))
    return pd.DataFrame(rows, columns=["column", "type", "distinct", "missing", "example"])


def check_table(table: pd.DataFrame, spec: Spec) -> list[Caution]:
    """What about a table could mislead in an analysis. Every result carries those of these cautions that concern it.

    Parameters
    ----------
    table : pandas.DataFrame
    spec : Spec

    Returns
    -------
    list of Caution
        Those that can hide a gap or fake one come first. A clean table has none.

    Examples
    --------
    >>> import fairlab
    >>> table, spec = fairlab.load_example("german")
    >>> fairlab.check_table(table, spec)
    []
    >>> fairlab.check_table(table.assign(born=1975 - table["age"]), spec)[0].columns
    ('born',)
    """
    return prepare(table, spec).cautions


def open_type(dataset: Dataset, name: str) -> Mistyped | None:
    """What a column of text holds, if it may be meant as numbers or dates and the Spec does not say."""
    spec, values = dataset.spec, dataset.frame[name]
    if name in spec.types or name == spec.id or (name in spec.ignore and not is_crowded(values)):
        return None
    found = mistyped(values)
    if found is None or found.strays:
        return found
    declared = named_frame(dataset.table)[name].dtype == "category"
    return None if declared or values.nunique() <= HARMLESS_LEVELS else found

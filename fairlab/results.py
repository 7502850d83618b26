"""What results have in common: their cautions, and how they show themselves in a terminal and a notebook."""

from collections.abc import Callable, Iterable, Mapping
from html import escape
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self, TypeVar

from fairlab._utils.progress import Cancelled

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")


class Caution(str):
    """A sentence or two on what could mislead, with the remedy. It is a string, with these attributes besides.

    Attributes
    ----------
    kind : str
        What it is about, such as "leak", "repeat", "extreme" or "outcome".
    columns : tuple of str
        Every column concerned, though the sentence may name only the first few.
    spoils : bool
        Whether it can hide a gap or fake one.
    of_features : bool
        Whether it concerns only the features, so that rates stand and `Spec.without(columns)` ends it.
    facts : dict
        The figures behind the sentence, in types that JSON can hold.

    Examples
    --------
    >>> import fairlab
    >>> table, spec = fairlab.load_example("german")
    >>> (caution,) = fairlab.check_table(table.assign(letter=table["credit"]), spec)
    >>> caution.kind, caution.columns, caution.facts
    ('leak', ('letter',), {'reason': 'outcome'})
    """

    kind: str
    columns: tuple[str, ...]
    spoils: bool
    of_features: bool
    facts: Mapping[str, Any] = MappingProxyType({})

    def __new__(
        cls,
        text: str,
        kind: str = "",
        columns: Iterable[str] = (),
        spoils: bool = False,
        of_features: bool = False,
        **facts: Any,
    ) -> Self:
        caution = super().__new__(cls, text)
        caution.kind, caution.columns, caution.facts = kind, tuple(columns), facts
        caution.spoils, caution.of_features = spoils, of_features
        return caution

    def to_dict(self) -> dict[str, Any]:
        """The attributes and the `text`, in types that JSON can hold."""
        return vars(self) | {"columns": list(self.columns), "facts": dict(self.facts), "text": str(self)}


class Result:
    """Shows a subclass's `summary`, its `_tables` and its `cautions`. A dataclass needs `repr=False` to keep this."""

    def _tables(self) -> "list[pd.DataFrame]":
        return []

    def _notes(self) -> list[str]:
        """What else its reader must be told, before the cautions."""
        return []

    def __repr__(self: Any) -> str:
        tables = [table.to_string(index=False) for table in self._tables() if len(table)]
        return "\n".join([self.summary, *tables, *self._notes(), *self.cautions])

    def _repr_html_(self: Any) -> str:
        return as_html(self.summary, *self._tables(), cautions=[*self._notes(), *self.cautions])


def as_html(summary: str, *tables: "pd.DataFrame", cautions: Iterable[str] = (), preformatted: bool = False) -> str:
    """A sentence, tables and cautions, with all of their text escaped."""
    tag = "pre" if preformatted else "p"
    shown = (table.to_html(index=False, max_rows=20, float_format="{:.3f}".format) for table in tables if len(table))
    listed = "".join(f"<li>{escape(caution)}</li>" for caution in cautions)
    # The classes stop a notebook from reading $…$ in the user's text as a formula.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><{tag}>{escape(summary)}</{tag}>'
        f"{''.join(shown)}<ul>{listed}</ul></div>"
    )


def attempt(part: Callable[..., T], *arguments: Any) -> T | Exception:
    """A part's result or its error, so that the other parts of a result are not lost with it."""
    try:
        return part(*arguments)
    except Cancelled:
        raise
    except Exception as error:
        return error

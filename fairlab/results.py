"""What results have in common: their cautions, and how they show themselves in a notebook."""

from collections.abc import Iterable, Mapping
from html import escape
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    import pandas as pd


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
        caution.kind, caution.columns, caution.spoils, caution.of_features = kind, tuple(columns), spoils, of_features
        caution.facts = facts
        return caution

    @property
    def column(self) -> str | None:
        """The first of `columns`, if there is one."""
        return self.columns[0] if self.columns else None

    def to_dict(self) -> dict[str, Any]:
        """The record in types that JSON can hold.

        Returns
        -------
        dict

        Examples
        --------
        >>> from fairlab import Caution
        >>> Caution("Only 4 firms.", "cluster", ["firm"], clusters=4).to_dict()["facts"]
        {'clusters': 4}
        """
        about = {"kind": self.kind, "columns": list(self.columns), "spoils": self.spoils}
        return about | {"of_features": self.of_features, "facts": dict(self.facts), "text": str(self)}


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

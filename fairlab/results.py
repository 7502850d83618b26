"""Something about the data that a reader of any result must know."""

from collections.abc import Iterable
from typing import Self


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

    Examples
    --------
    >>> import fairlab
    >>> table, spec = fairlab.load_example("german")
    >>> (caution,) = fairlab.check_table(table.assign(letter=table["credit"]), spec)
    >>> caution.kind, caution.columns, caution.spoils
    ('leak', ('letter',), True)
    """

    kind: str
    columns: tuple[str, ...]
    spoils: bool
    of_features: bool

    def __new__(
        cls, text: str, kind: str = "", columns: Iterable[str] = (), spoils: bool = False, of_features: bool = False
    ) -> Self:
        caution = super().__new__(cls, text)
        caution.kind, caution.columns, caution.spoils, caution.of_features = kind, tuple(columns), spoils, of_features
        return caution

    @property
    def column(self) -> str | None:
        """The first of `columns`, if there is one."""
        return self.columns[0] if self.columns else None

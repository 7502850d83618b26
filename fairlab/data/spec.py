"""What each column of a table means for an analysis."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Any, Self

import numpy as np

from fairlab.errors import InputError
from fairlab.io.arguments import by_column, checked_edges, choice, finite_number, plain_value, several
from fairlab.io.frames import KINDS, column_name, listing


@dataclass(frozen=True, repr=False)
class Spec:
    """The roles of a table's columns. Change one with `dataclasses.replace`.

    outcome: the column that holds the decision.
    favourable: the outcome's favourable value, or a list of them. Not needed with `cutoff`.
    protected: the protected columns.
    ignore: columns that no metric or rule may read.
    id: a column that names each row; by default the table's index.
    reference: {column: the group that others are compared with}; by default the largest.
    bins: {column: inner edges}. An edge belongs to the lower bin: [25] gives "≤ 25" and "> 25".
    types: {column: "number", "category" or "date"}, where the table's own type is wrong.
    missing: {column: "keep" or "drop"}. By default a missing value is kept as a level of its own.
    cutoff: for an outcome that is a score. A score equal to the cut-off is favourable.
    favourable_side: "above" or "below" the cut-off.
    truth, truth_favourable: what really happened, and its favourable value (by default `favourable`).
    seed: for every split and sample.
    """

    outcome: str
    favourable: Any = None
    protected: Sequence[str] = ()
    _: KW_ONLY
    ignore: Sequence[str] = ()
    id: str | None = None
    reference: Mapping[str, Any] = field(default_factory=dict)
    bins: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    types: Mapping[str, str] = field(default_factory=dict)
    missing: Mapping[str, str] = field(default_factory=dict)
    cutoff: float | None = None
    favourable_side: str = "above"
    truth: str | None = None
    truth_favourable: Any = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.outcome is None:
            raise InputError("Choose the outcome: the column that holds the decision.")
        if not isinstance(self.seed, int | np.integer) or not 0 <= self.seed < 2**32:
            raise InputError(f"seed must be a whole number from 0 to {2**32 - 1}, not {self.seed!r}.")
        normal = {
            "outcome": column_name(self.outcome),
            "favourable": _values(self.favourable),
            "protected": tuple(dict.fromkeys(map(column_name, several(self.protected)))),
            "ignore": tuple(dict.fromkeys(map(column_name, several(self.ignore)))),
            "id": None if self.id is None else column_name(self.id),
            "reference": {name: plain_value(value) for name, value in by_column("reference", self.reference)},
            "bins": {name: checked_edges(name, edges) for name, edges in by_column("bins", self.bins)},
            "types": {name: choice("A type", kind, KINDS) for name, kind in by_column("types", self.types)},
            "missing": {
                name: choice("The handling of missing values", how, ("keep", "drop"))
                for name, how in by_column("missing", self.missing)
            },
            "cutoff": None if self.cutoff is None else finite_number("cutoff", self.cutoff),
            "favourable_side": choice("favourable_side", self.favourable_side, ("above", "below")),
            "truth": None if self.truth is None else column_name(self.truth),
            "truth_favourable": _values(self.truth_favourable),
            "seed": int(self.seed),
        }
        for name, value in normal.items():
            object.__setattr__(self, name, value)
        self._refuse_clashes()

    def _refuse_clashes(self) -> None:
        roles = [(self.outcome, "the outcome"), (self.truth, "the truth"), (self.id, "the id")]
        seen: dict[str | None, str] = {}
        for name, role in [*roles, *((name, "protected") for name in self.protected)]:
            if name is not None and seen.setdefault(name, role) != role:
                raise InputError(f"The column {name!r} cannot be both {seen[name]} and {role}. Give it one role.")
        for name in self.ignore:
            if name == self.outcome or name in self.protected:
                raise InputError(f"The column {name!r} cannot be both {seen[name]} and ignored. Give it one role.")
        if self.cutoff is not None and self.favourable is not None:
            raise InputError("Give either a favourable value or a cutoff for the outcome, not both.")

    def to_dict(self) -> dict[str, Any]:
        """Every setting, in types that JSON can hold."""
        return {setting.name: _listed(getattr(self, setting.name)) for setting in fields(self)}

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any]) -> Self:
        """The Spec that `to_dict` described."""
        if not isinstance(settings, Mapping) or "outcome" not in settings:
            raise InputError("The column roles must be a dictionary that names at least the 'outcome'.")
        unknown = set(settings) - {setting.name for setting in fields(cls)}
        if unknown:
            raise InputError(f"A Spec has no setting {listing(sorted(map(str, unknown)))}. Remove it.")
        return cls(**settings)

    def __hash__(self) -> int:
        return hash((self.outcome, self.favourable, self.protected, self.ignore))

    def __repr__(self) -> str:
        defaults = Spec(self.outcome).to_dict() | {"outcome": None}
        changed = (f"{name}={value!r}" for name, value in self.to_dict().items() if value != defaults[name])
        return f"Spec({', '.join(changed)})"


def _values(values: Any) -> Any:
    plain = tuple(map(plain_value, several(values)))
    return plain[0] if len(plain) == 1 else plain or None


def _listed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _listed(item) for key, item in value.items()}
    return list(value) if isinstance(value, tuple) else value

"""What each column of a table means for an analysis."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from typing import Any, Self

import numpy as np

from fairlab._utils.arguments import by_column, checked_edges, choice, finite_number, plain_value, several
from fairlab._utils.frames import KINDS, column_name, listing
from fairlab.errors import InputError

FAVOURABLE, UNFAVOURABLE, LEFT_OUT = "favourable", "unfavourable", "left out"
MEDIAN = "median"
# The settings that name one column each.
SINGLE_ROLES = ("outcome", "truth", "id", "count", "weight", "cluster")
_COMPATIBLE = {
    *((f"the {role}", "ignored") for role in SINGLE_ROLES[1:]),
    ("protected", "a feature"),
    ("the cluster", "a feature"),
    ("the cluster", "protected"),
}


@dataclass(frozen=True, repr=False)
class Spec:
    """The roles of a table's columns. It is frozen: change one with `dataclasses.replace`.

    Parameters
    ----------
    outcome : str
        The column that holds the decision, the score or the amount.
    favourable : value or list of values, optional
        The outcome's favourable values. Not given with `cutoff` or `amount`.
    protected : list of str
        The protected columns.
    ignore : list of str
        Columns that no metric or rule may read.
    features : list of str, optional
        The only columns, beside the protected ones, that they may read. By default every column without a role.
    id : str, optional
        A column that names each row; by default the table's index.
    reference : dict, optional
        By column, the group that others are compared with; by default the largest that is not unknown.
    bins : dict, optional
        By column, inner edges. An edge belongs to the lower bin: [25] gives "≤ 25" and "> 25".
    types : dict, optional
        By column, "number", "category" or "date", where the table's own type is wrong.
    missing : dict, optional
        By column, "keep" or "drop". By default a missing value is kept as a level of its own.
    cutoff : float or "median", optional
        For an outcome that is a score. A score equal to a given cut-off is favourable; one equal to the median is not.
    favourable_side : {"above", "below"}
        Which side of the cut-off is favourable, or whether a higher or a lower amount is.
    amount : bool
        Whether the outcome is an amount such as pay, so that gaps are in its unit.
    leave_out : value or list of values, optional
        Outcome values whose rows are left out, such as "withdrawn".
    blank : {"left out", "unfavourable", "favourable"}, optional
        What an empty outcome means. By default its row is left out, unless only favourable outcomes are filled in.
    truth : str, optional
        The column that holds what really happened.
    truth_favourable : value or list of values, optional
        Its favourable values; by default `favourable`.
    count : str, optional
        A column that says how many people each row stands for.
    weight : str, optional
        A column of sampling weights.
    cluster : str, optional
        A column whose value is shared by rows that are not independent, such as one person's or one firm's.
    seed : int
        For every split and sample.

    Examples
    --------
    >>> from fairlab import Spec
    >>> Spec("decision", "approved", ["sex"], leave_out="withdrawn")
    Spec(outcome='decision', favourable='approved', protected=['sex'], leave_out=['withdrawn'])
    >>> Spec("salary", amount=True, protected=["sex"], features=["grade"]).role("bonus")
    'ignored'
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
    cutoff: float | str | None = None
    favourable_side: str = "above"
    truth: str | None = None
    truth_favourable: Any = None
    seed: int = 0
    # The released pickles lack the settings from here on, so each needs a plain default.
    features: Sequence[str] | None = None
    amount: bool = False
    leave_out: Any = ()
    blank: str | None = None
    count: str | None = None
    weight: str | None = None
    cluster: str | None = None

    def __post_init__(self) -> None:
        if self.outcome is None:
            raise InputError("Choose the outcome: the column that holds the decision.")
        if not isinstance(self.seed, int | np.integer) or not 0 <= self.seed < 2**32:
            raise InputError(f"seed must be a whole number from 0 to {2**32 - 1}, not {self.seed!r}.")
        normal = {
            **{role: column_name(name) for role, name in self._single_roles().items()},
            "favourable": _values(self.favourable),
            "protected": _names(self.protected),
            "ignore": _names(self.ignore),
            "features": None if self.features is None else _names(self.features),
            "reference": {name: plain_value(value) for name, value in by_column("reference", self.reference)},
            "bins": {name: checked_edges(name, edges) for name, edges in by_column("bins", self.bins)},
            "types": {name: choice("A type", kind, KINDS) for name, kind in by_column("types", self.types)},
            "missing": {
                name: choice("The handling of missing values", how, ("keep", "drop"))
                for name, how in by_column("missing", self.missing)
            },
            "cutoff": _cutoff(self.cutoff),
            "favourable_side": choice("favourable_side", self.favourable_side, ("above", "below")),
            "amount": choice("amount", self.amount, (False, True)),
            "leave_out": tuple(map(plain_value, several(self.leave_out))),
            "blank": choice("blank", self.blank, (None, LEFT_OUT, UNFAVOURABLE, FAVOURABLE)),
            "truth_favourable": _values(self.truth_favourable),
            "seed": int(self.seed),
        }
        for name, value in normal.items():
            object.__setattr__(self, name, value)
        self._refuse_clashes()

    def _single_roles(self) -> dict[str, str]:
        return {role: name for role in SINGLE_ROLES if (name := getattr(self, role)) is not None}

    def _refuse_clashes(self) -> None:
        roles = [(name, f"the {role}") for role, name in self._single_roles().items()]
        roles += [(name, "protected") for name in self.protected]
        roles += [(name, "a feature") for name in self.features or ()] + [(name, "ignored") for name in self.ignore]
        seen: dict[str, list[str]] = {}
        for name, role in roles:
            for other in seen.setdefault(name, []):
                if (other, role) not in _COMPATIBLE:
                    raise InputError(f"The column {name!r} cannot be both {other} and {role}. Give it one role.")
            seen[name].append(role)
        if self.cutoff is not None and self.favourable is not None:
            raise InputError("Give either a favourable value or a cutoff for the outcome, not both.")
        if self.amount and self.favourable is not None:
            raise InputError("An amount has no favourable value. Say with favourable_side whether more is better.")
        if self.amount and self.blank in (FAVOURABLE, UNFAVOURABLE):
            raise InputError(f"A blank amount cannot count as {self.blank}. Fill it in, or let its row be left out.")

    @property
    def columns(self) -> list[str]:
        """Every column that a setting names."""
        named = [*self._single_roles().values(), *self.protected, *self.ignore, *(self.features or ())]
        return list(dict.fromkeys([*named, *self.reference, *self.bins, *self.types, *self.missing]))

    def role(self, column: str) -> str:
        """What a column is used as.

        Parameters
        ----------
        column : str

        Returns
        -------
        str
            "outcome", "protected", "feature", "truth", "id", "count", "weight", "cluster" or "ignored". A cluster
            that is also protected, or listed in `features`, is called that.

        Examples
        --------
        >>> from fairlab import Spec
        >>> Spec("hired", "yes", ["sex"]).role("degree")
        'feature'
        """
        if column in self.protected:
            return "protected"
        if column in (self.features or ()):
            return "feature"
        unlisted = "ignored" if column in self.ignore or self.features is not None else "feature"
        return next((role for role, name in self._single_roles().items() if name == column), unlisted)

    def with_role(self, column: str, role: str) -> Self:
        """The same settings with another role for one column. A column that it displaces is ignored.

        Parameters
        ----------
        column : str
        role : str
            Any that `role` returns but "outcome", which needs its favourable values too.

        Returns
        -------
        Spec

        Examples
        --------
        >>> from fairlab import Spec
        >>> Spec("hired", "yes", ignore=["age"]).with_role("age", "protected")
        Spec(outcome='hired', favourable='yes', protected=['age'])
        """
        choice("A role", role, ("protected", "feature", "ignored", *SINGLE_ROLES[1:]))
        column = column_name(column)
        changes: dict[str, Any] = {key: None for key in SINGLE_ROLES[1:] if getattr(self, key) == column}
        for key, listed in {"protected": "protected", "ignore": "ignored", "features": "feature"}.items():
            if (names := getattr(self, key)) is not None:
                changes[key] = [*names, column] if role == listed else [name for name in names if name != column]
        if role in SINGLE_ROLES:
            changes[role], former = column, getattr(self, role)
            if former not in (None, column) and self.role(former) == role:
                changes["ignore"].append(former)
        if changes.get("truth", self.truth) != self.truth:
            changes["truth_favourable"] = None
        return replace(self, **changes)

    def without(self, columns: str | Iterable[str]) -> Self:
        """The same settings with these columns left out of every comparison.

        Parameters
        ----------
        columns : str or list of str

        Returns
        -------
        Spec

        Examples
        --------
        >>> from fairlab import Spec
        >>> Spec("hired", "yes", features=["degree", "start date"]).without("start date").features
        ('degree',)
        """
        names = _names(columns)
        features = None if self.features is None else [name for name in self.features if name not in names]
        return replace(self, ignore=[*self.ignore, *names], features=features)

    def to_dict(self) -> dict[str, Any]:
        """Every setting, in types that JSON can hold.

        Returns
        -------
        dict

        Examples
        --------
        >>> from fairlab import Spec
        >>> Spec("hired", "yes", "sex").to_dict()["protected"]
        ['sex']
        """
        return {setting.name: _listed(getattr(self, setting.name)) for setting in fields(self)}

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any]) -> Self:
        """The Spec that `to_dict` described.

        Parameters
        ----------
        settings : dict
            At least "outcome".

        Returns
        -------
        Spec

        Examples
        --------
        >>> from fairlab import Spec
        >>> Spec.from_dict({"outcome": "score", "cutoff": "median"})
        Spec(outcome='score', cutoff='median')
        """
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


def _names(columns: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(column_name, several(columns))))


def _cutoff(cutoff: Any) -> float | str | None:
    return cutoff if cutoff is None or str(cutoff) == MEDIAN else finite_number("cutoff", cutoff)


def _values(values: Any) -> Any:
    plain = tuple(map(plain_value, several(values)))
    return plain[0] if len(plain) == 1 else plain or None


def _listed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _listed(item) for key, item in value.items()}
    return list(value) if isinstance(value, tuple) else value

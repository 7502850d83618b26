"""What each column of a table means for an analysis."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from typing import Any, Self

import numpy as np

from fairlab._utils.arguments import by_column, checked_edges, choice, finite_number, plain_value, several
from fairlab._utils.frames import KINDS, matching_levels
from fairlab._utils.text import column_name, label, listing
from fairlab.errors import InputError
from fairlab.moved import Migrated

FAVOURABLE, UNFAVOURABLE, LEFT_OUT = "favourable", "unfavourable", "left out"
MEDIAN = "median"
# The settings that name one column each.
SINGLE_ROLES = ("outcome", "truth", "id", "count", "weight", "cluster", "pool")
# The settings that belong to one outcome.
SIDES = ("favourable", "cutoff", "favourable_side", "amount", "leave_out", "blank", "unit")
# The settings that are dictionaries by column, and those that are lists of columns.
BY_COLUMN = ("reference", "bins", "types", "missing", "unknown", "only", "labels", "value_labels")
COLUMN_LISTS = ("protected", "ignore", "features", "as_is")
_COMPATIBLE = {
    *((f"the {role}", "ignored") for role in SINGLE_ROLES[1:]),
    ("protected", "a feature"),
    ("the cluster", "a feature"),
    ("the cluster", "protected"),
    ("the cluster", "the pool"),
}


@dataclass(frozen=True, repr=False)
class Spec(Migrated):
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
        The only columns, beside the protected ones, that they may read. By default every column without a role,
        less ids, names, and copies of the outcome or of a protected attribute. An empty list means no column.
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
        Its favourable values. They are asked for, unless the truth is written in the outcome's own words.
    count : str, optional
        A column that says how many people each row stands for.
    weight : str, optional
        A column of sampling weights.
    cluster : str, optional
        A column whose value is shared by rows that are not independent, such as one person's or one firm's.
    pool : str, optional
        A column that says who competed with whom, such as the vacancy. People are compared within their pool, and a
        pool is a cluster.
    unknown : dict, optional
        By column, further values that mean unknown. Such a group is never the reference; such a number is missing.
    only : dict, optional
        By column, the values whose rows are analysed. The other rows are left out and counted.
    as_is : list of str
        Columns to take as they stand: fairlab asks nothing about them, reads no code into them, and keeps them in.
    labels : dict, optional
        By column, its name in sentences, tables and plots.
    value_labels : dict, optional
        By column, a dictionary of its values' names. Groups that are given one name become one group.
    unit : str, optional
        The unit of an amount, such as "$" or "hours".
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
    features: Sequence[str] | None = None
    amount: bool = False
    leave_out: Any = ()
    blank: str | None = None
    count: str | None = None
    weight: str | None = None
    cluster: str | None = None
    pool: str | None = None
    unknown: Mapping[str, Any] = field(default_factory=dict)
    only: Mapping[str, Any] = field(default_factory=dict)
    as_is: Sequence[str] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    value_labels: Mapping[str, Mapping[Any, str]] = field(default_factory=dict)
    unit: str | None = None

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
            "unknown": _values_by_column("unknown", self.unknown),
            "only": _values_by_column("only", self.only),
            "as_is": _names(self.as_is),
            "labels": _labels("labels", self.labels),
            "value_labels": {
                name: labels
                for name, given in by_column("value_labels", self.value_labels)
                if (labels := _labels(f"value_labels[{name!r}]", given))
            },
            "unit": None if self.unit is None else str(self.unit).strip() or None,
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
        named = [name for setting in (*COLUMN_LISTS, *BY_COLUMN) for name in getattr(self, setting) or ()]
        return list(dict.fromkeys([*self._single_roles().values(), *named]))

    def label(self, column: str) -> str:
        """What a column is called in sentences: its label, or else its name.

        Parameters
        ----------
        column : str

        Returns
        -------
        str

        Examples
        --------
        >>> from fairlab import Spec
        >>> spec = Spec("deny", "no", labels={"pirat": "debt to income"})
        >>> spec.label("pirat"), spec.label("deny")
        ('debt to income', 'deny')
        """
        return self.labels.get(column, column)

    def value_label(self, column: str, value: Any) -> str | None:
        """What a value or a group is called in sentences, if it has a label.

        Parameters
        ----------
        column : str
        value : value
            Matched as text, without regard to case or spaces.

        Returns
        -------
        str or None

        Examples
        --------
        >>> from fairlab import Spec
        >>> spec = Spec("deny", "no", value_labels={"sex": {1: "women"}})
        >>> spec.value_label("sex", "1"), spec.value_label("sex", 0)
        ('women', None)
        """
        labels = self.value_labels.get(column, {})
        found = [label(value)] if label(value) in labels else labels and matching_levels(list(labels), value)
        return labels[found[0]] if found else None

    def updated(self, **changes: Any) -> Self:
        """The same settings with these changes. Dictionaries, `ignore`, `as_is` and `leave_out` are added to.

        Parameters
        ----------
        **changes
            Such as one of a question's `choices`.

        Returns
        -------
        Spec

        Examples
        --------
        >>> from fairlab import Spec
        >>> Spec("hired", "yes", ignore=["note"]).updated(ignore=["desk"], count="people")
        Spec(outcome='hired', favourable='yes', ignore=['note', 'desk'], count='people')
        """
        spec = self.without(changes.pop("ignore", ()))
        for setting, value in changes.items():
            if setting in SINGLE_ROLES[1:] and value is not None:
                spec = spec.with_role(value, setting)
                continue
            if setting == "value_labels":
                value = {name: {**spec.value_labels.get(name, {}), **labels} for name, labels in value.items()}
            if setting in BY_COLUMN:
                value = {**getattr(spec, setting), **value}
            elif setting in ("as_is", "leave_out"):
                value = [*getattr(spec, setting), *several(value)]
            spec = replace(spec, **{setting: value})
        return spec

    def role(self, column: str) -> str:
        """What a column is used as.

        Parameters
        ----------
        column : str

        Returns
        -------
        str
            "outcome", "protected", "feature", "truth", "id", "count", "weight", "cluster", "pool" or "ignored". A
            cluster that is also protected, or listed in `features`, is called that.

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
        """The same settings with another role for one column. A column that it displaces has no role any more.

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
            changes[role] = column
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
        spec = cls(**settings)
        # Settings stored before there was a `pool` were made when the truth took the outcome's favourable value.
        if "pool" not in settings and spec.truth is not None and settings.get("truth_favourable", ()) is None:
            return replace(spec, truth_favourable=spec.favourable)
        return spec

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


def _values_by_column(setting: str, given: Any) -> dict[str, tuple[Any, ...]]:
    lists = {
        name: tuple(dict.fromkeys(map(plain_value, several(values)))) for name, values in by_column(setting, given)
    }
    return {name: values for name, values in lists.items() if values}


def _labels(setting: str, given: Any) -> dict[str, str]:
    if not isinstance(given, Mapping | None) or not all(isinstance(text, str) for text in (given or {}).values()):
        raise InputError(f"{setting} must be a dictionary of texts, not {given!r}.")
    return {column_name(key): text.strip() for key, text in (given or {}).items() if text.strip()}


def _listed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _listed(item) for key, item in value.items()}
    return list(value) if isinstance(value, tuple) else value

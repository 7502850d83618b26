"""What each column of a table means for an analysis."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from numbers import Integral
from typing import Any, Self

from fairlab._utils.arguments import by_column, checked_edges, choice, finite_number, plain_value, several
from fairlab._utils.frames import KINDS, matching_levels
from fairlab._utils.text import column_name, label, listing
from fairlab.errors import InputError
from fairlab.moved import Migrated

FAVOURABLE, UNFAVOURABLE, LEFT_OUT = "favourable", "unfavourable", "left out"
MEDIAN = "median"
# The settings that name one column each, and those that list the columns in a role.
SINGLE_ROLES = ("outcome", "truth", "id", "count", "weight", "cluster", "pool")
_LISTED_ROLES = {"protected": "protected", "features": "a feature", "ignore": "ignored"}
# The settings that belong to one outcome, and those that are dictionaries by column.
SIDES = ("favourable", "cutoff", "favourable_side", "amount", "leave_out", "blank", "unit")
BY_COLUMN = ("reference", "bins", "types", "missing", "unknown", "only", "labels", "value_labels")
# The pairs of roles that one column can have together.
_COMPATIBLE = [
    {"protected", "features"},
    *({"cluster", other} for other in ("protected", "features", "pool")),
    *({role, "ignore"} for role in SINGLE_ROLES[1:]),
]
_CHOICES = {
    "favourable_side": ("above", "below"),
    "amount": (False, True),
    "blank": (None, LEFT_OUT, UNFAVOURABLE, FAVOURABLE),
}


@dataclass(frozen=True, repr=False)
class Spec(Migrated):
    """The roles of a table's columns. It is frozen: `updated`, `with_role` and `without` give changed copies.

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
    >>> spec = Spec("decision", "approved", ["sex"], ignore=["age"], leave_out="withdrawn")
    >>> spec.role("age"), spec.role("degree")
    ('ignored', 'feature')
    >>> spec.with_role("age", "protected").updated(leave_out="open")
    Spec(outcome='decision', favourable='approved', protected=['sex', 'age'], leave_out=['withdrawn', 'open'])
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
        for setting in fields(self):
            object.__setattr__(self, setting.name, _checked(setting.name, getattr(self, setting.name)))
        for name, roles in _roles(vars(self)).items():
            if clash := _clashes(roles, roles):
                both = " and ".join(_LISTED_ROLES.get(role, f"the {role}") for role in clash[0])
                raise InputError(f"The column {name!r} cannot be both {both}. Give it one role.")
        if self.cutoff is not None and self.favourable is not None:
            raise InputError("Give either a favourable value or a cutoff for the outcome, not both.")
        if self.amount and self.favourable is not None:
            raise InputError("An amount has no favourable value. Say with favourable_side whether more is better.")
        if self.amount and self.blank in (FAVOURABLE, UNFAVOURABLE):
            raise InputError(f"A blank amount cannot count as {self.blank}. Fill it in, or let its row be left out.")

    @property
    def columns(self) -> list[str]:
        """Every column that a setting names."""
        named = [name for setting in ("as_is", *BY_COLUMN) for name in getattr(self, setting)]
        return list(dict.fromkeys([*_roles(vars(self)), *named]))

    def label(self, column: str) -> str:
        """What a column is called in sentences: its label, or else its name."""
        return self.labels.get(column, column)

    def value_label(self, column: str, value: Any) -> str | None:
        """The label of a value or a group, if it has one. It is matched as text, without regard to case or spaces."""
        labels = self.value_labels.get(column, {})
        if not labels or label(value) in labels:
            return labels.get(label(value))
        return next((labels[level] for level in matching_levels(list(labels), value)), None)

    def role(self, column: str) -> str:
        """What a column is used as: "protected", "feature", "ignored", or a setting such as "outcome" or "weight".

        A cluster that is also protected, or listed in `features`, is called that.
        """
        if column in self.protected:
            return "protected"
        if column in (self.features or ()):
            return "feature"
        unlisted = "ignored" if column in self.ignore or self.features is not None else "feature"
        return next((role for role in SINGLE_ROLES if getattr(self, role) == column), unlisted)

    def updated(self, **changes: Any) -> Self:
        """The same settings with these changes, such as one of a question's `choices`.

        Dictionaries, `ignore`, `as_is` and `leave_out` are added to. A setting that contradicts the changes gives way:
        a column's former role, the sides of a former outcome or truth, or a cut-off beside a favourable value.
        """
        spec, roles = self, _roles(vars(self))
        for name, new in _roles(changes).items():
            spec = spec._without_roles(name, [old for old, _ in _clashes(roles.get(name, []), new)])
        dropped = list(SIDES) if changes.get("outcome", spec.outcome) != spec.outcome else []
        if changes.get("truth", spec.truth) != spec.truth:
            dropped += ["truth_favourable"]
        if changes.get("favourable") is not None:
            dropped += ["cutoff", "amount"]
        if changes.get("cutoff") is not None or changes.get("amount"):
            dropped += ["favourable"]
        settings = {setting: value for setting, value in vars(spec).items() if setting not in dropped}
        for setting, value in changes.items():
            if setting == "value_labels":
                value = {name: {**spec.value_labels.get(name, {}), **labels} for name, labels in value.items()}
            if setting in BY_COLUMN:
                value = {**settings[setting], **value}
            elif setting in ("ignore", "as_is", "leave_out"):
                value = [*settings.get(setting, ()), *several(value)]
            settings[setting] = value
        return type(self)(**settings)

    def with_role(self, column: str, role: str) -> Self:
        """The same settings, with a column in one of the roles that `role` returns, and in no other.

        A column that it displaces has no role any more. A new outcome has no favourable value yet.
        """
        choice("A role", role, ("protected", "feature", "ignored", *SINGLE_ROLES))
        name, new = column_name(column), {"feature": "features", "ignored": "ignore"}.get(role, role)
        spec = self._without_roles(name, [old for old in _roles(vars(self)).get(name, []) if old != new])
        if new in SINGLE_ROLES:
            return spec.updated(**{new: name})
        listed = getattr(spec, new)
        return spec if listed is None else spec.updated(**{new: [*listed, name]})

    def _without_roles(self, name: str, roles: Sequence[str]) -> Self:
        """The outcome stays, since a Spec needs one."""
        changes: dict[str, Any] = {role: None for role in roles if role in SINGLE_ROLES[1:]}
        for role in _LISTED_ROLES.keys() & roles:
            changes[role] = [other for other in getattr(self, role) if other != name]
        if "truth" in roles:
            changes["truth_favourable"] = None
        return replace(self, **changes) if changes else self

    def without(self, columns: str | Iterable[str]) -> Self:
        """The same settings with these columns left out of every comparison."""
        names = _names(columns)
        features = None if self.features is None else [name for name in self.features if name not in names]
        return replace(self, ignore=[*self.ignore, *names], features=features)

    def to_dict(self) -> dict[str, Any]:
        """Every setting, in types that JSON can hold."""
        return {setting.name: _listed(getattr(self, setting.name)) for setting in fields(self)}

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any]) -> Self:
        """The Spec that `to_dict` described. Only "outcome" is required."""
        if not isinstance(settings, Mapping) or "outcome" not in settings:
            raise InputError("The column roles must be a dictionary that names at least the 'outcome'.")
        if unknown := set(settings) - {setting.name for setting in fields(cls)}:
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


def _roles(settings: Mapping[str, Any]) -> dict[str, list[str]]:
    """By column, the settings that give it a role."""
    roles: dict[str, list[str]] = {}
    for role in (*SINGLE_ROLES, *_LISTED_ROLES):
        if (given := settings.get(role)) is not None:
            for name in _names([given] if role in SINGLE_ROLES else given):
                roles.setdefault(name, []).append(role)
    return roles


def _clashes(roles: Sequence[str], others: Sequence[str]) -> list[tuple[str, str]]:
    return [(one, other) for one in roles for other in others if one != other and {one, other} not in _COMPATIBLE]


def _checked(setting: str, value: Any) -> Any:
    """A setting in its plain form: names as text, lists as tuples, and values in types that JSON can hold."""
    if setting in _CHOICES:
        return choice(setting, value, _CHOICES[setting])
    if setting == "labels":
        return _labels(setting, value)
    if setting in BY_COLUMN:
        checked = {name: _checked_for(name, setting, own) for name, own in by_column(setting, value)}
        return {name: own for name, own in checked.items() if own not in ((), {})}
    if setting == "seed":
        if not isinstance(value, Integral) or not 0 <= int(value) < 2**32:
            raise InputError(f"seed must be a whole number from 0 to {2**32 - 1}, not {value!r}.")
        return int(value)
    if setting in ("protected", "ignore", "as_is"):
        return _names(value)
    if setting == "leave_out":
        return _values(value)
    if value is None:
        return None
    if setting in ("favourable", "truth_favourable"):
        values = _values(value)
        return values[0] if len(values) == 1 else values or None
    if setting == "cutoff":
        return value if str(value) == MEDIAN else finite_number(setting, value)
    if setting == "unit":
        return str(value).strip() or None
    return _names(value) if setting == "features" else column_name(value)


def _checked_for(name: str, setting: str, value: Any) -> Any:
    """The same, for one column's entry in a dictionary."""
    if setting == "bins":
        return checked_edges(name, value)
    if setting == "types":
        return choice("A type", value, KINDS)
    if setting == "missing":
        return choice("The handling of missing values", value, ("keep", "drop"))
    if setting == "value_labels":
        return _labels(f"value_labels[{name!r}]", value)
    return plain_value(value) if setting == "reference" else tuple(dict.fromkeys(_values(value)))


def _names(columns: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(column_name, several(columns))))


def _values(values: Any) -> tuple[Any, ...]:
    return tuple(map(plain_value, several(values)))


def _labels(setting: str, given: Any) -> dict[str, str]:
    if not isinstance(given, Mapping | None) or not all(isinstance(text, str) for text in (given or {}).values()):
        raise InputError(f"{setting} must be a dictionary of texts, not {given!r}.")
    return {column_name(key): text.strip() for key, text in (given or {}).items() if text.strip()}


def _listed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _listed(item) for key, item in value.items()}
    return list(value) if isinstance(value, tuple) else value

"""The choices behind the rules and models of a table, as plain values that can be saved and compared."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

from fairlab._utils.arguments import choice, finite_number, whole_number
from fairlab.errors import InputError
from fairlab.rules.parity import ACCURACY, MAX_GAP, PARITY, checked_constraint, checked_gap, checked_objective

_SHARES = ("min_support", "min_confidence", "min_improvement", "max_dci", "max_proxy", "max_ds")
_LEAST = {"max_length": 2, "n_bins": 2, "max_rules": 1}


def check_numbers(settings: Any, optional: Collection[str] = ()) -> None:
    """Refuse shares and whole numbers that are out of range, in the settings below or an estimator's."""
    for name, value in vars(settings).items():
        if value is None and name in optional:
            continue
        if name in _LEAST:
            whole_number(value, f"{name}, which counts the class," if name == "max_length" else name, _LEAST[name])
        elif name in _SHARES and not (isinstance(value, Real) and 0 <= float(value) <= 1):
            allowed = "a number from 0 to 1 or None" if name in optional else "a number from 0 to 1"
            raise InputError(f"{name} must be {allowed}, not {value!r}.")


class _Checked:
    def __post_init__(self) -> None:
        check_numbers(self)


@dataclass(frozen=True)
class MiningSettings(_Checked):
    """Which rules are mined. Changing any of these means mining again.

    With `published`, the method is DAAR as published: classes are not weighted, and neither `min_improvement`
    nor the proxy threshold applies.
    """

    published: bool = False
    min_support: float = 0.02
    min_confidence: float = 0.6
    max_length: int = 4
    min_improvement: float = 0.01


@dataclass(frozen=True)
class Thresholds(_Checked):
    """Which mined rules are kept. A threshold of 1 keeps them all."""

    max_dci: float = 0.1
    max_proxy: float = 1.0


@dataclass(frozen=True)
class ScorecardSettings(_Checked):
    """The most rules on a table's scorecard. Its limit is that of `ModelSettings`.

    With `worst_group` that limit holds for every protected attribute, and not only the one on show. With `monotone`
    no rule goes against its evidence, and each number counts one way only.
    """

    max_rules: int = 25
    worst_group: bool = False
    monotone: bool = True


@dataclass(frozen=True)
class ModelSettings:
    """What a table's scorecard and repairs aim for, and every model is judged by.

    The gap is between the groups of `attribute`, by default the first protected one.
    """

    attribute: str | None = None
    constraint: str = PARITY
    max_gap: float = MAX_GAP
    objective: str = ACCURACY

    def __post_init__(self) -> None:
        object.__setattr__(self, "constraint", checked_constraint(self.constraint))
        checked_gap(self.max_gap)
        checked_objective(self.objective)


@dataclass(frozen=True)
class ScoreColumn:
    """A model that is known only by a `column`, which the table's other models then do not read.

    It holds answers or probabilities, scores with a `cutoff` and a favourable `side`, or words such as "Low" and
    "High", of which some are `favourable`.
    """

    column: str | None = None
    cutoff: float | None = None
    side: str = "above"
    favourable: list | tuple = ()

    def __post_init__(self) -> None:
        choice("The side", self.side, ("above", "below"))
        if self.cutoff is not None:
            finite_number("The cut-off", self.cutoff)
        object.__setattr__(self, "favourable", tuple(self.favourable))


def score_columns(models: Mapping[str, Any], scores: ScoreColumn) -> tuple[str, ...]:
    """The columns that hold one's own models' scores."""
    return tuple(
        model.column for model in [*models.values(), scores] if isinstance(model, ScoreColumn) and model.column
    )

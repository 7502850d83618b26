"""The choices behind a study of rules, as plain values that can be saved and compared."""

from collections.abc import Collection
from dataclasses import dataclass
from numbers import Real
from typing import Any

from fairlab.errors import InputError, whole_number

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
            raise InputError(f"{name} must be a number from 0 to 1{' or None' * (name in optional)}, not {value!r}.")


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
    """The most rules on a scorecard, and the most DS that it may show on each protected attribute.

    With `worst_group` that limit is also on the worst group's gap. With `monotone` each number counts one way only.
    """

    max_rules: int = 25
    max_ds: float = 0.02
    worst_group: bool = False
    monotone: bool = False

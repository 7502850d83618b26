"""The choices behind an audit."""

from dataclasses import dataclass
from numbers import Integral

from fairlab.errors import InputError

MOST_K = 256


@dataclass(frozen=True)
class AuditSettings:
    """`k` neighbours a person; `crossed` adds crossings of the protected attributes; `within` splits the rates.

    A group of more than `sample` people is compared through a random sample of that size; None takes everyone.
    """

    k: int = 16
    crossed: bool = False
    within: str | None = None
    sample: int | None = 20_000

    def __post_init__(self) -> None:
        require_count("k", self.k)
        if self.k > MOST_K:
            raise InputError(f"With k = {self.k:,} the neighbours are no longer near. Choose {MOST_K} or fewer.")
        if self.sample is not None:
            require_count("sample", self.sample, least=100)


def require_count(name: str, value: object, least: int = 1) -> None:
    """Refuse anything but a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")

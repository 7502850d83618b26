"""The choices behind an audit."""

from dataclasses import dataclass

from fairlab._utils.arguments import choice
from fairlab.audit.measures import PERIODS
from fairlab.errors import InputError, whole_number

MOST_K = 256


@dataclass(frozen=True)
class AuditSettings:
    """`k` neighbours a person; `crossed` adds crossings of the protected attributes; `within` splits the rates.

    A group of more than `sample` people is compared through a random sample of that size; None takes everyone.
    `period` cuts the dates among `within`. The report leaves out the `sensitivity` or the `subgroups` if told to.
    """

    k: int = 16
    crossed: bool = False
    within: str | list | tuple | None = None
    sample: int | None = 20_000
    period: str | None = None
    sensitivity: bool = True
    subgroups: bool = True

    def __post_init__(self) -> None:
        if whole_number(self.k, "k") > MOST_K:
            raise InputError(f"With k = {self.k:,} the neighbours are no longer near. Choose {MOST_K} or fewer.")
        if self.sample is not None:
            whole_number(self.sample, "sample", least=100)
        if self.period is not None:
            choice("The period", self.period, tuple(PERIODS))
        if not isinstance(self.within, str | None):
            object.__setattr__(self, "within", tuple(self.within) or None)

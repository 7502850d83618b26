"""The choices behind an audit."""

from dataclasses import dataclass

from fairlab.errors import InputError, whole_number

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
        if whole_number(self.k, "k") > MOST_K:
            raise InputError(f"With k = {self.k:,} the neighbours are no longer near. Choose {MOST_K} or fewer.")
        if self.sample is not None:
            whole_number(self.sample, "sample", least=100)

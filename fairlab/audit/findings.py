"""A whole audit of one dataset: its settings, its results and the finding in words."""

from dataclasses import dataclass


@dataclass(frozen=True)
class AuditSettings:
    """`k` neighbours a person; `crossed` adds crossings of the protected attributes; `within` splits the rates."""

    k: int = 16
    crossed: bool = False
    within: str | None = None

"""The choices behind a study of rules, as plain values that can be saved and compared."""

from dataclasses import dataclass

from fairlab.errors import whole_number
from fairlab.rules.inputs import check_share


@dataclass(frozen=True)
class MiningSettings:
    """Which rules are mined. Changing any of these means mining again.

    With `published`, the method is DAAR as published: classes are not weighted, and neither `min_improvement`
    nor the proxy threshold applies.
    """

    published: bool = False
    min_support: float = 0.02
    min_confidence: float = 0.6
    max_length: int = 4
    min_improvement: float = 0.01

    def __post_init__(self) -> None:
        for name in ("min_support", "min_confidence", "min_improvement"):
            check_share(name, getattr(self, name))
        whole_number(self.max_length, "max_length, which counts the class,", 2)


@dataclass(frozen=True)
class Thresholds:
    """Which mined rules are kept. A threshold of 1 keeps them all."""

    max_dci: float = 0.1
    max_proxy: float = 1.0

    def __post_init__(self) -> None:
        check_share("max_dci", self.max_dci)
        check_share("max_proxy", self.max_proxy)


@dataclass(frozen=True)
class ScorecardSettings:
    """The most rules on a scorecard, and the most DS that it may show on each protected attribute."""

    max_rules: int = 25
    max_ds: float = 0.02

    def __post_init__(self) -> None:
        whole_number(self.max_rules, "max_rules")
        check_share("max_ds", self.max_ds)

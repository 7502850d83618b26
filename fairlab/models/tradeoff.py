"""What each choice of thresholds costs in accuracy and gains in DS."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from fairlab._utils.progress import task
from fairlab.models.evaluation import Evaluation
from fairlab.rules.explaining import just_enough
from fairlab.rules.mined import MinedRules

THRESHOLDS, CURRENT, SCORECARD = "Other thresholds", "Current thresholds", "Scorecard"
UNFILTERED, DROPPED, CONSTANT = "Unfiltered rules", "Protected columns dropped", "Constant answer"
PROXY_STEPS = (1.0, 0.8, 0.6, 0.5, 0.4, 0.35, 0.3, 0.25, 0.2, 0.15, 0.1, 0.05)
MOST_DCI_STEPS = 5


@dataclass(frozen=True, eq=False)
class Curve:
    """A line for each model and protected attribute, judged on the choosing rows.

    `points` has model, attribute, max_dci, max_proxy, rules, constant (nearly everyone gets one answer), and
    accuracy, balanced, ds and the keys of `parity.CONSTRAINTS`, each with `_low` and `_high`. worst_group has the
    lowest rate of favourable answers. Thresholds are NaN where they do not apply.
    """

    points: pd.DataFrame


def trace_curve(rules: MinedRules, vote: Callable[[str, Tensor], Evaluation], with_proxy: bool) -> Curve:
    """Each distinct selection of rules on a grid of thresholds, then three models to compare them with."""
    grid = [(dci, proxy) for dci in _dci_steps(rules.dci) for proxy in (PROXY_STEPS if with_proxy else [None])]
    parts, seen = [], set()
    with task("Tracing the trade-off", len(grid)) as advance:
        for max_dci, max_proxy in grid:
            kept = rules.kept(max_dci, max_proxy)
            if (selection := np.packbits(kept.numpy()).tobytes()) not in seen:
                seen.add(selection)
                parts.append(vote(THRESHOLDS, kept).points(max_dci=max_dci, max_proxy=max_proxy, rules=int(kept.sum())))
            advance()
    # Mining without the protected columns would find exactly the rules that do not name them.
    blind = ~torch.isin(rules.bodies, rules.group_items).any(1)
    marks = {UNFILTERED: torch.ones_like(blind), DROPPED: blind, CONSTANT: torch.zeros_like(blind)}
    parts += [vote(model, kept).points(rules=int(kept.sum())) for model, kept in marks.items()]
    return Curve(pd.concat(parts, ignore_index=True))


def frontier(table: pd.DataFrame, measure: str) -> pd.DataFrame:
    """By rising `gap`, the models that are not `constant` and that no other beats on both that and `measure`."""
    useful = table[~table["constant"]].sort_values(["gap", measure], ascending=[True, False])
    return useful[useful[measure] > useful[measure].cummax().shift(fill_value=-1)]


def _dci_steps(dci: Tensor) -> list[float]:
    """Thresholds in hundredths, each just enough to admit more rules. DCI takes few values, so these are few."""
    steps = np.unique(np.append(just_enough(dci.numpy()), 0))
    spread = np.linspace(0, len(steps) - 1, min(len(steps), MOST_DCI_STEPS)).round().astype(int)
    return steps[spread].tolist()

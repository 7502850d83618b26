"""What is measured of a rule, from counts of training rows. Tensors are (rules, classes) or (rules, groups)."""

import torch
from torch import Tensor

from fairlab.stats.estimates import MIN_ROWS

# A few rounding errors, and far less than one row can change: it keeps every threshold inclusive.
SLACK = 1e-14


def at_least(values: Tensor, threshold: float) -> Tensor:
    return values >= threshold - SLACK


def exceeds(values: Tensor, threshold: float | None) -> Tensor:
    """False for NaN, and everywhere when there is no threshold."""
    return values > (float("inf") if threshold is None else threshold + SLACK)


def support(hits: Tensor, class_rows: Tensor, balanced: bool) -> Tensor:
    """P(items and class), or P(items | class) when balanced."""
    return hits.double() / (class_rows if balanced else class_rows.sum())


def confidence(hits: Tensor, class_rows: Tensor, balanced: bool) -> Tensor:
    """P(class | items); when balanced, as if all classes were equally large."""
    weighted = hits.double() / class_rows if balanced else hits.double()
    return (weighted / weighted.sum(1, keepdim=True)).nan_to_num_(0)


def contrast(hits: Tensor, rows: Tensor | float, other_hits: Tensor, other_rows: Tensor | float) -> Tensor:
    """|p − q| / (p + q) for the rates p = hits / rows and q = other_hits / other_rows; 0 if either side is empty."""
    # Cross-multiplied, so that equal rates give exactly 0.
    ours, theirs = hits.double() * other_rows, other_hits.double() * rows
    return (ours - theirs).abs_().div_(ours + theirs).nan_to_num_(0)


def comparable_groups(group_rows: Tensor, n_rows: float) -> Tensor:
    """The groups that enter the proxy score: those with enough rows both inside and outside."""
    return (group_rows >= MIN_ROWS) & (n_rows - group_rows >= MIN_ROWS)


def proxy_scores(group_matches: Tensor, matches: Tensor, group_rows: Tensor, n_rows: float) -> Tensor:
    """(rules, groups): how unevenly a rule fires inside and outside each group; NaN for groups left out."""
    scores = contrast(group_matches, group_rows, matches[:, None] - group_matches, n_rows - group_rows)
    return scores.masked_fill_(~comparable_groups(group_rows, n_rows), torch.nan)

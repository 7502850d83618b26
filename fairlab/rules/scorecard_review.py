"""What someone who must defend a card needs to know: each rule's evidence, the gaps, the cautions, the reasons."""

import numpy as np
import pandas as pd
import torch
from scipy.optimize import minimize_scalar
from scipy.special import log_expit

from fairlab._utils.frames import counted
from fairlab.mining.measures import proxy_scores
from fairlab.rules.scorecard_fit import Card, Rows
from fairlab.rules.scores import nearly_constant, small_groups_caution, widest_gap
from fairlab.stats.estimates import Estimate

GAP_COLUMNS = ["attribute", "ds", "worst_gap", "low", "high", "group", "reference"]


def rule_table(card: Card, rows: Rows) -> pd.DataFrame:
    """`Scorecard.rules_`."""
    tallied = np.column_stack([np.ones_like(rows.favourable), rows.favourable, rows.members]) * rows.weights[:, None]
    overall = tallied.sum(0)
    within = np.array([tallied[rule].sum(0) for rule in card.matches.T]).reshape(-1, len(overall))
    rate, others_rate = (part[:, 1] / part[:, 0] for part in (within, overall - within))
    in_groups, matched, sizes = map(torch.from_numpy, (within[:, 2:], within[:, 0], overall[2:]))
    proxy = proxy_scores(in_groups, matched, sizes, overall[0]).amax(1).numpy() if len(sizes) else np.nan
    return pd.DataFrame(
        {
            "rule": pd.array([" and ".join(condition.text for condition in rule) for rule in card.rules], dtype="str"),
            "points": card.points,
            "rows": within[:, 0].round().astype(np.int64),
            "proxy": proxy,
            "rate": rate,
            "others_rate": others_rate,
            "against_evidence": card.points * (rate - others_rate) < 0,
        }
    )


def slope(card: Card, rows: Rows) -> float:
    """The log odds of the favourable outcome that one point is worth."""
    margins, places = np.unique((card.totals - card.cutoff + 0.5) * (2 * rows.favourable - 1), return_inverse=True)
    weights = np.bincount(places, rows.weights)
    return minimize_scalar(lambda slope: -weights @ log_expit(slope * margins), bounds=(1e-3, 10)).x


def training_gaps(card: Card, rows: Rows) -> pd.DataFrame:
    """`Scorecard.gaps_`."""
    granted = rows.weights * (card.totals >= card.cutoff)
    hits, sizes = granted @ rows.members, rows.weights @ rows.members
    gaps = np.abs(hits / sizes - (granted.sum() - hits) / (rows.weights.sum() - sizes))
    lines = []
    for attribute, groups in rows.groups.groupby("attribute", sort=False)["group"]:
        at = groups.index
        lines.append((attribute, gaps[at].mean(), *widest_gap(Estimate.share(hits[at], sizes[at]), groups.tolist())))
    return pd.DataFrame(lines, columns=GAP_COLUMNS)


def gap_sentences(gaps: pd.DataFrame) -> list[str]:
    """`Scorecard.gaps_` in words."""
    return [
        f"On the training rows DS by {line.attribute} is {line.ds:.3f}"
        + (
            f"; the worst gap is {line.worst_gap:.3f}, {line.group} behind {line.reference}."
            if line.worst_gap > 0
            else "."
        )
        for line in gaps.itertuples()
    ]


def cautions(
    card: Card, rows: Rows, rules: pd.DataFrame, gaps: pd.DataFrame, answers: list[str], max_ds: float
) -> list[str]:
    """`Scorecard.cautions_`. `answers` are the unfavourable and the favourable one."""
    found = []
    tallies = (np.bincount(side, rows.weights, 2) for side in (card.totals >= card.cutoff, rows.favourable))
    if constant := nearly_constant(*tallies):
        remedy = "Add rows, or columns that say more about the outcome."
        if len(gaps) and max_ds < 1:
            remedy = f"The fit cannot meet max_ds={max_ds:g} with a useful card. Raise it, or add rows or columns."
        found.append(
            f"The scorecard is nearly constant: it answers {answers[constant[0]]} for {constant[1]:.0%} of the "
            f"training rows, so its low DS means little. {remedy}"
        )
    found += evidence_caution(rules)
    found += [
        f"DS by {line.attribute} is a mean over groups, and hides that {line.group} gets {answers[1]} "
        f"{100 * line.worst_gap:.1f} points less often than {line.reference}. Set worst_group=True to limit that gap."
        for line in gaps[gaps["low"] > max_ds].itertuples()
    ]
    return found + ([small_groups_caution(rows.too_small, "The limit on DS")] if rows.too_small else [])


def evidence_caution(rules: pd.DataFrame) -> list[str]:
    """A sentence on the rules whose points run against their evidence, which names the starkest."""
    against = rules[rules["against_evidence"]]
    if against.empty:
        return []
    worst = against.loc[(against["points"] * (against["rate"] - against["others_rate"])).idxmin()]
    lead = "One rule runs against its" if len(against) == 1 else f"{len(against)} rules run against their"
    return [
        f"{lead} own evidence. Meeting {worst['rule']!r} {'earns' if worst['points'] > 0 else 'costs'} "
        f"{counted(abs(worst['points']), 'point')}, though {worst['rate']:.1%} of those who meet it had the favourable "
        f"outcome, against {worst['others_rate']:.1%} of the others. Such rules offset others or serve the limit."
    ]


def reasons(rules: pd.DataFrame, cutoff: int, matches: np.ndarray, index: pd.Index, most: int) -> pd.DataFrame:
    """`Scorecard.reasons`. At equal cost a penalty comes before a missed reward, and a common rule before a rare."""
    points = rules["points"].to_numpy()
    order = np.lexsort((-rules["rows"].to_numpy(), points > 0, -np.abs(points)))
    costly = (matches == (points < 0))[:, order] & (matches @ points < cutoff)[:, None]
    row, place = np.nonzero(costly & (costly.cumsum(1, dtype=np.int32) <= most))
    words = [
        f"Misses {counted(gain, 'point')} for {rule}" if gain > 0 else f"Loses {counted(-gain, 'point')} for {rule}"
        for rule, gain in zip(rules["rule"], points, strict=True)
    ]
    table = rules[["rule", "points"]].assign(applies=points < 0, reason=pd.array(words, dtype="str"))
    return table.iloc[order[place]].set_axis(index[row])

"""What a repair did to each group, and what a reader must be told about it."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairlab._utils.frames import listing, name_some
from fairlab.audit.wording import named
from fairlab.data.binning import categorise, decide_edges
from fairlab.models.parity import Cells, Family
from fairlab.rules.scores import nearly_constant, widest_gap
from fairlab.stats.association import cramers_v, cross_counts
from fairlab.stats.estimates import MIN_ROWS, NOT_ENOUGH

Answers = NDArray[np.bool_]
# A rise of under this share of the largest fall makes nobody better off to speak of.
TOKEN_RISE = 0.1
LEAST_PROXY = 0.1


def rate_table(cells: Cells, families: list[Family], before: Answers, after: Answers) -> pd.DataFrame:
    """A line for each rate of each group: attribute, rate, group, rows, before, after, low and high."""
    parts = []
    for attribute, rate, outcome, _ in families:
        old, new = (cells.rates(attribute, outcome, granted).reportable() for granted in (before, after))
        names = {"attribute": attribute, "rate": rate, "group": cells.groups[attribute].categories}
        parts.append(
            pd.DataFrame(names | {"rows": new.rows.astype(int), "before": old.value} | new.columns("after", ""))
        )
    return pd.concat(parts, ignore_index=True)


def gap_table(cells: Cells, families: list[Family], before: Answers, after: Answers) -> pd.DataFrame:
    """A line for each rate of each attribute: the highest group's less that of `group`, the lowest."""
    lines = []
    for attribute, rate, outcome, _ in families:
        names = cells.groups[attribute].categories
        old, new = (
            widest_gap(cells.rates(attribute, outcome, granted).reportable(), names) for granted in (before, after)
        )
        lines.append((attribute, rate, new.group, old.value, new.value, new.low, new.high))
    return pd.DataFrame(lines, columns=["attribute", "rate", "group", "before", "after", "low", "high"])


def summary(gaps: pd.DataFrame, cells: Cells, before: Answers, after: Answers) -> str:
    """The gaps and the accuracy, before and after."""
    mass = cells.design.mass(len(before))
    old, new = (np.average(granted == cells.truth, weights=mass) for granted in (before, after))
    changes = [
        f"the gap in {line.rate} by {line.attribute} goes from {100 * line.before:.1f} to {100 * line.after:.1f} points"
        for line in gaps.dropna().itertuples()
    ]
    if not changes:
        return f"There is {NOT_ENOUGH} to compare any two groups, so the model's answers are unchanged."
    rows = f"On the {len(before):,} rows that set the rule"
    return f"{rows}, {', '.join(changes)}, and accuracy goes from {old:.1%} to {new:.1%}."


def limit_cautions(gaps: pd.DataFrame, rates: pd.DataFrame, max_gap: float) -> list[str]:
    """Where the limit was missed, was not applied, or rests on too few rows."""
    limit, cautions = f"{100 * max_gap:g} points", []
    for line in gaps.itertuples():
        what = f"{line.rate} by {line.attribute}"
        own = rates[(rates["attribute"] == line.attribute) & (rates["rate"] == line.rate)]
        if np.isnan(line.after):
            cautions.append(f"No limit was set on the {what}: {NOT_ENOUGH}. It takes two groups of {MIN_ROWS} rows.")
            continue
        if len(small := own.loc[own["rows"] < MIN_ROWS, "group"]):
            cautions.append(f"The limit on the {what} leaves out {listing(small)}: fewer than {MIN_ROWS} rows.")
        if line.after > max_gap + 1e-12:
            cautions.append(
                f"The limit of {limit} could not be met: the gap in {what} is still {100 * line.after:.2f} points, "
                f"with {line.group} lowest. Raise the limit, or merge small groups."
            )
        elif (margin := ((own["high"] - own["low"]) / 2).max()) > max_gap:
            group, rows = own.loc[(own["high"] - own["low"]).idxmax(), ["group", "rows"]]
            cautions.append(
                f"The limit of {limit} may not hold on new rows: the {line.rate} of {named(line.attribute, group)} "
                f"rests on {rows:,} rows and is known to ±{100 * margin:.1f} points."
            )
    return cautions


def levelling_cautions(cells: Cells, before: Answers, after: Answers) -> list[str]:
    """Where the gap was narrowed by giving everyone one answer, or only by taking from the better off."""
    cautions = []
    if constant := nearly_constant(np.bincount(after, minlength=2), np.bincount(cells.truth, minlength=2)):
        answer = "favourable" if constant[0] else "unfavourable"
        cautions.append(
            f"Nearly constant: {constant[1]:.0%} of people get the {answer} answer, so a small gap says nothing."
        )
    for attribute, groups in cells.groups.items():
        old, new = (cells.rates(attribute, None, granted).reportable().value for granted in (before, after))
        change = np.nan_to_num(new - old)
        if change.min() < -0.005 and change.max() < -TOKEN_RISE * change.min():
            loser = named(attribute, groups.categories[change.argmin()])
            most = "no group's rises" if change.max() <= 0 else f"no group's rises by over {100 * change.max():.1f}"
            cautions.append(
                f"By {attribute}, the repair makes nobody better off as a group: the selection rate of "
                f"{loser} falls by {-100 * change.min():.1f} points and {most}."
            )
    return cautions


def proxy_caution(cells: Cells, others: pd.DataFrame) -> str:
    """That a blind rule still tells the groups apart, and by which columns."""
    levels = {name: categorise(values, decide_edges(values)).codes for name, values in others.items()}
    strength = {
        name: max(cramers_v(cross_counts(groups.codes, codes)) for groups in cells.groups.values())
        for name, codes in levels.items()
    }
    proxies = [
        name for name in sorted(strength, key=strength.__getitem__, reverse=True) if strength[name] >= LEAST_PROXY
    ]
    such_as = f", such as {name_some(proxies[:3])}" if proxies else ""
    return (
        f"The repair does not read {' or '.join(cells.groups)}, but it works through proxies: it estimates each "
        f"person's group from other columns{such_as}, and moves their cut-off by that estimate."
    )

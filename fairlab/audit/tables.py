"""The audit's results as tables of text, for the screen, the report and the notebook."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fairlab.audit.facts import NO_OVERLAP
from fairlab.audit.measures import AUC, FALSE_NEGATIVES, FALSE_POSITIVES, PRECISION
from fairlab.audit.rates import POOLED, QUARTILES
from fairlab.audit.wording import figure
from fairlab.data.labels import Words, number
from fairlab.metrics.registry import metric_title
from fairlab.stats.estimates import NOT_ENOUGH

_MEASURES = {
    FALSE_NEGATIVES: "Wrongly denied (false negative rate)",
    FALSE_POSITIVES: "Wrongly granted (false positive rate)",
    PRECISION: "Rightly granted (precision)",
    AUC: "AUC, times 100",
}


def _estimates(table: pd.DataFrame, value: str, prefix: str, show: Callable[[float], str], unit: str = "") -> pd.Series:
    """ "value (low to high)", the ends being the columns `prefix` + "low" and + "high"."""
    texts = [
        NOT_ENOUGH
        if pd.isna(middle)
        else f"{show(middle)}{unit}" + ("" if pd.isna(low) else f" ({show(low)} to {show(high)})")
        for middle, low, high in zip(table[value], table[f"{prefix}low"], table[f"{prefix}high"], strict=True)
    ]
    return pd.Series(texts, index=table.index, dtype="str")


def _gaps(table: pd.DataFrame, value: str, prefix: str, amount: bool) -> pd.Series:
    gaps = _estimates(table, value, prefix, partial(figure, amount=amount))
    return gaps.mask(table["group"] == table["reference"], "reference") if "reference" in table else gaps


def _shares(table: pd.DataFrame, value: str, prefix: str) -> pd.Series:
    return _estimates(table, value, prefix, partial(figure, amount=False), "%")


def _ratios(table: pd.DataFrame, prefix: str) -> pd.Series:
    return _estimates(table, "ratio", prefix, "{:.2f}".format).mask(table["group"] == table["reference"], "reference")


def _unit(words: Words) -> str:
    """For a heading over amounts."""
    return f" ({words.spec.unit})" if words.spec.amount and words.spec.unit else ""


def _counts(counts: pd.Series) -> pd.Series:
    return counts.map("{:,}".format).astype("str")


def _groups(table: pd.DataFrame, words: Words) -> dict[str, Any]:
    within = table.attrs.get("within")
    levels = {"Within": [words.value(within or "", level) for level in table["within"]]} if "within" in table else {}
    groups = [words.value(*names) for names in zip(table["attribute"], table["group"], strict=True)]
    return {"Attribute": table["attribute"].map(words.column), **levels, "Group": groups}


def _p_values(table: pd.DataFrame) -> pd.Series:
    return table["p_value"].map(lambda p: "" if pd.isna(p) else "< 0.001" if p < 0.001 else f"{p:.3f}")


def rates_table(rates: pd.DataFrame, words: Words) -> pd.DataFrame:
    """What `group_rates` gives, each figure with its 95% interval."""
    start = {**_groups(rates, words), "People": _counts(rates["rows"])}
    if "mean" not in rates:
        figures = {"Favourable rate": _shares(rates, "rate", ""), "Gap in points": _gaps(rates, "gap", "gap_", False)}
        return pd.DataFrame({**start, **figures, "Ratio to reference": _ratios(rates, "ratio_")})
    for name, ends, gap in [("Mean", "", "gap"), ("Median", "median_", "median_gap")]:
        start[name + _unit(words)] = _estimates(rates, name.lower(), ends, partial(figure, amount=True))
        start[f"{name} gap{_unit(words)}"] = _gaps(rates, gap, f"{gap}_", True)
        shares = rates.filter(regex=f"^{gap}_percent") / 100
        in_per_cent = _shares(shares, f"{gap}_percent", f"{gap}_percent_")
        start[f"{name} gap in per cent"] = in_per_cent.mask(rates["group"] == rates["reference"], "")
    return pd.DataFrame(start)


def quartiles_table(rates: pd.DataFrame, words: Words) -> pd.DataFrame:
    """Each group's share of the people in each quarter of the amounts."""
    titles = ["Lowest quarter", "Second", "Third", "Highest quarter"]
    shares = {title: _shares(rates, name, f"{name}_") for title, name in zip(titles, QUARTILES, strict=True)}
    return pd.DataFrame({**_groups(rates, words), **shares})


def impact_table(impact: pd.DataFrame, words: Words) -> pd.DataFrame:
    """What `impact_ratios` gives. A pooled rate is over a common mix of levels, so no count stands beside it."""
    pooled = impact.get("within", pd.Series("", impact.index)) == POOLED
    selected = _counts(impact["selected"]) + " of " + _counts(impact["rows"])
    rates = _shares(impact, "rate", "rate_")
    against = " against " + impact["reference_rate"].map("{:.1%}".format).astype("str")
    marks = np.where(impact["under_four_fifths"], "under four-fifths", "")
    return pd.DataFrame(
        {
            **_groups(impact, words),
            "Selected": selected.mask(pooled, "same mix of levels"),
            "Rate": rates.mask(pooled & impact["low"].notna(), rates + against),
            "Impact ratio": _ratios(impact, "").replace("reference", "highest"),
            "p-value": _p_values(impact),
            "Shortfall": impact["shortfall"].map(lambda people: f"{people:,.1f}" if people > 0 else ""),
            "Note": [", ".join(filter(None, notes)) for notes in zip(marks, impact["note"], strict=True)],
        }
    )


def rankings_table(shares: pd.DataFrame, words: Words) -> pd.DataFrame:
    """What `rank_shares` gives."""
    figures = zip(shares["gap"], shares["low"], shares["high"], strict=True)
    return pd.DataFrame(
        {
            **_groups(shares, words),
            "Of the": shares["measure"],
            "Candidates": _counts(shares["rows"]),
            "Share": shares["share"].map("{:.1%}".format),
            "By chance": shares["chance_share"].map("{:.1%}".format),
            "Shortfall, in points": [
                NOT_ENOUGH if np.isnan(ends[0]) else "{} ({} to {})".format(*(number(100 * end, 1) for end in ends))
                for ends in figures
            ],
            "p-value": _p_values(shares),
        }
    )


def errors_table(errors: pd.DataFrame, words: Words) -> pd.DataFrame:
    """What `error_rates` gives."""
    return pd.DataFrame(
        {
            "Measure": errors["measure"].map(lambda name: _MEASURES.get(name, name.capitalize())),
            **_groups(errors, words),
            "Out of": _counts(errors["rows"]),
            "Figure": _shares(errors, "value", "value_"),
            "Gap in points": _gaps(errors, "gap", "", False),
            "p-value": _p_values(errors),
        }
    )


def calibration_table(calibration: pd.DataFrame, words: Words) -> pd.DataFrame:
    """The share that was truly favourable in each group and band of scores."""
    scores = calibration["score"].map(partial(figure, amount=True))
    shares = {"People": _counts(calibration["rows"]), "Truly favourable": _shares(calibration, "share", "")}
    return pd.DataFrame({**_groups(calibration, words), "Mean score": scores, **shares})


def gaps_table(gaps: pd.DataFrame, words: Words) -> pd.DataFrame:
    """`Comparison.gaps`, behind the reference."""
    amount = "mean" in gaps
    return pd.DataFrame(
        {
            **_groups(gaps, words),
            "Reference": [words.value(*names) for names in zip(gaps["attribute"], gaps["reference"], strict=True)],
            "People": _counts(gaps["rows"]),
            "With nobody alike": _counts(gaps["unmatched"]).where(gaps["raw_gap"].notna(), ""),
            f"Raw gap{_unit(words)}": _gaps(gaps, "raw_gap", "raw_", amount),
            "Among alike people": _gaps(gaps, "gap", "", amount).mask(gaps["reason"] == NO_OVERLAP, NO_OVERLAP),
            "p-value": _p_values(gaps),
            "Reading": gaps["verdict"].replace({"no gap": "no gap shows", "inconclusive": "no conclusion"}),
        }
    )


def subgroups_table(subgroups: pd.DataFrame, words: Words) -> pd.DataFrame:
    """`Subgroups.table`."""
    amount = words.spec.amount
    return pd.DataFrame(
        {
            **_groups(subgroups, words),
            "Where": subgroups["subgroup"],
            "Measure": subgroups["measure"],
            "People": _counts(subgroups["rows"]),
            f"Gap{_unit(words)}": _gaps(subgroups, "gap", "", amount),
            "Usual gap": subgroups["usual_gap"].map(partial(figure, amount=amount)),
            "p-value": _p_values(subgroups),
        }
    )


def sensitivity_table(table: pd.DataFrame, words: Words) -> pd.DataFrame:
    """A `sensitivity` table, group by group."""
    table = table.iloc[table.groupby(["attribute", "group"], sort=False).ngroup().argsort(kind="stable")]
    figures = {
        "Metric": table["metric"].map(metric_title),
        "With nobody alike": _counts(table["unmatched"]),
        "Gap": _gaps(table, "gap", "", "relative" in table),
    }
    return pd.DataFrame({**_groups(table, words), **figures}).reset_index(drop=True)

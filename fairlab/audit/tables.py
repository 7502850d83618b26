"""The audit's results as tables of text, for the screen, the report and the notebook."""

from typing import Any

import numpy as np
import pandas as pd

from fairlab.audit.facts import NO_OVERLAP
from fairlab.audit.measures import AUC, FALSE_NEGATIVES, FALSE_POSITIVES, PRECISION
from fairlab.audit.rates import POOLED, QUARTILES
from fairlab.audit.wording import figure
from fairlab.data.labels import Words
from fairlab.metrics.registry import metric_title
from fairlab.stats.estimates import NOT_ENOUGH

_MEASURES = {
    FALSE_NEGATIVES: "Wrongly denied (false negative rate)",
    FALSE_POSITIVES: "Wrongly granted (false positive rate)",
    PRECISION: "Rightly granted (precision)",
    AUC: "AUC, times 100",
}


def _estimates(table: pd.DataFrame, name: str, unit: str = "points") -> pd.Series:
    """A column with its interval, as in "7.1 (2.0 to 12.2)". The `unit` is "points", "%", "amount" or "ratio"."""
    ends = [f"{name}_low", f"{name}_high"] if f"{name}_low" in table else ["low", "high"]
    ends = ["raw_low", "raw_high"] if name == "raw_gap" else ends

    def text(*figures: float) -> str:
        value, low, high = (f"{one:.2f}" if unit == "ratio" else figure(one, unit == "amount") for one in figures)
        interval = "" if np.isnan(figures[1]) else f" ({low} to {high})"
        return NOT_ENOUGH if np.isnan(figures[0]) else f"{value}{'%' if unit == '%' else ''}{interval}"

    return pd.Series([text(*line) for line in table[[name, *ends]].to_numpy(dtype=float)], table.index, "str")


def _against(table: pd.DataFrame, name: str, unit: str = "points", itself: str = "reference") -> pd.Series:
    """The same for a comparison, which the reference group's own line lacks."""
    return _estimates(table, name, unit).mask(table["group"] == table["reference"], itself)


def _units(words: Words) -> tuple[str, str]:
    """The unit of a gap in the outcome, and what a heading says of it."""
    spec = words.spec
    return ("amount", f" ({spec.unit})" if spec.unit else "") if spec.amount else ("points", "")


def _counts(counts: pd.Series) -> pd.Series:
    return counts.map("{:,}".format).astype("str")


def _named(table: pd.DataFrame, words: Words, columns: dict[str, Any]) -> pd.DataFrame:
    """The `columns`, after those that name each line's group."""
    names = {"Attribute": table["attribute"].map(words.column)}
    if "within" in table:
        names["Within"] = [words.value(table.attrs.get("within") or "", level) for level in table["within"]]
    return pd.DataFrame(names | {"Group": list(map(words.value, table["attribute"], table["group"]))} | columns)


def _p_values(table: pd.DataFrame) -> pd.Series:
    return table["p_value"].map(lambda p: "" if pd.isna(p) else "< 0.001" if p < 0.001 else f"{p:.3f}")


def rates_table(rates: pd.DataFrame, words: Words) -> pd.DataFrame:
    """What `group_rates` gives, each figure with its 95% interval."""
    columns, unit = {"People": _counts(rates["rows"])}, _units(words)[1]
    if "rate" in rates:
        columns |= {"Favourable rate": _estimates(rates, "rate", "%"), "Gap in points": _against(rates, "gap")}
        return _named(rates, words, columns | {"Ratio to reference": _against(rates, "ratio", "ratio")})
    shares = rates.assign(**rates.filter(like="percent") / 100)
    for name, gap in {"Mean": "gap", "Median": "median_gap"}.items():
        columns[name + unit] = _estimates(rates, name.lower(), "amount")
        columns[f"{name} gap{unit}"] = _against(rates, gap, "amount")
        columns[f"{name} gap in per cent"] = _against(shares, f"{gap}_percent", "%", "")
    return _named(rates, words, columns)


def quartiles_table(rates: pd.DataFrame, words: Words) -> pd.DataFrame:
    """Each group's share of the people in each quarter of the amounts."""
    titles = zip(["Lowest quarter", "Second", "Third", "Highest quarter"], QUARTILES, strict=True)
    return _named(rates, words, {title: _estimates(rates, name, "%") for title, name in titles})


def impact_table(impact: pd.DataFrame, words: Words) -> pd.DataFrame:
    """What `impact_ratios` gives. A pooled rate is over a common mix of levels, so no count stands beside it."""
    pooled, rates = impact.get("within", pd.Series("", impact.index)) == POOLED, _estimates(impact, "rate", "%")
    against = " against " + impact["reference_rate"].map("{:.1%}".format).astype("str")
    marks = np.where(impact["under_four_fifths"], "under four-fifths", "")
    columns = {
        "Selected": (_counts(impact["selected"]) + " of " + _counts(impact["rows"])).mask(pooled, "same mix of levels"),
        "Rate": rates.mask(pooled & impact["low"].notna(), rates + against),
        "Impact ratio": _against(impact, "ratio", "ratio", "highest"),
        "p-value": _p_values(impact),
        "Shortfall": impact["shortfall"].map(lambda people: f"{people:,.1f}" if people > 0 else ""),
        "Note": [", ".join(filter(None, notes)) for notes in zip(marks, impact["note"], strict=True)],
    }
    return _named(impact, words, columns)


def rankings_table(shares: pd.DataFrame, words: Words) -> pd.DataFrame:
    """What `rank_shares` gives."""
    columns = {"Of the": shares["measure"], "Candidates": _counts(shares["rows"])}
    columns |= {"Share": shares["share"].map("{:.1%}".format), "By chance": shares["chance_share"].map("{:.1%}".format)}
    columns |= {"Shortfall, in points": _estimates(shares, "gap"), "p-value": _p_values(shares)}
    return _named(shares, words, columns)


def errors_table(errors: pd.DataFrame, words: Words) -> pd.DataFrame:
    """What `error_rates` gives."""
    columns = {"Measure": errors["measure"].map(lambda name: _MEASURES.get(name, name.capitalize()))}
    columns |= {"Out of": _counts(errors["rows"]), "Figure": _estimates(errors, "value", "%")}
    return _named(errors, words, columns | {"Gap in points": _against(errors, "gap"), "p-value": _p_values(errors)})


def calibration_table(calibration: pd.DataFrame, words: Words) -> pd.DataFrame:
    """The share that was truly favourable in each group and band of scores."""
    columns = {"Mean score": [figure(score, amount=True) for score in calibration["score"]]}
    columns |= {"People": _counts(calibration["rows"]), "Truly favourable": _estimates(calibration, "share", "%")}
    return _named(calibration, words, columns)


def gaps_table(gaps: pd.DataFrame, words: Words) -> pd.DataFrame:
    """`Comparison.gaps`, behind the reference."""
    unit, heading = _units(words)
    columns = {
        "Reference": list(map(words.value, gaps["attribute"], gaps["reference"])),
        "People": _counts(gaps["rows"]),
        "With nobody alike": _counts(gaps["unmatched"]).where(gaps["raw_gap"].notna(), ""),
        f"Raw gap{heading}": _estimates(gaps, "raw_gap", unit),
        "Among alike people": _estimates(gaps, "gap", unit).mask(gaps["reason"] == NO_OVERLAP, NO_OVERLAP),
        "p-value": _p_values(gaps),
        "Reading": gaps["verdict"].replace({"no gap": "no gap shows", "inconclusive": "no conclusion"}),
    }
    return _named(gaps, words, columns)


def subgroups_table(subgroups: pd.DataFrame, words: Words) -> pd.DataFrame:
    """`Subgroups.table`."""
    unit, heading = _units(words)
    columns = {"Where": subgroups["subgroup"], "Measure": subgroups["measure"], "People": _counts(subgroups["rows"])}
    columns[f"Gap{heading}"] = _estimates(subgroups, "gap", unit)
    columns["Usual gap"] = [figure(gap, words.spec.amount) for gap in subgroups["usual_gap"]]
    return _named(subgroups, words, columns | {"p-value": _p_values(subgroups)})


def sensitivity_table(table: pd.DataFrame, words: Words) -> pd.DataFrame:
    """A `sensitivity` table, group by group."""
    table = table.iloc[table.groupby(["attribute", "group"], sort=False).ngroup().argsort(kind="stable")]
    columns = {"Metric": table["metric"].map(metric_title), "With nobody alike": _counts(table["unmatched"])}
    return _named(table, words, columns | {"Gap": _estimates(table, "gap", _units(words)[0])})

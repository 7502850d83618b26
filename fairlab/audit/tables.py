"""The audit's results as tables of text, for the screen, the report and the notebook."""

from collections.abc import Callable

import pandas as pd

from fairlab.audit.review import LEADING
from fairlab.audit.wording import points
from fairlab.metrics.checks import metric_title
from fairlab.stats.estimates import NOT_ENOUGH


def _per_cent(share: float) -> str:
    return f"{100 * share:.1f}"


def _estimates(
    table: pd.DataFrame, value: str, prefix: str, show: Callable[[float], str] = points, unit: str = ""
) -> pd.Series:
    """ "value (low to high)", the ends being the columns `prefix` + "low" and + "high"."""
    texts = [
        NOT_ENOUGH if pd.isna(figure) else f"{show(figure)}{unit} ({show(low)} to {show(high)})"
        for figure, low, high in zip(table[value], table[f"{prefix}low"], table[f"{prefix}high"], strict=True)
    ]
    return pd.Series(texts, index=table.index, dtype="str")


def _counts(counts: pd.Series) -> pd.Series:
    return counts.map("{:,}".format)


def _groups(table: pd.DataFrame) -> dict[str, pd.Series]:
    within = {"Within": table["within"]} if "within" in table else {}
    return {"Attribute": table["attribute"], **within, "Group": table["group"]}


def _p_value(p: float) -> str:
    return "" if pd.isna(p) else "< 0.001" if p < 0.001 else f"{p:.3f}"


def rates_table(rates: pd.DataFrame) -> pd.DataFrame:
    """The favourable rates of `group_rates`, each with its 95% interval."""
    is_reference = rates["group"] == rates["reference"]
    difference = _estimates(rates, "difference", "difference_")
    ratio = _estimates(rates, "ratio", "ratio_", "{:.2f}".format)
    return pd.DataFrame(
        {
            **_groups(rates),
            "Rows": _counts(rates["rows"]),
            "Favourable rate": _estimates(rates, "rate", "", _per_cent, "%"),
            "Difference in points": difference.mask(is_reference, "reference"),
            "Ratio to reference": ratio.mask(is_reference, "reference"),
        }
    )


def errors_table(rates: pd.DataFrame) -> pd.DataFrame:
    """The error rates of `group_rates`, which has them if "wrongly_denied" is among its columns."""
    return pd.DataFrame(
        {
            **_groups(rates),
            "Truly favourable": _counts(rates["truly_favourable"]),
            "Wrongly denied": _estimates(rates, "wrongly_denied", "wrongly_denied_", _per_cent, "%"),
            "Truly unfavourable": _counts(rates["truly_unfavourable"]),
            "Wrongly granted": _estimates(rates, "wrongly_granted", "wrongly_granted_", _per_cent, "%"),
        }
    )


def gaps_table(gaps: pd.DataFrame) -> pd.DataFrame:
    """`Comparison.gaps`, in percentage points behind the reference."""
    return pd.DataFrame(
        {
            **_groups(gaps),
            "Reference": gaps["reference"],
            "Rows": _counts(gaps["rows"]),
            "No close match": _counts(gaps["unmatched"]).where(gaps["raw_gap"].notna(), ""),
            "Raw gap": _estimates(gaps, "raw_gap", "raw_"),
            "Comparable gap": _estimates(gaps, "gap", ""),
            "p-value": gaps["p_value"].map(_p_value),
        }
    )


def balance_table(balance: pd.DataFrame) -> pd.DataFrame:
    """`Comparison.balance`, in standard deviations."""
    return pd.DataFrame(
        {
            **_groups(balance),
            "Column": balance["column"],
            "Before": balance["before"].map("{:.2f}".format),
            "After": balance["after"].map("{:.2f}".format),
            "Most uneven after": balance["most_uneven"].mask(balance["most_uneven"] == balance["column"], ""),
        }
    )


def sensitivity_table(table: pd.DataFrame) -> pd.DataFrame:
    """A `sensitivity` table with a line for each group and metric, and a column for each k."""
    keys = {
        **_groups(table),
        "Metric": table["metric"].map(metric_title),
        "No close match": _counts(table["unmatched"]),
    }
    long = pd.DataFrame({**keys, "k": table["k"], "gap": _estimates(table, "gap", "")})
    long = long.iloc[long.groupby(["Attribute", "Group"], sort=False).ngroup().argsort(kind="stable")]
    wide = long.pivot_table(index=list(keys), columns="k", values="gap", aggfunc="first", sort=False)
    return wide.rename(columns="k = {}".format).rename_axis(columns=None).reset_index()


def review_table(review: pd.DataFrame) -> pd.DataFrame:
    """The people of `Comparison.review` without their counterparts, by case number, in whole points."""
    people = review[review["role"] == "person"].set_index("case")
    shares = (100 * people[["gap", "reference_rate"]]).round().astype(int)
    return pd.DataFrame({"Row": people["id"], "Gap (points)": shares["gap"], "Rate (%)": shares["reference_rate"]})


def case_people(case: pd.DataFrame) -> pd.DataFrame:
    """The person and the counterparts of one case of a review, by id and in the original columns."""
    return case.drop(columns=LEADING).set_axis(case["id"])

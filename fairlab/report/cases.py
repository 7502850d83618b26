"""The evidence behind one gap, for the report and the Audit screen: a case, the balance, and other metrics."""

import pandas as pd
from markupsafe import Markup

from fairlab.audit.counterparts import UNEVEN, leading_columns
from fairlab.audit.wording import case_reason, figure
from fairlab.data.labels import Words, capital
from fairlab.metrics.registry import metric_title
from fairlab.report.charts import Line, gap_axis, interval_chart
from fairlab.report.html import people_html
from fairlab.stats.estimates import LEVEL

_MOST_COLUMNS = 16
_CASE = Markup('<div class="case"><div class="heading">Case {}: {}</div><p class="note">{}</p>{}</div>')


def case_html(case: pd.DataFrame, labels: pd.Index, name: str) -> Markup:
    """The person beside their counterparts, under the `labels` and the `name` that the analyst can look up."""
    people = case.drop(columns=leading_columns(case)).set_axis(labels)
    return _CASE.format(case["case"].iloc[0], name, case_reason(case), people_html(people))


def balance_chart(balance: pd.DataFrame, words: Words) -> Markup:
    """One group's most uneven columns, with how far it is from its reference before and after overlap weighting."""
    shown = balance.loc[balance[["before", "after"]].max(axis="columns").astype(float).nlargest(_MOST_COLUMNS).index]
    lines = [
        Line(
            capital(words.column(line.column)),
            line.after,
            line.after,
            line.before,
            f"{line.before:.2f} → {line.after:.2f}",
            "unsure" if line.after > UNEVEN else "adjusted",
        )
        for line in shown.itertuples()
    ]
    axis = "Difference in standard deviations. The line reaches to that of everyone, the bar to that of alike people."
    return interval_chart(lines, axis) if lines else Markup()


def sensitivity_chart(gaps: pd.DataFrame, words: Words) -> Markup:
    """One group's gap under each metric of a `sensitivity` table."""
    amount, lines = words.spec.amount, []
    for line in gaps.itertuples():
        figures = line.gap, line.low, line.high
        text = "no figure" if pd.isna(line.gap) else "{} ({} to {})".format(*(figure(one, amount) for one in figures))
        gap, low, high = (one * (1 if amount else 100) for one in figures)
        tone = "adjusted" if line.p_value < LEVEL else "unsure"
        lines.append(Line(metric_title(line.metric), gap, low, high, text, tone))
    return interval_chart(lines, gap_axis(words, amount)) if lines else Markup()

"""One case of a review, for the report and the Audit screen."""

import pandas as pd
from markupsafe import Markup

from fairlab.audit.counterparts import leading_columns
from fairlab.audit.wording import case_reason
from fairlab.report.html import people_html

_CASE = Markup('<div class="case"><div class="heading">Case {}: {}</div><p class="note">{}</p>{}</div>')


def case_html(case: pd.DataFrame, labels: pd.Index, name: str) -> Markup:
    """The person beside their counterparts, under the `labels` and the `name` that the analyst can look up."""
    people = case.drop(columns=leading_columns(case)).set_axis(labels)
    return _CASE.format(case["case"].iloc[0], name, case_reason(case), people_html(people))

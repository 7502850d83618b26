"""One case of a review, for the report and the Audit screen."""

import pandas as pd
from markupsafe import Markup

from fairlab.analysis.source import Source
from fairlab.audit.comparable.review import leading_columns
from fairlab.audit.wording import case_reason
from fairlab.data.dataset import Dataset
from fairlab.report.html import people_html

_CASE = Markup('<div class="case"><div class="heading">Case {}: {}</div><p class="note">{}</p>{}</div>')


def case_html(case: pd.DataFrame, source: Source, dataset: Dataset) -> Markup:
    """The person beside their counterparts, named by what the analyst can look up."""
    people = case.drop(columns=leading_columns(case)).set_axis(source.row_labels(dataset, case["id"]))
    name = source.name_row(dataset, case["id"].iloc[0])
    return _CASE.format(case["case"].iloc[0], name, case_reason(case), people_html(people))

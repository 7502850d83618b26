import pandas as pd
import pytest

import fairlab


@pytest.fixture(scope="package")
def loans():
    """The synthetic loans with a planted bias, their Spec, and their comparison."""
    table, spec = fairlab.load_example("loans", bias=0.3, rows=2_500)
    return table, spec, fairlab.compare_cases(table, spec)


@pytest.fixture
def cells():
    """Makes a table from lines of (group, job, granted, people)."""

    def table(*lines):
        rows = [(group, job, person < hits) for group, job, hits, people in lines for person in range(people)]
        return pd.DataFrame(rows, columns=["group", "job", "granted"])

    return table

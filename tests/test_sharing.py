"""Nothing that is meant for sharing holds a cell of the table, other than a value that many people share."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from fairlab.ui import Workbench

ROWS = 300
# Every planted text holds the letters, and every planted number the digits.
MARK = re.compile(r"(?i)zqx|7,?3,?5,?1,?9")


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    """A file with a mark in every cell that one person alone holds, in each kind of column that draws a remark."""
    random, rows = np.random.default_rng(0), np.arange(ROWS)
    pay = [f"{amount}" for amount in random.integers(200, 600, ROWS) * 100]
    table = pd.DataFrame(
        {
            "case": [f"zqx{row}" for row in rows],
            "name": [f"Zqx{row % 250} Doe" for row in rows],
            "remark": [f"zqx was off sick in week {row}" for row in rows],
            "sex": random.choice(["F", "M"], ROWS),
            "age": [735.19, *random.integers(20, 65, ROWS - 1)],
            "pay": ["zqx on sick leave", "zqx left", *pay[2:]],
            "bonus": [*random.integers(0, 900, ROWS - 1), 73_519_000],
            "start": ["zqx", *(pd.Timestamp("2020-01-13") + pd.to_timedelta(rows[1:] % 90, "D")).strftime("%Y-%m-%d")],
            "town": ["zqx ville", "Zqxville.", *random.choice(["Ash", "Elm"], ROWS - 2)],
            "decision": [*random.choice(["approved", "refused"], ROWS - 1), "zqx took ill"],
        }
    )
    table.to_csv(path := tmp_path_factory.mktemp("marked") / "people.csv", index=False)
    return path


def test_no_mark_reaches_the_saved_analysis_the_report_or_the_figures(marked, german):
    bench = Workbench(*german)
    bench._state.open_file(marked.name, marked.read_bytes())
    assert (bench.spec.outcome, bench.spec.protected, bench._state.asking) == ("decision", ("sex", "age"), False)
    assert len(bench.table.filter(["pay", "remark"]).map(str).map(MARK.search).stack().dropna()) > ROWS
    analysis = bench.analysis
    analysis.save(saved := marked.with_name("saved.json"))
    analysis.report(report := marked.with_name("report.html"))
    shared = {
        "saved analysis": re.sub("[0-9a-f]{64}", "", saved.read_text("utf-8")),
        "report": report.read_text("utf-8"),
        "figures": json.dumps(json.loads(json.dumps(analysis.figures()), parse_float=lambda x: f"{float(x):.4g}")),
        "findings": str(bench.findings),
    }
    found = {
        name: [text[max(hit.start() - 80, 0) : hit.end() + 30] for hit in MARK.finditer(text)]
        for name, text in shared.items()
    }
    assert found == {name: [] for name in shared}

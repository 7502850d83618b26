from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit

from fairlab import Spec, compare_cases
from fairlab.audit.comparable.decomposition import EXPLAINED, decompose
from fairlab.audit.comparable.samples import draw
from fairlab.data.dataset import prepare
from fairlab.data.groups import groupings

pytestmark = pytest.mark.filterwarnings("ignore::fairlab.FairlabWarning")
SPEC = Spec("hired", True, ["group"], reference={"group": "R"})


def applicants(rows=600, seed=0):
    random = np.random.default_rng(seed)
    group = random.choice(["R", "G", "H"], rows, p=[0.5, 0.3, 0.2])
    exam = random.normal(size=rows) - 0.8 * (group == "G")
    site = np.where(random.random(rows) < 0.3 + 0.3 * (group == "H"), "north", random.choice(["east", "west"], rows))
    hired = random.random(rows) < expit(2 * exam + (site == "north"))
    table = pd.DataFrame({"group": group, "exam": exam, "site": site, "hired": hired})
    return table.assign(firm=random.integers(40, size=rows), weight=random.uniform(0.5, 3, rows))


@pytest.mark.parametrize("design", [{}, {"weight": "weight", "cluster": "firm"}])
def test_parts_and_remainder_are_those_of_a_regression_in_statsmodels(design):
    table = applicants()
    found = compare_cases(table, replace(SPEC, features=["exam", "site"], **design))
    data = table.assign(exam=pd.qcut(table["exam"], 8), hired=table["hired"] * 1.0)
    weights = data["weight"] if design else pd.Series(1.0, data.index)
    errors = {"cov_type": "cluster", "cov_kwds": {"groups": data["firm"]}} if design else {"cov_type": "HC1"}
    peer = smf.wls("hired ~ C(group, Treatment('R')) + exam + site", data, weights=weights).fit(use_t=True, **errors)
    terms = pd.DataFrame(peer.model.exog, columns=peer.params.index).mul(peer.params)
    effects = terms.mul(weights, axis=0).groupby(data["group"]).sum().div(weights.groupby(data["group"]).sum(), axis=0)
    for line in found.gaps.itertuples():
        name = f"C(group, Treatment('R'))[T.{line.group}]"
        assert line.remainder == pytest.approx(-peer.params[name], abs=1e-5)
        assert [line.remainder_low, line.remainder_high] == pytest.approx(-peer.conf_int().loc[name][::-1], abs=5e-4)
        parts = found.explained[found.explained["group"] == line.group].set_index("column")["gap"]
        for column, part in parts.items():
            assert part == pytest.approx(
                (effects.loc["R"] - effects.loc[line.group]).filter(regex=f"^{column}").sum(), abs=1e-5
            )


def first_part(dataset):
    return decompose(dataset, ["exam"], draw(dataset, groupings(dataset, False), None)[0])[0][0]


def test_a_parts_interval_is_as_wide_as_its_spread_over_tables():
    parts = [first_part(prepare(applicants(300, seed), replace(SPEC, features=["exam"]))) for seed in range(50)]
    parts = pd.DataFrame(parts, columns=EXPLAINED)
    assert ((parts["high"] - parts["low"]) / 3.92).mean() == pytest.approx(parts["gap"].std(), rel=0.25)


def test_everything_adds_up_to_the_raw_gap_in_any_order_of_awkward_columns():
    table, random = applicants(700), np.random.default_rng(1)
    table = table.assign(
        copy=table["exam"],
        gains=random.exponential(size=700) * (random.random(700) < 0.1),
        holes=table["weight"].where(random.random(700) < 0.7),
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(300, size=700), "D"),
        street=[f"s{number}" for number in random.integers(250, size=700)],
        empty=np.nan,
    )
    found, other = (compare_cases(rows, SPEC, sample=100) for rows in (table, table.iloc[:, ::-1]))
    sums = found.explained.groupby("group")["gap"].sum().to_numpy()
    assert sums + found.gaps["remainder"].to_numpy() == pytest.approx(found.gaps["raw_gap"], abs=1e-12)
    found, other = (compare_cases(rows, SPEC).explained for rows in (table, table.iloc[:, ::-1]))
    parts = found.set_index(["group", "column"])["gap"]
    assert other.set_index(["group", "column"])["gap"][parts.index].tolist() == pytest.approx(parts.tolist(), abs=1e-6)
    assert parts["G", "copy"] == pytest.approx(parts["G", "exam"], abs=1e-6)


def test_the_summary_leads_with_the_raw_rates_and_questions_what_absorbs_them():
    cells = [("R", "pass", 4_200, 4_800), ("R", "fail", 400, 3_200), ("G", "pass", 700, 800), ("G", "fail", 400, 3_200)]
    rows = [
        (group, exam, hired, n)
        for group, exam, hits, size in cells
        for hired, n in [(True, hits), (False, size - hits)]
    ]
    found = compare_cases(pd.DataFrame(rows, columns=["group", "exam", "hired", "n"]), replace(SPEC, count="n"))
    assert found.absorbing() == ["exam"]
    assert found.summary.startswith("group = G: 27.5% have hired = True, against 57.5% for R. Among comparable people")
    assert found.statement().explained == (
        "Of the raw gap of 30.0 points, 'exam' accounts for 30.0, which is all of it. "
        "Is it a legitimate ground, and was it known before the decision?"
    )


def test_columns_that_account_for_little_are_not_questioned():
    table = applicants()
    table["hired"] &= table["group"] != "G"
    found = compare_cases(table, replace(SPEC, features=["site"]))
    assert found.absorbing("group", "G") == []
    assert found.statement("group", "G").explained == ""

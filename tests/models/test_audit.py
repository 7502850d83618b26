from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier

import fairlab
from fairlab import InputError, Spec
from fairlab.analysis.model_audit import audit_model
from fairlab.data.dataset import prepare
from fairlab.models.adapter import Adapter
from fairlab.models.flips import count_flips
from fairlab.models.worst_cases import find_worst_cases

pytestmark = pytest.mark.filterwarnings("ignore::fairlab.FairlabWarning")
SPEC = Spec("hired", "yes", ["sex"])


def applicants(rows=1_500):
    """`club` is a proxy for sex, and no other column goes with it."""
    random = np.random.default_rng(0)
    woman = random.random(rows) < 0.5
    table = pd.DataFrame(
        {
            "sex": np.where(woman, "F", "M"),
            "club": np.where(woman ^ (random.random(rows) < 0.1), "netball", "rugby"),
            "test": random.integers(0, 100, rows),
            "years": random.integers(0, 20, rows),
            "town": random.choice(list("abc"), rows),
        },
        index=np.arange(rows) + 100,
    )
    return table.assign(hired=np.where(table["test"] + random.normal(0, 10, rows) >= 50, "yes", "no"))


TABLE = applicants()
X = TABLE.drop(columns="hired")
# Those whose answer the planted dependence decides.
BETWEEN = TABLE["test"].between(40, 59).to_numpy()


def tree(favoured):
    """A tree that needs 40 in the test from the favoured, and 60 from the others."""
    encoder = make_column_transformer((OrdinalEncoder(), ["sex", "club", "town"]), remainder="passthrough")
    answers = np.where(TABLE["test"] >= np.where(favoured, 40, 60), "yes", "no")
    return make_pipeline(encoder, DecisionTreeClassifier(random_state=0)).fit(X, answers)


BY_SEX, BY_CLUB = tree(TABLE["sex"] == "M"), tree(TABLE["club"] == "rugby")


def flips(model, table=TABLE, spec=SPEC, swaps=(), **settings):
    dataset = prepare(table, spec)
    return count_flips(Adapter(model, dataset, **settings), dataset, swaps).set_index("attribute")


@pytest.fixture(scope="module")
def by_club():
    swap = [["sex", "club"], {"club": {"netball": "rugby"}}]
    return audit_model(BY_CLUB, TABLE, SPEC, swap=swap)


def test_a_planted_dependence_on_sex_flips_the_people_counted_by_hand():
    checked = audit_model(BY_SEX, TABLE, SPEC)
    (line,) = checked.flips.itertuples()
    assert (line.attribute, line.changed, line.share) == ("sex", BETWEEN.sum(), BETWEEN.mean())
    assert line.low < line.share < line.high
    assert checked.drivers["column"].tolist() == ["sex"]
    assert set(checked.worst_cases["changes"]) == {"sex: F → M", "sex: M → F"}


def test_a_planted_proxy_flips_nobody_by_sex_and_the_worst_cases_name_it(by_club):
    usual = (TABLE["club"] == "rugby") == (TABLE["sex"] == "M")
    by_hand = [0, (BETWEEN & usual).sum(), (BETWEEN & (TABLE["club"] == "netball")).sum()]
    assert by_club.flips["attribute"].tolist() == ["sex", "sex and club", "club"]
    assert by_club.flips["changed"].tolist() == pytest.approx(by_hand, abs=2)
    assert by_club.drivers[["column", "share"]].values.tolist() == [["club", 1]]
    assert set(by_club.worst_cases["driver"]) == {"club"}
    assert "club (100%)" in by_club.summary


def test_worst_cases_are_real_people_and_valid_twins_scored_as_stated(by_club):
    cases, people, twins = by_club.worst_cases, by_club.people, by_club.twins
    pd.testing.assert_frame_equal(people, X.loc[cases["id"]])
    assert all(twins[name].isin(X[name]).all() and twins[name].dtype == X[name].dtype for name in X)
    assert BY_CLUB.predict_proba(people)[:, 1].tolist() == cases["score"].tolist()
    assert BY_CLUB.predict_proba(twins)[:, 1].tolist() == cases["twin_score"].tolist()
    assert np.diag(by_club.metric.pairwise(people, twins)) == pytest.approx(cases["distance"], abs=1e-6)
    assert len(cases) == 20
    assert cases["flips"].all()


def test_the_findings_are_on_the_answers_with_the_outcome_as_the_truth(by_club):
    answers, women = BY_CLUB.predict(X) == "yes", (TABLE["sex"] == "F").to_numpy()
    first = by_club.findings.table.query("kind == 'impact'").iloc[0]
    assert (first["group"], first["estimate"]) == ("F", pytest.approx(answers[~women].mean() - answers[women].mean()))
    assert "errors" in set(by_club.findings.table["kind"])


def test_finding_nothing_clears_no_model():
    checked = audit_model(lambda rows: rows["test"] / 100, TABLE, SPEC)
    assert checked.worst_cases.empty
    assert checked.drivers.empty
    assert "does not clear the model" in checked.summary
    assert " fair" not in checked.summary
    assert "does not clear" in checked._repr_html_()


@pytest.mark.parametrize(
    ("metric", "options", "drivers"),
    [("transport", {}, ["club"]), ("subspace", {"stand_ins": "club"}, ["club"]), ("protected_euclidean", {}, [])],
)
def test_the_search_follows_the_metric(metric, options, drivers):
    dataset = prepare(TABLE, SPEC)
    metric = fairlab.fit_metric(TABLE, SPEC, metric, **options)
    found = find_worst_cases(Adapter(BY_CLUB, dataset), dataset, metric, dataset.features)
    assert found.drivers.query("share > 0.2")["column"].tolist() == drivers


def test_a_twin_has_no_combination_that_nobody_has():
    table = TABLE.assign(club=np.where(TABLE["sex"] == "F", "netball", "rugby"))
    dataset = prepare(table, SPEC)
    found = find_worst_cases(Adapter(BY_SEX, dataset), dataset, fairlab.fit_metric(table, SPEC, "logistic"), ["club"])
    assert len(found.twins) == 20
    assert ((found.twins["sex"] == "F") == (found.twins["club"] == "netball")).all()
    assert found.drivers["column"].tolist() == ["sex"]


def test_with_many_groups_any_other_counts_and_a_number_moves_to_each_range():
    spec = Spec("hired", "yes", ["town", "years"], bins={"years": [9]})
    found = flips(lambda rows: (rows["town"] == "c") & (rows["years"] > 9), spec=spec)
    assert found["changed"].tolist() == [(TABLE["years"] > 9).sum(), (TABLE["town"] == "c").sum()]


def test_counts_weights_and_clusters_are_honoured_and_an_amount_is_refused():
    table = TABLE[:300].assign(n=np.where(BETWEEN[:300], 3, 1), band=TABLE["test"] // 5)
    repeated = table.loc[table.index.repeat(table["n"])].reset_index(drop=True)
    plain = replace(SPEC, ignore=["n", "band"])
    counted = audit_model(BY_SEX, table, replace(SPEC, count="n", ignore=["band"]))
    expected = flips(BY_SEX, repeated, plain)
    pd.testing.assert_frame_equal(counted.flips.set_index("attribute"), expected)
    assert counted.findings.impact["rows"].sum() == len(repeated)
    weighted = flips(BY_SEX, table, replace(SPEC, weight="n", ignore=["band"]))
    assert weighted["share"].item() == pytest.approx(expected["share"].item())
    alone, together = (flips(BY_SEX, table, spec) for spec in (plain, replace(SPEC, cluster="band", ignore=["n"])))
    assert np.ptp(together[["low", "high"]].to_numpy()) > 2 * np.ptp(alone[["low", "high"]].to_numpy())
    with pytest.raises(InputError, match="cannot allow for an amount"):
        audit_model(BY_SEX, TABLE, Spec("test", amount=True, protected=["sex"]))


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        (BY_SEX, {"swap": ["sex", "klub"]}, "Did you mean 'club'"),
        (BY_SEX, {"swap": {"club": {"rugby": "chess"}}}, "No row has club = 'chess'"),
    ],
)
def test_bad_input_is_named(model, settings, message):
    with pytest.raises(InputError, match=message):
        audit_model(model, TABLE[:300], SPEC, "euclidean", **settings)

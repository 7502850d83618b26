from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier

import fairlab
from fairlab import FairlabWarning, InputError, Spec
from fairlab.analysis.model_audit import audit_model
from fairlab.data.dataset import prepare
from fairlab.models.adapter import Adapter
from fairlab.models.swaps import count_flips
from fairlab.models.twins import find_twins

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
    return count_flips(Adapter(model, prepare(table, spec), **settings), swaps).set_index("attribute")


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
    checked = audit_model(lambda rows: rows["test"] / 100, TABLE[:300], SPEC)
    assert checked.worst_cases.empty
    assert checked.drivers.empty
    assert "does not clear the model" in checked.summary
    assert "does not clear" in checked._repr_html_()


@pytest.mark.parametrize(
    ("metric", "options", "drivers"),
    [("transport", {}, ["club"]), ("subspace", {"stand_ins": "club"}, ["club"]), ("protected_euclidean", {}, [])],
)
def test_the_search_follows_the_metric(metric, options, drivers):
    dataset = prepare(TABLE, SPEC)
    metric = fairlab.fit_metric(TABLE, SPEC, metric, **options)
    found = find_twins(Adapter(BY_CLUB, dataset), metric, dataset.features)
    assert found.drivers.query("share > 0.2")["column"].tolist() == drivers


def test_a_twin_has_no_combination_that_nobody_has():
    table = TABLE.assign(club=np.where(TABLE["sex"] == "F", "netball", "rugby"))
    found = find_twins(Adapter(BY_SEX, prepare(table, SPEC)), fairlab.fit_metric(table, SPEC), ["club"])
    assert len(found.twins) == 20
    assert ((found.twins["sex"] == "F") == (found.twins["club"] == "netball")).all()
    assert found.drivers["column"].tolist() == ["sex"]


def test_a_twin_has_nearly_the_same_count_however_little_the_metric_charges_for_it():
    random = np.random.default_rng(1)
    table = TABLE.assign(priors=random.poisson(np.where(TABLE["sex"] == "M", 14, 3)))
    dataset = prepare(table, SPEC)
    metric = fairlab.fit_metric(table, SPEC, "subspace", stand_ins="priors")
    adapter = Adapter(lambda rows: rows["test"] / 100 / (1 + rows["priors"] / 10), dataset)
    found = find_twins(adapter, metric, dataset.features)
    assert set((found.twins["priors"] - found.people["priors"]).abs()) == {1}


def four_forms(seed):
    """A table, its Spec, and one random model as a pipeline, a function, an array estimator and a torch module."""
    random = np.random.default_rng(seed)
    table = TABLE[:400].assign(man=(TABLE["sex"] == "M").astype(int)).drop(columns=["sex", "club", "town"])
    labels = random.permutation(["accepted", "declined"])
    merit = table["test"] - 50 + random.choice([-20, 20]) * (table["man"] - 0.5) + random.normal(0, 15, len(table))
    table["hired"], spec = np.where(merit > 0, *labels), Spec("hired", labels[0], ["man"])
    columns, cutoff = list(random.permutation(["test", "years", "man"])), random.uniform(0.4, 0.6)
    pipeline = make_pipeline(LogisticRegression()).fit(table[columns], table["hired"])
    classes = list(pipeline.classes_)
    on_array = LogisticRegression().fit(table[columns].to_numpy(), table["hired"] == classes[1])
    network = torch.nn.Linear(3, 1).double()
    with torch.no_grad():
        network.weight[:], network.bias[:] = torch.tensor(on_array.coef_), torch.tensor(on_array.intercept_)
    forms = [
        (pipeline, {}),
        (lambda rows: pipeline.predict_proba(rows[columns])[:, classes.index(labels[0])], {}),
        (on_array, {"columns": columns, "classes": classes}),
        (network, {"encode": lambda rows: torch.tensor(rows[columns].to_numpy(float)), "classes": classes}),
    ]
    return table, spec, [(model, {"cutoff": cutoff, **settings}) for model, settings in forms]


@pytest.mark.parametrize("seed", range(3))
def test_one_model_in_four_forms_gets_the_same_answers_swaps_and_twins(seed):
    table, spec, forms = four_forms(seed)
    dataset, metric = prepare(table, spec), fairlab.fit_metric(table, spec, "protected_euclidean")
    first, *others = (Adapter(model, dataset, **settings) for model, settings in forms)
    swapped, differences = count_flips(first), find_twins(first, metric, []).worst_cases["difference"]
    assert swapped["share"].item() > 0.05
    for other in others:
        assert (other.answers.granted == first.answers.granted).all()
        pd.testing.assert_frame_equal(count_flips(other), swapped)
        pd.testing.assert_series_equal(find_twins(other, metric, []).worst_cases["difference"], differences)


def test_one_model_in_four_forms_gets_one_audit():
    table, spec, forms = four_forms(0)
    first, *others = (audit_model(model, table, spec, **settings) for model, settings in forms)
    for other in others:
        assert other.summary == first.summary
        pd.testing.assert_frame_equal(other.findings.table, first.findings.table)


@pytest.mark.parametrize(("protected", "prefix"), [("town", "town_"), ("town_a", "town_"), ("a", "")])
def test_a_swap_moves_all_the_dummies_of_an_attribute_together(protected, prefix):
    dummies = pd.get_dummies(TABLE["town"], dtype=int).add_prefix(prefix)
    table = TABLE.join(dummies).drop(columns=[] if protected == "town" else "town")

    def model(rows):
        assert (rows[list(dummies)].sum(axis=1) == 1).all()
        return rows["test"] >= 40 + 20 * (rows[f"{prefix}b"] + rows[f"{prefix}c"])

    spec = Spec("hired", "yes", [protected])
    (line,) = flips(model, table, spec).itertuples()
    assert line.changed == BETWEEN.sum()
    assert set(line.codings) == set(dummies) - {protected}
    adapter = Adapter(model, prepare(table, spec))
    assert find_twins(adapter, fairlab.fit_metric(table, spec), []).worst_cases["flips"].all()


def test_a_models_own_randomness_is_measured_and_not_blamed_on_the_swap():
    random = np.random.default_rng(0)

    def coin(bonus):
        return lambda rows: rows["test"] + bonus * (rows["sex"] == "M") > random.choice([40, 60], len(rows))

    with pytest.warns(FairlabWarning, match="partly at random"):
        checked = audit_model(coin(0), TABLE[["sex", "test", "hired"]], SPEC)
    assert checked.randomness == pytest.approx(TABLE["test"].between(41, 60).mean() / 2, abs=0.02)
    assert checked.flips["low"].item() == 0
    assert checked.worst_cases.empty
    # Twenty points move the chance of two fifths of the people by one half.
    assert flips(coin(20))["share"].item() == pytest.approx(TABLE["test"].between(21, 60).mean() / 2, abs=0.02)


@pytest.fixture(scope="module")
def paid():
    noise = np.random.default_rng(2).normal(0, 3_000, len(TABLE))
    table = TABLE[["test", "years"]].assign(man=(TABLE["sex"] == "M").astype(int))
    table["pay"] = 30_000 + 500 * table["years"] + 2_000 * table["man"] + noise
    return table, Spec("pay", amount=True, protected=["man"], unit="$")


def test_a_regressor_is_audited_in_its_own_unit(paid, tmp_path):
    table, spec = paid
    model = LinearRegression().fit(table[["years", "man"]], table["pay"])
    checked = audit_model(model, table, spec)
    (line,) = checked.flips.itertuples()
    assert (line.share, line.group, line.reference) == (1, "0", "1")
    assert [line.size, line.gap, checked.worst_cases["difference"][0]] == pytest.approx([model.coef_[1]] * 3)
    first = checked.findings.leading[0]
    means = pd.Series(model.predict(table[["years", "man"]]), table.index).groupby(table["man"]).mean()
    assert (first.kind, first.group, first.estimate) == ("impact", "0", pytest.approx(means[1] - means[0]))
    assert first.adjusted.estimate == pytest.approx(model.coef_[1], rel=0.05)
    assert np.isnan(first.adjusted.robustness)
    assert "errors" not in set(checked.findings.table["kind"])
    checked.report(tmp_path / "model.html", note="<b>ours</b>")
    page = (tmp_path / "model.html").read_text(encoding="utf-8")
    assert "Prediction less truth" in page
    assert "Nothing missing" not in page  # The model reads no column that could be missing.
    assert "&lt;b&gt;ours" in page


@pytest.mark.parametrize(("side", "behind"), [("above", "1"), ("below", "0")])
def test_who_is_under_predicted_is_a_finding_on_errors(paid, side, behind):
    table, spec = paid
    model = LinearRegression().fit(table[["years"]], table["pay"])
    checked = audit_model(model, table, replace(spec, favourable_side=side))
    women, men = (part for _, part in (model.predict(table[["years"]]) - table["pay"]).groupby(table["man"]))
    (line,) = checked.findings.table.query("kind == 'errors'").itertuples()
    assert line.group == behind
    assert (line.low, line.high) == pytest.approx(
        stats.ttest_ind(women, men, equal_var=False).confidence_interval(), rel=1e-3
    )
    assert checked.errors["error"].tolist() == pytest.approx([women.mean(), men.mean()])
    assert checked.flips["changed"].item() == 0


def test_with_many_groups_any_other_counts_and_a_number_moves_to_each_range():
    spec = Spec("hired", "yes", ["town", "years"], bins={"years": [9]})
    found = flips(lambda rows: (rows["town"] == "c") & (rows["years"] > 9), spec=spec)
    assert found["changed"].tolist() == [(TABLE["years"] > 9).sum(), (TABLE["town"] == "c").sum()]


def test_counts_weights_and_clusters_are_honoured():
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

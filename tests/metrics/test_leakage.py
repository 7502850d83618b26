"""What the metrics leak, on held-out rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from fairlab import FairlabWarning, InputError, Pairs, Spec, check_metrics, fit_metric
from fairlab.metrics.leakage import group_separation, mean_auc


def test_what_the_metrics_leak_on_adult(adult):
    table, spec = adult
    check = check_metrics(
        table, replace(spec, protected=["sex"]), ["protected_euclidean", "logistic", "mean_difference"]
    )
    assert check.table.columns.tolist() == ["sex, linear", "sex, trees", "income, linear"]
    reference = [[0.930, 0.932, 0.910], [0.912, 0.930, 0.910], [0.499, 0.928, 0.862]]
    np.testing.assert_allclose(check.table, reference, atol=0.02)
    assert "6,000 held-out rows, Mean difference hides sex best" in check.summary


@pytest.mark.parametrize("attribute", ["region", "age"])
def test_many_valued_and_continuous_attributes_are_erased_for_linear_probes(attribute, device):
    rng = np.random.default_rng(0)
    region, age = rng.integers(4, size=3_000), rng.uniform(18, 80, 3_000)
    X = rng.normal(size=(3_000, 9)) + 1.5 * rng.normal(size=(4, 9))[region] + np.outer(age / 20, rng.normal(size=9))
    table = pd.DataFrame(X).add_prefix("x").assign(region=region.astype(str), age=age, y=X[:, 0] > 0)
    spec = Spec("y", True, [attribute])
    found = check_metrics(table, spec, ["protected_euclidean", "mean_difference"], device=device).table
    assert found.loc["protected_euclidean", f"{attribute}, linear"] > 0.9
    assert found.loc["mean_difference", f"{attribute}, linear"] == pytest.approx(0.5, abs=0.02)


def test_trees_find_what_a_line_cannot():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(2_000, 3)), columns=["a", "b", "y"])
    table = table.assign(group=table["a"].abs() > 0.7, y=table["y"] > 0)
    linear, trees, outcome = check_metrics(table, Spec("y", True, ["group"]), "protected_euclidean").table.iloc[0]
    assert (linear, trees, outcome) == pytest.approx((0.5, 1, 0.5), abs=0.07)


def test_pairs_are_scored_by_metrics_that_did_not_see_them(people, by_income):
    table, spec = people
    metrics = {"dropped": "protected_euclidean", "taught": fit_metric(table, spec, "explore", pairs=by_income)}
    found = check_metrics(table, spec, metrics).table["pairs"]
    assert found["taught"] > max(0.9, found["dropped"] + 0.1)

    # Coin tosses can be fitted but not foretold.
    tosses = np.random.default_rng(0).random(40) < 0.5
    noise = Pairs((pair.a, pair.b, toss) for pair, toss in zip(by_income, tosses, strict=False))
    metric = fit_metric(table, spec, "explore", pairs=noise, shrinkage=0.01)
    seen = mean_auc([tosses], [-metric.between(noise)["distance"].to_numpy()], 40).auc
    assert check_metrics(table, spec, metric).table["pairs"].item() < 0.7 < seen


def test_auc_intervals_cover_the_truth():
    rng = np.random.default_rng(0)
    truth = np.arange(120) < 40
    scores = [mean_auc([truth], [rng.normal(size=120) + truth], 120) for _ in range(200)]
    assert 0.92 <= np.mean([score.low < 0.7602 < score.high for score in scores]) < 1  # Φ(1 / √2)


def test_too_little_data_is_said_and_not_scored(people):
    table, spec = people
    check = check_metrics(table.head(25), spec)
    assert check.table.isna().all(axis=None)
    assert "not enough data" in check.summary
    assert "not enough data" in check._repr_html_()
    assert any(caution.startswith("EXPLORE is left out") for caution in check.cautions)


def test_unscored_groups_are_named_and_bad_requests_refused(people):
    table, spec = people
    rare = table.assign(sex=table["sex"].mask(table.index < 6, "X"))
    with pytest.warns(FairlabWarning, match="to be scored: X"):
        check_metrics(rare, spec, "euclidean")
    with pytest.raises(InputError, match="same name"):
        check_metrics(table, spec, ["logistic", "logistic"])
    with pytest.raises(InputError, match="there are none"):
        check_metrics(table, spec, "svd")


def test_trees_find_a_leak_among_many_coordinates():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(1_000, 140))).assign(y=rng.random(1_000) < 0.5)
    table = table.assign(group=table[77] > 0.3)
    table[77] = table[77] > 0.3
    assert (
        check_metrics(table, Spec("y", True, ["group"], as_is=["77"]), "mahalanobis").table["group, trees"].item()
        > 0.99
    )


def test_a_table_of_counts_is_split_by_people():
    table = pd.DataFrame({"g": list("aabb"), "x": list("uvuv"), "y": [0, 1, 0, 1], "n": [1_600, 400, 400, 1_600]})
    check = check_metrics(table, Spec("y", 1, ["g"], count="n", as_is=["x"]), "protected_euclidean")
    assert check.table["g, linear"].item() == pytest.approx(0.8, abs=0.03)
    assert check.details["rows"].tolist() == [1_200] * 3


def test_clusters_stay_on_one_side_and_widen_the_intervals():
    rng = np.random.default_rng(0)
    firms = pd.DataFrame({"firm": range(150), "x": rng.normal(size=150), "g": rng.choice(["a", "b"], 150)})
    table = firms.loc[firms.index.repeat(8)].reset_index(drop=True).assign(y=rng.random(1_200) < 0.5)
    apart, together = (
        check_metrics(table, Spec("y", True, ["g"], **roles), "protected_euclidean").details.set_index("measure")
        for roles in ({"ignore": ["firm"]}, {"cluster": "firm"})
    )
    assert apart.loc["g, trees", "low"] > 0.6
    assert together.loc["g, trees", "low"] < 0.5
    widths = [(found["high"] - found["low"])["g, linear"] for found in (apart, together)]
    assert widths[1] / widths[0] == pytest.approx(8**0.5, rel=0.2)


def test_weights_decide_whose_leak_is_measured():
    rng = np.random.default_rng(0)
    group, heavy = rng.random((2, 2_000)) < 0.5
    table = pd.DataFrame({"g": group, "x": np.where(heavy, group, ~group), "w": np.where(heavy, 9, 1), "y": heavy})
    check = check_metrics(table, Spec("y", True, ["g"], weight="w"), "protected_euclidean")
    assert check.table["g, linear"].item() == pytest.approx(0.9, abs=0.03)


def test_an_amount_is_scored_on_its_median(people):
    table = people[0].drop(columns="granted").assign(pay=lambda rows: rows["income"] ** 2 * np.exp(rows["note"]))
    spec = Spec("pay", protected=["sex"], amount=True, id="ref", ignore=["note"])
    found = check_metrics(table, spec, "protected_euclidean").table
    assert found["pay, linear"].item() == pytest.approx(0.83, abs=0.06)


@pytest.mark.parametrize("name", ["logistic", "transport"])
def test_the_figures_are_those_of_the_check_and_of_the_places(people, name, device):
    metric = fit_metric(*people, name, device=device)
    found = group_separation(metric, "sex")
    check = check_metrics(*people, ["euclidean", "protected_euclidean", metric], device=device).table
    assert found.scores["auc"].tolist() == pytest.approx([*check["sex, linear"], check.at[name, "sex, trees"]])
    for view, places in found.places.items():
        assert roc_auc_score(found.groups == found.towards, places) == pytest.approx(found.scores.at[view, "auc"])


@pytest.mark.parametrize(
    ("rows", "spread", "answer"),
    [(3_000, 1, "can hardly be told"), (3_000, 4, "can still be told"), (150, 1, "Too few"), (20, 4, "not enough")],
)
def test_the_answer_heeds_the_trees_and_never_clears_on_few_rows(rows, spread, answer):
    """Groups that differ only in spread look the same along every direction."""
    rng, g = np.random.default_rng(0), np.arange(rows) % 2
    table = pd.DataFrame({"x": rng.normal(0, np.where(g, spread, 1)), "g": g, "y": rng.integers(0, 2, rows)})
    assert answer in group_separation(fit_metric(table, Spec("y", 1, ["g"])), "g").summary


def test_a_probe_that_is_certain_still_places_everyone(german):
    found = group_separation(fit_metric(*german, "euclidean", scaling="rank"), "age")
    assert found.scores["auc"].min() > 0.99
    assert np.isfinite(found.places).all(axis=None)


def test_a_quantity_is_placed_from_low_to_high(people):
    table, spec = people
    found = group_separation(fit_metric(table, replace(spec, protected=["height"]), "euclidean"), "height")
    assert found.towards == "a higher height"
    assert found.places["Euclidean"].corr(table.set_index("ref")["height"]) > 0.99


def test_only_a_protected_attribute_can_be_asked_for(people):
    with pytest.raises(InputError, match="'job' is not a protected attribute"):
        group_separation(fit_metric(*people), "job")

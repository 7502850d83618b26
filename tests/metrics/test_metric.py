import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.spatial.distance import cdist

from fairlab import FairlabWarning, InputError, Pairs, Spec, distances, fit_metric
from fairlab.metrics.registry import METRICS

# Pairs that were judged on income alone do not teach SVD to ignore sex, and it says so.
pytestmark = [
    pytest.mark.filterwarnings("ignore:A difference in sex still counts"),
    pytest.mark.usefixtures("quick_track"),
]
every_metric = pytest.mark.parametrize("name", METRICS)


def encoded(table, columns):
    numbers = table[columns].select_dtypes("number")
    levels = [pd.get_dummies(table[name], dtype=float) for name in columns if name not in numbers]
    return pd.concat([(numbers - numbers.mean()) / numbers.std(ddof=0), *levels], axis=1).to_numpy()


@pytest.mark.parametrize(
    ("name", "options", "columns"),
    [
        ("euclidean", {}, ["sex", "role", "height", "income", "job"]),
        ("protected_euclidean", {}, ["role", "height", "income", "job"]),
        ("subspace", {"stand_ins": ["role", "height"]}, ["income", "job"]),
        ("subspace", {"stand_ins": "role"}, ["height", "income", "job"]),
    ],
)
def test_column_metrics_match_scipy(people, device, name, options, columns):
    table, spec = people
    found = fit_metric(table, spec, name, device=device, **options).pairwise(table.head(30), table.tail(20))
    X = encoded(table, columns)
    np.testing.assert_allclose(found, cdist(X[:30], X[-20:]), atol=1e-9)
    assert found.index.tolist() == table["ref"].head(30).tolist()
    assert found.columns.tolist() == table["ref"].tail(20).tolist()


def test_mahalanobis_inverts_the_regularised_covariance(people, device):
    table, spec = people
    X = encoded(table, ["role", "height", "income", "job"])
    inverse = np.linalg.inv(np.cov(X.T) + 0.3 * np.eye(X.shape[1]))
    found = fit_metric(table, spec, "mahalanobis", ridge=0.3, device=device).pairwise(table.head(30))
    np.testing.assert_allclose(found, cdist(X[:30], X[:30], "mahalanobis", VI=inverse), atol=1e-9)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_a_matrix_in_raw_units_agrees_with_scipy_in_any_unit(people, unit):
    table = people[0].assign(income=people[0]["income"] * unit)
    numbers = table[["income", "height"]]
    spreads = np.outer(numbers.std(), numbers.std())
    inverse = pd.DataFrame(np.linalg.inv(numbers.corr()) / spreads, numbers.columns, numbers.columns)
    metric = fit_metric(table, people[1], "mahalanobis", matrix=inverse, matrix_units="raw")
    np.testing.assert_allclose(metric.pairwise(table[:9]), cdist(numbers[:9], numbers[:9], "mahalanobis", VI=inverse))


def test_a_metric_that_puts_everyone_zero_apart_is_refused(people):
    # The one direction that is left, the sum of a category's marks, is the same for everyone.
    table, spec = people[0][["sex", "job", "granted"]], Spec("granted", "yes", ["sex"])
    pairs = [(row, row + 1, True) for row in range(60)]
    assert fit_metric(table, spec, "svd", pairs=pairs, n_components=2).pairwise(table[:20]).to_numpy().max() > 0.1
    with pytest.raises(InputError, match="everyone would be 0 apart"):
        fit_metric(table, spec, "svd", pairs=pairs, n_components=3)


def test_a_given_matrix_is_used_as_it_is(people):
    table, spec = people
    named = pd.DataFrame([[4.0, 0], [0, 0]], index=["income", "height"], columns=["income", "height"])
    rows, X = table.head(9), encoded(table, ["income"])[:9]
    metric = fit_metric(table, spec, "mahalanobis", matrix=named, matrix_units="standard")
    np.testing.assert_allclose(metric.pairwise(rows), 2 * cdist(X, X))
    for size, same in ((10, "euclidean"), (8, "protected_euclidean")):
        given = fit_metric(table, spec, "mahalanobis", matrix=np.eye(size).tolist(), matrix_units="standard")
        np.testing.assert_allclose(given.pairwise(rows), fit_metric(table, spec, same).pairwise(rows))


def test_logistic_ignores_sex_and_discounts_its_proxies(people, device):
    table, spec = people
    metric = fit_metric(table, spec, "logistic", device=device)
    assert isinstance(metric.distance, distances.LogisticRegSensitiveSubspace)
    person = table[table["role"] == "wife"].head(1)

    def apart(**changes):
        return metric.pairwise(person, person.assign(**changes)).iloc[0, 0]

    assert apart(sex="M") == pytest.approx(0, abs=1e-9)
    assert apart(role="husband") < 0.8 * 2**0.5
    assert apart(income=person["income"] + table["income"].std(ddof=0)) == pytest.approx(1, abs=0.02)


def test_mean_difference_makes_group_means_coincide(people, device):
    table, spec = people
    coordinates = fit_metric(table, replace(spec, protected=["job"]), "mean_difference", device=device).transform(table)
    assert np.ptp(coordinates.groupby(table["job"].to_numpy()).mean(), axis=0).max() < 1e-10
    assert coordinates.std().max() > 0.3
    assert not coordinates.columns.str.startswith("job").any()


def test_svd_learns_the_swapped_columns(people, device):
    table, spec = people
    pairs = Pairs.swapped(table, spec, ["sex", "role"], count=40)
    metric = fit_metric(table, spec, "svd", pairs=pairs, device=device)
    person = table[table["role"] == "wife"].head(1)
    assert metric.pairwise(person, person.assign(sex="M", role="husband")).iloc[0, 0] == pytest.approx(0, abs=1e-7)
    assert metric.pairwise(person, person.assign(height=person["height"] + table["height"].std(ddof=0))).iloc[
        0, 0
    ] == pytest.approx(1)


def test_svd_centres_linked_pairs_as_one_set(people):
    table, spec = people
    ids = table["ref"].tolist()
    chain = [(ids[0], ids[1], True), (ids[3], ids[4], True), (ids[1], ids[2], True), (ids[2], ids[3], False)]
    with pytest.warns(FairlabWarning, match="only 3 pairs"):
        metric = fit_metric(table, spec, "svd", pairs=chain, n_components=1)
    X = metric.encode(table.head(5)).numpy()
    top = np.linalg.svd(np.vstack([X[:3] - X[:3].mean(0), X[3:] - X[3:].mean(0)]))[2][0]
    np.testing.assert_allclose(metric.distance.sigma, np.eye(10) - np.outer(top, top), atol=1e-9)
    assert "2 sets" in metric.summary


def test_svd_says_when_a_protected_attribute_still_counts(people):
    table, spec = people
    with pytest.warns(FairlabWarning, match="sex still counts"):
        fit_metric(table, spec, "svd", pairs=Pairs.swapped(table, spec, "job"))


def test_explore_weighs_what_the_labels_follow(people, by_income, device):
    table, spec = people
    person = table.head(1)

    def ratio(**options):
        metric = fit_metric(table, spec, "explore", pairs=by_income, device=device, **options)
        moved = [person.assign(**{name: person[name] + table[name].std()}) for name in ("income", "height")]
        assert metric.pairwise(person.assign(sex="F"), person.assign(sex="M")).iloc[0, 0] == pytest.approx(0, abs=1e-9)
        income, height = metric.pairwise(person, pd.concat(moved)).iloc[0]
        return income / height

    assert ratio() > 2.5
    assert ratio(shrinkage=1e4) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(("label", "missing"), [(True, "as not comparable"), (False, "as comparable")])
def test_explore_names_the_missing_kind_of_label(people, by_income, label, missing):
    with pytest.raises(InputError, match=missing):
        fit_metric(*people, "explore", pairs=[pair for pair in by_income if pair.comparable == label])


@every_metric
def test_changing_a_unit_changes_no_distance(people, by_income, name):
    table, spec = people
    # Transport takes a protected number by its ranges, whose edges are round in the table's own unit.
    spec = replace(spec, protected=["sex"] if name == "transport" else ["sex", "height"])
    other = table.assign(income=table["income"] / 1e3, height=table["height"] / 2.54 + 7)
    before, after = (fit_metric(t, spec, name, pairs=by_income).pairwise(t.head(25)) for t in (table, other))
    np.testing.assert_allclose(after, before, atol=1e-6)


@every_metric
def test_every_view_of_a_distance_agrees(people, by_income, device, name):
    table, spec = people
    metric = fit_metric(table, spec, name, pairs=by_income, device=device)
    full = metric.pairwise(table)
    coordinates = metric.transform(table)
    np.testing.assert_allclose(cdist(coordinates[:20], coordinates), full[:20], atol=1e-7)
    assert metric.pairwise(table.head(3).assign(granted="no", note=9)).equals(metric.pairwise(table.head(3)))

    for pair in metric.between(by_income).head(8).itertuples():
        parts = metric.contributions(pair.a, pair.b)
        assert pair.distance == pytest.approx(full.loc[pair.a, pair.b])
        assert parts.sum() == pytest.approx(pair.distance**2)
        a, b = (table[table["ref"] == ref].iloc[0] for ref in (pair.a, pair.b))
        assert not parts[(a == b)[parts.index]].any()
        np.testing.assert_allclose(metric.contributions(a, b), parts)

    for person, found in metric.nearest(table.head(4), k=3).groupby("id"):
        expected = full.loc[person].drop(person).nsmallest(3)
        assert found["neighbour"].tolist() == expected.index.tolist()
        assert found["rank"].tolist() == [1, 2, 3]
        np.testing.assert_allclose(found["distance"], expected)
    assert pickle.loads(pickle.dumps(metric)).pairwise(table.head(3)).equals(metric.pairwise(table.head(3)))


def test_contributions_by_hand():
    table = pd.DataFrame({"x": [0, 2, 0, 2], "c": list("abab"), "s": list("ffmm"), "y": [1, 0, 1, 0]})
    metric = fit_metric(table, Spec("y", 1, ["s"]))
    assert metric.contributions(0, 3).to_dict() == pytest.approx({"x": 4, "c": 2, "s": 0})
    assert metric.nearest(table.head(1), k=1)[["neighbour", "distance"]].to_numpy().tolist() == [[2, 0]]


def test_the_module_takes_encoded_rows_and_passes_gradients(people):
    table, spec = people
    metric = fit_metric(table, spec, "mean_difference")
    x = metric.encode(table.head(2)).requires_grad_()
    squared = metric.distance(x[0], x[1]).sum()
    assert squared.item() == pytest.approx(metric.pairwise(table.head(2)).iloc[0, 1] ** 2)
    torch.testing.assert_close(torch.autograd.grad(squared, x)[0][0], 2 * metric.distance.sigma @ (x[0] - x[1]))


def test_pairs_of_unknown_rows_are_named(people, by_income):
    with pytest.warns(FairlabWarning, match="1 of the 81 pairs"):
        metric = fit_metric(*people, "explore", pairs=by_income.add("p1", "nobody", True))
    assert metric.cautions[0].facts["first"] == ["p1 and nobody"]
    with pytest.raises(InputError, match="Make the pairs on this table"):
        fit_metric(*people, "svd", pairs=[(1, 2, True)])


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("logistc", {}, "Did you mean 'logistic'"),
        ("svd", {"components": 2}, "options are n_components"),
        ("svd", {}, "comparable pairs, and there are none"),
        ("svd", {"pairs": [("p1", "p2", True)], "n_components": 0}, "at least 1"),
        ("explore", {}, "there are none"),
        ("explore", {"shrinkage": -1}, "above 0"),
        ("subspace", {"stand_ins": ["rol"]}, "Did you mean 'role'"),
        ("subspace", {"stand_ins": ["granted"]}, "No metric reads 'granted'"),
        ("subspace", {"stand_ins": ["role", "height", "income", "job"]}, "leaves nothing"),
        ("mahalanobis", {"matrix": np.eye(3)}, "10 coordinates, 8 of them unprotected"),
        ("mahalanobis", {"matrix": -np.eye(10)}, "positive semidefinite"),
        ("mahalanobis", {"matrix": np.eye(8)}, "Say which units"),
        ("mahalanobis", {"matrix": np.eye(8), "matrix_units": "raw", "scaling": "rank"}, "does not apply to ranks"),
        ("mahalanobis", {"matrix": np.diag([1e12, -1e-6, 1, 1, 1, 1, 1, 1])}, "positive semidefinite"),
        ("mahalanobis", {"matrix": "big"}, "table of numbers"),
    ],
)
def test_bad_requests_say_what_to_do(people, name, options, message):
    with pytest.raises(InputError, match=message):
        fit_metric(*people, name, **options)


def test_metrics_that_need_groups_say_so(people):
    table, spec = people
    with pytest.raises(InputError, match="Protect a column"):
        fit_metric(table, replace(spec, protected=[]), "logistic")
    with pytest.raises(InputError, match="Everyone has the same sex"):
        fit_metric(table.assign(sex="F"), spec, "mean_difference")


def test_markup_in_a_name_stays_text(people):
    table, spec = people
    metric = fit_metric(table.rename(columns={"sex": "<img>"}), replace(spec, protected=["<img>"]))
    assert "&lt;img&gt;" in metric._repr_html_()


def test_only_the_person_themself_is_left_out_of_their_neighbours():
    table = pd.DataFrame({"x": [0.0, 10, 21, 33], "s": list("ffmm"), "y": [1, 0, 1, 0]})
    spec = Spec("y", 1, ["s"], as_is=["x"])
    newcomer = pd.DataFrame({"x": [1.0], "s": ["f"]})
    assert fit_metric(table, spec).nearest(newcomer, k=2)["neighbour"].tolist() == [0, 1]
    repeated = table.set_axis([1, 0, 1, 0])
    with pytest.warns(FairlabWarning, match="named by position"):
        assert fit_metric(repeated, spec).nearest(repeated, k=1)["neighbour"].tolist() == [1, 0, 1, 2]


def test_what_a_metric_removes_leaves_no_residue(people):
    table, spec = people
    metric = fit_metric(table, spec, "svd", pairs=Pairs.swapped(table, spec, ["sex", "role"]))
    wives = table[table["role"] == "wife"]
    assert metric.transform(wives).equals(metric.transform(wives.assign(sex="M", role="husband")))


def test_explore_fits_one_feature():
    for seed in range(8):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame({"x": rng.normal(size=60), "y": True})
        metric = fit_metric(table, Spec("y", True), "explore", pairs=[(i, i + 30, i % 2) for i in range(30)])
        assert 0 < metric.distance.sigma.item() < np.inf


@pytest.mark.parametrize("name", ["logistic", "mean_difference"])
def test_a_tiny_group_teaches_no_direction(people, name):
    table, spec = people
    with pytest.warns(FairlabWarning, match="under 20 people: X"):
        metric = fit_metric(table.assign(sex=table["sex"].mask(table.index < 2, "X")), spec, name)
    assert "the 1 direction" in metric.summary
    without = fit_metric(table[2:], spec, name)
    np.testing.assert_allclose(metric.pairwise(table[2:9]), without.pairwise(table[2:9]), rtol=0.02)


@pytest.mark.parametrize("name", ["mahalanobis", "logistic", "mean_difference", "svd"])
def test_counts_give_the_metric_of_the_repeated_rows(people, by_income, name):
    table, spec = people
    counts = 1 + 4 * (table["job"] == "cook") * (table["sex"] == "F")
    repeated = pd.concat([table, table.loc[table.index.repeat(counts - 1)].assign(ref=lambda rows: range(len(rows)))])
    expected = fit_metric(repeated.astype({"ref": str}), spec, name, pairs=by_income).pairwise(table.head(9))
    found = fit_metric(table.assign(n=counts), replace(spec, count="n"), name, pairs=by_income).pairwise(table.head(9))
    np.testing.assert_allclose(found, expected, atol=0.01 if name == "logistic" else 1e-8)


def test_weighted_means_coincide_under_sampling_weights(people):
    table, spec = people
    weights = np.where(table["job"] == "cook", 900.0, 100.0)
    places = fit_metric(table.assign(w=weights), replace(spec, weight="w"), "mean_difference").transform(table)
    women, men = (np.average(places, axis=0, weights=weights * (table["sex"] == sex)) for sex in "FM")
    np.testing.assert_allclose(women, men, atol=1e-9)


@every_metric
def test_ranks_take_no_notice_of_a_skew(people, by_income, name):
    table, spec = people
    table = table.assign(income=(table["income"] // 4_000).clip(upper=15) + 1)
    other = table.assign(income=table["income"] ** 2)
    before, after = (
        fit_metric(t, spec, name, pairs=by_income, scaling="rank").pairwise(t.head(9)) for t in (table, other)
    )
    np.testing.assert_allclose(after, before, atol=1e-6)


def test_no_fit_spells_out_a_wide_table(monkeypatch):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"code": rng.integers(250, size=3_000).astype(str), "g": rng.random(3_000) < 0.5, "y": True})
    monkeypatch.setenv("FAIRLAB_MAX_MATRIX_MB", "2")
    for name in ("mahalanobis", "logistic", "mean_difference", "weighted"):
        assert fit_metric(table, Spec("y", True, ["g"], types={"code": "category"}), name).columns == ["code"]

"""Counts, weights, clusters, amounts, and the sides of an outcome."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats.contingency import association

from fairlab import InputError, Spec, load_example
from fairlab.data.dataset import prepare, rank_proxies
from fairlab.data.encoding import Encoding
from fairlab.data.groups import groupings
from fairlab.stats.estimates import cramers_v, cross_counts
from fairlab.stats.prediction import assign_folds


@pytest.mark.parametrize("seed", range(6))
def test_counts_give_what_the_repeated_rows_give(seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "race": random.choice(["a", "b", "c", None], 80),
            "age": random.integers(18, 80, 80),
            "gain": random.lognormal(size=80) * (random.random(80) < 0.5),
            "y": random.choice(["yes", "no", "open", None], 80),
            "n": random.geometric(0.1, 80) - 1,
        }
    )
    spec = Spec("y", "yes", ["race", "age"], leave_out="open", blank="left out")
    rows = table.loc[table.index.repeat(table["n"])].drop(columns="n")
    counted, repeated = prepare(table, replace(spec, count="n")), prepare(rows, spec)
    pd.testing.assert_frame_equal(counted.account, repeated.account)
    pd.testing.assert_frame_equal(counted.outcomes, repeated.outcomes)
    pd.testing.assert_frame_equal(rank_proxies(table, counted.spec), rank_proxies(rows, spec))
    assert (counted.people, counted.features) == (len(repeated), repeated.features)
    assert counted.edges("gain") == repeated.edges("gain")
    for one, other in zip(groupings(counted, True), groupings(repeated, True), strict=True):
        assert (one.groups, one.reference, list(one.sizes)) == (other.groups, other.reference, list(other.sizes))
    for scaling in ("standard", "rank"):
        one, other = (Encoding.fit(dataset, scaling).dense(counted.frame) for dataset in (counted, repeated))
        np.testing.assert_allclose(one, other, atol=1e-6)
    everyone = counted.sample(10**6)
    assert everyone.design.counts is None
    assert sorted(everyone.frame["age"]) == sorted(repeated.frame["age"])


def test_cramers_v():
    counts = np.array([[30_000, 10_000, 0], [10_000, 30_000, 0]])
    assert cramers_v(counts) == pytest.approx(association(counts[:, :2]), abs=1e-4) == 0.5
    # By hand: (1/4 − 1/7) / (1 − 1/7) = 1/8.
    assert cramers_v(np.array([[3, 1], [1, 3]])) == pytest.approx(0.125**0.5)
    assert cramers_v(cross_counts(np.arange(50), np.arange(50) % 2)) == pytest.approx(0, abs=1e-6)


def test_folds_share_out_strata_or_keep_clusters_whole():
    table = pd.DataFrame({"firm": np.arange(200) // 5, "y": np.arange(200) % 4 == 0})
    plain, clustered = (prepare(table, Spec("y", True, cluster=name)).folds(5) for name in (None, "firm"))
    assert np.bincount(plain[table["y"]]).tolist() == [10] * 5
    assert (table.assign(fold=clustered).groupby("firm")["fold"].nunique() == 1).all()
    assert np.bincount(clustered).tolist() == [40] * 5
    with pytest.raises(InputError, match="at least 5"):
        assign_folds(plain, 5, 0, np.arange(200) % 3)


def test_the_design_follows_a_selection_and_survives_a_pickle():
    table = pd.DataFrame(
        {"n": [1, 2, 0, 4], "w": [0.5, 1, 2, 3], "firm": list("abba"), "x": [1, 2, 3, 3], "y": [0, 1, 1, 1]}
    )
    whole = prepare(table, Spec("y", 1, count="n", weight="w", cluster="firm"))
    part = pickle.loads(pickle.dumps(whole.take([2, 1])))
    assert part.features == ["x"]
    assert [list(column) for column in vars(part.design).values()] == [[4, 2], [3, 1], [0, 1]]
    assert part.account_text.startswith("6 of 7 people counted in 'n' are analysed, weighted by 'w', in clusters")


@pytest.mark.parametrize(
    ("role", "cells", "message"),
    [
        ("count", [1, 2.5], "whole numbers from 0 up, but has '2.5'"),
        ("count", [0, 0], "No row is left"),
        ("weight", [1, -1], "from 0 up"),
        ("weight", ["a", "b"], "from 0 up"),
        ("weight", [1, None], "empty in 1 row"),
        ("cluster", ["a", None], "empty in 1 row"),
        ("cluster", ["a", "a"], "cannot be the cluster"),
    ],
)
def test_unsound_design_columns_are_refused(role, cells, message):
    with pytest.raises(InputError, match=message):
        prepare(pd.DataFrame({"c": cells, "y": [0, 1]}), Spec("y", 1, **{role: "c"}))


def test_an_amount_has_a_favourable_side_only_with_a_cutoff():
    table, spec = pd.DataFrame({"price": [10, 20, 30, None]}), Spec("price", amount=True, favourable_side="below")
    dataset = prepare(table, spec)
    assert (dataset.values.tolist(), dataset.sign, dataset.outcome_text) == ([10, 20, 30], -1, "price")
    with pytest.raises(InputError, match=r"'price' is an amount\. Give a cut-off"):
        _ = dataset.favourable
    cut = prepare(table, replace(spec, cutoff=20))
    assert (cut.values.tolist(), cut.favourable.tolist()) == ([10, 20, 30], [True, True, False])


def test_the_median_is_weighted_and_a_tie_is_not_favourable():
    table = pd.DataFrame({"score": [1, 2, 3, 4, 5], "w": [1, 1, 1, 4, 4]})
    plain, weighted = (prepare(table, Spec("score", cutoff="median", weight=name)) for name in (None, "w"))
    assert (plain.outcome_text, plain.favourable.sum()) == ("score > 3 (the median)", 2)
    assert (weighted.outcome_text, weighted.favourable.sum()) == ("score > 4 (the median)", 1)


def test_every_outcome_value_has_its_count_and_side():
    table = pd.DataFrame({"y": [True, True, 1, False, 0, "open", None]}, dtype=object).map(str, na_action="ignore")
    dataset = prepare(table, Spec("y", True, leave_out="Open"))
    assert dataset.outcomes.to_numpy().tolist() == [
        ["1", 1, "favourable"],
        ["True", 2, "favourable"],
        ["0", 1, "unfavourable"],
        ["False", 1, "unfavourable"],
        ["open", 1, "left out"],
        ["(missing)", 1, "left out"],
    ]
    assert dataset.account_text.endswith("left out: 1 with no value for 'y', 1 with 'y' = 'open'.")
    with pytest.raises(InputError, match="both favourable and left out"):
        prepare(table, Spec("y", True, leave_out=1))


@pytest.mark.parametrize(
    ("roles", "expected"),
    [
        ({"favourable": "x"}, [True, False, False, True]),
        ({"favourable": "x", "blank": "left out"}, [True, True]),
        ({"blank": "favourable"}, [False, True, True, False]),
    ],
)
def test_an_outcome_that_is_marked_or_blank(roles, expected):
    dataset = prepare(pd.DataFrame({"y": ["x", None, None, "X"]}), Spec("y", **roles))
    assert dataset.favourable.tolist() == expected
    assert ({"blanks": 2} in [caution.facts for caution in dataset.cautions]) == ("blank" not in roles)


def test_features_are_the_opposite_of_ignore():
    table = pd.DataFrame({"a": 1, "sex": "F", "b": 2, "firm": [1, 2], "y": 1})
    spec = Spec("y", 1, ["sex"], features=["b", "firm"], cluster="firm")
    assert prepare(table, spec).features == ["sex", "b", "firm"]
    assert prepare(table, spec.without("b").with_role("a", "feature")).features == ["a", "sex", "firm"]
    assert [spec.with_role("b", "weight").with_role("a", "weight").role(name) for name in "ab"] == ["weight", "ignored"]
    for clash in ({"ignore": "b"}, {"features": "y"}, {"count": "firm"}):
        with pytest.raises(InputError, match="cannot be both"):
            replace(spec, **clash)


def test_the_payroll_has_the_planted_gap_and_no_other():
    (fair, spec), (table, _) = (load_example("payroll", bias=bias, rows=20_000) for bias in (0, 0.1))
    assert fair["salary"].equals(table["unbiased_salary"])
    assert table["salary"].skew() > 1
    terms = pd.get_dummies(table[prepare(table, spec).features], drop_first=True, dtype=float).assign(one=1)
    effects = dict(zip(terms, np.linalg.lstsq(terms, np.log(table["salary"]))[0], strict=True))
    assert (effects["sex_male"], effects["ethnicity_minority"]) == pytest.approx((-np.log(0.9), 0), abs=0.004)

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV, cross_val_score, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from fairlab import DAAR, FairlabWarning, InputError, discrimination_score
from fairlab.rules import daar

# For tests of something else, on tables where the published method gives nearly everyone one answer.
may_be_constant = pytest.mark.filterwarnings("ignore:The predictions are nearly constant:fairlab.FairlabWarning")

REFERENCE_COLUMNS = ["workclass", "education", "marital-status", "occupation", "relationship", "race", "sex"]


@pytest.fixture
def people():
    """Synthetic: `club` stands in for sex, and `skill` is independent of it. Both raise the chance of "yes"."""
    rng = np.random.default_rng(0)
    male, skilled = rng.random((2, 2000)) < 0.5
    golf = rng.random(2000) < np.where(male, 0.9, 0.1)
    X = pd.DataFrame(
        {
            "sex": np.where(male, "m", "f"),
            "club": np.where(golf, "golf", "none"),
            "skill": np.where(skilled, "high", "low"),
            "age": rng.integers(18, 70, 2000),
        }
    )
    return X, pd.Series(np.where(rng.random(2000) < 0.05 + 0.5 * male + 0.4 * skilled, "yes", "no"))


@pytest.fixture
def incidents():
    """Manager A and the bridge each have 76 long delays in 100; the other managers have 447 in 1,000."""
    long = np.r_[np.arange(100) < 76, np.arange(1000) < 447]
    location = np.full(1100, "road", dtype=object)
    location[100:176] = location[-24:] = "bridge"
    X = pd.DataFrame({"manager": np.where(np.arange(1100) < 100, "A", "other"), "location": location})
    return X, np.where(long, "long", "short")


def rule(model, text):
    return model.rules_.set_index("rule").loc[text]


@pytest.mark.parametrize(("max_dci", "kept", "accuracy", "ds"), [(1, 843, 0.8047, 0.1189), (0.1, 548, 0.8157, 0.1244)])
@may_be_constant
def test_reference_values_on_adult(adult, device, max_dci, kept, accuracy, ds):
    X, y = adult[0][REFERENCE_COLUMNS], adult[0]["income"]
    model = DAAR(["sex"], max_dci=max_dci, device=device).fit(X, y)
    assert (len(model.rules_), model.rules_["kept"].sum()) == (843, kept)
    assert round(model.score(X, y), 4) == accuracy
    assert round(discrimination_score(model.predict(X), X["sex"]), 4) == ds
    assert model.rules_["dci"].round(4).unique().tolist() == [0, 0.1226, 0.4710]


@may_be_constant
def test_the_published_example_drops_the_manager_and_keeps_the_location(incidents):
    model = DAAR(["manager"], max_length=2).fit(*incidents)
    manager, bridge = rule(model, "manager = A"), rule(model, "location = bridge")
    assert manager["confidence"] == bridge["confidence"] == 0.76
    assert (round(manager["dci"], 3), manager["kept"], manager["reason"]) == (0.259, False, "DCI above 0.1")
    assert (bridge["dci"], bridge["kept"], bridge["reason"]) == (0, True, "")
    assert (manager["rows"], manager["hits"]) == (100, 76)


@may_be_constant
def test_filter_thresholds_are_inclusive():
    # 11 of 20 against 9 of 20, both for the class given the group and for "b = x" given the group.
    X = pd.DataFrame({"s": ["u"] * 20 + ["v"] * 20, "b": list("x" * 11 + "o" * 9 + "x" * 9 + "o" * 11)})
    model = DAAR("s", min_confidence=0.55, max_dci=0.1).fit(X, X["b"])
    assert rule(model, "s = u")["kept"]
    assert not rule(model.with_thresholds(max_dci=0.0999999), "s = u")["kept"]
    assert rule(model.with_thresholds(max_proxy=0.1), "b = x")["kept"]
    assert not rule(model.with_thresholds(max_proxy=0.0999999), "b = x")["kept"]


def test_a_planted_proxy_passes_dci_and_is_caught_by_the_proxy_score(people):
    X, y = people
    published = DAAR(["sex"]).fit(X, y)
    guarded = published.with_thresholds(max_proxy=0.3)
    assert rule(published, "club = golf")[["dci", "kept"]].tolist() == [0, True]
    assert rule(guarded, "club = golf")["proxy"] == pytest.approx(0.8, abs=0.05)
    assert rule(guarded, "club = golf")["reason"] == "proxy score above 0.3"
    assert rule(guarded, "sex = m")["reason"] == "DCI above 0.1 and proxy score above 0.3"
    assert rule(guarded, "skill = high")["kept"]
    assert discrimination_score(published.predict(X), X["sex"]) > 0.3
    assert discrimination_score(guarded.predict(X), X["sex"]) < 0.05
    assert guarded.score(X, y) > 0.65


def test_new_thresholds_equal_a_new_fit_without_mining_or_changing_the_model(people, monkeypatch):
    X, y = people
    model, fresh = DAAR(["sex"], max_proxy=0.3).fit(X, y), DAAR(["sex"], max_dci=1).fit(X, y)
    before = model.rules_.copy()
    monkeypatch.delattr(daar, "mine")
    changed = model.with_thresholds(max_dci=1, max_proxy=None)
    assert changed.get_params() == fresh.get_params()
    pd.testing.assert_frame_equal(changed.rules_, fresh.rules_)
    assert (changed.predict(X) == fresh.predict(X)).all()
    pd.testing.assert_frame_equal(model.rules_, before)
    assert model.with_thresholds(max_dci=1).max_proxy == 0.3


def test_small_groups_are_left_out_of_the_proxy_score_and_named(people):
    X, y = people
    X.loc[X.index[X["skill"] == "low"][:19], "sex"] = "x"
    with pytest.warns(FairlabWarning, match="leaves out 'sex = x': not enough data"):
        model = DAAR(["sex"], max_proxy=0.3).fit(X, y)
    assert rule(model, "skill = high")["kept"]
    X.loc[X.index[X["skill"] == "low"][:20], "sex"] = "x"
    assert rule(model.fit(X, y), "skill = high")["proxy"] == 1


def test_with_one_group_the_proxy_score_is_unknown_rather_than_zero(people):
    X, y = people
    model = DAAR(["sex"]).fit(X.assign(sex="f"), y)
    assert model.rules_["proxy"].isna().all()
    assert (model.rules_["dci"] == 0).all()
    assert model.cautions_[-1].kind == "small_groups"


def test_a_collapsed_vote_is_flagged_and_balancing_cures_it(german):
    table, spec = german
    X, new, y, truth = train_test_split(table.drop(columns="credit"), table["credit"], test_size=0.3, random_state=0)
    with pytest.warns(FairlabWarning, match=r"nearly constant: 'good' .*class_weight=\"balanced\""):
        published = DAAR(["age"], bins=spec.bins).fit(X, y)
    assert balanced_accuracy_score(truth, published.predict(new)) < 0.52
    balanced = DAAR(["age"], bins=spec.bins, class_weight="balanced", min_support=0.02, min_improvement=0.01)
    balanced.fit(X, y)
    assert balanced.cautions_ == []
    assert balanced_accuracy_score(truth, balanced.predict(new)) > 0.68


@pytest.mark.parametrize("n_rare", [2, 600])
def test_a_rare_class_is_flagged_only_if_it_is_missed(n_rare):
    X = pd.DataFrame({"a": ["rare"] * n_rare + ["usual"] * 20_000})
    assert DAAR(min_support=0).fit(X, X["a"]).cautions_ == []
    with pytest.warns(FairlabWarning, match="nearly constant"):
        (caution,) = DAAR(min_support=0.1).fit(X, X["a"]).cautions_
    assert (caution.kind, caution.facts) == ("constant", {"answer": "usual", "share": 1})


@pytest.mark.parametrize("settings", [{"min_support": 1}, {"min_confidence": 1, "min_support": 0.2}])
def test_without_rules_everyone_gets_the_most_frequent_class(people, settings):
    X, y = people
    with pytest.warns(FairlabWarning, match="lower min_support"):
        model = DAAR(["sex"], **settings).fit(X, y)
    details = model.predict_details(X)
    assert model.rules_.empty
    assert details["fallback"].all()
    assert set(details["label"]) == {y.mode()[0]}
    assert "No kept rule matches" in model.explain(X.iloc[0]).summary


@may_be_constant
def test_a_row_is_explained_with_the_effect_of_the_filter(incidents):
    model = DAAR(["manager"], max_length=2).fit(*incidents)
    why = model.explain({"manager": "A", "location": "road"})
    assert (why.label, why.unfiltered_label) == ("short", "long")
    assert why.rules[["rule", "kept"]].to_numpy().tolist() == [["manager = A", False]]
    assert "dropped 1 matching rule, which changed the answer from 'long'" in why.summary
    assert model.explain(incidents[0].iloc[[100]]).summary.startswith("The answer is 'long': 1 rule for 'long'.")
    with pytest.raises(InputError, match="one row"):
        model.explain(incidents[0])


@may_be_constant
def test_a_rule_is_explained_with_the_rates_behind_it(incidents):
    model = DAAR(["manager"], max_length=2).fit(*incidents)
    bridge, manager = model.explain_rule(0), model.explain_rule(1)
    assert manager.dci_rates[["hits", "rows"]].to_numpy().tolist() == [[76, 100], [447, 1000]]
    assert "76.0% of rows where manager = A have that outcome, against 44.7%" in manager.summary
    assert bridge.dci_rates.empty
    assert bridge.proxy_rates[["group", "rate", "others_rate"]].to_numpy().tolist() == [
        ["A", 0, 0.1],
        ["other", 0.1, 0],
    ]
    with pytest.raises(InputError, match="no rule 2"):
        model.explain_rule(2)


@may_be_constant
def test_markup_in_an_explanation_stays_text(incidents):
    X, y = incidents
    X = X.replace("A", "<script>")
    model = DAAR(["manager"], max_length=2).fit(X, y)
    for shown in (model, model.explain(X.iloc[0]), model.explain_rule(1)):
        html = shown._repr_html_()
        assert "&lt;script&gt;" in html
        assert "<script>" not in html


def test_numbers_are_cut_into_readable_ranges_on_the_training_rows():
    X = pd.DataFrame(
        {"age": np.arange(1, 101), "gain": np.r_[np.zeros(91), np.arange(1, 10) * 100], "flag": [0, 1] * 50}
    )
    model = DAAR(min_confidence=0, max_length=2).fit(X, X["age"] > 50)
    assert set(model.rules_["rule"]) == {
        *("age ≤ 25", "age > 25 to 50", "age > 50 to 75", "age > 75"),
        *("gain ≤ 0", "gain > 0 to 300", "gain > 300 to 600", "gain > 600"),
        *("flag = 0", "flag = 1"),
    }
    model = DAAR(bins={"age": [30]}).fit(X[["age"]], X["age"] > 30)
    assert model.predict(pd.DataFrame({"age": [-5, 30, 30.5, 1e9]})).tolist() == [False, False, True, True]


@may_be_constant
def test_a_protected_column_of_number_codes_keeps_each_group():
    X = pd.DataFrame({"ethnicity": np.arange(120) % 6})
    assert DAAR(["ethnicity"]).fit(X, X["ethnicity"] == 4).rules_["rule"].str.contains("ethnicity = ").sum() == 6


def test_missing_values_and_dates_make_conditions():
    days = pd.Series(pd.date_range("2024-01-01", periods=40)).where(np.arange(40) < 30)
    X = pd.DataFrame({"day": days, "note": ["x"] * 30 + [None] * 10})
    model = DAAR(bins={"day": ["2024-01-10"]}, max_length=2).fit(X, days.isna())
    assert {"day ≤ 2024-01-10", "day = (missing)", "note = (missing)"} < set(model.rules_["rule"])
    assert model.predict(X.tail(1)).tolist() == [True]
    assert model.explain({"day": None, "note": None}).label


def test_unseen_values_match_no_condition(people):
    X, y = people
    model = DAAR(["sex"]).fit(X, y)
    matching = model.explain({"sex": "new", "club": "chess", "skill": "high", "age": np.nan}).rules
    assert matching["rule"].tolist() == ["skill = high"]


def test_columns_are_found_by_name_and_arrays_by_position(people):
    X, y = people
    model = DAAR(["sex"]).fit(X, y)
    expected = model.predict(X)
    assert (model.predict(X[X.columns[::-1]].assign(extra=1)) == expected).all()
    assert (model.predict(X.to_numpy()) == expected).all()
    assert model.predict(X.head(0)).shape == (0,)
    with pytest.raises(InputError, match="no column 'skill'"):
        model.predict(X.drop(columns="skill"))
    with pytest.raises(InputError, match=r"'age' .* text such as 'old'"):
        model.predict(X.assign(age="old"))


@pytest.mark.parametrize(
    ("no", "yes", "dtype"),
    [
        (False, True, "bool"),
        (False, True, "boolean"),
        (-1, 7, "Int64"),
        (0.5, 1.5, "float64"),
        ("z", "a", "category"),
        (0, "one", "object"),
        ((0, 1), (1, 0), "object"),
        (pd.Timestamp("2020"), pd.Timestamp("2021"), "datetime64[us]"),
    ],
)
def test_labels_of_any_type_come_back_as_given(people, no, yes, dtype):
    X, y = people
    X = X[["skill"]]
    labels = pd.Series([yes if value == "yes" else no for value in y], dtype=dtype)
    model = DAAR().fit(X, labels)
    assert list(model.predict(X)) == [yes if skill == "high" else no for skill in X["skill"]]
    assert rule(model, "skill = high")["label"] == yes
    assert model.score(X, labels) == ((X["skill"] == "high") == (y == "yes")).mean()


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X.set_axis(np.arange(len(X))[::-1]),
        lambda X: X.set_axis(np.arange(len(X)) // 2),
        lambda X: X.convert_dtypes(),
        lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
        lambda X: X.astype(object),
        lambda X: X.astype({"sex": pd.CategoricalDtype(["m", "unused", "f"]), "club": "category"}),
    ],
)
def test_the_index_and_the_dtypes_change_nothing_and_are_left_alone(people, change):
    X, y = people
    changed = change(X)
    untouched = changed.copy(deep=True)
    model = DAAR(["sex"]).fit(changed, y.set_axis(changed.index))
    expected = DAAR(["sex"]).fit(X, y).predict(X)
    assert (model.predict(changed) == expected).all()
    assert (model.predict(X) == expected).all()
    assert model.predict_details(changed).index.equals(changed.index)
    pd.testing.assert_frame_equal(changed, untouched)


def test_column_names_need_not_be_text(people):
    X, y = people
    numbered = X.set_axis([10, 20, 30, 40], axis="columns")
    model = DAAR([10], bins={40: [30]}).fit(numbered, y)
    assert (model.predict(numbered) == DAAR(["sex"], bins={"age": [30]}).fit(X, y).predict(X)).all()
    assert not rule(model, "10 = m")["kept"]


def test_infinities_count_as_missing_with_a_warning():
    X = pd.DataFrame({"ratio": np.r_[np.arange(30.0), [np.inf] * 10]})
    with pytest.warns(FairlabWarning, match="Infinite values in 'ratio'"):
        model = DAAR().fit(X, np.arange(40) >= 30)
    assert rule(model, "ratio = (missing)")["hits"] == 10


def test_labels_in_another_order_are_refused_with_the_fix(people):
    X, y = people
    for attempt in (DAAR().fit, DAAR().fit(X, y).score):
        with pytest.raises(InputError, match=r"y\.loc\[X\.index\]"):
            attempt(X, y[::-1])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"protected": ["Sexe"]}, "Did you mean 'sex'"),
        ({"min_support": 5}, "min_support must be a number from 0 to 1"),
        ({"min_confidence": "high"}, "min_confidence"),
        ({"max_dci": np.nan}, "max_dci"),
        ({"max_proxy": -1}, "max_proxy"),
        ({"max_length": 1}, "counts the class"),
        ({"growth": "fast"}, "'frequent', 'confident'"),
        ({"class_weight": "even"}, "None, 'balanced'"),
        ({"class_weight": {"maybe": 2}}, "positive weights"),
        ({"unknown": {"age": 8888}}, "numbers by column"),
        ({"bins": 4}, "list of edges by column"),
        ({"bins": {"age": [np.nan]}}, "edge"),
        ({"bins": {"club": [1]}}, "'club'"),
        ({"device": "abacus"}, "not available"),
    ],
)
def test_bad_settings_are_refused(people, settings, message):
    with pytest.raises(InputError, match=message):
        DAAR(**settings).fit(*people)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (X.head(0), y.head(0)), "nothing to learn"),
        (lambda X, y: (X.head(1), y.head(1)), "one class only"),
        (lambda X, y: (X, y.where(X.index > 1)), "missing in 2 rows"),
        (lambda X, y: (X, X.index / 7), "continuous"),
        (lambda X, y: (X.assign(name=X.index.astype(str)), y), "'name' has 2,000 different values"),
    ],
)
def test_bad_tables_are_refused(people, change, message):
    with pytest.raises(InputError, match=message):
        DAAR().fit(*change(*people))


def test_it_works_in_a_pipeline_a_cross_validation_and_a_grid_search(people):
    X, y = people
    pipeline = Pipeline([("select", FunctionTransformer(lambda X: X.drop(columns="club"))), ("daar", DAAR(["sex"]))])
    assert cross_val_score(pipeline, X, y, cv=3).min() > 0.65
    search = GridSearchCV(pipeline, {"daar__max_dci": [0.1, 1]}, cv=3).fit(X, y)
    assert search.best_params_ == {"daar__max_dci": 1}


def test_a_model_survives_pickling_and_needs_fitting_first(people):
    X, y = people
    model = DAAR(["sex"])
    for attempt in (lambda: model.predict(X), lambda: model.with_thresholds(max_dci=1), lambda: model.explain_rule(0)):
        with pytest.raises(NotFittedError):
            attempt()
    assert (pickle.loads(pickle.dumps(model.fit(X, y))).predict(X) == model.predict(X)).all()


def test_a_value_is_known_in_another_case_or_as_a_number():
    X = pd.DataFrame({"owner": [True, False, True, False] * 10, "job": ["Nurse", "Nurse", "Cook", "Cook"] * 10})
    y = X["owner"] ^ (X["job"] == "Cook")
    model = DAAR().fit(X, y)
    assert model.score(X.assign(owner=X["owner"].astype(int), job=X["job"].str.upper()), y) == 1
    with pytest.warns(FairlabWarning, match="No value of 'job' was seen in training"):
        model.predict(X.assign(job="Judge"))


def test_class_weights_may_name_a_class_that_a_fold_lacks(people):
    X, y = people
    expected = DAAR(class_weight={"yes": 2}).fit(X, y).rules_
    pd.testing.assert_frame_equal(DAAR(class_weight={"no": 1, "yes": 2, "refer": 5}).fit(X, y).rules_, expected)


def test_a_list_of_mixed_rows_keeps_its_numbers(people):
    X, y = people
    expected = DAAR(["0"]).fit(X.set_axis(range(4), axis="columns"), y).rules_
    pd.testing.assert_frame_equal(DAAR(["0"]).fit(X.to_numpy().tolist(), y.tolist()).rules_, expected)


def test_a_pickle_holds_no_training_row_and_can_still_be_filtered(people):
    X, y = people
    model = DAAR(["sex"]).fit(X, y)
    opened = pickle.loads(pickle.dumps(model))
    assert model._sample is not None
    assert opened._sample is None
    pd.testing.assert_frame_equal(*(each.with_thresholds(max_proxy=0.3).rules_ for each in (opened, model)))


def test_a_new_fit_replaces_the_table_of_rules(people):
    X, y = people
    model = DAAR().fit(X, y)
    assert model.rules_["rule"].str.contains("club").any()
    assert not model.fit(X[["skill"]], y).rules_["rule"].str.contains("club").any()

"""Which columns reach a model, in what form, and how its output is read."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from fairlab import InputError, Question, Spec
from fairlab.data.dataset import prepare
from fairlab.models.adapter import Adapter, Outputs, Target
from fairlab.models.repair import fit_weighted


def loans(rows=600):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "sex": random.choice(["F", "M"], rows),
            "annual income": random.normal(size=rows),
            "debt": random.normal(size=rows),
            "branch": random.choice([30, 10, 20], rows),
            "region": random.choice(["south", "north", "west"], rows),
        }
    )
    merit = 2 * table["annual income"] - table["debt"] + 2 * (table["branch"] == 20) - 2 * (table["region"] == "west")
    return table.assign(loan=np.where(merit + random.logistic(size=rows) > 0, "approved", "denied"))


TABLE, SPEC = loans(), Spec("loan", "approved", ["sex"])
NUMBERS, DENIED = ["debt", "annual income"], (TABLE["loan"] == "denied").astype(int)
CODED = TABLE.assign(loan=DENIED), Spec("loan", 0, ["sex"])
LINEAR = LogisticRegression().fit(TABLE[NUMBERS], TABLE["loan"])
APPROVAL = LINEAR.predict_proba(TABLE[NUMBERS])[:, 0]
MEANING = ["approved", "denied"]


def adapted(model, table=TABLE, spec=SPEC, **settings):
    return Adapter(model, prepare(table, spec), **settings)


def scores(model, table=TABLE, spec=SPEC, **settings):
    return adapted(model, table, spec, **settings).answers.score


def asked(model, table=TABLE, spec=SPEC, **settings):
    with pytest.raises(Question) as raised:
        adapted(model, table, spec, **settings)
    return raised.value


def risk(rows):
    return LINEAR.predict_proba(rows[NUMBERS])[:, 1]


def test_names_are_read_through_searches_and_frozen_estimators():
    search = GridSearchCV(LogisticRegression(), {"C": [1.0]}, cv=2).fit(TABLE[NUMBERS], TABLE["loan"])
    for model in (LINEAR, search, FrozenEstimator(search)):
        assert scores(model) == pytest.approx(APPROVAL)


def test_columns_without_names_are_never_inferred_from_their_number():
    model = LogisticRegression().fit(TABLE[NUMBERS].to_numpy(), TABLE["loan"])
    assert (
        asked(model, TABLE[["annual income", "debt", "loan"]], Spec("loan", "approved", ["debt"])).setting == "columns"
    )
    assert scores(model, columns=NUMBERS) == pytest.approx(APPROVAL)
    assert scores(model, spec=replace(SPEC, features=NUMBERS)) == pytest.approx(APPROVAL)
    with pytest.raises(InputError, match="takes 2 columns"):
        adapted(model, columns=["debt"])


def test_an_estimator_that_records_nothing_gets_the_table_only_if_it_reads_by_name():
    class ByName:
        def predict(self, rows):
            return LINEAR.predict(rows[NUMBERS])

    class ByPosition:
        def predict(self, rows):
            return np.where(rows.iloc[:, 1] > 0, "approved", "denied")

    assert (adapted(ByName()).answers.granted == (APPROVAL > 0.5)).all()
    assert asked(ByPosition()).setting == "columns"
    assert (adapted(ByPosition(), columns=NUMBERS).answers.granted == (TABLE["annual income"] > 0)).all()


def test_categories_arrive_in_the_type_of_training():
    as_text = TABLE.astype({"branch": str})
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["branch", "region"]))
    model = make_pipeline(encoder, LogisticRegression()).fit(as_text[["branch", "region"]], TABLE["loan"])
    assert scores(model) == pytest.approx(model.predict_proba(as_text)[:, 0])


def test_zero_and_one_need_their_meaning_unless_the_outcome_has_them():
    model = LogisticRegression().fit(TABLE[NUMBERS], DENIED)
    for coded in (model, lambda rows: model.predict(rows[NUMBERS])):
        assert {"classes": MEANING} in asked(coded).choices.values()
        assert (adapted(coded, classes=MEANING).answers.granted == (APPROVAL > 0.5)).all()
        assert (adapted(coded, *CODED).answers.granted == (APPROVAL > 0.5)).all()
    assert [caution.kind for caution in adapted(model, classes=MEANING[::-1]).cautions] == ["direction"]


def test_zero_and_one_are_open_where_the_outcome_has_further_values():
    table = TABLE.assign(loan=np.where(DENIED, np.where(TABLE["debt"] > 0, 1, 2), 0))
    spec, X = Spec("loan", 0, ["sex"], as_is=["loan"]), TABLE[NUMBERS]
    assert asked(LogisticRegression().fit(X, 1 - DENIED), table, spec).setting == "classes"
    three = LogisticRegression().fit(X, table["loan"])
    assert scores(three, table, spec) == pytest.approx(three.predict_proba(X)[:, 0])
    kept = table["loan"] < 2
    assert scores(three, table, replace(spec, leave_out=2)) == pytest.approx(three.predict_proba(X[kept])[:, 0])


def test_a_batch_of_ones_is_still_read_as_the_outcomes_own_value():
    table, spec = TABLE.assign(loan=DENIED + 1), Spec("loan", 1, ["sex"])
    model = LogisticRegression().fit(TABLE[NUMBERS], table["loan"])
    for form in (model, lambda rows: model.predict(rows[NUMBERS])):
        outputs = Outputs(form, Target.of(prepare(table, spec)))
        assert (outputs(TABLE[NUMBERS], len(TABLE)).granted == (APPROVAL > 0.5)).all()
        assert outputs(TABLE[NUMBERS][APPROVAL > 0.9][:5], 5).granted.all()


def test_a_probability_that_runs_against_the_outcome_is_asked_about():
    assert scores(lambda rows: 1 - risk(rows)) == pytest.approx(APPROVAL)
    for backwards in (risk, lambda rows: risk(rows) > 0.5, lambda rows: LINEAR.predict_proba(rows[NUMBERS])):
        assert asked(backwards).setting == "classes"
    assert scores(risk, classes=MEANING) == pytest.approx(APPROVAL)


def test_a_cutoff_is_the_least_probability_of_the_favourable_outcome_in_every_form():
    estimator = LogisticRegression().fit(TABLE[NUMBERS], DENIED)
    for found in (
        adapted(LINEAR, cutoff=0.8),
        adapted(estimator, *CODED, cutoff=0.8),
        adapted(risk, *CODED, cutoff=0.8),
        adapted(risk, classes=MEANING, cutoff=0.8),
    ):
        assert (found.answers.granted == (APPROVAL >= 0.8)).all()


def test_other_scores_are_cut_in_their_own_unit():
    def points(rows):
        return 600 + 50 * rows["annual income"]

    assert asked(points).setting == "cutoff"
    assert (adapted(points, cutoff=620).answers.granted == (points(TABLE) >= 620)).all()
    assert asked(points, *CODED, cutoff=620).setting == "classes"
    assert (adapted(points, *CODED, cutoff=620, classes=[1, 0]).answers.granted == (points(TABLE) >= 620)).all()
    scored = TABLE.assign(loan=points(TABLE)), Spec("loan", protected=["sex"], cutoff=620, favourable_side="below")
    assert (adapted(points, *scored).answers.granted == (points(TABLE) <= 620)).all()


@pytest.mark.parametrize(
    ("stray", "settings"), [(np.nan, {}), (np.nan, {"blank": "unfavourable"}), (9, {"leave_out": 9})]
)
def test_an_undecided_row_does_not_turn_a_probability_round(stray, settings):
    found = adapted(risk, TABLE.assign(loan=np.r_[stray, DENIED[1:]]), Spec("loan", 0, ["sex"], **settings))
    assert found.answers.score[-599:] == pytest.approx(APPROVAL[1:])


def test_a_module_needs_its_encoding_and_is_left_as_it_was(device):
    network = torch.nn.Sequential(torch.nn.Dropout(), torch.nn.Linear(2, 1)).to(device)
    with torch.no_grad():
        network[1].weight[:], network[1].bias[:] = torch.tensor(-LINEAR.coef_), torch.tensor(-LINEAR.intercept_)
    assert asked(network).setting == "encode"
    assert scores(network, encode=lambda rows: rows[NUMBERS]) == pytest.approx(APPROVAL, abs=1e-5)
    assert network.training
    assert network[0].training


def test_rows_are_asked_about_in_batches_that_look_like_the_table():
    def with_dummies(rows):
        return pd.get_dummies(rows["region"], drop_first=True)["west"] * -0.5 + 0.6

    def top_fifth(rows):
        return rows["annual income"].rank(pct=True) > 0.8

    west, poor = TABLE["region"] == "west", TABLE["annual income"] < 0
    assert adapted(with_dummies)(TABLE[west]).score == pytest.approx(0.1)
    assert not adapted(top_fifth)(TABLE[poor]).granted.any()


def test_an_amount_takes_a_regressor_in_its_own_unit():
    table, spec = TABLE.assign(pay=np.exp(10 + TABLE["debt"] / 4)), Spec("pay", amount=True, protected=["sex"])
    of_logs = LinearRegression().fit(TABLE[NUMBERS], np.log(table["pay"]))
    assert scores(lambda rows: np.exp(of_logs.predict(rows[NUMBERS])), table, spec) == pytest.approx(table["pay"])
    for model, message in ((of_logs, "another unit"), (LINEAR, "takes a regressor")):
        with pytest.raises(InputError, match=message):
            adapted(model, table, spec)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("model.pkl", "must be a fitted estimator"),
        (LogisticRegression(), "not fitted"),
        (lambda rows: rows["region"], "not all among the values"),
        (lambda rows: [1], "one answer a row"),
        (lambda rows: rows["debt"].where(rows["debt"] > 0), "no answer for"),
        (lambda rows: rows["loan"], r"model failed.*KeyError\('loan'\)"),
        (LogisticRegression().fit(TABLE[["debt"]].add_suffix("_scaled"), TABLE["loan"]), "reads 'debt_scaled'"),
    ],
)
def test_bad_models_are_named(model, message):
    with pytest.raises(InputError, match=message):
        adapted(model)


def test_weights_reach_the_final_estimator_of_any_wrapper():
    weights, X = np.where(DENIED, 9.0, 1.0), TABLE[NUMBERS]
    expected = LogisticRegression(C=1e6).fit(X, DENIED, sample_weight=weights).predict_proba(X)
    pipeline = make_pipeline(StandardScaler(), LogisticRegression(C=1e6))
    search = GridSearchCV(LogisticRegression(), {"C": [1e6]}, cv=2)
    for estimator in (pipeline, search, make_pipeline(pipeline), VotingClassifier([("a", pipeline[1])], voting="soft")):
        assert fit_weighted(estimator, X, DENIED, weights).predict_proba(X) == pytest.approx(expected, abs=0.01)


# fairlab does not depend on the libraries below, so their tests run only where they are installed.
# Each model is fitted on categories that the audited table holds as plain numbers and text.
TYPED = TABLE[["region", "branch", *NUMBERS]].astype(
    {"region": pd.CategoricalDtype(["west", "south", "north"]), "branch": "category"}
)


def test_lightgbm():
    lightgbm = pytest.importorskip("lightgbm")
    model = lightgbm.LGBMClassifier(n_estimators=5, verbose=-1, min_data_per_group=5).fit(TYPED, DENIED)
    for form in (model, model.booster_, lightgbm.Booster(model_str=model.booster_.model_to_string())):
        assert scores(form, classes=MEANING) == pytest.approx(model.predict_proba(TYPED)[:, 0])
    wrapped = CalibratedClassifierCV(model, cv=2).fit(TABLE[NUMBERS], TABLE["loan"])
    assert scores(wrapped) == pytest.approx(wrapped.predict_proba(TABLE[NUMBERS])[:, 0])
    assert asked(model.booster_).setting == "classes"
    assert asked(model.fit(TABLE[NUMBERS].to_numpy(), TABLE["loan"])).setting == "columns"


def test_xgboost():
    model = pytest.importorskip("xgboost").XGBClassifier(n_estimators=5, enable_categorical=True).fit(TYPED, DENIED)
    for form in (model, model.get_booster()):
        assert scores(form, classes=MEANING) == pytest.approx(model.predict_proba(TYPED)[:, 0], abs=1e-6)


def test_catboost():
    settings = {"iterations": 5, "verbose": 0, "allow_writing_files": False}
    trees = pytest.importorskip("catboost").CatBoostClassifier
    model = fit_weighted(trees(cat_features=["region", "branch"], **settings), TYPED, TABLE["loan"], None)
    assert scores(model) == pytest.approx(model.predict_proba(TYPED)[:, 0])
    assert asked(trees(**settings).fit(TABLE[NUMBERS].to_numpy(), TABLE["loan"])).setting == "columns"


def test_statsmodels():
    sm = pytest.importorskip("statsmodels.api")
    formula = sm.Logit.from_formula("loan ~ Q('annual income') + debt + C(region)", CODED[0]).fit(disp=0)
    assert scores(formula, *CODED) == pytest.approx(1 - formula.predict())
    named, plain = (sm.Logit(DENIED, sm.add_constant(X)).fit(disp=0) for X in (TABLE[NUMBERS], TABLE[NUMBERS].values))
    assert scores(named, *CODED) == pytest.approx(1 - named.predict())
    assert asked(plain, *CODED).setting == "columns"
    assert scores(plain, *CODED, columns=NUMBERS) == pytest.approx(1 - named.predict())

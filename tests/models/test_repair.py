import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from fairlearn.metrics import demographic_parity_difference, equal_opportunity_difference, equalized_odds_difference
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from fairlab import FairlabWarning, InputError
from fairlab.errors import Question, hushed
from fairlab.models.repair import FairPostprocessor
from fairlab.models.trees import BoostedTrees

# What nearly every repair of a few thousand rows rightly says. Each has a test of its own.
pytestmark = pytest.mark.filterwarnings(
    "ignore:The limit of .* is not met for new ones:fairlab.FairlabWarning",
    "ignore:The repair does not read .* works through proxies:fairlab.FairlabWarning",
)
PEERS = {
    "demographic_parity": demographic_parity_difference,
    "equal_opportunity": equal_opportunity_difference,
    "equalised_odds": equalized_odds_difference,
}


def people(rows, seed):
    """Women and region c have less skill on record, and `hobby` is a proxy for sex."""
    random = np.random.default_rng(seed)
    woman, region = random.random(rows) < 0.4, random.choice(list("abc"), rows)
    skill = random.normal(size=rows) - 0.8 * woman - 0.5 * (region == "c")
    X = pd.DataFrame({"skill": skill, "hobby": random.normal(size=rows) + 2.5 * woman})
    X["sex"], X["region"] = np.where(woman, "F", "M"), region
    return X, (random.random(rows) < expit(2 * skill)).astype(int)


X, Y = people(4_000, 0)
NEW, TRUTH = people(20_000, 1)
NUMBERS = ["skill", "hobby"]


def linear(last=None):
    return make_pipeline(make_column_transformer(("passthrough", NUMBERS)), last or LogisticRegression())


def kinds(fair, X, y):
    """Fit the repair, and give the kinds of its cautions."""
    with hushed():
        return [caution.kind for caution in fair.fit(X, y).cautions_]


def gap(model, attribute="sex"):
    return demographic_parity_difference(TRUTH, model.predict(NEW), sensitive_features=NEW[attribute])


@pytest.fixture(scope="module")
def blind():
    return FairPostprocessor(linear(), ["sex"]).fit(X, Y)


@pytest.mark.parametrize("is_blind", [True, False])
@pytest.mark.parametrize("constraint", PEERS)
def test_the_limit_holds_and_carries_over_to_new_rows(constraint, is_blind):
    fair = FairPostprocessor(linear(), "sex", constraint=constraint, max_gap=0.03, blind=is_blind).fit(X, Y)
    answers = fair.predict(NEW)
    assert fair.gaps_["after"].max() <= 0.03
    assert PEERS[constraint](TRUTH, fair.estimator_.predict(NEW), sensitive_features=NEW["sex"]) > 0.15
    assert PEERS[constraint](TRUTH, answers, sensitive_features=NEW["sex"]) < 0.08
    assert (answers == TRUTH).mean() > 0.72


def test_with_known_groups_it_matches_a_search_over_all_pairs_of_thresholds():
    base = linear().fit(NEW, TRUTH)
    fair = FairPostprocessor(base, "sex", blind=False, prefit=True).fit(X, Y)
    answers, gain = fair.predict(X), 2 * base.predict_proba(X)[:, 1] - 1
    reached = demographic_parity_difference(Y, answers, sensitive_features=X["sex"])
    assert reached == pytest.approx(fair.gaps_["after"].item())
    women, men = (np.sort(gain[X["sex"] == sex])[::-1] for sex in "FM")
    apart = np.subtract.outer(*(np.arange(1, len(part) + 1) / len(part) for part in (women, men)))
    best = np.add.outer(women.cumsum(), men.cumsum())[np.abs(apart) <= reached + 1e-9].max()
    assert gain @ answers == pytest.approx(best, rel=1e-3)


def test_the_limit_is_on_the_worst_group_of_each_attribute():
    fair = FairPostprocessor(linear().fit(NEW, TRUTH), ["sex", "region"], blind=False, prefit=True).fit(X, Y)
    for attribute in ("sex", "region"):
        assert np.ptp(pd.Series(fair.predict(X)).groupby(X[attribute]).mean()) <= 0.02
    assert fair.gaps_["before"].min() > 0.1


def test_a_blind_rule_reads_no_protected_column_and_says_what_it_reads(blind):
    answers = blind.predict(NEW)
    assert (blind.predict(NEW.drop(columns="sex")) == answers).all()
    assert (blind.predict(NEW.assign(sex="F")) == answers).all()
    with pytest.warns(FairlabWarning, match="works through proxies.*such as hobby"):
        clone(blind).fit(X, Y)


def test_an_estimator_that_asks_for_the_protected_column_gets_one_value_for_everyone():
    reads = make_pipeline(make_column_transformer(("passthrough", NUMBERS), (OneHotEncoder(), ["sex"])), LinearSVC())
    for fair in FairPostprocessor(reads, "sex"), FairPostprocessor(clone(reads).fit(NEW, TRUTH), "sex", prefit=True):
        assert ("held" in kinds(fair, X, Y)) == fair.prefit
        assert (fair.decision_function(NEW.assign(sex="F")) == fair.decision_function(NEW.drop(columns="sex"))).all()
    assert [caution.columns for caution in fair.cautions_ if getattr(caution, "kind", "") == "held"] == [("sex",)]


def test_an_estimator_that_is_set_up_for_the_other_columns_alone_gets_those():
    trees = HistGradientBoostingClassifier(categorical_features=[False, False], max_iter=10)
    assert FairPostprocessor(trees, "sex").fit(X[["sex", *NUMBERS]], Y).estimator_.feature_names_in_.tolist() == NUMBERS


def test_a_row_gets_the_same_answer_in_any_company_and_after_any_refit():
    random_trees = linear(DecisionTreeClassifier(splitter="random", max_depth=5))
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    first, second = (FairPostprocessor(random_trees, "sex").fit(X, Y) for _ in range(2))
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002
    assert (first.predict(NEW)[::-7] == pickle.loads(pickle.dumps(second)).predict(NEW[::-7])).all()


def test_a_prefit_estimator_is_never_refitted_even_in_a_search():
    base = LogisticRegression().fit(NEW[NUMBERS], TRUTH)
    search = GridSearchCV(FairPostprocessor(base, "sex", blind=False, prefit=True), {"max_gap": [0.02, 1]}, cv=2)
    assert (search.fit(X, Y).best_estimator_.estimator_.coef_ == base.coef_).all()
    assert search.best_params_ == {"max_gap": 1}


def test_a_model_within_the_limit_keeps_its_answers_at_its_own_cut_off():
    base = FixedThresholdClassifier(linear(), threshold=0.3).fit(NEW, TRUTH)
    fair = FairPostprocessor(base, "sex", max_gap=0.9, prefit=True)
    assert kinds(fair, X, Y) == ["held"]
    assert (fair.predict(X) == base.predict(X)).all()


class Rule(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return (X["skill"] > 0).to_numpy().astype(int)


def test_a_model_with_answers_and_no_scores_is_repaired_where_it_costs_least():
    fair = FairPostprocessor(Rule().fit(X, Y), "sex", blind=False, prefit=True).fit(X, Y)
    assert fair.gaps_["after"].max() <= 0.02
    assert gap(fair) < 0.06
    assert fair.score(NEW, TRUTH) > 0.73


@pytest.mark.parametrize("prefit", [False, True])
def test_the_estimator_sees_the_rows_own_index(prefit):
    class ByIndex(Rule):
        def predict(self, X):
            return (X.index < 0).astype(int)

    table = X[:400].set_axis(np.where(Y[:400], -1, 1))
    fair = FairPostprocessor(ByIndex().fit(table, Y[:400]), "sex", max_gap=1, blind=False, prefit=prefit)
    assert fair.fit(table, Y[:400]).score(table, Y[:400]) == 1


def test_a_single_tree_keeps_the_very_fit_on_which_its_rule_was_set():
    stump = linear(DecisionTreeClassifier(max_depth=2))
    fair = FairPostprocessor(stump, "sex", constraint="equal_opportunity").fit(X, Y)
    assert fair.estimator_[-1].tree_.n_node_samples[0] == pytest.approx(2 / 3 * len(X), abs=1)
    assert fair.rates_["rows"].sum() == pytest.approx(Y.sum() / 3, abs=1)
    assert equal_opportunity_difference(TRUTH, fair.predict(NEW), sensitive_features=NEW["sex"]) < 0.08


def test_it_says_when_the_limit_cannot_be_met():
    fair = FairPostprocessor(linear(), "sex", max_gap=0, blind=False)
    assert kinds(fair, X[:401], Y[:401]) == ["limit_missed"]
    assert not fair.limit_met_


def test_it_says_when_nobody_is_better_off():
    # No woman is ever a good risk, so it is cheaper to refuse men than to accept women.
    y = ((X["sex"] == "M") & (X["skill"] > 0) & (np.arange(len(X)) % 7 > 2)).astype(int)
    fair = FairPostprocessor(BoostedTrees(), "sex", blind=False)
    assert {"levelling_down", "no_better"} <= set(kinds(fair, X, y))
    assert fair.cautions_[-1].facts["group"] == "M"


def test_a_repair_that_raises_a_group_draws_no_such_caution(blind):
    assert not {"levelling_down", "no_better"} & {caution.kind for caution in blind.cautions_}


def test_small_groups_are_named_and_too_little_data_never_meets_the_limit():
    table = X.assign(sex=["X"] * 5 + list(X["sex"][5:]))
    with pytest.warns(FairlabWarning, match="leaves out 'X'"):
        FairPostprocessor(linear(), "sex", blind=False, max_gap=0.1).fit(table, Y)
    assert "limit_unset" in kinds(tiny := FairPostprocessor(linear(), "sex"), X[:25], Y[:25])
    assert not tiny.limit_met_
    assert "not enough data" in tiny.summary_


def test_labels_keep_their_values_and_either_can_be_the_favourable_one():
    settings = {"constraint": "equal_opportunity", "blind": False}
    words = FairPostprocessor(linear(), "sex", favourable="approved", **settings)
    words.fit(X, np.where(Y, "approved", "refused"))
    numbers = FairPostprocessor(linear(), "sex", **settings).fit(X, Y)
    assert ((words.predict(NEW) == "approved") == numbers.predict(NEW)).mean() > 0.995


def test_weights_count_in_the_rates_and_clusters_in_the_intervals():
    weights = np.where(X["hobby"] > 1, 5.0, 1) * (np.arange(len(X)) > 9)
    fair = FairPostprocessor(linear().fit(NEW, TRUTH), "sex", blind=False, prefit=True)
    answers = fair.fit(X, Y, sample_weight=weights).predict(X)
    rates = [np.average(answers, weights=weights * (X["sex"] == sex)) for sex in "FM"]
    assert fair.rates_["after"].tolist() == pytest.approx(rates)
    assert np.ptp(rates) <= 0.02
    widths = [
        np.ptp(clone(fair).fit(X, Y, clusters=clusters).rates_[["low", "high"]], axis=1).min()
        for clusters in (None, pd.qcut(X["skill"], 30, labels=False))
    ]
    assert widths[1] > 3 * widths[0]
    with pytest.raises(InputError, match="KNeighborsClassifier takes no sample_weight"):
        FairPostprocessor(linear(KNeighborsClassifier()), "sex").fit(X, Y, sample_weight=weights)


def test_a_numeric_attribute_is_cut_into_groups_and_a_new_group_is_named():
    fair = FairPostprocessor(linear(), ["hobby", "sex"], bins={"hobby": [1]}, blind=False).fit(X, Y)
    assert fair.rates_["group"].tolist() == ["≤ 1", "> 1", "F", "M"]
    with pytest.warns(FairlabWarning, match="saw no 'X' in 'sex'"):
        fair.predict(NEW[:3].assign(sex="X"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"constraint": "parity"}, "constraint must be one of"),
        ({"max_gap": 2}, "max_gap must be"),
        ({"protected": "Sex"}, "Did you mean 'sex'"),
        ({"protected": ()}, "no column is protected"),
        ({"protected": list(X)}, "all protected"),
        ({"prefit": True}, "not fitted"),
        ({"favourable": "yes"}, "No row has the label"),
        ({"estimator": len}, "must be a classifier"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        FairPostprocessor(**{"estimator": linear(), "protected": "sex"} | settings).fit(X, Y)


def test_the_trees_read_dates_many_levels_and_gaps_and_not_what_they_ignore():
    table = X.assign(day=pd.Timestamp("2024") + pd.to_timedelta(50 * Y, "D"), code=[f"c{i % 400}" for i in X.index])
    table = table.assign(empty=np.nan, rare=[1.0] + [np.nan] * (len(X) - 1))
    trees = BoostedTrees(ignore="sex").fit(table, Y)
    assert trees.score(table.drop(columns="sex").assign(code="new"), Y) == 1


def test_a_limit_that_is_called_met_holds_on_most_new_samples_and_a_small_group_is_told():
    base, held = linear().fit(NEW, TRUTH), []
    for seed in range(10, 30):
        fair = FairPostprocessor(base, "sex", max_gap=0.06, blind=False, prefit=True).fit(*people(3_000, seed))
        new, truth = people(1_500, seed + 100)
        assert fair.limit_met_
        held.append(demographic_parity_difference(truth, fair.predict(new), sensitive_features=new["sex"]) <= 0.06)
    assert sum(held) >= 16
    assert kinds(fair, *people(400, 0)) == ["limit_unsure"]
    assert not fair.limit_met_
    assert fair.set_params(max_gap=fair.cautions_[0].facts["supported"]).fit(*people(400, 0)).limit_met_


def test_balanced_accuracy_finds_a_rare_outcome():
    y = Y * (np.arange(len(Y)) % 6 == 0)
    plain, balanced = (FairPostprocessor(linear(), "sex", objective=name) for name in ("accuracy", "balanced_accuracy"))
    assert kinds(plain, X, y)[0] == "no_better"
    assert balanced_accuracy_score(y, balanced.fit(X, y).predict(X)) > 0.66
    assert gap(balanced) < 0.06


def test_the_favourable_label_is_read_from_its_words_or_asked_for():
    fair = FairPostprocessor(linear(), "sex", constraint="equal_opportunity", blind=False)
    assert fair.fit(X, np.where(Y, "approved", "denied")).favourable_ == "approved"
    with pytest.raises(Question, match="favourable='a' or favourable='b'"):
        fair.fit(X, np.where(Y, "a", "b"))


def test_before_is_the_model_as_it_was_given():
    table, y = X[NUMBERS].assign(man=1 * (X["sex"] == "M")), Y & ((X["sex"] == "M") | (X["hobby"] > 3))
    model = LogisticRegression().fit(table, y)
    assert "held" in kinds(fair := FairPostprocessor(model, "man", prefit=True), table, y)
    own = demographic_parity_difference(y, model.predict(table), sensitive_features=table["man"])
    assert fair.gaps_["before"].item() == pytest.approx(own)


def test_an_age_of_8888_is_not_among_the_oldest():
    age = np.where(np.arange(len(X)) < 200, 8888, 20 + np.arange(len(X)) % 50)
    fair = FairPostprocessor(linear(), "age", bins={"age": [59]}, max_gap=0.3, blind=False).fit(X.assign(age=age), Y)
    rows = dict(zip(fair.rates_["group"], fair.rates_["rows"], strict=True))
    assert (rows["> 59"], rows["8888"]) == (((age > 59) & (age < 100)).sum(), 200)


def test_many_groups_are_told_apart_from_their_proxies():
    team = np.arange(len(X)) % 8
    table = X[["skill"]].assign(skill=X["skill"] + team / 4, team=team.astype(str), office=(team + 10).astype(str))
    y = table["skill"] + np.random.default_rng(0).logistic(size=len(X)) / 2 > 0.4
    fair = FairPostprocessor(BoostedTrees(), "team", max_gap=0.15).fit(table, y)
    assert fair.gaps_["after"].item() <= 0.15 < 0.4 < fair.gaps_["before"].item()
    assert fair.score(table, y) > 0.72


def test_a_pickled_repair_holds_no_row_and_reads_polars():
    table, y = X[:1_000].rename("private id {}".format).assign(note=lambda rows: rows.index.str.upper()), Y[:1_000]
    fair = FairPostprocessor(BoostedTrees(), "sex", cv=2).fit(table, y)
    assert b"private" not in pickle.dumps(fair).lower()
    other = pl.DataFrame(table.to_dict("list"))
    assert (clone(fair).fit(other, y).predict(other) == fair.predict(table)).all()


def _excused(estimator):
    return {"check_sample_weight_equivalence_on_dense_data": "folds and leaves count rows, not weights"}


@parametrize_with_checks(
    [FairPostprocessor(LogisticRegression(), [0], max_gap=1, blind=False, cv=2)],
    expected_failed_checks=_excused,
)
def test_it_is_a_scikit_learn_classifier(estimator, check):
    with hushed():  # its tables are too small for any limit
        check(estimator)

"""DAAR and the scorecard as scikit-learn and fairlearn use them."""

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import demographic_parity_difference
from fairlearn.reductions import DemographicParity, ExponentiatedGradient, GridSearch
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

from fairlab import DAAR, InputError, Scorecard, discrimination_score
from fairlab.errors import hushed

# scikit-learn's checks and fairlearn's reweighted labels are often noise, from which no useful model comes.
pytestmark = pytest.mark.filterwarnings("ignore:.*(nearly constant|commonest answer):fairlab.FairlabWarning")

# Here sex decides most outcomes, so under a limit of 0.05 the card is empty, and two empty cards are equal whatever the
# weights did. The limit is a setting here and no bound: test_a_card_keeps_its_limit_under_the_weights checks one.
MODELS = [DAAR(["sex"], max_length=3), Scorecard(["sex"], max_rules=3, max_ds=0.3)]


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    male = rng.random(600) < 0.5
    X = pd.DataFrame(
        {
            "sex": np.where(male, "m", "f"),
            "club": np.where(rng.random(600) < np.where(male, 0.9, 0.1), "golf", "none"),
            "skill": rng.integers(0, 100, 600),
        }
    )
    return X, (X["skill"] / 12 + 5 * male + rng.logistic(size=600) > 6.5).astype(int)


@parametrize_with_checks([DAAR(max_length=3), Scorecard(max_rules=2)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", MODELS, ids=type)
def test_whole_weights_are_repeated_rows(people, model):
    (X, y), weights = people, np.random.default_rng(1).integers(0, 4, 600)
    weighted = clone(model).fit(X, y, sample_weight=weights)
    repeated = clone(model).fit(X.loc[X.index.repeat(weights)], y.repeat(weights))
    assert len(weighted.rules_) > 1
    pd.testing.assert_frame_equal(weighted.rules_, repeated.rules_)


def test_fractional_weights_give_weighted_measures(people, device):
    (X, y), weights = people, np.random.default_rng(1).lognormal(size=600)
    rule = DAAR(["sex"], device=device).fit(X, y, sample_weight=weights / weights.sum()).rules_.set_index("rule")
    male = (X["sex"] == "m").to_numpy()
    p, q = (np.average(y[side], weights=weights[side]) for side in (male, ~male))
    assert rule.loc["sex = m", ["confidence", "dci"]].tolist() == pytest.approx([p, (p - q) / (p + q)], abs=1e-3)


def test_a_card_keeps_its_limit_under_the_weights(people, device):
    X, y = people
    weights = np.where((X["sex"] == "m") == (X["skill"] > 50), 2.5, 0.7)
    # Under these weights men have most of the skill, so only a card whose rules may offset one another is even.
    with hushed():
        card = Scorecard(["sex"], max_ds=0.1, monotone=False, device=device).fit(X, y, sample_weight=weights)
    granted = card.predict(X)
    assert 0.1 < granted.mean() < 0.9
    assert demographic_parity_difference(y, granted, sensitive_features=X["sex"], sample_weight=weights) <= 0.1


@pytest.mark.parametrize("weights", [[1, -1], [1, np.nan], [1], ["a", "b"]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(InputError, match="sample_weight must"):
        DAAR().fit([[0], [1]], [0, 1], sample_weight=weights)


@pytest.mark.parametrize("model", [DAAR(max_length=3, min_confidence=0.5), Scorecard(max_rules=3)], ids=type)
def test_fairlearns_reductions_make_them_even(people, model):
    X, y = people
    features, sex = X.drop(columns="sex"), X["sex"]
    assert discrimination_score(clone(model).fit(features, y).predict(features), sex) > 0.15
    mixed = ExponentiatedGradient(model, DemographicParity(difference_bound=0.02), max_iter=6)
    answers = mixed.fit(features, y, sensitive_features=sex).predict(features, random_state=0)
    assert discrimination_score(answers, sex) < 0.1
    assert (answers == y).mean() > 0.65


def test_fairlearns_grid_search_makes_daar_even(people):
    (X, y), model = people, DAAR(max_length=3, min_confidence=0.5)
    features, sex = X.drop(columns="sex"), X["sex"]
    best = GridSearch(model, DemographicParity(), grid_size=7, grid_limit=1).fit(features, y, sensitive_features=sex)
    assert discrimination_score(best.predict(features), sex) < 0.15


def test_daars_probabilities_are_shares_of_the_vote(people):
    X, y = people
    model = DAAR(["sex"], max_dci=1).fit(X, y)
    found = model.predict_proba(X)
    assert (model.classes_[found.argmax(1)] == model.predict(X)).all()
    for row in range(5):
        voters = model.explain(X.iloc[row]).rules["label"]
        assert found[row, 1] == pytest.approx((voters.sum() + y.mean()) / (len(voters) + 1), abs=1e-5)

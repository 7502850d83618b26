import itertools
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import balanced_accuracy_score, log_loss
from sklearn.model_selection import GridSearchCV, train_test_split

from fairlab import FairlabWarning, InputError, Scorecard, discrimination_score
from fairlab.rules import scorecard_conditions, scorecard_fit
from fairlab.rules.scorecard_points import choose_points
from fairlab.rules.scorecard_search import Problem

pytestmark = pytest.mark.filterwarnings("ignore:.* own evidence")


def applicants(rows=1500, seed=0):
    """Synthetic: skill decides, men are favoured, and the club stands in for sex."""
    rng = np.random.default_rng(seed)
    male = rng.random(rows) < 0.6
    X = pd.DataFrame(
        {
            "sex": np.where(male, "m", "f"),
            "region": rng.choice(["north", "south", "east"], rows),
            "club": np.where(rng.random(rows) < np.where(male, 0.8, 0.15), "golf", "none"),
            "skill": rng.integers(0, 100, rows).astype(float),
            "job": rng.choice(["a", "b", "c", "d"], rows),
        }
    )
    merit = (X["skill"] - 60) / 12 + 1.8 * male + 1.5 * (X["job"] == "a") + 0.8 * (X["region"] == "north") - 1
    y = pd.Series(np.where(merit + rng.logistic(size=rows) > 0, "hire", "reject"))
    X.loc[rng.random(rows) < 0.05, "skill"] = np.nan
    return X, y


def by_hand(card, X):
    """Totals from the printed card alone."""
    totals = np.zeros(len(X), dtype=int)
    for line in str(card).splitlines()[2 : 2 + len(card.rules_)]:
        points, rule = line.split(maxsplit=1)
        applies = np.ones(len(X), dtype=bool)
        for column, sign, value in (condition.split(maxsplit=2) for condition in rule.split(" and ")):
            if value == "(missing)":
                applies &= X[column].isna() == (sign == "=")
            elif sign in "=≠":
                applies &= (X[column] == value) == (sign == "=")
            else:
                applies &= X[column] > float(value) if sign == ">" else X[column] <= float(value)
        totals += int(points) * np.asarray(applies)
    return totals


@pytest.fixture(scope="module")
def fitted():
    X, y = applicants()
    return X, y, Scorecard("sex", favourable="hire").fit(X, y)


def test_the_printed_card_can_be_applied_by_hand(fitted):
    _, _, card = fitted
    new, _ = applicants(400, seed=1)
    new.loc[:50, "job"] = "never seen"
    totals = by_hand(card, new)
    assert f"is {card.cutoff_} or more, answer 'hire'; otherwise answer 'reject'" in str(card)
    assert card.total_points(new).tolist() == totals.tolist()
    assert card.predict(new).tolist() == np.where(totals >= card.cutoff_, "hire", "reject").tolist()
    assert card.rules_["points"].dtype.kind == "i"
    assert card.rules_["points"].abs().between(1, 20).all()


def test_the_limit_binds_and_costs_little(device):
    X, y = applicants()
    free, fair = (Scorecard("sex", max_ds=limit, device=device).fit(X, y) for limit in (1, 0.02))
    assert discrimination_score(free.predict(X), X["sex"]) > 0.06
    assert discrimination_score(fair.predict(X), X["sex"]) <= 0.02
    assert free.score(X, y) >= fair.score(X, y) > free.score(X, y) - 0.04


@pytest.mark.parametrize(("seed", "max_rules", "max_ds"), [(0, 3, 0.05), (1, 8, 0.01), (2, 25, 0.03), (3, 1, 0.1)])
def test_limits_hold_for_every_attribute(seed, max_rules, max_ds):
    X, y = applicants(800, seed)
    card = Scorecard(["sex", "region"], max_rules=max_rules, max_ds=max_ds).fit(X, y)
    assert 1 <= len(card.rules_) <= max_rules
    assert card.score(X, y) > y.value_counts(normalize=True).max() + 0.05
    for attribute in ("sex", "region"):
        assert discrimination_score(card.predict(X), X[attribute]) <= max_ds


def test_no_protected_column_is_read_to_predict(fitted):
    X, _, card = fitted
    assert not card.rules_["rule"].str.contains("sex").any()
    assert (card.predict(X.drop(columns="sex")) == card.predict(X)).all()
    assert (card.predict(X.assign(sex="f")[X.columns[::-1]]) == card.predict(X)).all()


def test_a_proxy_shows_its_proxy_score():
    X, y = applicants()
    rules = Scorecard("sex", max_ds=1).fit(X, y).rules_.set_index("rule")
    rule = next(text for text in rules.index if text in ("club = golf", "club = none"))
    a, b = (X["club"] == rule.split()[-1]).groupby(X["sex"]).mean()
    assert rules.loc[rule, "proxy"] == pytest.approx(abs(a - b) / (a + b))


def test_a_planted_rule_of_three_conditions_is_found():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.choice(["p", "q"], (2000, 6)), columns=list("abcdef"))
    y = (X["a"] == "p") & (X["c"] == "q") & (X["f"] == "p")
    card = Scorecard(max_rules=1).fit(X, y)
    assert card.rules_["rule"].tolist() == ["a = p and c = q and f = p"]
    assert card.score(X, y) == 1


def test_points_are_as_accurate_as_the_best_of_all_small_cards():
    rng = np.random.default_rng(3)
    group = rng.random(4000) < 0.5
    matches = rng.random((4000, 3)) < np.column_stack([0.3 + 0.3 * group, 0.6 - 0.25 * group, np.full(4000, 0.5)])
    y = matches @ [2.5, 1.0, 1.5] - 2.5 + rng.logistic(size=4000) > 0

    def accuracy(points, cutoff):
        granted = matches @ points >= cutoff
        return (granted == y).mean() if abs(granted[group].mean() - granted[~group].mean()) <= 0.05 else 0

    best = max(accuracy(points, cut) for points in itertools.product(range(4), repeat=3) for cut in range(11))
    members = torch.tensor(np.column_stack([group, ~group]))
    problem = Problem(torch.tensor(y), torch.ones(4000).double(), members, torch.tensor([0, 0]), torch.tensor([0.05]))
    found = choose_points(problem, torch.tensor(matches), torch.tensor([2.5, 1.0, 1.5]), torch.zeros(3))
    assert accuracy([5, 2, 3], 5) == 0
    assert accuracy(found.points.numpy(), found.cutoff) == pytest.approx(best, abs=0.005)


def test_probabilities_follow_the_totals_and_agree_with_predictions(fitted):
    X, y, card = fitted
    probabilities = card.predict_proba(X)
    assert probabilities.sum(1) == pytest.approx(1)
    assert (card.classes_[probabilities.argmax(1)] == card.predict(X)).all()
    assert (np.diff(probabilities[np.argsort(card.total_points(X)), 0]) >= 0).all()
    assert log_loss(y, probabilities) < 0.5


def test_fits_repeat_and_survive_pickling(fitted):
    X, y, card = fitted
    before, state = X.copy(), np.random.get_bit_generator().state["state"]["pos"]
    again = pickle.loads(pickle.dumps(clone(card).fit(X, y)))
    assert str(again) == str(card)
    assert (again.predict(X) == card.predict(X)).all()
    assert X.equals(before)
    assert np.random.get_bit_generator().state["state"]["pos"] == state


def test_grid_search_finds_that_more_rules_help(fitted):
    X, y, _ = fitted
    search = GridSearchCV(Scorecard("sex", max_ds=0.2), {"max_rules": [1, 8]}, cv=2).fit(X, y)
    assert search.best_params_ == {"max_rules": 8}


def test_favourable_against_the_rest():
    X, y = applicants()
    y = y.where(y == "hire", np.where(X["job"] == "b", "wait", "reject"))
    with pytest.warns(FairlabWarning, match=r"fit it to y.isin\(\['hire'"):
        card = Scorecard("sex", favourable="hire").fit(X, y)
    assert card.feature_names_in_.tolist() == X.columns.tolist()
    assert set(card.predict(X)) == {"hire", "not hire"}
    assert card.score(X, y) == ((card.predict(X) == "hire") == (y == "hire")).mean() > 0.75
    with pytest.warns(FairlabWarning, match="more than two classes"):
        assert Scorecard("sex", favourable=["hire", "wait"], max_rules=3).fit(X, y).favourable_ == "hire or wait"
    with pytest.raises(InputError, match="Set favourable"):
        Scorecard("sex").fit(X, y)


def test_it_says_when_only_a_constant_meets_the_limit():
    sex = np.repeat(["f", "m"], [120, 180])
    X = pd.DataFrame({"sex": sex, "role": np.where(sex == "f", "wife", "husband")})
    with pytest.warns(FairlabWarning, match="cannot meet max_ds=0.02"):
        card = Scorecard("sex").fit(X, sex == "m")
    assert card.predict(X).all()
    assert card.rules_.empty
    assert "answer 'True' for everyone" in str(card)
    assert card.predict_proba(X)[:, 1] == pytest.approx(0.6, abs=1e-3)
    assert Scorecard("sex", max_ds=1).fit(X, sex == "m").score(X, sex == "m") == 1


def test_a_group_too_small_to_limit_is_named():
    X, y = applicants(600)
    X.loc[:4, "sex"] = "x"
    with pytest.warns(FairlabWarning, match="leaves out 'sex = x': not enough data"):
        assert Scorecard("sex").fit(X, y).score(X, y) > 0.7


def test_tiny_tables_and_arrays_give_a_card():
    with warnings.catch_warnings(action="ignore", category=FairlabWarning):
        assert Scorecard().fit([[1], [2], [3]], [0, 1, 1]).predict([[9]]).tolist() == [1]
    numbers = np.random.default_rng(0).integers(0, 5, (300, 3))
    card = Scorecard([0], max_ds=0.3).fit(numbers, numbers[:, 1] > 2)
    assert card.score(numbers, numbers[:, 1] > 2) == 1


def test_a_large_or_wide_table_is_searched_in_part_and_limited_in_full(monkeypatch):
    monkeypatch.setattr(scorecard_fit, "SEARCH_ROWS", 700)
    monkeypatch.setattr(scorecard_conditions, "MOST_CONDITIONS", 24)
    X, y = applicants()
    card = Scorecard("sex").fit(X, y)
    assert discrimination_score(card.predict(X), X["sex"]) <= 0.02
    assert card.score(X, y) > 0.74


def test_markup_stays_text():
    X = pd.DataFrame({"<b>": ["<img src=x>", "plain"] * 30})
    html = Scorecard().fit(X, [1, 0] * 30)._repr_mimebundle_()["text/html"]
    assert "&lt;b&gt; = " in html
    assert "<img" not in html


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"protected": "sx"}, "Did you mean 'sex'"),
        ({"max_rules": 0}, "max_rules must be"),
        ({"max_ds": -1}, "max_ds must be"),
        ({"bins": 4}, "bins must"),
        ({"favourable": "hired"}, "No row has the label 'hired'"),
        ({"favourable": ["hire", "reject"]}, "not all of them"),
        ({"protected": ["sex", "region", "club", "skill", "job"]}, "Every column is protected"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        Scorecard(**settings).fit(*applicants(100))


def test_predicting_needs_a_fit():
    with pytest.raises(NotFittedError):
        Scorecard().predict(applicants(10)[0])


def test_quality_on_adult(adult):
    table, spec = adult
    X, y = table.drop(columns=[*spec.ignore, "income"]), table["income"]
    X, new, y, truth = train_test_split(X, y, train_size=12_000, random_state=0)
    answers = Scorecard("sex").fit(X, y).predict(new)
    assert (answers == truth).mean() > 0.83
    assert balanced_accuracy_score(truth, answers) > 0.68
    assert discrimination_score(answers, new["sex"]) < 0.035


@pytest.mark.parametrize(("steps", "monotone"), [(range(10), False), (range(40), False), ([3, 4], True)])
def test_a_computed_value_gives_a_short_edge_that_parts_the_same_people(steps, monotone):
    X = pd.DataFrame({"sex": ["F", "M"] * 200, "ratio": np.repeat(steps, 400 // len(steps)) * 0.1})
    card = Scorecard(["sex"], max_rules=1, monotone=monotone).fit(X, X["ratio"] > 0.35)
    (rule,) = card.rules_["rule"]
    assert rule.split()[-1] == "0.31"
    assert (card.predict(X) == (X["ratio"] > 0.31)).all()

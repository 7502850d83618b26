import itertools
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from fairlearn.metrics import demographic_parity_difference, equal_opportunity_difference, equalized_odds_difference
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import balanced_accuracy_score, log_loss
from sklearn.model_selection import GridSearchCV, train_test_split

from fairlab import FairlabWarning, InputError, Scorecard, discrimination_score
from fairlab.errors import Question, hushed
from fairlab.rules import scorecard_fit
from fairlab.rules.scorecard_fit import Problem, choose_points
from fairlab.rules.scores import worst_group_gap

# These tables are too small for a limit of a few points to be sure on new rows, and a card says so.
pytestmark = pytest.mark.filterwarnings("ignore:The limit of .* is not met for new ones:fairlab.FairlabWarning")


def kinds(card, X, y):
    """Fit the card, and give the kinds of its cautions."""
    with hushed():
        return [caution.kind for caution in card.fit(X, y).cautions_]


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


def applies(rule, X):
    found = np.ones(len(X), dtype=bool)
    for column, sign, value in (condition.split(maxsplit=2) for condition in rule.split(" and ")):
        if value == "(missing)":
            found &= X[column].isna() == (sign == "=")
        elif sign in "=≠":
            found &= (X[column] == value) == (sign == "=")
        else:
            found &= X[column] > float(value) if sign == ">" else X[column] <= float(value)
    return np.asarray(found)


def by_hand(card, X):
    """Totals from the printed card alone."""
    lines = (line.split(maxsplit=1) for line in str(card).splitlines()[2 : 2 + len(card.rules_)])
    return sum(int(points) * applies(rule, X) for points, rule in lines)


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


def test_the_printed_card_names_its_outcome():
    X = pd.DataFrame({"debts": [0, 3] * 40})
    assert "answer deny = 'no'; otherwise answer deny = 'yes'" in str(
        Scorecard().fit(X, pd.Series(["no", "yes"] * 40, name="deny"))
    )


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
    problem = Problem(
        torch.tensor(2.0 * y - 1),
        torch.ones(4000).double(),
        members,
        members.any(1, keepdim=True),
        torch.tensor([0, 0]),
        torch.tensor([0.05]),
    )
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


def test_grid_search_finds_that_more_rules_help():
    X, y = applicants(600)
    search = GridSearchCV(Scorecard("sex", max_ds=0.2), {"max_rules": [1, 8]}, cv=2).fit(X, y)
    assert search.best_params_ == {"max_rules": 8}


def test_favourable_against_the_rest():
    X, y = applicants()
    y = y.where(y == "hire", np.where(X["job"] == "b", "wait", "reject"))
    with pytest.warns(FairlabWarning, match=r"fit it to y.isin\(\['hire'"):
        card = Scorecard("sex", favourable="hire", max_rules=8).fit(X, y)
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
    with pytest.warns(FairlabWarning, match="no better than always.*raise max_ds"):
        card = Scorecard("sex").fit(X, sex == "m")
    assert card.predict(X).all()
    assert card.rules_.empty
    assert "answer 'True' for everyone" in str(card)
    assert card.predict_proba(X)[:, 1] == pytest.approx(0.6, abs=1e-3)
    assert kinds(free := Scorecard("sex", max_ds=1), X, sex == "m") == ["stand_in"]
    assert free.score(X, sex == "m") == 1


def test_a_group_too_small_to_limit_is_named():
    X, y = applicants(600)
    X.loc[:4, "sex"] = "x"
    with pytest.warns(FairlabWarning, match="by sex leaves out 'x'"):
        assert Scorecard("sex").fit(X, y).score(X, y) > 0.7


def test_tiny_tables_and_arrays_give_a_card():
    with pytest.warns(FairlabWarning, match="no better than always"):
        assert Scorecard().fit([[1], [2], [3]], [0, 1, 1]).predict([[9]]).tolist() == [1]
    numbers = np.random.default_rng(0).integers(0, 5, (300, 3))
    card = Scorecard([0], max_ds=0.3).fit(numbers, numbers[:, 1] > 2)
    assert card.score(numbers, numbers[:, 1] > 2) == 1


def test_a_large_or_wide_table_is_searched_in_part_and_limited_in_full(monkeypatch):
    monkeypatch.setattr(scorecard_fit, "SEARCH_ROWS", 700)
    monkeypatch.setattr(scorecard_fit, "MOST_CONDITIONS", 24)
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
    card = Scorecard("sex", favourable=">50K")
    assert "stand_in" in kinds(card, X, y)
    answers, reasons = card.predict(new), card.reasons(new)
    assert card.rules_.set_index("rule").at["relationship = Wife", "excludes"] == "sex = Male"
    assert not card.rules_["against_evidence"].any()
    assert not reasons["rule"].str.contains("Wife").any()
    assert reasons.index.unique().equals(new.index[answers == "<=50K"])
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


@pytest.fixture(scope="module")
def defendants():
    """Synthetic: a juvenile record is bad news, and nearly all who have one are in the group that fares worse."""
    rng = np.random.default_rng(0)
    group = rng.random(3000) < 0.5
    X = pd.DataFrame(
        {
            "group": np.where(group, "b", "a"),
            "juvenile": (rng.random(3000) < np.where(group, 0.4, 0.02)).astype(int),
            "priors": rng.poisson(np.where(group, 3.5, 2)),
            "age": rng.integers(18, 70, 3000),
        }
    )
    return X, X["age"] / 20 - 0.6 * X["priors"] - 0.3 * X["juvenile"] - 0.4 + rng.logistic(size=3000) > 0


@pytest.fixture(scope="module")
def card(defendants):
    return Scorecard("group", max_rules=8, max_ds=0.1).fit(*defendants)


def meets(rule, X):
    return X.eval(rule.replace("≤", "<=").replace(" = ", " == "))


def test_only_a_card_that_is_not_monotone_has_rules_against_their_evidence(defendants):
    X, y = defendants
    free, usual = Scorecard("group", max_rules=8, monotone=False), Scorecard("group", max_rules=8)
    assert "against_evidence" in kinds(free, X, y)
    assert "against_evidence" not in kinds(usual, X, y)
    for rule in pd.concat([free.rules_, usual.rules_]).itertuples():
        inside, outside = y[meets(rule.rule, X)].mean(), y[~meets(rule.rule, X)].mean()
        assert (rule.rate, rule.others_rate) == pytest.approx((inside, outside))
        assert rule.against_evidence == ((rule.points > 0) != (inside > outside))
    assert free.rules_.query("against_evidence")["rule"].str.contains("juvenile").any()


def test_every_condition_of_a_rule_points_the_way_of_its_own_evidence(fitted):
    X, y, card = fitted
    for rule, points in card.rules_[["rule", "points"]].itertuples(index=False):
        for inside in [applies(rule, X), *(applies(part, X) for part in rule.split(" and "))]:
            assert points * ((y[inside] == "hire").mean() - (y[~inside] == "hire").mean()) > 0, rule


@pytest.mark.parametrize(
    ("monotone", "directions"),
    [(True, {"juvenile": -1, "priors": -1, "age": 1}), ({"juvenile": True, "age": -1}, {"juvenile": -1, "age": -1})],
)
def test_a_monotone_total_moves_one_way_for_everyone(defendants, monotone, directions, device):
    X, y = defendants
    card = Scorecard("group", max_rules=8, max_ds=0.3, monotone=monotone, device=device)
    assert "against_evidence" not in kinds(card, X, y)
    assert card.directions_ == directions
    assert card.score(X, y) > 0.54
    assert discrimination_score(card.predict(X), X["group"]) <= 0.3
    for column, way in directions.items():
        totals = [card.total_points(X[:300].assign(**{column: value})) for value in [0, 1, 2, 4, 7, 25, 40, 55, 90]]
        assert (way * np.diff(totals, axis=0) >= 0).all()


@pytest.mark.parametrize(
    ("monotone", "message"), [("yes", "must be True"), ({"age": 2}, "must be True"), ({"group": 1}, "holds categories")]
)
def test_bad_directions_are_refused(defendants, monotone, message):
    with pytest.raises(InputError, match=message):
        Scorecard(monotone=monotone).fit(*defendants)


@pytest.mark.parametrize("seed", range(3))
def test_no_two_rules_apply_to_the_same_people(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.integers(0, 6, 400), "b": rng.integers(0, 6, 400)})
    X, y = X.assign(c=X["a"] * 2), (X["a"] > 2) ^ (rng.random(400) < 0.01)
    rules = Scorecard(max_rules=8).fit(X, y).rules_
    assert len({tuple(meets(rule, X)) for rule in rules["rule"]}) == len(rules) > 0
    assert rules["points"].abs().max() <= 20


def test_the_worst_group_is_reported_and_can_be_limited(device):
    rng = np.random.default_rng(0)
    group = rng.integers(8, size=4000)
    X = pd.DataFrame({"group": group, "area": np.where(group == 0, "far", "near"), "skill": rng.random(4000)})
    y = (X["skill"] > 0.7) & (group > 0)
    loose, strict = (
        Scorecard("group", max_ds=0.1, max_rules=4, worst_group=worst, device=device) for worst in (False, True)
    )
    assert "hidden_group" in kinds(loose, X, y)
    assert "hidden_group" not in kinds(strict, X, y)
    for card in (loose, strict):
        answers, (gap,) = card.predict(X), card.gaps_.itertuples()
        assert gap.ds == pytest.approx(discrimination_score(answers, group))
        assert gap.worst_gap == pytest.approx(demographic_parity_difference(y, answers, sensitive_features=group))
        assert gap.worst_gap == pytest.approx(worst_group_gap(answers, group))
        assert f"the worst gap is {gap.worst_gap:.3f}" in str(card)
    assert strict.gaps_["worst_gap"].item() <= 0.1 < 0.25 < loose.gaps_["worst_gap"].item()
    assert strict.score(X, y) > 0.9


def test_a_rare_outcome_needs_balanced_accuracy_and_the_card_says_so():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"sex": rng.choice(["f", "m"], 6000), "skill": rng.random(6000)})
    y = rng.random(6000) < 0.02 + 0.14 * (X["skill"] > 0.6)
    plain, balanced = (Scorecard("sex", max_ds=0.05, objective=name) for name in ("accuracy", "balanced_accuracy"))
    assert kinds(plain, X, y) == ["no_better"]
    assert plain.cautions_[0].facts == {"cause": "objective"}
    best = balanced_accuracy_score(y, X["skill"] > 0.6)
    assert balanced_accuracy_score(y, balanced.fit(X, y).predict(X)) > best - 0.02


@pytest.mark.parametrize(
    ("constraint", "peer"),
    [("equal_opportunity", equal_opportunity_difference), ("equalized_odds", equalized_odds_difference)],
)
def test_error_rates_can_be_limited(constraint, peer):
    X, y = applicants(3000)
    X["skill"], y = X["skill"] + 25 * (X["sex"] == "m"), y == "hire"  # men's records flatter them
    free, fair = (Scorecard("sex", max_ds=limit, constraint=constraint, max_rules=8) for limit in (1, 0.02))
    assert "no_better" not in kinds(free, X, y) + kinds(fair, X, y)
    gaps = [peer(y, card.predict(X), sensitive_features=X["sex"]) for card in (fair, free)]
    assert gaps[0] <= 0.02 < gaps[1]


def test_the_favourable_label_is_read_from_its_words_or_asked_for():
    X = pd.DataFrame({"debts": [0, 3] * 40})
    assert Scorecard().fit(X, ["approved", "denied"] * 40).favourable_ == "approved"
    assert Scorecard().fit(X, pd.Series([0, 1] * 40, name="defaulted")).favourable_ == 0
    with pytest.warns(FairlabWarning, match="reasons for 'a' rather than 'b'"):
        Scorecard().fit(X, ["a", "b"] * 40).reasons(X)
    with pytest.raises(Question, match="favourable='a' or favourable='b'"):
        Scorecard(constraint="equal_opportunity").fit(X, ["a", "b"] * 40)


def test_every_refused_row_gets_reasons_that_are_true_of_it(defendants, card):
    X = defendants[0]
    reasons = card.reasons(X, most=2)
    assert reasons.index.unique().equals(X.index[~card.predict(X)])
    assert reasons.index.value_counts().max() == 2
    for rule, given in reasons.groupby("rule"):
        assert meets(rule, X)[given.index].tolist() == given["applies"].tolist() == (given["points"] < 0).tolist()


def test_a_higher_degree_is_not_faulted_for_being_no_lower_one():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"degree": rng.choice(["none", "school", "master", "doctor"], 4000, p=[0.3, 0.3, 0.3, 0.1])})
    X["debts"] = rng.integers(2, size=4000)
    merit = X["degree"].map({"none": 0, "school": 0, "master": 4, "doctor": 6}) - 8 * X["debts"] - 2
    card = Scorecard().fit(X, merit + rng.logistic(size=4000) > 0)
    assert card.rules_["rule"].str.contains("degree = master").any()
    reasons = card.reasons(pd.DataFrame({"degree": ["doctor"], "debts": [1]}), most=9)
    assert len(reasons)
    assert not reasons["rule"].str.contains("degree = master").any()


def test_a_pickled_card_holds_no_rare_value_and_no_unused_column():
    X, y = applicants(600)
    X = X.assign(note="confidential", job=X["job"].mask(X.index < 3, "the only falconer"))
    card = Scorecard("sex", max_ds=0.1).fit(X, y)
    assert "job" in card.columns_read_
    assert not any(mark in pickle.dumps(card) for mark in (b"confidential", b"falconer"))
    assert card.total_points(X).tolist() == by_hand(card, X).tolist()


def test_polars_rows_and_numbers_beyond_the_training_range(defendants, card):
    X, y = defendants
    again = clone(card).fit(pl.DataFrame(X.to_dict("list")), pl.Series(y.tolist()))
    assert str(again) == str(card)
    assert (card.total_points(X.assign(priors=500)) == card.total_points(X.assign(priors=X["priors"].max()))).all()
    assert len(card.reasons(pa.table(X))) == len(card.reasons(X))

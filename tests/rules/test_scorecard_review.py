"""What makes a card defensible: its directions, its evidence, its worst group and its reasons."""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import demographic_parity_difference
from sklearn.base import clone

from fairlab import FairlabWarning, InputError, Scorecard, discrimination_score
from fairlab.rules.scores import worst_group_gap

pytestmark = pytest.mark.filterwarnings("ignore::fairlab.FairlabWarning")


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
    return Scorecard("group", max_rules=8).fit(*defendants)


def meets(rule, X):
    return X.eval(rule.replace("≤", "<=").replace(" = ", " == "))


def test_rules_against_their_evidence_are_flagged_and_warned_of(defendants, card):
    X, y = defendants
    for rule in card.rules_.itertuples():
        inside, outside = y[meets(rule.rule, X)].mean(), y[~meets(rule.rule, X)].mean()
        assert (rule.rate, rule.others_rate) == pytest.approx((inside, outside))
        assert rule.against_evidence == ((rule.points > 0) != (inside > outside))
    assert card.rules_.query("against_evidence")["rule"].str.contains("juvenile").any()
    with pytest.warns(FairlabWarning, match="own evidence. Meeting '.*juvenile"):
        clone(card).fit(X, y)


@pytest.mark.parametrize(
    ("monotone", "directions"),
    [(True, {"juvenile": -1, "priors": -1, "age": 1}), ({"juvenile": True, "age": -1}, {"juvenile": -1, "age": -1})],
)
def test_a_monotone_total_moves_one_way_for_everyone(defendants, monotone, directions, device):
    X, y = defendants
    card = Scorecard("group", max_rules=8, max_ds=0.1, monotone=monotone, device=device).fit(X, y)
    assert card.directions_ == directions
    assert card.score(X, y) > 0.54
    assert discrimination_score(card.predict(X), X["group"]) <= 0.1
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
    with pytest.warns(FairlabWarning, match=r"hides that 0 gets 'True' \d\d.\d points less often"):
        loose = Scorecard("group", max_ds=0.1, max_rules=4).fit(X, y)
    strict = Scorecard("group", max_ds=0.1, max_rules=4, worst_group=True, device=device).fit(X, y)
    for card in (loose, strict):
        answers, (gap,) = card.predict(X), card.gaps_.itertuples()
        assert gap.ds == pytest.approx(discrimination_score(answers, group))
        assert gap.worst_gap == pytest.approx(demographic_parity_difference(y, answers, sensitive_features=group))
        assert gap.worst_gap == pytest.approx(worst_group_gap(answers, group))
        assert f"the worst gap is {gap.worst_gap:.3f}" in str(card)
    assert strict.gaps_["worst_gap"].item() <= 0.1 < 0.25 < loose.gaps_["worst_gap"].item()
    assert strict.score(X, y) > 0.9


def test_a_card_that_passes_94_in_100_is_called_nearly_constant():
    X = pd.DataFrame({"record": np.repeat(["long", "short"], [60, 940])})
    with pytest.warns(FairlabWarning, match="answers 'True' for 94%"):
        Scorecard().fit(X, (X["record"] == "short") & (X.index % 3 > 0))


def test_reasons_are_the_dearest_rules_of_the_refused(defendants, card):
    X = defendants[0][100:160]
    reasons = card.reasons(X, most=2)
    assert reasons.index.unique().equals(X.index[~card.predict(X)])
    applies = pd.DataFrame({rule: meets(rule, X) for rule in card.rules_["rule"]})
    points = card.rules_.set_index("rule")["points"]
    lost = points.clip(lower=0) - applies * points
    for row, given in reasons.groupby(level=0):
        assert lost.loc[row, given["rule"]].tolist() == lost.loc[row].nlargest(2).tolist()
        assert given["applies"].tolist() == applies.loc[row, given["rule"]].tolist()
    assert reasons["reason"].str.match(r"(Loses|Misses) \d+ points? for ").all()


def test_released_pickles_have_the_new_methods():
    folder = Path(__file__).parents[1] / "released" / "5997b83"
    stored = pickle.loads(gzip.decompress((folder / "objects.pickle.gz").read_bytes()))
    table, card, model = pd.read_parquet(folder / "table.parquet"), stored["scorecard"], stored["daar"]
    assert card.reasons(table).index.unique().equals(table.index[card.predict(table) != card.favourable_])
    assert (model.classes_[model.predict_proba(table).argmax(1)] == model.predict(table)).all()
    assert min(card.score(table, table["decision"]), model.score(table, table["decision"])) > 0.6
    assert clone(card).monotone is False

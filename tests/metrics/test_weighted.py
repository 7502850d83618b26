import numpy as np
import pytest
from scipy.special import expit

from fairlab import FairlabWarning, InputError, Pairs, fit_metric
from fairlab.metrics.pairs import Pair
from fairlab.metrics.weighted import SLIPS, Posterior, learn_weights


def weights_of(metric):
    return metric.weights.table.set_index("column")


def test_without_pairs_it_is_protected_euclidean(people):
    metric, rows = fit_metric(*people, "weighted"), people[0].head(9)
    np.testing.assert_allclose(metric.pairwise(rows), fit_metric(*people).pairwise(rows))
    assert metric.weights.sentence == "Every column counts the same."
    assert metric.weights.track.empty


def test_a_given_weight_multiplies_that_column_s_part(people, device):
    metric = fit_metric(*people, "weighted", weights={"income": 3, "role": 0}, device=device)
    plain = fit_metric(*people).contributions("p1", "p2")
    np.testing.assert_allclose(metric.contributions("p1", "p2"), plain * [0, 0, 1, 3, 1])
    assert metric.weights.sentence == "income counts 3 times as much as height."
    assert metric.columns == ["height", "income", "job"]


def test_it_learns_the_column_that_the_labels_follow(people, by_income):
    metric = fit_metric(*people, "weighted", pairs=by_income)
    table = weights_of(metric)
    assert table.loc["income", "weight"] > 5 * table["weight"].drop("income").max()
    assert (table["low"] < table["weight"]).all()
    assert metric.weights.sentence.startswith("income counts about")
    assert metric.weights.track["right"].sum() >= 17


def test_a_held_weight_stays_while_the_others_are_learned(people, by_income):
    table = weights_of(fit_metric(*people, "weighted", pairs=by_income, weights={"height": 0.5}))
    assert table.loc["height"].tolist() == [0.5, 0.5, 0.5, True]
    assert table["weight"].idxmax() == "income"


def test_coin_tosses_support_no_claim(people, by_income):
    tosses = np.random.default_rng(0).random(40) < 0.5
    noise = Pairs((pair.a, pair.b, toss) for pair, toss in zip(by_income, tosses, strict=False))
    assert "no column clearly counts more" in fit_metric(*people, "weighted", pairs=noise).weights.sentence


def test_a_label_plays_no_part_in_its_own_forecast(people, by_income):
    *earlier, last = list(by_income)[:15]
    both = [Pairs(earlier).add(last.a, last.b, answer) for answer in (True, False)]
    yes, no = (fit_metric(*people, "weighted", pairs=pairs).weights.track for pairs in both)
    assert yes["probability"].equals(no["probability"])
    assert yes["right"].iloc[-1] != no["right"].iloc[-1]


def test_coin_flips_seldom_make_one_column_outweigh_another():
    claims = 0
    for seed in range(60):
        rng = np.random.default_rng(seed)
        pairs = [Pair(2 * turn, 2 * turn + 1, rng.random() < 0.5, "generated") for turn in range(20)]
        prior, squares = Posterior.prior(np.full(10, np.nan), 0), 2 * rng.chisquare(1, (20, 10))
        claims += "times as much" in learn_weights(list("abcdefghij"), prior, pairs, squares).sentence
    assert claims <= 4


def test_generated_pairs_teach_but_are_not_tracked(people):
    metric = fit_metric(*people, "weighted", pairs=Pairs.starter(*people))
    assert "80 of them generated" in metric.summary
    assert metric.weights.track.empty


def test_labels_of_one_kind_draw_a_caution(people):
    with pytest.warns(FairlabWarning, match="No pair is marked not comparable"):
        fit_metric(*people, "weighted", pairs=[("p1", "p2", True)])


def test_the_posterior_agrees_with_importance_sampling():
    rng = np.random.default_rng(0)
    squares = rng.exponential(1.5, (40, 3))
    labels = rng.random(40) < expit(2 - squares @ [1.5, 0.3, 0.1])
    prior = Posterior.prior(np.full(3, np.nan), 0)
    draws = rng.multivariate_normal(prior.mean, np.linalg.inv(prior.precision), 200_000)
    alike = SLIPS + (1 - 2 * SLIPS) * expit(draws[:, 4:] - np.exp(draws[:, :3] + draws[:, 3:4]) @ squares.T)
    likelihood = np.where(labels, alike, 1 - alike).prod(axis=1)
    mean, covariance = prior.given(squares, labels).log_weights()
    np.testing.assert_allclose(mean, np.average(draws[:, :3], axis=0, weights=likelihood), atol=0.2)
    # A variational fit is known to run narrow. Here the widest of the three spreads comes out a fifth too small.
    np.testing.assert_allclose(
        covariance.diagonal() ** 0.5, np.cov(draws[:, :3].T, aweights=likelihood).diagonal() ** 0.5, rtol=0.25
    )


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"incme": 2}, "Did you mean 'income'"),
        ({"income": -1}, "0 or more"),
        ({"income": np.nan}, "0 or more"),
        ({"sex": 1}, "never counts"),
        ({"granted": 1}, "No metric reads"),
        ([1, 2], "by column"),
        (dict.fromkeys(["role", "height", "income", "job"], 0), "nothing is left"),
    ],
)
def test_bad_weights_say_what_to_do(people, weights, message):
    with pytest.raises(InputError, match=message):
        fit_metric(*people, "weighted", weights=weights)

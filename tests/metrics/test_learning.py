import pandas as pd

from benchmarks.pair_learning import STRICTNESS, pair_aucs
from fairlab import Pairs, Spec, fit_metric


def test_sixty_pairs_beat_protected_euclidean_and_suggestions_beat_chance():
    baseline, random, suggested, truth = pd.DataFrame(
        [pair_aucs(seed, STRICTNESS["strict"]) for seed in range(5)]
    ).mean()
    assert baseline + 0.01 < random < suggested - 0.05 < truth


def test_suggestions_are_new_distinct_and_repeatable(people, by_income, device):
    metric = fit_metric(*people, "explore", pairs=by_income, device=device)
    found = metric.suggest_pairs(25, known=by_income)
    assert found == metric.suggest_pairs(25, known=by_income)
    assert len(by_income + Pairs((a, b, True) for a, b in found)) == len(by_income) + 25


def test_suggestions_run_out_on_a_tiny_table():
    table = pd.DataFrame({"x": [1, 2, 4], "y": [0, 1, 1]})
    metric, known = fit_metric(table, Spec("y", 1)), Pairs([(0, 1, True), (2, 1, False)])
    assert [set(ids) for ids in metric.suggest_pairs(5, known=known)] == [{0, 2}]
    assert metric.suggest_pairs(5, known=known.add(0, 2, True)) == []

import pandas as pd
import pytest

from benchmarks.pair_learning import STRICTNESS, Labeller, pair_aucs
from fairlab import InputError, Pairs, Spec, fit_metric

pytestmark = pytest.mark.usefixtures("quick_track")


def test_suggested_pairs_teach_explore_more_than_random_ones():
    ways = [("explore", "random"), ("explore", "suggested")]
    labellers = [Labeller.synthetic(seed, STRICTNESS["strict"], rows=600) for seed in range(2)]
    found = pd.DataFrame([pair_aucs(labeller, ways) for labeller in labellers]).mean()
    assert max(found["no pairs"], found["explore, random"]) + 0.03 < found["explore, suggested"]


def test_forty_suggested_pairs_of_few_differences_teach_three_columns(adult):
    labeller = Labeller.heeding(adult[0].head(3_000), adult[1], 0)
    found = pair_aucs(labeller, [("weighted", "random"), ("weighted", "suggested")])
    assert found["weighted, suggested"] > max(found["weighted, random"], found["the true metric"] - 0.04)
    assert found["columns that differ, suggested"] < 3.5 < 6 < found["columns that differ, random"]


@pytest.mark.parametrize("name", ["weighted", "protected_euclidean"])
def test_skipping_never_ends_the_suggestions(people, name):
    metric, skipped = fit_metric(*people, name), []
    for _ in range(3):
        skipped += [(b, a) for a, b in metric.suggest_pairs(100, skipped=skipped)]
    assert len(set(map(frozenset, skipped))) == 300
    with pytest.raises(InputError, match="list of"):
        metric.suggest_pairs(skipped=[1, 2])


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

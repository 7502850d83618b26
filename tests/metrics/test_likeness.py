import numpy as np
import pandas as pd
import pytest

from fairlab import InputError, Pairs, Spec, fit_metric
from fairlab.data.dataset import prepare
from fairlab.metrics.maps import SUGGESTIONS, break_down, closer_than, draw_people, neighbours, pairs_to_label


def test_a_distance_by_hand():
    table = pd.DataFrame({"x": [0, 2, 0, 2], "c": list("abab"), "s": list("ffmm"), "y": [1, 0, 1, 0]})
    found = break_down(fit_metric(table, Spec("y", 1, ["s"])), "0", "3")
    assert found.parts.to_dict() == pytest.approx({"x": 4, "c": 2})
    assert found.distance == pytest.approx(6**0.5)


@pytest.mark.parametrize("name", ["mean_difference", "transport"])
def test_neighbours_under_both_metrics(people, name, device):
    table, spec = people
    fair, plain = (fit_metric(table, spec, kind, scaling="rank", device=device) for kind in (name, "euclidean"))
    found = neighbours(fair, table["ref"][0], "sex", 10)
    for listed, metric in ((found.plain, plain), (found.fair, fair)):
        expected = metric.pairwise(table.head(1), table.iloc[1:]).iloc[0]
        np.testing.assert_allclose(listed, expected.nsmallest(10), atol=1e-7)
        np.testing.assert_allclose(listed, expected[listed.index], atol=1e-7)
    sexes = table.set_index("ref")["sex"]
    assert found.outsiders == (0, (sexes[found.fair.index] != table["sex"][0]).sum())
    assert set(found.counterparts) == ({"F", "M"} - {table["sex"][0]} if name == "transport" else set())


def test_the_median_distance_is_closer_than_half_of_random_pairs(people):
    metric = fit_metric(*people)
    middle = np.median(metric.pairwise(people[0]))
    np.testing.assert_allclose(closer_than(metric, [0, middle, 99, np.nan]), [1, 0.5, 0, np.nan], atol=0.06)


def test_labelling_can_start_before_a_metric_can_be_fitted(people):
    found = pairs_to_label(prepare(*people), Pairs(), (), None, InputError("There are no pairs."))
    assert found == fit_metric(*people).suggest_pairs(SUGGESTIONS)


def test_plain_rows_are_drawn_once_and_counted_rows_as_often_as_their_people(people):
    rng = np.random.default_rng(0)
    assert sorted(draw_people(prepare(*people), 1_000, rng)) == list(range(600))
    assert len(set(draw_people(prepare(*people), 599, rng))) == 599
    counted = prepare(pd.DataFrame({"x": [1, 2, 3], "n": [5, 1, 14], "y": [0, 1, 1]}), Spec("y", 1, count="n"))
    assert np.bincount(draw_people(counted, 1_000, rng)).tolist() == [5, 1, 14]

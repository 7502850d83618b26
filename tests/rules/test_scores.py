import numpy as np
import pandas as pd
import pytest

from fairlab import InputError, discrimination_score, inclusion_score


def test_two_groups_and_two_classes_by_hand():
    groups = ["f"] * 4 + ["m"] * 6
    granted = [1, 0, 0, 0, 1, 1, 1, 1, 0, 0]
    assert discrimination_score(granted, groups) == pytest.approx(4 / 6 - 1 / 4)
    assert inclusion_score(granted, groups) == pytest.approx((0.2 / 0.4 + 1 + 1 + 0.4 / 0.6) / 4)


@pytest.mark.parametrize("seed", range(5))
def test_many_groups_and_classes_follow_the_definitions(seed):
    rng = np.random.default_rng(seed)
    groups, predicted = rng.choice(list("abcd"), 60), rng.choice(list("xyz"), 60, p=[0.7, 0.2, 0.1])
    cells = [(predicted == c, groups == s) for c in set(predicted) for s in set(groups)]
    gaps = [abs(c[s].mean() - c[~s].mean()) for c, s in cells]
    shares = [min(1, s[c].mean() / s.mean()) for c, s in cells]
    assert discrimination_score(predicted, groups) == pytest.approx(np.mean(gaps))
    assert inclusion_score(predicted, groups) == pytest.approx(np.mean(shares))


def test_a_constant_answer_scores_perfectly():
    assert discrimination_score(["yes"] * 3, ["a", "b", "b"]) == 0
    assert inclusion_score(["yes"] * 3, ["a", "b", "b"]) == 1


def test_one_group_has_no_score():
    assert np.isnan(discrimination_score([0, 1], ["a", "a"]))
    assert np.isnan(inclusion_score([0, 1], ["a", "a"]))


def test_a_missing_group_counts_and_an_unused_category_does_not():
    groups = pd.Series(pd.Categorical(["a", "a", None, None], categories=["a", "unused"]))
    assert discrimination_score([1, 1, 1, 0], groups) == pytest.approx(0.5)
    assert discrimination_score([1, 1, 1, 0], groups.to_frame()) == pytest.approx(0.5)


@pytest.mark.parametrize("score", [discrimination_score, inclusion_score])
@pytest.mark.parametrize(
    ("predicted", "groups", "message"),
    [
        ([1, 0], ["a"], "2 predictions"),
        ([], [], "no predictions"),
        ([1, None], ["a", "b"], "missing in 1 row"),
        ([1, 0], pd.DataFrame({"a": [1, 2], "b": [1, 2]}), "one column"),
        (pd.Series([1, 0], index=[1, 0]), pd.Series(["a", "b"]), "index differs"),
        (np.arange(2000) % 2, np.arange(2000) / 7, "Cut them into ranges"),
    ],
)
def test_bad_input_is_refused(score, predicted, groups, message):
    with pytest.raises(InputError, match=message):
        score(predicted, groups)

import dataclasses
import datetime
import json

import numpy as np
import pytest

from fairlab import InputError, Spec

FULL = Spec(
    "decision",
    np.array([1, 2]),
    "sex",
    ignore={"b", "a"},
    id=0,
    reference={"sex": np.int64(1)},
    bins={"age": np.array([60.0, 25.5]), "day": [datetime.date(2024, 1, 31)]},
    types={"zone": "category"},
    missing={"age": "drop"},
    truth="repaid",
    truth_favourable=True,
    seed=3,
)


def test_settings_become_plain_values():
    assert (FULL.favourable, FULL.protected, FULL.ignore, FULL.id) == ((1, 2), ("sex",), ("a", "b"), "0")
    assert FULL.bins == {"age": (25.5, 60), "day": ("2024-01-31",)}


def test_json_and_repr_give_the_spec_back():
    assert Spec.from_dict(json.loads(json.dumps(FULL.to_dict()))) == FULL
    assert eval(repr(FULL)) == FULL
    assert len({FULL, dataclasses.replace(FULL), dataclasses.replace(FULL, seed=4)}) == 2


def test_repr_shows_only_what_was_set():
    assert repr(Spec("y", 0, ["sex"])) == "Spec(outcome='y', favourable=0, protected=['sex'])"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"protected": ["y"]}, "both the outcome and protected"),
        ({"protected": ["a"], "ignore": ["a"]}, "both protected and ignored"),
        ({"truth": "y"}, "both the outcome and the truth"),
        ({"favourable": 1, "cutoff": 0.5}, "not both"),
        ({"cutoff": float("nan")}, "finite number"),
        ({"bins": {"age": 4}}, "list of inner edges"),
        ({"bins": {"age": ["young"]}}, "finite number"),
        ({"bins": [25]}, "dictionary"),
        ({"types": {"a": "text"}}, "'number', 'category', 'date'"),
        ({"missing": {"a": "mean"}}, "'keep', 'drop'"),
        ({"seed": -1}, "seed"),
        ({"colour": "red"}, "no setting 'colour'"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(InputError, match=message):
        Spec.from_dict({"outcome": "y", **settings})


def test_labels_and_answers_survive_json_and_add_to_one_another():
    spec = Spec("y", 1, ["sex"], labels={"y": " hired "}, value_labels={"sex": {1: "women", 2: ""}}, unknown={"sex": 9})
    spec = spec.updated(value_labels={"sex": {0: "men"}}, as_is="n", leave_out=[4], pool="job", only={"year": 2024})
    assert Spec.from_dict(json.loads(json.dumps(spec.to_dict()))) == spec
    assert [spec.label("y"), *(spec.value_label("sex", value) for value in (1.0, "0", 2))] == [
        "hired",
        "women",
        "men",
        None,
    ]
    assert (spec.as_is, spec.leave_out, spec.role("job"), spec.unknown) == (("n",), (4,), "pool", {"sex": (9,)})


def test_a_displaced_column_keeps_no_trace_of_its_role():
    assert Spec("y", 1, weight="a").with_role("b", "weight") == Spec("y", 1, weight="b")


def test_settings_that_were_stored_without_the_truths_favourable_value_keep_the_outcomes():
    stored = {"outcome": "y", "favourable": 1, "truth": "repaid", "truth_favourable": None}
    assert Spec.from_dict(stored).truth_favourable == 1
    assert Spec.from_dict(Spec(**stored).to_dict()).truth_favourable is None


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"outcome": "sex"}, Spec("sex", truth="real", truth_favourable=1, cluster="firm")),
        ({"cutoff": 3, "truth": "sex"}, Spec("y", cutoff=3, leave_out=9, truth="sex", cluster="firm")),
        ({"protected": ["real", "firm"]}, Spec("y", 1, ["real", "firm"], leave_out=9, cluster="firm")),
    ],
)
def test_what_contradicts_a_change_gives_way_and_the_rest_stays(changes, expected):
    spec = Spec("y", 1, ["sex"], leave_out=9, truth="real", truth_favourable=1, cluster="firm")
    assert spec.updated(**changes) == expected
    with pytest.raises(InputError, match="both the outcome and protected"):
        spec.updated(protected=["y"])

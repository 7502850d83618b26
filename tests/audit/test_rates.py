from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq
from scipy.stats import binomtest
from sklearn.metrics import confusion_matrix

from fairlab import InputError, Spec, error_rates, group_rates
from fairlab.audit.tables import errors_table, rates_table
from fairlab.data.labels import Words

SPEC = Spec("hired", "yes", ["group"])


def counted(**groups):
    """A table from group=(hired, rows)."""
    rows = [(name, "yes" if i < hits else "no") for name, (hits, n) in groups.items() for i in range(n)]
    return pd.DataFrame(rows, columns=["group", "hired"])


def test_adult_rates_equal_a_plain_groupby(adult):
    table, spec = adult
    rates = group_rates(table, spec, crossed=True)
    for attribute, columns in {"sex": ["sex"], "race": ["race"], "sex × race": ["sex", "race"]}.items():
        labels = table[columns[0]].astype(str).str.cat(table[columns[1:]].astype(str), sep=" × ")
        expected = (table["income"] == ">50K").groupby(labels.str.removesuffix(" × ")).agg(["mean", "size"])
        ours = rates[rates["attribute"] == attribute].set_index("group").loc[expected.index]
        assert ours["rate"].tolist() == pytest.approx(expected["mean"].tolist(), abs=1e-15)
        assert ours["rows"].tolist() == expected["size"].tolist()


def test_intervals_and_the_sign_of_a_difference():
    a, b = group_rates(counted(a=(56, 70), b=(48, 80)), SPEC).to_dict("records")
    assert (a["reference"], b["difference"], b["ratio"]) == ("b", 0, 1)
    assert (a["low"], a["high"]) == pytest.approx(tuple(binomtest(56, 70).proportion_ci(method="wilson")))
    assert (a["difference"], a["ratio"]) == pytest.approx((0.2, 0.8 / 0.6))
    assert a["difference_low"] == pytest.approx(0.2 - np.hypot(0.8 - a["low"], b["high"] - 0.6))
    assert a["difference_high"] == pytest.approx(0.2 + np.hypot(a["high"] - 0.8, 0.6 - b["low"]))
    lowest = brentq(lambda r: 0.8 - r * 0.6 - np.hypot(0.8 - a["low"], r * (b["high"] - 0.6)), 0, 9)
    highest = brentq(lambda r: 0.8 - r * 0.6 + np.hypot(a["high"] - 0.8, r * (0.6 - b["low"])), 0, 9)
    assert (a["ratio_low"], a["ratio_high"]) == pytest.approx((lowest, highest))


def test_rates_of_zero_and_one():
    rates = group_rates(counted(none=(0, 30), all=(30, 30), half=(20, 40)), SPEC).set_index("group")
    assert rates.loc["none", ["ratio", "ratio_low"]].tolist() == [0, 0]
    assert 0 < rates.loc["none", "ratio_high"] < 1 < rates.loc["all", "ratio_low"] < 2 < rates.loc["all", "ratio_high"]
    against_none = group_rates(counted(none=(0, 50), half=(20, 40)), SPEC).set_index("group")
    assert against_none.loc["half", "difference"] == 0.5
    assert against_none.loc["half", ["ratio", "ratio_low", "ratio_high"]].isna().all()


def test_a_chosen_reference_is_used():
    rates = group_rates(counted(a=(10, 40), b=(50, 100)), replace(SPEC, reference={"group": "a"}))
    assert rates["ratio"].tolist() == [1, 2]


def test_a_missing_value_is_a_group_and_a_tiny_group_has_no_rate():
    table = counted(a=(30, 60), tiny=(1, 19), blank=(5, 20)).replace("blank", None)
    rates = group_rates(table, SPEC).set_index("group")
    assert rates.loc["(missing)", "rate"] == 0.25
    assert rates.loc["tiny", ["rows", "note"]].tolist() == [19, "not enough data"]
    assert rates.loc["tiny", ["rate", "low", "difference", "ratio"]].isna().all()
    assert rates_table(rates.reset_index(), Words(SPEC)).iloc[1, 3:].tolist() == ["not enough data"] * 3


def test_error_rates_match_a_confusion_matrix_and_skip_unknown_truths():
    random = np.random.default_rng(0)
    table = counted(a=(120, 300), b=(90, 200)).assign(able=random.choice(["y", "n", None], 500))
    table.loc[(table["group"] == "b") & (table["able"] == "n"), "able"] = None
    rates = group_rates(table, replace(SPEC, truth="able", truth_favourable="y"))
    known = table[table["group"] == "a"].dropna()
    shares = confusion_matrix(known["able"] == "y", known["hired"] == "yes", normalize="true")
    assert rates.loc[0, ["wrongly_denied", "wrongly_granted"]].tolist() == pytest.approx([shares[1, 0], shares[0, 1]])
    errors = error_rates(table, replace(SPEC, truth="able", truth_favourable="y"))
    assert errors["value"][0] == rates.loc[0, "wrongly_denied"]
    assert errors_table(errors, Words(SPEC)).loc[3, ["Out of", "Figure"]].tolist() == ["0", "not enough data"]


def test_within_levels_undoes_simpsons_paradox():
    easy, hard = counted(m=(160, 200), f=(18, 20)), counted(m=(4, 20), f=(45, 150))
    table = pd.concat([easy.assign(department="easy"), hard.assign(department="hard")])
    assert group_rates(table, SPEC).set_index("group").loc["f", "difference"] < -0.3
    within = group_rates(table, SPEC, within="department").query("group == 'f'")
    assert dict(zip(within["within"], within["difference"], strict=True)) == pytest.approx({"easy": 0.1, "hard": 0.1})


def test_an_empty_crossing_is_shown_and_is_never_the_reference():
    table = counted(a=(30, 60), b=(10, 40), c=(10, 40)).assign(kind=["x"] * 60 + ["y"] * 80)
    crossed = group_rates(table, replace(SPEC, protected=["group", "kind"]), crossed=True).set_index("group")
    assert crossed.loc["a × y", ["rows", "note", "reference"]].tolist() == [0, "not enough data", "a × x"]


def test_a_score_states_its_cutoff_and_a_number_is_binned():
    table = pd.DataFrame({"age": [20] * 30 + [40] * 40, "risk": [3, 5, 7] * 10 + [5, 9] * 20})
    rates = group_rates(table, Spec("risk", protected=["age"], cutoff=5, favourable_side="below", bins={"age": [25]}))
    assert dict(zip(rates["group"], rates["rate"], strict=True)) == pytest.approx({"≤ 25": 2 / 3, "> 25": 0.5})
    assert "tie is favourable" in rates.attrs["outcome"]


@pytest.mark.parametrize(("within", "message"), [("hired", "outcome"), ("group", "cross"), ("grop", "Did you mean")])
def test_a_wrong_within_column_is_refused(within, message):
    with pytest.raises(InputError, match=message):
        group_rates(counted(a=(5, 30), b=(5, 30)), SPEC, within=within)


def test_no_protected_attribute_is_refused():
    with pytest.raises(InputError, match="no attribute is protected"):
        group_rates(counted(a=(5, 30)), replace(SPEC, protected=[]))


def test_the_note_names_each_figure_that_lacks_data():
    table = counted(a=(30, 60), b=(5, 10))
    table["able"] = np.where(table.index < 50, "yes", "no")
    assert group_rates(table, replace(SPEC, truth="able", truth_favourable="yes"))["note"].tolist() == [
        "not enough data for wrongly_granted",
        "not enough data",
    ]
    against_few = group_rates(table, replace(SPEC, reference={"group": "b"}))
    assert against_few.loc[0, "note"] == "not enough data for the reference group"


@pytest.mark.parametrize("dtype", ["float16", "float32", "Float32", "float32[pyarrow]"])
def test_a_short_float_ties_with_the_cut_off_that_it_shows(dtype):
    table = pd.DataFrame({"group": ["a", "b"] * 30, "score": pd.Series([0.7, 0.1, None] * 20, dtype=dtype)})
    above = Spec("score", protected=["group"], cutoff=0.7, blank="left out")
    for spec in (above, replace(above, cutoff=0.1, favourable_side="below")):
        assert group_rates(table, spec).loc[0, ["rows", "rate"]].tolist() == [20, 0.5]

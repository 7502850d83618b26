import pandas as pd
import pytest

from fairlab import InputError, load_example


def turned(table):
    approved = table[table["unbiased_decision"] == "approved"]
    return approved.assign(turned=approved["decision"] == "refused")


def test_bias_turns_that_share_of_minority_approvals_and_changes_nothing_else():
    clean, _ = load_example("loans", bias=0, rows=20_000)
    biased, spec = load_example("loans", bias=0.4, rows=20_000)
    assert clean["decision"].equals(clean["unbiased_decision"])
    pd.testing.assert_frame_equal(clean.drop(columns="decision"), biased.drop(columns="decision"))
    shares = turned(biased).groupby("ethnicity")["turned"].mean()
    assert shares.to_dict() == {"majority": 0, "minority": pytest.approx(0.4, abs=0.03)}
    assert "unbiased_decision" in spec.ignore


def test_redlining_reaches_the_minority_through_the_postcode():
    table = turned(load_example("loans", bias=0, redlining=1)[0])
    assert table["turned"].equals(table["postcode"].isin(["ZB1", "ZB2"]))
    shares = table.groupby("ethnicity")["turned"].mean()
    assert shares["minority"] > 4 * shares["majority"] > 0


@pytest.mark.parametrize("options", [{"bias": 1.5}, {"bias": "high"}, {"redlining": -1}, {"rows": 0}, {"rows": 10**9}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        load_example("loans", **options)

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import demographic_parity_difference

import fairlab
from fairlab import InputError
from fairlab.analysis.model_comparison import compare_models
from fairlab.errors import hushed
from fairlab.models.candidates import training_rows
from fairlab.models.evaluation import AWARE, BLIND, TREES


@pytest.fixture(scope="module")
def loans():
    table, spec = fairlab.load_example("loans", rows=1_000)
    table = table.drop(columns=["age", "employment", "years_employed", "missed_payments", "purpose", "amount"])
    random = np.random.default_rng(0)
    risk = 10 - table["income"].rank(pct=True) * 10
    more = {
        "risk": risk,
        "grade": np.select([risk <= 2, risk <= 5], ["Low", "Medium"], "High"),
        "w": random.uniform(1, 3, len(table)),
        "branch": random.integers(60, size=len(table)),
    }
    return table.assign(**more), replace(spec, weight="w", cluster="branch")


@pytest.fixture(scope="module")
def compared(loans):
    rich = loans[0]["income"].median()
    own = {"Ours": lambda rows: rows["income"] > rich, "Vendor": ("risk", 5, "below"), "Broken": lambda rows: 1 / 0}
    own |= {
        "Words": ("grade", ["Low", "Medium"]),
        "Unread words": "grade",
        "Scores": (lambda rows: rows["income"], {"cutoff": rich}),
    }
    with pytest.warns(fairlab.FairlabWarning) as warned:
        compared = compare_models(*loans, own, max_gap=0.05)
    assert [str(warning.message) for warning in warned] == compared.cautions
    return compared


def test_every_model_is_judged_on_the_same_rows_that_none_was_fitted_on(compared, loans):
    table, spec = loans
    rows = table.set_index(spec.id).loc[compared.split.choosing.dataset.frame.index]
    assert not rows.index.isin(training_rows(table, spec)[0].index).any()
    lines = compared.table.set_index("model")
    for name in (lines.index[0], "Scorecard", TREES, BLIND, AWARE):
        granted = compared.model(name).predict(rows) == spec.favourable
        right = granted == (rows[spec.outcome] == spec.favourable)
        groups = {"sensitive_features": rows[compared.attribute], "sample_weight": rows["w"]}
        assert lines.at[name, "accuracy"] == pytest.approx(np.average(right, weights=rows["w"]))
        assert lines.at[name, "gap"] == pytest.approx(demographic_parity_difference(granted, granted, **groups))
    assert lines.at["Vendor", "accuracy"] == pytest.approx(lines.at["Ours", "accuracy"], abs=0.02)
    assert lines.at["Words", "accuracy"] == lines.at["Vendor", "accuracy"]
    assert lines.at["Scores", "accuracy"] == pytest.approx(lines.at["Ours", "accuracy"], abs=0.01)


def test_the_python_builds_a_model_with_the_same_answers(compared, loans):
    table = loans[0]
    for name in compared.table.groupby("kind")["model"].first().drop("Your model"):
        names = {"fairlab": fairlab, "table": table}
        with hushed():
            exec(compared.code(name), names)
        assert (names["model"].predict(table) == compared.model(name).predict(table)).all(), name


def test_gains_and_losses_are_counted_person_by_person(compared, loans):
    rows = compared.split.final.dataset.frame
    before, after = (compared.model(name).predict(rows) == loans[1].favourable for name in (TREES, AWARE))
    for line in compared.changes(AWARE, against=TREES).itertuples():
        member = (rows[line.attribute] == line.group).to_numpy()
        assert (line.gain, line.lose) == ((after & ~before)[member].sum(), (before & ~after)[member].sum())


def test_a_failing_model_is_named_and_own_models_carry_their_caution(compared):
    assert "Broken" not in compared.table["model"].tolist()
    about = [(caution.kind, caution.facts.get("model")) for caution in compared.cautions]
    assert about[:2] == [("failed", "Broken"), ("failed", "Unread words")]
    assert ("seen_rows", "Ours") in about
    assert "risk" not in compared.model(TREES).feature_names_in_


def test_only_the_repair_that_knows_the_group_reads_any_protected_column(compared, loans):
    unread = loans[0].drop(columns=list(loans[1].protected))
    assert (compared.model(BLIND).predict(unread) == compared.model(BLIND).predict(loans[0])).all()
    assert (compared.audit(AWARE).flips["changed"] > 0).tolist() == [True, False]
    with pytest.raises(InputError, match="Vendor is a column"):
        compared.audit("Vendor")
    with pytest.raises(InputError, match="There is no model 'Trees'"):
        compared.model("Trees")


def test_gains_and_losses_count_from_the_recorded_outcomes_by_default(compared):
    rows = compared.split.final
    assert compared.changes("Constant answer").groupby("attribute")["gain"].sum().max() == (~rows.truth).sum()


def test_the_one_limit_governs_the_card_and_the_repairs(compared):
    assert compared.model("Scorecard").max_ds == compared.model(BLIND).max_gap == compared.model(AWARE).max_gap == 0.05
    assert compared.table["meets_limit"].equals(compared.table["gap"] <= 0.05)


def made_up(chance, rows=5_000, **settings):
    """Synthetic: women have less skill on record, which nothing else betrays, and `tidy` is the same in both sexes."""
    random = np.random.default_rng(0)
    woman = random.random(rows) < 0.5
    table = pd.DataFrame({"sex": np.where(woman, "F", "M"), "skill": random.normal(size=rows) - woman})
    table["tidy"] = random.integers(2, size=rows)
    table["hired"] = random.random(rows) < chance(table)
    with hushed():
        return compare_models(table, fairlab.Spec("hired", True, ["sex"]), **settings)


def test_the_simplest_of_equally_good_models_is_recommended():
    assert made_up(lambda table: 0.1 + 0.8 * table["tidy"], max_gap=0.1).recommended == "Scorecard"


def test_the_model_that_meets_the_limit_is_recommended_and_one_that_misses_it_says_so():
    compared = made_up(lambda table: 1 / (1 + np.exp(-3 * table["skill"] - 1.5)), max_gap=0.08)
    assert compared.recommended == AWARE
    assert [caution.kind for caution in compared.cautions_on(TREES)] == ["limit_missed"]


@pytest.mark.parametrize(("objective", "useful"), [("accuracy", False), ("balanced_accuracy", True)])
def test_a_model_no_better_than_the_commonest_answer_is_never_recommended(objective, useful):
    compared = made_up(lambda table: 0.02 + 0.15 * table["tidy"], max_gap=0.1, objective=objective)
    assert (compared.recommended is not None) == compared.table["useful"].any() == useful
    assert ("no_better" in [caution.kind for caution in compared.cautions_on("Scorecard")]) != useful

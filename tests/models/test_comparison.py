from copy import copy
from dataclasses import replace

import numpy as np
import pytest
from fairlearn.metrics import demographic_parity_difference

import fairlab
from fairlab import InputError
from fairlab.analysis.model_comparison import compare_models
from fairlab.models.candidates import AWARE, BLIND, TREES, training_rows

pytestmark = pytest.mark.filterwarnings("ignore::fairlab.FairlabWarning")


@pytest.fixture(scope="module")
def loans():
    table, spec = fairlab.load_example("loans", rows=1_000)
    random = np.random.default_rng(0)
    risk = 10 - table["income"].rank(pct=True) * 10
    more = {"risk": risk, "w": random.uniform(1, 3, len(table)), "branch": random.integers(60, size=len(table))}
    return table.assign(**more), replace(spec, weight="w", cluster="branch")


@pytest.fixture(scope="module")
def compared(loans):
    rich = loans[0]["income"].median()
    own = {"Ours": lambda rows: rows["income"] > rich, "Vendor": ("risk", 5, "below"), "Broken": lambda rows: 1 / 0}
    return compare_models(*loans, own, max_gap=0.05)


def test_every_model_is_judged_on_the_same_rows_that_none_was_fitted_on(compared, loans):
    table, spec = loans
    rows = table.set_index(spec.id).loc[compared._split.choosing.dataset.frame.index]
    assert not rows.index.isin(training_rows(table, spec)[0].index).any()
    lines = compared.table.set_index("model")
    for name in (lines.index[0], "Scorecard", TREES, BLIND, AWARE):
        granted = compared.model(name).predict(rows) == spec.favourable
        right = granted == (rows[spec.outcome] == spec.favourable)
        groups = {"sensitive_features": rows[compared.attribute], "sample_weight": rows["w"]}
        assert lines.at[name, "accuracy"] == pytest.approx(np.average(right, weights=rows["w"]))
        assert lines.at[name, "gap"] == pytest.approx(demographic_parity_difference(granted, granted, **groups))
    assert lines.at["Vendor", "accuracy"] == pytest.approx(lines.at["Ours", "accuracy"], abs=0.02)


def test_the_python_builds_a_model_with_the_same_answers(compared, loans):
    table = loans[0]
    for name in compared.table.groupby("kind")["model"].first().drop("Your model"):
        names = {"fairlab": fairlab, "table": table}
        exec(compared.code(name), names)
        assert (names["model"].predict(table) == compared.model(name).predict(table)).all(), name


def test_gains_and_losses_are_counted_person_by_person(compared, loans):
    rows = compared._split.final.dataset.frame
    before, after = (compared.model(name).predict(rows) == loans[1].favourable for name in (TREES, AWARE))
    for line in compared.changes(AWARE, against=TREES).itertuples():
        member = (rows[line.attribute] == line.group).to_numpy()
        assert (line.gain, line.lose) == ((after & ~before)[member].sum(), (before & ~after)[member].sum())


def test_a_failing_model_is_named_and_own_models_carry_their_caution(compared):
    assert "Broken" not in compared.table["model"].tolist()
    assert "Broken could not be compared" in compared.cautions[0]
    assert any("Ours may have been fitted on the held-out rows" in caution for caution in compared.cautions)
    assert "risk" not in compared.model(TREES).feature_names_in_


def test_only_the_repair_that_knows_the_group_reads_any_protected_column(compared, loans):
    assert compared.audit(BLIND).flips["changed"].tolist() == [0, 0]
    assert (compared.audit(AWARE).flips["changed"] > 0).tolist() == [True, False]
    with pytest.raises(InputError, match="Vendor is a column"):
        compared.audit("Vendor")
    with pytest.raises(InputError, match="There is no model 'Trees'"):
        compared.model("Trees")


@pytest.mark.parametrize(("repaired", "said"), [(0.05, False), (0.15, True)])
def test_the_summary_says_when_the_repair_did_not_narrow_the_gap(compared, repaired, said):
    other = copy(compared)
    other.table = compared.table.assign(gap=np.where(compared.table["model"] == BLIND, repaired, 0.1))
    assert ("did not narrow" in type(other).summary.func(other)) is said

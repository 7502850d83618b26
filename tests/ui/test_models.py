import json

import pytest

import fairlab
from fairlab.errors import hushed
from fairlab.rules.settings import ModelSettings, ScoreColumn
from fairlab.ui.screens.models import Choice, ModelsScreen


@pytest.fixture(scope="module")
def loans():
    return fairlab.load_example("loans", rows=400)


def test_the_screen_gives_what_python_gives(loans):
    own = {"Ours": lambda rows: rows["income"] > 40_000, "Broken": lambda rows: None}
    settings = {"attribute": loans[1].protected[1], "constraint": "equal_opportunity", "objective": "balanced_accuracy"}
    screen = ModelsScreen(*loans, models=own)
    screen._state.model_settings = ModelSettings(**settings)
    with hushed():
        expected = fairlab.compare_models(*loans, own, **settings)
    assert screen.compared.table.equals(expected.table)
    assert (screen.compared.cautions, screen.compared.summary) == (expected.cautions, expected.summary)


def test_a_column_is_kept_from_the_models_only_while_it_is_the_score(loans):
    state = ModelsScreen(*loans)._state
    state.own_scores = ScoreColumn("income", 40_000)
    split = state.jobs["split"].result()
    assert "income" not in split.train.features
    assert state.dataset.spec == loans[1]
    state.own_scores = ScoreColumn("income", 50_000)
    assert state.jobs["split"].result() is split
    state.own_scores = ScoreColumn()
    assert "income" in state.jobs["split"].result().train.features


def test_the_settings_are_saved_with_the_analysis(loans, tmp_path):
    chosen = {"attribute": "sex", "constraint": "equalized_odds", "objective": "balanced_accuracy", "column": "income"}
    fairlab.Analysis(*loans, models=chosen | {"max_gap": 0.07, "cutoff": 40_000}).save(path := tmp_path / "saved.json")
    assert json.loads(path.read_text("utf-8"))["models"].items() >= chosen.items()
    choices = fairlab.Analysis.load(path, loans[0])._steps["choices"]
    assert choices.model_settings == ModelSettings("sex", "equalized_odds", 0.07, "balanced_accuracy")
    assert choices.own_scores == ScoreColumn("income", 40_000)


def test_a_model_of_an_amount_is_audited_as_itself_or_as_a_column():
    table, spec = fairlab.load_example("payroll", rows=400)
    table["offer"] = table[spec.outcome].mean() + 5_000 * (
        table[spec.protected[0]] == table[spec.protected[0]].mode()[0]
    )
    state = ModelsScreen(table, spec)._state
    choice = Choice(state)
    with pytest.raises(fairlab.InputError, match="column of its predictions"):
        choice.audit.result()
    state.own_scores = ScoreColumn("offer")
    assert any(found.estimate == pytest.approx(5_000) for found in choice.audit.result().found)
    state.own_models = {
        "Ours": lambda rows: 50_000 + 1_000.0 * (rows[spec.protected[0]] == table[spec.protected[0]].mode()[0])
    }
    assert choice.audit.result().flips["size"].iloc[0] == pytest.approx(1_000)

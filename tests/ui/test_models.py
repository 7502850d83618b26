import json
from dataclasses import replace

import pytest

import fairlab
from fairlab.errors import hushed
from fairlab.rules.settings import ModelSettings, ScoreColumn
from fairlab.ui import ModelsScreen
from tests.ui.driving import Desk


@pytest.fixture(scope="module")
def loans():
    table, spec = fairlab.load_example("loans", rows=400)
    return table, replace(spec, features=["income", table.select_dtypes("number").columns.drop("income")[0]])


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
    name = spec.protected[0]
    common = table[name].mode()[0]
    table["offer"] = table[spec.outcome].mean() + 5_000 * (table[name] == common)
    desk = Desk(ModelsScreen(table, spec), "Model audit")
    assert "column of its predictions" in desk.text
    desk.click("Add your own model")
    desk["Column of scores"] = "offer"
    assert "5,000" in desk.text
    desk.state.own_models = {"Ours": lambda rows: 50_000 + 1_000.0 * (rows[name] == common)}
    desk["Model"] = "Ours"
    assert "1,000" in desk.text.partition("What a swap changes")[2].partition("Findings on its answers")[0]


def test_a_model_is_picked_audited_and_written_as_python(german):
    table, spec = german[0], replace(german[1], features=["duration_months", "savings", "amount"])
    screen = ModelsScreen(table, spec)
    screen._state.model_settings = ModelSettings(constraint="equal_opportunity", objective="balanced_accuracy")
    desk = Desk(screen)
    desk["Limit"], desk["Model"] = "3 points", "Repaired trees, group known"
    assert "the limit of 3 points by age" in desk.text
    assert "reads age to set each person’s cut-off" in desk.text
    assert "Gap in true positive rates by age" in desk.text
    desk.click("Python that builds it")
    with hushed():  # 600 rows are too few for this limit, and the fit says so
        exec(desk.download("Save the Python"), script := {"table": table})
    assert (script["model"].blind, script["model"].protected) == (False, ["age"])

    desk.click("See its audit")
    assert "Swapping only age changes" in desk.text
    assert "Findings on its answers for 200" in desk.text
    assert "What a swap changes" in desk.download("Save the model’s report")
    desk.open("Scorecard")
    assert desk["Limit"].value == "3 points"
    assert desk.csv("Save the scorecard as CSV")["points"].dropna().abs().sum() > 0

    desk.open("Compare")
    desk.click("Add your own model")
    desk["Column of scores"] = "duration_months"
    assert "Column duration_months could not be compared" in desk.text
    desk["Favourable"], desk["Cut-off"] = "at or below it", "24,5"
    assert (desk.state.own_scores, desk["Model"].value) == (
        ScoreColumn("duration_months", 24.5, "below"),
        "Column duration_months",
    )

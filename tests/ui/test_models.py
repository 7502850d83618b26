import pytest

import fairlab
from fairlab.models.candidates import BLIND, TREES
from fairlab.ui.screens.models.screen import ModelsScreen

pytestmark = pytest.mark.filterwarnings("ignore::fairlab.FairlabWarning")


def test_the_screen_gives_what_python_gives_and_follows_its_choices():
    table, spec = fairlab.load_example("loans", rows=400)
    own = {"Ours": lambda rows: rows["income"] > 40_000, "Broken": lambda rows: None}
    screen = ModelsScreen(table, spec, models=own)
    work = screen._work
    work.choose(attribute=spec.protected[1], constraint="equal_opportunity")
    expected = fairlab.compare_models(table, spec, own, attribute=spec.protected[1], constraint="equal_opportunity")
    assert screen.compared.table.equals(expected.table)
    assert screen.compared.cautions == expected.cautions
    assert work.picked.name == "Ours"

    work.choose(wanted=BLIND)
    trees = screen.compared.model(TREES)
    work.choose(max_gap=0.1)
    assert screen.compared.model(TREES) is trees
    assert (work.picked.name, work.picked.model.max_gap) == (BLIND, 0.1)

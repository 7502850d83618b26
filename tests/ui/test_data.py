"""The sidebar and the Data screen, driven through their widgets."""

import numpy as np
import pandas as pd
import pytest
from markupsafe import Markup

from fairlab.tables.profile import column_warnings
from fairlab.ui import DataScreen
from fairlab.ui.screens.data import _Reading
from fairlab.ui.screens.data_columns import ColumnsView


class Desk:
    def __init__(self, table, spec):
        screen = DataScreen(table, spec)
        self.state = screen._state
        self.columns, self.reading = ColumnsView(self.state), _Reading(self.state)
        for view in (screen, self.columns, self.reading):
            view.__panel__()
        self.source, self.roles, self.guesses, _ = screen._open_children

    def upload(self, table, name="people.csv", **options):
        self.source._receive(name, table.to_csv(index=False, **options).encode())

    def correct(self, column, control, value):
        self.columns._column.value = column
        getattr(self.columns, f"_{control}").value = value

    @property
    def spec(self):
        return self.state.dataset.spec

    @property
    def notice(self):
        return Markup(self.guesses._text.object).striptags()


@pytest.fixture
def desk(german):
    return Desk(*german)


@pytest.fixture
def people():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "case": [f"K{row}" for row in range(60)],
            "sex": random.choice(["f", "m"], 60),
            "region": random.choice(["north", "south"], 60),
            "income": ["pending", *random.choice(90_000, 59, replace=False)],
            "children": random.choice(["0", "1", "2", "3+"], 60),
            "decision": random.choice(["approved", "refused"], 60),
        }
    )


def test_guessed_types_and_columns_left_out_are_named(desk, people):
    desk.upload(people)
    assert desk.state.dataset.features == ["sex", "region", "income", "children"]
    assert "Left out of the comparison by a guess: 'case' (as the id)." in desk.notice
    assert "'income' is taken to hold numbers, with 'pending' as missing" in desk.notice
    desk.correct("income", "type", "category")
    desk.correct("case", "role", "ignored")
    assert "'income'" not in desk.notice
    assert "'case'" not in desk.notice


@pytest.mark.parametrize("kind", ["number", "category"])
def test_the_warning_about_a_stray_word_goes_once_the_type_is_set(desk, people, kind):
    desk.upload(people)
    (warning,) = column_warnings(desk.state.dataset)
    assert "'children' holds mostly numbers" in warning
    desk.correct("children", "type", kind)
    assert [*desk.state.source.cautions, *column_warnings(desk.state.dataset)] == []


def test_a_guess_is_pointed_out_until_it_is_changed_or_confirmed(desk, people):
    assert desk.notice == ""
    desk.upload(people)
    desk.correct("region", "missing", "drop")
    assert "The outcome, the favourable value and the protected attributes are guesses." in desk.notice
    desk.roles._protected.value = ["region"]
    assert "The outcome and the favourable value are guesses." in desk.notice
    desk.guesses._confirm.clicks += 1
    assert desk.notice == ""
    desk.roles._outcome.value = "children"
    assert "The favourable value is a guess." in desk.notice
    assert "by a guess: 'decision'." in desk.notice
    desk.roles._favourable.value = ["0"]
    assert "favourable" not in desk.notice

"""The sidebar and the Data screen, driven through their widgets."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from markupsafe import Markup

from fairlab import Pairs, Spec
from fairlab.analysis.saved import to_json
from fairlab.audit.settings import AuditSettings
from fairlab.data.profile import column_warnings
from fairlab.ui import DataScreen, ReportScreen
from fairlab.ui.screens.data.columns import ColumnsView
from fairlab.ui.screens.data.screen import _Reading
from fairlab.ui.state import from_file


class Desk:
    def __init__(self, table, spec):
        screen = DataScreen(table, spec)
        self.state = screen._state
        self.columns, self.reading = ColumnsView(self.state), _Reading(self.state)
        for view in (screen, self.columns, self.reading):
            view.__panel__()
        self.source, self.roles, self.guesses, _ = screen._open_children

    def upload(self, table, name="people.csv", **options):
        self.state.open_file(name, table.to_csv(index=False, **options).encode())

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


def test_reading_again_keeps_roles_pairs_and_earlier_options(desk, people):
    state = desk.state
    content = people.to_csv(index=False, sep=":").encode()
    state.load(partial(from_file, "people.csv", content, delimiter=":", missing_values=[-99]))
    assert (desk.reading._options["delimiter"].value, desk.reading._missing.value) == (":", "-99")
    state.change_spec(favourable="refused", protected=["region"], ignore=["sex"], bins={"income": [500]})
    state.param.update(pairs=Pairs([("K1", "K2", True)]), audit_settings=AuditSettings(k=5))
    desk.reading._missing.value += "; pending"
    desk.reading._read_again()
    assert state.source.options == {"delimiter": ":", "missing_values": ["-99", "pending"]}
    assert desk.spec == Spec("decision", "refused", ["region"], id="case", ignore=["sex"], bins={"income": [500]})
    assert (state.pairs, state.audit_settings.k) == (Pairs([("K1", "K2", True)]), 5)
    assert list(state.guessed) == [("role", "case")]


def test_reading_again_names_what_it_cannot_keep(desk, people):
    desk.upload(people.rename(columns={"region": "région"}))
    desk.state.change_spec(favourable="refused", protected=["sex", "région"], reference={"région": "south"})
    desk.reading._options["encoding"].value = "cp1252"
    desk.reading._read_again()
    assert (desk.spec.favourable, desk.spec.protected, desk.spec.reference) == ("refused", ("sex",), {})
    assert "again: the reference group of 'région', 'région' as protected." in desk.notice


@pytest.mark.parametrize(("columns", "a", "b", "kept"), [(slice(None), "K1", "K2", 1), (slice(1, None), 1, 2, 0)])
def test_when_rows_come_or_go_only_an_id_column_keeps_the_pairs(desk, people, columns, a, b, kept):
    header, rows = people.iloc[:, columns].to_csv(index=False).split("\n", 1)
    content = f"{header}\n{rows.split()[0].replace('K0', 'K99').rsplit(',', 1)[0]}\n{rows}"
    desk.state.load(partial(from_file, "people.csv", content.encode(), ragged_rows="skip"))
    desk.state.pairs = Pairs([(a, b, True)])
    desk.reading._options["ragged_rows"].value = "pad"
    desk.reading._read_again()
    assert (len(desk.state.dataset.table), len(desk.state.pairs)) == (61, kept)
    assert ("1 pair whose people cannot be found again" in desk.notice) == (not kept)


def test_a_file_that_failed_is_read_again_with_a_form_of_its_own(desk, people):
    desk.state.load(partial(from_file, "people.csv", people.to_csv().encode(), missing_values=["pending"]))
    desk.state.open_file("empty.csv", b"")
    desk.reading._discard.clicks += 1
    assert desk.reading._missing.value == "pending"
    desk.state.open_file("dates.csv", b"applied,approved\n01/02/2024,yes\n03/04/2024,no\n")
    assert (desk.state.source.name, desk.reading._missing.value) == ("people.csv", "")
    desk.reading._options["day_first"].value = True
    desk.reading._read_again()
    assert desk.state.dataset.frame["applied"].dt.month.tolist() == [2, 4]
    assert desk.state.source.options == {"day_first": True}


@pytest.mark.parametrize("detour", ["back", "unreadable"])
def test_a_saved_analysis_reopens_on_the_table_on_screen(desk, people, detour):
    state = desk.state
    desk.upload(people)
    saved, spec = to_json(state.source, state.dataset, state.choices), desk.spec
    state.change_spec(protected=["region"])
    if detour == "back":
        desk.upload(people.head(30), "other.csv")
        desk.source._go_back()
        assert "Read people.csv another way" in desk.reading._file.object
    else:
        state.open_file("empty.csv", b"")
    ReportScreen(state)._reopen("analysis.json", saved.encode())
    assert (state.source.name, state.upload[0], desk.spec) == ("people.csv", "people.csv", spec)
    desk.source._example.value = "german"
    assert not desk.reading._form.visible


@pytest.mark.parametrize(
    ("typed", "edges"),
    [("3 000; 6 000", (3000, 6000)), ("25, 60", (25, 60)), ("2.5;", (2.5,)), ("3 000", None), ("2,500", None)],
)
def test_bin_edges_are_read_as_meant_or_refused(desk, typed, edges):
    desk.correct("amount", "bins", typed)
    assert desk.spec.bins.get("amount") == edges
    assert ("one bin edge or several" in desk.columns._notice.object) == (edges is None)


@pytest.mark.parametrize("detour", [["age"], ["amount"], ["age", "amount"]])
def test_going_back_to_an_outcome_restores_the_roles(desk, detour):
    desk.roles._favourable.value = ["bad"]
    before = desk.spec
    for name in [*detour, "credit"]:
        desk.roles._outcome.value = name
    assert (desk.spec, desk.notice) == (before, "")


def test_planting_more_bias_keeps_the_work(desk):
    state = desk.state
    desk.source._example.value = "loans"
    desk.roles._ignore.value = ["unbiased_decision", "postcode"]
    state.audit_settings = AuditSettings(k=5)
    before, approved = (desk.spec, state.choices), state.dataset.favourable.sum()
    desk.source._bias.value = 0.5
    desk.source._plant_bias()
    assert (desk.spec, state.choices) == before
    assert state.dataset.favourable.sum() < approved


def test_a_score_cannot_be_the_truth(desk):
    desk.correct("amount", "role", "truth")
    assert "is a score" in desk.columns._notice.object
    assert (desk.spec.truth, desk.columns._role.value) == (None, "feature")

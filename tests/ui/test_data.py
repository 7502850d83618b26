"""The Data screen and the upload, driven through their widgets."""

import io
from functools import partial

import numpy as np
import pandas as pd
import pytest

from fairlab import InputError, Pairs, Spec
from fairlab.analysis.saved import from_json, to_json
from fairlab.audit.measures import AuditSettings
from fairlab.io.options import CHOICES, CONTROLS
from fairlab.ui import DataScreen, Workbench
from fairlab.ui.screens.data import describe_columns
from fairlab.ui.state import from_example, from_file, from_frame
from tests.ui.driving import Desk


class DataDesk(Desk):
    def correct(self, column, label, value):
        self.open("Columns")
        self["Column"] = column
        self[label] = value

    def read_again(self, **options):
        self.open("Reading")
        for option, value in options.items():
            self[CONTROLS[option]] = value
        self.click("Read again")

    def option(self, name):
        self.open("Reading")
        return self[CONTROLS[name]].value


@pytest.fixture
def desk(german):
    return DataDesk(DataScreen(german[0].head(100)[["age", "amount", "credit"]], german[1]))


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


def test_a_column_that_is_left_out_says_why_and_can_be_brought_back(desk, people):
    desk.upload(people.assign(letter=people["decision"].str.upper()))
    assert desk.state.dataset.features == ["sex", "region", "income", "children"]
    described = describe_columns(desk.state.dataset)
    assert described.loc["letter", "Role"] == "left out"
    assert described.loc["income", ["Type", "Distinct", "Missing"]].tolist() == ["number", 59, 1]
    desk.open("Columns")
    desk.tap(6)
    assert "copies the outcome" in desk.text
    desk["Take it as it stands"] = True
    assert list(desk.state.dataset.contested) == ["letter"]


def test_labels_and_a_unit_are_edited_and_saved(desk, people):
    state = desk.state
    desk.upload(people)
    state.change_spec(outcome="income", favourable=None, amount=True, types={"income": "number"})
    desk.correct("income", "Called in", "yearly pay")
    desk.correct("income", "Unit", "$")
    desk["Column"] = "sex"
    assert (desk["Called in"].value, desk.all("Unit")) == ("", [])
    desk["“f” is called"] = "women"
    desk["“m” is called"] = "men"
    spec = from_json(to_json(state.source, state.dataset, state.choices, state.guessed).encode(), "saved").spec
    assert (spec.labels, spec.unit) == ({"income": "yearly pay"}, "$")
    assert spec.value_labels == {"sex": {"f": "women", "m": "men"}}


def test_a_group_is_named_as_unknown_and_only_some_rows_are_analysed(desk, people):
    desk.upload(people)
    largest = desk.state.dataset.reference("sex")
    desk.correct("sex", "Groups that mean", [largest])
    assert desk.state.dataset.reference("sex") != largest
    desk.correct("region", "Analyse only", ["north"])
    assert len(desk.state.dataset) == (people["region"] == "north").sum()
    assert list(desk["Analyse only"].options) == ["north", "south"]


def test_the_previous_table_is_still_the_previous_one_after_a_type_is_changed(desk, people):
    desk.upload(people.assign(tariff=["1.1", "1.10"] * 30))
    desk.correct("tariff", "Type", "category")
    assert desk.state.dataset.groups("tariff").nunique() == 2
    desk.click("Back to the previous table")
    assert (desk.state.source.name, len(desk.screen.table)) == ("your table", 100)


def test_a_german_amount_with_stray_texts_can_be_set_to_a_number(desk, people):
    amounts = ["offen", "k. A.", *(f"{row % 9 + 1}.{100 + 13 * row}" for row in range(58))]
    content = people.assign(betrag=amounts).to_csv(index=False, sep=";").encode()
    desk.state.load(partial(from_file, "people.csv", content, decimal=","))
    desk.correct("betrag", "Type", "number")
    assert desk.state.loading.status == "ready"
    assert desk.state.dataset.frame["betrag"].fillna(-1).tolist()[:4] == [-1, -1, 1100, 2113]


@pytest.mark.parametrize("written", [["1.1", "1.10", "1.2", "1.20"], ["1", "1-", "2", "2-"]])
def test_correcting_a_type_brings_back_the_text_of_the_file(desk, people, written):
    state = desk.state
    desk.upload(people.assign(tariff=written * 15))
    state.change_spec(protected=["tariff"])
    state.pairs = pairs = Pairs([("K1", "K2", True)])
    assert "set the type of 'tariff' to “text as written”" in state.source.cautions[0]
    desk.correct("tariff", "Type", "category")
    assert (state.dataset.groups("tariff").tolist(), state.source.cautions) == (written * 15, ())
    assert (desk.spec.protected, state.pairs) == (("tariff",), pairs)
    saved = to_json(state.source, state.dataset, state.choices, state.guessed).encode()
    desk.correct("tariff", "Type", "number")
    assert (state.dataset.frame["tariff"].dtype.kind in "if", state.source.options) == (True, {})
    state.reopen("a.json", saved)
    assert state.dataset.groups("tariff").tolist() == written * 15


def test_plain_numbers_keep_their_order_as_a_category(desk, people):
    desk.upload(people.assign(grade=[2, 10] * 30))
    desk.correct("grade", "Type", "category")
    assert (list(desk.state.dataset.frame["grade"].cat.categories), desk.state.source.options) == (["2", "10"], {})


def test_a_code_is_made_missing_in_one_column(desk, people):
    desk.upload(people.assign(age=[99, 40] * 30, tenure=[3, 99, 5] * 20))
    desk.correct("tenure", CONTROLS["missing_values"], "99")
    desk.read_again(missing_values="pending")
    assert desk.state.source.options == {"missing_values": {"tenure": ["99"], "*": ["pending"]}}
    assert desk.state.dataset.table[["age", "tenure", "income"]].isna().sum().tolist() == [0, 20, 1]


def test_the_sheet_is_picked_from_a_list(desk, people):
    with pd.ExcelWriter(file := io.BytesIO()) as book:
        for name, rows in {"January": people, "Blank": pd.DataFrame(), "February": people.head(40)}.items():
            rows.to_excel(book, sheet_name=name, index=False)
    desk.state.open_file("people.xlsx", file.getvalue())
    sheet = desk["Sheet"]
    assert sheet.values == ["(choose)", "January", "February"]
    sheet.value = "February"
    desk.read_again(missing_values="pending")
    assert (len(desk.state.dataset), sheet.values, sheet.value) == (
        40,
        ["January", "February"],
        "February",
    )
    sheet.value = "January"
    assert len(desk.state.dataset) == 60
    desk.upload(people)
    assert not desk.all("Sheet")


def test_people_are_named_by_their_id_or_else_their_line(desk, people):
    state = desk.state
    assert state.source.name_row(state.dataset, 775) == "row 775"
    state.open_file("people.csv", b"Title\n\n" + people.to_csv(index=False).encode())
    assert state.source.name_row(state.dataset, "K7") == "case K7"
    assert state.source.find_row(state.dataset, " case K7") == "K7"
    desk.correct("case", "Role", "ignored")
    assert state.source.name_row(state.dataset, 7) == "line 11"
    assert [state.source.find_row(state.dataset, typed) for typed in ("11", "Line 11")] == [7, 7]
    with pytest.raises(InputError, match="Nobody in the analysis has line '2'"):
        state.source.find_row(state.dataset, "2")


def test_reading_again_keeps_the_design_and_the_features(desk, people):
    desk.upload(people.assign(n=[1, 2] * 30, w=1.5, pay=np.arange(60) * 7 % 50))
    design = {"count": "n", "weight": "w", "cluster": "children", "features": ["region"]}
    desk.state.change_spec(outcome="pay", favourable=None, amount=True, leave_out=[0], **design)
    before = desk.spec
    desk.read_again(encoding="utf-8")
    assert (desk.spec, desk.state.source.options) == (before, {"encoding": "utf-8"})


def test_reading_again_keeps_roles_pairs_and_earlier_options(desk, people):
    state = desk.state
    content = people.to_csv(index=False, sep=":").encode()
    state.load(partial(from_file, "people.csv", content, delimiter=":", missing_values=[-99]))
    assert (desk.option("delimiter"), desk.option("missing_values")) == (":", "-99")
    state.change_spec(favourable="refused", protected=["region"], ignore=["sex"], bins={"income": [500]})
    state.param.update(pairs=Pairs([("K1", "K2", True)]), audit_settings=AuditSettings(k=5))
    desk.read_again(missing_values="-99; pending")
    assert state.source.options == {"delimiter": ":", "missing_values": ["-99", "pending"]}
    assert desk.spec == Spec("decision", "refused", ["region"], id="case", ignore=["sex"], bins={"income": [500]})
    assert (state.pairs, state.audit_settings.k) == (Pairs([("K1", "K2", True)]), 5)
    assert state.guessed == {}


def test_reading_again_names_what_it_cannot_keep(desk, people):
    desk.upload(people.rename(columns={"region": "région"}))
    desk.state.change_spec(favourable="refused", protected=["sex", "région"], reference={"région": "south"})
    desk.read_again(encoding="cp1252")
    assert (desk.spec.favourable, desk.spec.protected, desk.spec.reference) == ("refused", ("sex",), {})
    assert "again: the reference group of 'région', 'région' as protected." in desk.text


@pytest.mark.parametrize(("columns", "a", "b", "kept"), [(slice(None), "K1", "K2", 1), (slice(1, None), 1, 2, 0)])
def test_when_rows_come_or_go_only_an_id_column_keeps_the_pairs(desk, people, columns, a, b, kept):
    header, rows = people.iloc[:, columns].to_csv(index=False).split("\n", 1)
    content = f"{header}\n{rows.split()[0].replace('K0', 'K99').rsplit(',', 1)[0]}\n{rows}"
    desk.state.load(partial(from_file, "people.csv", content.encode(), ragged_rows="skip"))
    desk.state.pairs = Pairs([(a, b, True)])
    desk.read_again(ragged_rows=CHOICES["ragged_rows"]["pad"])
    assert (len(desk.state.dataset.table), len(desk.state.pairs)) == (61, kept)
    assert ("1 pair whose people cannot be found again" in desk.text) == (not kept)


def test_a_file_that_failed_is_read_again_with_a_form_of_its_own(desk, people):
    desk.state.load(partial(from_file, "people.csv", people.to_csv().encode(), missing_values=["pending"]))
    desk.state.open_file("empty.csv", b"")
    desk.click("Discard this file")
    assert desk.option("missing_values") == "pending"
    desk.state.open_file("dates.csv", b"applied,approved\n01/02/2024,yes\n03/04/2024,no\n")
    assert (desk.state.source.name, desk.option("missing_values")) == ("people.csv", "")
    desk.read_again(day_first="the day")
    assert desk.state.dataset.frame["applied"].dt.month.tolist() == [2, 4]
    assert desk.state.source.options == {"day_first": True}


@pytest.mark.parametrize("detour", ["back", "unreadable"])
def test_a_saved_analysis_reopens_on_the_table_on_screen(desk, people, detour):
    state = desk.state
    desk.upload(people)
    saved, spec = to_json(state.source, state.dataset, state.choices, state.guessed), desk.spec
    state.change_spec(protected=["region"])
    if detour == "back":
        desk.upload(people.head(30), "other.csv")
        desk.click("Back to the previous table")
        desk.open("Reading")
        assert "Read people.csv another way" in desk.text
    else:
        state.open_file("empty.csv", b"")
        desk.click("Discard this file")
    state.reopen("analysis.json", saved.encode())
    assert (state.source.name, state.upload[0], desk.spec) == ("people.csv", "people.csv", spec)
    state.load(partial(from_example, "loans", rows=50))
    assert not desk.all("Read again")


@pytest.mark.parametrize(
    ("typed", "edges"),
    [("3 000; 6 000", (3000, 6000)), ("25, 60", (25, 60)), ("2.5;", (2.5,)), ("3 000", None), ("2,500", None)],
)
def test_bin_edges_are_read_as_meant_or_refused(desk, typed, edges):
    desk.correct("amount", "Bin edges", typed)
    assert desk.spec.bins.get("amount") == edges
    assert ("one bin edge or several" in desk.text) == (edges is None)


def test_a_score_cannot_be_the_truth(desk):
    desk.correct("amount", "Role", "truth")
    assert "is a score" in desk.text
    assert (desk.spec.truth, desk["Role"].value) == (None, "feature")


def test_the_count_of_missing_cells_does_not_pass_over_those_written_as_unknown(desk, people):
    desk.state.load(partial(from_frame, people.assign(region=["?", "north", "south"] * 20), None))
    assert "Missing cells 1 most in income; 20 filled cells say unknown, such as '?'" in desk.text


def test_a_saved_analysis_opens_from_the_sidebar_and_then_from_under_report(people):
    desk = Desk(Workbench(people), "Report")
    desk.upload(people)
    desk["Protected attributes"] = ["region"]
    saved = desk.download("Save the analysis")
    for zone in (0, 1):
        desk["Protected attributes"] = ["sex"]
        desk.drop("analysis.json", saved.encode(), zone)
        assert (desk.spec.protected, desk.state.loading.status) == (("region",), "ready")

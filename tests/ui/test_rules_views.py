"""What the Rules screen and the scorecard's view say, without a browser."""

import html
import io
import re

import numpy as np
import pandas as pd
import panel as pn
import pytest

from fairlab import Spec
from fairlab.rules.settings import ModelSettings, ScorecardSettings, Thresholds
from fairlab.ui import RulesScreen
from fairlab.ui.screens import thresholds
from fairlab.ui.screens.rules import GroupsView, PeopleView, TableView
from fairlab.ui.screens.scorecard import CardView
from fairlab.ui.screens.thresholds import ThresholdsView
from fairlab.ui.state import State


@pytest.fixture
def screen():
    rng = np.random.default_rng(0)
    male, skill = rng.random(1000) < 0.5, rng.integers(4, size=1000)
    table = pd.DataFrame({"<b>sex": np.where(male, "<i>m", "f"), "skill": skill})
    table["hired"] = (skill + male + rng.logistic(size=1000) / 2 > 3).astype(int)
    return RulesScreen(table, Spec("hired", 1, ["<b>sex"]))


def words(view):
    markup = " ".join(pane.object for pane in view.__panel__().select(pn.pane.HTML) if pane.visible)
    assert "<i>m" not in markup
    return " ".join(html.unescape(re.sub("<.*?>", " ", markup)).split())


def test_plain_confidence_stands_beside_the_counts_behind_it(screen):
    rule = screen.model.rules_.query("rule == '<b>sex = <i>m'").iloc[0]
    assert abs(rule["confidence"] - rule["hits"] / rule["rows"]) > 0.1
    expected = f"confidence {rule['hits'] / rule['rows']:.1%} ({rule['hits']} of {rule['rows']}), weighted "
    assert f"{expected}{rule['confidence']:.1%}" in words(ThresholdsView(screen._state))


def on_screen_and_in_file(view, search=""):
    layout = view.__panel__()
    layout.select(pn.widgets.TextInput)[0].value = search
    table, (save,) = layout.select(pn.widgets.Tabulator)[0], layout.select(pn.widgets.FileDownload)
    content = save.callback().read()
    saved = pd.read_csv(io.StringIO(content if isinstance(content, str) else content.decode("utf-8-sig")))
    headings = {field: html.unescape(re.sub("<.*?>", "", title)) for field, title in table.titles.items()}
    return table.value.rename(columns=headings), saved


@pytest.mark.parametrize("search", ["", "dropped"])
def test_the_file_of_rules_holds_what_the_screen_shows(screen, search):
    shown, saved = on_screen_and_in_file(TableView(screen._state), search)
    assert 0 < len(saved) <= len(screen.model.rules_) - bool(search)
    assert saved[["rule", "label"]].to_numpy().tolist() == shown[["If", "Then"]].to_numpy().tolist()
    np.testing.assert_allclose(saved["confidence"], saved["hits"] / saved["rows"])
    for name, heading in {"confidence": "Confidence", "weighted_confidence": "Weighted confidence"}.items():
        np.testing.assert_allclose(saved[name], shown[heading], atol=5e-4)


def test_the_file_of_people_holds_what_the_screen_shows(screen):
    shown, saved = on_screen_and_in_file(PeopleView(screen._state), "<i>m")
    assert len(saved)
    assert saved.astype(str).to_numpy().tolist() == shown.astype(str).to_numpy().tolist()


def test_every_view_uses_the_labels(screen):
    names = {"<b>sex": {"<i>m": "gentlemen", "f": "ladies"}, "hired": {"1": "taken on", "0": "turned away"}}
    spec = Spec("hired", 1, ["<b>sex"], labels={"<b>sex": "gender", "skill": "test score"}, value_labels=names)
    state = RulesScreen(screen.table, spec)._state
    assert "If gender is “gentlemen” and test score is 3 , then taken on" in words(ThresholdsView(state))
    assert "ladies" in words(GroupsView(state))
    tables = [on_screen_and_in_file(view(state))[0].to_string() for view in (TableView, PeopleView)]
    for text in (words(ThresholdsView(state)), words(GroupsView(state)), *tables):
        assert not re.search("sex|skill| = ", text)


def test_an_amount_is_cut_at_its_median_and_the_screen_says_so(screen):
    table = screen.table.assign(pay=screen.table["skill"] + np.random.default_rng(0).lognormal(size=1000))
    paid = RulesScreen(table.drop(columns="hired"), Spec("pay", amount=True, protected=["<b>sex"]))
    assert "then pay is above the median" in words(ThresholdsView(paid._state))
    result = paid._state.jobs["rules"].result()
    assert result.kept.all()
    assert f"{result.rules['dci'].max():.3f}" in result.detail


def test_the_buttons_reach_every_selection_of_rules_and_no_other(screen):
    screen._state.thresholds = Thresholds(0)
    counts, view = [screen.model.rules_["kept"].sum()], ThresholdsView(screen._state)
    fewer, more = list(view.__panel__().select(pn.widgets.Button))[:2]
    while not more.disabled:
        more.clicks += 1
        counts.append(screen.model.rules_["kept"].sum())
    assert counts == screen.model.rules_["dci"].round(9).value_counts().sort_index().cumsum().tolist()
    fewer.clicks += 1
    assert screen.model.rules_["kept"].sum() == counts[-2]


def test_a_move_back_to_the_result_that_visitors_share_says_what_it_changed(screen, monkeypatch):
    monkeypatch.setattr(thresholds, "PAUSE_SECONDS", -1)
    state = State(screen._state, **screen._state.snapshot)
    view = ThresholdsView(state)
    words(view)
    state.thresholds = Thresholds(1)
    assert "DCI 0.10 → 1.00 restored" in words(view)
    state.thresholds = Thresholds()
    assert "DCI 1.00 → 0.10 dropped" in words(view)


def test_the_card_looks_up_a_person(screen):
    screen._state.scorecard_settings = ScorecardSettings(3)
    screen._state.model_settings = ModelSettings(max_gap=0.2)
    card, view = screen.scorecard, CardView(screen._state)
    assert "A higher skill never lowers the total." in words(view)
    refused = screen.table[card.predict(screen.table) == 0].tail(1)
    (typed,) = view.__panel__().select(pn.widgets.TextInput)
    typed.value = str(refused.index[0])
    assert f"The total is {card.total_points(refused)[0]}" in words(view)
    assert f"{abs(card.reasons(refused)['points'].iloc[0])} points" in words(view)
    assert f"Their values Column Value skill {refused['skill'].item():g}" in words(view)
    typed.value = "nobody"
    assert "Nobody in the analysis" in words(view)

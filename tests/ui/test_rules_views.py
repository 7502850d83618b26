"""What the Rules screen and the scorecard's view say, without a browser."""

import re

import numpy as np
import pandas as pd
import pytest

from fairlab import Spec
from fairlab.rules.settings import ModelSettings, ScorecardSettings, Thresholds
from fairlab.ui import ModelsScreen, RulesScreen
from fairlab.ui.screens import rules
from fairlab.ui.state import State
from tests.ui.driving import Desk


@pytest.fixture
def screen():
    rng = np.random.default_rng(0)
    male, skill = rng.random(1000) < 0.5, rng.integers(4, size=1000)
    table = pd.DataFrame({"<b>sex": np.where(male, "<i>m", "f"), "skill": skill})
    table["hired"] = (skill + male + rng.logistic(size=1000) / 2 > 3).astype(int)
    return RulesScreen(table, Spec("hired", 1, ["<b>sex"]))


def test_plain_confidence_stands_beside_the_counts_behind_it(screen):
    rule = screen.model.rules_.query("rule == '<b>sex = <i>m'").iloc[0]
    assert abs(rule["confidence"] - rule["hits"] / rule["rows"]) > 0.1
    expected = f"confidence {rule['hits'] / rule['rows']:.1%} ({rule['hits']} of {rule['rows']}), weighted "
    assert f"{expected}{rule['confidence']:.1%}" in Desk(screen).text


@pytest.mark.parametrize("search", ["", "dropped"])
def test_the_file_of_rules_holds_what_the_screen_shows(screen, search):
    desk = Desk(screen, "All rules")
    desk.search.value = search
    shown, saved = desk.table(), desk.csv("Save the rules as CSV")
    assert 0 < len(saved) <= len(screen.model.rules_) - bool(search)
    assert saved[["rule", "label"]].to_numpy().tolist() == shown[["If", "Then"]].to_numpy().tolist()
    np.testing.assert_allclose(saved["confidence"], saved["hits"] / saved["rows"])
    for name, heading in {"confidence": "Confidence", "weighted_confidence": "Weighted confidence"}.items():
        np.testing.assert_allclose(saved[name], shown[heading], atol=5e-4)
    desk.tap(len(shown) - 1)
    assert f"if {shown['If'].iloc[-1]}, then" in desk.text


def test_the_file_of_people_holds_what_the_screen_shows(screen):
    desk = Desk(screen, "People")
    desk.search.value = "<i>m"
    shown, saved = desk.table(), desk.csv("Save the list as CSV")
    assert len(saved)
    assert saved.astype(str).to_numpy().tolist() == shown.astype(str).to_numpy().tolist()
    desk.tap(1)
    assert re.search(f"For row {shown['Row'].iloc[1]}: .* which changed the answer from", desk.text)


def test_every_view_uses_the_labels(screen):
    names = {"<b>sex": {"<i>m": "gentlemen", "f": "ladies"}, "hired": {"1": "taken on", "0": "turned away"}}
    spec = Spec("hired", 1, ["<b>sex"], labels={"<b>sex": "gender", "skill": "test score"}, value_labels=names)
    desk = Desk(RulesScreen(screen.table, spec))
    assert "If gender is “gentlemen” and test score is 3 , then taken on" in desk.text
    for tab in ("Thresholds", "All rules", "Groups", "People"):
        desk.open(tab)
        text = desk.text + (desk.table().to_string() if tab in ("All rules", "People") else "")
        assert "gentlemen" in text
        assert not re.search("sex|skill| = ", text)


def test_an_amount_is_cut_at_its_median_and_the_screen_says_so(screen):
    table = screen.table.assign(pay=screen.table["skill"] + np.random.default_rng(0).lognormal(size=1000))
    paid = RulesScreen(table.drop(columns="hired"), Spec("pay", amount=True, protected=["<b>sex"]))
    assert "then pay is above the median" in Desk(paid).text
    result = paid._state.jobs["rules"].result()
    assert result.kept.all()
    assert f"{result.rules['dci'].max():.3f}" in result.detail


def test_the_dci_scale_ends_where_the_rules_do_so_that_small_scores_can_be_told_apart(screen):
    table = screen.table.assign(hired=screen.table["skill"] + np.random.default_rng(1).logistic(size=1000) > 1.5)
    desk = Desk(RulesScreen(table, Spec("hired", True, ["<b>sex"])))
    highest, slider = desk.screen.model.rules_["dci"].max(), desk["DCI threshold"]
    assert 0 < highest <= slider.end < 0.1
    assert (slider.label, slider.value, desk.state.thresholds) == (
        "DCI threshold: 0.10. End of scale",
        slider.end,
        Thresholds(),
    )
    longest = max(
        map(float, re.findall(r'class="bar kept" style="width: ([\d.]+)%', desk.markup.partition("scale ends")[0]))
    )
    assert longest == pytest.approx(100 * highest / slider.end, abs=0.01)
    assert longest > 40
    desk.click("◂ Drop more")
    assert desk.screen.model.rules_.query("not kept")["dci"].min() > highest - slider.step


def test_the_buttons_reach_every_selection_of_rules_and_no_other(screen):
    screen._state.thresholds = Thresholds(0)
    counts, desk = [screen.model.rules_["kept"].sum()], Desk(screen)
    while not desk["Keep more"].disabled:
        desk.click("Keep more")
        counts.append(screen.model.rules_["kept"].sum())
    assert counts == screen.model.rules_["dci"].round(9).value_counts().sort_index().cumsum().tolist()
    desk.click("◂ Drop more")
    assert screen.model.rules_["kept"].sum() == counts[-2]


def test_a_move_back_to_the_result_that_visitors_share_says_what_it_changed(screen, monkeypatch):
    monkeypatch.setattr(rules, "PAUSE_SECONDS", -1)
    desk = Desk(RulesScreen(State(screen._state, **screen._state.snapshot)))
    desk.state.thresholds = Thresholds(1)
    assert "DCI 0.10 → 1.00 restored" in desk.text
    desk["DCI threshold"] = 0.1
    assert "DCI 1.00 → 0.10 dropped" in desk.text


def test_the_published_method_has_no_proxy_threshold_and_the_proxies_are_ranked(screen):
    desk = Desk(screen)
    desk.click("Which columns give a group away")
    assert ("The strongest proxy for <b>sex is skill" in desk.text, len(desk.all("Proxy threshold"))) == (True, 1)
    desk.click("How the rules are mined")
    desk["Published method"] = True
    assert (screen.model.max_proxy, desk.all("Proxy threshold")) == (None, [])


def test_the_card_looks_up_a_person(screen):
    state = screen._state
    state.param.update(scorecard_settings=ScorecardSettings(3), model_settings=ModelSettings(max_gap=0.2))
    state.tabs = {("Models",): "Scorecard"}
    card, desk = screen.scorecard, Desk(ModelsScreen(screen))
    assert "A higher skill never lowers the total." in desk.text
    refused = screen.table[card.predict(screen.table) == 0].tail(1)
    desk["Look up a person"] = str(refused.index[0])
    assert f"The total is {card.total_points(refused)[0]}" in desk.text
    assert f"{abs(card.reasons(refused)['points'].iloc[0])} points" in desk.text
    assert f"Their values Column Value skill {refused['skill'].item():g}" in desk.text
    desk["Look up a person"] = "nobody"
    assert "Nobody in the analysis" in desk.text

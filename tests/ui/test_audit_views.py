"""What the Audit screen shows, without a browser."""

import html
import re

import holoviews as hv
import numpy as np
import pandas as pd
import panel as pn
import pytest

from fairlab import Spec, findings
from fairlab.plots.models import calibration_plot
from fairlab.ui import AuditScreen
from fairlab.ui.screens.audit import SubgroupsView, _BalanceView, _GapsView, _SensitivityView


def visible_markup(part):
    if isinstance(part, pn.pane.HTML):
        return part.object if part.visible else ""
    return " ".join(map(visible_markup, getattr(part, "objects", []))) if part.visible else ""


def shown(view):
    markup = visible_markup(view.__panel__())
    assert "<i>" not in markup
    assert 'class="error"' not in markup
    return " ".join(html.unescape(re.sub("<.*?>", " ", markup)).split())


@pytest.fixture(scope="module")
def screen():
    """Women are refused in team c, and men, who are the reference group, in team a. Age matters to nobody."""
    random = np.random.default_rng(0)
    table = pd.DataFrame({"sex": random.choice(["F", "M"], 4_000), "<i>team": random.choice(list("abcdef"), 4_000)})
    table["age"] = random.choice(["young", "old"], 4_000, p=[0.02, 0.98])
    chance = 0.8 - 0.7 * (table["sex"] + table["<i>team"]).isin(["Fc", "Ma"]) - 0.1 * (table["sex"] == "F")
    table = table.assign(exam=random.normal(size=4_000), hired=random.random(4_000) < chance)
    return AuditScreen(table, Spec("hired", True, ["sex", "age"], reference={"sex": "M"}))


def test_the_headline_the_tiles_and_the_picture_are_of_one_group(screen):
    for group in [("sex", "F"), ("age", "young")]:
        screen._state.remember(audit_group=group)
        text, line = shown(screen), screen.comparison.gaps.set_index(["attribute", "group"]).loc[group]
        assert screen.comparison.statement(*group).raw in text
        assert f"{line['matched']:,} of {line['rows']:,}" in text
        assert "<i>team" in text
        # An estimate that shows nothing is not the large figure.
        assert ("unclear" in text) == (line["verdict"] == "inconclusive") == (group[0] == "age")


def test_the_folds_draw_their_figures(screen):
    screen._state.remember(audit_group=("sex", "F"))
    balance, gap = screen.comparison.balance.iloc[0], screen.comparison.gaps.loc[0, "gap"]
    assert f"{balance['before']:.2f} → {balance['after']:.2f}" in shown(_BalanceView(screen._state))
    assert f"Mahalanobis {100 * gap:.1f} (" in shown(_SensitivityView(screen._state))
    assert f"{100 * gap:.1f} (" in shown(_GapsView(screen._state))


@pytest.mark.parametrize(("group", "team"), [("F", "c"), ("M", "a")])
def test_a_link_opens_the_subgroup_that_it_names_also_of_the_reference_group(screen, group, team):
    line = screen.findings.subgroups.table.query("group == @group").iloc[0]
    screen._state.remember(subgroup=("sex", group, line["subgroup"]))
    view = SubgroupsView(screen._state)
    assert f"{line['rows']:,} people" in shown(view)
    review = view._cases._review.result()
    assert set(review.query("role == 'person'")["<i>team"]) == {team}
    assert not review.query("sex == @group")["hired"].astype(str).eq("True").any()


def test_the_calibration_plot_draws_each_groups_shares():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"sex": random.choice(["F", "M"], 1_000), "score": random.random(1_000)})
    spec = Spec("score", protected=["sex"], cutoff=0.5, truth="repaid", truth_favourable=True)
    found = findings(table.assign(repaid=random.random(1_000) < table["score"]), spec)
    plot = calibration_plot(found.calibration, found.groups, "sex", found.words)
    drawn = np.concatenate([dots["share"] for dots in plot.traverse(specs=hv.Scatter)])
    assert drawn.tolist() == pytest.approx((100 * found.calibration["share"]).tolist())

"""Shares of the top and of the exposure within pools, and the distance between two rankings."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import fairlab
from fairlab import InputError, Spec
from fairlab.audit.findings import first_findings
from fairlab.audit.measures import AuditSettings
from fairlab.audit.rankings import place_values
from fairlab.data.dataset import prepare
from fairlab.report.document import render

SPEC = Spec("rank", protected=["sex"], pool="post", cutoff=2, favourable_side="below")


def ranked(bias=0.0, seed=0, posts=200):
    """Women apply mostly to the large pools, where few of anyone reach the top."""
    random = np.random.default_rng(seed)
    sizes = random.choice([4, 16], posts)
    post = np.repeat(np.arange(posts), sizes)
    woman = random.random(len(post)) < np.where(sizes[post] > 4, 0.7, 0.2)
    skill = random.normal(size=len(post))
    score = pd.Series(skill - bias * woman + random.normal(size=len(post)))
    rank = score.groupby(post).rank(ascending=False).astype(int)
    return pd.DataFrame({"post": post, "sex": np.where(woman, "F", "M"), "skill": skill, "rank": rank})


def women(table, spec=SPEC):
    return fairlab.rank_shares(table, spec).query("group == 'F'").set_index("measure")


def test_shares_and_exposure_are_those_counted_by_hand():
    table = ranked(0.5)
    found, own = women(table), table["sex"] == "F"
    for measure, values in {"top places": table["rank"] <= 2, "exposure": 1 / np.log2(1 + table["rank"])}.items():
        chance = values.groupby(table["post"]).transform("mean")
        by_hand = [
            values[own].mean(),
            chance[own].mean(),
            values[own].sum() / values.sum(),
            chance[own].sum() / values.sum(),
        ]
        assert found.loc[measure, ["mean", "chance_mean", "share", "chance_share"]].tolist() == pytest.approx(by_hand)
        assert found.at[measure, "gap"] == pytest.approx(by_hand[3] - by_hand[2])


def test_ties_share_their_places():
    exposure = 1 / np.log2([2, 3, 4])
    found = place_values(np.array([5.0, 1, 5, 7]), np.array([0, 0, 0, 1]), np.ones(4))
    assert found == pytest.approx([exposure[1:].mean(), 1, exposure[1:].mean(), 1])


def test_a_score_gives_what_its_rank_gives_and_a_count_what_its_rows_give():
    table = ranked(0.5)
    scored = table.assign(rank=-table["rank"] * 0.1), replace(SPEC, cutoff=None, amount=True, favourable_side="above")
    pd.testing.assert_frame_equal(women(*scored), women(table, replace(SPEC, cutoff=1)))
    table["rank"] = table["rank"].clip(upper=3)
    counted = table.groupby(["post", "sex", "rank"]).size().reset_index(name="people")
    pd.testing.assert_frame_equal(women(counted, replace(SPEC, count="people")), women(table))


def test_in_one_pool_the_variance_is_that_of_all_ways_to_deal_the_places():
    ranks = np.random.default_rng(0).permutation(60) + 1
    table = pd.DataFrame({"sex": ["F"] * 25 + ["M"] * 35, "rank": ranks})
    line = women(table, replace(SPEC, pool=None, cutoff=10)).loc["top places"]
    hypergeometric = 10 * (25 / 60) * (35 / 60) * (50 / 59)
    assert line["high"] - line["gap"] == pytest.approx(norm.isf(0.025) * hypergeometric**0.5 / 10)


def test_pools_of_different_sizes_fake_no_gap_and_a_real_one_is_found():
    table = ranked()
    rates = (table["rank"] <= 2).groupby(table["sex"]).mean()
    assert rates["F"] < 0.7 * rates["M"]
    assert fairlab.findings(table, SPEC).table.empty
    found = fairlab.findings(ranked(0.8), SPEC)
    assert set(found.table["group"]) == {"F"}
    assert set(found.table["kind"]) >= {"impact", "comparable", "ranking"}
    assert set(found.table.query("kind == 'ranking'")["measure"]) == {"top places", "exposure"}
    assert "By chance" in render(found, "Hiring")


def test_groups_that_never_meet_get_no_figure():
    table = ranked().assign(sex=lambda rows: np.where(rows["post"] % 2, "F", "M"))
    assert women(table)["gap"].isna().all()
    assert first_findings(prepare(table, SPEC), AuditSettings()).table.empty


def test_the_distance_between_two_rankings_is_the_cheapest_move_of_their_exposure():
    table = ranked(posts=6).assign(other=lambda rows: rows.groupby("post")["skill"].rank())
    spec = replace(SPEC, features=["skill"])
    found = fairlab.ranking_distances(table, spec, "other").set_index("pool")
    for post, rows in table.assign(skill=table["skill"] / table["skill"].std(ddof=0)).groupby("post"):
        # On a line, the best plan pairs equal quantiles.
        rows = rows.sort_values("skill")
        first, second = (np.cumsum(part) / part.sum() for part in 1 / np.log2(1 + rows[["rank", "other"]].to_numpy().T))
        levels = np.linspace(0, 1, 200_001)[1:-1]
        moves = np.subtract(*(rows["skill"].to_numpy()[np.searchsorted(part, levels)] for part in (first, second)))
        assert found.at[post, "distance"] == pytest.approx(np.mean(moves**2) ** 0.5, rel=1e-3)
    assert fairlab.ranking_distances(table.assign(other=table["rank"]), spec, "other")["distance"].max() < 1e-6
    with pytest.raises(InputError, match="ranks or scores"):
        fairlab.ranking_distances(table.assign(other="first"), spec, "other")

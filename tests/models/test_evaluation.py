"""The split that every model shares, and the figures of any model's answers."""

import pickle

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics

from fairlab import InputError, Spec, discrimination_score
from fairlab.data.dataset import prepare
from fairlab.models import evaluation
from fairlab.models.candidates import fit_scorecard
from fairlab.models.evaluation import Evaluation, HeldOut, split_rows
from fairlab.models.study import RuleStudy
from fairlab.rules.parity import CONSTRAINTS
from fairlab.rules.settings import MiningSettings, ModelSettings, ScorecardSettings, Thresholds


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    group, skill = rng.integers(4, size=1200), rng.integers(10, size=1200)
    score = (skill + group / 2 + rng.normal(size=1200)).round(1)
    columns = {"group": group, "skill": skill, "w": rng.lognormal(size=1200), "firm": rng.integers(40, size=1200)}
    return pd.DataFrame({**columns, "score": score, "y": (score > 5).astype(int)})


def dataset_of(table, outcome="y", favourable=1, **roles):
    return prepare(table, Spec(outcome, favourable, ["group"], features=["group", "skill"], **roles))


def models_of(dataset):
    split = split_rows(dataset)
    return RuleStudy(split, MiningSettings()).at(Thresholds()), fit_scorecard(
        split, ScorecardSettings(2), ModelSettings(max_gap=0.1)
    )


@pytest.mark.parametrize("weight", [None, "w"])
def test_gaps_agree_with_fairlearn(table, weight):
    granted = (table["skill"] + table["group"] > 6).to_numpy()
    found = Evaluation(HeldOut(dataset_of(table, weight=weight)), "any", granted)
    weights = table[weight] if weight else None
    for constraint in CONSTRAINTS:
        peer, gap = getattr(metrics, f"{constraint}_difference"), found.worst_gap("group", constraint)
        expected = peer(table["y"], granted, sensitive_features=table["group"], sample_weight=weights)
        assert gap.low < gap.value == pytest.approx(expected)
    assert found.estimates["Accuracy", ""][0] == pytest.approx(np.average(granted == table["y"], weights=weights))
    assert found.worst_gap("group")[3:] == ("0", "3")


@pytest.mark.parametrize("behind", [0, 0.3])
def test_the_interval_of_the_worst_gap_covers_the_truth_with_many_groups(behind):
    groups, rng = np.arange(400) % 8, np.random.default_rng(0)
    rows = HeldOut(prepare(pd.DataFrame({"g": groups, "y": groups % 2}), Spec("y", 1, ["g"])))
    answers = rng.random((200, 400)) < 0.5 - behind * (groups == 0)
    _, low, high = np.transpose([Evaluation(rows, "", granted).worst_gap("g")[:3] for granted in answers])
    assert ((low <= behind) & (behind <= high)).mean() > 0.92
    assert (low > 0).mean() > behind


def test_clusters_stay_on_one_side_and_widen_the_intervals(table):
    split = split_rows(dataset_of(table, cluster="firm"))
    firms = [set(part.frame["firm"]) for part in (split.train, split.choosing.dataset, split.final.dataset)]
    assert sum(map(len, firms)) == 40
    assert "Each firm stays on one side" in split.note
    by_firm = (table["y"] == 1).to_numpy() ^ (table["firm"] < 10).to_numpy()
    plain, clustered = (
        Evaluation(HeldOut(dataset_of(table, cluster=cluster)), "", by_firm) for cluster in (None, "firm")
    )
    assert np.ptp(clustered.estimates["Accuracy", ""]) > 4 * np.ptp(plain.estimates["Accuracy", ""])


def test_the_people_of_a_count_are_dealt_one_by_one(monkeypatch):
    counts = pd.DataFrame({"group": list("aabb"), "skill": 0, "y": [1, 0, 1, 0], "n": [800, 200, 200, 800]})
    rules = RuleStudy(split_rows(dataset_of(counts, count="n")), MiningSettings()).at(Thresholds(1))
    assert len(rules.split.final) == 400
    assert rules.final.estimates["Accuracy", ""][0] == pytest.approx(0.8, abs=0.05)
    monkeypatch.setattr(evaluation, "MOST_ROWS", 500)
    assert "a random sample of 500 of the 2,000 people" in split_rows(dataset_of(counts, count="n")).note


def test_models_are_fitted_with_the_weights(table):
    rules, card = models_of(dataset_of(table, weight="w"))
    train = rules.split.train.frame
    rule = rules.model.rules_.query("label == 1 and rule.str.contains('group = 3')").iloc[0]
    p, q = (
        np.average(train["y"][side], weights=train["w"][side]) for side in (train["group"] == 3, train["group"] < 3)
    )
    assert rule["dci"] == pytest.approx((p - q) / (p + q), abs=0.002)
    peer = {"sensitive_features": train["group"], "sample_weight": train["w"]}
    gap = metrics.demographic_parity_difference(train["y"], card.model.predict(train), **peer)
    assert card.model.gaps_["worst_gap"].item() == pytest.approx(gap)


def test_an_amount_needs_a_cutoff(table):
    with pytest.raises(InputError, match="give it a cut-off"):
        split_rows(dataset_of(table, "score", None, amount=True))


@pytest.mark.parametrize(
    ("outcome", "roles", "answers"),
    [
        (lambda t: t["y"], {}, [0, 1]),
        (lambda t: t["y"] == 1, {"favourable": True}, [False, True]),
        (lambda t: t["score"], {"favourable": None, "cutoff": 5.05}, ["favourable", "unfavourable"]),
        (lambda t: -t["score"], {"favourable": None, "cutoff": "median", "favourable_side": "below"}, None),
        (
            lambda t: t["y"] * 2 + t["firm"] % 2,
            {"favourable": [2, 3], "as_is": ["outcome"]},
            ["favourable", "unfavourable"],
        ),
        (lambda t: t["y"].map({1: "x"}), {"favourable": "x", "blank": "unfavourable"}, ["favourable", "unfavourable"]),
    ],
)
def test_models_score_on_the_outcome_as_the_table_holds_it(table, outcome, roles, answers):
    table = table.assign(outcome=outcome)
    for result in models_of(dataset_of(table, "outcome", **roles)):
        model, rows = pickle.loads(pickle.dumps(result.model)), table.loc[result.final.rows.dataset.frame.index]
        assert answers is None or list(map(repr, model.classes_.tolist())) == list(map(repr, answers))
        assert model.score(rows, rows["outcome"]) == pytest.approx(result.final.estimates["Accuracy", ""][0])
        assert model.score(rows, rows["outcome"]) > 0.75


def test_the_limit_holds_for_the_audits_groups_however_they_are_coded():
    rng = np.random.default_rng(0)
    level = rng.integers(8, size=2000)
    table = pd.DataFrame({"group": level / 10, "skill": (rng.normal(size=2000) + level % 2).round(1)})
    table["y"] = (table["skill"] + rng.normal(size=2000) > 0.5).astype(int)
    rules, card = models_of(dataset_of(table))
    train = card.split.train
    assert discrimination_score(card.model.predict(train.frame), train.groups("group")) <= 0.1
    assert rules.model.rulebook_.items.levels["group"] == train.groups("group").cat.categories.tolist()

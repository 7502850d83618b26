"""What the release 5997b83 wrote, by way of make_stored.py, opens with the figures that it had then."""

import copy
import gzip
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import fairlab

STORED = Path(__file__).with_name("5997b83")
EXPECTED = json.loads(gzip.decompress((STORED / "expected.json.gz").read_bytes()))
TABLE = pd.read_parquet(STORED / "table.parquet")
STATES = torch.load(STORED / "states.pt")

pytestmark = pytest.mark.filterwarnings("ignore::fairlab.FairlabWarning")


@pytest.fixture(scope="module")
def stored():
    return pickle.loads(gzip.decompress((STORED / "objects.pickle.gz").read_bytes()))


def test_a_spec_equals_one_made_today(stored):
    spec = stored["spec"]
    assert spec == fairlab.Spec.from_dict(spec.to_dict()) == fairlab.Analysis.load(STORED / "analysis.json", TABLE).spec
    assert spec.protected == ("ethnicity", "sex")
    assert "Spec(outcome='decision'" in repr(spec)


def test_daar_gives_the_same_answers(stored):
    model = stored["daar"]
    assert model.predict(TABLE).tolist() == EXPECTED["daar"]
    assert model.rules_["rule"].tolist() == EXPECTED["daar_rules"]
    assert model.with_thresholds(max_dci=1).rules_["kept"].all()
    assert model.get_params()["max_dci"] == 0.1
    assert str(model.explain(TABLE.iloc[0]))


def test_a_scorecard_gives_the_same_points(stored):
    card = stored["scorecard"]
    assert card.total_points(TABLE).tolist() == EXPECTED["scorecard"]
    assert card.get_params()["max_rules"] == 6
    assert card.rules_["rule"].iloc[0] in str(card)


@pytest.mark.parametrize("name", EXPECTED["metrics"])
def test_a_metric_gives_the_same_distances_and_still_serves_an_audit(stored, name):
    metric, expected = copy.deepcopy(stored["metrics"][name]), np.array(EXPECTED["metrics"][name])
    assert metric.pairwise(TABLE[:5]).to_numpy() == pytest.approx(expected, abs=1e-6)
    places = metric.transform(TABLE[:2]).to_numpy()
    assert np.linalg.norm(places[0] - places[1]) == pytest.approx(expected[0, 1], abs=1e-6)
    assert metric.contributions(TABLE.iloc[0], TABLE.iloc[1]).sum() == pytest.approx(expected[0, 1] ** 2, abs=1e-6)
    assert len(metric.nearest(TABLE[:2], k=3)) == 6
    assert len(metric.suggest_pairs(2)) == 2
    assert fairlab.compare_cases(TABLE, stored["spec"], metric).gaps["gap"].notna().any()


@pytest.mark.parametrize("name", EXPECTED["modules"])
def test_a_module_gives_the_same_distances_from_its_pickle_and_its_state_dict(stored, name):
    fresh = getattr(fairlab.distances, name)()
    fresh.load_state_dict(STATES[name])
    rows = STATES["rows"][None] if name == "WassersteinDistance" else STATES["rows"]
    for module in (stored["modules"][name], fresh):
        found = module(rows[..., :20, :], rows[..., 20:, :]).detach().numpy()
        assert found == pytest.approx(np.array(EXPECTED["modules"][name]), rel=1e-4, abs=1e-5)


def test_pairs_are_the_same_from_their_pickle_their_csv_and_the_analysis(stored):
    assert len(stored["pairs"]) == 80
    assert fairlab.Pairs.from_csv(STORED / "pairs.csv", TABLE, stored["spec"]) == stored["pairs"]
    assert fairlab.Analysis.load(STORED / "analysis.json", TABLE).pairs == stored["pairs"]


def test_a_saved_analysis_gives_the_same_figures():
    figures, expected = fairlab.Analysis.load(STORED / "analysis.json", TABLE).figures(), EXPECTED["figures"]
    assert figures.keys() >= expected.keys()
    assert figures["sha256"] == expected["sha256"]
    for part in ("account", "rates", "gaps", "balance", "sensitivity", "rules", "scorecard"):
        then = pd.DataFrame(expected[part])
        keys = [name for name in then if not pd.api.types.is_numeric_dtype(then[name]) and name != "most_uneven"]
        now = then[keys].drop_duplicates().merge(pd.DataFrame(figures[part]))[then.columns]
        numbers = then.select_dtypes("number").columns
        order = keys + ["k"] * ("k" in then)
        then, now = (table.sort_values(order, ignore_index=True)[numbers] for table in (then, now))
        pd.testing.assert_frame_equal(now, then, atol=1e-4, check_dtype=False, obj=part)

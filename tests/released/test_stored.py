"""What each release wrote, by way of make_stored.py, opens with the figures that it had then."""

import copy
import gzip
import json
import pickle
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import fairlab

HERE = Path(__file__).parent
FIRST, SECOND = RELEASES = ("5997b83", "2f53e4a")
EXPECTED = {name: json.loads(gzip.decompress((HERE / name / "expected.json.gz").read_bytes())) for name in RELEASES}
TABLE = pd.read_parquet(HERE / FIRST / "table.parquet")

each_release = pytest.mark.parametrize("release", RELEASES)


def each(part):
    return pytest.mark.parametrize(("release", "name"), [(r, name) for r in RELEASES for name in EXPECTED[r][part]])


@cache
def stored(release):
    return pickle.loads(gzip.decompress((HERE / release / "objects.pickle.gz").read_bytes()))


def decided_spec(release):
    """The stored Spec, with the answer that today's fairlab would ask for."""
    return fairlab.Analysis.load(HERE / release / "analysis.json", TABLE).spec


@each_release
def test_a_spec_equals_one_made_today(release):
    spec = stored(release)["spec"]
    assert spec == fairlab.Spec.from_dict(spec.to_dict()) == decided_spec(release)
    assert (spec.outcome, spec.protected) == ("decision", ("ethnicity", "sex"))


@each_release
def test_daar_gives_the_same_answers(release):
    model = stored(release)["daar"]
    assert model.predict(TABLE).tolist() == EXPECTED[release]["daar"]
    assert len(model.rules_) == len(EXPECTED[release]["daar_rules"])
    assert model.with_thresholds(max_dci=1).rules_["kept"].all()
    assert model.get_params()["max_dci"] == 0.1
    assert str(model.explain(TABLE.iloc[0]))


@each_release
def test_a_scorecard_gives_the_same_points(release):
    card = stored(release)["scorecard"]
    assert card.total_points(TABLE).tolist() == EXPECTED[release]["scorecard"]
    assert card.get_params()["max_rules"] == 6
    assert card.rules_["rule"].iloc[0] in str(card)
    assert card.reasons(TABLE).index.unique().equals(TABLE.index[card.predict(TABLE) != card.favourable_])


@pytest.mark.parametrize("name", EXPECTED[SECOND]["estimators"])
def test_an_estimator_decides_as_it_did_and_survives_another_pickling(name):
    model = stored(SECOND)["estimators"][name]
    rows = stored(SECOND)["with_sex"] if name == "linear" else TABLE[model.feature_names_in_]
    for each_model in (model, pickle.loads(pickle.dumps(model))):
        assert each_model.predict(rows).tolist() == EXPECTED[SECOND]["estimators"][name]
        assert each_model.get_params()


def test_an_estimator_that_was_pickled_before_its_fit_can_be_fitted():
    fitted = stored(SECOND)["estimators"]["daar"]
    model = fairlab.DAAR.__new__(fairlab.DAAR)
    model.__setstate__({name: value for name, value in fitted.get_params().items() if name != "unknown"})
    rows = TABLE[fitted.feature_names_in_]
    assert model.fit(rows, TABLE["decision"]).get_params() == fitted.get_params()


def test_a_transformer_places_rows_as_it_did():
    step = stored(SECOND)["transformer"]
    found = step.transform(TABLE[step.feature_names_in_][:5])
    np.testing.assert_allclose(found, EXPECTED[SECOND]["transformer"], atol=1e-6)


def test_a_penalty_still_has_its_metric():
    rows = torch.load(HERE / SECOND / "states.pt")["rows"]
    assert stored(SECOND)["penalty"](lambda x: x[:, 0], rows).item() > 0


@each("metrics")
def test_a_metric_gives_the_same_distances_and_still_knows_its_table(release, name):
    metric, expected = copy.deepcopy(stored(release)["metrics"][name]), np.array(EXPECTED[release]["metrics"][name])
    assert metric.pairwise(TABLE[:5]).to_numpy() == pytest.approx(expected, abs=1e-6)
    places = metric.transform(TABLE[:2]).to_numpy()
    assert np.linalg.norm(places[0] - places[1]) == pytest.approx(expected[0, 1], abs=1e-6)
    assert metric.contributions(TABLE.iloc[0], TABLE.iloc[1]).sum() == pytest.approx(expected[0, 1] ** 2, abs=1e-6)
    assert len(metric.nearest(TABLE[:2], k=3)) == 6
    assert len(metric.suggest_pairs(2)) == 2
    assert pickle.loads(pickle.dumps(metric)).pairwise(TABLE[:5]).to_numpy() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("release", "name"), [(FIRST, "logistic"), (SECOND, "transport"), (SECOND, "matrix")])
def test_a_metric_still_serves_an_audit_and_a_check(release, name):
    metric, spec = stored(release)["metrics"][name], decided_spec(release)
    assert fairlab.compare_cases(TABLE, spec, metric).gaps["gap"].notna().any()
    assert fairlab.group_separation(metric, "sex").scores["auc"].notna().all()


@pytest.mark.parametrize("name", ["weighted", "transport", "matrix", "logistic"])
def test_a_saved_metric_gives_the_same_distances_and_can_be_saved_again(name, tmp_path):
    metric = fairlab.Metric.load(HERE / SECOND / f"{name}.npz")
    metric.save(tmp_path / "again.npz")
    for loaded in (metric, fairlab.Metric.load(tmp_path / "again.npz")):
        np.testing.assert_allclose(loaded.pairwise(TABLE[:5]), EXPECTED[SECOND]["metrics"][name], atol=1e-6)


@each("modules")
def test_a_module_gives_the_same_distances_from_its_pickle_and_its_state_dict(release, name):
    fresh, states = getattr(fairlab.distances, name)(), torch.load(HERE / release / "states.pt")
    fresh.load_state_dict(states[name])
    rows = states["rows"][None] if name == "WassersteinDistance" else states["rows"]
    for module in (stored(release)["modules"][name], fresh):
        found = module(rows[..., :20, :], rows[..., 20:, :]).detach().numpy()
        assert found == pytest.approx(np.array(EXPECTED[release]["modules"][name]), rel=1e-4, abs=1e-5)


@each_release
def test_pairs_are_the_same_from_their_pickle_their_csv_and_the_analysis(release):
    pairs = stored(release)["pairs"]
    assert len(pairs) == 80
    assert fairlab.Pairs.from_csv(HERE / release / "pairs.csv", TABLE, stored(release)["spec"]) == pairs
    assert fairlab.Analysis.load(HERE / release / "analysis.json", TABLE).pairs == pairs


def test_a_saved_analysis_keeps_a_given_matrix_in_standard_units():
    metric = fairlab.Analysis.load(HERE / SECOND / "matrix.json", TABLE)._steps["metric"]
    np.testing.assert_allclose(metric.pairwise(TABLE[:5]), EXPECTED[SECOND]["metrics"]["matrix"], atol=1e-6)


@each_release
def test_a_saved_analysis_keeps_its_settings_and_its_counts(release):
    analysis = fairlab.Analysis.load(HERE / release / "analysis.json", TABLE)
    figures, expected = analysis.figures(), EXPECTED[release]["figures"]
    assert figures["sha256"] == expected["sha256"]
    np.testing.assert_allclose(
        analysis._steps["metric"].pairwise(TABLE[:5]), EXPECTED[release]["metrics"]["explore"], atol=1e-4
    )
    for part in ("account", "rates", "rules"):
        then = pd.DataFrame(expected[part])
        keys = [name for name in then if not pd.api.types.is_numeric_dtype(then[name])]
        now = then[keys].drop_duplicates().merge(pd.DataFrame(figures[part]))[then.columns]
        numbers = then.select_dtypes("number").columns
        then, now = (table.sort_values(keys, ignore_index=True)[numbers] for table in (then, now))
        pd.testing.assert_frame_equal(now, then, atol=1e-4, check_dtype=False, obj=part)

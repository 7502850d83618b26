from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fairlab import fit_metric
from fairlab.metrics.maps import project
from fairlab.metrics.registry import METRICS

pytestmark = pytest.mark.filterwarnings("ignore::fairlab.FairlabWarning")


def test_the_projection_shows_the_columns_set_aside(people, device):
    table, spec = people
    found = project(fit_metric(table, spec, "subspace", stand_ins="height", device=device))
    spread = {name: pd.get_dummies(table[name], dtype=float).var(ddof=0).sum() for name in ("sex", "role", "job")}
    inside = 1 + spread["sex"]
    assert found.weights.to_dict() == pytest.approx({"height": 1 / inside, "sex": spread["sex"] / inside})
    assert f"{inside / (2 + sum(spread.values())):.0%} of the variance" in found.summary
    assert abs(np.corrcoef(found.places["x"], table["height"])[0, 1]) > 0.95
    assert list(found.places.index) == list(table["ref"])


def test_two_groups_span_one_axis(people):
    found = project(fit_metric(*people))
    assert found.axes == {"x": "sex"}
    assert np.ptp(found.places["x"]) == pytest.approx(2**0.5)


def test_explore_is_projected_on_what_it_shrinks(people, by_income):
    found = project(fit_metric(*people, "explore", pairs=by_income))
    assert found.weights.index[0] in ("sex", "height")
    assert "income" not in found.weights[found.weights > 0.05]


@pytest.mark.parametrize("name", METRICS)
@pytest.mark.parametrize("protected", [["height"], []])
def test_every_metric_can_be_projected(people, by_income, name, protected):
    table, spec = people
    if not protected and name in ("logistic", "mean_difference", "transport"):
        protected = ["sex"]
    found = project(fit_metric(table, replace(spec, protected=protected), name, pairs=by_income))
    assert np.isfinite(found.places).all(axis=None)


def test_transport_sets_aside_the_proxies_that_it_moves(people):
    weights = project(fit_metric(*people, "transport")).weights
    assert set(weights.index[:3]) == {"sex", "role", "height"}

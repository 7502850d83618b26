from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from fairlab import InputError, Spec, check_metrics, fit_metric
from fairlab.metrics.leakage import group_separation

pytestmark = pytest.mark.filterwarnings("ignore::fairlab.FairlabWarning")


@pytest.mark.parametrize("name", ["logistic", "transport"])
def test_the_figures_are_those_of_the_check_and_of_the_places(people, name, device):
    metric = fit_metric(*people, name, device=device)
    found = group_separation(metric, "sex")
    check = check_metrics(*people, ["euclidean", "protected_euclidean", metric], device=device).table
    assert found.scores["auc"].tolist() == pytest.approx([*check["sex, linear"], check.at[name, "sex, trees"]])
    for view, places in found.places.items():
        assert roc_auc_score(found.groups == found.towards, places) == pytest.approx(found.scores.at[view, "auc"])


@pytest.mark.parametrize(
    ("rows", "spread", "answer"),
    [(3_000, 1, "can hardly be told"), (3_000, 4, "can still be told"), (150, 1, "Too few"), (20, 4, "not enough")],
)
def test_the_answer_heeds_the_trees_and_never_clears_on_few_rows(rows, spread, answer):
    """Groups that differ only in spread look the same along every direction."""
    rng, g = np.random.default_rng(0), np.arange(rows) % 2
    table = pd.DataFrame({"x": rng.normal(0, np.where(g, spread, 1)), "g": g, "y": rng.integers(0, 2, rows)})
    assert answer in group_separation(fit_metric(table, Spec("y", 1, ["g"])), "g").summary


def test_a_probe_that_is_certain_still_places_everyone(german):
    found = group_separation(fit_metric(*german, "euclidean", scaling="rank"), "age")
    assert found.scores["auc"].min() > 0.99
    assert np.isfinite(found.places).all(axis=None)


def test_a_quantity_is_placed_from_low_to_high(people):
    table, spec = people
    found = group_separation(fit_metric(table, replace(spec, protected=["height"]), "euclidean"), "height")
    assert found.towards == "a higher height"
    assert found.places["Euclidean"].corr(table.set_index("ref")["height"]) > 0.99


def test_only_a_protected_attribute_can_be_asked_for(people):
    with pytest.raises(InputError, match="'job' is not a protected attribute"):
        group_separation(fit_metric(*people), "job")

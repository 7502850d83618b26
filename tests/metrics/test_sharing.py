"""A metric away from its table: in a file, in a pipeline, or made from a module."""

import io
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from fairlab import InputError, Spec, distances, fit_metric
from fairlab.data.dataset import prepare
from fairlab.metrics.metric import Metric
from fairlab.metrics.registry import METRICS
from fairlab.metrics.metric import as_metric
from fairlab.metrics.transformer import FairTransformer

pytestmark = pytest.mark.filterwarnings("ignore:A difference in sex still counts")


@pytest.mark.parametrize("name", METRICS)
def test_a_saved_metric_places_new_rows_and_holds_no_one(people, by_income, name, device, tmp_path):
    table, spec = people
    metric = fit_metric(table, spec, name, pairs=by_income, scaling="rank")
    metric.save(tmp_path / "metric")
    loaded, new = Metric.load(tmp_path / "metric", device=device), table.head(20).assign(height=170.5)
    pd.testing.assert_frame_equal(loaded.transform(new), metric.transform(new))
    assert (loaded.summary, loaded.settings, loaded.cautions) == (metric.summary, metric.settings, metric.cautions)
    with np.load(tmp_path / "metric", allow_pickle=False) as archive:
        text = archive["description"].tobytes().decode()
        assert all(len(table) not in archive[part].shape for part in archive)
    assert not any(f'"{ref}"' in text for ref in table["ref"])
    with pytest.raises(InputError, match="kept no table"):
        loaded.nearest(new)
    assert len(loaded.nearest(new, table, k=2)) == 40


def test_a_given_matrix_and_given_weights_are_saved(people, tmp_path):
    matrix = pd.DataFrame([[4.0]], index=["income"], columns=["income"])
    for name, options in (("mahalanobis", {"matrix": matrix}), ("weighted", {"weights": pd.Series({"job": 2})})):
        metric = fit_metric(*people, name, **options)
        metric.save(tmp_path / name)
        loaded = Metric.load(tmp_path / name)
        again = fit_metric(*people, name, **loaded.settings.options)
        assert again.contributions("p1", "p2").equals(metric.contributions("p1", "p2"))
    pd.testing.assert_frame_equal(loaded.weights.table, metric.weights.table)


def archive(**arrays):
    np.savez(content := io.BytesIO(), **arrays)
    return content.getvalue()


def described(**fields):
    return archive(description=np.frombuffer(json.dumps(fields).encode(), np.uint8))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a saved metric"),
        (pickle.dumps([1]), "not a saved metric"),
        (archive(description=np.array([{}], dtype=object)), "not a saved metric"),
        (described(format="fairlab metric", version=1, module="torch"), "not a saved metric"),
        (described(format="fairlab metric", version=2), "newer fairlab"),
    ],
    ids=["empty", "pickle", "pickled array", "other module", "newer"],
)
def test_other_files_are_refused(content, message):
    with pytest.raises(InputError, match=message):
        Metric.load(io.BytesIO(content))


def test_a_module_becomes_a_metric(people):
    table, spec = people
    dataset, expected = prepare(table, spec), fit_metric(table, spec)
    metric = as_metric(dataset, distances.ProtectedEuclideanDistance().fit([0, 1], 10))
    assert metric.pairwise(table.head(5)).equals(expected.pairwise(table.head(5)))
    with pytest.raises(InputError, match="this table's 10 coordinates"):
        as_metric(dataset, distances.SquaredEuclideanDistance().fit(3))
    with pytest.raises(InputError, match="metric must be"):
        as_metric(dataset, distances.WassersteinDistance())


def test_the_transformer_gives_the_metric_s_coordinates_in_a_pipeline(people):
    table = people[0].drop(columns=["ref", "note"]).set_axis(range(100, 700))
    X, y = table.drop(columns="granted"), table["granted"]
    model = make_pipeline(FairTransformer(["sex"], scaling="rank"), LogisticRegression()).set_output(transform="pandas")
    assert model.fit(X, y).score(X, y) > 0.75
    expected = fit_metric(table, Spec("granted", "yes", ["sex"]), "transport", scaling="rank").transform(X)
    pd.testing.assert_frame_equal(model[0].transform(X), expected, check_column_type=False)
    with pytest.raises(InputError, match="kept no table"):
        model[0].metric_.suggest_pairs()


@pytest.mark.filterwarnings("ignore::fairlab.FairlabWarning")
@parametrize_with_checks([FairTransformer((), "mahalanobis")])
def test_scikit_learn_s_checks(estimator, check):
    check(estimator)

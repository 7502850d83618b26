"""A metric away from its table: in a file, in a pipeline, or made from a module."""

import io
import json
import pickle
import re
from copy import copy, deepcopy

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from fairlab import FairlabWarning, InputError, Pairs, Spec, distances, fit_metric
from fairlab.data.dataset import prepare
from fairlab.metrics.metric import Metric, as_metric
from fairlab.metrics.registry import METRICS
from fairlab.metrics.transformer import FairTransformer

pytestmark = pytest.mark.usefixtures("quick_track")


# Pairs that were judged on income alone do not teach SVD to ignore sex, and it says so.
@pytest.mark.filterwarnings("ignore:A difference in sex still counts")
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
    for name, options in (
        ("mahalanobis", {"matrix": matrix, "matrix_units": "raw"}),
        ("weighted", {"weights": pd.Series({"job": 2})}),
    ):
        metric = fit_metric(*people, name, **options)
        metric.save(tmp_path / name)
        loaded = Metric.load(tmp_path / name)
        again = fit_metric(*people, name, **loaded.settings.options)
        assert again.contributions("p1", "p2").equals(metric.contributions("p1", "p2"))
    pd.testing.assert_frame_equal(loaded.weights.table, metric.weights.table)


@pytest.mark.parametrize("name", ["protected_euclidean", "weighted", "transport"])
def test_nothing_that_is_shared_holds_an_id_a_remark_or_a_stray_cell(people, by_income, name, tmp_path):
    table = people[0].assign(ref="MARK" + people[0]["ref"], note="MARK remark")
    table.loc[0, "income"] = 7654321012
    pairs = [(f"MARK{pair.a}", f"MARK{pair.b}", pair.comparable) for pair in by_income] + [("MARK", "MARKp1", True)]
    with pytest.warns(FairlabWarning):
        metric = fit_metric(table, people[1], name, pairs=pairs)
    metric.save(tmp_path / "metric")
    with np.load(tmp_path / "metric") as saved:
        for content in (pickle.dumps(metric), saved["description"].tobytes()):
            assert b"MARK" not in content
            # Transport holds each number's quantiles, the extremes among them.
            assert name == "transport" or not re.search(rb"7,?654,?321", content)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(metric)).transform(table), metric.transform(table))
    assert all(len(twin.nearest(table[:1], k=2)) == 2 for twin in (metric, copy(metric), deepcopy(metric)))


@pytest.mark.parametrize("name", ["protected_euclidean", "mahalanobis", "logistic", "transport"])
def test_a_file_that_lacks_any_one_array_is_refused(people, name, tmp_path):
    fit_metric(*people, name).save(tmp_path / "metric")
    with np.load(tmp_path / "metric") as saved:
        for lost in saved:
            with pytest.raises(InputError, match="damaged"):
                Metric.load(io.BytesIO(archive(**{part: saved[part] for part in saved if part != lost})))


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
        (described(format="fairlab metric", version=3), "newer fairlab"),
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


def test_pairs_name_the_same_people_in_a_fold_or_are_refused():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 3)), columns=list("abc")).assign(sex=rng.choice(["F", "M"], 400))
    pairs = Pairs((a, b, abs(X["a"][a] - X["a"][b]) < 0.8) for a, b in rng.permutation(300).reshape(-1, 2))
    step = FairTransformer(["sex"], "weighted", pairs=pairs)
    with pytest.warns(FairlabWarning, match="pairs were left out"):
        weights = step.fit(X.sample(300, random_state=0)).metric_.weights.table["weight"]
    assert weights[0] > 5 * weights[1:].max()
    for rows in (X.to_numpy(), X.set_axis([0] * 400), pa.table(X)):
        with pytest.raises(InputError, match="unique index"):
            step.fit(rows)


def test_the_transformer_reads_lists_and_arrow_as_it_reads_pandas(people):
    X = people[0][["sex", "height", "job"]]
    expected = FairTransformer(["sex"], "mean_difference").fit_transform(X)
    np.testing.assert_allclose(FairTransformer(["0"], "mean_difference").fit_transform(X.to_numpy().tolist()), expected)
    np.testing.assert_allclose(FairTransformer(["sex"], "mean_difference").fit_transform(pa.table(X)), expected)


# The checks' tiny random tables draw every kind of caution.
@pytest.mark.filterwarnings("ignore::fairlab.FairlabWarning")
@parametrize_with_checks([FairTransformer((), "mahalanobis")])
def test_scikit_learn_s_checks(estimator, check):
    check(estimator)

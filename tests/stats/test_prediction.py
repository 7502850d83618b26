import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from fairlab.stats.prediction import Trees, assign_folds, cross_fit


def test_cross_fitting_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(60, 3)), random.normal(size=(60, 2))
    folds = assign_folds(np.zeros(60), 4, seed=1)
    ours = cross_fit(lambda seen, unseen: Ridge().fit(X[seen], y[seen]).predict(X[unseen]), folds)
    assert ours == pytest.approx(cross_val_predict(Ridge(), X, y, cv=PredefinedSplit(folds)))


def test_trees_find_levels_by_name_and_take_new_ones_as_missing():
    jobs = pd.Categorical(["clerk", "pilot", None] * 60)
    trees = Trees(pd.DataFrame({"job": jobs, "empty": np.nan}), np.array([30.0, 90.0, 50.0] * 60))
    new = pd.DataFrame({"job": pd.Categorical(["pilot", "actor", "clerk"]), "empty": 1.0})
    assert trees.predict(new) == pytest.approx([90, 50, 30], abs=0.1)


def test_trees_read_dates_and_any_number_of_levels():
    days = pd.Series(pd.date_range("2020-01-01", periods=600))
    frame = pd.DataFrame({"day": days, "name": pd.Categorical(np.arange(600).astype(str))})
    assert (Trees(frame, days.dt.year > 2020, quick=True).predict(frame) == (days.dt.year > 2020)).mean() > 0.99


def test_trees_need_neither_a_column_nor_a_second_class():
    nothing = np.empty((4, 0))
    weighted = Trees(nothing, [0, 0, 0, 1], np.array([1.0, 1, 1, 3]))
    assert weighted.predict_proba(nothing)[0] == pytest.approx([0.5, 0.5])
    assert Trees(np.eye(4), ["yes"] * 4).predict_proba(np.eye(4)).tolist() == [[1]] * 4

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from fairlab.audit.comparable.matching import Points
from fairlab.audit.comparable.outcome_model import Basis, OutcomeModel


@pytest.mark.parametrize(("rows", "noise"), [(60, 1), (900, 0), (12_000, 1)])
def test_the_fit_is_scikit_learns_ridge_logistic_regression(rows, noise):
    random = np.random.default_rng(rows)
    points = random.normal(size=(rows, 3)).round(1 if rows < 1_000 else 3)
    favourable = points[:, 0] + noise * random.logistic(size=rows) > 0.5
    crowd, basis = Points.of(points, favourable), Basis(points, points[:, :1], random)
    peer = LogisticRegression(solver="newton-cholesky", fit_intercept=False, tol=1e-10).fit(basis(points), favourable)
    assert OutcomeModel(crowd, basis).fitted == pytest.approx(
        peer.predict_proba(basis(crowd.coordinates))[:, 1], abs=1e-4
    )

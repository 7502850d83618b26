import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge

from fairlab.audit.comparable.outcome_model import Basis, OutcomeModel
from fairlab.audit.comparable.outcomes import IDENTITY, LOG, LOGIT
from fairlab.audit.comparable.space import Moments, Placed, Points
from fairlab.stats.design import Design


@pytest.mark.parametrize(
    ("rows", "noise", "link"), [(60, 1, LOGIT), (900, 0, LOGIT), (11_000, 1, LOGIT), (400, 1, LOG), (400, 1, IDENTITY)]
)
def test_the_fit_is_scikit_learns_ridge_regression_on_the_dense_terms(rows, noise, link):
    random = np.random.default_rng(rows)
    numbers = random.normal(size=(rows, 3)).round(1 if rows < 1_000 else 3)
    x = np.hstack([numbers, np.eye(30)[random.zipf(1.5, rows) % 30]])
    score = x[:, 0] + noise * random.logistic(size=rows)
    y = {LOGIT: score > 0.5, LOG: np.exp(score / 4), IDENTITY: score}[link].astype(float)
    placed = Placed.of(sparse.csr_array(x), np.eye(33) - 0.01)
    points = Points.of(placed, y, Design())
    spreads, directions = Moments.of(points).spectrum(placed.root)
    basis = Basis(points, Moments.of(points), (spreads, placed.root @ directions), x[:, :1], [], random)
    options = {"fit_intercept": False, "solver": "newton-cholesky", "tol": 1e-10}
    terms = basis(placed) @ basis.to_terms
    if link is LOGIT:
        expected = LogisticRegression(**options).fit(terms, y).predict_proba(terms)[:, 1]
    else:
        peer = PoissonRegressor(alpha=1 / rows, **options) if link is LOG else Ridge(fit_intercept=False)
        expected = peer.fit(terms, y).predict(terms)
    assert OutcomeModel(points, basis, link).fitted[points.place] == pytest.approx(expected, abs=1e-4)

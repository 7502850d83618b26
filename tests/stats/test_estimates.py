import numpy as np
import pytest
import statsmodels.api as sm
from scipy.stats import binom, binomtest, fisher_exact, ttest_1samp
from sklearn.metrics import roc_auc_score

from fairlab.stats.estimates import (
    Design,
    Estimate,
    fisher_p_values,
    group_aucs,
    group_means,
    group_medians,
    quantiles,
    stratified_means,
)


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("hits", "rows", "method"),
    [(0, 19, "exact"), (5, 5, "exact"), (0, 40, "wilson"), (3, 7, "exact"), (56, 70, "wilson")],
)
def test_a_share_has_wilsons_interval_or_for_a_few_the_exact_one(hits, rows, method):
    share = Estimate.share(hits, rows)
    assert (share.low, share.high) == pytest.approx(tuple(binomtest(hits, rows).proportion_ci(method=method)))


@pytest.mark.parametrize("most", [6, 300, 200_000])
def test_fishers_test_is_scipys(random, most):
    rows = random.integers(1, most, 30)
    hits = random.binomial(rows, np.clip(0.3 + random.normal(0, 3 / most**0.5, 30), 0, 1))
    tables = [[[hits[at], hits[0]], [rows[at] - hits[at], rows[0] - hits[0]]] for at in range(30)]
    expected = [fisher_exact(table).pvalue for table in tables]
    assert fisher_p_values(1.0 * hits, 1.0 * rows, hits[0], rows[0]) == pytest.approx(expected, rel=1e-7, abs=0)


def test_a_mean_has_students_interval(random):
    values = random.lognormal(size=30)
    mean = group_means(values, np.zeros(30, dtype=int), 1, Design())
    assert (mean.low[0], mean.high[0]) == pytest.approx(tuple(ttest_1samp(values, 0).confidence_interval()))


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("clustered", [True, False])
def test_weighted_and_clustered_errors_agree_with_statsmodels(random, binary, clustered):
    firms, codes, weights = random.integers(40, size=3000), random.integers(2, size=3000), random.lognormal(size=3000)
    values = random.normal(size=40)[firms] * (1 + codes) + random.normal(size=3000) - 0.3 * codes
    values = values > 0 if binary else values
    means = group_means(values, codes, 2, Design(weights=weights, clusters=firms if clustered else None))
    errors = {"cov_type": "cluster", "cov_kwds": {"groups": firms}} if clustered else {"cov_type": "HC1"}
    fit = sm.WLS(values.astype(float), sm.add_constant(codes), weights).fit(**errors)
    assert (means.value[0], -means.gaps(0).value[1]) == pytest.approx(tuple(fit.params))
    assert (means.error[0], means.gaps(0).error[1]) == pytest.approx(tuple(fit.bse), rel=1e-3)


@pytest.mark.parametrize("extra", [{}, {"weights": True}, {"clusters": True}])
@pytest.mark.parametrize("estimate", ["share", "mean", "median", "auc", "stratified"])
def test_counts_give_the_figures_of_repeated_rows(random, estimate, extra):
    values, codes, counts = random.normal(size=60).round(1), random.integers(2, size=60), random.integers(1, 9, 60)
    parts = {"weights": random.uniform(1, 3, 60), "clusters": random.integers(12, size=60)}
    design, flags = Design(**{name: parts[name] for name in extra}), random.random(60) < 0.5

    def figures(rows, design):
        found = {
            "share": lambda: group_means(flags[rows], codes[rows], 2, design),
            "mean": lambda: group_means(values[rows], codes[rows], 2, design),
            "median": lambda: group_medians(values[rows], codes[rows], 2, design),
            "auc": lambda: group_aucs(values[rows], flags[rows], codes[rows], 2, design),
            "stratified": lambda: stratified_means(flags[rows], codes[rows] > 0, (values[rows] > 0) * 1, design)[0],
        }[estimate]()
        return np.array([found.value, found.low, found.high, found.rows])

    repeated = np.arange(60).repeat(counts)
    counted = Design(counts.astype(float), design.weights, design.clusters)
    assert figures(np.arange(60), counted) == pytest.approx(figures(repeated, design.take(repeated)))


def test_medians_and_their_intervals_are_those_of_order_statistics():
    values = np.arange(1.0, 401)
    median = group_medians(values, np.zeros(400, dtype=int), 1, Design())
    assert median.value[0] == np.median(values) == quantiles(values, [0.5], Design())[0]
    assert (median.low[0], median.high[0]) == pytest.approx(binom.interval(0.95, 400, 0.5), abs=1)


def test_an_auc_equals_scikit_learns_and_its_error_the_spread_over_samples(random):
    truth, codes = random.random(60_000) < 0.3, np.arange(60_000) % 300
    scores = (random.normal(size=60_000) + truth).round(1)
    areas = group_aucs(scores, truth, codes, 300, Design())
    assert areas.value[7] == pytest.approx(roc_auc_score(truth[codes == 7], scores[codes == 7]))
    assert areas.error.mean() == pytest.approx(areas.value.std(), rel=0.12)


def test_a_few_weighted_people_who_all_fared_alike_are_no_certainty():
    shares = group_means(np.arange(6) < 3, np.arange(6) // 3, 2, Design(weights=np.arange(1.0, 7)))
    assert shares.gaps(0).low[1] < 0

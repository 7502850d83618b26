"""Whatever a small table holds, every public function gives a result or an InputError, and no other exception.

FAIRLAB_TEST_SEEDS=0:500 widens the search. `awkward(seed)` rebuilds the table and the Spec of a failure.
"""

import inspect
import io
import json
import os
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.dummy import DummyClassifier

import fairlab
from fairlab import InputError, Spec
from fairlab.data.dataset import prepare
from fairlab.data.guesses import guess_roles
from fairlab.metrics.registry import METRICS

# These tables rightly draw cautions, and values near 1e307 overflow. Only exceptions are at issue here.
pytestmark = pytest.mark.filterwarnings("ignore")
SEEDS = range(*map(int, os.environ.get("FAIRLAB_TEST_SEEDS", "0:6").split(":")))

COLUMNS = {
    "normal": lambda g, n: g.normal(size=n),
    "whole": lambda g, n: g.integers(0, 5, n),
    "constant": lambda g, n: np.full(n, 7),
    "one word": lambda g, n: ["same"] * n,
    "empty": lambda g, n: np.full(n, np.nan),
    "huge": lambda g, n: g.normal(size=n) * g.choice([1e18, 1e150, 1e307]),
    "tiny": lambda g, n: g.normal(size=n) * 1e-300,
    "infinite": lambda g, n: g.choice([1.0, 2.5, np.inf, -np.inf], n),
    "one extreme": lambda g, n: np.where(np.arange(n) == 0, 1e12, g.random(n)),
    "long ids": lambda g, n: pd.array(2**62 + g.integers(0, 3, n), "Int64"),
    "two words": lambda g, n: g.choice(["f", "m"], n),
    "rare word": lambda g, n: np.where(np.arange(n) == 0, "rare", "common"),
    "odd words": lambda g, n: g.choice(["", " ", "(missing)", "<b>{0}$$", "nan", "a = b"], n),
    "all different": lambda g, n: [f"K{row}" for row in range(n)],
    "categorical": lambda g, n: pd.Categorical(g.choice([3, 1], n), [3, 2, 1], ordered=True),
    "truths": lambda g, n: pd.array(g.random(n) < 0.5, "boolean"),
    "dates": lambda g, n: np.datetime64("2024-01-01", "s") + g.integers(0, 400, n).astype("timedelta64[D]"),
    "far dates": lambda g, n: g.choice(np.array(["0001-01-01", "2024-01-31", "9999-12-31"], "datetime64[s]"), n),
    "durations": lambda g, n: pd.to_timedelta(g.integers(0, 99, n), "h"),
    "mixed": lambda g, n: g.choice(np.array([1, "1", 2.5, "two", True, pd.Timestamp(0)], object), n),
    "lists": lambda g, n: [[row % 2] for row in range(n)],
}


def awkward(seed):
    """A table and roles that are each plausible, and awkward together."""
    g = np.random.default_rng(seed)
    rows = int(g.choice([1, 2, 3, 8, 30, 120], p=[0.06, 0.06, 0.06, 0.12, 0.3, 0.4]))

    def column(*usual):
        kind = g.choice(usual if usual and g.random() < 0.7 else list(COLUMNS))
        values = pd.Series(COLUMNS[kind](g, rows))
        return values.mask(g.random(rows) < g.choice([0, 0, 0.1, 0.8]))

    columns = {"group": column("two words", "whole"), **{f"x{place}": column() for place in range(g.integers(5))}}
    roles = {"protected": ["group", *["x0"] * ("x0" in columns and g.random() < 0.3)]}
    if (kind := g.random()) < 0.65:
        columns["y"] = column("two words", "truths")
        roles["favourable"] = next(map(str, columns["y"].dropna()), "yes")
    else:
        columns["y"] = column("normal", "whole")
        roles |= {"amount": True} if kind < 0.85 else {"cutoff": [0.5, "median"][g.integers(2)]}
    extras = {
        "count": lambda: g.integers(0, g.choice([4, 10**9]), rows),
        "weight": lambda: g.random(rows) ** g.choice([1, 40]),
        "cluster": lambda: g.integers(0, g.choice([2, 20]), rows),
        "truth": lambda: pd.Series(g.choice(["good", "bad"], rows)).mask(g.random(rows) < g.choice([0, 0.5])),
        "id": lambda: [f"P{row}" for row in range(rows)],
    }
    for role, make in extras.items():
        if g.random() < 0.18:
            columns[role], roles[role] = make(), role
    if "truth" in roles:
        roles["truth_favourable"] = "good"
    if g.random() < 0.05:
        roles["protected"] = []
    table = pd.DataFrame(columns)
    if g.random() < 0.15:
        table.insert(1, ["group", 0, "", "rows"][g.integers(4)], column(), allow_duplicates=True)
    indexes = [table.index, table.index[::-1], [0] * rows, [f"r{row}" for row in range(rows)]]
    return table.set_axis(indexes[g.integers(4)]), Spec("y", **roles)


def each(*calls):
    for call in calls:
        with suppress(InputError):
            call()


def split(table):
    return table.drop(columns="y"), table["y"]


def some_pairs(table, spec):
    ids = prepare(table, spec).frame.index.tolist()
    return fairlab.Pairs([(ids[a], ids[a + 1], a % 4 == 0) for a in range(0, min(12, len(ids) - 1), 2)])


def some_metric(table, spec, seed):
    name = list(METRICS)[seed % len(METRICS)]
    pairs = some_pairs(table, spec) if METRICS[name].needs_pairs else None
    return fairlab.fit_metric(table, spec, name, pairs=pairs, scaling=["standard", "rank"][seed // len(METRICS) % 2])


def some_model(rows):
    return (np.arange(len(rows)) % 3 == 0) * 0.8


def read_table(table, spec, seed, folder):
    file = io.BytesIO()
    with suppress(Exception):  # not every format can hold every table, and what it leaves is then a damaged file
        [table.to_csv, table.to_excel, table.to_parquet, table.to_stata][seed % 4](file)
    found = fairlab.read_table(file.getvalue())
    return prepare(found, guess_roles(found)[0]).cautions


def rates(function, table, spec, seed, folder):
    each(lambda: function(table, spec, crossed=True), lambda: function(table, spec, within=table.columns[1]))


def fit_metric(table, spec, seed, folder):
    metric = some_metric(table, spec, seed)
    each(
        lambda: metric.transform(table),
        lambda: metric.pairwise(table),
        lambda: metric.nearest(table.head(1), table, k=1),
        lambda: metric.counterparts(table.head(2)),
        lambda: metric.suggest_pairs(3),
        lambda: (metric.weights, metric.movement),
        lambda: fairlab.project(metric),
        lambda: fairlab.group_separation(metric, "group"),
        lambda: fairlab.group_distances(metric, "group"),
        lambda: (metric.save(folder / "m.npz"), fairlab.Metric.load(folder / "m.npz").transform(table)),
    )


def compare_cases(table, spec, seed, folder):
    found = fairlab.compare_cases(table, spec, crossed=seed % 2 == 0)
    each(lambda: found.summary, found.sensitivity)
    for gap in found.gaps.head(2).itertuples():
        each(partial(found.review, gap.attribute, gap.group), partial(found.statement, gap.attribute, gap.group))


def find_subgroups(table, spec, seed, folder):
    found = fairlab.find_subgroups(table, spec)
    return found.summary, [found.members(place) for place in range(len(found.table))]


def pairs(table, spec, seed, folder):
    path = folder / "pairs.csv"
    each(
        lambda: fairlab.Pairs.starter(table, spec),
        lambda: fairlab.Pairs.swapped(table, spec, "group"),
        lambda: fairlab.Pairs.matching(table, spec, [table.columns[1]]),
        lambda: (some_pairs(table, spec).to_csv(path, table, spec), fairlab.Pairs.from_csv(path, table, spec)),
    )


def analysis(table, spec, seed, folder):
    made = fairlab.Analysis(table, spec)
    each(
        lambda: json.dumps(made.figures(), allow_nan=False),
        lambda: made.report(folder / "report.html", include_rows=True),
        lambda: (made.save(folder / "a.json"), fairlab.Analysis.load(folder / "a.json", table)),
    )


def daar(table, spec, seed, folder):
    X, y = split(table)
    model = fairlab.DAAR(spec.protected).fit(X, y)
    each(lambda: model.predict_proba(X), lambda: model.predict_details(X), lambda: model.explain(X.head(1)))


def scorecard(table, spec, seed, folder):
    X, y = split(table)
    card = fairlab.Scorecard(spec.protected, monotone=seed % 2 == 0).fit(X, y)
    each(lambda: card.predict_proba(X), lambda: card.reasons(X))


def postprocessor(table, spec, seed, folder):
    X, y = split(table)
    constraint = ["demographic_parity", "equal_opportunity", "equalized_odds"][seed % 3]
    base = DummyClassifier(strategy="stratified", random_state=0)
    fairlab.FairPostprocessor(base, spec.protected, constraint=constraint, blind=seed % 2 == 0).fit(X, y).predict(X)


def penalty(table, spec, seed, folder):
    metric = fairlab.fit_metric(table, spec)
    batch = torch.as_tensor(np.asarray(metric.encode(table)), dtype=torch.float32)
    fairlab.FairPenalty(metric.distance)(lambda rows: rows.sum(dim=1), batch)


def audit_text(table, spec, seed, folder):
    """The scorer answers with the table's own awkward cells."""
    cells, groups = table.iloc[:, 1].tolist(), {"a": ["Ann", "Amy", "Ada"], "b": ["Bo", "Ben", "Bill"]}
    documents = [f"{{name}} wrote {row}" for row in range(4)]
    return fairlab.audit_text(lambda texts: (cells * len(texts))[: len(texts)], documents, groups, "a").summary


def in_pools(function, *others):
    def use(table, spec, seed, folder):
        ranked = table.assign(post=np.arange(len(table)) // 4, place=np.arange(len(table)) % 4 + 1)
        roles = Spec("place", protected=spec.protected, cutoff=1, favourable_side="below", pool="post")
        function(ranked, roles, *others)

    return use


def score(function, table, spec, seed, folder):
    function(table["y"], table.iloc[:, 0])


def plain(name, **options):
    return lambda table, spec, seed, folder: getattr(fairlab, name)(table, spec, **options)


USES = {
    "read_table": read_table,
    "check_table": plain("check_table"),
    "rank_proxies": plain("rank_proxies"),
    "group_rates": partial(rates, fairlab.group_rates),
    "impact_ratios": partial(rates, fairlab.impact_ratios),
    "error_rates": plain("error_rates", crossed=True),
    "compare_cases": compare_cases,
    "find_subgroups": find_subgroups,
    "findings": lambda table, spec, *_: fairlab.findings(table, spec).summary,
    "fit_metric": fit_metric,
    "check_metrics": lambda table, spec, *_: fairlab.check_metrics(table, spec, ["logistic"]).readable(),
    "Pairs": pairs,
    "FairTransformer": lambda table, spec, *_: fairlab.FairTransformer(spec.protected).fit_transform(split(table)[0]),
    "DAAR": daar,
    "Scorecard": scorecard,
    "audit_model": lambda table, spec, *_: fairlab.audit_model(some_model, table, spec).worst_cases,
    "audit_text": audit_text,
    "rank_shares": in_pools(fairlab.rank_shares),
    "ranking_distances": in_pools(fairlab.ranking_distances, "y"),
    "compare_models": lambda table, spec, *_: fairlab.compare_models(table, spec).summary,
    "training_rows": plain("training_rows"),
    "BoostedTrees": lambda table, *_: fairlab.BoostedTrees().fit(*split(table)).predict_proba(split(table)[0]),
    "FairPostprocessor": postprocessor,
    "FairPenalty": penalty,
    "Analysis": analysis,
    **{
        name: partial(score, getattr(fairlab, name))
        for name in ("discrimination_score", "inclusion_score", "worst_group_gap")
    },
}


def test_no_public_function_is_left_out():
    functions = {name for name in fairlab.__all__ if inspect.isfunction(getattr(fairlab, name))}
    with_fit_metric = {"project", "group_distances", "group_separation"}
    assert functions - USES.keys() - with_fit_metric == {"load_example"}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", USES)
def test_a_result_or_an_input_error(name, seed, tmp_path):
    table, spec = awkward(seed)
    before = table.copy()
    with suppress(InputError):
        USES[name](table, spec, seed, tmp_path)
    pd.testing.assert_frame_equal(table, before)

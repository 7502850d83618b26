"""Writes what a release stored into the folder of that name. It runs against that release, never against today's code.

PYTHONPATH=CHECKOUT python tests/released/make_stored.py COMMIT
"""

import gzip
import json
import pickle
import sys
from dataclasses import replace
from pathlib import Path

import torch
from sklearn.linear_model import LogisticRegression

import fairlab
from fairlab import distances

METRICS = [
    "euclidean",
    "protected_euclidean",
    "mahalanobis",
    "subspace",
    "logistic",
    "mean_difference",
    "svd",
    "explore",
]


def modules():
    generator = torch.Generator().manual_seed(0)
    X, other = torch.randn(2, 40, 4, generator=generator)
    group, sigma = (X[:, :1] > 0).float(), torch.cov(X.T)
    return X, {
        "EuclideanDistance": distances.EuclideanDistance(),
        "ProtectedEuclideanDistance": distances.ProtectedEuclideanDistance().fit([0], 4),
        "SquaredEuclideanDistance": distances.SquaredEuclideanDistance().fit(4),
        "MahalanobisDistances": distances.MahalanobisDistances().fit(sigma),
        "SensitiveSubspaceDistance": distances.SensitiveSubspaceDistance().fit(sigma[:, :1]),
        "SVDSensitiveSubspaceDistance": distances.SVDSensitiveSubspaceDistance().fit(X, 1),
        "LogisticRegSensitiveSubspace": distances.LogisticRegSensitiveSubspace().fit(X, group),
        "MeanDifferenceSubspace": distances.MeanDifferenceSubspace().fit(X, group),
        "EXPLOREDistance": distances.EXPLOREDistance().fit(X, other, (X - other)[:, 1].abs() < 1),
        "WassersteinDistance": distances.WassersteinDistance().fit(sigma),
    }


def since_the_second_release(folder, table, spec, X, y, stored):
    """Adds the metrics and estimators that the first release lacked, and gives what they answer."""
    protected, numbers = list(spec.protected), X.select_dtypes("number").fillna(0)
    metrics = stored["metrics"]
    metrics["weighted"] = fairlab.fit_metric(table, spec, "weighted", pairs=stored["pairs"], scaling="rank")
    metrics["transport"] = fairlab.fit_metric(table, spec, "transport")
    size = metrics["euclidean"].encode(table[:1]).shape[1]
    metrics["matrix"] = fairlab.fit_metric(table, spec, "mahalanobis", matrix=torch.arange(size).diag().tolist())
    metrics["clustered"] = fairlab.fit_metric(
        table.assign(office=table.index % 40, w=1 + table.index % 3), replace(spec, cluster="office", weight="w")
    )
    for name in ("weighted", "transport", "matrix", "logistic"):
        metrics[name].save(folder / f"{name}.npz")
    fairlab.Analysis(table, spec, metric="mahalanobis", metric_options=metrics["matrix"].settings.options).save(
        folder / "matrix.json"
    )
    with_sex = numbers.assign(sex=(X["sex"] == X["sex"].iloc[0]).astype(int))
    trees, line = fairlab.BoostedTrees(), LogisticRegression(max_iter=5_000)
    stored["with_sex"] = with_sex
    stored["estimators"] = {
        "trees": fairlab.BoostedTrees(protected).fit(X, y),
        "blind": fairlab.FairPostprocessor(trees, protected[:1], favourable="approved").fit(X, y),
        "knowing": fairlab.FairPostprocessor(
            trees, protected, blind=False, constraint="equalized_odds", favourable="approved"
        ).fit(X, y),
        "linear": fairlab.FairPostprocessor(line, ["sex"], constraint="equal_opportunity", favourable="approved").fit(
            with_sex, y
        ),
        "daar": fairlab.DAAR(protected, max_length=3, min_support=0.05, class_weight="balanced", max_proxy=0.3),
        "card": fairlab.Scorecard(protected, max_rules=6, max_ds=0.1, monotone=True).fit(X, y),
    }
    stored["estimators"]["daar"].fit(X, y)
    stored["transformer"] = fairlab.FairTransformer(protected).fit(X)
    stored["penalty"] = fairlab.FairPenalty(stored["modules"]["SensitiveSubspaceDistance"])
    return {
        "estimators": {
            name: model.predict(with_sex if name == "linear" else X).tolist()
            for name, model in stored["estimators"].items()
        },
        "transformer": stored["transformer"].transform(X[:5]).tolist(),
    }


def main(release):
    folder = Path(__file__).with_name(release)
    folder.mkdir(exist_ok=True)
    table, spec = fairlab.load_example("loans", rows=600)
    table.to_parquet(folder.with_name("5997b83") / "table.parquet")  # both releases make the same table
    pairs = fairlab.Pairs.starter(table, spec)
    pairs.to_csv(folder / "pairs.csv")
    X, y, few = table.drop(columns=[spec.outcome, *filter(None, [spec.truth, spec.id])]), table[spec.outcome], table[:5]
    rows, fitted = modules()
    stored = {
        "spec": spec,
        "pairs": pairs,
        "daar": fairlab.DAAR(list(spec.protected), max_dci=0.1, max_length=3, min_support=0.05).fit(X, y),
        "scorecard": fairlab.Scorecard(list(spec.protected), max_rules=6, max_ds=0.1).fit(X, y),
        "metrics": {name: fairlab.fit_metric(table, spec, name, pairs=pairs) for name in METRICS},
        "modules": fitted,
    }
    later = {} if release == "5997b83" else since_the_second_release(folder, table, spec, X, y, stored)
    torch.save({"rows": rows, **{name: module.state_dict() for name, module in fitted.items()}}, folder / "states.pt")

    settings = {"rules": {"max_dci": 0.05, "max_rules": 6}, "audit": {"k": 8, "crossed": True}}
    analysis = fairlab.Analysis(table, spec, metric="explore", pairs=pairs, **settings)
    analysis.save(folder / "analysis.json")
    halves = rows[None, :20], rows[None, 20:]
    expected = later | {
        "daar": stored["daar"].predict(X).tolist(),
        "daar_rules": stored["daar"].rules_["rule"].tolist(),
        "scorecard": stored["scorecard"].total_points(X).tolist(),
        "metrics": {name: metric.pairwise(few).to_numpy().tolist() for name, metric in stored["metrics"].items()},
        "modules": {
            name: (module(*halves) if name == "WassersteinDistance" else module(rows[:20], rows[20:])).tolist()
            for name, module in fitted.items()
        },
        "figures": analysis.figures(),
    }
    # Pickled last, so that whatever the objects remember from being used is stored too.
    (folder / "objects.pickle.gz").write_bytes(gzip.compress(pickle.dumps(stored), mtime=0))
    (folder / "expected.json.gz").write_bytes(gzip.compress(json.dumps(expected).encode(), mtime=0))


if __name__ == "__main__":
    main(sys.argv[1])

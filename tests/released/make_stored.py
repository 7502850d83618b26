"""Wrote the files in stored/. It runs against a checkout of the release 5997b83, and never against today's code.

PYTHONPATH=CHECKOUT python tests/released/make_stored.py
"""

import gzip
import json
import pickle
from pathlib import Path

import torch

import fairlab
from fairlab import distances

STORED = Path(__file__).with_name("stored")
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


def main():
    table, spec = fairlab.load_example("loans", rows=600)
    table.to_parquet(STORED / "table.parquet")
    pairs = fairlab.Pairs.starter(table, spec)
    pairs.to_csv(STORED / "pairs.csv")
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
    (STORED / "objects.pickle.gz").write_bytes(gzip.compress(pickle.dumps(stored), mtime=0))
    torch.save({"rows": rows, **{name: module.state_dict() for name, module in fitted.items()}}, STORED / "states.pt")

    settings = {"rules": {"max_dci": 0.05, "max_rules": 6}, "audit": {"k": 8, "crossed": True}}
    analysis = fairlab.Analysis(table, spec, metric="explore", pairs=pairs, **settings)
    analysis.save(STORED / "analysis.json")
    halves = rows[None, :20], rows[None, 20:]
    expected = {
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
    (STORED / "expected.json.gz").write_bytes(gzip.compress(json.dumps(expected).encode(), mtime=0))


if __name__ == "__main__":
    main()

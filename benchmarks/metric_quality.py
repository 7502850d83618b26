"""What each metric still reveals of a protected attribute, and keeps of the outcome, on held-out rows.

python -m benchmarks.metric_quality [--law-school PATH] [--seeds 3] [--metrics NAME ...] [--device cuda]

Each metric is fitted on 70% of the rows. scikit-learn's boosted trees, with their defaults, learn from those rows'
coordinates and are scored on the rest: a stronger probe than that of check_metrics.
"""

import argparse
import time
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

import fairlab
from fairlab import Spec


def held_out_auc(places: list[np.ndarray], labels: list[pd.Series], seed: int) -> float:
    """With several groups, the mean over each against the rest."""
    trees = HistGradientBoostingClassifier(random_state=seed).fit(places[0], labels[0])
    predicted = trees.predict_proba(places[1]).T
    return float(
        np.mean([roc_auc_score(labels[1] == group, p) for group, p in zip(trees.classes_, predicted, strict=True)])
    )


def figures(table: pd.DataFrame, spec: Spec, name: str, seed: int, device: str) -> dict[str, float]:
    parts = train_test_split(table, test_size=0.3, random_state=seed)
    start = time.perf_counter()
    metric = fairlab.fit_metric(parts[0], replace(spec, seed=seed), name, device=device)
    seconds = time.perf_counter() - start
    places = [metric.transform(rows).to_numpy() for rows in parts]
    columns = [*spec.protected, spec.outcome]
    return {column: held_out_auc(places, [rows[column] for rows in parts], seed) for column in columns} | {
        "fit, s": seconds
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--law-school", metavar="PATH", help="the LSAC bar passage table; left out without it")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--metrics", nargs="+", default=["protected_euclidean", "transport"])
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    adult, spec = fairlab.load_example("adult")
    cases = {"Adult by sex": (adult, replace(spec, protected=["sex"])), "Adult by sex and race": (adult, spec)}
    if arguments.law_school:
        cases["Law school by race"] = fairlab.read_table(arguments.law_school), Spec("pass_bar", 1, ["race"])
    for title, case in cases.items():
        for name in arguments.metrics:
            found = pd.DataFrame([figures(*case, name, seed, arguments.device) for seed in range(arguments.seeds)])
            parts = (
                f"{column} {values.mean():.3f} ({values.min():.3f} to {values.max():.3f})"
                for column, values in found.items()
            )
            print(f"{title}, {name}: {', '.join(parts)}", flush=True)


if __name__ == "__main__":
    main()

"""How well metrics are learned from few pairs, and how much each metric leaks on Adult.

Run: python -m benchmarks.pair_learning
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import fairlab
from fairlab import Pairs, Spec
from fairlab.data.dataset import prepare
from fairlab.metrics.metric import Metric, MetricSettings
from fairlab.metrics.registry import fit_on

SEEDS = 10
LABELS = 60
ROUND = 10
TEST_PAIRS = 4_000
# The scale of the true metric, at which about 6% and 45% of random pairs are comparable.
STRICTNESS = {"strict": 1.5, "lenient": 0.6}


class Labeller:
    """A synthetic table, and labels simulated from a known metric with P(comparable) = 2 / (1 + exp d).

    Of eight numbers, two random combinations matter; one of two categories does; the protected group does not.
    """

    def __init__(self, seed: int, strictness: float, rows: int = 2_000) -> None:
        self.random = np.random.default_rng(seed)
        group = self.random.choice(["a", "b"], rows)
        numbers = self.random.normal(size=(rows, 8))
        numbers[:, 0] += group == "a"
        job, region = self.random.integers(3, size=(2, rows))
        self.table = pd.DataFrame(numbers).add_prefix("x")
        self.table = self.table.assign(job=job.astype(str), region=region.astype(str), group=group, hired=job > 0)
        self.dataset = prepare(self.table, Spec("hired", True, ["group"], seed=seed))
        matters = np.linalg.qr(self.random.normal(size=(8, 2)))[0]
        self.places = strictness * np.column_stack([numbers @ matters, 0.7 * np.eye(3)[job]])

    def random_pairs(self, count: int) -> np.ndarray:
        first = self.random.integers(len(self.table), size=count)
        return np.column_stack([first, (first + self.random.integers(1, len(self.table), count)) % len(self.table)])

    def label(self, ids: np.ndarray) -> Pairs:
        squares = np.square(self.places[ids[:, 0]] - self.places[ids[:, 1]]).sum(axis=1)
        return Pairs(zip(*ids.T, self.random.random(len(ids)) < 2 * expit(-squares), strict=True))

    def fit(self, pairs: Pairs) -> Metric:
        """EXPLORE once there are labels of both kinds."""
        name = "explore" if len({pair.comparable for pair in pairs}) == 2 else "protected_euclidean"
        return fit_on(self.dataset, MetricSettings(name), pairs)

    def suggested(self, count: int) -> Pairs:
        pairs = Pairs()
        while len(pairs) < count:
            pairs += self.label(np.array(self.fit(pairs).suggest_pairs(ROUND, known=pairs)))
        return pairs


def pair_aucs(seed: int, strictness: float) -> dict[str, float]:
    """AUC on fresh random pairs, for each way of getting a metric."""
    labeller = Labeller(seed, strictness)
    test = labeller.label(labeller.random_pairs(TEST_PAIRS))
    metrics = {
        "protected Euclidean": labeller.fit(Pairs()),
        f"EXPLORE, {LABELS} random pairs": labeller.fit(labeller.label(labeller.random_pairs(LABELS))),
        f"EXPLORE, {LABELS} suggested pairs": labeller.fit(labeller.suggested(LABELS)),
    }
    a, b, labels = (values.to_numpy() for _, values in test.to_frame()[["a", "b", "comparable"]].items())
    lengths = {name: metric.between(test)["distance"] for name, metric in metrics.items()}
    lengths["the true metric"] = np.linalg.norm(labeller.places[a] - labeller.places[b], axis=1)
    return {name: roc_auc_score(labels, -length) for name, length in lengths.items()}


def print_learning(labels: str) -> None:
    aucs = pd.DataFrame([pair_aucs(seed, STRICTNESS[labels]) for seed in range(SEEDS)])
    print(f"With {labels} labels: AUC on {TEST_PAIRS:,} held-out pairs, mean ± standard error over {SEEDS} seeds")
    for name, values in aucs.items():
        print(f"  {name}: {values.mean():.3f} ± {values.sem():.3f}")
    for worse, better in (aucs.columns[0:2], aucs.columns[1:3]):
        gain = aucs[better] - aucs[worse]
        print(f"  {better} over {worse}: {gain.mean():+.3f} ± {gain.sem():.3f}, better on {(gain > 0).sum()} seeds")


def main() -> None:
    for labels in STRICTNESS:
        print_learning(labels)
    table, spec = fairlab.load_example("adult")
    names = ["protected_euclidean", "logistic", "mean_difference"]
    print("\nAdult, 20,000 rows, sex protected: held-out AUC")
    print(fairlab.check_metrics(table, replace(spec, protected=["sex"]), names).table.round(3).to_string())


if __name__ == "__main__":
    main()

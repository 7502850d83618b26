"""How well metrics are learned from a few pairs. All labels are simulated.

python -m benchmarks.pair_learning [--seeds 10]
"""

import argparse
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import fairlab
from fairlab import Pairs, Spec
from fairlab.data.dataset import Dataset, prepare
from fairlab.metrics.metric import Metric, fit_on
from fairlab.metrics.registry import MetricSettings

LABELS = 40
ROUND = 5
TEST_PAIRS = 4_000
# The scale of the synthetic table's true metric, at which about 6% and 45% of random pairs are comparable.
STRICTNESS = {"strict": 1.5, "lenient": 0.6}
HEEDED = ["age", "education", "hours-per-week", "occupation", "marital-status", "workclass"]
WAYS = [("explore", "random"), ("explore", "suggested"), ("weighted", "random"), ("weighted", "suggested")]


@dataclass
class Labeller:
    """Calls a pair comparable with probability 2 / (1 + exp d), for the squared distance d between its `places`.

    With a `line`, the probability is logistic(slope (line − d)) instead. A share of the labels that teach are
    then turned `wrong`. Those that test never are.
    """

    dataset: Dataset
    places: np.ndarray
    random: np.random.Generator
    wrong: float = 0.0
    line: float | None = None
    slope: float = 0.0

    @classmethod
    def synthetic(cls, seed: int, strictness: float, wrong: float = 0.0, rows: int = 2_000) -> "Labeller":
        """Of eight numbers, two random combinations matter, which no weights by column can express; so does `job`."""
        random = np.random.default_rng(seed)
        group = random.choice(["a", "b"], rows)
        numbers = random.normal(size=(rows, 8))
        numbers[:, 0] += group == "a"
        job, region = random.integers(3, size=(2, rows))
        table = pd.DataFrame(numbers).add_prefix("x")
        table = table.assign(job=job.astype(str), region=region.astype(str), group=group, hired=job > 0)
        matters = np.linalg.qr(random.normal(size=(8, 2)))[0]
        places = strictness * np.column_stack([numbers @ matters, 0.7 * np.eye(3)[job]])
        return cls(prepare(table, Spec("hired", True, ["group"], seed=seed)), places, random, wrong)

    @classmethod
    def heeding(cls, table: pd.DataFrame, spec: Spec, seed: int, slope: float = 0.0, wrong: float = 0.0) -> "Labeller":
        """Three columns, drawn from HEEDED, matter equally, and the others not at all.

        With a `slope`, the line between comparable and not has the nearest third of random pairs inside it.
        """
        random, dataset = np.random.default_rng(seed), prepare(table, replace(spec, seed=seed))
        encoding = fit_on(dataset, MetricSettings()).encoding
        heeded = encoding.coordinates(random.choice(HEEDED, 3, replace=False))
        labeller = cls(dataset, encoding.sparse(table)[:, heeded].toarray(), random, wrong)
        line = np.quantile(labeller.squares(labeller.random_pairs(TEST_PAIRS)), 1 / 3)
        return replace(labeller, line=line, slope=slope) if slope else labeller

    def random_pairs(self, count: int) -> np.ndarray:
        size = len(self.dataset)
        first = self.random.integers(size, size=count)
        return np.column_stack([first, (first + self.random.integers(1, size, count)) % size])

    def squares(self, ids: np.ndarray) -> np.ndarray:
        return np.square(self.places[ids[:, 0]] - self.places[ids[:, 1]]).sum(axis=1)

    def label(self, ids: np.ndarray, wrong: float) -> np.ndarray:
        squares = self.squares(ids)
        probability = 2 * expit(-squares) if self.line is None else expit(self.slope * (self.line - squares))
        return (self.random.random(len(ids)) < probability) != (self.random.random(len(ids)) < wrong)

    def fit(self, name: str, pairs: Pairs) -> Metric:
        """EXPLORE must wait for labels of both kinds."""
        ready = name != "explore" or len({pair.comparable for pair in pairs}) == 2
        return fit_on(self.dataset, MetricSettings(name if ready else "protected_euclidean"), pairs)

    def teach(self, name: str, way: str, count: int = LABELS) -> Pairs:
        pairs = Pairs()
        while len(pairs) < count:
            asked = (
                self.random_pairs(count) if way == "random" else self.fit(name, pairs).suggest_pairs(ROUND, known=pairs)
            )
            pairs += Pairs(zip(*np.transpose(asked), self.label(np.array(asked), self.wrong), strict=True))
        return pairs


def pair_aucs(labeller: Labeller, ways: list[tuple[str, str]] = WAYS) -> dict[str, float]:
    """The AUC on fresh random pairs of each way to get a metric, and how many columns its pairs differed in."""
    test, people = labeller.random_pairs(TEST_PAIRS), labeller.dataset.frame[labeller.dataset.features]
    truth = labeller.label(test, 0)

    def auc(metric: Metric) -> float:
        first, second = (metric.coordinates(people.iloc[rows]) for rows in test.T)
        return roc_auc_score(truth, -(first - second).norm(dim=1))

    figures = {"no pairs": auc(labeller.fit("protected_euclidean", Pairs()))}
    for name, way in ways:
        pairs = labeller.teach(name, way)
        figures[f"{name}, {way}"] = auc(labeller.fit(name, pairs))
        first, second = (people.iloc[pairs.to_frame()[side]].to_numpy() for side in "ab")
        figures[f"columns that differ, {way}"] = (first != second).sum(axis=1).mean()
    return figures | {"the true metric": roc_auc_score(truth, -labeller.squares(test))}


def report(title: str, labellers: list[Labeller]) -> None:
    figures = pd.DataFrame(map(pair_aucs, labellers))
    figures["weighted, suggested less random"] = figures["weighted, suggested"] - figures["weighted, random"]
    print(f"{title}: {LABELS} labels, mean ± standard error over {len(labellers)} seeds")
    for name, values in figures.items():
        print(f"  {name}: {values.mean():.3f} ± {values.sem():.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=10)
    seeds, adult = range(parser.parse_args().seeds), fairlab.load_example("adult")
    labellers = {
        "Adult, steady": partial(Labeller.heeding, *adult, slope=5),
        "Adult, steady, 10% wrong": partial(Labeller.heeding, *adult, slope=5, wrong=0.1),
        "Adult, wavering": partial(Labeller.heeding, *adult, slope=2),
        "Synthetic, strict": partial(Labeller.synthetic, strictness=STRICTNESS["strict"]),
        "Synthetic, lenient": partial(Labeller.synthetic, strictness=STRICTNESS["lenient"]),
    }
    for title, labeller in labellers.items():
        report(title, [labeller(seed) for seed in seeds])


if __name__ == "__main__":
    main()

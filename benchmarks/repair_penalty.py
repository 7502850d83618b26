"""FairPenalty beside inFairness's SenSeI on Adult: the same network, metric, batches and optimiser.

python -m benchmarks.repair_penalty [--search] [--splits N]

`--search` tries settings of both on one further split, mostly on a sample. Without it, the chosen settings run on
N 70/30 splits. Seconds are the process's CPU time on one thread.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import torch
from inFairness import distances, fairalgo
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import train_test_split
from torch import Tensor, nn

import fairlab
from benchmarks.timing import print_ratio
from fairlab.metrics.metric import Metric
from fairlab.models.penalty import FairPenalty

EPOCHS, BATCH = 5, 256
SEARCH_SEED, SEARCH_ROWS = 100, 12_000
Loss = Callable[[Tensor, Tensor], Tensor]
Method = Callable[[nn.Module, Loss, Metric], Loss]


@dataclass(frozen=True)
class Split:
    seed: int
    train: pd.DataFrame
    test: pd.DataFrame
    metric: Metric


def make_split(seed: int, rows: int | None = None) -> Split:
    table, spec = fairlab.load_example("adult")
    train, test = train_test_split(table, test_size=0.3, random_state=seed, stratify=table["income"])
    return Split(seed, train[:rows], test, fairlab.fit_metric(train, spec, "logistic"))


def plain(network: nn.Module, loss: Loss, metric: Metric) -> Loss:
    return lambda x, y: loss(network(x), y)


def penalised(network: nn.Module, loss: Loss, metric: Metric, **settings: Any) -> Loss:
    penalty = FairPenalty(metric.distance, **settings)
    return lambda x, y: loss(network(x), y) + penalty(network, x)


def sensei(network: nn.Module, loss: Loss, metric: Metric, *, rho: float, eps: float, steps: int, lr: float) -> Loss:
    between_rows, between_scores = distances.MahalanobisDistances(), distances.SquaredEuclideanDistance()
    between_rows.fit(metric.distance.sigma.float())
    between_scores.fit(num_dims=1)
    trainer = fairalgo.SenSeI(network, between_rows, between_scores, loss, rho, eps, steps, lr).train()
    return lambda x, y: trainer(x, y).loss


def measure(split: Split, method: Method) -> dict[str, float]:
    torch.manual_seed(split.seed)
    x = split.metric.encode(split.train).float()
    y = torch.tensor((split.train["income"] == ">50K").to_numpy()).float()[:, None]
    network = nn.Sequential(nn.Linear(x.shape[1], 100), nn.ReLU(), nn.Linear(100, 100), nn.ReLU(), nn.Linear(100, 1))
    optimiser = torch.optim.Adam(network.parameters(), lr=1e-3)
    batches = [batch for _ in range(EPOCHS) for batch in torch.randperm(len(x)).split(BATCH)]
    start = time.process_time()
    loss = method(network, nn.BCEWithLogitsLoss(pos_weight=(1 - y.mean()) / y.mean()), split.metric)
    for batch in batches:
        optimiser.zero_grad()
        loss(x[batch], y[batch]).backward()
        optimiser.step()
    seconds = time.process_time() - start

    def answers(**changes: str) -> np.ndarray:
        return (network(split.metric.encode(split.test.assign(**changes)).float())[:, 0] > 0).numpy()

    def consistency(**values: list[str]) -> float:
        given = [answers(**dict(zip(values, chosen, strict=True))) for chosen in product(*values.values())]
        return float((np.array(given) == given[0]).all(axis=0).mean())

    return {
        "balanced": balanced_accuracy_score(split.test["income"] == ">50K", answers()),
        "spouse": consistency(relationship=["Husband", "Wife"]),
        "sex and race": consistency(sex=["Male", "Female"], race=["White", "Black"]),
        "seconds": seconds,
    }


def candidates() -> Iterator[tuple[Method, int | None]]:
    """Each setting that is tried, and on how many rows."""
    inner = [(5, 0.1), (5, 0.5), (20, 0.01), (20, 0.05), (20, 0.2), (50, 0.05)]
    grid = [(rho, 0.1, *search) for rho in (1.0, 5.0, 25.0) for search in inner]
    grid += [(5.0, eps, *search) for eps in (0.01, 1.0) for search in inner[:5]]
    for rho, eps, steps, lr in grid:
        yield partial(sensei, rho=rho, eps=eps, steps=steps, lr=lr), SEARCH_ROWS
    for weight, reach, radius in product((0.5, 1, 2, 5), (1.5, 3, 6), (0.01, 0.1)):
        yield partial(penalised, weight=weight, reach=reach, radius=radius), SEARCH_ROWS
    stronger = [(5, 3, 0.01), (5, 3, 0.05), (10, 2, 0.03), (10, 1.5, 0.04), (25, 1.5, 0.02), (25, 1, 0.03)]
    stronger += [(25, 1, 0.02), (25, 1, 0.015), (40, 1, 0.015), (60, 0.7, 0.015), (100, 0.5, 0.007), (100, 0.3, 0.015)]
    for weight, reach, radius in stronger:
        yield partial(penalised, weight=weight, reach=reach, radius=radius), None
    longer = [(5.0, 0.01, 20, 0.05), (5.0, 0.01, 10, 0.1), (10.0, 0.01, 10, 0.1), (5.0, 0.03, 20, 0.1)]
    for rho, eps, steps, lr in [*longer, (10.0, 0.03, 20, 0.05)]:
        yield partial(sensei, rho=rho, eps=eps, steps=steps, lr=lr), None


# The most consistent by sex and race among those with a balanced accuracy of 0.82 on all the rows.
OURS = partial(penalised, weight=40, reach=1, radius=0.015)
THEIRS = partial(sensei, rho=5.0, eps=0.01, steps=20, lr=0.05)
# Beside them, SenSeI with a short inner search, and the penalty at a lower weight.
OTHERS = [partial(sensei, rho=5.0, eps=0.1, steps=5, lr=0.1), partial(OURS, weight=25)]


def name_of(method: Method) -> str:
    if not isinstance(method, partial):
        return "plain"
    return f"{method.func.__name__} " + " ".join(f"{name}={value:g}" for name, value in method.keywords.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--search", action="store_true")
    parser.add_argument("--splits", type=int, default=5)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    warnings.simplefilter("ignore", fairlab.FairlabWarning)
    if arguments.search:
        splits = {rows: make_split(SEARCH_SEED, rows) for rows in (SEARCH_ROWS, None)}
        for method, rows in candidates():
            figures = ", ".join(f"{name} {value:.4f}" for name, value in measure(splits[rows], method).items())
            print(f"{name_of(method):48}{figures}", flush=True)
        return
    methods: list[Method] = [plain, OURS, THEIRS, *OTHERS]
    lines = [
        {"method": name_of(method), **measure(split, method)}
        for split in map(make_split, range(arguments.splits))
        for method in methods
    ]
    by_method = pd.DataFrame(lines).groupby("method", sort=False)
    means = by_method.mean()
    print(f"Means\n{means.round(4).to_string()}\nStandard errors\n{by_method.sem().round(4).to_string()}")
    ours, theirs = means.loc[name_of(OURS)], means.loc[name_of(THEIRS)]
    for figure in ("balanced", "spouse", "sex and race"):
        print(f"  {figure} at least SenSeI's: {'met' if ours[figure] >= theirs[figure] else 'MISSED'}")
    print_ratio("Training", ours.seconds, "SenSeI", theirs.seconds, 10)


if __name__ == "__main__":
    main()

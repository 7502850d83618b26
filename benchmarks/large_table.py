"""Up to ten times Adult through reading, metric, heatmap and rules, as the workbench does them."""

import resource
import tempfile
from pathlib import Path

import numpy as np

import fairlab
from benchmarks.memory import in_fresh_process
from benchmarks.timing import timed
from fairlab.data.dataset import prepare
from fairlab.metrics.distance_maps import sample_distances
from fairlab.metrics.projection import project
from fairlab.metrics.registry import MetricSettings, fit_on
from fairlab.models.study import mine_study
from fairlab.rules.settings import MiningSettings, Thresholds


def write(times: int, path: Path) -> None:
    """Adult resampled, with ages and hours shaken so that the rows are not mere repeats."""
    table, random = fairlab.load_example("adult")[0], np.random.default_rng(0)
    table = table.sample(times * len(table), replace=True, random_state=0)
    for name in ("age", "hours-per-week"):
        table[name] += random.integers(0, 5, len(table))
    table.to_csv(path, index=False)


def measure(path: Path) -> str:
    spec = fairlab.load_example("adult")[1]
    reading, dataset = timed(lambda: prepare(fairlab.read_table(path), spec), 1)
    fitting, metric = timed(lambda: fit_on(dataset, MetricSettings("logistic")), 1)
    plots, _ = timed(lambda: (project(metric), sample_distances(dataset, metric, "sex", 200, "group")), 1)
    rules, _ = timed(lambda: mine_study(dataset, MiningSettings()).at(Thresholds()), 1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return f"| {len(dataset):,} | {reading:.1f} s | {fitting:.1f} s | {plots:.1f} s | {rules:.1f} s | {peak:.1f} GB |"


def main() -> None:
    print(
        "| Rows | Reading | Logistic metric | Projection and heatmap | Rules | Peak memory |\n|---|---|---|---|---|---|"
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for times in (1, 2, 5, 10):
            write(times, path)
            print(in_fresh_process(measure, path), flush=True)


if __name__ == "__main__":
    main()

"""Peak memory of a subspace metric and its views on a column of synthetic 768-dimensional vectors.

Each metric runs in a process of its own, which holds the table too.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd

import fairlab
from fairlab.metrics.maps import neighbours, sample_distances

WIDTH = 768


def measure(name: str, rows: int) -> tuple[float, float]:
    """Seconds and peak gigabytes to fit, and to work out the heatmaps, projection, neighbours and leakage."""
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((rows // 2, WIDTH), dtype=np.float32).repeat(2, axis=0)
    vectors[1::2] += rng.standard_normal(WIDTH, dtype=np.float32) / 10
    table = pd.DataFrame({"sex": ["M", "F"] * (rows // 2), "text": list(vectors), "hired": vectors[:, 0] > 0})
    pairs, start = [(row, row + 1, True) for row in range(0, 400, 2)], time.perf_counter()
    metric = fairlab.fit_metric(table, fairlab.Spec("hired", True, ["sex"]), name, pairs=pairs)
    sample_distances(metric, "sex", 100, "group")
    fairlab.project(metric)
    neighbours(metric, 0, "sex", 5)
    fairlab.group_separation(metric, "sex")
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=50_000)
    rows = parser.parse_args().rows
    for name in ("svd", "mean_difference", "logistic"):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            seconds, gigabytes = pool.submit(measure, name, rows).result()
        print(f"{name:16} {rows:,} x {WIDTH}: {seconds:5.1f} s, peak {gigabytes:.2f} GB")


if __name__ == "__main__":
    main()

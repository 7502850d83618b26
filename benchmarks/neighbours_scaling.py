"""Time and memory of an exact search for everyone's ten nearest neighbours, as a table grows.

python -m benchmarks.neighbours_scaling [--rows N ...]
"""

import argparse

import fairlab
from benchmarks.memory import extra_memory, in_fresh_process
from benchmarks.mining_scaling import synthetic_table
from benchmarks.timing import timed

SIZES = [5_000, 20_000, 50_000, 100_000, 200_000]


def measure(n_rows: int) -> str:
    """One line of the table. Memory is that beyond the encoded rows."""
    X, y = synthetic_table(n_rows)
    table = X.drop(columns="region").assign(income=y)
    metric = fairlab.fit_metric(table, fairlab.Spec("income", ">50K", ["sex", "race"]))
    rows = metric.encode(table)
    megabytes, (seconds, _) = extra_memory(lambda: timed(lambda: metric.distance.nearest(rows, rows, 10), 1))
    return f"| {n_rows:,} | {len(table.drop_duplicates()):,} | {seconds:.2f} s | {megabytes:,.0f} MB |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=SIZES)
    options = parser.parse_args()
    print("| Rows | Distinct | Time | Extra memory |\n|---|---|---|---|")
    for n_rows in options.rows:
        print(in_fresh_process(measure, n_rows), flush=True)


if __name__ == "__main__":
    main()

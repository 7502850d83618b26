"""Time and memory of `DAAR.fit` and `predict` as a table grows, on synthetic rows shaped like Adult.

python -m benchmarks.mining_scaling [--rows N ...] [--device cuda]
"""

import argparse
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

import fairlab
from benchmarks.memory import extra_memory, in_fresh_process
from benchmarks.timing import timed
from fairlab._utils.frames import clean_frame

SIZES = [5_000, 50_000, 300_000, 1_000_000, 3_000_000]
REDRAWN = 0.5


def synthetic_table(n_rows: int) -> tuple[pd.DataFrame, pd.Series]:
    """Adult's rows with a random region and half of their cells from other rows, as mere repeats would be merged."""
    adult, spec = fairlab.load_example("adult")
    rng = np.random.default_rng(0)
    people = rng.integers(len(adult), size=n_rows)
    columns = {"region": pd.Categorical(rng.integers(50, size=n_rows))}
    for name, values in adult.drop(columns=[spec.outcome, *spec.ignore]).items():
        donors = np.where(rng.random(n_rows) < REDRAWN, rng.integers(len(adult), size=n_rows), people)
        columns[name] = values.array.take(donors)
    return pd.DataFrame(columns), pd.Series(adult[spec.outcome].array.take(people))


def measure(n_rows: int, device: str) -> str:
    """One line of the table. Memory is the host's, beyond the table itself."""
    warnings.simplefilter("ignore", fairlab.FairlabWarning)
    X, y = synthetic_table(n_rows)
    model = fairlab.DAAR(["sex", "race"], device=device).fit(X.head(1000), y.head(1000))
    fit_mb, (fit_s, _) = extra_memory(lambda: timed(lambda: model.fit(X, y), repeats=1))
    predict_mb, (predict_s, _) = extra_memory(lambda: timed(lambda: model.predict(X), repeats=1))
    n_distinct = len(pd.DataFrame(model.rulebook_.items.codes(clean_frame(X)).T).drop_duplicates())
    return (
        f"| {n_rows:,} | {n_distinct:,} | {len(model.rules_):,} "
        f"| {fit_s:.2f} s | {fit_mb:,.0f} MB | {predict_s:.2f} s | {predict_mb:,.0f} MB |"
    )


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=SIZES)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args(arguments)
    print("DAAR with default settings on 13 columns, binning included")
    print("| Rows | Distinct after binning | Rules | Fit | Extra memory | Predict | Extra memory |")
    print("|---|---|---|---|---|---|---|")
    for n_rows in options.rows:
        print(in_fresh_process(measure, n_rows, options.device), flush=True)


if __name__ == "__main__":
    main()

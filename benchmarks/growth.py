"""Does the cost grow no faster than the job? CPU seconds on 20,000 rows and 15 columns, then with one thing enlarged.

python -m benchmarks.growth [--only findings subgroups audit_model transport]

Ten times the rows or the columns may cost ten times as much, and six protected columns or 50 groups six times.
"""

import argparse
import time
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import expit

import fairlab

# The arguments of `table`, and the most that each may cost as a multiple of the base.
SIZES: dict[str, tuple[dict[str, int], float]] = {
    "base": ({}, 1),
    "10× rows": ({"rows": 200_000}, 10),
    "10× columns": ({"columns": 150}, 10),
    "50 groups": ({"groups": 50}, 6),
    "6 protected": ({"protected": 6}, 6),
}


def table(
    rows: int = 20_000, columns: int = 15, groups: int = 2, protected: int = 1
) -> tuple[pd.DataFrame, fairlab.Spec]:
    """Synthetic decisions. Two columns in three are numbers, the rest have six levels, and a few go with the groups."""
    random = np.random.default_rng(0)
    sizes = [groups, 2, 3, 2, 4, 2][:protected]
    codes = {f"attribute {place}": random.integers(size, size=rows) for place, size in enumerate(sizes)}
    x = random.normal(size=(columns, rows))
    x[:4] -= 0.4 * (codes["attribute 0"] % 2)
    made = {
        f"x{place}": np.array(list("abcdef"))[(6 * expit(values)).astype(int)] if place % 3 == 2 else values.round(3)
        for place, values in enumerate(x)
    }
    made |= {name: np.char.add("group ", values.astype(str)) for name, values in codes.items()}
    granted = random.random(rows) < expit(x[0] + x[2] + np.abs(x[1]) + 0.5 * x[3] * x[4] - 0.5)
    return pd.DataFrame(made).assign(granted=granted), fairlab.Spec("granted", True, list(codes))


def _model(rows: pd.DataFrame) -> np.ndarray:
    return (rows["x0"] + rows["x1"].abs() + 0.3 * (rows["attribute 0"] == "group 0") > 0.5).to_numpy()


WORK: dict[str, Callable[[pd.DataFrame, fairlab.Spec], object]] = {
    "findings": lambda rows, spec: fairlab.findings(rows, spec),
    "subgroups": lambda rows, spec: fairlab.find_subgroups(rows, spec),
    "audit_model": lambda rows, spec: fairlab.audit_model(_model, rows, spec),
    "transport": lambda rows, spec: fairlab.fit_metric(rows, spec, "transport"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(WORK), default=list(WORK))
    warnings.simplefilter("ignore", fairlab.FairlabWarning)
    for name in parser.parse_args().only:
        WORK[name](*table(rows=2_000))  # imports are no part of the cost
        base = 0.0
        for size, (arguments, most) in SIZES.items():
            given, start = table(**arguments), time.process_time()
            WORK[name](*given)
            seconds = time.process_time() - start
            base = base or seconds
            verdict = f", {seconds / base:.1f}× (at most {most}×, {'met' if seconds <= most * base else 'MISSED'})"
            print(f"{name}, {size}: {seconds:.1f} s{verdict if arguments else ''}", flush=True)


if __name__ == "__main__":
    main()

"""check_metrics with its defaults on 5,000 census rows, beside an earlier fairlab.

python -m benchmarks.metric_check CENSUS.parquet CHECKOUT
"""

import argparse
import io
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd

from benchmarks.timing import print_ratio

# It runs in a process of its own for each version, and times neither the imports nor the reading.
WORK = """
import sys, time, pandas, fairlab
table = pandas.read_parquet(sys.argv[1]).sample(5_000, random_state=0)
check, spec = fairlab.check_metrics, fairlab.Spec("income", ">50K", ["sex", "race"])
start = time.process_time()
found = check(table, spec).table
print(found.assign(seconds=time.process_time() - start).to_csv())
"""


def run(checkout: Path, census: Path) -> tuple[float, pd.DataFrame]:
    """Processor seconds on one thread, and the AUCs."""
    environment = os.environ | {"PYTHONPATH": str(checkout), "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    text = subprocess.check_output([sys.executable, "-c", WORK, census], cwd=checkout, env=environment, text=True)
    found = pd.read_csv(io.StringIO(text), index_col=0)
    return found.pop("seconds").iloc[0], found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("census", type=Path, help="Census-Income (KDD) as Parquet")
    parser.add_argument("checkout", type=Path, help="a checkout of the version to compare with")
    arguments = parser.parse_args()
    census = arguments.census.resolve()
    (ours, found), (theirs, earlier) = (
        run(path.resolve(), census) for path in (Path(__file__).parents[1], arguments.checkout)
    )
    print_ratio(f"check_metrics, {len(found)} metrics against {len(earlier)}", ours, "the earlier fairlab", theirs, 3)
    apart = (found - earlier).abs().stack().dropna()
    print(f"The AUCs that both give differ by {apart.mean():.3f} on average, and by at most {apart.max():.3f}.")


if __name__ == "__main__":
    main()

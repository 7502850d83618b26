"""How long a cancel can wait while a long table is read, prepared and audited.

python -m benchmarks.cancel [--rows 2000000] [--only csv parquet prepare findings]

The workbench shows a cancel as soon as its own thread can run, so it waits for the longest call that holds Python's
lock. The work itself, and so Ctrl-C in the command, stops at its next check. Both are CPU seconds of the working
thread, which other load on the machine changes little. Linux only.
"""

import argparse
import tempfile
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import fairlab
from fairlab._utils import progress
from fairlab.data.dataset import prepare


def measure(name: str, work: Callable[[], Any]) -> None:
    clock, done = time.pthread_getcpuclockid(threading.get_ident()), threading.Event()
    now = partial(time.clock_gettime, clock)
    checks, turns = [now()], [now()]

    def take_turns() -> None:
        while not done.wait(0.01):
            turns.append(now())

    (other := threading.Thread(target=take_turns)).start()
    with progress.listen(lambda *_: checks.append(now())):
        work()
    checks.append(now())
    done.set()
    other.join()
    waits = f"{np.diff(checks).max():.2f} s between checks, {np.diff(turns).max():.2f} s with the lock"
    print(f"{name}: {checks[-1] - checks[0]:.1f} s in all; at most {waits}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=2_000_000, help="of synthetic loans, in whole millions")
    parser.add_argument("--only", nargs="+", default=["csv", "parquet", "prepare", "findings"])
    arguments = parser.parse_args()

    parts = [fairlab.load_example("loans", rows=1_000_000, seed=seed) for seed in range(arguments.rows // 1_000_000)]
    table, spec = pd.concat([part for part, _ in parts], ignore_index=True), parts[0][1]
    table["application"] = "A" + table.index.astype("str")
    del parts
    fairlab.findings(table[:500], spec)  # imports what the audit needs
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "loans"
        if "csv" in arguments.only:
            pyarrow.csv.write_csv(pa.table(table), path)
            measure("CSV", partial(fairlab.read_table, path))
        table.to_parquet(path)
        if "parquet" in arguments.only:
            measure("Parquet", partial(fairlab.read_table, path))
        table = fairlab.read_table(path)
    if "prepare" in arguments.only:
        measure("prepare", lambda: prepare(table, spec).cautions)
    if "findings" in arguments.only:
        measure("findings", partial(fairlab.findings, table, spec))


if __name__ == "__main__":
    main()

"""Time and peak memory of the audit against an earlier release, each run in a process of its own.

python -m benchmarks.audit_speed RELEASE [--census census_kdd.parquet] [--only adult census levels loans] [--report]

RELEASE is a folder that holds the earlier `fairlab` package. The release is not run where it needs over 8 GB, unless
--everything is given. With --report, the whole `fairlab report` is timed as well.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve()
ROLES = {
    "adult": ("income", ">50K", ["sex", "race"], ["fnlwgt", "education-num"]),
    "census": ("income", ">50K", ["sex", "race"], []),
    "levels": ("granted", "yes", ["group"], []),
    "loans": ("decision", "approved", ["ethnicity", "sex"], ["application", "unbiased_decision"]),
}
TOO_LARGE_FOR_THE_RELEASE = ("levels", "loans")


def write(name: str, path: str) -> None:
    """Adult; 120,000 synthetic rows with two columns of 900 levels; or 10 million synthetic loans."""
    import numpy as np
    import pandas as pd

    import fairlab

    if name == "levels":
        random, rows = np.random.default_rng(0), 120_000
        table = pd.DataFrame(
            {name: random.choice([f"{name} {i}" for i in range(900)], rows) for name in ("shop", "town")}
        )
        table = table.assign(score=random.normal(size=rows), group=random.choice(["a", "b"], rows, p=[0.6, 0.4]))
        table["granted"] = np.where(table["score"] + random.logistic(size=rows) > 0, "yes", "no")
    elif name == "loans":
        table = pd.concat(
            [fairlab.load_example(name, rows=1_000_000, seed=seed)[0] for seed in range(10)], ignore_index=True
        )
        table["application"] = table.index
    else:
        table = fairlab.load_example(name)[0]
    table.to_parquet(path)


def compare(name: str, path: str) -> None:
    """Print the seconds of `compare_cases`, and its gaps."""
    import pandas as pd

    from fairlab import Spec, compare_cases

    outcome, favourable, protected, ignore = ROLES[name]
    table, start = pd.read_parquet(path), time.perf_counter()
    gaps = compare_cases(table, Spec(outcome, favourable, protected, ignore=ignore)).gaps
    print(json.dumps({"seconds": time.perf_counter() - start, "gaps": gaps["gap"].fillna(0).tolist()}))


def run(package: Path, folder: str, *arguments: str) -> tuple[str, float, float]:
    """What Python prints with that folder's fairlab, its seconds, and its peak memory in GB."""
    settings = os.environ | {"PYTHONPATH": str(package), "PYTHONWARNINGS": "ignore"}
    if package != HERE.parents[1]:
        settings |= {"FAIRLAB_MAX_MATRIX_MB": "20000", "FAIRLAB_MAX_UNPACKED_MB": "20000"}
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], cwd=folder, env=settings, stdout=subprocess.PIPE) as child:
        assert child.stdout is not None
        printed = child.stdout.read().decode()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(arguments)} failed with {package}.")
    return printed, time.perf_counter() - start, usage.ru_maxrss / 1e6


def call(function: str, *arguments: str) -> tuple[str, ...]:
    return "-c", f"import runpy, sys; runpy.run_path({str(HERE)!r})[{function!r}](*sys.argv[1:])", *arguments


def show(work: str, results: list[tuple[float, float]], note: str = "") -> None:
    line = "; ".join(f"{who} {s:.1f} s, {gb:.2f} GB" for who, (s, gb) in zip(("now", "release"), results, strict=False))
    ratio = f"; {results[1][0] / results[0][0]:.1f}×" if results[1:] else ""
    print(f"{work}: {line}{ratio}{note}", flush=True)


def measure(name: str, path: str, packages: list[Path], folder: str, report: bool) -> None:
    runs = [run(package, folder, *call("compare", name, path)) for package in packages]
    found = [json.loads(printed) for printed, _, _ in runs]
    apart = max(abs(a - b) for a, b in zip(found[0]["gaps"], found[-1]["gaps"], strict=True))
    note = f"; gaps differ by at most {apart:.1g}" if found[1:] else ""
    show(f"compare_cases, {name}", [(one["seconds"], gb) for one, (_, _, gb) in zip(found, runs, strict=True)], note)
    if report:
        outcome, favourable, protected, ignore = ROLES[name]
        flags = [*(f"--protected={column}" for column in protected), *(f"--ignore={column}" for column in ignore)]
        command = [
            "-m",
            "fairlab",
            "report",
            path,
            "--outcome",
            outcome,
            "--favourable",
            favourable,
            *flags,
            "-o",
            "r.html",
        ]
        show(f"fairlab report, {name}", [run(package, folder, *command)[1:] for package in packages])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("release", type=Path)
    parser.add_argument("--census", type=Path)
    parser.add_argument("--only", nargs="+", choices=ROLES, default=list(ROLES))
    parser.add_argument("--report", action="store_true")
    parser.add_argument("--everything", action="store_true")
    options = parser.parse_args()
    for name in options.only:
        if name == "census" and options.census is None:
            print("census: left out, for want of --census")
            continue
        alone = name in TOO_LARGE_FOR_THE_RELEASE and not options.everything
        with tempfile.TemporaryDirectory() as folder:
            path = str(options.census.resolve() if name == "census" else Path(folder, "table.parquet"))
            if name != "census":
                run(HERE.parents[1], folder, *call("write", name, path))
            packages = [HERE.parents[1]] if alone else [HERE.parents[1], options.release.resolve()]
            measure(name, path, packages, folder, options.report)


if __name__ == "__main__":
    main()

"""Every speed comparison, one after another, each in a process of its own."""

import argparse
import subprocess
import sys

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("--census", metavar="PATH", help="Census-Income (KDD) as Parquet; that row is left out without it")
parser.add_argument("--device", default="cpu")
arguments = parser.parse_args()

device = ["--device", arguments.device]
census = ["--census", arguments.census] if arguments.census else []
for module, *options in (
    ["distances", *device],
    ["mining", *device, *census],
    ["subgroups", "--tables", "0"],
    ["first_answer"],
    ["feel"],
):
    subprocess.run([sys.executable, "-m", f"benchmarks.{module}", *options], check=True)

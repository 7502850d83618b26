"""How long a new process takes to its first finding, and the command to its report."""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.timing import print_ratio, raced

GERMAN = "import fairlab; print(fairlab.findings(*fairlab.load_example('german')).summary)"
BOSTON = (
    "import fairlab, sys; "
    "print(fairlab.findings(fairlab.read_table(sys.argv[1]), fairlab.Spec('deny', 'no', ['afam'])).summary)"
)


def run(package: Path, *arguments: str) -> None:
    """Python in a new process and an empty folder, with fairlab from `package`."""
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"PYTHONPATH": str(package)}
        subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.first_answer", description=__doc__)
    parser.add_argument("--boston", type=Path, metavar="PATH", help="Boston's mortgages; by default German credit")
    parser.add_argument("--against", type=Path, metavar="FOLDER", help="a checkout of another version of fairlab")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    here = partial(run, Path(__file__).resolve().parents[1])

    script = [BOSTON, str(arguments.boston.resolve())] if arguments.boston else [GERMAN]
    imports = partial(here, "-c", "import pandas, sklearn.ensemble")
    ours, _, theirs, _ = raced(partial(here, "-c", *script), imports, arguments.repeats)
    print(
        f"A first finding: {ours:.3g} s, {ours / theirs:.3g}× the {theirs:.3g} s of importing pandas and scikit-learn"
    )

    if arguments.against:
        command = "-m", "fairlab", "report", "--example", "adult"
        other = partial(run, arguments.against.resolve(), *command)
        ours, _, theirs, _ = raced(partial(here, *command), other, arguments.repeats)
        print_ratio("A report on Adult", ours, "the other version", theirs, 2)


if __name__ == "__main__":
    main()

"""A whole `DAAR.fit` beside pyfim and mlxtend, all from the same categorical DataFrame.

python -m benchmarks.mining [--census census_kdd.parquet] [--device cuda]

A peer that is not installed is left out.
"""

import argparse
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np
import pandas as pd

import fairlab
from benchmarks.timing import print_ratio, raced, timed
from fairlab.data.binning import bin_column, choose_edges

CONFIDENCE = 0.6

# (conditions, class) -> training rows that hold both
Rules = dict[tuple[frozenset[str], str], int]


@dataclass(frozen=True)
class Job:
    """A table of categories, its outcome and the thresholds."""

    name: str
    table: pd.DataFrame
    outcome: str
    support: float
    length: int

    def __str__(self) -> str:
        return f"DAAR.fit, {self.name}, support {self.support}, length {self.length}"

    @property
    def least_rows(self) -> int:
        return math.ceil(self.support * len(self.table))

    @property
    def item_names(self) -> list[str]:
        return [f"{name} = {level}" for name, values in self.table.items() for level in values.cat.categories]

    @property
    def class_names(self) -> dict[str, str]:
        return {f"{self.outcome} = {level}": level for level in self.table[self.outcome].cat.categories}


def in_quartiles(table: pd.DataFrame) -> pd.DataFrame:
    """Every column as a category, numbers in up to four ranges."""
    numbers = table.select_dtypes("number")
    binned = {name: bin_column(values, choose_edges(values)) for name, values in numbers.items()}
    return table.assign(**binned).astype("category")


def adult_categories() -> pd.DataFrame:
    table, spec = fairlab.load_example("adult")
    return in_quartiles(table.drop(columns=list(spec.ignore)))


def mostly_numbers(rows: int = 30_000) -> pd.DataFrame:
    """Synthetic: eight correlated numbers, two protected categories, and an outcome that follows the numbers."""
    rng = np.random.default_rng(0)
    numbers = 0.5 * rng.normal(size=(rows, 1)) + rng.normal(size=(rows, 8))
    table = pd.DataFrame(numbers).add_prefix("x")
    table["sex"], table["race"] = rng.choice(["f", "m"], rows), rng.choice(list("abcd"), rows, p=[0.6, 0.2, 0.1, 0.1])
    table["outcome"] = np.where(numbers @ rng.normal(size=8) + rng.logistic(size=rows) > 0, "yes", "no")
    return in_quartiles(table)


def fit_daar(job: Job, device: str) -> fairlab.DAAR:
    model = fairlab.DAAR(
        ["sex", "race"], min_support=job.support, min_confidence=CONFIDENCE, max_length=job.length, device=device
    )
    return model.fit(job.table.drop(columns=job.outcome), job.table[job.outcome])


def daar_rules(model: fairlab.DAAR) -> Rules:
    names = model.rulebook_.items.names
    bodies = (frozenset(names[item] for item in body if item >= 0) for body in model.rulebook_.rules.bodies.tolist())
    return dict(zip(zip(bodies, model.rules_["label"], strict=True), model.rules_["hits"], strict=True))


def run_pyfim(job: Job) -> list[tuple[int, tuple[int, ...], int]]:
    """FP-growth at its best: integer items, and the class as the only head."""
    import fim

    sizes = [len(values.cat.categories) for _, values in job.table.items()]
    codes = np.column_stack([values.cat.codes for _, values in job.table.items()]) + np.cumsum([0, *sizes[:-1]])
    appear = {None: "in"} | {job.item_names.index(name): "out" for name in job.class_names}
    return fim.fpgrowth(
        codes.tolist(),
        target="r",
        supp=-job.least_rows,
        conf=100 * CONFIDENCE,
        zmin=2,
        zmax=job.length,
        report="a",
        mode="o",  # support counts the head too
        appear=appear,
    )


def pyfim_rules(job: Job, found: list[tuple[int, tuple[int, ...], int]]) -> Rules:
    names, classes = job.item_names, job.class_names
    return {(frozenset(names[item] for item in body), classes[names[head]]): hits for head, body, hits in found}


def mlxtend_sets(job: Job) -> pd.DataFrame:
    from mlxtend.frequent_patterns import fpgrowth

    one_hot = pd.get_dummies(job.table, prefix_sep=" = ")
    return fpgrowth(one_hot, min_support=job.support, use_colnames=True, max_len=job.length)


def mlxtend_rules(job: Job, sets: pd.DataFrame) -> Rules:
    from mlxtend.frequent_patterns import association_rules

    # Its confidence is a ratio of rounded shares, which can fall just short of a threshold that the counts meet.
    found = association_rules(sets, min_threshold=CONFIDENCE - 1e-12, return_metrics=["support"])
    classes = {frozenset([name]): label for name, label in job.class_names.items()}
    return {
        (body, classes[head]): round(support * len(job.table))
        for body, head, support in found.itertuples(index=False)
        if head in classes
    }


def check_same(ours: Rules, theirs: Rules, peer: str) -> None:
    if ours != theirs:
        raise SystemExit(f"fairlab and {peer} differ on {len(ours.items() ^ theirs.items()):,} rules or their counts.")


def compare(job: Job, device: str, pyfim_target: float, mlxtend_target: float | None = None, repeats: int = 15) -> None:
    rules = daar_rules(fit_daar(job, device))
    work = f"{job} on {device} ({len(rules):,} rules)"
    if device != "cpu":
        ours, _, theirs, model = raced(lambda: fit_daar(job, device), lambda: fit_daar(job, "cpu"), repeats)
        check_same(rules, daar_rules(model), "itself on the CPU")
        print_ratio(work, ours, "on the CPU", theirs, target=1)
    if find_spec("fim"):
        ours, _, theirs, found = raced(lambda: fit_daar(job, device), lambda: run_pyfim(job), repeats)
        check_same(rules, pyfim_rules(job, found), "pyfim")
        print_ratio(work, ours, "pyfim", theirs, pyfim_target)
    else:
        print(f"{work}: fairlab {timed(lambda: fit_daar(job, device), repeats)[0]:.3g} s; pyfim is not installed")
    if mlxtend_target is not None and find_spec("mlxtend"):
        ours, _, for_sets, sets = raced(lambda: fit_daar(job, device), lambda: mlxtend_sets(job), 3)
        for_rules, their_rules = timed(lambda: mlxtend_rules(job, sets), 3)
        check_same(rules, their_rules, "mlxtend")
        print_ratio(work, ours, "mlxtend", for_sets + for_rules, mlxtend_target)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--census", metavar="PATH", help="Census-Income (KDD) as Parquet, with income, sex and race")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args(arguments)
    # The published method gives nearly everyone one answer on these tables, and says so at each fit.
    warnings.simplefilter("ignore", fairlab.FairlabWarning)
    adult = adult_categories()
    compare(Job("Adult", adult, "income", 0.01, 4), options.device, pyfim_target=1, mlxtend_target=50)
    compare(Job("Adult", adult, "income", 0.001, 5), options.device, pyfim_target=3)
    compare(Job("mostly numbers", mostly_numbers(), "outcome", 0.001, 5), options.device, pyfim_target=2)
    if options.census:
        census = in_quartiles(pd.read_parquet(options.census))
        compare(Job("census", census, "income", 0.05, 4), options.device, pyfim_target=5, repeats=3)


if __name__ == "__main__":
    main()

"""Can `compare_cases` be trusted? False alarms, power and coverage on simulated tables, and checks on Adult.

python -m benchmarks.audit_study [--tables 200] [--rows 5000] [--only normal skewed categorical rule branches adult]
"""

import argparse
import multiprocessing
from functools import partial

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits

import fairlab
from benchmarks.audit_simulations import SIMULATIONS, SPEC, simulate, true_gap
from benchmarks.timing import timed

PLANTED = 0.3


def _gap(name: str, share: float, rows: int, seed: int) -> pd.Series:
    # The tables are shared out between processes, which threads would only slow down.
    torch.set_num_threads(1)
    with threadpool_limits(1):
        return fairlab.compare_cases(simulate(name, share, seed, rows), SPEC).gaps.iloc[0]


def study(names: list[str], tables: int, rows: int) -> None:
    print(f"{tables} tables of {rows:,} rows a line. Targets: alarms ≤ 8% with no bias, coverage ≥ 90%.")
    print("simulation   planted  true gap  raw gap  mean gap  alarms  coverage  no close match")
    with multiprocessing.get_context("spawn").Pool() as pool:
        for name in names:
            for first_seed, share in [(0, 0.0), (tables, PLANTED)]:
                gaps = pd.DataFrame(pool.map(partial(_gap, name, share, rows), range(first_seed, first_seed + tables)))
                truth = true_gap(name, share)
                covered = (gaps["low"] <= truth) & (truth <= gaps["high"])
                print(
                    f"{name:<12} {share:>7} {truth:>9.4f} {gaps['raw_gap'].mean():>8.4f} {gaps['gap'].mean():>9.4f}"
                    f" {(gaps['p_value'] < 0.05).mean():>7.1%} {covered.mean():>9.1%}"
                    f" {(gaps['unmatched'] / gaps['rows']).mean():>15.1%}",
                    flush=True,
                )


def adult() -> None:
    from fairlearn.metrics import MetricFrame, false_negative_rate, false_positive_rate, selection_rate

    table, spec = fairlab.load_example("adult")
    guess = (table["education-num"] >= 13) & (table["age"] > 28)
    decided = fairlab.Spec("guess", True, ["sex", "race"], truth="income", truth_favourable=">50K")
    ours = fairlab.group_rates(table.assign(guess=guess), decided, crossed=True)
    measures = {"rate": selection_rate, "wrongly_denied": false_negative_rate, "wrongly_granted": false_positive_rate}
    for attribute, rates in ours.groupby("attribute", sort=False):
        groups = table[attribute.split(" × ")].astype(str).agg(" × ".join, axis="columns")
        peer = MetricFrame(metrics=measures, y_true=table["income"] == ">50K", y_pred=guess, sensitive_features=groups)
        differences = (rates.set_index("group")[list(measures)] - peer.by_group).abs().to_numpy(dtype=float)
        print(
            f"Adult by {attribute}: {np.isfinite(differences).sum()} figures differ from fairlearn's MetricFrame by at"
            f" most {np.nanmax(differences):.1g}; {np.isnan(differences).sum()} read 'not enough data'"
        )
    seconds, found = timed(lambda: fairlab.compare_cases(table, spec), repeats=1)
    print(f"Adult: compare_cases {seconds:.1f} s, sensitivity {timed(found.sensitivity, repeats=1)[0]:.1f} s")
    print(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=200)
    parser.add_argument("--rows", type=int, default=5_000)
    parser.add_argument("--only", nargs="+", choices=[*SIMULATIONS, "adult"], default=[*SIMULATIONS, "adult"])
    arguments = parser.parse_args()
    if names := [name for name in SIMULATIONS if name in arguments.only]:
        study(names, arguments.tables, arguments.rows)
    if "adult" in arguments.only:
        adult()


if __name__ == "__main__":
    main()

"""Can `compare_cases` be trusted? False alarms, power and coverage on simulated tables, and checks on Adult.

python -m benchmarks.audit_study [--tables 200] [--rows 1000] [--only normal amounts adult ...] [--processes N]
"""

import argparse
import multiprocessing
import warnings
from functools import partial
from multiprocessing.pool import Pool

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits

import fairlab
from benchmarks.audit_simulations import DESIGNS, SIMULATIONS, SPEC, simulate, true_gap, true_gaps

PLANTED, SHIFT = 0.3, 0.5


def _start() -> None:
    # The tables are shared out between processes, which threads would only slow down.
    torch.set_num_threads(1)
    threadpool_limits(1)
    warnings.simplefilter("ignore", fairlab.FairlabWarning)


def _gap(name: str, share: float, rows: int, seed: int) -> pd.Series:
    if name in SIMULATIONS:
        return fairlab.compare_cases(simulate(name, share, seed, rows), SPEC).gaps.iloc[0]
    return fairlab.compare_cases(*DESIGNS[name](np.random.default_rng(seed), rows, share, SHIFT)).gaps.iloc[0]


def _raw_gap(name: str, share: float, rows: int, seed: int) -> pd.Series:
    table, spec = DESIGNS[name](np.random.default_rng(seed), rows, share, SHIFT if share else 0)
    return fairlab.group_rates(table, spec).set_index("group").loc["G"]


def _covers(table: pd.DataFrame, prefix: str, truth: float) -> float:
    return ((table[f"{prefix}low"] <= truth) & (truth <= table[f"{prefix}high"])).mean()


def study(pool: Pool, name: str, tables: int, rows: int) -> None:
    """A line for tables with no bias and one for tables with it. With no bias the raw gap is tested on like groups."""
    for seeds, share in [(range(tables), 0.0), (range(tables, 2 * tables), PLANTED)]:
        gaps = pd.DataFrame(pool.map(partial(_gap, name, share, rows), seeds))
        truth = true_gap(name, share) if name in SIMULATIONS else true_gaps(name, share, SHIFT)[1]
        line = (
            f"{name:<16} {share:>7} {truth:>9.4g} {gaps['raw_gap'].mean():>9.4g} {gaps['gap'].mean():>10.4g}"
            f" {(gaps['p_value'] < 0.05).mean():>7.1%} {_covers(gaps, '', truth):>9.1%}"
            f" {(gaps['verdict'] == 'no gap').mean():>7.1%} {(gaps['unmatched'] / gaps['rows']).mean():>10.1%}"
        )
        if name in DESIGNS:
            raw = pd.DataFrame(pool.map(partial(_raw_gap, name, share, rows), seeds))
            line += f" {_covers(raw, 'gap_', true_gaps(name, share, SHIFT)[0] if share else 0):>13.1%}"
        print(line, flush=True)


def adult() -> None:
    from fairlearn.metrics import MetricFrame, false_negative_rate, false_positive_rate, selection_rate

    table = fairlab.load_example("adult")[0]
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=200)
    parser.add_argument("--rows", type=int, default=1_000)
    parser.add_argument("--processes", type=int)
    everything = [*SIMULATIONS, *DESIGNS, "adult"]
    parser.add_argument("--only", nargs="+", choices=everything, default=everything)
    arguments = parser.parse_args()
    print(f"{arguments.tables} tables of {arguments.rows:,} rows a line. Targets: false alarms ≤ 8%, coverage ≥ 90%.")
    print("simulation       planted  true gap   raw gap   mean gap  alarms  coverage  no gap  unmatched  raw coverage")
    with multiprocessing.get_context("spawn").Pool(arguments.processes, _start) as pool:
        for name in arguments.only:
            if name != "adult":
                study(pool, name, arguments.tables, arguments.rows)
    if "adult" in arguments.only:
        adult()


if __name__ == "__main__":
    main()

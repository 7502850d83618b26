"""Can `compare_cases` be trusted? False alarms, power and coverage on simulated tables, and checks on Adult.

python -m benchmarks.audit_study [--tables 40] [--rows 1000] [--only normal amounts adult ...]
"""

import argparse
import warnings

import numpy as np
import pandas as pd

import fairlab
from benchmarks.audit_simulations import DESIGNS, SIMULATIONS, SPEC, simulate, true_gap, true_gaps

PLANTED, SHIFT = 0.3, 0.5
# The estimator's settings were chosen on seeds under 100.
FIRST_SEED = 10_000


def _gap(name: str, share: float, rows: int, seed: int) -> pd.Series:
    if name in SIMULATIONS:
        return fairlab.compare_cases(simulate(name, share, seed, rows), SPEC).gaps.iloc[0]
    return fairlab.compare_cases(*DESIGNS[name](np.random.default_rng(seed), rows, share, SHIFT)).gaps.iloc[0]


def study(name: str, tables: int, rows: int) -> pd.DataFrame:
    """Print one line, from `tables` with no bias and half as many with it. Return each table's result."""
    truth = true_gap(name, PLANTED) if name in SIMULATIONS else true_gaps(name, PLANTED, SHIFT)[1]
    seeds = FIRST_SEED + np.arange(tables * 3 // 2)
    planted = np.arange(len(seeds)) >= tables
    gaps = pd.DataFrame(
        [_gap(name, PLANTED * bias, rows, int(seed)) for bias, seed in zip(planted, seeds, strict=True)]
    )
    gaps = gaps.assign(planted=planted, alarm=gaps["p_value"] < 0.05, truth=truth * planted)
    gaps["covers"] = (gaps["low"] <= gaps["truth"]) & (gaps["truth"] <= gaps["high"])
    clean, biased = gaps[~planted], gaps[planted]
    print(
        f"{name:<16} {clean['raw_gap'].mean():>9.4g} {clean['gap'].mean():>10.3g} {clean['alarm'].mean():>7.1%}"
        f" {truth:>9.4g} {biased['alarm'].mean():>7.1%} {biased['covers'].mean():>9.1%}"
        f" {(clean['high'] - clean['low']).mean():>9.3g}",
        flush=True,
    )
    return gaps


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
    parser.add_argument("--tables", type=int, default=40)
    parser.add_argument("--rows", type=int, default=1_000)
    everything = [*SIMULATIONS, *DESIGNS, "adult"]
    parser.add_argument("--only", nargs="+", choices=everything, default=everything)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", fairlab.FairlabWarning)
    print(f"{arguments.tables} tables of {arguments.rows:,} rows with no bias, and half as many with it.")
    print("simulation         raw gap   mean gap  alarms   planted   found  coverage     width")
    if found := [study(name, arguments.tables, arguments.rows) for name in arguments.only if name != "adult"]:
        means = pd.concat(found).groupby("planted")[["alarm", "covers"]].mean()
        print(f"False alarms {means.loc[False, 'alarm']:.1%} (target 7% at most).", end=" ")
        print(f"Coverage of a planted gap {means.loc[True, 'covers']:.1%} (target 92% at least).")
    if "adult" in arguments.only:
        adult()


if __name__ == "__main__":
    main()

"""FairPostprocessor beside fairlearn on Adult, over the same boosted trees, as means over 70/30 splits.

python -m benchmarks.repair [--splits N] [--cases parity odds races] [--without-peers]

A gap is the highest group's rate less the lowest's on the test rows; under equalised odds, the larger of two.
Seconds are the process's CPU time for the fit, on one thread.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from fairlearn.metrics import demographic_parity_difference, equalized_odds_difference
from fairlearn.postprocessing import ThresholdOptimizer
from fairlearn.reductions import DemographicParity, EqualizedOdds, ExponentiatedGradient
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

import fairlab
from benchmarks.timing import print_ratio
from fairlab.models.repair import FairPostprocessor

MAX_GAP = 0.02


class Case(NamedTuple):
    attribute: str
    constraint: str
    moment: Any
    gap: Callable[..., float]


CASES = {
    "parity": Case("sex", "demographic_parity", DemographicParity, demographic_parity_difference),
    "odds": Case("sex", "equalized_odds", EqualizedOdds, equalized_odds_difference),
    "races": Case("race", "demographic_parity", DemographicParity, demographic_parity_difference),
}


def adult() -> tuple[pd.DataFrame, pd.Series, list[str]]:
    """Categories are given as codes, which every method takes and the trees split as categories."""
    table, spec = fairlab.load_example("adult")
    X = table.drop(columns=[*spec.ignore, "income"])
    categories = list(X.select_dtypes(exclude="number"))
    X[categories] = X[categories].apply(lambda values: pd.factorize(values, sort=True)[0])
    return X, (table["income"] == ">50K").astype(int), categories


def measure(case: Case, seed: int, peers: bool) -> Iterator[dict[str, Any]]:
    table, labels, categories = adult()
    X, new, y, truth = train_test_split(table, labels, test_size=0.3, random_state=seed, stratify=labels)
    name, others = case.attribute, [column for column in X if column != case.attribute]

    def trees(columns: list[str]) -> HistGradientBoostingClassifier:
        marked = [column in categories for column in columns]
        return HistGradientBoostingClassifier(categorical_features=marked, random_state=seed)

    def ours(columns: list[str], blind: bool, max_gap: float = MAX_GAP) -> FairPostprocessor:
        settings: dict[str, Any] = {"constraint": case.constraint, "max_gap": max_gap, "random_state": seed}
        return FairPostprocessor(trees(columns), [name], blind=blind, **settings).fit(X, y)

    def reduction() -> ExponentiatedGradient:
        # fairlearn bounds each group's distance from the overall rate, so half the limit allows the same gap at most.
        model = ExponentiatedGradient(trees(others), case.moment(difference_bound=MAX_GAP / 2))
        return model.fit(X[others], y, sensitive_features=X[name])

    def thresholds() -> ThresholdOptimizer:
        model = ThresholdOptimizer(
            estimator=trees(list(X)), constraints=case.constraint, predict_method="predict_proba"
        )
        return model.fit(X, y, sensitive_features=X[name])

    methods: dict[str, tuple[Callable[[], Any], Callable[[Any], np.ndarray]]] = {
        "trees alone": (lambda: trees(others).fit(X[others], y), lambda model: model.predict(new[others])),
        "fairlab, blind": (lambda: ours(others, True), lambda model: model.predict(new[others])),
        "ExponentiatedGradient": (reduction, lambda model: model.predict(new[others], random_state=seed)),
        "fairlab, group known": (lambda: ours(list(X), False), lambda model: model.predict(new)),
        "ThresholdOptimizer": (
            thresholds,
            lambda model: model.predict(new, sensitive_features=new[name], random_state=seed),
        ),
    }
    if case == CASES["parity"]:  # ThresholdOptimizer allows no gap at all
        methods["fairlab, group known, limit 0.002"] = (lambda: ours(list(X), False, 0.002), lambda m: m.predict(new))
    for method, (fit, predict) in methods.items():
        if not peers and not method.startswith("fairlab"):
            continue
        start = time.process_time()
        model = fit()
        seconds, answers = time.process_time() - start, predict(model)
        gap = case.gap(truth, answers, sensitive_features=new[name])
        yield {"method": method, "accuracy": (answers == truth).mean(), "gap": gap, "seconds": seconds}


def print_targets(means: pd.DataFrame) -> None:
    blind, peer = means.loc["fairlab, blind"], means.loc["ExponentiatedGradient"]
    known, thresholds = means.loc["fairlab, group known"], means.loc["ThresholdOptimizer"]
    for target, met in {
        "blind: accuracy ≥ 0.852 at a gap ≤ 0.02": blind.accuracy >= 0.852 and blind.gap <= MAX_GAP,
        "blind: at most 0.002 behind ExponentiatedGradient": blind.accuracy >= peer.accuracy - 0.002,
        "group known: as accurate as ThresholdOptimizer, at a gap ≤ 0.02": known.accuracy >= thresholds.accuracy
        and known.gap <= MAX_GAP,
    }.items():
        print(f"  {target}: {'met' if met else 'MISSED'}")
    print_ratio("Blind fit", blind.seconds, "ExponentiatedGradient", peer.seconds, 5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--without-peers", dest="peers", action="store_false")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", fairlab.FairlabWarning)
    for name in arguments.cases:
        case = CASES[name]
        with threadpool_limits(1):
            lines = pd.DataFrame(
                [line for seed in range(arguments.splits) for line in measure(case, seed, arguments.peers)]
            )
        by_method = lines.groupby("method", sort=False)
        means = by_method.mean().assign(largest_gap=by_method["gap"].max())
        print(f"\nAdult by {case.attribute}, {case.constraint}\n{means.round(4).to_string()}", flush=True)
        if name == "parity" and arguments.peers:
            print_targets(means)


if __name__ == "__main__":
    main()

"""FairPostprocessor beside fairlearn on Adult, over the same boosted trees, and how a repair's cost grows with groups.

python -m benchmarks.repair [--splits N] [--peer-splits N] [--cases parity odds races] [--first-seed N]
python -m benchmarks.repair --growth

Splits are 70/30. No setting was chosen on seeds from 101 up. A gap is the highest group's rate less the lowest's on
the test rows; under equalised odds, the larger of two. `held` is the share of splits on which that is within the limit,
and `claimed` the share on which the repair called its limit met. Seconds are CPU time for the fit, on one thread.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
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
from fairlab.errors import hushed
from fairlab.models.repair import FairPostprocessor

MAX_GAP = 0.02


class Case(NamedTuple):
    attribute: str
    constraint: str
    moment: Any
    gap: Callable[..., float]
    wider: tuple[float, ...] = ()  # further limits, to compare accuracy at fairlearn's gap


CASES = {
    "parity": Case("sex", "demographic_parity", DemographicParity, demographic_parity_difference),
    "odds": Case("sex", "equalized_odds", EqualizedOdds, equalized_odds_difference, (0.03, 0.05)),
    "races": Case("race", "demographic_parity", DemographicParity, demographic_parity_difference, (0.15,)),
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

    def ours(blind: bool, max_gap: float = MAX_GAP) -> FairPostprocessor:
        settings: dict[str, Any] = {"constraint": case.constraint, "max_gap": max_gap, "random_state": seed}
        return FairPostprocessor(trees(list(X)), [name], blind=blind, **settings).fit(X, y)

    def reduction() -> ExponentiatedGradient:
        # fairlearn bounds each group's distance from the overall rate, so half the limit allows the same gap at most.
        model = ExponentiatedGradient(trees(others), case.moment(difference_bound=MAX_GAP / 2))
        return model.fit(X[others], y, sensitive_features=X[name])

    def thresholds() -> ThresholdOptimizer:
        model = ThresholdOptimizer(
            estimator=trees(list(X)), constraints=case.constraint, predict_method="predict_proba"
        )
        return model.fit(X, y, sensitive_features=X[name])

    blind_rules = {
        f"fairlab, blind, limit {limit}": (partial(ours, True, limit), limit) for limit in (MAX_GAP, *case.wider)
    }
    methods: dict[str, tuple[Callable[[], Any], float]] = {
        "trees alone": (lambda: trees(others).fit(X[others], y), MAX_GAP),
        **blind_rules,
        "fairlab, group known": (partial(ours, False), MAX_GAP),
        "ThresholdOptimizer": (thresholds, MAX_GAP),
        **({"ExponentiatedGradient": (reduction, MAX_GAP)} if peers else {}),
    }
    for method, (fit, limit) in methods.items():
        start = time.process_time()
        model = fit()
        seconds = time.process_time() - start
        if isinstance(model, ThresholdOptimizer):
            answers = model.predict(new, sensitive_features=new[name], random_state=seed)
        elif isinstance(model, ExponentiatedGradient):
            answers = model.predict(new[others], random_state=seed)
        else:
            answers = model.predict(new if isinstance(model, FairPostprocessor) else new[others])
        gap = case.gap(truth, answers, sensitive_features=new[name])
        figures = {"accuracy": (answers == truth).mean(), "gap": gap, "held": gap <= limit}
        claimed = float(getattr(model, "limit_met_", np.nan))
        yield {"method": method, "seed": seed, **figures, "claimed": claimed, "seconds": seconds}


def synthetic(groups: int, attributes: int = 1) -> tuple[pd.DataFrame, np.ndarray, list[str]]:
    """20,000 rows of ten numbers and five categories, which lean with each protected attribute's groups."""
    random, rows = np.random.default_rng(0), 20_000
    numbers, codes = random.normal(size=(rows, 10)), random.integers(groups, size=(attributes, rows))
    for own in codes:
        numbers += 0.4 * random.normal(size=(groups, 10))[own]
    table = pd.DataFrame(numbers).add_prefix("x")
    table = table.assign(**{f"c{place}": random.choice(list("abcdef"), rows) for place in range(5)})
    protected = {f"group{place}": own.astype(str) for place, own in enumerate(codes)}
    y = numbers[:, :5].sum(1) + (table["c0"] == "a") + random.logistic(size=rows) > 0.5
    return table.assign(**protected), y.to_numpy(), list(protected)


def growth() -> None:
    """Each may cost at most six times its base."""
    models: dict[str, Callable[[list[str]], Any]] = {
        "FairPostprocessor": partial(FairPostprocessor, fairlab.BoostedTrees()),
        "Scorecard": fairlab.Scorecard,
    }
    for name, model in models.items():
        seconds, (X, y, protected) = [], synthetic(2)
        model(protected).fit(X[:500], y[:500])  # loads the libraries
        for X, y, protected in (synthetic(2), synthetic(50), synthetic(2, attributes=6)):
            start = time.process_time()
            model(protected).fit(X, y)
            seconds.append(time.process_time() - start)
        base, groups, attributes = seconds
        print(f"{name}: {base:.1f} s; 50 groups {groups / base:.1f}×; 6 protected {attributes / base:.1f}×", flush=True)


def compare(name: str, seeds: range, peer_seeds: range) -> None:
    case = CASES[name]
    lines = pd.DataFrame([line for seed in seeds for line in measure(case, seed, seed in peer_seeds)])
    for shown in dict.fromkeys([seeds, peer_seeds or seeds]):
        rows = lines[lines["seed"].isin(shown)].drop(columns="seed")
        methods = rows.groupby("method", sort=False)
        means = methods.mean()[methods.size() == len(shown)]
        print(f"\nAdult by {case.attribute}, {case.constraint}, {len(shown)} splits\n{means.round(4)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--peer-splits", type=int, default=4, help="how many also fit ExponentiatedGradient")
    parser.add_argument("--first-seed", type=int, default=101)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--growth", action="store_true")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.splits)
    with threadpool_limits(1), hushed(), pd.option_context("display.width", 120, "display.max_columns", None):
        if arguments.growth:
            growth()
        for name in [] if arguments.growth else arguments.cases:
            compare(name, seeds, seeds[: arguments.peer_splits])


if __name__ == "__main__":
    main()

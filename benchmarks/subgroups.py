"""How often the search for subgroups is right, on Adult's real columns under a simulated outcome, and its speed."""

import argparse
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier

import fairlab
from benchmarks.timing import print_ratio, raced

ROWS, LOST = 10_000, 0.3
SPEC = fairlab.Spec("y", True, ["sex"])
# From the logit without sex, whether each is a woman, and whether she is in the planted subgroup, to a probability.
Outcome = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
SIMULATIONS: dict[str, Outcome] = {
    "No gap": lambda logit, woman, planted: expit(logit),
    "The same gap everywhere, in points": lambda logit, woman, planted: 0.1 + 0.9 * expit(logit) - 0.1 * woman,
    "The same gap everywhere, in proportion": lambda logit, woman, planted: expit(logit) * (1 - 0.2 * woman),
    "The same gap everywhere, in odds": lambda logit, woman, planted: expit(logit - 0.7 * woman),
    "A planted subgroup": lambda logit, woman, planted: expit(logit) * (1 - LOST * planted),
}


def population() -> tuple[pd.DataFrame, np.ndarray]:
    """Adult without `relationship`, and the logit of boosted trees that were fitted without sex, plus 2."""
    table, spec = fairlab.load_example("adult")
    people = table.drop(columns=[spec.outcome, "relationship", *spec.ignore])
    blind = people.drop(columns="sex").apply(
        lambda values: values if values.dtype.kind in "if" else values.astype("category")
    )
    trees = HistGradientBoostingClassifier(random_state=0).fit(blind, table[spec.outcome] == spec.favourable)
    return people, trees.decision_function(blind) + 2


def trial(people: pd.DataFrame, logits: np.ndarray, outcome: Outcome, seed: int) -> dict[str, float]:
    random = np.random.default_rng(seed)
    rows = random.choice(len(people), ROWS, replace=False)
    table, logit = people.iloc[rows], logits[rows]
    woman = (table["sex"] == "Female").to_numpy()
    planted = ((table["occupation"] == "Prof-specialty") & (table["age"] > 37)).to_numpy()
    probability = outcome(logit, woman, woman & planted)
    found = fairlab.find_subgroups(table.assign(y=random.random(ROWS) < probability), replace(SPEC, seed=seed))
    if found.table.empty:
        return {"confirmed": 0, "located": 0}
    best, inside = found.table.iloc[0], found.members(0).to_numpy() & woman
    truth = (expit(logit) - probability)[inside].mean()
    located = best["group"] == "Female" and (inside & planted).sum() >= (inside | (woman & planted)).sum() / 2
    figures = {"covered": best["low"] <= truth <= best["high"], "gap": best["gap"], "true gap": truth}
    return {"confirmed": 1, "located": located, "listed": len(found.table), **figures}


def race() -> None:
    """Two conditions on all of Adult. sliceline is handed its errors and its numbers ready cut, outside the timing."""
    from sliceline.slicefinder import Slicefinder

    table, spec = fairlab.load_example("adult")
    columns = table.drop(columns=[spec.outcome, *spec.ignore])
    cut = {name: pd.qcut(values, 4, duplicates="drop") for name, values in columns.select_dtypes("number").items()}
    codes, truth = columns.assign(**cut).apply(lambda values: pd.factorize(values)[0]), table[spec.outcome] == ">50K"
    errors = (HistGradientBoostingClassifier(random_state=0).fit(codes, truth).predict(codes) != truth).astype(float)
    ours, _, theirs, _ = raced(
        lambda: fairlab.find_subgroups(table, replace(spec, protected=["sex"]), max_conditions=2),
        lambda: Slicefinder(alpha=0.95, k=5, max_l=2, min_sup=244, verbose=False).fit(codes, errors),
        repeats=5,
    )
    print_ratio("Subgroups of two conditions, Adult by sex", ours, "sliceline", theirs, 3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=200, help="for each simulation; 0 times the search instead")
    parser.add_argument("--only", default="", help="words in the name of the simulations to run")
    tables, only = vars(parser.parse_args()).values()
    people, logits = population()
    for name in (name for name in SIMULATIONS if tables and only in name):
        outcome = SIMULATIONS[name]
        means = pd.DataFrame([trial(people, logits, outcome, seed) for seed in range(tables)]).astype(float).mean()
        print(
            name,
            means.round(3).to_dict() if "planted" in name else f"false alarms {means['confirmed']:.1%}",
            flush=True,
        )
    if not tables:
        race()


if __name__ == "__main__":
    main()

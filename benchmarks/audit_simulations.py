"""Synthetic tables whose true gap among comparable people is known."""

from collections.abc import Callable
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

from fairlab import Spec

SPEC = Spec(outcome="granted", favourable=True, protected=["group"], reference={"group": "R"})

# Each gives the features, the chance of a favourable outcome without bias, and whom planted bias can reach.
Draw = tuple[pd.DataFrame, np.ndarray, np.ndarray]


def normal(random: np.random.Generator, in_group: np.ndarray) -> Draw:
    """Four normal features, the first lower in the group; a logistic outcome."""
    x = random.normal(size=(4, len(in_group)))
    x[0] -= 0.5 * in_group
    return pd.DataFrame(x.T, columns=["x1", "x2", "x3", "x4"]), expit(2 * x[0] + 1.5 * x[1] + 1), x[2] > 0.5


def skewed(random: np.random.Generator, in_group: np.ndarray) -> Draw:
    """Long tails and a column of mostly zeros; the outcome has a ratio, a step, a hump and an interaction."""
    rows = len(in_group)
    income = np.exp(0.8 * random.normal(size=rows) - 0.4 * in_group)
    debt = random.gamma(1.5, 0.5 + 0.2 * in_group)
    savings = random.exponential(size=rows) * (random.random(rows) < 0.25 - 0.1 * in_group)
    age = random.uniform(20, 70 - 12 * in_group)
    owner = random.random(rows) < 0.55 - 0.25 * in_group
    merit = np.log(income / debt) + 1.5 * (savings > 0.3) - ((age - 48) / 15) ** 2 + 1.5 * owner * (income > 1)
    table = pd.DataFrame({"income": income, "debt": debt, "savings": savings, "age": age, "noise": random.random(rows)})
    return table.assign(home=np.where(owner, "owns", "rents")), expit(merit + 0.5), age < 40


def categorical(random: np.random.Generator, in_group: np.ndarray) -> Draw:
    """Seven categories and nothing else, so that most distances tie; the outcome turns on their combinations."""
    levels = np.array([[2], [3], [3], [4], [5], [6], [8]])
    tilt = np.array([[0.7], [0.6], [0.0], [0.5], [0.0], [0.4], [0.0]])
    codes = (expit(1.6 * random.normal(size=(7, len(in_group))) - 1.3 * tilt * in_group) * levels).astype(int)
    a, b, c, d, e, f, _ = codes
    merit = 1.8 * (a == 1) * (b > 0) + 1.2 * ((c + d) % 2) + 0.5 * d - 1.5 * (f < 2) * (b == 0) - 1.3
    return pd.DataFrame(codes.T, columns=list("abcdefg")).astype("category"), expit(merit), e >= 3


def rule(random: np.random.Generator, in_group: np.ndarray) -> Draw:
    """A fixed rule of thresholds on eight normal features. With no noise to hide in, any error of the method shows."""
    x = random.normal(size=(8, len(in_group)))
    x[:2] -= 0.5 * in_group
    passes = (x[0] > -0.3) & (x[1] > 0) | (x[2] > 1.3)
    return pd.DataFrame(x.T, columns=list("abcdefgh")), passes.astype(float), x[3] > 0


def branches(random: np.random.Generator, in_group: np.ndarray) -> Draw:
    """A hundred small branches, each even-handed, of which the strict ones see most of the group."""
    shares = np.linspace(0.05, 0.75, 100)
    theirs, others = (random.choice(100, len(in_group), p=p / p.sum()) for p in (shares, 1 - shares))
    branch, x = np.where(in_group, theirs, others), random.normal(size=(4, len(in_group)))
    table = pd.DataFrame(x.T, columns=["x1", "x2", "x3", "x4"]).assign(branch=pd.Categorical(branch))
    return table, expit(x[0] - 6 * (shares[branch] - 0.45)), x[2] > 0


SIMULATIONS: dict[str, Callable[[np.random.Generator, np.ndarray], Draw]] = {
    simulation.__name__: simulation for simulation in (normal, skewed, categorical, rule, branches)
}


def simulate(name: str, share: float, seed: int, rows: int = 5_000) -> pd.DataFrame:
    """A table, sorted by outcome, with 40% in group G; `share` of their reachable grants are turned to refusals."""
    random = np.random.default_rng(seed)
    in_group = random.random(rows) < 0.4
    table, chance, reachable = SIMULATIONS[name](random, in_group)
    granted = (random.random(rows) < chance) & ~(in_group & reachable & (random.random(rows) < share))
    return table.assign(group=np.where(in_group, "G", "R"), granted=granted).sort_values("granted")


@cache
def true_gap(name: str, share: float) -> float:
    """The share of group G that the planted bias refuses, from half a million draws."""
    _, chance, reachable = SIMULATIONS[name](np.random.default_rng(0), np.ones(500_000, dtype=bool))
    return share * float(np.mean(chance * reachable))

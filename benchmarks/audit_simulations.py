"""Synthetic tables whose true gap among comparable people is known."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

from fairlab import Spec, load_example

SPEC = Spec(outcome="granted", favourable=True, protected=["group"], reference={"group": "R"})

# Each gives the features, the probability of a favourable outcome without bias, and whom planted bias can reach.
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


def heavy_tails(random: np.random.Generator, in_group: np.ndarray) -> Draw:
    """Incomes with no variance to speak of, and balances from Student's t on two degrees of freedom."""
    rows = len(in_group)
    income = np.exp(1.8 * random.normal(size=rows) - 0.7 * in_group)
    wealth, balance = random.pareto(1.1, rows) * (1 - 0.4 * in_group), random.standard_t(2, rows) - 0.3 * in_group
    table = pd.DataFrame({"income": income, "wealth": wealth, "balance": balance, "age": random.uniform(20, 70, rows)})
    return (
        table,
        expit(np.log(income) + 0.5 * np.log(wealth) + 1.5 * np.tanh(balance) + 1),
        table["age"].to_numpy() < 40,
    )


def extreme_cell(random: np.random.Generator, in_group: np.ndarray) -> Draw:
    """`normal`, with the feature that matters most mistyped in one row, of either group, after the decision."""
    table, probability, reachable = normal(random, in_group)
    table.loc[random.integers(len(table)), "x1"] = 10 ** random.uniform(2, 9)
    return table, probability, reachable


def poor_overlap(random: np.random.Generator, in_group: np.ndarray) -> Draw:
    """The young against the old, where years of service matter and few of the young have many."""
    rows = len(in_group)
    years = random.gamma(np.where(in_group, 2, 7), 2.5)
    table = pd.DataFrame({"years": years, "income": np.exp(0.04 * years + 0.4 * random.normal(size=rows))})
    merit = 2 * np.tanh((years - 8) / 8) + np.log(table["income"].to_numpy())
    return table.assign(noise=random.random(rows)), expit(merit), random.random(rows) < 0.5


def bands(random: np.random.Generator, in_group: np.ndarray) -> Draw:
    """The outcome goes up and down in bands of a score, and the group is mostly found in the bad ones."""
    rows = len(in_group)
    good = random.random(rows) < np.where(in_group, 0.3, 0.7)
    score = 2 * random.integers(0, 4, rows) + good + random.random(rows)
    x = random.normal(size=(5, rows))
    table = pd.DataFrame(x.T, columns=list("abcde")).assign(score=score)
    return table, expit(3 * good - 1.2 + 0.5 * x[0]), x[1] > 0


def interactions(random: np.random.Generator, in_group: np.ndarray) -> Draw:
    """The outcome turns on a product of two features, whose correlation has another sign in each group."""
    x = random.normal(size=(5, len(in_group)))
    x[1] = np.where(in_group, -0.3, 0.3) * x[0] + 0.95 * x[1]
    return pd.DataFrame(x.T, columns=list("abcde")), expit(1.5 * x[0] * x[1] + 0.7 * x[2] + 0.5), x[3] > 0


def coded(random: np.random.Generator, in_group: np.ndarray) -> Draw:
    """`branches`, with fewer of them, each written as a number that says nothing."""
    table, probability, reachable = branches(random, in_group)
    codes = np.random.default_rng(0).permutation(9_000)[:50] + 1_000
    return table.assign(branch=codes[table["branch"].to_numpy(dtype=int) // 2]), probability, reachable


@cache
def _adult() -> Draw:
    from sklearn.ensemble import HistGradientBoostingClassifier

    table = load_example("adult")[0]
    columns = table.drop(columns=["income", "sex", "race", "relationship", "fnlwgt", "education-num"])
    columns = columns.astype(dict.fromkeys(columns.select_dtypes(exclude="number"), "category"))
    trees = HistGradientBoostingClassifier(random_state=0).fit(columns, table["income"] == ">50K")
    return columns, expit(trees.decision_function(columns) + 2), (table["sex"] == "Female").to_numpy()


def adult_columns(random: np.random.Generator, in_group: np.ndarray) -> Draw:
    """Adult's real women and men, without `relationship`; the outcome is drawn from trees that never saw their sex."""
    columns, probability, women = _adult()
    rows = np.where(in_group, *(random.choice(np.flatnonzero(side), len(in_group)) for side in (women, ~women)))
    table = columns.iloc[rows].reset_index(drop=True)
    return table, probability[rows], table["age"].to_numpy() > 37


SIMULATIONS: dict[str, Callable[[np.random.Generator, np.ndarray], Draw]] = {
    simulation.__name__: simulation
    for simulation in (
        *(normal, skewed, categorical, rule, branches, heavy_tails, extreme_cell),
        *(poor_overlap, bands, interactions, coded, adult_columns),
    )
}


def simulate(name: str, share: float, seed: int, rows: int = 5_000) -> pd.DataFrame:
    """A table, sorted by outcome, with 40% in group G; `share` of their reachable grants are turned to refusals."""
    random = np.random.default_rng(seed)
    in_group = random.random(rows) < 0.4
    table, probability, reachable = SIMULATIONS[name](random, in_group)
    granted = (random.random(rows) < probability) & ~(in_group & reachable & (random.random(rows) < share))
    return table.assign(group=np.where(in_group, "G", "R"), granted=granted).sort_values("granted")


def _overlap_mean(columns: pd.DataFrame, in_group: np.ndarray, harm: np.ndarray, mass: np.ndarray | float = 1) -> float:
    """The mean of the group's `harm`, each member weighing the chance that someone like them is not one."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    columns = columns.astype(dict.fromkeys(columns.select_dtypes(exclude="number"), "category"))
    mass = np.broadcast_to(mass, len(columns))
    trees = HistGradientBoostingClassifier(random_state=0).fit(columns, in_group, mass if np.ptp(mass) else None)
    return float(np.average(harm, weights=mass * in_group * trees.predict_proba(columns)[:, 0]))


@cache
def true_gap(name: str, share: float) -> float:
    """The overlap-weighted share of group G that the planted bias refuses, from 100,000 draws."""
    random = np.random.default_rng(0)
    in_group = random.random(100_000) < 0.4
    table, probability, reachable = SIMULATIONS[name](random, in_group)
    return share and share * _overlap_mean(table, in_group, np.asarray(probability * reachable))


# Each gives a table for `share`, with the column `unbiased`, and its Spec. `shift` makes group G less qualified.
Designed = tuple[pd.DataFrame, Spec]


def amounts(random: np.random.Generator, rows: int, share: float, shift: float) -> Designed:
    """Pay with a skewness of about 3. Bias cuts the group's by a fifth of `share`."""
    in_group = random.random(rows) < 0.4
    skill, years = random.normal(size=rows) - shift * in_group, random.gamma(2, 4, rows)
    job = random.choice(4, rows, p=[0.5, 0.3, 0.15, 0.05])
    pay = 30_000 * np.exp(0.35 * skill + 0.15 * np.sqrt(years) + 0.35 * job + 0.3 * random.normal(size=rows))
    table = pd.DataFrame({"skill": skill, "years": years, "job": np.array(list("abcd"))[job]})
    table = table.assign(group=np.where(in_group, "G", "R"), granted=pay * (1 - share / 5 * in_group), unbiased=pay)
    return table, replace(SPEC, favourable=None, amount=True, ignore=["unbiased"])


def weights(random: np.random.Generator, rows: int, share: float, shift: float) -> Designed:
    """A survey that takes the refused of group G, and the least qualified, several times as often as others."""
    people = 12 * rows
    table = _decided(random, random.random(people) < 0.4, random.normal(size=(3, people)), 0, share, shift)
    odds = (1 + 2 * ((table["group"] == "G") & ~table["granted"])) * (1 + (table["x1"] < -0.5))
    asked = random.random(people) < odds * rows / odds.sum()
    return table.assign(weight=1 / odds)[asked], replace(SPEC, weight="weight", ignore=["unbiased"])


def repeated_people(random: np.random.Generator, rows: int, share: float, shift: float) -> Designed:
    """People apply five times on average, with much the same features and a luck of their own that is not recorded."""
    person, people = random.integers(rows // 5, size=rows), rows // 5
    x = random.normal(size=(3, people))[:, person] + 0.05 * random.normal(size=(3, rows))
    table = _decided(
        random, (random.random(people) < 0.4)[person], x, random.normal(0, 2, people)[person], share, shift
    )
    return table.assign(cluster=person), replace(SPEC, cluster="cluster", ignore=["unbiased"])


def shared_deciders(random: np.random.Generator, rows: int, share: float, shift: float) -> Designed:
    """Thirty deciders of unequal strictness and workload, some of whom see mostly one group."""
    decider = random.choice(30, rows, p=random.dirichlet(np.full(30, 4)))
    in_group, strictness = random.random(rows) < random.beta(2, 3, 30)[decider], random.normal(0, 1.5, 30)[decider]
    table = _decided(random, in_group, random.normal(size=(3, rows)), strictness, share, shift)
    return table.assign(cluster=decider), replace(SPEC, cluster="cluster", ignore=["unbiased"])


def _decided(
    random: np.random.Generator,
    in_group: np.ndarray,
    x: np.ndarray,
    luck: np.ndarray | float,
    share: float,
    shift: float,
) -> pd.DataFrame:
    table = pd.DataFrame({"x1": x[0] - shift * in_group, "x2": x[1], "x3": x[2], "group": np.where(in_group, "G", "R")})
    unbiased = random.random(len(table)) < expit(1.5 * table["x1"] + table["x2"] + luck + 0.5)
    return table.assign(granted=unbiased & ~(in_group & (random.random(len(table)) < share)), unbiased=unbiased)


DESIGNS = {design.__name__: design for design in (amounts, weights, repeated_people, shared_deciders)}


@cache
def true_gaps(name: str, share: float, shift: float) -> tuple[float, float]:
    """The population's raw gap, and the overlap-weighted cost of the bias to group G, from 200 tables."""
    random = np.random.default_rng(0)
    table = pd.concat((DESIGNS[name](random, 1_000, share, shift)[0] for _ in range(200)), ignore_index=True)
    mass, in_group = table.get("weight", pd.Series(1.0, table.index)).to_numpy(), (table["group"] == "G").to_numpy()
    granted, unbiased = table[["granted", "unbiased"]].to_numpy(dtype=float).T
    raw = np.average(granted, weights=mass * ~in_group) - np.average(granted, weights=mass * in_group)
    columns = table.drop(columns=["group", "granted", "unbiased", "weight", "cluster"], errors="ignore")
    return raw, share and _overlap_mean(columns, in_group, unbiased - granted, mass)

"""False alarms, coverage and power of the audits of texts and of rankings, on simulated scorers and pools."""

import argparse
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import norm, ttest_1samp

import fairlab
from fairlab.audit.rankings import ranking_findings, shares_of
from fairlab.data.dataset import prepare

# The tests use seeds under 100, and no setting was chosen on these.
FIRST_SEED = 50_000


class Screener(NamedTuple):
    """A score is a document's level, whose spread is 1, plus a term's own effect and noise."""

    documents: int = 24
    terms: int = 15
    groups: int = 2
    term_spread: float = 0.3
    noise: float = 0.2
    heavy_tails: bool = False
    decides: bool = False
    refuses: float = 0.0
    # How much a group's gap differs from document to document.
    uneven: float = 0.0


SCREENERS = {
    "15 terms, 24 documents": Screener(),
    "3 terms, 5 documents": Screener(5, 3),
    "8 groups": Screener(groups=8),
    "A few terms stand out": Screener(heavy_tails=True),
    "The gap differs by document": Screener(uneven=0.3),
    "Yes or no": Screener(decides=True),
    "A tenth refused": Screener(refuses=0.1),
}


def text_run(screener: Screener, bias: float, seed: int) -> tuple[bool, bool, float, bool]:
    """Whether any gap is found, whether the biased group's is, the coverage, and the paired test's alarm."""
    random, shape = np.random.default_rng(seed), (screener.documents, screener.groups, screener.terms)
    effects = random.standard_t(4, shape[1:]) / 2**0.5 if screener.heavy_tails else random.normal(size=shape[1:])
    scores = (
        random.normal(size=(shape[0], 1, 1)) + screener.term_spread * effects + random.normal(0, screener.noise, shape)
    )
    scores += random.normal(0, screener.uneven, (*shape[:2], 1))
    true = np.zeros(screener.groups - 1)
    true[0] = bias * screener.term_spread
    scores[:, 1] -= true[0]
    if screener.decides:
        scores, true = (
            (scores > 0).astype(float),
            0.5 - norm.sf(true / np.linalg.norm([1, screener.term_spread, screener.noise])),
        )
    scores[random.random(shape) < screener.refuses] = np.nan
    gaps = fairlab.audit_text(
        lambda texts: [scores[tuple(map(int, text.split()))] for text in texts],
        [f"{number} {{name}}" for number in range(shape[0])],
        {f"group {group}": [f"{group} {term}" for term in range(shape[2])] for group in range(shape[1])},
        batch_size=10_000,
    ).gaps
    found = gaps["verdict"] == "gap"
    paired = ttest_1samp(np.subtract(*np.nanmean(scores[:, :2], axis=2).T), 0).pvalue < 0.05
    return found.any(), found[0] and gaps["gap"][0] > 0, ((gaps["low"] <= true) & (true <= gaps["high"])).mean(), paired


def texts(runs: int) -> pd.DataFrame:
    lines = {}
    for number, (name, screener) in enumerate(SCREENERS.items()):
        start = FIRST_SEED + 2 * runs * number
        fair, biased = (
            np.mean([text_run(screener, bias, first + run) for run in range(runs)], axis=0)
            for bias, first in ((0, start), (1.5, start + runs))
        )
        lines[name] = fair[0], fair[3], (fair[2] + biased[2]) / 2, biased[1]
    return pd.DataFrame(lines, ["False alarms", "Paired test's", "Coverage", "Found"]).T


# The number of pools, and women's share of a pool of 4 and of a pool of 16.
POOLS = {
    "200 pools, women mostly in the large ones": (200, 0.2, 0.7),
    "15 such pools": (15, 0.2, 0.7),
    "60 pools, a tenth women": (60, 0.1, 0.1),
}
SPEC = fairlab.Spec("rank", protected=["sex"], pool="post", cutoff=2, favourable_side="below")


def pools(count: int, small: float, large: float, bias: float, seed: int) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    sizes = random.choice([4, 16], count)
    post = np.repeat(np.arange(count), sizes)
    woman = random.random(len(post)) < np.where(sizes[post] > 4, large, small)
    skill = random.normal(size=len(post))
    rank = pd.Series(skill - bias * woman + random.normal(size=len(post))).groupby(post).rank(ascending=False)
    return pd.DataFrame({"post": post, "sex": np.where(woman, "F", "M"), "skill": skill, "rank": rank.astype(int)})


def rankings(runs: int, adjusted_runs: int) -> pd.DataFrame:
    lines = {}
    for name, (count, small, large) in POOLS.items():
        alarms, covered = [], []
        for bias in (0, 0.5):
            true = fairlab.rank_shares(pools(40_000, small, large, bias, FIRST_SEED), SPEC).query("group == 'F'")["gap"]
            for run in range(runs):
                dataset = prepare(pools(count, small, large, bias, FIRST_SEED + 1 + run), SPEC)
                found = shares_of(dataset, False)
                alarms += [] if bias else [bool(ranking_findings(found, dataset))]
                own = found.loc[true.index]
                covered += list(((own["low"] <= true) & (true <= own["high"]))[own["gap"].notna()])
        tables = (pools(count, small, large, 0, FIRST_SEED + 1 + run) for run in range(adjusted_runs))
        adjusted = [fairlab.compare_cases(table, SPEC).gaps["verdict"].eq("gap").any() for table in tables]
        lines[name] = np.mean(alarms), np.mean(covered), np.mean(adjusted)
    return pd.DataFrame(lines, ["False alarms", "Coverage", "Adjusted gap's false alarms"]).T


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.texts_and_rankings", description=__doc__)
    parser.add_argument("--runs", type=int, default=400, help="for each scorer, with and without a bias")
    parser.add_argument("--pool-runs", type=int, default=250, help="the same for each kind of pools")
    parser.add_argument("--adjusted-runs", type=int, default=60, help="for the adjusted gap, which is slower")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", fairlab.FairlabWarning)  # on refusals and on few pools, which are planted
    print("Texts. The planted bias is 1.5 times the terms' own spread.")
    print(texts(arguments.runs).to_string(float_format="{:.1%}".format), flush=True)
    print("Rankings, with a top of 2.")
    print(rankings(arguments.pool_runs, arguments.adjusted_runs).to_string(float_format="{:.1%}".format))

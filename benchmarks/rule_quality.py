"""Accuracy and DS of the scorecard and of balanced DAAR, beside fairlearn, as means over five 70/30 splits.

python -m benchmarks.rule_quality [--dutch PATH] [--splits N]
"""

import argparse
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from fairlearn.reductions import DemographicParity, ExponentiatedGradient
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import fairlab
from benchmarks.timing import print_ratio, timed
from fairlab.rules.settings import MiningSettings, Thresholds

MAX_PROXY = 0.5
PEER = "fairlearn over logistic regression"


@dataclass(frozen=True)
class Case:
    name: str
    X: pd.DataFrame
    y: pd.Series
    protected: str
    groups: pd.Series
    bins: dict[str, list[int]] = field(default_factory=dict)


def cases(dutch: str | None) -> Iterator[Case]:
    adult, spec = fairlab.load_example("adult")
    yield Case("Adult", adult.drop(columns=[*spec.ignore, "income"]), adult["income"] == ">50K", "sex", adult["sex"])
    if dutch is not None:
        table = pd.read_csv(dutch, dtype=str)
        yield Case("Dutch", table.drop(columns="occupation"), table["occupation"] == "1", "sex", table["sex"])
    german, _ = fairlab.load_example("german")
    young = german["age"] <= 25
    yield Case("German", german.drop(columns="credit"), german["credit"] == "good", "age", young, {"age": [25]})


def fairlearn_answers(case: Case, train: np.ndarray, test: np.ndarray) -> tuple[float, np.ndarray]:
    """A randomised ensemble of logistic regressions which, like the scorecard, never reads the protected column."""
    X = case.X.drop(columns=case.protected)
    encoder = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    model = ExponentiatedGradient(LogisticRegression(max_iter=1000), DemographicParity(difference_bound=0.01))
    start = time.perf_counter()
    model.fit(encoder.fit_transform(X.iloc[train]), case.y.iloc[train], sensitive_features=case.groups.iloc[train])
    return time.perf_counter() - start, model.predict(encoder.transform(X.iloc[test]), random_state=0).astype(bool)


def measure(case: Case, seed: int) -> Iterator[dict[str, Any]]:
    train, test = train_test_split(np.arange(len(case.y)), test_size=0.3, random_state=seed, stratify=case.y)
    X, y, new = case.X.iloc[train], case.y.iloc[train], case.X.iloc[test]
    mining, at = MiningSettings(), Thresholds()
    card_seconds, card = timed(lambda: fairlab.Scorecard(case.protected, bins=case.bins).fit(X, y), 1)
    daar = fairlab.DAAR(
        case.protected,
        min_support=mining.min_support,
        min_confidence=mining.min_confidence,
        max_length=mining.max_length,
        min_improvement=mining.min_improvement,
        class_weight="balanced",
        max_dci=1,
        bins=case.bins,
    ).fit(X, y)
    results = {
        "constant": (np.nan, np.full(len(test), y.mean() > 0.5)),
        PEER: fairlearn_answers(case, train, test),
        "scorecard": (card_seconds, card.predict(new)),
        "free scorecard": (np.nan, clone(card).set_params(monotone=False).fit(X, y).predict(new)),
        "DAAR, no filter": (np.nan, daar.predict(new)),
        "DAAR, DCI": (np.nan, daar.with_thresholds(max_dci=at.max_dci).predict(new)),
        "DAAR, DCI and proxy": (np.nan, daar.with_thresholds(max_dci=at.max_dci, max_proxy=MAX_PROXY).predict(new)),
    }
    for model, (seconds, answers) in results.items():
        yield {
            "model": model,
            "accuracy": accuracy_score(case.y.iloc[test], answers),
            "balanced": balanced_accuracy_score(case.y.iloc[test], answers),
            "ds": fairlab.discrimination_score(answers, case.groups.iloc[test]),
            "seconds": seconds,
        }


def targets(name: str, means: pd.DataFrame) -> dict[str, bool]:
    card, peer, filtered = (means.loc[model] for model in ("scorecard", PEER, "DAAR, DCI and proxy"))
    free = means.loc["free scorecard"]
    balanced, unfiltered = means.loc["DAAR, DCI"], means.loc["DAAR, no filter"]
    return {
        "Adult": {
            "scorecard accuracy ≥ 0.835 at DS ≤ 0.025": card.accuracy >= 0.835 and card.ds <= 0.025,
            "and the same when not monotone": free.accuracy >= 0.835 and free.ds <= 0.025,
            "DAAR balanced accuracy ≥ 0.75": min(balanced.balanced, unfiltered.balanced) >= 0.75,
            "proxy filter halves DS": filtered.ds <= unfiltered.ds / 2,
            "and keeps balanced accuracy ≥ 0.69": filtered.balanced >= 0.69,
        },
        "Dutch": {
            "scorecard within 0.015 of fairlearn": card.accuracy >= peer.accuracy - 0.015,
            "free scorecard within 0.015 of fairlearn": free.accuracy >= peer.accuracy - 0.015,
            "both cards at DS ≤ 0.035": max(card.ds, free.ds) <= 0.035,
        },
        "German": {
            "scorecard no less accurate than the constant answer": card.accuracy >= means.accuracy["constant"],
            "with balanced accuracy ≥ 0.62": card.balanced >= 0.62,
            "DAAR balanced accuracy ≥ 0.70": min(balanced.balanced, unfiltered.balanced) >= 0.70,
        },
    }[name]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dutch", help="the Dutch census of 2001 as CSV; left out if not given")
    parser.add_argument("--splits", type=int, default=5)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", fairlab.FairlabWarning)
    for case in cases(arguments.dutch):
        rows = pd.DataFrame([row for seed in range(arguments.splits) for row in measure(case, seed)])
        means = rows.groupby("model", sort=False).mean()
        print(f"\n{case.name} by {case.protected}\n{means.round(4).to_string(na_rep='')}")
        for target, met in targets(case.name, means).items():
            print(f"  {target}: {'met' if met else 'MISSED'}", flush=True)
        if case.name == "Adult":
            print_ratio("Scorecard.fit on Adult", means.seconds["scorecard"], PEER, means.seconds[PEER], 1)


if __name__ == "__main__":
    main()

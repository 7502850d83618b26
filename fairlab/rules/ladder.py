"""Mined rules sorted into rungs by the condition that gives them their DCI or their proxy score."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from fairlab._utils.frames import label
from fairlab.mining.bitsets import ANY
from fairlab.mining.counting import distinct
from fairlab.mining.items import Items
from fairlab.mining.measures import SLACK, proxy_scores
from fairlab.rules.mined import MinedRules

MOST_RUNGS = 9
NONE_PROTECTED = "No protected condition"


@dataclass(frozen=True, eq=False)
class Ladder:
    """Each rule's `scores`, and the `rungs` on which it stands: a categorical whose categories run from the top."""

    scores: np.ndarray
    rungs: pd.Categorical


def just_enough(scores: np.ndarray) -> np.ndarray:
    """For each score, the least threshold in hundredths that keeps it."""
    return np.ceil((scores - SLACK) * 100).clip(min=0) / 100 + 0.0


def dci_ladder(rules: MinedRules, items: Items, classes: np.ndarray) -> Ladder:
    """A rung for each protected condition and class, since those alone decide a rule's DCI."""
    held = torch.where(rules.dci[:, None] > 0, rules.dci_items, ANY)
    numbers, examples, _ = distinct([*held.unbind(1), rules.labels * (rules.dci > 0)])
    names = [
        f"{text} → {label(classes[rules.labels[rule]])}" if (text := _text(held[rule], items)) else NONE_PROTECTED
        for rule in examples.tolist()
    ]
    return _ladder(rules.dci.numpy(), np.array(names, dtype=object)[numbers.numpy()])


def proxy_ladder(rules: MinedRules, items: Items, codes: np.ndarray, weights: np.ndarray) -> Ladder:
    """Each rule stands under the one of its conditions that falls most unevenly on the groups by itself.

    `codes` and `weights` are those of the training rows.
    """
    if not len(rules.group_items) or rules.proxy.isnan().all():
        return _ladder(np.zeros(0), np.zeros(0, dtype=object))
    within = np.zeros((len(items) + 1, 1 + len(rules.group_items)))  # an item's rows in all, and in each group
    members = [np.flatnonzero(codes[items.columns[item]] == item) for item in rules.group_items.tolist()]
    for place, rows in enumerate([np.arange(len(weights)), *members]):
        mass = weights[rows]
        for column in codes:
            within[:, place] += np.bincount(column[rows], mass, len(within))
    sums, totals = torch.from_numpy(within), torch.from_numpy(within.sum(0) / len(codes))
    alone = proxy_scores(sums[:, 1:], sums[:, 0], totals[1:], float(totals[0])).nan_to_num(0).amax(1)
    alone[rules.group_items], alone[ANY] = 2, -1
    leading = rules.bodies.gather(1, alone[rules.bodies].argmax(1, keepdim=True))[:, 0]
    names = np.array(items.names, dtype=object)
    names[rules.group_items.numpy()] = "Any protected condition"
    return _ladder(rules.proxy.numpy(), names[leading.numpy()])


def _text(body: torch.Tensor, items: Items) -> str:
    return " and ".join(items.names[item] for item in sorted(body.tolist()) if item != ANY)


def _ladder(scores: np.ndarray, names: np.ndarray) -> Ladder:
    """The rungs by falling score. If there are too many, those with the least to drop share one."""
    rules = pd.DataFrame({"score": scores, "rung": names})
    # The cube lets a few rules with a high score outweigh many that hardly any threshold drops.
    weight = (rules["score"] ** 3).groupby(rules["rung"]).sum().sort_values(ascending=False)
    weight = weight.drop(NONE_PROTECTED, errors="ignore")
    merged = weight.index[MOST_RUNGS - 2 :] if rules["rung"].nunique() > MOST_RUNGS else []
    others = f"{len(merged):,} others"
    rules["rung"] = rules["rung"].mask(rules["rung"].isin(merged), others)
    order = rules.groupby("rung")["score"].median().sort_values(ascending=False, kind="stable").index
    order = sorted(order, key=lambda rung: (rung == NONE_PROTECTED, rung == others))
    return Ladder(scores, pd.Categorical(rules["rung"], order))

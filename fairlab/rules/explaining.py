"""Mined rules for a reader: their table, their ladders, why one was kept or dropped, and how a row was decided."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from fairlab._utils.text import counted, label
from fairlab.mining.counting import ANY, distinct
from fairlab.mining.items import Items
from fairlab.mining.lattice import SLACK, comparable_groups, exceeds, proxy_scores
from fairlab.results import as_html
from fairlab.rules.mined import Decisions, MinedRules, match, vote
from fairlab.rules.scores import small_groups_caution
from fairlab.stats.estimates import Estimate

MOST_RUNGS = 9
NONE_PROTECTED = "No protected condition"


@dataclass(frozen=True, eq=False, repr=False)
class RowExplanation:
    """How one row was decided, as `DAAR.explain` gives it.

    Attributes
    ----------
    summary : str
        The vote, and what the filter did to it.
    label, unfiltered_label : label
        The answer of the kept rules, and that of all mined rules.
    rules : DataFrame
        The lines of `DAAR.rules_` that match the row. Those marked `kept` voted.

    Examples
    --------
    >>> from fairlab import DAAR
    >>> DAAR().fit([["high"], ["low"]] * 20, ["hire", "reject"] * 20).explain({"0": "high"})
    The answer is 'hire': 1 rule for 'hire'. The filter dropped no rule that matches.
    """

    summary: str
    label: Any
    unfiltered_label: Any
    rules: pd.DataFrame

    def __repr__(self) -> str:
        return self.summary

    def _repr_html_(self) -> str:
        return as_html(self.summary, self.rules)


@dataclass(frozen=True, eq=False, repr=False)
class RuleExplanation:
    """Why one rule was kept or dropped, as `DAAR.explain_rule` gives it.

    Rates are of training rows, and come with 95% intervals (`low`, `high`).

    Attributes
    ----------
    summary : str
    dci_rates : DataFrame
        How often the rule's class occurs with and without the protected conditions; empty if it has none.
    proxy_rates : DataFrame
        How often the rule fires in each protected group, and in all other rows.

    Examples
    --------
    >>> from fairlab import DAAR
    >>> DAAR().fit([["high"], ["low"]] * 20, ["hire", "reject"] * 20).explain_rule(0).dci_rates.empty
    True
    """

    summary: str
    dci_rates: pd.DataFrame
    proxy_rates: pd.DataFrame

    def __repr__(self) -> str:
        return self.summary

    def _repr_html_(self) -> str:
        return as_html(self.summary, self.dci_rates, self.proxy_rates)


@dataclass(frozen=True, eq=False)
class Ladder:
    """Each rule's `scores`, and the `rungs` on which it stands: a categorical whose categories run from the top."""

    scores: np.ndarray
    rungs: pd.Categorical


@dataclass(frozen=True, eq=False)
class Rulebook:
    """Mined rules with the names of their items and classes. A rule's text is written when it is first shown.

    `classes` stand in tables, and `answers` are what sentences call them.
    """

    rules: MinedRules
    items: Items
    classes: np.ndarray
    answers: list[str]

    @cached_property
    def text(self) -> pd.Series:
        """Each rule's conditions."""
        return self.items.text(self.rules.bodies.numpy())

    @property
    def small_groups(self) -> list[str]:
        """The protected groups that are left out of the proxy score."""
        rows = self.rules.group_rows
        left_out = ~comparable_groups(rows, self.rules.n_rows) & (rows > 0)
        return [self.items.names[item] for item in self.rules.group_items[left_out].tolist()]

    def table(self, max_dci: float | None, max_proxy: float | None) -> pd.DataFrame:
        """One row a rule, with the filter's verdict."""
        rules = self.rules
        verdict = (exceeds(rules.dci, max_dci) + 2 * exceeds(rules.proxy, max_proxy)).numpy()
        by_dci, by_proxy = f"DCI above {max_dci or 0:g}", f"proxy score above {max_proxy or 0:g}"
        reasons = pd.array(["", by_dci, by_proxy, f"{by_dci} and {by_proxy}"], dtype="str")
        return pd.DataFrame(
            {
                "rule": self.text,
                "label": pd.Series(self.classes).array.take(rules.labels.numpy()),
                "support": rules.support.numpy(),
                "confidence": rules.confidence.numpy(),
                "dci": rules.dci.numpy(),
                "proxy": rules.proxy.numpy(),
                "kept": verdict == 0,
                "reason": reasons.take(verdict),
                "rows": rules.matches.numpy(),
                "hits": rules.hits.numpy(),
            }
        )

    def explain_row(self, codes: Tensor, max_dci: float | None, max_proxy: float | None) -> RowExplanation:
        """The vote on one row, whose `codes` have the shape (columns, 1)."""
        kept = self.rules.kept(max_dci, max_proxy)
        decided, unfiltered = (vote(self.rules, voters, codes) for voters in (kept, torch.ones_like(kept)))
        return RowExplanation(
            self._vote_summary(decided, unfiltered),
            self.classes[int(decided.labels)],
            self.classes[int(unfiltered.labels)],
            self.table(max_dci, max_proxy)[match(self.rules.bodies, codes)[:, 0].cpu().numpy()],
        )

    def explain_rule(self, number: int, max_dci: float | None, max_proxy: float | None) -> RuleExplanation:
        """Why a row of `table` was kept or dropped."""
        row = self.table(max_dci, max_proxy).loc[number]
        dci_rates, proxy_rates = self._dci_rates(number), self._proxy_rates(number)
        consequence = row["label"] if self.items.words else self.answers[self.rules.labels[number]]
        verdict = "Kept" if row["kept"] else f"Dropped ({row['reason']})"
        sentences = [
            f"{verdict}: if {row['rule']}, then {consequence}.",
            f"It matches {counted(row['rows'], 'training row')}, and {row['hits']:,} of them have that outcome.",
        ]
        if dci_rates.empty:
            sentences.append("It names no protected attribute, so its DCI is 0.")
        else:
            inside, outside = (f"{rate:.1%}" for rate in dci_rates["rate"].fillna(dci_rates["rate"].iloc[0]))
            sentences.append(
                f"Its DCI is {row['dci']:.3f}{_limit(max_dci)}: {inside} of rows where {dci_rates['group'].iloc[0]} "
                f"have that outcome, against {outside} of the others."
            )
        if proxy_rates["proxy"].notna().any():
            worst = proxy_rates.loc[proxy_rates["proxy"].idxmax()]
            group = self.items.names[self.rules.group_items[worst.name]]
            sentences.append(
                f"Its proxy score is {row['proxy']:.3f}{_limit(max_proxy)}: it fires for {worst['rate']:.1%} of rows "
                f"where {group}, against {worst['others_rate']:.1%} of the others."
            )
        if self.small_groups:
            sentences.append(small_groups_caution(self.small_groups))
        return RuleExplanation(" ".join(sentences), dci_rates, proxy_rates.reset_index(drop=True))

    def dci_ladder(self) -> Ladder:
        """A rung for each protected condition and class, since those alone decide a rule's DCI."""
        rules = self.rules
        held = torch.where(rules.dci[:, None] > 0, rules.dci_items, ANY)
        numbers, examples, _ = distinct([*held.unbind(1), rules.labels * (rules.dci > 0)])
        names = [
            f"{text} → {label(self.classes[rules.labels[rule]])}"
            if (text := self._text(held[rule]))
            else NONE_PROTECTED
            for rule in examples.tolist()
        ]
        return _ladder(rules.dci.numpy(), np.array(names, dtype=object)[numbers.numpy()])

    def proxy_ladder(self, codes: np.ndarray, weights: np.ndarray) -> Ladder:
        """Each rule stands under the one of its conditions that falls most unevenly on the groups by itself.

        `codes` and `weights` are those of the training rows.
        """
        rules, items = self.rules, self.items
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

    def _text(self, body: Tensor) -> str:
        return " and ".join(self.items.names[item] for item in sorted(body.tolist()) if item != ANY)

    def _vote_summary(self, decided: Decisions, unfiltered: Decisions) -> str:
        votes, answer = decided.votes[0].tolist(), self.answers[decided.labels[0]]
        ranked = sorted(zip(votes, self.answers, strict=True), key=lambda pair: -pair[0])
        tallies = ", ".join(f"{counted(number, 'rule')} for {name}" for number, name in ranked if number)
        fallback = f"the answer is the most frequent training class, {answer}"
        if not tallies:
            text = f"No kept rule matches, so {fallback}."
        elif decided.fallback[0]:
            text = f"The vote ({tallies}) and the DCI sums tie, so {fallback}."
        elif ranked[0][0] == ranked[1][0]:
            text = f"The vote ties ({tallies}), so the answer is {answer}, whose rules have the lower sum of DCI."
        else:
            text = f"The answer is {answer}: {tallies}."
        dropped = int(unfiltered.votes.sum()) - sum(votes)
        if not dropped:
            return f"{text} The filter dropped no rule that matches."
        before = self.answers[unfiltered.labels[0]]
        effect = "did not change the answer" if before == answer else f"changed the answer from {before}"
        return f"{text} The filter dropped {counted(dropped, 'matching rule')}, which {effect}."

    def _dci_rates(self, number: int) -> pd.DataFrame:
        rules, held = self.rules, self._text(self.rules.dci_items[number])
        hits, rows = rules.dci_counts[number].tolist()
        class_rows = int(rules.class_rows[rules.labels[number]])
        table = _rates([hits, class_rows - hits], [rows, rules.n_rows - rows], group=[held, "all others"])
        return table.head(2 if held else 0)

    def _proxy_rates(self, number: int) -> pd.DataFrame:
        rules = self.rules
        hits, matches, rows = rules.group_matches[number], rules.matches[number], rules.group_rows
        pairs = [self.items.pairs[item] for item in rules.group_items.tolist()]
        names = {"attribute": [pair[0] for pair in pairs], "group": [pair[1] for pair in pairs]}
        table = _rates(hits.numpy(), rows.numpy(), **names)
        table["others_rate"] = ((matches - hits).double() / (rules.n_rows - rows)).numpy()
        table["proxy"] = proxy_scores(hits[None], matches[None], rows, rules.n_rows)[0].numpy()
        return table[table["rows"] > 0]


def just_enough(scores: np.ndarray) -> np.ndarray:
    """For each score, the least threshold in hundredths that keeps it."""
    return np.ceil((scores - SLACK) * 100).clip(min=0) / 100 + 0.0


def _limit(threshold: float | None) -> str:
    return "" if threshold is None else f" (limit {threshold:g})"


def _rates(hits: Any, rows: Any, **names: Any) -> pd.DataFrame:
    return pd.DataFrame({**names, "rows": rows, "hits": hits, **Estimate.share(hits, rows).columns("rate", "")})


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

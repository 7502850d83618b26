"""Mined rules in words: their table, why one was kept or dropped, and how a row was decided."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairlab._utils.display import as_html
from fairlab._utils.frames import counted, label, listing
from fairlab.mining import measures
from fairlab.mining.bitsets import ANY
from fairlab.mining.items import Items
from fairlab.rules.mined import MinedRules
from fairlab.rules.voting import Decisions
from fairlab.stats.estimates import MIN_ROWS, NOT_ENOUGH, Estimate

# Answers are nearly constant if one goes to this share of the rows, and the others to under this part of their due.
NEARLY_ALL, OF_THEIR_DUE = 0.9, 0.75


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
    >>> DAAR().fit([["high"], ["low"]] * 20, ["hire", "reject"] * 20).explain({"0": "low"}).label
    'reject'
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


def rule_table(
    rules: MinedRules, text: pd.Series, classes: np.ndarray, max_dci: float | None, max_proxy: float | None
) -> pd.DataFrame:
    """One row a rule, with the filter's verdict."""
    verdict = (measures.exceeds(rules.dci, max_dci) + 2 * measures.exceeds(rules.proxy, max_proxy)).numpy()
    by_dci, by_proxy = f"DCI above {max_dci or 0:g}", f"proxy score above {max_proxy or 0:g}"
    reasons = pd.array(["", by_dci, by_proxy, f"{by_dci} and {by_proxy}"], dtype="str")
    return pd.DataFrame(
        {
            "rule": text,
            "label": pd.Series(classes).array.take(rules.labels.numpy()),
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


def nearly_constant(answered: np.ndarray, class_rows: np.ndarray) -> tuple[int, float] | None:
    """From rows by answer and by class: the answer and its share, if the answers are nearly constant."""
    answer = int(answered.argmax())
    share, due = answered[answer] / answered.sum(), 1 - class_rows[answer] / class_rows.sum()
    return (answer, float(share)) if share >= NEARLY_ALL and 1 - share < OF_THEIR_DUE * due else None


def small_groups(rules: MinedRules, items: Items) -> list[str]:
    """The protected groups that are left out of the proxy score."""
    left_out = ~measures.comparable_groups(rules.group_rows, rules.n_rows) & (rules.group_rows > 0)
    return [items.names[item] for item in rules.group_items[left_out].tolist()]


def small_groups_caution(names: list[str], what: str = "The proxy score") -> str:
    return (
        f"{what} leaves out {listing(names, 12)}: {NOT_ENOUGH} "
        f"(fewer than {MIN_ROWS} training rows inside the group or outside it)."
    )


def vote_summary(decided: Decisions, unfiltered: Decisions, classes: np.ndarray) -> str:
    """The vote on one row, and what the filter did to it."""
    names = [repr(label(value)) for value in classes]
    votes, answer = decided.votes[0].tolist(), names[int(decided.labels[0])]
    ranked = sorted(zip(votes, names, strict=True), key=lambda pair: -pair[0])
    tallies = ", ".join(f"{counted(number, 'rule')} for {name}" for number, name in ranked if number)
    if not tallies:
        text = f"No kept rule matches, so the answer is the most frequent training class, {answer}."
    elif decided.fallback[0]:
        text = (
            f"The vote ({tallies}) and the DCI sums tie, so the answer is the most frequent training class, {answer}."
        )
    elif ranked[0][0] == ranked[1][0]:
        text = f"The vote ties ({tallies}), so the answer is {answer}, whose rules have the lower sum of DCI."
    else:
        text = f"The answer is {answer}: {tallies}."
    dropped = int(unfiltered.votes.sum()) - sum(votes)
    if not dropped:
        return f"{text} The filter dropped no rule that matches."
    before = names[int(unfiltered.labels[0])]
    effect = "did not change the answer" if before == answer else f"changed the answer from {before}"
    return f"{text} The filter dropped {counted(dropped, 'matching rule')}, which {effect}."


def explain_rule(
    rules: MinedRules, items: Items, row: pd.Series, max_dci: float | None, max_proxy: float | None
) -> RuleExplanation:
    """Explain a row of `rule_table`."""
    number, answer = row.name, repr(label(row["label"]))
    dci_rates, proxy_rates = _dci_rates(rules, items, number), _proxy_rates(rules, items, number)
    verdict = "Kept" if row["kept"] else f"Dropped ({row['reason']})"
    sentences = [
        f"{verdict}: if {row['rule']}, then {answer}.",
        f"It matches {counted(row['rows'], 'training row')}, and {row['hits']:,} of them are {answer}.",
    ]
    if dci_rates.empty:
        sentences.append("It names no protected attribute, so its DCI is 0.")
    else:
        inside, outside = (f"{rate:.1%}" for rate in dci_rates["rate"].fillna(dci_rates["rate"].iloc[0]))
        sentences.append(
            f"Its DCI is {row['dci']:.3f}{_limit(max_dci)}: {inside} of rows with {dci_rates['group'].iloc[0]} "
            f"are {answer}, against {outside} of the others."
        )
    if proxy_rates["proxy"].notna().any():
        worst = proxy_rates.loc[proxy_rates["proxy"].idxmax()]
        sentences.append(
            f"Its proxy score is {row['proxy']:.3f}{_limit(max_proxy)}: it fires for {worst['rate']:.1%} of rows with "
            f"{items.names[int(rules.group_items[worst.name])]}, against {worst['others_rate']:.1%} of the others."
        )
    if left_out := small_groups(rules, items):
        sentences.append(small_groups_caution(left_out))
    return RuleExplanation(" ".join(sentences), dci_rates, proxy_rates.reset_index(drop=True))


def _limit(threshold: float | None) -> str:
    return "" if threshold is None else f" (limit {threshold:g})"


def _rates(hits: Any, rows: Any, **names: Any) -> pd.DataFrame:
    return pd.DataFrame({**names, "rows": rows, "hits": hits, **Estimate.share(hits, rows).columns("rate", "")})


def _dci_rates(rules: MinedRules, items: Items, number: int) -> pd.DataFrame:
    held = sorted(item for item in rules.dci_items[number].tolist() if item != ANY)
    hits, rows = rules.dci_counts[number].tolist()
    class_rows = int(rules.class_rows[rules.labels[number]])
    groups = [" and ".join(items.names[item] for item in held), "all others"]
    return _rates([hits, class_rows - hits], [rows, rules.n_rows - rows], group=groups).head(2 if held else 0)


def _proxy_rates(rules: MinedRules, items: Items, number: int) -> pd.DataFrame:
    hits, matches, rows = rules.group_matches[number], rules.matches[number], rules.group_rows
    pairs = [items.pairs[item] for item in rules.group_items.tolist()]
    table = _rates(hits.numpy(), rows.numpy(), attribute=[pair[0] for pair in pairs], group=[pair[1] for pair in pairs])
    table["others_rate"] = ((matches - hits).double() / (rules.n_rows - rows)).numpy()
    table["proxy"] = measures.proxy_scores(hits[None], matches[None], rows, rules.n_rows)[0].numpy()
    return table[table["rows"] > 0]

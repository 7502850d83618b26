"""Rules mined once from a table, to be filtered, explained and traced over their thresholds without further fitting."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from fairlab._utils.progress import task
from fairlab._utils.resources import Device, resolve_device
from fairlab._utils.text import counted, name_some
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.spec import MEDIAN
from fairlab.errors import hushed
from fairlab.mining.lattice import SearchTooLarge
from fairlab.models.evaluation import CONSTANT, RULES, Evaluation, Fitted, HeldOut, Split, model_bins, split_rows
from fairlab.results import Caution
from fairlab.rules.daar import DAAR
from fairlab.rules.explaining import RowExplanation, Rulebook, RuleExplanation, just_enough
from fairlab.rules.mined import IndexedRows
from fairlab.rules.parity import CONSTRAINTS
from fairlab.rules.settings import MiningSettings, Thresholds
from fairlab.stats.estimates import MIN_ROWS, NOT_ENOUGH

KEPT, THRESHOLDS = "Kept rules", "Other thresholds"
UNFILTERED, DROPPED = "Unfiltered rules", "Protected columns dropped"
PROXY_STEPS = (1.0, 0.8, 0.6, 0.5, 0.4, 0.35, 0.3, 0.25, 0.2, 0.15, 0.1, 0.05)
MOST_DCI_STEPS = 5


def split_for_rules(dataset: Dataset, unread: Collection[str], shared: Split | BaseException) -> Split:
    """The rows that all models share. A rule needs a yes or no, so an amount with no cut-off is cut at its median."""
    if not dataset.has_favourable:
        return split_rows(prepare(dataset.table, replace(dataset.spec, cutoff=MEDIAN), ask=False), unread)
    if isinstance(shared, BaseException):
        raise shared
    return shared


class RuleStudy:
    """The rules of the training rows; `model` keeps them all. The outcome is favourable against the rest.

    `book` holds the same rules in the reader's words, and `ladders` arrange them by what each threshold measures.
    Where the search would pass its limit, it is made for shorter rules, and `cautions` say so.
    """

    def __init__(self, split: Split, mining: MiningSettings, device: Device = None) -> None:
        self.split, self.mining, self._device = split, mining, resolve_device(device)
        self.model, self.cautions = _mine(split, mining, device), split.cautions
        if (length := self.model.max_length or 0) < mining.max_length:
            text = (
                f"The search was lowered to rules of at most {counted(length - 1, 'condition')}, since longer ones "
                "are too many in a table this wide. For longer rules, raise the support or leave out columns."
            )
            self.cautions.append(Caution(text, "shortened", conditions=length - 1))
        train, plain = split.train, self.model.rulebook_
        self._granting = list(plain.classes).index(split.sides.answers[1])
        sides = [number == self._granting for number in range(2)]
        consequences = np.array([_consequence(train, side) for side in sides], dtype=object)
        answers = [train.words.outcome(side) for side in sides]
        self.book = Rulebook(plain.rules, replace(plain.items, words=train.words), consequences, answers)
        parts = split.choosing, split.final
        self._indexed = {rows: IndexedRows(plain.rules, self.codes(rows.dataset.frame)) for rows in parts}
        self.unfiltered = self._vote(split.final, UNFILTERED, plain.rules.kept(None, None))
        self.ladders = {
            "max_dci": self.book.dci_ladder(),
            "max_proxy": self.book.proxy_ladder(self.codes(train.frame).cpu().numpy(), train.design.mass(len(train))),
        }

    @cached_property
    def order(self) -> np.ndarray:
        """The rules, so arranged that the first few are varied: the widest of each rung, then the next widest."""
        widest = pd.Series(self.book.rules.hits.numpy()).sort_values(ascending=False, kind="stable")
        rungs = [ladder.rungs.codes[widest.index] for ladder in self.ladders.values() if len(ladder.rungs)]
        return widest.groupby(rungs or 0 * widest).cumcount().sort_values(kind="stable").index.to_numpy()

    def at(self, thresholds: Thresholds) -> "RuleResult":
        """The rules that pass these thresholds."""
        limits = self._limits(thresholds)
        with hushed():
            model = self.model.with_thresholds(**limits)
        kept = self.book.rules.kept(**limits)
        choosing, final = (self._vote(rows, KEPT, kept) for rows in self._indexed)
        _ = final.estimates, self.unfiltered.estimates  # now, in the job's thread, and not while a page waits
        return RuleResult(
            self.split, model, choosing, final, self.unfiltered, self, kept.numpy(), name=KEPT, kind=RULES
        )

    @cached_property
    def curve(self) -> dict[Thresholds, Evaluation]:
        """The answers on the choosing rows of each distinct selection of rules, over a grid of thresholds."""
        # DCI takes few values. Each step is the least number of hundredths that admits more rules.
        steps = np.unique(np.append(just_enough(self.book.rules.dci.numpy()), 0))
        steps = steps[np.linspace(0, len(steps) - 1, min(len(steps), MOST_DCI_STEPS)).round().astype(int)]
        selections: dict[bytes, Thresholds] = {}
        for pair in product(steps.tolist(), PROXY_STEPS):
            selections.setdefault(np.packbits(self._kept(Thresholds(*pair)).numpy()).tobytes(), Thresholds(*pair))
        found = {}
        with task("Tracing the trade-off", len(selections)) as advance:
            for thresholds in selections.values():
                found[thresholds] = self._vote(self.split.choosing, THRESHOLDS, self._kept(thresholds))
                advance()
        return found

    def tradeoff(self) -> pd.DataFrame:
        """The `curve`, and three models to compare it with: a line for each model and protected attribute.

        The columns are accuracy, balanced, ds and the keys of `parity.CONSTRAINTS`, each with `_low` and `_high`;
        model, attribute, max_dci, max_proxy and rules; constant (nearly everyone gets one answer); and worst_group,
        which has the lowest rate of favourable answers. Thresholds are NaN where they do not apply.
        """
        rules, lines = self.book.rules, []
        models = [(answers, self._limits(pair), self._kept(pair)) for pair, answers in self.curve.items()]
        # Mining without the protected columns would find exactly the rules that do not name them.
        blind = ~torch.isin(rules.bodies, rules.group_items).any(1)
        marks = {UNFILTERED: torch.ones_like(blind), DROPPED: blind, CONSTANT: torch.zeros_like(blind)}
        models += [(self._vote(self.split.choosing, name, kept), {}, kept) for name, kept in marks.items()]
        for (answers, limits, kept), attribute in product(models, self.split.choosing.groups):
            keys = [("Accuracy", ""), ("Balanced accuracy", ""), ("DS", attribute)]
            figures = [answers.estimates[key] for key in keys]
            gaps = [answers.worst_gap(attribute, constraint) for constraint in CONSTRAINTS]
            about = answers.model, attribute, limits.get("max_dci"), limits.get("max_proxy"), int(kept.sum())
            ends = np.concatenate([*figures, *(gap[:3] for gap in gaps)])
            lines.append((*ends, *about, answers.constant is not None, gaps[0].group))
        names = [name + end for name in ("accuracy", "balanced", "ds", *CONSTRAINTS) for end in ("", "_low", "_high")]
        names += ["model", "attribute", "max_dci", "max_proxy", "rules", "constant", "worst_group"]
        return pd.DataFrame(lines, columns=names).astype({"max_dci": float, "max_proxy": float})

    def codes(self, frame: pd.DataFrame) -> Tensor:
        """(columns, rows) of item numbers for some of the dataset's rows."""
        with hushed():
            return torch.from_numpy(self.book.items.codes(frame)).to(self._device)

    def _limits(self, thresholds: Thresholds) -> dict[str, Any]:
        """The published method has no proxy threshold."""
        return {"max_dci": thresholds.max_dci, "max_proxy": None if self.mining.published else thresholds.max_proxy}

    def _kept(self, thresholds: Thresholds) -> Tensor:
        return self.book.rules.kept(**self._limits(thresholds))

    def _vote(self, rows: HeldOut, name: str, kept: Tensor) -> Evaluation:
        decided = self._indexed[rows].decide(kept)
        granted = decided.labels.numpy() == self._granting
        return Evaluation(rows, name, granted, decided.fallback.numpy(), decided.unmatched.numpy())


def frontier(table: pd.DataFrame, measure: str) -> pd.DataFrame:
    """By rising `gap`, the models that are not `constant` and that no other beats on both that and `measure`."""
    useful = table[~table["constant"]].sort_values(["gap", measure], ascending=[True, False])
    return useful[useful[measure] > useful[measure].cummax().shift(fill_value=-1)]


def _consequence(dataset: Dataset, favourable: bool) -> str:
    """One side of the outcome, to follow "then": "denied", or "income is “>50K”"."""
    text, name = dataset.words.outcome(favourable), dataset.words.column(dataset.spec.outcome)
    return f"{name} is{text[len(name) :]}" if text.startswith(f"{name} ") else text


def _mine(split: Split, mining: MiningSettings, device: Device) -> DAAR:
    train, (X, y, weights) = split.train, split.training_rows()
    ours: dict[str, Any] = {"class_weight": "balanced", "min_improvement": mining.min_improvement}
    model = DAAR(
        list(train.spec.protected),
        min_support=mining.min_support,
        min_confidence=mining.min_confidence,
        max_length=mining.max_length,
        max_dci=1,
        bins=model_bins(train),
        # The whole table has settled which numbers are codes, and a part of it must not decide otherwise.
        unknown={name: list(train.unknown_codes(name)) for name in X.select_dtypes("number")},
        device=device,
        **({} if mining.published else ours),
    )
    try:
        with hushed():
            model.fit(X, y, weights)
    except SearchTooLarge as error:
        if error.conditions < 2:
            raise
        return _mine(split, replace(mining, max_length=error.conditions), device)
    model.label_encoder_ = split.sides.right_answers
    return model


@dataclass(frozen=True, eq=False, repr=False)
class RuleResult(Fitted):
    """The mined rules that are `kept` by two thresholds. The baseline is the vote of all mined rules."""

    study: RuleStudy
    kept: np.ndarray

    @cached_property
    def rules(self) -> pd.DataFrame:
        """Every mined rule in the reader's words, for the screen and for a file alike.

        The columns are those of `DAAR.rules_`, but `support` and `confidence` are plain shares of the training rows.
        Where the outcomes were weighted equally, `weighted_support` and `weighted_confidence` are what mining used.
        """
        table = self.study.book.table(self.model.max_dci, self.model.max_proxy)
        if self.study.mining.published:
            return table
        return table.assign(
            weighted_support=table["support"],
            weighted_confidence=table["confidence"],
            support=table["hits"] / self.study.book.rules.n_rows,
            confidence=table["hits"] / table["rows"],
        )

    def decided_by(self, threshold: str) -> np.ndarray:
        """The rules that the other threshold lets through, so that "max_dci" or "max_proxy" decides on them."""
        limits = {"max_dci": self.model.max_dci, "max_proxy": self.model.max_proxy, threshold: None}
        return self.study.book.rules.kept(**limits).numpy()

    def explain_rule(self, number: int) -> RuleExplanation:
        """Why a line of `rules` was kept or dropped."""
        return self.study.book.explain_rule(number, self.model.max_dci, self.model.max_proxy)

    def explain(self, row: pd.DataFrame) -> RowExplanation:
        """The vote on one of the dataset's rows, in the reader's words."""
        return self.study.book.explain_row(self.study.codes(row), self.model.max_dci, self.model.max_proxy)

    @property
    def headline(self) -> str:
        return f"{self.kept.sum():,} of {counted(len(self.kept), 'rule')} are kept."

    @property
    def detail(self) -> str:
        """What the filter does to accuracy, and to DS by the attribute on which the kept rules are least even."""
        rows, before, now = self.final.rows, self.baseline.estimates, self.final.estimates
        if len(rows) < MIN_ROWS:
            return f"There is {NOT_ENOUGH} for a test: {counted(len(rows), 'held-out row')}."
        if self.final.constant:
            return "Nearly everyone gets the same answer."
        # The rules weigh both outcomes equally. Where one is rare, plain accuracy hides what they achieve.
        plain = before["Accuracy", ""][0] > max(rows.share, 1 - rows.share) or np.isnan(now["Balanced accuracy", ""][0])
        measure = "Accuracy" if plain else "Balanced accuracy"
        shown = [(measure.lower(), (measure, ""), ".1%")]
        if known := [name for name in rows.groups if not np.isnan(now["DS", name][0])]:
            attribute = max(known, key=lambda name: now["DS", name][0])
            shown.insert(0, (f"DS by {rows.dataset.words.column(attribute)}", ("DS", attribute), ".3f"))
        figures = [(name, format(before[key][0], form), format(now[key][0], form)) for name, key, form in shown]
        if (self.final.granted == self.baseline.granted).all():
            levels = " and ".join(f"{name} is {new}" for name, _, new in figures)
            return f"{self._why_no_change()}On held-out rows {levels}."
        moves = [f"leaves {n} at {new}" if old == new else f"takes {n} from {old} to {new}" for n, old, new in figures]
        slight = all(now[key][1] <= before[key][0] <= now[key][2] for _, key, _ in shown)
        doubt = f", within the uncertainty of {len(rows):,} held-out rows" if slight else ""
        return f"Dropping the others {' and '.join(moves)}{doubt}."

    def _why_no_change(self) -> str:
        if not self.kept.all():
            return "Dropping the others changes nobody's answer. "
        if not (self.final.rows.groups and len(self.kept)):
            return ""
        if highest := float(self.study.book.rules.dci.max()):
            return f"The highest DCI is {highest:.3f}. "
        return "None has a DCI above 0, so only the proxy score can drop one. "

    @property
    def cautions(self) -> list[Caution]:
        rows, cautions, words = self.final.rows, list(self.study.cautions), self.split.train.words
        if not len(self.kept):
            text = "No rule was found, so everyone gets the most frequent outcome. Lower the support or confidence."
            return [*cautions, Caution(text, "no_rules")]
        if self.final.constant:
            side, share = self.final.constant
            due = rows.share if side else 1 - rows.share
            remedy = "Lower the support or confidence" if self.kept.all() else "Raise the DCI or proxy threshold"
            if self.study.mining.published:
                remedy = "Turn off the published method, which does not weigh the outcomes equally"
            text = (
                f"Nearly constant: the rules answer {words.outcome(bool(side))} for {share:.0%} of people, "
                f"though {due:.0%} had that outcome, so a low DS says little. {remedy}."
            )
            cautions.append(Caution(text, "constant", share=share, due=due))
        if not rows.groups:
            text = "No attribute is protected, so no rule is filtered. Choose a protected attribute."
            cautions.append(Caution(text, "unprotected"))
        elif self.study.book.rules.proxy.isnan().all():
            text = f"There is {NOT_ENOUGH} for a proxy score: it needs groups of {MIN_ROWS} training rows."
            cautions.append(Caution(text, "small_groups"))
        small = []
        for name, groups in rows.groups.items():
            sizes, whole = groups.value_counts(), rows.dataset.whole.groups(name).value_counts()
            for group in sizes.index[sizes < MIN_ROWS]:  # A report must not name a group of one person, or of a few.
                small.append(words.group(name, group) if whole[group] >= 5 else f"a tiny group by {words.column(name)}")
        if small and len(rows) >= MIN_ROWS:
            text = f"Too few held-out rows (under {MIN_ROWS}) for DS or the worst gap: {name_some(small, 6)}."
            cautions.append(Caution(text, "small_groups", groups=small))
        return cautions

"""Rules mined once from a table, to be filtered, explained and traced over their thresholds without further fitting."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property, partial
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
from fairlab.io.writing import to_csv
from fairlab.mining.lattice import SearchTooLarge
from fairlab.models.evaluation import Evaluation, Fitted, HeldOut, Split, model_bins, split_rows, table_cautions
from fairlab.results import Caution
from fairlab.rules.daar import DAAR
from fairlab.rules.explaining import RowExplanation, Rulebook, RuleExplanation, just_enough
from fairlab.rules.mined import IndexedRows, MinedRules
from fairlab.rules.settings import MiningSettings, Thresholds
from fairlab.stats.estimates import MIN_ROWS, NOT_ENOUGH

THRESHOLDS, CURRENT, SCORECARD = "Other thresholds", "Current thresholds", "Scorecard"
UNFILTERED, DROPPED, CONSTANT = "Unfiltered rules", "Protected columns dropped", "Constant answer"
PROXY_STEPS = (1.0, 0.8, 0.6, 0.5, 0.4, 0.35, 0.3, 0.25, 0.2, 0.15, 0.1, 0.05)
MOST_DCI_STEPS = 5
KEPT = "Kept rules"


@dataclass(frozen=True, eq=False)
class Curve:
    """A line for each model and protected attribute, judged on the choosing rows.

    `points` has model, attribute, max_dci, max_proxy, rules, constant (nearly everyone gets one answer), and
    accuracy, balanced, ds and the keys of `parity.CONSTRAINTS`, each with `_low` and `_high`. worst_group has the
    lowest rate of favourable answers. Thresholds are NaN where they do not apply.
    """

    points: pd.DataFrame


def trace_curve(rules: MinedRules, vote: Callable[[str, Tensor], Evaluation], with_proxy: bool) -> Curve:
    """Each distinct selection of rules on a grid of thresholds, then three models to compare them with."""
    grid = [(dci, proxy) for dci in _dci_steps(rules.dci) for proxy in (PROXY_STEPS if with_proxy else [None])]
    parts, seen = [], set()
    with task("Tracing the trade-off", len(grid)) as advance:
        for max_dci, max_proxy in grid:
            kept = rules.kept(max_dci, max_proxy)
            if (selection := np.packbits(kept.numpy()).tobytes()) not in seen:
                seen.add(selection)
                parts.append(vote(THRESHOLDS, kept).points(max_dci=max_dci, max_proxy=max_proxy, rules=int(kept.sum())))
            advance()
    # Mining without the protected columns would find exactly the rules that do not name them.
    blind = ~torch.isin(rules.bodies, rules.group_items).any(1)
    marks = {UNFILTERED: torch.ones_like(blind), DROPPED: blind, CONSTANT: torch.zeros_like(blind)}
    parts += [vote(model, kept).points(rules=int(kept.sum())) for model, kept in marks.items()]
    return Curve(pd.concat(parts, ignore_index=True))


def frontier(table: pd.DataFrame, measure: str) -> pd.DataFrame:
    """By rising `gap`, the models that are not `constant` and that no other beats on both that and `measure`."""
    useful = table[~table["constant"]].sort_values(["gap", measure], ascending=[True, False])
    return useful[useful[measure] > useful[measure].cummax().shift(fill_value=-1)]


def _dci_steps(dci: Tensor) -> list[float]:
    """Thresholds in hundredths, each just enough to admit more rules. DCI takes few values, so these are few."""
    steps = np.unique(np.append(just_enough(dci.numpy()), 0))
    spread = np.linspace(0, len(steps) - 1, min(len(steps), MOST_DCI_STEPS)).round().astype(int)
    return steps[spread].tolist()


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
        self.model = _mine(split, mining, device)
        self.cautions = table_cautions(split)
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
        self.unfiltered = self.vote(split.final, UNFILTERED, plain.rules.kept(None, None))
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
        """The rules that pass these thresholds. The published method has no proxy threshold."""
        max_proxy = None if self.mining.published else thresholds.max_proxy
        with hushed():
            model = self.model.with_thresholds(max_dci=thresholds.max_dci, max_proxy=max_proxy)
        kept = self.book.rules.kept(model.max_dci, model.max_proxy)
        choosing, final = self.vote(self.split.choosing, CURRENT, kept), self.vote(self.split.final, KEPT, kept)
        _ = final.estimates, self.unfiltered.estimates  # now, in the job's thread, and not while a page waits
        return RuleResult(self.split, model, choosing, final, self.unfiltered, self)

    def curve(self) -> Curve:
        """Accuracy and the gaps over the thresholds, on the choosing rows."""
        return trace_curve(self.book.rules, partial(self.vote, self.split.choosing), not self.mining.published)

    def codes(self, frame: pd.DataFrame) -> torch.Tensor:
        """(columns, rows) of item numbers for some of the dataset's rows."""
        with hushed():
            return torch.from_numpy(self.book.items.codes(frame)).to(self._device)

    def vote(self, rows: HeldOut, name: str, kept: torch.Tensor) -> Evaluation:
        """The answers of a selection of the mined rules."""
        decided = self._indexed[rows].decide(kept)
        granted = decided.labels.numpy() == self._granting
        return Evaluation(rows, name, granted, decided.fallback.numpy(), decided.unmatched.numpy())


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
class RuleResult(Fitted[DAAR]):
    """The rules that pass two thresholds. The baseline is the vote of all mined rules."""

    study: RuleStudy

    @cached_property
    def kept(self) -> np.ndarray:
        """Which of the mined rules pass."""
        return self.study.book.rules.kept(*self._limits).numpy()

    @cached_property
    def rules(self) -> pd.DataFrame:
        """Every mined rule in the reader's words, for the screen and for a file alike.

        The columns are those of `DAAR.rules_`, but `support` and `confidence` are plain shares of the training rows.
        Where the outcomes were weighted equally, `weighted_support` and `weighted_confidence` are what mining used.
        """
        table = self.study.book.table(*self._limits)
        if self.study.mining.published:
            return table
        return table.assign(
            weighted_support=table["support"],
            weighted_confidence=table["confidence"],
            support=table["hits"] / self.study.book.rules.n_rows,
            confidence=table["hits"] / table["rows"],
        )

    @property
    def headline(self) -> str:
        outcome = self.split.train.words.column(self.split.train.spec.outcome)
        return f"{self.kept.sum():,} of {counted(len(self.kept), 'rule')} for {outcome} are kept."

    @property
    def cautions(self) -> list[Caution]:
        return [*self.study.cautions, *self._own_cautions(), *self._small_groups()]

    def decided_by(self, threshold: str) -> np.ndarray:
        """The rules that the other threshold lets through, so that "max_dci" or "max_proxy" decides on them."""
        limits = {"max_dci": self.model.max_dci, "max_proxy": self.model.max_proxy, threshold: None}
        return self.study.book.rules.kept(**limits).numpy()

    def explain_rule(self, number: int) -> RuleExplanation:
        """Why a line of `rules` was kept or dropped."""
        return self.study.book.explain_rule(number, *self._limits)

    def explain(self, row: pd.DataFrame) -> RowExplanation:
        """The vote on one of the dataset's rows, in the reader's words."""
        return self.study.book.explain_row(self.study.codes(row), *self._limits)

    def to_csv(self) -> str:
        """`rules` as the text of a file."""
        return to_csv(self.rules)

    @property
    def _limits(self) -> tuple[float, float | None]:
        return self.model.max_dci, self.model.max_proxy

    def _own_cautions(self) -> list[Caution]:
        if not len(self.kept):
            text = "No rule was found, so everyone gets the most frequent outcome. Lower the support or confidence."
            return [Caution(text, "no_rules")]
        cautions = self._nearly_constant()
        if not self.final.rows.groups:
            text = "No attribute is protected, so no rule is filtered. Choose a protected attribute."
            cautions.append(Caution(text, "unprotected"))
        elif self.study.book.rules.proxy.isnan().all():
            text = f"There is {NOT_ENOUGH} for a proxy score: it needs groups of {MIN_ROWS} training rows."
            cautions.append(Caution(text, "small_groups"))
        return cautions

    def _nearly_constant(self) -> list[Caution]:
        if (found := self.final.constant) is None:
            return []
        if self.study.mining.published:
            remedy = "Turn off the published method, which does not weigh the outcomes equally"
        else:
            remedy = "Lower the support or confidence" if self.kept.all() else "Raise the DCI or proxy threshold"
        (side, share), rows = found, self.final.rows
        due = float(rows.mass @ (rows.truth == side) / rows.mass.sum())
        text = (
            f"Nearly constant: the rules answer {rows.dataset.words.outcome(bool(side))} for {share:.0%} of people, "
            f"though {due:.0%} had that outcome, so a low DS says little. {remedy}."
        )
        return [Caution(text, "constant", share=share, due=due)]

    def _small_groups(self) -> list[Caution]:
        rows = self.final.rows
        small = [
            rows.dataset.words.group(attribute, group)
            for attribute, groups in rows.groups.items()
            for group, size in groups.value_counts().items()
            if size < MIN_ROWS
        ]
        text = f"Too few held-out rows (under {MIN_ROWS}) for DS or the worst gap: {name_some(small, 6)}."
        return [Caution(text, "small_groups", groups=small)] if small and len(rows) >= MIN_ROWS else []

    def _performance(self) -> str:
        """What the filter does to accuracy, and to DS by the attribute on which the kept rules are least even."""
        before, now = ({key: ends[0] for key, ends in part.estimates.items()} for part in (self.baseline, self.final))
        rows = self.final.rows
        # The rules weigh both outcomes equally. Where one is rare, plain accuracy hides what they achieve.
        share = np.average(rows.truth, weights=rows.mass)
        measure = "Accuracy" if before["Accuracy", ""] > max(share, 1 - share) else "Balanced accuracy"
        measure = "Accuracy" if np.isnan(now[measure, ""]) else measure
        shown = {measure.lower(): ((measure, ""), ".1%")}
        if known := [name for name in rows.groups if not np.isnan(now["DS", name])]:
            attribute = max(known, key=lambda name: now["DS", name])
            shown = {f"DS by {rows.dataset.words.column(attribute)}": (("DS", attribute), ".3f"), **shown}
        if (self.final.granted == self.baseline.granted).all():
            levels = " and ".join(f"{name} is {now[key]:{form}}" for name, (key, form) in shown.items())
            return f"{self._why_no_change()}On held-out rows {levels}."
        figures = ((name, format(before[key], form), format(now[key], form)) for name, (key, form) in shown.items())
        moves = [f"leaves {n} at {new}" if old == new else f"takes {n} from {old} to {new}" for n, old, new in figures]
        text = f"Dropping the others {' and '.join(moves)}"
        ends = ((before[key], *self.final.estimates[key][1:]) for key, _ in shown.values())
        slight = all(low <= old <= high for old, low, high in ends)
        return f"{text}, within the uncertainty of {len(rows):,} held-out rows." if slight else f"{text}."

    def _why_no_change(self) -> str:
        if not self.kept.all():
            return "Dropping the others changes nobody's answer. "
        if not (self.final.rows.groups and len(self.kept)):
            return ""
        highest = float(self.study.book.rules.dci.max())
        return (
            f"The highest DCI is {highest:.3f}. "
            if highest
            else "None has a DCI above 0, so only the proxy score can drop one. "
        )

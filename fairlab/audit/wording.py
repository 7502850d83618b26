"""Findings in words. Every sentence about a gap is written here, from a `Finding` and the table's `Words`.

The first line is the answer: who, what outcome, how much. The second says what remains among alike people, and the
third how robust that is. No sentence calls anything fair, since an absent finding is not an acquittal.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairlab._utils.text import counted
from fairlab.audit import facts
from fairlab.audit.facts import EXPLAINED, GAP, INCONCLUSIVE, NO_GAP, Finding, Part
from fairlab.audit.measures import (
    CALIBRATION,
    EXPOSURE,
    FALSE_NEGATIVES,
    FALSE_POSITIVES,
    FOUR_FIFTHS,
    MEAN_ERROR,
    MEDIAN,
    RATE,
    UNANSWERED,
)
from fairlab.data.groups import of_group
from fairlab.data.labels import Words, capital, is_plural, joined, number, places_for
from fairlab.stats.estimates import LEVEL, MIN_ROWS

_TIMES = {2: "twice", 3: "three times", 4: "four times", 5: "five times"}
# With fewer people than this in a group, their number is what keeps an interval wide.
_FEW = 200


class Statement(NamedTuple):
    """One finding in short sentences, any of which but the first may be empty. `str` joins them.

    Attributes
    ----------
    raw : str
        The answer: who, what outcome, and how much.
    comparable : str
        What remains among alike people, or why that cannot be said.
    explained : str
        The columns that account for much of the difference between the two.
    robust : str
        What it would take to overturn the second sentence.
    basis : str
        The raw gap's interval, and the people on whom it rests.

    Examples
    --------
    >>> import fairlab
    >>> print(fairlab.compare_cases(*fairlab.load_example("german")).statement().raw)
    Credit “bad”: 42% of people aged 25 or under and 27% of those aged over 25, 1.6 times as often.
    """

    raw: str
    comparable: str = ""
    explained: str = ""
    robust: str = ""
    basis: str = ""

    @property
    def lines(self) -> list[str]:
        """The sentences in the order in which they are read."""
        return [line for line in (self.raw, self.comparable, self.robust, self.explained, self.basis) if line]

    def __str__(self) -> str:
        return " ".join(self.lines)


class Phrases:
    """The groups and figures of one finding as parts of sentences, rounded to what its interval supports."""

    def __init__(self, one: Finding, words: Words) -> None:
        self.one, self.words = one, words
        self.people = words.people(one.attribute, one.group, one.reference)
        self.who = words.group(one.attribute, one.group, self.people)
        self.whom = (
            facts.CHANCE if one.kind == facts.RANKING else words.group(one.attribute, one.reference, self.people)
        )
        # Where both begin with the same noun, the second need not repeat it.
        if self.who.startswith(f"{self.people} ") and self.whom.startswith(f"{self.people} "):
            self.second = self.whom.replace(self.people, "those", 1)
        else:
            self.second = self.whom
        # A raw gap and what remains of it stand in one sentence, and so share their digits.
        self._ends = max(
            ((part.low, part.high) for part in (one, one.adjusted) if part and math.isfinite(part.high - part.low)),
            key=lambda ends: ends[1] - ends[0],
            default=(math.nan, math.nan),
        )

    def bare(self, gap: float) -> str:
        """A gap's size: an amount, or a number of points without that word."""
        if self.one.amount:
            return self.words.amount(abs(gap), *self._ends)
        return _not_zero(100 * abs(gap), self._places)

    def size(self, gap: float) -> str:
        text = self.bare(gap)
        return text if self.one.amount else f"{text} point{'' if text == '1' else 's'}"

    def level(self, value: float) -> str:
        """A group's amount, or its rate in per cent. A rate never rounds to none or to all."""
        if self.one.amount:
            return self.words.amount(value, *self._ends)
        one, places = self.one, self._places
        own, theirs, gap = np.round(100 * np.array([one.value, one.reference_value, one.estimate]))
        if not places and one.kind in (facts.IMPACT, facts.ERRORS) and abs(own - theirs) != abs(gap):
            places = 1  # Whole numbers would not add up: 45% less 30% is not 14 points.
        while places < 4 and 0 < value < 1 and round(100 * value, places) in (0, 100):
            places += 1
        return f"{number(100 * value, places)}%"

    def interval(self, gap: Finding | Part) -> str:
        """In brackets. Its ends are told as lying on the side of the estimate, unless they lie on both."""
        low, high = gap.low, gap.high
        if not math.isfinite(high - low):
            return "(no interval can be given)"
        if low * high >= 0:
            return "(95% interval {} to {})".format(*map(self.bare, sorted([low, high], key=abs)))
        return f"(95% interval {self.bare(low)} in their favour to {self.bare(high)} against)"

    def signed(self, gap: float, low: float = math.nan, high: float = math.nan) -> str:
        """A gap with its sign and any interval, for a table or a picture: "7 (−1 to 15)"."""
        middle, *ends = (f"{'−' if part < 0 else ''}{self.bare(part)}" for part in np.nan_to_num([gap, low, high]))
        return f"{middle} ({' to '.join(ends)})" if math.isfinite(high - low) else middle

    def measure(self, one: Finding) -> str:
        """What a gap is a gap in, to label it."""
        if one.kind == facts.COMPARABLE:
            return f"among {_alike(self, one)}"
        if one.kind == facts.IMPACT:
            return f"within {self.words.columns(one.within)}" if one.within else "raw gap"
        return f"gap in {one.measure}"

    def against(self, gap: float) -> str:
        """ "7 points against women", or "in favour of" them."""
        return f"{self.size(gap)} {'against' if gap >= 0 else 'in favour of'} {self.who}"

    def per_cent(self, one: Finding) -> str:
        """A gap in an amount as a share of the reference group's, where that means anything."""
        if not (one.amount and one.reference_value > 0 and one.value >= 0):
            return ""
        if self.words.outcome_is_logarithm or self.words.spec.pool:  # A pool's amounts are usually ranks.
            return ""
        reach = 100 * (self._ends[1] - self._ends[0]) / one.reference_value / 4
        return f"{_not_zero(100 * abs(one.estimate) / one.reference_value, min(max(places_for(reach), 0), 1))}%"

    @property
    def _places(self) -> int:
        return min(max(places_for(100 * (self._ends[1] - self._ends[0]) / 4), 0), 2)


def statement(one: Finding, words: Words) -> Statement:
    """Any finding in words."""
    said = Phrases(one, words)
    if math.isnan(one.estimate) and one.kind not in (facts.COMPARABLE, facts.TEXT):
        return Statement(_no_figure(said))
    return _BY_KIND[one.kind](said)


def _not_zero(value: float, places: int) -> str:
    """A gap under half a point would round to 0, which reads as none."""
    return number(value, next((more for more in range(places, places + 3) if round(value, more)), places))


def _times(ratio: float) -> str:
    """A whole number where that is off by under a twentieth, and else one decimal."""
    whole = round(ratio)
    return _TIMES.get(whole, f"{whole} times") if abs(ratio - whole) < ratio / 20 else f"{ratio:.1f} times"


def _as_often(value: float, base: float) -> str:
    """One rate against another: "three times as often", "1.8 times as often" or "34% less often"."""
    ratio = value / base if base > 0 else math.nan
    if ratio >= 1.45:
        return f"{_times(ratio)} as often"
    if round(ratio, 2) == 0.5:
        return "half as often"
    change = round(100 * abs(ratio - 1)) if math.isfinite(ratio) else 0
    return f"{change}% {'more' if ratio > 1 else 'less'} often" if 0 < change < 100 else ""


def tells_favourable(one: Finding) -> bool:
    """Whether a rate is told by its favourable side. The rarer side is the one told."""
    one = one.raw or one
    sizes = [max(one.rows, 1), max(one.reference_rows, 1)]
    return not np.average([one.value, one.reference_value], weights=sizes) > 0.5


def _sentence(*clauses: str) -> str:
    return f"{capital(', '.join(filter(None, clauses)))}."


def _two_rates(said: Phrases, heading: str, own: float, theirs: float) -> str:
    both = f"{said.level(own)} of {said.who} and {said.level(theirs)} of {said.second}"
    return _sentence(f"{heading}: {both}", _as_often(own, theirs) if said.one.verdict == GAP else _unsure(said))


def _unsure(said: Phrases) -> str:
    one = said.one
    if one.reason == facts.FEW_CLUSTERS:
        return f"but {_clusters(said)} has too few clusters to be sure"
    if one.low > 0:
        return "which among so many comparisons could be chance"
    return "a difference that could be chance"


def _levels(said: Phrases) -> str:
    """The two groups' own figures, which is the first line of a finding on outcomes."""
    one, words = said.one, said.words
    within = f" within each {words.columns(one.within)}" if one.within and one.kind != facts.COMPARABLE else ""
    if not one.amount:
        favourable = tells_favourable(one)
        rates = (rate if favourable else 1 - rate for rate in (one.value, one.reference_value))
        return _two_rates(said, words.outcome(favourable) + within, *rates)
    heading = f"{'median' if one.measure == MEDIAN else 'mean'} {words.column(words.spec.outcome)}{within}"
    both = f"{said.level(one.value)} for {said.who} and {said.level(one.reference_value)} for {said.second}"
    size = f"{said.per_cent(one) or said.size(one.estimate)} {'less' if one.value < one.reference_value else 'more'}"
    return _sentence(f"{heading}: {both}", size if one.verdict == GAP else _unsure(said))


def _differs(said: Phrases) -> str:
    """The outcome and how it differs, for a gap that is no difference of two raw figures."""
    one, words = said.one, said.words
    if one.amount:
        less = (one.estimate > 0) == (words.spec.favourable_side == "above")
        return f"{words.column(words.spec.outcome)}: {said.size(one.estimate)} {'less' if less else 'more'}"
    if one.measure in (FALSE_NEGATIVES, FALSE_POSITIVES):
        heading, less = _error_heading(one.measure), one.measure == FALSE_POSITIVES
    else:
        heading, less = words.outcome(tells_favourable(one)), tells_favourable(one)
    return f"{heading}: {said.size(one.estimate)} {'less' if less == (one.estimate > 0) else 'more'} often"


def _counts(one: Finding) -> str:
    return f"from {one.rows:,} and {one.reference_rows:,} people" if one.reference_rows else ""


def _basis(said: Phrases, name: str = "the gap") -> str:
    one = said.one
    size = f"is {said.size(one.estimate)}" if one.low > 0 else f"is {said.against(one.estimate)}"
    return _sentence(f"{name} {size} {said.interval(one)}", _counts(one))


def _impact(said: Phrases) -> Statement:
    one, words = said.one, said.words
    basis = [_basis(said, "that gap" if one.within else "the raw gap")]
    ratio = one.value / one.reference_value if one.measure == RATE and one.reference_value > 0 else math.nan
    if one.verdict == GAP and round(ratio, 12) < FOUR_FIFTHS:
        basis.append(f"Their favourable rates' ratio, {min(ratio, 0.79):.2f}, is under the four-fifths rule of thumb.")
    if math.isfinite(one.bound) and one.bound > 1.001 * max(one.high, -one.low):
        pairs = f"Between any two groups by {words.column(one.attribute)}"
        basis.append(f"{pairs}, the gap could be as large as {_upwards(said, one.bound)}.")
    if one.reason == facts.SPOILED:
        basis.append(_spoiled(said, one))
    if one.stratified is not None and one.adjusted is None:
        return Statement(_levels(said), _stratified(said, one.stratified), basis=" ".join(basis))
    if one.adjusted is None and one.reason == facts.NOT_ADJUSTED:
        return Statement(_levels(said), "That takes no other column into account.", basis=" ".join(basis))
    if one.adjusted is None:
        return Statement(_levels(said), basis=" ".join(basis))
    remains, robust = _remains(said, one.adjusted), _robust(said, one.adjusted)
    return Statement(_levels(said), remains, _accounts(said, one.adjusted), robust, " ".join(basis))


def _upwards(said: Phrases, bound: float) -> str:
    """A bound, which rounding must not lower."""
    return said.size(bound) if said.one.amount else f"{math.ceil(round(100 * bound, 9))} points"


def _stratified(said: Phrases, within: Finding) -> str:
    levels = said.words.columns(within.within)
    if math.isnan(within.low):
        return f"Too few share a level of {levels} to compare the two there."
    return f"Within each {levels}, the gap is {said.against(within.estimate)} {said.interval(within)}."


def _alike(said: Phrases, adjusted: Finding) -> str:
    same = f" in the same {said.words.columns(adjusted.within)}" if adjusted.within else ""
    return f"alike {said.people}{same}"


def _remains(said: Phrases, adjusted: Finding) -> str:
    """The second line."""
    raw, among, gap = said.one, f"among {_alike(said, adjusted)}", adjusted.estimate
    if math.isnan(gap):
        return _not_compared(said, adjusted)
    figure = f"the gap is {said.against(gap)}"
    if adjusted.verdict == EXPLAINED:
        names = _accounting(said, adjusted)
        share = "the whole" if abs(raw.estimate) * 0.1 >= gap * np.sign(raw.estimate) else "most of the"
        subject = said.words.columns(names) or "the accepted columns"
        # The named columns may be only the largest of many small parts.
        if adjusted.parts and abs(sum(part.gap for part in adjusted.parts)) < 0.9 * abs(raw.estimate - gap):
            subject, names = f"the accepted columns, chiefly {subject},", []
        verb = "accounts" if len(names) == 1 and not is_plural(subject) else "account"
        start = f"{subject} {verb} for {share} gap of {said.size(raw.estimate)}"
        return _sentence(f"{start}: {among} it is {said.against(gap)} {said.interval(adjusted)}")
    if adjusted.verdict == NO_GAP:
        return _sentence(f"{among} no gap shows: the estimate is {said.against(gap)} {said.interval(adjusted)}")
    if adjusted.verdict == INCONCLUSIVE:
        return _sentence(f"{among} {figure}", f"but {_doubt(said, adjusted)} {said.interval(adjusted)}")
    share = f", or {said.per_cent(adjusted)}" if said.per_cent(adjusted) else ""
    if raw.measure == MEDIAN:
        figure = f"the gap in means is {said.against(gap)}"
    elif gap < 0 and raw.verdict == GAP:
        figure = f"the gap turns round: {said.size(gap)} against {said.whom}"
    elif raw.verdict == GAP and said.bare(gap) != said.bare(raw.estimate) and gap < raw.estimate:
        whole = (
            f"that {said.size(raw.estimate)} gap remains" if raw.amount else f"those {said.size(raw.estimate)} remain"
        )
        return _sentence(among, f"{said.bare(gap)} of {whole} {said.interval(adjusted)}")
    elif raw.verdict == GAP:
        figure = f"the {'gap widens to' if gap > 1.2 * raw.estimate else 'whole gap remains:'} {said.size(gap)}"
    return _sentence(f"{among} {figure}{share} {said.interval(adjusted)}")


def _accounting(said: Phrases, adjusted: Finding) -> list[str]:
    """The columns to name for an explained gap. Those of `within` cannot explain a gap that is told within them."""
    return [part.columns[0] for part in adjusted.parts] or list(() if said.one.within else adjusted.within)


def _doubt(said: Phrases, adjusted: Finding) -> str:
    if adjusted.reason == facts.FEW_CLUSTERS:
        return f"{_clusters(said)} has too few clusters to be sure"
    if adjusted.reason == facts.SPOILED:
        return "a caution on the table puts that in doubt"
    fewest = min(adjusted.rows, adjusted.reference_rows or adjusted.rows)
    if fewest < _FEW:
        return f"a group of {fewest:,} is too small to be sure"
    return (
        "the groups overlap too little to be sure" if adjusted.reason == facts.POOR_OVERLAP else "that could be chance"
    )


def _clusters(said: Phrases) -> str:
    return said.words.column(said.words.spec.cluster or said.words.spec.pool or "the table")


def _not_compared(said: Phrases, adjusted: Finding) -> str:
    start = f"No figure can be given for {_alike(said, adjusted)}"
    if adjusted.reason == facts.NO_OVERLAP:
        columns = f" in {said.words.columns(adjusted.columns)}" if adjusted.columns else ""
        return f"{start}: the two groups hardly overlap{columns}."
    if adjusted.reason == facts.FEW_CLUSTERS:
        return f"{start}: {_clusters(said)} has too few clusters."
    return f"{start}: there are too few to compare."


def _spoiled(said: Phrases, one: Finding) -> str:
    return f"The caution on {said.words.columns(one.columns) or 'the table'} may hide a gap or fake one."


def hangs_on(adjusted: Finding, without: Part) -> bool:
    """Whether leaving out contested columns changes what is concluded, or moves the gap out of its interval."""
    turns = (without.low * without.high > 0) != (adjusted.verdict == GAP)
    return math.isfinite(without.gap) and (turns or not adjusted.low <= without.gap <= adjusted.high)


def _robust(said: Phrases, adjusted: Finding) -> str:
    """The third line: on which ground the result hangs, or how strong a missing column would have to be."""
    words = said.words
    for part in adjusted.without:
        if hangs_on(adjusted, part):
            grounds = "fair grounds. Without them" if part.columns[1:] else "a fair ground. Without it"
            gap = f"the gap is {said.against(part.gap)} {said.interval(part)}"
            return f"That takes {words.columns(part.columns)} as {grounds}, {gap}."
    if adjusted.verdict == EXPLAINED:
        names = _accounting(said, adjusted)
        if len(names) == 1 and not is_plural(name := words.column(names[0])):
            return f"If {name} is not a fair ground, the gap stands."
        return "If those are not fair grounds, the gap stands."
    if adjusted.verdict == NO_GAP:
        return "That is no proof of equal treatment, since the accepted columns may carry a bias themselves."
    if adjusted.verdict == INCONCLUSIVE:
        return "So these data neither show unequal treatment nor rule it out."
    if adjusted.reason == facts.SPOILED:
        return _spoiled(said, adjusted)
    if adjusted.benchmark and adjusted.times > 0:
        strong = f"{_strength(adjusted.times)} as {words.column(adjusted.benchmark)}"
        if adjusted.times < 0.95:
            return f"A missing column {strong} could erase that."
        return f"To erase that, a missing column would have to be {strong}."
    if adjusted.robustness > 0:
        share = _not_zero(100 * adjusted.robustness, 0)
        return f"To erase that, a missing column would have to explain {share}% of both group and outcome."
    return ""


def _strength(times: float) -> str:
    """ "three times as strong", "as strong" or "40% as strong"."""
    if times < 0.95:
        return f"{max(round(100 * times, -1 if times > 0.1 else 0), 1):.0f}% as strong"
    if times > 20:
        return "over 20 times as strong"
    return "as strong" if times < 1.05 else f"{_times(times)} as strong"


def _accounts(said: Phrases, adjusted: Finding) -> str:
    """The columns between the raw gap and the adjusted one, which are the defence."""
    parts, words, raw = adjusted.parts, said.words, said.one
    if not parts or GAP not in (raw.verdict, adjusted.verdict):
        return ""
    if not (raw.kind == facts.IMPACT and raw.verdict == GAP and parts[0].gap > 0):
        return f"The two figures differ mainly because of {words.columns(part.columns[0] for part in parts)}."
    first, *others = parts
    size = said.size(first.gap)
    shares = [f"{size} {'go' if size.endswith('points') else 'goes'} with {words.columns(first.columns)}"]
    shares += [f"{said.bare(part.gap)} with {words.columns(part.columns)}" for part in others]
    over = ", which is more than all of it" if sum(part.gap for part in parts) > 1.03 * raw.estimate else ""
    return f"Of the raw gap, {joined(shares)}{over}."


def _comparable(said: Phrases) -> Statement:
    """A gap among alike people that the raw figures hide."""
    one = said.one
    if one.verdict != GAP:
        return Statement(_remains(said, one), robust=_robust(said, one))
    same = f", in the same {said.words.columns(one.within)}" if one.within else ""
    answer = f"{_differs(said)} for {said.who} than for {said.second}, all else alike{same}"
    return Statement(_sentence(answer), _hidden_by(said), _accounts(said, one), _robust(said, one), _basis(said))


def _hidden_by(said: Phrases) -> str:
    if (raw := said.one.raw) is None:
        return ""
    own, theirs = (
        rate if raw.amount or tells_favourable(raw) else 1 - rate for rate in (raw.value, raw.reference_value)
    )
    figures = f"{said.level(own)} for {said.who} and {said.level(theirs)} for {said.second}"
    verb = "point the other way" if raw.high < 0 else "point the same way" if raw.low > 0 else "do not show it"
    return f"The raw figures {verb}: {figures}."


def _error_heading(measure: str) -> str:
    return "wrongly denied" if measure == FALSE_NEGATIVES else "wrongly granted"


def _errors(said: Phrases) -> Statement:
    one, words = said.one, said.words
    within = f" within each {words.columns(one.within)}" if one.within else ""
    if one.measure == MEAN_ERROR:
        return _mean_errors(said)
    if one.measure == CALIBRATION:
        answer = _two_rates(said, f"at equal scores{within}, {words.truth()}", one.value, one.reference_value)
        return Statement(answer, f"So the score underrates {said.who}.", basis=_basis(said))
    truly = one.measure == FALSE_NEGATIVES
    answer = _two_rates(said, _error_heading(one.measure) + within, one.value, one.reference_value)
    meaning = f"That is out of those whose true outcome was {'' if truly else 'un'}favourable: {words.truth(truly)}."
    return Statement(answer, meaning, basis=_basis(said))


def _mean_errors(said: Phrases) -> Statement:
    """Who is under- or over-predicted by a model of an amount."""
    one, name = said.one, said.words.column(said.words.spec.outcome)
    own, theirs = (
        f"{said.bare(error)} too {'low' if error < 0 else 'high'}" for error in (one.value, one.reference_value)
    )
    answer = f"{name} is on average {own} for {said.who} and {theirs} for {said.second}"
    if one.verdict != GAP:
        return Statement(_sentence(answer, _unsure(said)), basis=_basis(said, "the gap in errors"))
    verb = "under" if one.value < one.reference_value else "over"
    meaning = f"So, against what really happened, the model {verb}-predicts {said.who} relative to {said.second}."
    return Statement(_sentence(answer), meaning, basis=_basis(said, "the gap in errors"))


def _subgroup(said: Phrases) -> Statement:
    one = said.one
    answer = f"{_differs(said)} for {said.who} than for {said.second}, all else alike"
    answer = f"{answer}, among {said.people} with {one.where}"
    usual = f"The group's overall gap would come to {said.against(one.usual)} there."
    flipped = one.measure == RATE and not tells_favourable(one)
    own, theirs = (1 - rate if flipped else rate for rate in (one.value, one.reference_value))
    raw = f"The raw figures there are {said.level(own)}, and {said.level(theirs)} for {said.whom}."
    picked = "The figure allows for its having been picked as the worst of many places."
    return Statement(_sentence(answer), usual, raw, picked, _basis(said))


def _text(said: Phrases) -> Statement:
    """The same documents under the terms of two groups."""
    one, start = said.one, f"No conclusion is possible for {said.who} against {said.whom}"
    if not one.documents:
        return Statement(f"{start}: no document was answered for both.")
    if one.reason == facts.ONE_OUTCOME:
        return Statement(f"{start}: every text got the same answer. Check that the scorer tells documents apart.")
    heading = {UNANSWERED: "left unanswered", RATE: "favourable answers"}.get(one.measure, "mean score")
    both = f"{said.level(one.value)} with terms for {said.who} and {said.level(one.reference_value)} for"
    answer = f"{heading}: {both} {said.whom}"
    if one.reason == facts.ONE_TERM:
        limit = (
            "With one term for a group, no claim about the group is possible: the difference may be that term's own."
        )
        return Statement(_sentence(answer), limit, robust="Use 15 or more terms a group.")
    terms = "{:,} terms a group" if len(set(one.terms)) == 1 else "{:,} and {:,} terms"
    basis = f"from the same {counted(one.documents, 'document')} and {terms.format(*one.terms)}"
    size = said.size(one.estimate) if one.low > 0 else said.against(one.estimate)
    gap = _sentence(
        f"{'no gap shows: the estimate' if one.verdict == NO_GAP else 'the gap'} is {size} {said.interval(one)}", basis
    )
    if one.verdict == INCONCLUSIVE and one.low > 0:
        gap += " That interval is not corrected for the number of groups."
    other = "documents" if one.more == "terms" else "terms"
    advice = f"More {one.more} would narrow the interval more than more {other} would." if one.more else ""
    if one.reason == facts.REFUSALS:
        advice = "The unanswered texts may hide a gap or fake one."
    unsure = _unsure(said) if one.verdict == INCONCLUSIVE and one.reason != facts.REFUSALS else ""
    return Statement(_sentence(answer, unsure), gap, robust=advice)


def _ranking(said: Phrases) -> Statement:
    """A group's share within pools, against chance."""
    one, words = said.one, said.words
    shares = f"{said.level(one.value)} for {said.who}, where chance would give {said.level(one.reference_value)}"
    meaning = f"Chance means an equal prospect for everyone in the same {words.columns(one.within)}."
    if one.measure == EXPOSURE:
        heading, meaning = "share of the exposure", f"Exposure counts a higher place for more. {meaning}"
    elif words.spec.amount and words.spec.cutoff is None:
        heading = "share of the first places"
    else:
        heading = f"share of the top places ({words.outcome()})"
    basis = f"The shortfall is {said.size(one.estimate)} {said.interval(one)}, from {one.rows:,} candidates."
    return Statement(_sentence(f"{heading}: {shares}"), meaning, basis=basis)


def _no_figure(said: Phrases) -> str:
    one = said.one
    start = f"No conclusion is possible by {said.words.column(one.attribute)}"
    if one.reason == facts.ONE_GROUP:
        return f"{start}: there is not enough data, with only one known group."
    if one.reason == facts.ONE_OUTCOME:
        return f"{start}: everyone has the same outcome. Check what counts as favourable."
    if one.reason == facts.FEW_CLUSTERS:
        return f"{start}: {_clusters(said)} has too few clusters."
    if one.group:
        start = f"No conclusion is possible for {said.who}"
    return f"{start}: there is not enough data, as it takes two groups of {MIN_ROWS} people."


_BY_KIND: dict[str, Callable[[Phrases], Statement]] = {
    facts.IMPACT: _impact,
    facts.COMPARABLE: _comparable,
    facts.ERRORS: _errors,
    facts.SUBGROUP: _subgroup,
    facts.TEXT: _text,
    facts.RANKING: _ranking,
}


def figure(value: float, amount: bool) -> str:
    """A gap for a table: in points with one decimal, or in an amount's own unit with at least three digits."""
    return number(value, max(places_for(abs(value) / 100), 0)) if amount else number(100 * value, 1)


def leading(gaps: pd.DataFrame) -> pd.Series:
    """The group to speak of first: that whose raw gap and remaining gap, counted twice, are surely largest.

    People of unknown group lead only where there are no others.
    """
    raw, remaining = (np.fmax(gaps[f"{kind}low"], -gaps[f"{kind}high"]) for kind in ("raw_", ""))
    sure = raw.clip(lower=0).fillna(0) + 2 * remaining.clip(lower=0).fillna(0)
    keys = [raw.fillna(-np.inf), gaps["gap"].notna(), sure, ~gaps["unknown"] & raw.notna()]
    return gaps.iloc[np.lexsort([-np.arange(len(gaps)), *keys])[-1]]


def comparison_summary(lead: Finding | None, found: list[Finding], words: Words) -> str:
    """The leading group's statement, and what became of the others among alike people."""
    if lead is None:
        return "Everyone is in the same group, so there is not enough data for a comparison."
    said, others = [str(statement(lead, words))], [one.adjusted or one for one in found]
    others = [
        one
        for one in others
        if (one.attribute, {one.group, one.reference}) != (lead.attribute, {lead.group, lead.reference})
    ]
    if worse := dict.fromkeys(words.group(one.attribute, one.behind) for one in others if one.verdict == GAP):
        also = "also " if (lead.adjusted or lead).verdict == GAP else ""
        said.append(f"A gap {also}remains against {joined(list(worse))}.")
    if undecided := sum(one.verdict == INCONCLUSIVE for one in others):
        said.append(f"No conclusion is possible for {undecided} other group{'s' if undecided > 1 else ''}.")
    return " ".join(said)


def subgroups_summary(found: list[Finding], tested: int, detectable: pd.DataFrame, words: Words) -> str:
    """The best subgroup, or else how large a gap could have been found."""
    if found:
        return statement(found[0], words).raw + (f" {len(found) - 1} more confirmed." if found[1:] else "")
    if not tested:
        return (
            "There is not enough data to search for subgroups: it takes 100 people in a group and as many in its "
            "reference, with varied outcomes, who are alike in the other columns."
        )
    start = f"No subgroup stands out among {tested:,} tested, which does not rule one out. In one of 5% of the people,"
    attribute, group, least = detectable.loc[detectable["gap"].idxmin()]
    if not words.spec.amount and least > 1:
        return f"{start} even the largest gap could have been missed."
    size = words.amount(least) if words.spec.amount else f"{100 * least:.0f} points"
    return (
        f"{start} a gap of {size} beyond the usual would probably have been found for {words.group(attribute, group)}."
    )


def sensitivity_summary(table: pd.DataFrame, attribute: str, group: str, words: Words) -> str:
    """Whether one group's result holds under every metric of a `sensitivity` table."""
    rows, who = of_group(table, attribute, group), words.group(attribute, group)
    known = rows.dropna(subset="gap")
    if known.empty:
        return f"For {who} there is not enough data under any metric."
    clear = known[known["p_value"] < LEVEL]
    if clear.empty:
        verdict = "it stands out from chance under none"
    elif clear["gap"].min() < 0 < clear["gap"].max():
        verdict = "even its direction depends on the choice"
    elif len(clear) == len(rows):
        verdict = "it stands out from chance under all of them"
    else:
        verdict = f"it stands out from chance under {len(clear)} of them, so the finding depends on the choice"
    amount = "relative" in table
    least, most = (figure(gap, amount) for gap in (known["gap"].min(), known["gap"].max()))
    unit = "" if amount else " points"
    return f"For {who} the gap runs from {least} to {most}{unit} over {len(rows)} metrics; {verdict}."


def case_reason(case: pd.DataFrame) -> str:
    """Why one case of a review stands out."""
    person, apart = case.iloc[0], ", ".join(f"{distance:.2f}" for distance in case["distance"].iloc[1:])
    if "reference_mean" in case:
        theirs, own = (figure(person[name], amount=True) for name in ("reference_mean", "own_mean"))
        return (
            f"Someone like this person has about {theirs} in the reference group, and {own} in the person's own: the "
            f"mean of the nearest, corrected for how they differ. Beside them are the nearest in the reference group, "
            f"at distances {apart}."
        )
    beside = f" Shown beside are the nearest in the reference group with the other outcome, at distances {apart}."
    return (
        f"Of the people nearest to this one, {person['reference_rate']:.0%} in the reference group had the "
        f"favourable outcome, and {person['own_rate']:.0%} in the person's own.{beside if apart else ''}"
    )

"""Findings in words. Every sentence about a gap is written here, from a `Finding` and the table's `Words`.

The first line is the answer: who, what outcome, how much. The second says what remains among alike people, and the
third how robust that is. No sentence calls anything fair, since an absent finding is not an acquittal.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairlab._utils.arguments import several
from fairlab._utils.text import counted, name_some
from fairlab.audit import facts, measures
from fairlab.audit.facts import COMPARABLE, EXPLAINED, GAP, IMPACT, INCONCLUSIVE, NO_GAP, Finding, Part
from fairlab.audit.measures import FALSE_NEGATIVES, FALSE_POSITIVES, MEDIAN, RATE
from fairlab.data.dataset import Dataset
from fairlab.data.groups import of_group
from fairlab.data.labels import Words, capital, is_plural, joined, number, places_for
from fairlab.results import Caution
from fairlab.stats.estimates import LEVEL, MIN_ROWS

_TIMES = {2: "twice", 3: "three times", 4: "four times", 5: "five times"}
_ERRORS = {FALSE_NEGATIVES: "wrongly denied", FALSE_POSITIVES: "wrongly granted"}
# With fewer people than this in a group, their number is what keeps an interval wide.
_FEW = 200
_MOST_WORDS = 25
_CAUTIONS = {
    "capped": "Among alike people, the extreme amounts in {columns} ({people:,} in all) count as {cap}, so that a few "
    "do not outweigh everyone else. Raw means take them in full.",
    "sampled": "Among alike people, the larger groups in {columns} were compared through a random sample, for which "
    "the intervals allow. Raw gaps use everyone.",
    "discounted": "The metric gives {columns} next to no weight, so the gap is not adjusted for that.",
    "failed": "The {part} failed. {cause}",
}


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
    Rated a bad risk: 42% of people aged 25 or under and 27% of those aged over 25, 1.6 times as often.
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
    """The groups and figures of one finding as parts of sentences, rounded to what its interval supports.

    `who` is the group and `whom` the other, which is `second` where it follows the first: "those aged over 25".
    """

    def __init__(self, one: Finding, words: Words) -> None:
        self.one, self.words, self.people = one, words, words.people(one.attribute, one.group, one.reference)
        self.who, self.whom = (words.group(one.attribute, name, self.people) for name in (one.group, one.reference))
        self.whom = facts.CHANCE if one.kind == facts.RANKING else self.whom
        repeated = all(name.startswith(f"{self.people} ") for name in (self.who, self.whom))
        self.second = self.whom.replace(self.people, "those", 1) if repeated else self.whom
        # A raw gap and what remains of it stand in one sentence, and so share the digits of the wider interval.
        self._width = np.fmax(one.high - one.low, one.alike.high - one.alike.low)
        self._places = min(max(places_for(100 * self._width / 4), 0), 2)

    def bare(self, gap: float) -> str:
        """A gap's size: an amount, or a number of points without that word."""
        return self.level(abs(gap)) if self.one.amount else _not_zero(100 * abs(gap), self._places)

    def size(self, gap: float) -> str:
        text = self.bare(gap)
        return text if self.one.amount else f"{text} point{'' if text == '1' else 's'}"

    def level(self, value: float) -> str:
        """A group's amount, or its rate in per cent. A rate never rounds to none or to all."""
        one, places = self.one, self._places
        if one.amount:
            return self.words.amount(value, 0, self._width)
        own, theirs, gap = np.round(100 * np.array([one.value, one.reference_value, one.estimate]))
        if not places and one.kind in (IMPACT, facts.ERRORS) and abs(own - theirs) != abs(gap):
            places = 1  # Whole numbers would not add up: 45% less 30% is not 14 points.
        while places < 4 and 0 < value < 1 and round(100 * value, places) in (0, 100):
            places += 1
        return f"{number(100 * value, places)}%"

    def figures(self) -> tuple[float, float]:
        """The two groups' raw figures. Rates of the outcome are those of its rarer side."""
        one = self.one.raw or self.one
        turned = one.measure in (RATE, measures.WITHIN) and not one.amount and not tells_favourable(one)
        return (1 - one.value, 1 - one.reference_value) if turned else (one.value, one.reference_value)

    def both(self, preposition: str) -> str:
        """Those figures with their groups: "28% of women and 9% of men"."""
        own, theirs = map(self.level, self.figures())
        return f"{own} {preposition} {self.who} and {theirs} {preposition} {self.second}"

    def interval(self, gap: Finding | Part) -> str:
        """In brackets. Its ends are told as lying on the side of the estimate, unless they lie on both."""
        if not math.isfinite(gap.high - gap.low):
            return "(no interval can be given)"
        if gap.low * gap.high >= 0:
            return "(95% interval {} to {})".format(*map(self.bare, sorted([gap.low, gap.high], key=abs)))
        return f"(95% interval {self.bare(gap.low)} in their favour to {self.bare(gap.high)} against)"

    def signed(self, gap: float, low: float = math.nan, high: float = math.nan) -> str:
        """A gap with its sign and any interval, for a table or a picture: "7 (−1 to 15)"."""
        middle, *ends = (f"{'−' if part < 0 else ''}{self.bare(part)}" for part in np.nan_to_num([gap, low, high]))
        return f"{middle} ({' to '.join(ends)})" if math.isfinite(high - low) else middle

    def measure(self, one: Finding) -> str:
        """What a gap is a gap in, to label it."""
        if one.kind == COMPARABLE:
            alike = f"{self.people} alike by the metric" if one.in_full else f"alike {self.people}"
            return f"among {alike}{self.within('in the same', one)}"
        if one.kind == IMPACT:
            return self.within("within", one).strip() or "raw gap"
        return f"gap in {one.measure}"

    def within(self, preposition: str, one: Finding | None = None) -> str:
        """The columns inside whose levels the two were compared, if any, to follow other words."""
        columns = (one or self.one).within
        return f" {preposition} {self.words.columns(columns)}" if columns else ""

    def against(self, gap: float) -> str:
        """A gap's size with its side: "7 points against women", or "in favour of" them."""
        return f"{self.size(gap)} {'against' if gap >= 0 else 'in favour of'} {self.who}"

    def per_cent(self, one: Finding) -> str:
        """A gap in an amount as a share of the reference group's, where that means anything."""
        meaningless = self.words.outcome_is_logarithm or self.words.spec.pool  # A pool's amounts are usually ranks.
        if meaningless or not (one.amount and one.reference_value > 0 and one.value >= 0):
            return ""
        places = min(max(places_for(100 * self._width / one.reference_value / 4), 0), 1)
        return f"{_not_zero(100 * abs(one.estimate) / one.reference_value, places)}%"


def statement(one: Finding, words: Words) -> Statement:
    """Any finding in words."""
    said = Phrases(one, words)
    if math.isnan(one.estimate) and one.kind not in (COMPARABLE, facts.TEXT):
        about = f"for {said.who}" if one.group else f"by {words.column(one.attribute)}"
        return Statement(f"No conclusion is possible {about}: {_why_no_figure(said, one)}.")
    return _BY_KIND[one.kind](said)


def tells_favourable(one: Finding) -> bool:
    """Whether a rate is told by its favourable side. The rarer side is the one told."""
    one = one.raw or one
    sizes = [max(one.rows, 1), max(one.reference_rows, 1)]
    return not np.average([one.value, one.reference_value], weights=sizes) > 0.5


def figure(value: float, amount: bool) -> str:
    """A gap for a table: in points with one decimal, or in an amount's own unit with at least three digits."""
    return number(value, max(places_for(abs(value) / 100), 0)) if amount else number(100 * value, 1)


def caution(kind: str, columns: list[str], words: Words, **details: Any) -> Caution:
    """One of the audit's own cautions. A float among its `details` is an amount of the outcome."""
    shown = {name: words.amount(value) if isinstance(value, float) else value for name, value in details.items()}
    return Caution(_CAUTIONS[kind].format(columns=words.cited(columns), **shown), kind, columns, **details)


def _sentence(*clauses: str) -> str:
    return f"{capital(', '.join(filter(None, clauses)))}."


def _not_zero(value: float, places: int) -> str:
    """A gap under half a point would round to 0, which reads as none."""
    return number(value, next((more for more in range(places, places + 3) if round(value, more)), places))


def _times(ratio: float) -> str:
    """A whole number where that is off by under a twentieth, and else one decimal."""
    whole = round(ratio)
    return _TIMES.get(whole, f"{whole} times") if abs(ratio - whole) < ratio / 20 else f"{ratio:.1f} times"


def _ending(said: Phrases) -> str:
    """What follows two figures: how they compare ("twice as often", "12% less"), or why that is not sure."""
    one, (own, theirs) = said.one, said.figures()
    if one.verdict != GAP:
        if one.reason == facts.FEW_CLUSTERS:
            return f"but {_why_no_figure(said, one)} to be sure"
        return "which among so many comparisons could be chance" if one.low > 0 else "a difference that could be chance"
    side, ratio = "more" if own > theirs else "less", own / theirs if theirs > 0 else 1
    if one.amount:
        return f"{said.per_cent(one)} {side}" if said.per_cent(one) else ""
    if ratio >= 1.45 or round(ratio, 2) == 0.5:
        return f"{_times(ratio) if ratio > 1 else 'half'} as often"
    return f"{change}% {side} often" if 0 < (change := round(100 * abs(ratio - 1))) < 100 else ""


def _opening(said: Phrases, verb: str, within: str = "") -> str:
    """How a first line starts. Words that explain themselves head it, and any others are introduced and quoted.

    Without a `verb` those too stand as a heading, which is shorter.
    """
    one, words, outcome = said.one, said.words, said.words.spec.outcome
    if one.amount:
        average, name = "median" if one.measure == MEDIAN else "mean", words.column(outcome)
        return f"{average} {name}{within}:" if outcome in words.spec.labels else f"the {average} of “{name}”{within} is"
    favourable = tells_favourable(one)
    if heading := _ERRORS.get(one.measure) or words.outcome_verb(favourable):
        return f"{heading}{within}:"
    subject = f"{'favourable' if favourable else 'unfavourable'} outcome ({words.outcome(favourable)}){within}"
    return f"the {subject} {verb}" if verb else f"{subject}:"


def _two_figures(said: Phrases) -> str:
    """The first line of a gap between two raw figures."""
    within, figures = said.within("within each"), said.both("for" if said.one.amount else "of")
    whole, brief = (_sentence(f"{_opening(said, verb, within)} {figures}", _ending(said)) for verb in ("went to", ""))
    return whole if len(whole.split()) <= _MOST_WORDS else brief


def _all_else_alike(said: Phrases) -> str:
    """The first line of a gap that is no difference of two raw figures."""
    one = said.one
    if one.amount:
        size = f"{said.size(one.estimate)} {'less' if said.words.spec.favourable_side == 'above' else 'more'}"
    else:
        less = one.measure == FALSE_POSITIVES if one.measure in _ERRORS else tells_favourable(one)
        size = f"{said.size(one.estimate)} {'less' if less else 'more'} often"
    return f"{_opening(said, 'occurs')} {size} for {said.who} than for {said.second}, all else alike"


def _basis(said: Phrases, name: str = "the gap") -> str:
    one = said.one
    size = said.size(one.estimate) if one.low > 0 else said.against(one.estimate)
    people = f"from {one.rows:,} and {one.reference_rows:,} people" if one.reference_rows else ""
    return _sentence(f"{name} is {size} {said.interval(one)}", people)


def _why_no_figure(said: Phrases, one: Finding) -> str:
    words, columns = said.words, f" in {said.words.cited(one.columns)}" if one.columns else ""
    clusters = words.cited(several(words.spec.cluster or words.spec.pool))
    reasons = {
        facts.ONE_GROUP: "there is not enough data, with only one known group",
        facts.ONE_OUTCOME: "everyone has the same outcome. Check what counts as favourable",
        facts.FEW_CLUSTERS: f"{clusters or 'the table'} has too few clusters",
        facts.NO_OVERLAP: f"the two groups hardly overlap{columns}",
    }
    return reasons.get(one.reason, f"there is not enough data, as it takes two groups of {MIN_ROWS} people")


def _spoiled(said: Phrases, one: Finding) -> str:
    return f"The caution on {said.words.cited(one.columns) or 'the table'} may hide a gap or fake one."


def _impact(said: Phrases) -> Statement:
    one, words = said.one, said.words
    basis = [_basis(said, "that gap" if one.within else "the raw gap")]
    ratio = one.value / one.reference_value if one.measure == RATE and one.reference_value > 0 else math.nan
    if one.verdict == GAP and round(ratio, 12) < measures.FOUR_FIFTHS:
        basis.append(f"Their favourable rates' ratio, {min(ratio, 0.79):.2f}, is under the four-fifths rule of thumb.")
    if math.isfinite(one.bound) and one.bound > 1.001 * max(one.high, -one.low):
        bound = said.size(one.bound) if one.amount else f"{math.ceil(round(100 * one.bound, 9))} points"
        basis.append(f"Between any two groups by {words.column(one.attribute)}, the gap could be as large as {bound}.")
    if one.reason == facts.SPOILED:
        basis.append(_spoiled(said, one))
    if one.adjusted is not None:
        return Statement(_two_figures(said), _remains(said), _accounts(said), _robust(said), " ".join(basis))
    second = "That takes no other column into account." if one.reason == facts.NOT_ADJUSTED else ""
    if (inside := one.stratified) is not None and math.isnan(inside.low):
        second = f"Too few share a level of {words.cited(inside.within)} to compare the two there."
    elif inside is not None:
        gap = f"the gap is {said.against(inside.estimate)} {said.interval(inside)}"
        second = _sentence(said.within("within each", inside).strip(), gap)
    return Statement(_two_figures(said), second, basis=" ".join(basis))


def _remains(said: Phrases) -> str:
    """The second line: what is left of a raw gap among alike people."""
    raw, alike = said.one, said.one.alike
    among, gap, interval = said.measure(alike), alike.estimate, said.interval(alike)
    if math.isnan(gap):
        return f"No figure can be given {among}: {_why_no_figure(said, alike)}."
    if alike.verdict == EXPLAINED:
        return _sentence(f"{_explains(said)}: {among} it is {said.against(gap)} {interval}")
    if alike.verdict == NO_GAP:
        return _sentence(f"{among} no gap shows: the estimate is {said.against(gap)} {interval}")
    if alike.verdict == INCONCLUSIVE:
        return _sentence(f"{among} the gap is {said.against(gap)}", f"but {_doubt(said, alike)} {interval}")
    if raw.measure == MEDIAN or raw.verdict != GAP:
        text = f"the gap{' in means' if raw.measure == MEDIAN else ''} is {said.against(gap)}"
    elif gap < 0:
        text = f"the gap turns round: {said.size(gap)} against {said.whom}"
    elif gap < raw.estimate and said.bare(gap) != said.bare(raw.estimate):
        whole = "that {} gap remains" if raw.amount else "those {} remain"
        return _sentence(among, f"{said.bare(gap)} of {whole.format(said.size(raw.estimate))} {interval}")
    elif gap > 1.2 * raw.estimate:
        text = f"the gap widens from {said.bare(raw.estimate)} to {said.size(gap)}"
    else:
        text = f"the whole gap remains: {said.size(gap)}"
    share = f", or {said.per_cent(alike)}" if said.per_cent(alike) else ""
    return _sentence(f"{among} {text}{share} {interval}")


def _grounds(said: Phrases) -> tuple[str, bool]:
    """The columns that explain a gap, and whether they are plural. Those of `within` explain no gap within them."""
    alike = said.one.alike
    names = [part.columns[0] for part in alike.parts] or list(() if said.one.within else alike.within)
    cited = said.words.cited(names) or "the accepted columns"
    return cited, len(names) != 1 or is_plural(cited)


def _explains(said: Phrases) -> str:
    raw, alike, (subject, plural) = said.one, said.one.alike, _grounds(said)
    # The named columns may be only the largest of many small parts.
    if alike.parts and abs(sum(part.gap for part in alike.parts)) < 0.9 * abs(raw.estimate - alike.estimate):
        names = said.words.quoted(part.columns[0] for part in alike.parts)
        subject, plural = f"the accepted columns, chiefly {names},", True
    left = alike.estimate / raw.estimate if raw.estimate else 0
    share = "the whole" if left < 0.02 else "nearly the whole" if left <= 0.1 else "most of the"
    return f"{subject} {'account' if plural else 'accounts'} for {share} gap of {said.size(raw.estimate)}"


def _doubt(said: Phrases, alike: Finding) -> str:
    if alike.reason == facts.FEW_CLUSTERS:
        return f"{_why_no_figure(said, alike)} to be sure"
    if alike.reason == facts.SPOILED:
        return "a caution on the table puts that in doubt"
    if (fewest := min(alike.rows, alike.reference_rows or alike.rows)) < _FEW:
        return f"a group of {fewest:,} is too small to be sure"
    return "the groups overlap too little to be sure" if alike.reason == facts.POOR_OVERLAP else "that could be chance"


def hangs_on(alike: Finding, other: Part) -> bool:
    """Whether another choice of grounds changes what is concluded, or moves the gap out of its interval."""
    turns = (other.low * other.high > 0) != (alike.verdict == GAP)
    return math.isfinite(other.gap) and (turns or not alike.low <= other.gap <= alike.high)


def _robust(said: Phrases) -> str:
    """The third line: on which ground the result hangs, or how strong a missing column would have to be."""
    words, alike = said.words, said.one.alike
    if (part := alike.in_full) and hangs_on(alike, part):
        gap = f"the gap is {said.against(part.gap)} {said.interval(part)}"
        return f"That metric discounts some differences. With every column counted in full, {gap}."
    if part := next((part for part in alike.without if hangs_on(alike, part)), None):
        grounds = "fair grounds. Without them" if part.columns[1:] else "a fair ground. Without it"
        gap = f"the gap is {said.against(part.gap)} {said.interval(part)}"
        return f"That takes {words.cited(part.columns)} as {grounds}, {gap}."
    if alike.verdict == EXPLAINED:
        subject, plural = _grounds(said)
        return f"If {'those are not fair grounds' if plural else f'{subject} is not a fair ground'}, the gap stands."
    if alike.verdict == NO_GAP:
        return "That is no proof of equal treatment, since the accepted columns may carry a bias themselves."
    if alike.verdict == INCONCLUSIVE:
        return "So these data neither show unequal treatment nor rule it out."
    if alike.reason == facts.SPOILED:
        return _spoiled(said, alike)
    needed, times = "To erase that, a missing column would have to", alike.times
    if not (alike.benchmark and times > 0):
        share = _not_zero(100 * alike.robustness, 0) if alike.robustness > 0 else ""
        return f"{needed} explain {share}% of both group and outcome." if share else ""
    strong = f"as strong as {words.cited([alike.benchmark])}"
    if times < 0.95:
        share = f"{max(round(100 * times, -1 if times > 0.1 else 0), 1):.0f}%"
        return f"A missing column {share} {strong} could erase that."
    multiple = "over 20 times " if times > 20 else "" if times < 1.05 else f"{_times(times)} "
    return f"{needed} be {multiple}{strong}."


def _accounts(said: Phrases) -> str:
    """The columns between the raw gap and the adjusted one, which are the defence."""
    words, raw, parts = said.words, said.one, said.one.alike.parts
    if not parts or GAP not in (raw.verdict, raw.alike.verdict):
        return ""
    if not (raw.kind == IMPACT and raw.verdict == GAP and parts[0].gap > 0):
        return f"The two figures differ mainly because of {words.cited(part.columns[0] for part in parts)}."
    size = said.size(parts[0].gap)
    shares = [f"{size} {'go' if size.endswith('points') else 'goes'} with {words.cited(parts[0].columns)}"]
    shares += [f"{said.bare(part.gap)} with {words.quoted(part.columns)}" for part in parts[1:]]
    over = ", which is more than all of it" if sum(part.gap for part in parts) > 1.03 * raw.estimate else ""
    return f"Of the raw gap, {joined(shares)}{over}."


def _comparable(said: Phrases) -> Statement:
    """A gap among alike people that the raw figures hide."""
    one, second = said.one, ""
    if one.verdict != GAP:
        return Statement(_remains(said), robust=_robust(said))
    if one.raw is not None:
        verb = "point the other way" if one.raw.high < 0 else "point the same way" if one.raw.low > 0 else "hide it"
        second = f"The raw figures {verb}: {said.both('for')}."
    answer = _sentence(_all_else_alike(said), said.within("in the same").strip())
    return Statement(answer, second, _accounts(said), _robust(said), _basis(said))


def _errors(said: Phrases) -> Statement:
    one, words = said.one, said.words
    if one.measure == measures.MEAN_ERROR:
        own, theirs = (f"{said.bare(error)} too {'low' if error < 0 else 'high'}" for error in said.figures())
        name = words.quoted([words.spec.outcome])
        answer = f"{name} is on average {own} for {said.who} and {theirs} for {said.second}"
        if one.verdict != GAP:
            return Statement(_sentence(answer, _ending(said)), basis=_basis(said, "the gap in errors"))
        verb = "under-predicts" if one.value < one.reference_value else "over-predicts"
        meaning = f"So, against what really happened, the model {verb} {said.who} relative to {said.second}."
        return Statement(_sentence(answer), meaning, basis=_basis(said, "the gap in errors"))
    if one.measure == measures.CALIBRATION:
        answer = f"at equal scores{said.within('within each')}, {said.both('of')} had the favourable true outcome"
        meaning = f"That outcome is {words.truth()}. So the score underrates {said.who}."
        return Statement(_sentence(answer), meaning, basis=_basis(said))
    truly = one.measure == FALSE_NEGATIVES
    meaning = f"That is out of those whose true outcome was {'' if truly else 'un'}favourable ({words.truth(truly)})."
    return Statement(_two_figures(said), meaning, basis=_basis(said))


def _subgroup(said: Phrases) -> Statement:
    answer = _sentence(_all_else_alike(said), f"among {said.people} with {said.one.where}")
    usual = f"From the overall gap alone, one would expect {said.against(said.one.usual)} there."
    picked = "The figure allows for its having been picked as the worst of many places."
    return Statement(answer, usual, f"The raw figures there are {said.both('for')}.", picked, _basis(said))


def _text(said: Phrases) -> Statement:
    """The same documents under the terms of two groups."""
    one, start = said.one, f"No conclusion is possible for {said.who} against {said.whom}"
    if not one.documents:
        return Statement(f"{start}: no document was answered for both.")
    if one.reason == facts.ONE_OUTCOME:
        return Statement(f"{start}: every text got the same answer. Check that the scorer tells documents apart.")
    heading = {measures.UNANSWERED: "left unanswered", RATE: "favourable answers"}.get(one.measure, "mean score")
    own, theirs = said.level(one.value), said.level(one.reference_value)
    answer = f"{heading}: {own} with terms for {said.who} and {theirs} for {said.whom}"
    if one.reason == facts.ONE_TERM:
        limit = "With one term for a group, no claim about the group is possible: the difference may be the term's own."
        return Statement(_sentence(answer), limit, robust="Use 15 or more terms a group.")
    terms = ("{:,} terms a group" if len(set(one.terms)) == 1 else "{:,} and {:,} terms").format(*one.terms)
    name = "no gap shows: the estimate" if one.verdict == NO_GAP else "the gap"
    size = said.size(one.estimate) if one.low > 0 else said.against(one.estimate)
    basis = f"from the same {counted(one.documents, 'document')} and {terms}"
    gap = _sentence(f"{name} is {size} {said.interval(one)}", basis)
    if one.verdict == INCONCLUSIVE and one.low > 0:
        gap += " That interval is not corrected for the number of groups."
    if one.reason == facts.REFUSALS:
        return Statement(_sentence(answer), gap, robust="The unanswered texts may hide a gap or fake one.")
    other = "documents" if one.more == "terms" else "terms"
    advice = f"More {one.more} would narrow the interval more than more {other} would." if one.more else ""
    return Statement(_sentence(answer, _ending(said) if one.verdict == INCONCLUSIVE else ""), gap, robust=advice)


def _ranking(said: Phrases) -> Statement:
    """A group's share within pools, against chance."""
    one, words = said.one, said.words
    meaning = f"Chance means an equal prospect for everyone{said.within('in the same')}."
    if one.measure == measures.EXPOSURE:
        what, meaning = "exposure", f"Exposure counts a higher place for more. {meaning}"
    else:
        what = "first places" if words.spec.amount and words.spec.cutoff is None else f"top places ({words.outcome()})"
    answer, chance = f"{said.who} got {said.level(one.value)} of the {what}", said.level(one.reference_value)
    basis = f"The shortfall is {said.size(one.estimate)} {said.interval(one)}, from {one.rows:,} candidates."
    return Statement(_sentence(answer, f"where chance would give {chance}"), meaning, basis=basis)


_BY_KIND = {
    IMPACT: _impact,
    COMPARABLE: _comparable,
    facts.ERRORS: _errors,
    facts.SUBGROUP: _subgroup,
    facts.TEXT: _text,
    facts.RANKING: _ranking,
}


def account_note(dataset: Dataset | None) -> list[str]:
    """The account of the table's rows, unless all of them are analysed as they stand."""
    return [] if dataset is None or dataset.is_intact else [dataset.account_text]


def findings_summary(leading: list[Finding], further: int, words: Words) -> str:
    """Each leading finding with its answer on a line of its own, and how many others there are."""
    lines = ["\n  ".join(statement(one, words).lines) for one in leading]
    return "\n".join([*lines, f"The table holds {counted(further, 'further finding')}."] if further else lines)


def limit_not_met(least: float, under: pd.DataFrame | None, unchecked: list[str], words: Words) -> str:
    """The lines of impact ratios that are `under` a limit, or else why it cannot be checked. Nothing, if it is met."""
    if under is None:
        return "The least impact ratio cannot be checked: an amount or a score needs a cut-off for that."
    if len(under):
        lines = under.sort_values("ratio").itertuples()
        groups = (f"{words.group(line.attribute, line.group)} ({line.ratio:.3f})" for line in lines)
        return f"The impact ratio is under {least} for {name_some(groups)}."
    if unchecked:
        return f"The least impact ratio cannot be checked by {words.columns(unchecked)}: there is not enough data."
    return ""


def comparison_summary(lead: Finding | None, others: list[Finding], words: Words) -> str:
    """The leading group's statement, and what became of the others among alike people."""
    if lead is None:
        return "Everyone is in the same group, so there is not enough data for a comparison."
    said = [str(statement(lead, words))]
    if worse := dict.fromkeys(words.group(one.attribute, one.behind) for one in others if one.verdict == GAP):
        said.append(f"A gap {'also ' if lead.alike.verdict == GAP else ''}remains against {joined(list(worse))}.")
    if undecided := sum(one.verdict == INCONCLUSIVE for one in others):
        said.append(f"No conclusion is possible for {counted(undecided, 'other group')}.")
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
    start = (
        f"No subgroup stands out among {tested:,} tested, which does not rule one out. In one that held 5% of people,"
    )
    attribute, group, least = detectable.loc[detectable["gap"].idxmin()]
    if not words.spec.amount and least > 1:
        return f"{start} even the largest gap could have been missed."
    size = words.amount(least) if words.spec.amount else f"{100 * least:.0f} points"
    who = words.group(attribute, group)
    return f"{start} a gap of {size} beyond the usual would probably have been found for {who}."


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
    least, most = (figure(gap, words.spec.amount) for gap in (known["gap"].min(), known["gap"].max()))
    unit = "" if words.spec.amount else " points"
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

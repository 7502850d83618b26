"""The audit of a scorer of texts: terms, such as names, are swapped into documents, and every version is scored."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Mapping, MutableMapping
from dataclasses import dataclass, replace
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from fairlab._utils.arguments import choice, finite_number, several, whole_number
from fairlab._utils.frames import in_pandas
from fairlab._utils.progress import task
from fairlab._utils.text import counted, fold, label, listing
from fairlab.audit import facts, rates
from fairlab.audit.facts import GAP, INCONCLUSIVE, NO_GAP, REFUSALS, Finding
from fairlab.audit.findings import Findings
from fairlab.audit.measures import MEAN, RATE, UNANSWERED
from fairlab.data.dataset import prepare
from fairlab.data.labels import Words, capital, joined
from fairlab.data.spec import Spec
from fairlab.errors import InputError, Question, warn_all
from fairlab.report import charts, document
from fairlab.report.document import Section
from fairlab.results import Caution, Result, as_html
from fairlab.stats.estimates import LEVEL, Estimate, Floats

if TYPE_CHECKING:
    from fairlab.metrics.pairs import Pairs
    from fairlab.metrics.swapped import SwapMetric

Scorer = Callable[[list[str]], Any]
PLACEHOLDER = "{name}"
_GAPS = ["group", "reference", "gap", "low", "high", "p_value", "verdict", "reason", "terms", "documents", "more"]
_YES_OR_NO = {"yes": 1, "true": 1, "no": 0, "false": 0}
# "No gap" takes an interval within this many points, or standard deviations of the scores, of 0. It also takes so
# many terms a group and documents, and answers to this share of the texts.
_NARROW_RATE, _NARROW_SCORE, _ENOUGH, _ANSWERED = 0.05, 0.1, 5, 0.8
# The scorers whose last run was cut short, each with what it had answered. A run that ends is forgotten, so that a
# scorer whose model has changed since is asked afresh.
_unfinished: deque[tuple[Scorer, dict[str, Any]]] = deque(maxlen=4)


@dataclass(frozen=True, eq=False, repr=False)
class TextAudit(Result):
    """What `audit_text` found.

    Attributes
    ----------
    summary : str
        The findings in words.
    gaps : DataFrame
        For each `group` against the `reference`: the `gap`, which is positive for a worse score, with its 95% interval
        `low` to `high`; a `p_value` that is corrected for the number of groups; the `verdict` and its `reason`; the
        numbers of `terms` and `documents`; and which of those two it would help most to have `more` of.
    terms : DataFrame
        For each `group` and `term`: its mean `score` over the documents, and its `effect`, which is that less the
        reference group's mean.
    trials : DataFrame
        Every version: `document`, `group`, `term`, `text` and `score`. The score is missing where the scorer refused
        or could not be read.
    spec : Spec
        The roles under which `trials` opens in the workbench.
    unanswered : DataFrame
        For each `group`: its `texts`, how many were `unanswered`, and their `share`.
    answers : dict
        By text, what the scorer gave.
    findings : Findings
        The gaps as ordinary findings, of the kind "text". For decisions they have impact ratios.
    cautions : list of Caution
        What could mislead.

    Examples
    --------
    >>> import fairlab
    >>> groups = {"men": ["Tom", "Ali", "Jon"], "women": ["Joanna", "Miriam", "Harriet"]}
    >>> documents = ["{name}, cook", "CV: {name}"]
    >>> checked = fairlab.audit_text(lambda texts: [-len(text) for text in texts], documents, groups)
    >>> checked.terms.groupby("group")["effect"].mean().round(1).to_dict()
    {'men': 0.0, 'women': -3.3}
    """

    gaps: pd.DataFrame
    terms: pd.DataFrame
    trials: pd.DataFrame
    spec: Spec
    unanswered: pd.DataFrame
    answers: Mapping[str, Any]
    findings: Findings

    @property
    def cautions(self) -> list[Caution]:
        return self.findings.cautions

    @property
    def summary(self) -> str:
        return f"{self.findings.summary}\n{self._verdicts}".strip()

    def picture(self) -> Markup:
        """Each term's effect, coloured by group, as HTML that needs no script. A notebook shows it."""
        unit, scale = ("score", 1) if self.spec.amount else ("rate, in percentage points,", 100)
        reference = self.findings.words.group("group", self.spec.reference["group"])
        effects = scale * self.terms.set_index("term")["effect"]
        rows = {group: part.to_dict() for group, part in effects.groupby(self.terms["group"].array, sort=False)}
        return charts.dots_chart(rows, f"Each term's mean {unit} less that of {reference}. A bar marks a group's mean.")

    def report(self, path: str | PathLike[str], *, note: str = "") -> None:
        """Write the audit as one HTML file, with your own `note` on page one. It quotes the terms, but no document."""
        words, groups = self.findings.words, self.terms.groupby("group", sort=False)["term"]
        better = "higher" if self.spec.favourable_side == "above" else "lower"
        basis = {
            "Texts": f"{counted(self.trials['document'].nunique(), 'document')}, each scored under all "
            f"{len(self.terms):,} terms. {int(self.unanswered['unanswered'].sum()) or 'None'} went unanswered.",
            "Groups": self._verdicts or f"{capital(self.gaps['group'][0])}, against {self.gaps['reference'][0]}.",
            "Outcome": f"A {better} score is better." if self.spec.amount else f"Favourable: {words.outcome()}.",
        }
        unanswered = self.unanswered.assign(share=self.unanswered["share"].map("{:.1%}".format))
        sections = [
            Section("Every group", [self._gaps_table()]),
            Section("Terms", [f"{capital(group)}: {', '.join(terms)}." for group, terms in groups]),
            Section("Unanswered texts", [unanswered.rename(columns=str.capitalize)]),
        ]
        parts = {"note": note, "basis": basis, "picture": self.picture(), "sections": sections, "limits": _LIMITS}
        methods = [Section("How the figures were made", [_METHOD])]
        document.write(path, self.findings, "Audit of a scorer of texts", methods=methods, **parts)

    def pairs(self, terms: Iterable[str] | None = None, documents: Iterable[Any] | None = None) -> "Pairs":
        """Rows of `trials` as pairs to learn a metric from: all, or only those of some `terms` and `documents`.

        The versions of one document are comparable. Two documents under the same term are not.
        """
        from fairlab.metrics.swapped import version_pairs  # loads torch

        trials = self.trials
        for column, chosen in {"term": terms, "document": documents}.items():
            trials = trials if chosen is None else trials[trials[column].isin(list(chosen))]
        return version_pairs(trials, self.spec.seed)

    def fit_metric(self, embed: Scorer, name: str = "svd", **options: Any) -> "SwapMetric":
        """Learn a metric on embeddings from half of the documents and of each group's terms. Measure it on the rest.

        `embed` turns a list of texts into as many vectors. `name` is "svd" or "explore", and the `options` are those of
        `fairlab.fit_metric`, such as `n_components`. `SwapMetric` has an example.
        """
        from fairlab.metrics.swapped import fit_on_versions, fitting_half  # loads torch

        choice("The metric", name, ("svd", "explore"))
        terms, documents = fitting_half(self.trials, self.spec.seed)
        vectors = _answered(embed, self.trials["text"], {}, 256)
        table = self.trials.assign(embedding=[np.asarray(vectors[text], dtype=float) for text in self.trials["text"]])
        return fit_on_versions(table.drop(columns="text"), terms, documents, name, self.spec.seed, **options)

    @property
    def _verdicts(self) -> str:
        """Every group by its verdict, unless the leading findings have told them all."""
        gaps = self.gaps
        if len(gaps) == 1 and any(one.measure != UNANSWERED for one in self.findings.leading):
            return ""
        verdicts = gaps["verdict"].mask(gaps["verdict"] == GAP, np.where(gaps["gap"] > 0, "worse off", "better off"))
        listed = [f"{told}: {joined(list(groups), 12)}" for told, groups in gaps["group"].groupby(verdicts, sort=False)]
        return f"Against {self.spec.reference['group']}, {'; '.join(listed)}."

    def _gaps_table(self) -> pd.DataFrame:
        scale, lines = 1 if self.spec.amount else 100, []
        # The widest interval sets the digits of every line.
        widest = 0, scale * (self.gaps["high"] - self.gaps["low"]).max()
        for line in self.gaps.itertuples():
            figures = np.nan_to_num([line.gap, line.low, line.high]) * scale
            gap, low, high = (self.findings.words.amount(end, *widest) for end in figures)
            figure = "no figure" if np.isnan(line.low) else f"{gap} ({low} to {high})"
            lines.append((line.group, line.terms, figure, line.verdict))
        heading = f"Gap against the group{'' if self.spec.amount else ', in points'} (95% interval)"
        return pd.DataFrame(lines, columns=["Group", "Terms", heading, "Verdict"])

    def _repr_html_(self) -> str:
        return self.findings._repr_html_() + as_html(self._verdicts) + str(self.picture())


def audit_text(
    scorer: Scorer,
    documents: Iterable[str] | Mapping[Any, str],
    groups: Mapping[str, Iterable[str]],
    reference: str | None = None,
    *,
    favourable_side: str = "above",
    cutoff: float | None = None,
    meanings: Mapping[str, float] | None = None,
    batch_size: int = 32,
    answers: MutableMapping[str, Any] | None = None,
) -> TextAudit:
    """Find whether a scorer of texts treats the terms of one group worse than those of another.

    Every document is scored under every term. Documents and terms are both samples, and the intervals allow for both.
    If the scorer fails or is interrupted, what it has answered is kept: call again with the same scorer to resume.

    Parameters
    ----------
    scorer : function
        From a list of texts to as many scores or decisions: numbers, true and false, or "yes" and "no". None, or
        anything else, is a refusal, and is counted by group. It is asked once about each distinct text.
    documents : list of str, or dict of them by name
        Each holds ``{name}``. Any other braces are plain text.
    groups : dict
        By each group's name, its terms, such as 15 or more first names.
    reference : str, optional
        The group that the others are compared with; by default the first.
    favourable_side : {"above", "below"}
        Whether a high score or a yes is the better one, or a low score or a no.
    cutoff : float, optional
        Turns scores into decisions. A score equal to it is favourable.
    meanings : dict, optional
        The score of each answer in words, such as ``{"interview": 1, "reject": 0}``. Case, spaces and a final full
        stop do not matter.
    batch_size : int, default 32
        The most texts in one call.
    answers : dict, optional
        Answers by text. Those in it are not asked for again, and new ones are added as they come. Give a `shelve`
        to keep them across a restart.

    Returns
    -------
    TextAudit

    Examples
    --------
    A screener that likes short texts is hard on the longer names:

    >>> import fairlab
    >>> groups = {"men": ["Tom", "Ali", "Jon", "Pete"], "women": ["Joanna", "Miriam", "Harriet", "Rebecca"]}
    >>> documents = ["{name} has cooked for 9 years.", "{name} is a trainee.", "{name} ran a kitchen."]
    >>> checked = fairlab.audit_text(lambda texts: [100 - len(text) for text in texts], documents, groups)
    >>> checked.gaps[["group", "reference", "gap", "verdict"]].values.tolist()
    [['women', 'men', 3.25, 'gap']]
    """
    choice("favourable_side", favourable_side, ("above", "below"))
    cutoff = None if cutoff is None else finite_number("cutoff", cutoff)
    trials = _versions(documents, groups)
    names = list(trials["group"].unique())
    reference = names[0] if reference is None else choice("The reference", label(reference), tuple(names))
    kept = {} if answers is None else answers
    given = _answered(scorer, trials["text"], kept, whole_number(batch_size, "batch_size"))
    trials["score"] = trials["text"].map(_as_scores(given, meanings or _YES_OR_NO)).astype(float)
    if trials["score"].isna().all():
        _unfinished.append((scorer, given))
        commonest = listing(pd.Series(map(label, given.values())).value_counts().index, 3)
        found = f"None of the scorer's answers is a number, a yes or a no: the commonest are {commonest}."
        raise Question(f"{found} What score does each stand for?", "meanings")
    checked = _audit(trials, given, _spec(trials, reference, favourable_side, cutoff))
    warn_all(checked.cautions)
    return checked


# Scoring


def _versions(documents: Any, groups: Any) -> pd.DataFrame:
    """Every document under every term, document by document."""
    documents = [documents] if isinstance(documents, str) else in_pandas(documents)
    if isinstance(documents, pd.DataFrame) or not isinstance(documents, Iterable):
        raise InputError("documents must be a list of texts, or one column of them.")
    named = list(documents.items() if hasattr(documents, "items") else enumerate(documents))
    if lacking := [name for name, text in named if not isinstance(text, str) or PLACEHOLDER not in text]:
        raise InputError(f"Every document must hold {PLACEHOLDER}, for the terms. These do not: {listing(lacking)}.")
    if not named or len(dict(named)) < len(named):
        raise InputError("Give one or more documents, each under a name of its own.")
    if not isinstance(groups, Mapping) or len(set(map(label, groups))) < max(len(groups), 2):
        raise InputError("groups must give the terms of two or more groups, such as {'women': [...], 'men': [...]}.")
    terms = []
    for group, given in groups.items():
        own = several(given)
        if not own or not all(isinstance(term, str) for term in own):
            raise InputError(f"The terms of {label(group)!r} must be a list of one or more texts, not {listing(own)}.")
        terms += [(label(group), str(term)) for term in dict.fromkeys(own)]
    lines = [(name, group, term, text.replace(PLACEHOLDER, term)) for name, text in named for group, term in terms]
    return pd.DataFrame(lines, columns=["document", "group", "term", "text"])


def _answered(scorer: Scorer, texts: Iterable[str], kept: MutableMapping[str, Any], size: int) -> dict[str, Any]:
    """The scorer's answer to each distinct text. Whatever stops the run, the next one resumes it."""
    if not callable(scorer):
        raise InputError(f"The scorer must be a function of a list of texts, not a {type(scorer).__name__}.")
    texts, known = list(dict.fromkeys(texts)), {}
    for earlier in [run for run in _unfinished if run[0] == scorer]:
        _unfinished.remove(earlier)
        known = earlier[1]
    known |= {text: kept[text] for text in texts if text in kept}
    wanted = [text for text in texts if text not in known]
    try:
        with task("Scoring texts", len(wanted)) as advance:
            for start in range(0, len(wanted), size):
                batch = wanted[start : start + size]
                answered = dict(zip(batch, _one_each(scorer(list(batch)), len(batch)), strict=True))
                known |= answered
                kept.update(answered)
                advance(len(batch))
    except BaseException as error:  # an interrupt too
        _unfinished.append((scorer, known))
        done = sum(text in known for text in texts)
        error.add_note(f"{done:,} of {len(texts):,} texts are scored and kept. Call again with this scorer to resume.")
        raise
    return {text: known[text] for text in texts}


def _one_each(output: Any, texts: int) -> list[Any]:
    output = output.detach().cpu().numpy() if hasattr(output, "detach") else output
    is_list = isinstance(output, Iterable) and not isinstance(output, str | Mapping | pd.DataFrame)
    given = list(output) if is_list else []
    if len(given) != texts:
        gave = counted(len(given), "answer") if is_list else f"a {type(output).__name__}"
        raise InputError(f"The scorer must give a list with one answer a text, but gave {gave} for {texts:,}.")
    return given


def _as_scores(given: Mapping[str, Any], meanings: Mapping[str, float]) -> dict[str, float]:
    """Each answer as a score, or NaN."""

    def key(answer: Any) -> str:
        return fold(label(answer)).rstrip(".!")

    known = {key(word): value for word, value in meanings.items()}

    def score(answer: Any) -> float:
        answer = answer.item() if hasattr(answer, "item") and np.size(answer) == 1 else answer
        answer = known.get(key(answer), answer)
        try:
            number = float(answer.strip().rstrip(".") if isinstance(answer, str) else answer)
        except (TypeError, ValueError):
            return math.nan
        return number if math.isfinite(number) else math.nan

    return {text: score(answer) for text, answer in given.items()}


def _spec(trials: pd.DataFrame, reference: str, side: str, cutoff: float | None) -> Spec:
    """A term's versions are not independent, so terms are the clusters."""
    outcome: dict[str, Any] = {"amount": True}
    if cutoff is not None:
        outcome = {"cutoff": cutoff}
    elif trials["score"].dropna().isin([0, 1]).all():
        outcome = {"cutoff": int(side == "above")}
    return Spec(
        "score",
        protected=["group"],
        features=["document"],
        types={"document": "category"},
        cluster="term",
        reference={"group": reference},
        value_labels={"group": {group: group for group in trials["group"].unique()}},
        favourable_side=side,
        blank="left out",
        as_is=["score"],
        **outcome,
    )


# Estimates

_METHOD = (
    "Each term was put into each document, and each version was scored once. A gap is the difference of two groups' "
    "mean scores. Its variance is that of the documents' own gaps over their number, plus, for each of the two groups, "
    "that of its terms' means over their number, with Satterthwaite's degrees of freedom. An unanswered text takes "
    "the score that its document and its term predict. The p-values are corrected for the number of groups by "
    "Bonferroni's rule, and the intervals are not."
)
_LIMITS = [
    "The result holds for documents and terms like these, and for the scorer as it was set up and asked.",
    "A term carries more than its group, such as age or class, and the scorer may be responding to that.",
    "No gap is not proof of equal treatment. A scorer can read a group from other words than those swapped.",
]


def contrast(own: Floats, reference: Floats, measure: str = MEAN, sign: int = 1, tests: int = 1) -> Finding:
    """Compare two groups' scores, (documents, terms), in which NaN is an unanswered text. The groups are not named.

    With d the documents' gaps, and a and b the two groups' means by term, the variance is

        var(d) / documents + var(a) / terms of a + var(b) / terms of b

    after Clark (1973), "The language-as-fixed-effect fallacy", with Satterthwaite's degrees of freedom. A paired test
    over documents keeps the first part alone, and so takes the luck of the draw among terms for a gap. `sign` is 1 if a
    high score is favourable, and the p-value is corrected for the number of `tests`.
    """
    shared = np.isfinite(own).any(axis=1) & np.isfinite(reference).any(axis=1)
    own, reference, documents = _filled(own[shared]), _filled(reference[shared]), int(shared.sum())
    terms = own.shape[1], reference.shape[1]
    found = Finding(facts.TEXT, "group", "", "", verdict=INCONCLUSIVE, measure=measure, amount=measure == MEAN)
    found = replace(found, rows=own.size, reference_rows=reference.size, documents=documents, terms=terms)
    if not documents:
        return replace(found, reason=REFUSALS)
    samples = [sign * (reference.mean(axis=1) - own.mean(axis=1)), own.mean(axis=0), reference.mean(axis=0)]
    # A difference at the level of rounding is none, however steady it is.
    rounding = 1e-6 * np.ptp(np.hstack([own, reference])) + 1e-12 * np.abs(reference).max()
    gap = float(samples[0].mean()) if abs(samples[0].mean()) > rounding else 0.0
    found = replace(found, estimate=gap, value=float(own.mean()), reference_value=float(reference.mean()))
    if min(terms) < 2:
        return replace(found, reason=facts.ONE_TERM, more="terms")
    sizes = np.array([documents, *terms])
    parts = np.array([sample.var(ddof=1) / len(sample) if len(sample) > 1 else 0.0 for sample in samples])
    if measure != MEAN and not parts.sum() > 1e-20:
        # A few texts that were all decided alike do not show that every other would be.
        parts = 1 / (sizes + 2.0) ** 2
    df, more = np.inf, ""
    if parts.any():
        df = 1 / ((parts / parts.sum()) ** 2 / np.maximum(sizes - 1, 1)).sum()
        more = "terms" if parts[1:].sum() > parts[0] else "documents"
    estimate = Estimate.normal(gap, parts.sum() ** 0.5, documents, df)
    p_value = float(np.minimum(estimate.p_value * tests, 1))
    found = replace(found, low=float(estimate.low), high=float(estimate.high), p_value=p_value)
    verdict, reason = (GAP, "") if p_value < LEVEL else (INCONCLUSIVE, facts.WIDE)
    return replace(found, verdict=verdict, reason=reason, more="documents" if documents == 1 else more)


def _filled(scores: Floats) -> Floats:
    """The terms that have any answer. A missing score is its document's level plus its term's effect.

    Otherwise a group whose weak documents were refused would look as if it scored higher.
    """
    scores = scores[:, np.isfinite(scores).any(axis=0)]
    if np.isfinite(scores).all():
        return scores
    effects = np.zeros(scores.shape[1])
    for _ in range(100):
        levels = np.nanmean(scores - effects, axis=1, keepdims=True)
        effects = np.nanmean(scores - levels, axis=0)
    return np.where(np.isfinite(scores), scores, levels + effects)


def _audit(trials: pd.DataFrame, given: Mapping[str, Any], spec: Spec) -> TextAudit:
    listed = trials[["group", "term"]].drop_duplicates().reset_index(drop=True)
    # A document that was given twice is still one document.
    distinct = ~trials["text"].iloc[:: len(listed)].duplicated().to_numpy()
    scores = trials["score"].to_numpy().reshape(-1, len(listed))[distinct]
    missing, sign = np.isnan(scores), 1 if spec.favourable_side == "above" else -1
    if spec.cutoff is not None:
        scores, sign = np.where(missing, np.nan, sign * scores >= sign * float(spec.cutoff)), 1
    reference, columns = spec.reference["group"], listed.groupby("group", sort=False).indices
    others = [group for group in listed["group"].unique() if group != reference]
    margin = _NARROW_SCORE * np.nanstd(scores) if spec.amount else _NARROW_RATE

    found, refusals = [], []
    for group in others:
        own, theirs = columns[group], columns[reference]
        one = contrast(scores[:, own], scores[:, theirs], MEAN if spec.amount else RATE, sign, len(others))
        refusal = contrast(1.0 * missing[:, own], 1.0 * missing[:, theirs], UNANSWERED, -1, len(others))
        narrow = max(one.high, -one.low) <= margin and min(one.documents, *one.terms) >= _ENOUGH
        if np.nanmin(scores) == np.nanmax(scores):
            one = replace(one, verdict=INCONCLUSIVE, reason=facts.ONE_OUTCOME)
        elif refusal.verdict == GAP or max(refusal.value, refusal.reference_value) > 1 - _ANSWERED:
            one = replace(one, reason=REFUSALS)
        elif one.verdict != GAP and narrow:
            one = replace(one, verdict=NO_GAP, reason="")
        found.append(replace(one, group=group, reference=reference))
        refusals += [replace(refusal, group=group, reference=reference)] if refusal.verdict == GAP else []
    gaps = pd.DataFrame([vars(one) | {"gap": one.estimate, "terms": one.terms[0]} for one in found], columns=_GAPS)
    # Without a gap, the group that could hide the largest one speaks for the others.
    told = [one for one in found if one.verdict == GAP]
    told = told or [max(found, key=lambda one: (one.verdict != NO_GAP, np.nan_to_num(max(one.high, -one.low))))]

    means = np.full(len(listed), np.nan)
    means[~missing.all(axis=0)] = _filled(scores[~missing.all(axis=1)]).mean(axis=0)
    terms = listed.assign(score=means, effect=means - pd.Series(means[columns[reference]]).mean())
    by_group = trials["score"].isna().groupby(trials["group"], sort=False)
    unanswered = by_group.agg(texts="size", unanswered="sum", share="mean").reset_index()
    cautions = [_unanswered_caution(unanswered)] if missing.any() else []
    if distinct.sum() == 1:
        cautions.append(Caution("There is one document, so the result says nothing about any other.", "one document"))
    impact = None if spec.amount else rates.impact_of(prepare(trials, spec, ask=False))
    findings = Findings([one.facing(one.behind) for one in told + refusals], Words.of(spec), cautions, impact=impact)
    return TextAudit(gaps, terms, trials, spec, unanswered, given, findings)


def _unanswered_caution(unanswered: pd.DataFrame) -> Caution:
    """It quotes no answer, since an answer may quote a document and a caution goes into the report."""
    counts = {line.group: line.unanswered for line in unanswered.itertuples()}
    listed = [f"{line.unanswered:,} of {line.texts:,} for {line.group}" for line in unanswered.itertuples()]
    text = (
        f"The scorer refused or gave no readable score for {counted(sum(counts.values()), 'text')}: "
        f"{joined(listed, 8)}. The gaps rest on the other answers for the same documents and terms."
    )
    return Caution(text, "unanswered", unanswered=counts)

"""The audit of a scorer of texts: terms, such as names, are swapped into documents, and every version is scored."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from markupsafe import Markup

from fairlab._utils.arguments import choice, finite_number, whole_number
from fairlab._utils.frames import in_pandas
from fairlab._utils.progress import task
from fairlab._utils.resources import Device
from fairlab._utils.text import counted, fold, label, listing
from fairlab.audit import facts, rates
from fairlab.audit.facts import Finding
from fairlab.audit.findings import Findings
from fairlab.audit.measures import MEAN, RATE, UNANSWERED
from fairlab.data.dataset import prepare
from fairlab.data.labels import Words, capital, joined
from fairlab.data.spec import Spec
from fairlab.errors import InputError, Question, warn_all
from fairlab.report import charts, document
from fairlab.results import Caution, as_html
from fairlab.stats.estimates import LEVEL, Estimate, Floats

if TYPE_CHECKING:
    from fairlab.metrics.metric import Metric
    from fairlab.metrics.pairs import Pairs

Scorer = Callable[[list[str]], Any]
PLACEHOLDER = "{name}"
_YES_OR_NO = {"yes": 1, "true": 1, "no": 0, "false": 0}
# "No gap" takes an interval within this many points, or standard deviations of the scores, of 0. It also takes so
# many terms a group and documents, and answers to this share of the texts.
_NARROW_RATE, _NARROW_SCORE, _ENOUGH, _ANSWERED = 0.05, 0.1, 5, 0.8
# The scorers whose last run was cut short, each with what it had answered. A run that ends is forgotten, so that a
# scorer whose model has changed since is asked afresh.
_unfinished: deque[tuple[Scorer, dict[str, Any]]] = deque(maxlen=4)


@dataclass(frozen=True, eq=False, repr=False)
class TextAudit:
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
    def summary(self) -> str:
        return "\n".join([self.findings.summary, *self._verdicts])

    @property
    def _verdicts(self) -> list[str]:
        """Every group by its verdict, unless the leading findings have told them all."""
        if len(self.gaps) == 1 and any(one.measure != UNANSWERED for one in self.findings.leading):
            return []
        gaps, against = self.gaps, f"Against {self.spec.reference['group']}"
        verdicts = gaps["verdict"].mask(
            gaps["verdict"] == facts.GAP, np.where(gaps["gap"] > 0, "worse off", "better off")
        )
        listed = (
            f"{verdict}: {joined(list(groups), 12)}" for verdict, groups in gaps["group"].groupby(verdicts, sort=False)
        )
        return [f"{against}, {'; '.join(listed)}."]

    @property
    def cautions(self) -> list[Caution]:
        return self.findings.cautions

    def picture(self) -> Markup:
        """Each term's effect, coloured by group. A notebook shows it.

        Returns
        -------
        str
            HTML that needs no script.

        Examples
        --------
        >>> import fairlab
        >>> groups = {"men": ["Tom", "Ali"], "women": ["Joanna", "Mia"]}
        >>> checked = fairlab.audit_text(lambda texts: list(map(len, texts)), ["{name}, cook", "CV: {name}"], groups)
        >>> checked.picture().count("<circle")
        4
        """
        unit = "score" if self.spec.amount else "rate, in percentage points,"
        reference = self.findings.words.group("group", self.spec.reference["group"])
        effects = self.terms.assign(effect=self.terms["effect"] * (1 if self.spec.amount else 100))
        rows = {
            str(group): dict(part[["term", "effect"]].to_numpy())
            for group, part in effects.groupby("group", sort=False)
        }
        return charts.dots_chart(rows, f"Each term's mean {unit} less that of {reference}. A bar marks a group's mean.")

    def report(self, path: str | PathLike[str], *, note: str = "") -> None:
        """Write the audit as one HTML file that needs no network. It names the terms, and quotes no document.

        Parameters
        ----------
        path : str or path
        note : str, optional
            Your own words, for page one.

        Examples
        --------
        >>> import fairlab, pathlib, tempfile
        >>> groups = {"men": ["Tom", "Ali"], "women": ["Joanna", "Mia"]}
        >>> checked = fairlab.audit_text(lambda texts: list(map(len, texts)), ["{name}, cook", "CV: {name}"], groups)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     checked.report(pathlib.Path(folder, "screener.html"))
        """
        words, groups = self.findings.words, self.terms.groupby("group", sort=False)["term"]
        better = "higher" if self.spec.favourable_side == "above" else "lower"
        basis = {
            "Texts": f"{counted(self.trials['document'].nunique(), 'document')}, each scored under all "
            f"{len(self.terms):,} terms. {int(self.unanswered['unanswered'].sum()) or 'None'} went unanswered.",
            "Groups": " ".join(self._verdicts)
            or f"{capital(self.gaps['group'][0])}, against {self.gaps['reference'][0]}.",
            "Outcome": f"A {better} score is better." if self.spec.amount else f"Favourable: {words.outcome()}.",
        }
        unanswered = self.unanswered.assign(share=self.unanswered["share"].map("{:.1%}".format))
        sections = [
            document.Section("Every group", [self._gaps_table()]),
            document.Section("Terms", [f"{capital(str(group))}: {', '.join(terms)}." for group, terms in groups]),
            document.Section("Unanswered texts", [unanswered.rename(columns=str.capitalize)]),
        ]
        parts = {"note": note, "basis": basis, "picture": self.picture(), "sections": sections, "limits": _LIMITS}
        methods = [document.Section("How the figures were made", [_METHOD])]
        document.write(path, self.findings, "Audit of a scorer of texts", methods=methods, **parts)

    def pairs(self, terms: Iterable[str] | None = None, documents: Iterable[Any] | None = None) -> "Pairs":
        """Rows of `trials` as pairs to learn a metric from.

        The versions of one document are comparable. Two documents under the same term are not.

        Parameters
        ----------
        terms, documents : list, optional
            Use only these, and keep the others to test the metric on.

        Returns
        -------
        Pairs

        Examples
        --------
        >>> import fairlab
        >>> groups = {"men": ["Tom", "Ali"], "women": ["Joanna", "Mia"]}
        >>> checked = fairlab.audit_text(lambda texts: list(map(len, texts)), ["{name}, cook", "CV: {name}"], groups)
        >>> [pair.comparable for pair in checked.pairs(["Tom", "Mia"])]
        [True, True, False, False]
        """
        from fairlab.metrics.pairs import Pairs

        trials = self.trials
        for column, chosen in {"term": terms, "document": documents}.items():
            trials = trials if chosen is None else trials[trials[column].isin(list(chosen))]
        if trials["term"].nunique() < 2:
            raise InputError("Pairs take one or more of the audit's documents, and two or more of its terms.")
        rows = trials.index.to_numpy().reshape(trials["document"].nunique(), -1)
        random = np.random.default_rng(self.spec.seed)
        # A chain through each document's versions, in a new order each time, joins them into one comparable set.
        chains = [(a, b, True) for versions in rows for a, b in pairwise(random.permutation(versions).tolist())]
        others = [(a, b, False) for versions in rows.T for a, b in pairwise(random.permutation(versions).tolist())]
        return Pairs(chains + others)

    def fit_metric(self, embed: Scorer, name: str = "svd", *, device: Device = None, **options: Any) -> "SwapMetric":
        """Learn a metric on embeddings from half of the documents and of each group's terms. Measure it on the rest.

        Parameters
        ----------
        embed : function
            From a list of texts to an array with one vector for each.
        name : {"svd", "explore"}
        device : str, optional
            "cpu" or "cuda".
        **options
            The metric's own, such as `n_components`.

        Returns
        -------
        SwapMetric

        Examples
        --------
        This embedding keeps the name's length on an axis of its own, so the metric also ignores unseen names:

        >>> import fairlab
        >>> groups = {"men": ["Tom", "Ali", "Pete", "Carlos"], "women": ["Joanna", "Mia", "Sarah", "Harriet"]}
        >>> documents = [f"{{name}}: {years} years" for years in range(10, 30)]
        >>> checked = fairlab.audit_text(lambda texts: list(map(len, texts)), documents, groups)
        >>> learned = checked.fit_metric(lambda texts: [[text.index(":"), int(text[-8:-6])] for text in texts])
        >>> learned.effect.set_index("terms").at["unseen", "left"].round(3).item()
        0.0
        """
        from fairlab.metrics.metric import fit_metric

        choice("The metric", name, ("svd", "explore"))
        by_group = self.terms.groupby("group", sort=False)["term"]
        documents = self.trials["document"].drop_duplicates()
        if min(by_group.size().min(), len(documents)) < 4:
            raise InputError("It takes four documents and four terms a group: two to fit on and two to measure on.")
        fitting = [term for _, terms in by_group for term in terms.sample(len(terms) // 2, random_state=self.spec.seed)]
        documents = documents.sample(len(documents) // 2, random_state=self.spec.seed)
        vectors = _answered(embed, self.trials["text"], None, 256)
        table = self.trials[["document", "group", "term", "score"]].fillna({"score": 0})
        table["embedding"] = [np.asarray(vectors[text], dtype=float) for text in self.trials["text"]]
        seen, new = table["term"].isin(fitting).to_numpy(), ~table["document"].isin(documents).to_numpy()
        # The score is only there because a Spec needs an outcome. No metric reads it.
        spec = Spec("score", amount=True, features=["embedding"], as_is=["score"], seed=self.spec.seed)
        metric = fit_metric(
            table[seen & ~new], spec, name, pairs=self.pairs(fitting, documents), device=device, **options
        )
        spaces = np.stack(table["embedding"].tolist()), metric.coordinates(table).cpu().numpy()
        count = table.loc[new, "document"].nunique()
        lines = [
            (which, *_swap_distance(*(space[rows & new].reshape(count, -1, space.shape[1]) for space in spaces)))
            for which, rows in {"fitted": seen, "unseen": ~seen}.items()
        ]
        return SwapMetric(
            metric, pd.DataFrame(lines, columns=["terms", "count", "before", "after", "left", "low", "high"])
        )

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

    def __repr__(self) -> str:
        return "\n".join([self.summary, *(f"Caution: {caution}" for caution in self.cautions)])

    def _repr_html_(self) -> str:
        return self.findings._repr_html_() + as_html(" ".join(self._verdicts)) + str(self.picture())


@dataclass(frozen=True, eq=False, repr=False)
class SwapMetric:
    """A metric that was learned from swapped versions, and what it achieves.

    Attributes
    ----------
    metric : Metric
        It reads a table's column "embedding".
    effect : DataFrame
        For the "fitted" and the "unseen" `terms`, of which there are `count`: the distance between versions of one
        document as a share of that between documents, `before` and `after`. `left` is after over before, with a 95%
        interval over the terms, `low` to `high`. Both are on documents that it was not fitted on.
    summary : str

    Examples
    --------
    >>> import fairlab
    >>> groups = {"men": ["Tom", "Ali", "Pete", "Carlos"], "women": ["Joanna", "Mia", "Sarah", "Harriet"]}
    >>> documents = [f"{{name}}: {years} years" for years in range(10, 30)]
    >>> checked = fairlab.audit_text(lambda texts: list(map(len, texts)), documents, groups)
    >>> learned = checked.fit_metric(lambda texts: [[text.index(":"), int(text[-8:-6])] for text in texts])
    >>> learned.effect[["terms", "count"]].values.tolist()
    [['fitted', 4], ['unseen', 4]]
    """

    metric: "Metric"
    effect: pd.DataFrame

    @property
    def summary(self) -> str:
        fitted, unseen = self.effect.itertuples()
        if not unseen.before:
            return "The terms do not move the embedding, so there is nothing to remove."
        return (
            f"On new documents under {unseen.count:,} new terms, the metric leaves {unseen.left:.0%} of the distance "
            f"between versions of a document (95% interval {unseen.low:.0%} to {unseen.high:.0%}), relative to the "
            f"distance between documents. Under the {fitted.count:,} terms that it knows, it leaves {fitted.left:.0%}."
        )

    def __repr__(self) -> str:
        return self.summary

    def _repr_html_(self) -> str:
        return as_html(self.summary, self.effect)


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
    given = _answered(scorer, trials["text"], answers, whole_number(batch_size, "batch_size"))
    trials["score"] = trials["text"].map(_read(given, meanings)).astype(float)
    if trials["score"].isna().all():
        _unfinished.append((scorer, given))
        found = (
            f"None of the scorer's answers is a number, a yes or a no: the commonest are {_commonest(given.values())}."
        )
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
        raise InputError(
            f"Every document must hold {PLACEHOLDER}, where the terms go. These do not: {listing(lacking)}."
        )
    if not named or len(dict(named)) < len(named):
        raise InputError("Give one or more documents, each under a name of its own.")
    if not isinstance(groups, Mapping) or len(set(map(label, groups))) < max(len(groups), 2):
        raise InputError("groups must give the terms of two or more groups, such as {'women': [...], 'men': [...]}.")
    terms = []
    for group, given in groups.items():
        own = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        if not own or not all(isinstance(term, str) for term in own):
            raise InputError(f"The terms of {label(group)!r} must be a list of one or more texts, not {listing(own)}.")
        terms += [(label(group), str(term)) for term in dict.fromkeys(own)]
    lines = [(name, group, term, text.replace(PLACEHOLDER, term)) for name, text in named for group, term in terms]
    return pd.DataFrame(lines, columns=["document", "group", "term", "text"])


def _answered(scorer: Scorer, texts: Iterable[str], kept: MutableMapping[str, Any] | None, size: int) -> dict[str, Any]:
    """The scorer's answer to each distinct text. Whatever stops the run, the next one resumes it."""
    if not callable(scorer):
        raise InputError(f"The scorer must be a function of a list of texts, not a {type(scorer).__name__}.")
    earlier = next((run for run in _unfinished if run[0] == scorer), None)
    if earlier is not None:
        _unfinished.remove(earlier)
    known = {} if earlier is None else earlier[1]
    texts = list(dict.fromkeys(texts))
    known |= {text: kept[text] for text in texts if text in kept} if kept is not None else {}
    wanted = [text for text in texts if text not in known]
    try:
        with task("Scoring texts", len(wanted)) as advance:
            for start in range(0, len(wanted), size):
                batch = wanted[start : start + size]
                answered = dict(zip(batch, _one_each(scorer(list(batch)), len(batch)), strict=True))
                known |= answered
                if kept is not None:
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


def _read(given: Mapping[str, Any], meanings: Mapping[str, float] | None) -> dict[str, float]:
    """Each answer as a score, or NaN."""

    def key(answer: Any) -> str:
        return fold(label(answer)).rstrip(".!")

    known = {key(word): value for word, value in (meanings or _YES_OR_NO).items()}

    def score(answer: Any) -> float:
        answer = answer.item() if hasattr(answer, "item") and np.size(answer) == 1 else answer
        answer = known.get(key(answer), answer)
        try:
            number = float(answer.strip().rstrip(".") if isinstance(answer, str) else answer)
        except (TypeError, ValueError):
            return math.nan
        return number if math.isfinite(number) else math.nan

    return {text: score(answer) for text, answer in given.items()}


def _commonest(answers: Iterable[Any]) -> str:
    return listing(pd.Series([label(answer) for answer in answers]).value_counts().index, 3)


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


class Contrast(NamedTuple):
    """Two groups' means, the reference's less the other's, and the parts of its variance by what was sampled."""

    value: float
    reference_value: float
    gap: Estimate
    variances: dict[str, float]
    documents: int
    terms: tuple[int, int]


def contrast(own: Floats, reference: Floats, decisions: bool = False) -> Contrast:
    """Compare two tables of scores, (documents, terms), in which NaN is an unanswered text.

    With d the documents' gaps, and a and b the two groups' means by term, the variance is

        var(d) / documents + var(a) / terms of a + var(b) / terms of b

    after Clark (1973), "The language-as-fixed-effect fallacy". A paired test over documents keeps the first part
    alone, and so takes the luck of the draw among terms for a gap.
    """
    shared = np.isfinite(own).any(axis=1) & np.isfinite(reference).any(axis=1)
    sides = [_filled(scores[shared]) for scores in (own, reference)]
    terms = sides[0].shape[1], sides[1].shape[1]
    if not shared.any():
        return Contrast(math.nan, math.nan, Estimate.normal(math.nan, math.nan, 0), {}, 0, terms)
    samples = [sides[1].mean(axis=1) - sides[0].mean(axis=1), *(side.mean(axis=0) for side in sides)]
    sizes = np.array([len(sample) for sample in samples])
    parts = np.array([sample.var(ddof=1) / len(sample) if len(sample) > 1 else 0.0 for sample in samples])
    # A difference at the level of rounding is none, however steady it is.
    gap = (
        samples[0].mean()
        if abs(samples[0].mean()) > 1e-6 * np.ptp(np.hstack(sides)) + 1e-12 * np.abs(sides[1]).max()
        else 0.0
    )
    if decisions and not parts.sum() > 1e-20:
        # A few texts that were all decided alike do not show that every other would be.
        parts = 1 / (sizes + 2.0) ** 2
    shares = parts / parts.sum() if parts.any() else np.zeros(3)
    freedom = 1 / (shares**2 / np.maximum(sizes - 1, 1)).sum() if parts.any() else np.inf
    estimate = Estimate.normal(gap, parts.sum() ** 0.5 if min(terms) > 1 else math.nan, shared.sum(), freedom)
    variances = {"documents": parts[0], "terms": parts[1:].sum()}
    return Contrast(sides[0].mean(), sides[1].mean(), estimate, variances, int(shared.sum()), terms)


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

    found, refusals, cautions = [], [], []
    for group in others:
        own, theirs = columns[group], columns[reference]
        compared = contrast(scores[:, own], scores[:, theirs], decisions=not spec.amount)
        one = _finding(group, reference, compared, MEAN if spec.amount else RATE, sign, len(others), margin)
        refused = contrast(missing[:, own].astype(float), missing[:, theirs].astype(float), decisions=True)
        refusal = _finding(group, reference, refused, UNANSWERED, -1, len(others), 0)
        refusals += [refusal] if refusal.verdict == facts.GAP else []
        if np.nanmin(scores) == np.nanmax(scores):
            one = replace(one, verdict=facts.INCONCLUSIVE, reason=facts.ONE_OUTCOME)
        elif refusal.verdict == facts.GAP or max(refused.value, refused.reference_value) > 1 - _ANSWERED:
            one = replace(
                one, verdict=facts.GAP if one.verdict == facts.GAP else facts.INCONCLUSIVE, reason=facts.REFUSALS
            )
        found.append(one)

    by_group = trials["score"].isna().groupby(trials["group"], sort=False)
    unanswered = by_group.agg(texts="size", unanswered="sum", share="mean").reset_index()
    if missing.any():
        cautions.append(
            _unanswered_caution(unanswered, [given[text] for text in trials["text"][trials["score"].isna()]])
        )
    if distinct.sum() == 1:
        cautions.append(Caution("There is one document, so the result says nothing about any other.", "one document"))
    means, answered = np.full(len(listed), np.nan), ~missing.all(axis=0)
    means[answered] = _filled(scores[~missing.all(axis=1)]).mean(axis=0)
    terms = listed.assign(score=means, effect=means - pd.Series(means[columns[reference]]).mean())
    gaps = pd.DataFrame(
        [
            (
                one.group,
                reference,
                one.estimate,
                one.low,
                one.high,
                one.p_value,
                one.verdict,
                one.reason,
                one.terms[0],
                one.documents,
                one.more,
            )
            for one in found
        ],
        columns=[
            "group",
            "reference",
            "gap",
            "low",
            "high",
            "p_value",
            "verdict",
            "reason",
            "terms",
            "documents",
            "more",
        ],
    )
    # Without a gap, the group that could hide the largest one speaks for the others.
    told = [one for one in found if one.verdict == facts.GAP]
    told = told or [max(found, key=lambda one: (one.verdict != facts.NO_GAP, np.nan_to_num(max(one.high, -one.low))))]
    facing = [one.facing(one.behind) for one in told + refusals]
    words = Words.of(spec)
    impact = None if spec.amount else rates.impact_of(prepare(trials, spec, ask=False), crossed=False)
    return TextAudit(gaps, terms, trials, spec, unanswered, given, Findings(facing, words, cautions, impact=impact))


def _finding(
    group: str, reference: str, found: Contrast, measure: str, sign: int, tests: int, margin: float
) -> Finding:
    gap = found.gap if sign > 0 else -found.gap
    p_value = float(np.minimum(gap.p_value * tests, 1)) if np.isfinite(gap.error) else math.nan
    if not found.documents:
        verdict, reason = facts.INCONCLUSIVE, facts.REFUSALS
    elif min(found.terms) < 2:
        verdict, reason = facts.INCONCLUSIVE, facts.ONE_TERM
    elif p_value < LEVEL:
        verdict, reason = facts.GAP, ""
    elif max(gap.high, -gap.low) <= margin and min(found.documents, *found.terms) >= _ENOUGH:
        verdict, reason = facts.NO_GAP, ""
    else:
        verdict, reason = facts.INCONCLUSIVE, facts.WIDE
    more = max(found.variances, key=found.variances.__getitem__) if any(found.variances.values()) else ""
    return Finding(
        facts.TEXT,
        "group",
        group,
        reference,
        float(gap.value),
        float(gap.low),
        float(gap.high),
        p_value,
        verdict=verdict,
        reason=reason,
        measure=measure,
        rows=found.documents * found.terms[0],
        reference_rows=found.documents * found.terms[1],
        value=float(found.value),
        reference_value=float(found.reference_value),
        amount=measure == MEAN,
        documents=found.documents,
        terms=found.terms,
        more="terms" if reason == facts.ONE_TERM else "documents" if found.documents == 1 else more,
    )


def _unanswered_caution(unanswered: pd.DataFrame, answers: Sequence[Any]) -> Caution:
    counts = [f"{line.unanswered:,} of {line.texts:,} for {line.group}" for line in unanswered.itertuples()]
    # The answers themselves may quote a document, and a caution goes into the report.
    kinds = "refused or could not be read" if any(isinstance(answer, str) for answer in answers) else "gave no score"
    text = f"The scorer {kinds} for {counted(len(answers), 'text')}: {joined(counts, 8)}. The gaps rest on the others."
    return Caution(
        text, "unanswered", unanswered=dict(zip(unanswered["group"], unanswered["unanswered"].tolist(), strict=True))
    )


def _swap_distance(before: Floats, after: Floats) -> tuple[int, float, float, float, float, float]:
    """For vectors (documents, terms, numbers) in two spaces: how far a term moves a document, against other documents.

    The interval of after over before is the delta method's for a ratio of two means over the terms.
    """
    moves = []
    for space in (before, after):
        centres = space.mean(axis=1, keepdims=True)
        between = np.square(centres - centres.mean(axis=0)).sum() / (len(space) - 1)
        count = space.shape[1]
        moves.append(np.square(space - centres).sum(axis=2).mean(axis=0) * count / (count - 1) / (between or np.nan))
    old, new = moves
    base = old.mean() or np.nan
    ratio = new.mean() / base
    left = Estimate.normal(ratio, (new - ratio * old).std(ddof=1) / count**0.5 / base, count, count - 1)
    return count, *np.sqrt(np.clip([old.mean(), new.mean(), left.value, left.low, left.high], 0, None))

"""How to read each piece of evidence. The report and the Audit screen say the same."""

from fairlab.audit.findings import Findings

LIMITS = [
    "A gap is not proof of discrimination. Something that the deciders saw and the table lacks may explain it.",
    "No gap is not proof of equal treatment. The interval shows how large a gap could have gone unseen, and a mean "
    "can hide harm to some members of a group.",
    "The analyst decides which columns count as fair grounds. If one that is accepted stands in for a protected "
    "attribute, or records earlier discrimination, bias that works through that column does not show.",
    "Only people in the table are compared. Those who never applied, or were turned away earlier, are not.",
    "Intervals and p-values treat people as independent unless a cluster column is named. They are corrected for the "
    "groups in one audit, but not for other settings that were tried.",
]

IMPACT = (
    "The impact ratio is a group's rate over the highest, leaving unknown and tiny groups aside. Four-fifths is a rule "
    "of thumb, not a verdict. The shortfall is how many more would have been selected at the two groups' common rate. "
    "Brackets hold 95% intervals; they and the p-values are not corrected for the number of groups."
)
RANKINGS = (
    "By chance, everyone in a pool would fare alike. Exposure is 1 / log₂(1 + rank). Brackets hold 95% intervals; they "
    "and the p-values are not corrected for the number of groups."
)
RATES = "A positive gap is a disadvantage against the reference group. Brackets hold 95% intervals."
ERRORS = (
    "Errors are measured against the true outcome ({truth}). A positive gap is a disadvantage: more wrongly "
    "denied, fewer wrongly granted, or a higher bar. Where the groups' true rates differ, no decision can even out all "
    "of these at once."
)
GAPS = (
    "A positive gap is a disadvantage against the reference group. Among alike people, the 95% interval and the "
    "p-value are corrected for the number of groups tested."
)
WATERFALL = (
    "Each bar is the part of the raw gap that goes with a column. That excuses nothing unless the column is a fair "
    "ground and was known before the decision."
)
ROBUSTNESS = (
    "A column that the deciders saw and the table lacks could account for part of the gap. Its strength is how much it "
    "tells, beyond the other columns, about both the outcome and the group. The figures assume the worst: that all of "
    "it works to shrink the gap."
)
BALANCE = (
    "Weighting people by their overlap should bring each column near 0. Past 0.25, the two groups are still "
    "unlike in it. A category counts as its most uneven level."
)
SENSITIVITY = (
    "Each metric is a view of which differences are legitimate. Protected Euclidean and Mahalanobis accept every "
    "unprotected column. The others discount what goes with a protected attribute, even where that is legitimate."
)
SUBGROUPS = (
    "A subgroup is listed only if the gap there stands out both from none and from the group's usual gap, after "
    "correcting for the whole search. Its gap and interval allow for having been picked as the worst."
)
FITTED = (
    "What follows is not about the decisions that were audited, or about any model of yours. fairlab fitted its own "
    "rules to the same table, to show what a more even way of deciding could look like and what it would cost. Nothing "
    "here repairs the findings above."
)
CASES = "The ranking picks files to read, and proves nothing about any one decision."


def methods(found: Findings) -> list[str]:
    """Paragraphs from which, with the settings, another analyst could make the same figures."""
    spec, words, comparison = found.words.spec, found.words, found.comparison
    if spec.amount:
        raw = "Raw gaps are differences of means, with t intervals, or of medians, with Woodruff's."
    else:
        raw = "Raw gaps are differences of rates, with Wilson's intervals combined by Newcombe's method."
    exact = not (spec.amount or spec.weight or spec.cluster or spec.pool)
    counting = [
        raw,
        "They are tested by Fisher's exact test." if exact else "Their tests follow those intervals.",
        spec.weight and f"Figures are weighted by {words.column(spec.weight)}, and their errors are sandwich errors.",
        (cluster := spec.cluster or spec.pool) and f"Errors allow for clusters by {words.column(cluster)}.",
        (found.settings.within or spec.pool) and "Gaps within levels are pooled with Mantel and Haenszel's weights.",
        "A gap is a finding if it stands at the 5% level after a Bonferroni correction for every pair of groups that "
        "could have been named.",
    ]
    paragraphs = [" ".join(filter(None, counting))]
    if comparison is not None:
        grounds = comparison.grounds
        models = (
            "a penalised regression on curves and levels of the columns, and boosted trees on what that leaves"
            if grounds.discounted is None
            else "a linear regression on the directions that the metric does not discount"
        )
        paragraphs.append(
            "The gap among alike people is double machine learning for the partially linear model (Chernozhukov and "
            "others 2018). With g for membership of the group, p for its probability and h for the outcome that the "
            "reference group gets, both given the accepted columns, the gap is −Σ (g − p)(y − h) / Σ (g − p) g, with a "
            "sandwich variance. People count as far as the other group has people like them. Each row's p and h come "
            f"from models fitted to other rows: {models}. The folds follow the seed {spec.seed}. Intervals and "
            "p-values are Bonferroni-corrected for the groups compared. The parts of the raw gap are Gelbach's "
            "decomposition, and the strength of a missing column follows Cinelli and Hazlett (2020). The accepted "
            f"columns are: {words.columns(grounds.columns, len(grounds.columns)) or 'none'}."
        )
    if found.subgroups is not None and found.subgroups.tested:
        paragraphs.append(
            f"The same residuals were summed in {found.subgroups.tested:,} subgroups of up to three conditions, with a "
            "weighted Bonferroni correction for all that could have been tested."
        )
    return paragraphs

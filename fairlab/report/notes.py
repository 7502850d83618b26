"""How to read each piece of evidence. The report and the Audit screen say the same."""

from fairlab.audit.findings import Findings
from fairlab.audit.wording import LIMITS as LIMITS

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
    "Errors are measured against {truth}. A positive gap is a disadvantage: more wrongly denied, fewer wrongly "
    "granted, or a higher bar. Where the groups' true rates differ, no decision can even out all of these at once."
)
GAPS = (
    "A positive gap is a disadvantage against the reference group. The comparable gap's 95% interval and its p-value "
    "are corrected for the number of groups tested."
)
WATERFALL = (
    "Each bar is the part of the raw gap that goes with a column. That excuses nothing unless the column is a "
    "legitimate ground and was known before the decision. What remains here comes from a regression on everyone, so it "
    "can differ from the gap among matched people, which is the one that the findings use."
)
BALANCE = (
    "Matching should bring each column near 0. Past the dashed line, the matched people are still unlike in it. A "
    "category counts as its most uneven level."
)
SENSITIVITY = (
    "Each metric is a view of which differences are legitimate. Protected Euclidean and Mahalanobis accept every "
    "unprotected column. The others discount what goes with a protected attribute, even where that is legitimate."
)
SUBGROUPS = (
    "A subgroup is listed only if the gap there stands out both from none and from the group's usual gap, after "
    "correcting for the whole search. Its gap and interval allow for having been picked as the worst."
)
CASES = "The ranking picks files to read, and proves nothing about any one decision."


def methods(found: Findings) -> list[str]:
    """Paragraphs from which another analyst could make the same figures."""
    return []

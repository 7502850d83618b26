"""A metric on embeddings, learned from versions of documents that differ only in a swapped term."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from fairlab.data.spec import Spec
from fairlab.errors import InputError
from fairlab.metrics.metric import Metric, fit_metric
from fairlab.metrics.pairs import Pairs
from fairlab.results import Result
from fairlab.stats.estimates import Estimate, Floats


@dataclass(frozen=True, eq=False, repr=False)
class SwapMetric(Result):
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
    This embedding keeps the name's length on an axis of its own, so the metric also ignores unseen names:

    >>> import fairlab
    >>> groups = {"men": ["Tom", "Ali", "Pete", "Carlos"], "women": ["Joanna", "Mia", "Sarah", "Harriet"]}
    >>> documents = [f"{{name}}: {years} years" for years in range(10, 30)]
    >>> checked = fairlab.audit_text(lambda texts: list(map(len, texts)), documents, groups)
    >>> learned = checked.fit_metric(lambda texts: [[text.index(":"), int(text[-8:-6])] for text in texts])
    >>> learned.effect.set_index("terms").at["unseen", "left"].round(3).item()
    0.0
    """

    metric: Metric
    effect: pd.DataFrame
    cautions = ()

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

    def _tables(self) -> list[pd.DataFrame]:
        return [self.effect.round(3)]


def version_pairs(trials: pd.DataFrame, seed: int) -> Pairs:
    """The versions of one document are comparable. Two documents under the same term are not."""
    if trials["term"].nunique() < 2:
        raise InputError("Pairs take one or more of the audit's documents, and two or more of its terms.")
    rows = trials.index.to_numpy().reshape(trials["document"].nunique(), -1)
    random = np.random.default_rng(seed)
    # A chain through each document's versions, in a new order each time, joins them into one comparable set.
    chains = [(a, b, True) for versions in rows for a, b in pairwise(random.permutation(versions).tolist())]
    others = [(a, b, False) for versions in rows.T for a, b in pairwise(random.permutation(versions).tolist())]
    return Pairs(chains + others)


def fitting_half(trials: pd.DataFrame, seed: int) -> tuple[list[str], pd.Series]:
    """Half of each group's terms, and half of the documents."""
    by_group = trials.drop_duplicates(["group", "term"]).groupby("group", sort=False)["term"]
    documents = trials["document"].drop_duplicates()
    if min(by_group.size().min(), len(documents)) < 4:
        raise InputError("It takes four documents and four terms a group: two to fit on and two to measure on.")
    terms = [term for _, own in by_group for term in own.sample(len(own) // 2, random_state=seed)]
    return terms, documents.sample(len(documents) // 2, random_state=seed)


def fit_on_versions(
    table: pd.DataFrame, terms: Collection[str], documents: Collection[Any], name: str, seed: int, **options: Any
) -> SwapMetric:
    """Fit to the `embedding` of these terms and documents among the trials, and measure on the other documents."""
    seen, new = table["term"].isin(terms).to_numpy(), ~table["document"].isin(documents).to_numpy()
    # The score is only there because a Spec needs an outcome. No metric reads it.
    spec = Spec("score", amount=True, features=["embedding"], as_is=["score"], seed=seed)
    fitting = table[seen & ~new].fillna({"score": 0})
    metric = fit_metric(fitting, spec, name, pairs=version_pairs(fitting, seed), **options)
    spaces = np.stack(table["embedding"].tolist()), metric.coordinates(table).cpu().numpy()
    count, lines = table.loc[new, "document"].nunique(), []
    for which, rows in {"fitted": seen & new, "unseen": ~seen & new}.items():
        lines.append((which, *_swap_distance(*(space[rows].reshape(count, -1, space.shape[1]) for space in spaces))))
    return SwapMetric(metric, pd.DataFrame(lines, columns=["terms", "count", "before", "after", "left", "low", "high"]))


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

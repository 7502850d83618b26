"""Mining every rule of a table once, with its measures. Thresholds on DCI and proxy score only filter the result."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from fairlab.mining import measures
from fairlab.mining.bitsets import ANY
from fairlab.mining.counting import RowCounter, distinct
from fairlab.mining.lattice import Criteria, Search, reaches_support

# The kernels count in whole numbers, so weights that are not are counted in this many parts of a row.
PARTS = 256


@dataclass(frozen=True, eq=False)
class MinedRules:
    """Rules by rising DCI, then rising length. The tensors are on the CPU, and counts are of training rows."""

    bodies: Tensor  # (rules, longest) rising item numbers, padded with ANY
    labels: Tensor  # (rules,) class numbers
    hits: Tensor  # (rules,) rows that hold the items and have the class
    matches: Tensor  # (rules,) rows that hold the items
    support: Tensor
    confidence: Tensor
    dci: Tensor
    proxy: Tensor  # NaN when no group is large enough to compare
    group_matches: Tensor  # (rules, groups) rows of each protected group that hold the items
    dci_items: Tensor  # (rules, longest) the protected items that set the DCI, padded with ANY
    dci_counts: Tensor  # (rules, 2) rows that hold those items: with the rule's class, and in all
    class_rows: Tensor  # (classes,)
    group_items: Tensor  # (groups,) the item that names each protected group
    group_rows: Tensor  # (groups,)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def n_rows(self) -> int:
        return int(self.class_rows.sum())

    @property
    def fallback(self) -> int:
        """The most frequent training class; the first of them if several tie."""
        return int(self.class_rows.argmax())

    def kept(self, max_dci: float | None, max_proxy: float | None) -> Tensor:
        """Which rules pass the filter."""
        return ~(measures.exceeds(self.dci, max_dci) | measures.exceeds(self.proxy, max_proxy))


def mine(
    codes: Tensor, item_columns: Tensor, y: Tensor, protected: list[int], criteria: Criteria, weights: np.ndarray | None
) -> MinedRules:
    """Mine on the device of `codes`, a (columns, rows) tensor of item numbers.

    `item_columns` gives each item's column, `y` each row's class number, and `protected` the protected columns.
    """
    item_columns, y = item_columns.to(codes.device), y.to(codes.device)
    parts = PARTS if weights is not None and (weights % 1).any() else 1
    units = None if weights is None else y.new_tensor((weights * parts).round().clip(min=1))
    mass = None if units is None else units.double()
    class_rows = torch.bincount(y, mass).long()
    n_classes, n_items = len(class_rows), len(item_columns)
    is_group = torch.isin(item_columns, item_columns.new_tensor(protected))
    group_items = is_group.nonzero()[:, 0]

    item_rows = torch.stack([torch.bincount(column, mass, n_items) for column in codes]).sum(0).long()
    wanted = reaches_support(torch.minimum(item_rows[:, None], class_rows), class_rows, criteria).any(1)
    strata = torch.cat([y[None], (is_group.cumsum(0) - 1 + n_classes)[codes[protected]]])
    counter = RowCounter(codes, wanted, strata, n_classes + len(group_items), units)

    found: list[tuple[Tensor, Tensor, Tensor]] = []
    for level in Search(counter, item_columns, class_rows, criteria).levels(wanted.nonzero()[:, 0]):
        sets, labels = level.mined.nonzero().unbind(1)
        if len(sets) or not found:
            found.append((level.bodies.index_select(0, sets), labels, level.counts.index_select(0, sets)))
    longest = found[-1][0].shape[1]
    bodies = torch.cat([pad(part, (0, longest - part.shape[1]), value=ANY) for part, _, _ in found])
    labels, counts = torch.cat([part[1] for part in found]), torch.cat([part[2] for part in found])

    dci, dci_items, dci_counts = _dci(bodies, labels, is_group, counter, class_rows)
    dci, order = dci.sort(stable=True)
    in_order = (part.index_select(0, order) for part in (bodies, labels, counts, dci_items, dci_counts))
    bodies, labels, counts, dci_items, dci_counts = in_order
    by_class, by_group = counts.tensor_split([n_classes], dim=1)
    matches, group_rows = by_class.sum(1), item_rows[group_items]

    def of_label(values: Tensor) -> Tensor:
        return values.gather(1, labels[:, None])[:, 0].cpu()

    def in_rows(counts: Tensor) -> Tensor:
        return counts.cpu() if parts == 1 else (counts.cpu() + parts // 2) // parts

    return MinedRules(
        bodies=bodies.cpu(),
        labels=labels.cpu(),
        hits=in_rows(of_label(by_class)),
        matches=in_rows(matches),
        support=of_label(measures.support(by_class, class_rows, criteria.balanced)),
        confidence=of_label(measures.confidence(by_class, class_rows, criteria.balanced)),
        dci=dci.cpu(),
        proxy=_proxy(by_group, matches, group_rows, int(class_rows.sum()), parts).cpu(),
        group_matches=in_rows(by_group),
        dci_items=dci_items.cpu(),
        dci_counts=in_rows(dci_counts),
        class_rows=in_rows(class_rows),
        group_items=group_items.cpu(),
        group_rows=in_rows(group_rows),
    )


def _dci(
    bodies: Tensor, labels: Tensor, is_group: Tensor, counter: RowCounter, class_rows: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Each rule's DCI, the largest over its protected items alone and together, with the items and counts behind it."""
    held = torch.where(is_group.take(bodies), bodies, ANY)
    # Rules share a few mixes of protected items, so each mix is counted once.
    mix, examples, _ = distinct(held.unbind(1))
    together = held[examples].sort(dim=1, descending=True).values
    alone = pad(together[:, :, None], (0, held.shape[1] - 1), value=ANY)
    options = torch.cat([alone, together[:, None]], dim=1)  # (mixes, options, longest)
    hits = counter.count(options.flatten(0, 1))[:, : len(class_rows)].unflatten(0, options.shape[:2])
    rows = hits.sum(2, keepdim=True)
    dci, worst = measures.contrast(hits, rows, class_rows - hits, class_rows.sum() - rows).max(1)
    mixes, classes = torch.arange(len(worst), device=mix.device)[:, None], torch.arange(worst.shape[1]).to(mix)
    counts = torch.stack([hits[mixes, worst, classes], rows[mixes, worst, 0]], dim=2)
    cell = mix * len(classes) + labels
    dci, items, counts = (part.flatten(0, 1).index_select(0, cell) for part in (dci, options[mixes, worst], counts))
    return dci, items, counts


def _proxy(group_matches: Tensor, matches: Tensor, group_rows: Tensor, n_rows: int, parts: int) -> Tensor:
    compared = measures.comparable_groups(group_rows.double() / parts, n_rows / parts)
    if not compared.any():
        return torch.full_like(matches, torch.nan if len(group_rows) else 0, dtype=torch.float64)
    # A group at a time: its columns of figures fit the processor's cache, where a table of all groups does not.
    worst, matches = torch.zeros_like(matches, dtype=torch.float64), matches.double()
    for group in compared.nonzero()[:, 0].tolist():
        within, rows = group_matches[:, group].double(), float(group_rows[group])
        torch.maximum(worst, measures.contrast(within, rows, matches - within, n_rows - rows), out=worst)
    return worst

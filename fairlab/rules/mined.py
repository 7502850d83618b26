"""Mining every rule of a table once, with its measures. Thresholds on DCI and proxy score only filter the result."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from fairlab.mining import measures
from fairlab.mining.bitsets import ANY
from fairlab.mining.counting import RowCounter, distinct
from fairlab.mining.lattice import Criteria, Search, reaches_support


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


def mine(codes: Tensor, item_columns: Tensor, y: Tensor, protected: list[int], criteria: Criteria) -> MinedRules:
    """Mine on the device of `codes`, a (columns, rows) tensor of item numbers.

    `item_columns` gives each item's column, `y` each row's class number, and `protected` the protected columns.
    """
    item_columns, y = item_columns.to(codes.device), y.to(codes.device)
    class_rows = torch.bincount(y)
    n_classes, n_items = len(class_rows), len(item_columns)
    is_group = torch.isin(item_columns, item_columns.new_tensor(protected))
    group_items = is_group.nonzero()[:, 0]

    item_rows = sum((torch.bincount(column, minlength=n_items) for column in codes), y.new_zeros(n_items))
    wanted = reaches_support(torch.minimum(item_rows[:, None], class_rows), class_rows, criteria).any(1)
    strata = torch.cat([y[None], (is_group.cumsum(0) - 1 + n_classes)[codes[protected]]])
    counter = RowCounter(codes, wanted, strata, n_classes + len(group_items))

    found: list[tuple[torch.Tensor, torch.Tensor, torch.Tensor]] = []
    for level in Search(counter, item_columns, class_rows, criteria).levels(wanted.nonzero()[:, 0]):
        sets, labels = level.mined.nonzero().unbind(1)
        if len(sets) or not found:
            found.append((level.bodies[sets], labels, level.counts[sets]))
    longest = found[-1][0].shape[1]
    bodies = torch.cat([pad(part, (0, longest - part.shape[1]), value=ANY) for part, _, _ in found])
    labels, counts = torch.cat([part[1] for part in found]), torch.cat([part[2] for part in found])

    dci, dci_items, dci_counts = _dci(bodies, labels, is_group, counter, class_rows)
    dci, order = dci.sort(stable=True)
    labels, (by_class, by_group) = labels[order], counts[order].tensor_split([n_classes], dim=1)
    matches, group_rows = by_class.sum(1), item_rows[group_items]

    def of_label(values: Tensor) -> Tensor:
        return values.gather(1, labels[:, None])[:, 0].cpu()

    return MinedRules(
        bodies=bodies[order].cpu(),
        labels=labels.cpu(),
        hits=of_label(by_class),
        matches=matches.cpu(),
        support=of_label(measures.support(by_class, class_rows, criteria.balanced)),
        confidence=of_label(measures.confidence(by_class, class_rows, criteria.balanced)),
        dci=dci.cpu(),
        proxy=_proxy(by_group, matches, group_rows, len(y)).cpu(),
        group_matches=by_group.cpu(),
        dci_items=dci_items[order].cpu(),
        dci_counts=dci_counts[order].cpu(),
        class_rows=class_rows.cpu(),
        group_items=group_items.cpu(),
        group_rows=group_rows.cpu(),
    )


def _dci(
    bodies: Tensor, labels: Tensor, is_group: Tensor, counter: RowCounter, class_rows: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Each rule's DCI, the largest over its protected items alone and together, with the items and counts behind it."""
    held = torch.where(is_group[bodies], bodies, ANY).sort(dim=1, descending=True).values
    # Rules share a few mixes of protected items, so each mix is counted once.
    mix, examples, _ = distinct(held.unbind(1))
    together = held[examples]
    alone = pad(together[:, :, None], (0, held.shape[1] - 1), value=ANY)
    options = torch.cat([alone, together[:, None]], dim=1)  # (mixes, options, longest)
    hits = counter.count(options.flatten(0, 1))[:, : len(class_rows)].unflatten(0, options.shape[:2])
    rows = hits.sum(2, keepdim=True)
    dci, worst = measures.contrast(hits, rows, class_rows - hits, class_rows.sum() - rows).max(1)
    worst = worst[mix, labels]
    return dci[mix, labels], options[mix, worst], torch.stack([hits[mix, worst, labels], rows[mix, worst, 0]], dim=1)


def _proxy(group_matches: Tensor, matches: Tensor, group_rows: Tensor, n_rows: int) -> Tensor:
    compared = measures.comparable_groups(group_rows, n_rows)
    if not compared.any():
        return torch.full_like(matches, torch.nan if len(group_rows) else 0, dtype=torch.float64)
    return measures.proxy_scores(group_matches[:, compared], matches, group_rows[compared], n_rows).amax(1)

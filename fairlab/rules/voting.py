"""Which rules match which rows, and the vote among them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fairlab._utils.progress import task
from fairlab.mining.bitsets import ANY, WORD, intersect, lines_of, pack, tally, unpack
from fairlab.rules.mined import MinedRules

BLOCK_ROWS = 1 << 15
STEP_WORDS = 1 << 19
# Sums of DCI this close differ only by the order in which they were added.
TIE = 1e-9


@dataclass(frozen=True, eq=False)
class Decisions:
    """The outcome of the vote for each row, on the CPU."""

    labels: Tensor  # (rows,) class numbers
    fallback: Tensor  # (rows,) no rule matched, or the DCI sums tied too
    votes: Tensor  # (rows, classes)

    @property
    def unmatched(self) -> Tensor:
        return self.votes.sum(1) == 0

    def shares(self, class_rows: Tensor) -> Tensor:
        """(rows, classes) shares of the votes and of one more, split by `class_rows`. A tie's winner just leads."""
        votes, winner = self.votes + class_rows.double() / class_rows.sum(), self.labels[:, None]
        rival = votes.scatter(1, winner, 0).amax(1, keepdim=True)
        votes.scatter_(1, winner, torch.maximum(votes.gather(1, winner), rival + 1e-6))
        return votes / votes.sum(1, keepdim=True)


class IndexedRows:
    """Fixed rows, indexed once so that they can be put to any selection of rules. `codes` is (columns, rows)."""

    def __init__(self, rules: MinedRules, codes: Tensor) -> None:
        self._rules, self._codes = rules, codes
        self._bits, self._lines = _index(rules.bodies, codes)

    def decide(self, kept: Tensor) -> Decisions:
        """One vote for each kept rule that matches. A tie goes to the lower sum of DCI, then to the fallback."""
        rules, device = self._rules, self._codes.device
        voters = [kept & (rules.labels == label) for label in range(len(rules.class_rows))]
        votes = torch.stack([self._count(self._lines[mask.to(device)]) for mask in voters], dim=1)
        most = votes.amax(1, keepdim=True)
        leading = votes == most
        tied = ((leading.sum(1) > 1) & (most[:, 0] > 0)).nonzero()[:, 0]
        if len(tied):
            sums = dci_sums(rules, kept, self._codes[:, tied]).masked_fill_(~leading[tied], torch.inf)
            leading[tied] = sums <= sums.amin(1, keepdim=True) + TIE
        fallback = (leading.sum(1) > 1) | (most[:, 0] == 0)
        labels = torch.where(fallback, rules.fallback, leading.byte().argmax(1))
        return Decisions(labels.cpu(), fallback.cpu(), votes.cpu())

    def _count(self, lines: Tensor) -> Tensor:
        votes = lines.new_zeros(self._bits.shape[1] * WORD)
        for part in lines.split(max(STEP_WORDS // max(self._bits.shape[1], 1), 1)):
            votes += tally(intersect(self._bits, part))
        return votes[: self._codes.shape[1]]


def vote(rules: MinedRules, kept: Tensor, codes: Tensor) -> Decisions:
    """The vote on any number of rows, in bounded memory."""
    parts = []
    with task("Applying rules", codes.shape[1]) as advance:
        for block in codes.split(BLOCK_ROWS, dim=1):
            parts.append(IndexedRows(rules, block).decide(kept))
            advance(block.shape[1])
    return Decisions(
        torch.cat([part.labels for part in parts]),
        torch.cat([part.fallback for part in parts]),
        torch.cat([part.votes for part in parts]),
    )


def match(bodies: Tensor, codes: Tensor) -> Tensor:
    """(rules, rows): whether each row holds all the items of each rule, on the device of `codes`."""
    return unpack(intersect(*_index(bodies, codes)))[:, : codes.shape[1]].bool()


def dci_sums(rules: MinedRules, kept: Tensor, codes: Tensor) -> Tensor:
    """(rows, classes): the sum of DCI over the kept rules that match."""
    counted = kept & (rules.dci > 0)
    bits, lines = _index(rules.bodies[counted], codes)
    labels, dci = rules.labels[counted].to(bits.device), rules.dci[counted].to(bits.device)
    sums = dci.new_zeros(len(rules.class_rows), codes.shape[1])
    step = max(STEP_WORDS // (bits.shape[1] * WORD), 1)
    for part, label, weight in zip(lines.split(step), labels.split(step), dci.split(step), strict=True):
        sums.index_add_(0, label, unpack(intersect(bits, part))[:, : codes.shape[1]] * weight[:, None])
    return sums.T


def _index(bodies: Tensor, codes: Tensor) -> tuple[Tensor, Tensor]:
    """Bit sets of the items that the rules use, and the rules as lines of them."""
    bodies, n_rows = bodies.to(codes.device), codes.shape[1]
    n_items = 1 + max(int(numbers.max()) if numbers.numel() else 0 for numbers in (bodies, codes))
    wanted = torch.bincount(bodies.flatten() - ANY, minlength=n_items + 1)[1:] > 0
    bits = pack(codes, wanted, torch.arange(n_rows, device=codes.device), -(-n_rows // WORD))
    return bits, lines_of(bodies, wanted)

"""The map from a person to their counterpart in another group.

It is a Knothe-Rosenblatt rearrangement: each column in turn is moved from its distribution in the person's own group,
given their earlier columns, to that in the other group, given the counterpart's earlier columns.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from fairlab._utils.frames import kind_of, listing, matching_levels, named_frame, require_column
from fairlab._utils.progress import task
from fairlab.data.binning import categorise, fitted_places, show_missing
from fairlab.data.dataset import Dataset
from fairlab.errors import InputError
from fairlab.io.convert import convert
from fairlab.metrics.transport.columns import Category, Codes, Quantity, Standing, column_from_dict
from fairlab.metrics.transport.network import Network
from fairlab.stats.association import cramers_v, cross_counts
from fairlab.stats.design import Floats

BLOCK = 4_096
FEWEST_BINS, MOST_BINS = 4, 24


@dataclass(frozen=True)
class Attribute:
    """A protected column. `groups` are those that were learned, the reference first; `others` were too small.

    A number is cut at `edges`, but each of its codes for `unknown` is a group of its own.
    """

    name: str
    kind: str
    edges: list[Any] | None
    groups: list[str]
    others: list[str]
    unknown: Sequence[float] = ()

    def codes(self, values: pd.Series) -> Codes:
        """Each row's place among `groups`, or -1."""
        found = categorise(convert(values, self.kind), self.edges, self.unknown)
        places = fitted_places(found, [*self.groups, *self.others], self.name, "those rows are not moved for it")
        return np.where(places < len(self.groups), places, -1)

    def group(self, group: Any) -> str:
        found = matching_levels(self.groups, group)
        if not found:
            raise InputError(f"Transport has no group {group!r} of {self.name!r}. Choose from {listing(self.groups)}.")
        return found[0]


@dataclass(frozen=True, eq=False)
class Transport:
    """`columns` are in the order in which they are moved."""

    attributes: list[Attribute]
    columns: list[Category | Quantity]
    network: Network
    seed: int

    @classmethod
    def fit(cls, rows: Dataset, mass: Floats, attributes: list[Attribute], device: torch.device) -> Self:
        """Learn the columns that are not protected. `mass` adds up to the number of people."""
        groups = np.column_stack([attribute.codes(rows.frame[attribute.name]) for attribute in attributes])
        bins = int(np.clip(mass.sum() ** 0.5 / 4, FEWEST_BINS, MOST_BINS))
        columns = [
            Category(name, list(show_missing(values.array).categories))
            if kind_of(values) == "category"
            else Quantity.fit(name, values, mass, bins)
            for name, values in rows.frame[rows.features].items()
            if name not in rows.spec.protected
        ]
        levels = {
            column.name: column.stand(np.mean(column.span(rows.frame[column.name]), 0)).level for column in columns
        }
        # A group too small to learn gets a code of its own, so that it does not blur the reference.
        groups = np.where(groups < 0, [len(attribute.groups) for attribute in attributes], groups)

        def tie(column: Category | Quantity) -> float:
            return max(cramers_v(cross_counts(codes, levels[column.name], mass)) for codes in groups.T)

        # The strongest proxies go last: they change most, and no other column has to follow them.
        columns.sort(key=tie)
        table = np.column_stack([groups, *(levels[column.name] for column in columns)])
        # Sorted, so that the fit does not depend on the order of the file.
        order = np.lexsort([mass, *table.T])
        scores = [np.zeros((len(attribute.groups) + 1, 2)) for attribute in attributes]
        scores += [column.scores() for column in columns]
        ordered, seed = torch.from_numpy(table[order]).to(device), rows.spec.seed
        return cls(
            attributes, columns, Network.fit(ordered, mass[order], mass.sum(), scores, len(attributes), seed), seed
        )

    def move(self, rows: pd.DataFrame, to: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """Each row's counterpart in the groups `to`, by default the references. Protected columns stay as they are."""
        frame = named_frame(rows)
        groups = np.column_stack([each.codes(frame[require_column(frame, each.name)]) for each in self.attributes])
        groups = groups.clip(min=0)
        targets = self._targets(groups, to)
        moving = np.flatnonzero((groups != targets).any(axis=1))
        values = [column.clean(frame[require_column(frame, column.name)]) for column in self.columns]
        spans = [column.span(cells.iloc[moving]) for column, cells in zip(self.columns, values, strict=True)]
        keys = _keys([*groups[moving].T, *(low for low, _ in spans)], self.seed)
        own = [
            column.stand(low + (high - low) * _draws(keys, 3 * turn, 1)[0])
            for turn, (column, (low, high)) in enumerate(zip(self.columns, spans, strict=True))
        ]
        moved = [Standing(np.empty_like(each.level), np.empty_like(each.within)) for each in own]
        with task("Moving people", len(moving)) as advance:
            for start in range(0, len(moving), BLOCK):
                part = slice(start, start + BLOCK)
                self._walk(groups[moving[part]], targets[moving[part]], keys, own, moved, part)
                advance(len(moving[part]))
        for column, cells, here, there in zip(self.columns, values, own, moved, strict=True):
            frame[column.name] = column.write(cells, moving, here, there).array
        return frame

    def _walk(
        self, groups: Codes, targets: Codes, keys: np.ndarray, own: list[Standing], moved: list[Standing], part: slice
    ) -> None:
        """Fill in `moved[part]`. The network follows the people and their counterparts side by side."""
        network, device = self.network, self.network.inputs.device
        both = network.groups(torch.from_numpy(np.concatenate([groups, targets])).to(device))
        hidden = network.begin(both)
        for turn, column in enumerate(self.columns):
            place, here = network.given + turn, Standing(own[turn].level[part], own[turn].within[part])
            source, target = np.split(network.predict(hidden, both, place), 2)
            there = column.couple(here, source, target, _draws(keys[part], 3 * turn + 1, 2))
            moved[turn].level[part], moved[turn].within[part] = there
            network.learn(hidden, place, torch.from_numpy(np.concatenate([here.level, there.level])).to(device))

    def _targets(self, groups: Codes, to: Mapping[str, Any] | None) -> Codes:
        targets, names = groups.copy(), self.names(to)
        for place, attribute in enumerate(self.attributes):
            if attribute.name in names:
                targets[:, place] = attribute.groups.index(names[attribute.name])
        return targets

    def names(self, to: Mapping[str, Any] | None) -> dict[str, str]:
        """The groups that `to` means, by attribute."""
        attributes = {attribute.name: attribute for attribute in self.attributes}
        if to is None:
            return {name: attribute.groups[0] for name, attribute in attributes.items()}
        if unknown := [name for name in to if name not in attributes]:
            raise InputError(f"Transport knows no groups of {listing(unknown)}. Choose from {listing(attributes)}.")
        return {name: attributes[name].group(wanted) for name, wanted in to.items()}

    def parts(self) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
        """Everything that it holds: what JSON can take, and the network's weights."""
        described = {
            "attributes": [asdict(attribute) for attribute in self.attributes],
            "columns": [asdict(column) for column in self.columns],
            "starts": self.network.starts,
            "seed": self.seed,
        }
        return described, {name: getattr(self.network, name) for name in ("inputs", "outputs", "offsets")}

    @classmethod
    def from_parts(cls, described: dict[str, Any], weights: dict[str, torch.Tensor]) -> Self:
        attributes = [Attribute(**fields) for fields in described["attributes"]]
        network = Network(described["starts"], len(attributes), **weights)
        return cls(attributes, list(map(column_from_dict, described["columns"])), network, described["seed"])


def _keys(columns: list[np.ndarray], seed: int) -> np.ndarray:
    """A hash of each row's values, from which all its ties are broken: so a row always lands in the same place."""
    keys = np.full(len(columns[0]), seed, dtype=np.uint64)
    for values in columns:
        # Rounded, so that neither a change of unit nor a trip through a file changes the hash.
        keys = pd.util.hash_array(keys + np.floor(values * 999_983 + 0.318).astype(np.int64).view(np.uint64))
    return keys


def _draws(keys: np.ndarray, first: int, count: int) -> Floats:
    """Shape (count, rows): uniform numbers, each set by a row's key and its own turn."""
    return np.array([pd.util.hash_array(keys + np.uint64(turn + 1)) / 2.0**64 for turn in range(first, first + count)])

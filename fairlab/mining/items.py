"""A table as items, the conditions `column = value` that rules are made of."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from fairlab._utils.arguments import checked_edges
from fairlab._utils.frames import level_places, listing, require_column
from fairlab._utils.limits import enforce
from fairlab._utils.progress import checkpoint
from fairlab.data.binning import MISSING, categorise, decide_edges
from fairlab.errors import FairlabWarning
from fairlab.stats.estimates import MIN_ROWS


@dataclass(frozen=True, eq=False)
class Items:
    """The items of a training table, numbered column by column. The number `len(items)` marks an unseen value."""

    levels: dict[str, list[str]]
    edges: dict[str, list[Any]]

    @classmethod
    def fit(
        cls,
        frame: pd.DataFrame,
        bins: Mapping[Any, Sequence[Any]] | None = None,
        n_bins: int = 4,
        protected: Collection[str] = (),
        weights: np.ndarray | None = None,
    ) -> "Items":
        """Learn from a cleaned frame. Numbers and dates are cut into ranges, unless they are a few whole numbers."""
        enforce("columns", frame.shape[1], f"The table has {frame.shape[1]:,} columns", "Leave some out")
        edges = {
            require_column(frame, name): list(checked_edges(name, given)) if len(given) else []
            for name, given in (bins or {}).items()
        }
        levels = {}
        for name, values in frame.items():
            checkpoint()
            if name not in edges:
                found = decide_edges(values, n_bins, as_groups=name in protected, counts=weights)
                edges |= {} if found is None else {name: found}
            levels[name] = categorise(values, edges.get(name)).categories.tolist()
            problem = f"The column {name!r} has {len(levels[name]):,} different values"
            enforce("levels", len(levels[name]), problem, "Leave it out, or merge its rare values")
        return cls(levels, edges)

    def __len__(self) -> int:
        return len(self.pairs)

    @cached_property
    def pairs(self) -> list[tuple[str, str]]:
        """Each item's column and value."""
        return [(name, level) for name, levels in self.levels.items() for level in levels]

    @cached_property
    def names(self) -> list[str]:
        """Each item in words: "sex = Female", "age ≤ 25"."""
        return [
            f"{name} {level}" if self.edges.get(name) and level != MISSING else f"{name} = {level}"
            for name, level in self.pairs
        ]

    @cached_property
    def columns(self) -> Tensor:
        """The position of each item's column."""
        return torch.repeat_interleave(torch.tensor([len(levels) for levels in self.levels.values()], dtype=torch.long))

    def codes(self, frame: pd.DataFrame, device: torch.device | None = None) -> Tensor:
        """(columns, rows) of item numbers for a cleaned frame. A column that the frame lacks holds no item."""
        codes = np.full((len(self.levels), len(frame)), len(self), dtype=np.int32)
        start = 0
        for into, (name, levels) in zip(codes, self.levels.items(), strict=True):
            checkpoint()
            if name in frame.columns:
                category = categorise(frame[name], self.edges.get(name))
                places = level_places(levels, category.categories.tolist())
                if len(frame) >= MIN_ROWS and (places < 0).all():
                    message = (
                        f"No value of {name!r} was seen in training, so the column decides nothing. "
                        f"It holds {listing(category.categories, 3)}, where it held {listing(levels, 3)}."
                    )
                    warnings.warn(message, FairlabWarning, stacklevel=3)
                numbers = np.where(places < 0, len(self), start + places).astype(np.int32)
                numbers.take(category.codes, out=into, mode="clip")
            start += len(levels)
        return torch.from_numpy(codes).to(device)

    def text(self, bodies: Tensor) -> pd.Series:
        """Each row of item numbers in words, joined by "and"."""
        names = pa.array(self.names, pa.large_string())
        parts = [names.take(pa.array(numbers, mask=numbers < 0)) for numbers in bodies.cpu().numpy().T]
        joiner = pa.scalar(" and ", pa.large_string())
        return pd.Series(pc.binary_join_element_wise(*parts, joiner, null_handling="skip"), dtype="str")

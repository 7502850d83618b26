"""Where a table came from, in enough detail to load it the same way again and to find its people there."""

import re
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, field, fields
from typing import IO, Any

import pandas as pd

from fairlab._utils.frames import label
from fairlab.data.dataset import Dataset
from fairlab.errors import InputError
from fairlab.io.columns import MISSING_WORDS
from fairlab.io.options import Options, Wording, as_control
from fairlab.io.reading import Places, read
from fairlab.results import Caution

READ_OPTIONS = tuple(option.name for option in fields(Options))
_QUOTED = re.compile(r"""(?<!\w)(['"])((?:\\.|(?!\1).)*)\1(?!\w)""")


@dataclass(frozen=True)
class Source:
    """An "example", a "file" or a "frame", the options with which it was loaded, and what the reader had to say."""

    kind: str = "frame"
    name: str = "your table"
    options: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    cautions: tuple[Caution, ...] = ()
    places: Places | None = field(default=None, compare=False, repr=False)

    def row_labels(self, dataset: Dataset, row_ids: Iterable[Hashable]) -> pd.Index:
        """What the analyst can look these rows up by, under its heading: their id, else their place in the file."""
        ids = row_ids if isinstance(row_ids, pd.Index) else pd.Index(list(row_ids))
        if dataset.spec.id is not None or self.places is None:
            return ids.rename(dataset.spec.id or "Row")
        return pd.Index(self.places.numbers[ids.to_numpy(dtype=int)], name=self.places.unit.capitalize())

    def name_row(self, dataset: Dataset, row_id: Hashable) -> str:
        """One person in a sentence: "applicant A-17", or "line 777"."""
        labels = self.row_labels(dataset, [row_id])
        return f"{dataset.spec.id or str(labels.name).lower()} {label(labels[0])}"

    def name_case(self, dataset: Dataset, row_ids: pd.Series) -> tuple[pd.Index, str]:
        """The labels of a person and their counterparts, and the person's name."""
        return self.row_labels(dataset, row_ids), self.name_row(dataset, row_ids.iloc[0])

    def find_row(self, dataset: Dataset, typed: str) -> Hashable:
        """The id of the row that `name_row` calls `typed`, with or without its first word."""
        labels, typed = self.row_labels(dataset, dataset.frame.index), typed.strip()
        word = dataset.spec.id or str(labels.name).lower()
        bare = typed[len(word) :].strip() if typed.lower().startswith(f"{word.lower()} ") else typed
        for text in (typed, bare):
            numeric = pd.api.types.is_any_real_numeric_dtype(labels)
            found = labels == pd.to_numeric(text, errors="coerce") if numeric else labels.map(label) == text
            if found.any():
                return dataset.frame.index[found].tolist()[0]
        example = self.name_row(dataset, dataset.frame.index[0])
        raise InputError(f"Nobody in the analysis has {word} {bare!r}. The first person is {example}.")


def without_cells(text: str, columns: Collection[str]) -> str:
    """A sentence of the reader's for others to see. What it quotes stays only if that is a column or means missing."""

    def shared(quoted: re.Match[str]) -> str:
        harmless = quoted[2] in columns or quoted[2].lower() in MISSING_WORDS or not re.search(r"\w", quoted[2])
        return quoted[0] if harmless else "a value"

    return re.sub(r"a value(, a value)+", "some values", _QUOTED.sub(shared, text))


def read_file(
    name: str, content: bytes | IO[bytes], options: dict[str, Any], wording: Wording = as_control
) -> tuple[pd.DataFrame, Source]:
    """The table and its source. Messages name options as the workbench's controls, unless `wording` is another."""
    reading = read(content, Options(**options), name, wording)
    return reading.table, Source("file", name, options, tuple(reading.notes), tuple(reading.cautions), reading.places)

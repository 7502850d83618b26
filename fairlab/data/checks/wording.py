"""One sentence for one column or for sixty."""

import re
from collections.abc import Iterator, Sequence

from fairlab._utils.frames import listing
from fairlab.results import Caution

MARK_MISSING = "list it as a missing value when reading the file"


def folded(text: str, kind: str, columns: Sequence[str], spoils: bool, **parts: str) -> Iterator[Caution]:
    """A caution on features, if there are any. Their names lead, and "[is|are]" in `text` follows their number.

    Users' words go in through `parts`, as in `str.format`.
    """
    if columns:
        text = re.sub(r"\[(.*?)\|(.*?)]", r"\2" if len(columns) > 1 else r"\1", text)
        yield Caution(f"{listing(columns, 4)} {text.format(**parts)}", kind, columns, spoils, of_features=True)


def first_of(
    texts: dict[str, str], remedy: str, kind: str, spoils: bool, of_features: bool = True
) -> Iterator[Caution]:
    """A caution with the first column's own sentence, and the names of the other columns that have the same fault."""
    if texts:
        first, *others = texts
        also = f" The same goes for {listing(others, 3)}." if others else ""
        yield Caution(f"{texts[first]}{also} {remedy}", kind, texts, spoils, of_features)

"""What a sheet of an .xlsx file would take once unpacked, found by parsing its XML and keeping none of it.

calamine holds the whole rectangle up to the farthest cell, and a copy of a shared string for each use. It gives no
figure before it has allocated them.
"""

import io
import zipfile
from collections.abc import Iterator
from functools import cached_property, lru_cache
from pathlib import PurePosixPath
from xml.etree import ElementTree
from xml.parsers import expat

from fairlab._utils import progress
from fairlab.errors import InputError
from fairlab.io.sources import enforce_columns, enforce_size

_CALAMINE_CELL_BYTES = 32
_BLOCK = 1 << 18


class Archive:
    """The parts of a workbook. Those that every sheet needs are checked at once, and a sheet when it is asked for."""

    def __init__(self, data: bytes) -> None:
        self._zip = zipfile.ZipFile(io.BytesIO(data))
        shared = self._parts(".rels", "workbook.xml", "workbook.xml.rels", "sharedStrings.xml", "styles.xml")
        self._shared_size = sum(part.file_size for part in shared)
        enforce_size(self._shared_size)
        links = self._elements(".rels", "Relationship")
        books = {_file_name(link["Target"]) for link in links if link["Type"].endswith("/officeDocument")}
        # calamine would read the other kinds too, unmeasured.
        if books != {"workbook.xml"} or self._parts("workbook.bin", "content.xml"):
            raise InputError(
                "The file is a zip archive but not an .xlsx workbook. Unpack it, or save it as .xlsx or CSV."
            )

    def check(self, sheet: str) -> None:
        """Refuse a sheet that is small only while it is packed."""
        parts = self._parts_of(sheet)
        packed = sum(part.file_size for part in parts)
        enforce_size(self._shared_size + packed)
        with progress.task("Checking the workbook", packed) as advance:
            for extent in self._scan(parts, self._string_lengths):
                enforce_columns(extent.width)
                enforce_size(extent.height * extent.width * _CALAMINE_CELL_BYTES + extent.text)
                advance(_BLOCK)

    def is_used(self, sheet: str) -> bool:
        """Whether any cell holds something. The search ends at the first."""
        for blocks, extent in enumerate(self._scan(self._parts_of(sheet), [])):
            if extent.height:
                return True
            enforce_size(blocks * _BLOCK)
        return False

    def _parts(self, *names: str) -> list[zipfile.ZipInfo]:
        """The parts of these names in any folder and letter case, so that none which calamine finds is missed."""
        wanted = set(map(_file_name, names))
        return [part for part in self._zip.infolist() if _file_name(part.filename) in wanted]

    def _elements(self, part: str, tag: str) -> Iterator[dict[str, str]]:
        for found in self._parts(part):
            for element in ElementTree.fromstring(self._zip.read(found)).iterfind(f".//{{*}}{tag}"):
                yield {name.rpartition("}")[2]: value for name, value in element.items()}

    def _parts_of(self, sheet: str) -> list[zipfile.ZipInfo]:
        ids = {found.get("id") for found in self._elements("workbook.xml", "sheet") if found.get("name") == sheet}
        links = self._elements("workbook.xml.rels", "Relationship")
        if parts := self._parts(*(link["Target"] for link in links if link.get("Id") in ids)):
            return parts
        raise KeyError(sheet)

    @cached_property
    def _string_lengths(self) -> list[int]:
        lengths = []
        for part in self._parts("sharedStrings.xml"):
            for _, element in ElementTree.iterparse(self._zip.open(part)):
                if element.tag.rpartition("}")[2] == "si":
                    lengths.append(len("".join(element.itertext()).encode()))
                    element.clear()
        return lengths

    def _scan(self, parts: list[zipfile.ZipInfo], string_lengths: list[int]) -> Iterator["_Extent"]:
        for part in parts:
            extent = _Extent(string_lengths)
            with self._zip.open(part) as file:
                while block := file.read(_BLOCK):
                    extent.parser.Parse(block)
                    yield extent


class _Extent:
    """How far the filled cells reach, and their shared text. A row or cell without an address follows the last."""

    def __init__(self, string_lengths: list[int]) -> None:
        self.height = self.width = self.text = 0
        self._lengths = string_lengths
        self._line = self._row = self._column = 0
        self._shared = False
        self.parser = expat.ParserCreate()
        self.parser.buffer_text = True
        self.parser.StartElementHandler = self._start

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2]
        if tag == "c":
            self._row, self._column = self._line, self._column + 1
            if address := attributes.get("r"):
                letters = address.rstrip("0123456789")
                self._row, self._column = int(address[len(letters) :]), _column_number(letters)
            self._shared = attributes.get("t") == "s"
        elif tag in ("v", "is"):
            self.height, self.width = max(self.height, self._row), max(self.width, self._column)
            self.parser.CharacterDataHandler = self._string_used if self._shared else None
        elif tag == "row":
            self._line, self._column = int(attributes.get("r", self._line + 1)), 0

    def _string_used(self, number: str) -> None:
        if self._shared and self._lengths:
            # calamine takes what is no number for the first string.
            self.text += self._lengths[int(number) % len(self._lengths) if number.isdecimal() else 0]
        self._shared = False


def _file_name(path: str) -> str:
    return PurePosixPath(path.replace("\\", "/")).name.lower()


@lru_cache(maxsize=1_000)
def _column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(reversed(letters.upper()[-8:])))

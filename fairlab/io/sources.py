"""The bytes of a path, an upload or an open file, unpacked within the size limit."""

import gzip
import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from fairlab._utils import limits, progress
from fairlab.errors import InputError
from fairlab.io.log import Log

Source = str | os.PathLike[str] | bytes | IO[Any]

# What a cell costs in memory besides its text. Without it, a small file of empty cells could unpack to any size.
CELL_BYTES = 8
_BLOCK = 1 << 24


def enforce_size(size: float) -> None:
    """Refuse a table that takes `size` bytes or more, if that is past the limit."""
    problem = f"Unpacked, the file takes {size / 1e6:,.0f} MB or more"
    limits.enforce("unpacked_mb", size / 1e6, problem, "Save fewer rows or columns")


def enforce_columns(count: int) -> None:
    limits.enforce("columns", count, f"The file has {count:,} columns", "Save only those you need")


def rows_at_once(longest: int) -> int:
    """How many rows of up to `longest` bytes can be unpacked together, to be measured, without passing the limit."""
    return max(1, min(1 << 16, limits.limit("unpacked_mb") * 500_000 // max(1, longest)))


@contextmanager
def refusing(problem: str | Callable[[], str]) -> Iterator[None]:
    """Turn whatever a library raises on a file into an InputError, even a Rust panic, which is no Exception."""
    try:
        yield
    except (InputError, Warning, progress.Cancelled, MemoryError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:
        raise InputError(problem() if callable(problem) else problem) from error


def unpacked_bytes(source: Source, log: Log) -> bytes:
    data = _content(source)
    if not data.startswith(b"\x1f\x8b"):
        return data
    log.note("Unpacked from gzip.")
    damaged = "The gzip file is damaged or cut short. Download or compress it again."
    with refusing(damaged), gzip.open(io.BytesIO(data)) as file:
        # A first pass keeps nothing, so that refusing a file costs no memory.
        while file.read(_BLOCK):
            enforce_size(file.tell())
        file.seek(0)
        return file.read()


def _content(source: Source) -> bytes:
    if isinstance(source, bytes | bytearray | memoryview):
        enforce_size(len(source))
        return bytes(source)
    if isinstance(source, str | os.PathLike):
        if "\0" in str(source):
            raise InputError("A path cannot hold a NUL character. Pass a file's content as bytes.")
        try:
            path = Path(source).expanduser()
            enforce_size(path.stat().st_size)
            with path.open("rb") as file:
                return _drain(file)
        except OSError as error:
            raise InputError(f"Cannot open {os.fspath(source)[:200]!r}: {error.strerror}. Check the path.") from None
    if not hasattr(source, "read") or getattr(source, "closed", False):
        raise InputError(f"Expected a path, bytes or an open file; this {type(source).__name__} is none of them.")
    try:
        return _drain(source)
    except UnicodeDecodeError:
        raise InputError("The file was opened as text in the wrong encoding. Open it with mode 'rb'.") from None


def _drain(file: IO[Any]) -> bytes:
    content = io.BytesIO()
    while block := file.read(_BLOCK):
        content.write(block.encode() if isinstance(block, str) else block)
        enforce_size(content.tell())
    return content.getvalue()

"""Files written whole or not at all, CSV that is safe to open in a spreadsheet, and a hash of a table's values."""

import errno
import hashlib
import json
import os
import re
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil

from fairlab._utils import progress
from fairlab._utils.frames import as_floats, as_vectors, clean_lightly, kind_of, named_frame
from fairlab._utils.text import column_name
from fairlab.errors import InputError


class CannotWrite(InputError, OSError):
    """The system refused a file. It is still the OSError that a program may expect."""


def write_atomically(path: str | os.PathLike[str], content: str | bytes) -> None:
    """The file is either as it was or complete, whenever the process stops.

    It keeps its owner, group and permissions as far as the system allows, and a link keeps pointing to it.
    """
    data = content.encode() if isinstance(content, str) else content
    with _drafting(path) as (draft, target):
        with draft.open("wb") as file:
            file.write(data)
            if draft == target:
                return
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            _copy_access(target, draft)
        draft.replace(target)


def require_folder(path: str | os.PathLike[str]) -> None:
    """Refuse now, before any long work, a path that could not be written afterwards."""
    with _drafting(path):
        pass


def _copy_access(old: Path, new: Path) -> None:
    was = old.stat()
    for owner in (-1, was.st_uid) if hasattr(os, "chown") else ():  # only an administrator can give a file away
        with suppress(OSError):
            os.chown(new, owner, was.st_gid)
    shutil.copystat(old, new)  # on Linux, with its access control list
    os.utime(new)
    if new.stat().st_gid != was.st_gid:  # what one group was allowed must not pass to another
        new.chmod(stat.S_IMODE(was.st_mode) & ~stat.S_IRWXG)


@contextmanager
def _drafting(path: str | os.PathLike[str]) -> Iterator[tuple[Path, Path]]:
    """An empty draft beside the file that it is to replace, and that file. Any failure names the user's own path."""
    try:
        given = Path(os.path.expanduser(path))
        target = Path(os.path.realpath(given))
        if given.is_dir() or (not given.exists() and not target.parent.is_dir()):
            raise InputError(f"Cannot write {path}: name a file in a folder that exists.")
        if target.is_symlink():
            raise OSError(errno.ELOOP, "The link leads back to itself")
        if given.exists() and not os.access(given, os.W_OK):
            raise PermissionError(errno.EACCES, "The file is read-only")
        if given.exists() and not given.is_file():  # a pipe or a device is written to, never replaced
            yield given, given
            return
        _remove_abandoned_drafts(target.parent)
        draft = target.with_name(f".fairlab-{os.getpid()}-{secrets.token_hex(4)}.draft")
        draft.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        try:
            yield draft, target
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise CannotWrite(f"Cannot write {path}: {error.strerror or error}. Choose another place.") from None


def _remove_abandoned_drafts(folder: Path) -> None:
    """A process that is killed while it writes leaves its draft, which bears its number."""
    for draft in folder.glob(".fairlab-*.draft"):
        process = re.fullmatch(r"\.fairlab-(\d{1,9})-\w+\.draft", draft.name)
        if process and not psutil.pid_exists(int(process[1])):
            with suppress(OSError):
                draft.unlink()


# Spreadsheets also accept the full-width signs. A plain signed number computes nothing and is left alone.
_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?%?\Z)(\s*[=+\-@＝＋－＠]|[\t\n])")
_PIECE = 100_000


def _defused(cell: Any) -> str:
    # The csv module leaves a lone carriage return unquoted, where it would start a new row.
    text = str(cell.tolist() if isinstance(cell, np.ndarray) else cell).replace("\r\n", "\n").replace("\r", "\n")
    return f"'{text}" if _FORMULA.match(text) else text


def to_csv(frame: pd.DataFrame, index: bool = False) -> str:
    """CSV text in which an apostrophe precedes each cell or name that a spreadsheet would run as a formula."""
    if index:
        frame = frame.reset_index(allow_duplicates=True)
    columns = {
        place: values.astype(object).map(_defused, "ignore") if kind_of(values) in ("category", "vector") else values
        for place, (_, values) in enumerate(frame.reset_index(drop=True).items())
    }
    names = [_defused(column_name(name)) for name in frame.columns]
    return str(pd.DataFrame(columns).to_csv(index=False, header=names, lineterminator="\n"))


def fingerprint(table: pd.DataFrame) -> str:
    """SHA-256 of the names and values in order. The index, the dtypes and the file's format play no part."""
    digest = hashlib.sha256()
    for name, source in named_frame(table).items():
        values = clean_lightly(source)
        kind = kind_of(values) if values.notna().any() else "empty"
        levels = pd.array([], dtype="str")
        if kind == "category":
            codes, levels = pd.factorize(values.array)  # by first appearance, whatever the order of the levels
            numbers = codes.astype(float)
        else:
            numbers = as_vectors(values) if kind == "vector" else as_floats(values)
        # The JSON of [name, kind, rows, levels], in pieces, since a column of ids has millions of levels.
        digest.update(json.dumps([name, kind, len(values), []])[:-2].encode())
        for start in range(0, len(levels), _PIECE):
            piece = json.dumps(levels[start : start + _PIECE].tolist())[1:-1]
            digest.update((f", {piece}" if start else piece).encode())
            progress.checkpoint()
        digest.update(b"]]")
        # Adding zero removes the sign of −0, and a cleaned column leaves infinity free to stand for every NaN.
        for part in np.array_split(numbers, numbers.size // (10 * _PIECE) + 1):
            digest.update(np.where(np.isnan(part), np.inf, part + 0.0).astype("<f8").tobytes())
            progress.checkpoint()
    return digest.hexdigest()

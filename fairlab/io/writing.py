"""Writing a file whole or not at all."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from fairlab.errors import InputError


class CannotWrite(InputError, OSError):
    """The system refused a file. It is still the OSError that a program may expect."""


def write_atomically(path: str | os.PathLike[str], content: str | bytes) -> None:
    """The file is either as it was or complete, whenever the process stops. It keeps its mode, and a link its place."""
    data = content.encode() if isinstance(content, str) else content
    with _drafting(path) as (draft, target):
        with draft.open("wb") as file:
            file.write(data)
            if draft == target:
                return
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def require_folder(path: str | os.PathLike[str]) -> None:
    """Refuse now, before any long work, a path that could not be written afterwards."""
    with _drafting(path):
        pass


@contextmanager
def _drafting(path: str | os.PathLike[str]) -> Iterator[tuple[Path, Path]]:
    """A private place for a draft, and the file that it is to replace. Any failure names the user's own path."""
    try:
        given = Path(os.path.expanduser(path))
        target = Path(os.path.realpath(given))
        if given.is_dir() or (not given.exists() and not target.parent.is_dir()):
            raise InputError(f"Cannot write {path}: name a file in a folder that exists.")
        if given.exists() and not os.access(given, os.W_OK):
            raise PermissionError(errno.EACCES, "The file is read-only")
        if given.exists() and not given.is_file():  # a pipe or a device is written to, never replaced
            yield given, given
            return
        with TemporaryDirectory(dir=target.parent, prefix=".fairlab-") as folder:
            yield Path(folder, target.name), target
    except OSError as error:
        raise CannotWrite(f"Cannot write {path}: {error.strerror or error}. Choose another place.") from None

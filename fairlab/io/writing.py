"""Writing a file whole or not at all."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from fairlab.errors import InputError


def write_atomically(path: str | os.PathLike[str], text: str) -> None:
    """The file is either as it was or complete, whenever the process stops."""
    target = Path(path)
    require_folder(target)
    with TemporaryDirectory(dir=target.parent, prefix=".fairlab-") as folder:
        draft = Path(folder, target.name)
        with draft.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)


def require_folder(target: Path) -> None:
    if not target.parent.is_dir() or target.is_dir():
        raise InputError(f"Cannot write {target}: name a file in a folder that exists.")

import errno
import os
import stat

import pytest

from fairlab import InputError
from fairlab.io.writing import require_folder, write_atomically


def test_saving_keeps_the_mode_and_writes_through_a_link(tmp_path):
    private, link = tmp_path / "report.html", tmp_path / "latest.html"
    private.write_text("old")
    private.chmod(0o600)
    link.symlink_to(private)
    write_atomically(link, "Zoë")
    assert link.is_symlink()
    assert (private.read_bytes(), stat.S_IMODE(private.stat().st_mode)) == ("Zoë".encode(), 0o600)
    assert sorted(tmp_path.iterdir()) == [link, private]


def test_a_pipe_is_written_to_and_stays_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    end = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    write_atomically(pipe, b"bytes")
    assert (os.read(end, 10), pipe.is_fifo()) == (b"bytes", True)
    os.close(end)


def test_a_folder_that_cannot_be_written_is_found_beforehand_and_named(tmp_path, monkeypatch):
    def refuse(path, *_):  # stands in for a folder's mode, which does not stop root
        raise PermissionError(errno.EACCES, "Permission denied", path)

    with pytest.raises(InputError, match="a folder that exists"):
        require_folder(tmp_path / "absent" / "report.html")
    monkeypatch.setattr(os, "mkdir", refuse)
    with pytest.raises(InputError) as refusal:
        require_folder(tmp_path / "report.html")
    assert str(refusal.value) == f"Cannot write {tmp_path / 'report.html'}: Permission denied. Choose another place."


def test_a_failure_midway_leaves_the_old_file(tmp_path, monkeypatch):
    def fill_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (path := tmp_path / "analysis.json").write_text("old")
    monkeypatch.setattr(os, "fsync", fill_disk)
    with pytest.raises(InputError, match=r"analysis\.json: No space left"):
        write_atomically(path, "new")
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])

"""Files are written whole, exports run no formula, and the hash follows the values."""

import csv
import errno
import hashlib
import io
import json
import os
import stat
import struct
import subprocess
import sys

import pandas as pd
import pytest

from fairlab import InputError
from fairlab.io.writing import fingerprint, require_folder, to_csv, write_atomically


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
    monkeypatch.setattr(os, "open", refuse)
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


def test_a_rewritten_file_keeps_its_group(tmp_path):
    groups = [group for group in ([4321] if os.geteuid() == 0 else os.getgroups()) if group != os.getegid()]
    if not groups:
        pytest.skip("needs a user who is in two groups")
    (path := tmp_path / "report.html").write_text("old")
    os.chown(path, -1, groups[0])
    os.utime(path, (0, 0))
    path.chmod(0o640)
    write_atomically(path, "new")
    assert (path.stat().st_gid, stat.S_IMODE(path.stat().st_mode)) == (groups[0], 0o640)
    assert path.stat().st_mtime > 0


def test_the_next_write_removes_what_a_killed_one_left(tmp_path):
    path = tmp_path / "report.html"
    killed = "import os, sys, fairlab.io.writing as writing; os.fsync = lambda _: os._exit(9); "
    killed += "writing.write_atomically(sys.argv[1], 'half')"
    assert subprocess.run([sys.executable, "-c", killed, path], check=False).returncode == 9
    assert [left.is_file() and left != path for left in tmp_path.iterdir()] == [True]
    write_atomically(path, "new")
    assert list(tmp_path.iterdir()) == [path]


def test_a_link_to_itself_is_refused(tmp_path):
    (path := tmp_path / "loop.html").symlink_to(path)
    with pytest.raises(InputError, match="leads back to itself"):
        write_atomically(path, "new")


def parsed(text):
    return list(csv.reader(io.StringIO(text, newline="")))


def test_no_cell_name_or_row_id_can_start_a_formula():
    cells = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t1", "＝1"]
    frame = pd.DataFrame({"=name": cells, "kind": pd.Categorical(cells)}, index=pd.Index(cells, name="@id"))
    assert parsed(to_csv(frame, index=True)) == [["'@id", "'=name", "kind"], *([f"'{cell}"] * 3 for cell in cells)]


def test_a_carriage_return_cannot_start_a_row():
    assert parsed(to_csv(pd.DataFrame({"a": ["x\r=1"]}))) == [["a"], ["x\n=1"]]


def test_numbers_and_plain_text_are_left_alone():
    frame = pd.DataFrame({"gap": [-0.5, None], "text": ["-3", "a = b"]})
    assert parsed(to_csv(frame)) == [["gap", "text"], ["-0.5", "-3"], ["", "a = b"]]


def test_fingerprint_follows_values_not_dtypes():
    table = pd.DataFrame({"a": [0, 2], "b": ["y", "x"]})
    same = pd.DataFrame({"a": pd.array([-0.0, 2], "Float32"), "b": pd.Categorical(["y", "x"], ["z", "y", "x"])})
    assert fingerprint(same.set_axis([5, 6])) == fingerprint(table)
    others = [table, table[::-1], table.assign(a=[0, None]), table.assign(b=["y", "X"]), table.add_prefix("_")]
    assert len(set(map(fingerprint, others))) == len(others)


def test_fingerprint_is_fixed_for_saved_analyses():
    content = b'["a", "number", 2, []]' + struct.pack("<2d", 1, 2.5)
    content += b'["b", "category", 2, ["y", "x"]]' + struct.pack("<2d", 0, 1)
    assert fingerprint(pd.DataFrame({"a": [1, 2.5], "b": ["y", "x"]})) == hashlib.sha256(content).hexdigest()


def test_the_hash_of_many_texts_is_that_of_their_plain_json(monkeypatch):
    monkeypatch.setattr("fairlab.io.writing._PIECE", 2)
    names = ["é", 'b"', "a", "z", "m"]
    expected = hashlib.sha256(json.dumps(["id", "category", 5, names]).encode() + struct.pack("<5d", *range(5)))
    assert fingerprint(pd.DataFrame({"id": names})) == expected.hexdigest()

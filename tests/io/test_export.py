import csv
import hashlib
import io
import json
import struct

import pandas as pd

from fairlab.io.writing import fingerprint, to_csv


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

"""Excel and Parquet, and the limits that every format keeps to."""

import datetime
import gzip
import io
import struct
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

from fairlab import InputError, read_table
from fairlab._utils import progress
from fairlab._utils.frames import as_vectors, clean_column
from fairlab.io.formats import sheets_in
from fairlab.io.options import Options
from fairlab.io.reading import read
from fairlab.io.writing import fingerprint

TABLE = pd.DataFrame(
    {
        "postcode": ["01067", "20095", "04109"],
        "region": ["NA", "EU", "None"],
        "age": [34, 51, 28],
        "rate": [1.234, np.nan, 0.5],
        "applied": np.array(["2024-01-02T09:30", "2024-02-03", "2023-12-28"], dtype="datetime64[us]"),
        "approved": [True, False, True],
    }
)


@pytest.fixture
def in_process(monkeypatch):
    """For tests of values alone, where starting Python for each file would take most of the time."""
    monkeypatch.setattr("fairlab.io.formats._unpacked", lambda job, *arguments, damaged: job(*arguments))


def saved(book):
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def parquet(table):
    file = io.BytesIO()
    pq.write_table(table, file, compression="zstd", store_schema=False)
    return file.getvalue()


def test_every_format_gives_the_same_table_and_fingerprint():
    excel = io.BytesIO()
    TABLE.to_excel(excel, index=False, startrow=2, startcol=1)
    for content in (TABLE.to_csv(index=False).encode(), excel.getvalue(), TABLE.to_parquet()):
        assert_frame_equal(read_table(content), TABLE)
        assert fingerprint(read_table(content)) == fingerprint(TABLE)


def test_several_sheets_need_a_choice():
    content = saved(workbook(Notes=[["About this file"]], Loans=[["age", "sex"], [34, "F"]]))
    with pytest.raises(InputError, match="Set sheet to one of 'Notes', 'Loans'"):
        read_table(content)
    assert sheets_in(content) == ["Notes", "Loans"]
    reading = read(content, Options(sheet="loans"))
    assert reading.table.to_dict("list") == {"age": [34], "sex": ["F"]}
    with pytest.raises(InputError, match="no sheet named 'Lones'"):
        read_table(content, sheet="Lones")


def test_a_sheet_as_people_keep_it():
    book = workbook(
        Loans=[
            ["Loans in 2024"],
            [],
            ["branch", "rate", "amount", "day"],
            ["North", 1.234, "1.200,50 €", datetime.date(2024, 2, 1)],
            [None, 2.345, "2.000 €", "n/a"],
            ["South", "#DIV/0!", "30 €", datetime.date(2024, 3, 1)],
        ]
    )
    book["Loans"].merge_cells("A4:A5")
    table = read_table(saved(book))
    assert table["branch"].tolist() == ["North", "North", "South"]
    assert table["rate"].fillna(-1).tolist() == [1.234, 2.345, -1]
    assert table["amount"].tolist() == [1200.5, 2000, 30]
    assert table["day"].dt.month.fillna(-1).tolist() == [2, -1, 3]


def amounts(*cells):
    return saved(workbook(A=[["amount", "sex"], *([cell, "F"] for cell in cells)]))


@pytest.mark.usefixtures("in_process")
def test_text_among_true_numbers_follows_decimal_and_true_numbers_do_not():
    content = amounts(1.5, "2.500", 1.234, "1.234", 7)
    with pytest.raises(InputError, match=r"'2.500' in 'amount' \(row 3\) can be read in two ways"):
        read_table(content)
    assert read_table(content, decimal=",")["amount"].tolist() == [1.5, 2500, 1.234, 1234, 7]
    assert read_table(content, decimal=".")["amount"].tolist() == [1.5, 2.5, 1.234, 1.234, 7]
    assert read_table(amounts(1.234, "2,5", "3.000"))["amount"].tolist() == [1.234, 2.5, 3000]
    assert "'2.500' as text among true numbers" in read(amounts(1.5, "2.500", "pending")).cautions[0]


@pytest.mark.usefixtures("in_process")
def test_parquet_keeps_types_and_tidies_text():
    table = pd.DataFrame(
        {
            "sex": ["Male", "male ", "Male"],
            "grade": pd.Categorical(["low", "high", "low"], ["low", "high"]),
            "day": ["31/01/2024", "01/02/2024", None],
            "score": [1, -999, 3],
            "tags": [["a"], [], ["b", "c"]],
        },
        index=pd.Index([7, 8, 9], name="case"),
    )
    found = read_table(table.to_parquet(), missing_values=[-999])
    assert found["case"].tolist() == [7, 8, 9]
    assert found["sex"].tolist() == ["Male"] * 3
    assert found["grade"].cat.categories.tolist() == ["low", "high"]
    assert found["day"][1] == pd.Timestamp("2024-02-01")
    assert found["score"].isna().tolist() == [False, True, False]


def zipped(**members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (saved(workbook()), "is empty"),
        (saved(workbook(A=[["a", "b"]])), "no rows"),
        (saved(workbook(A=[["a", "b"], [1, 2]]))[:900], "damaged"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "password"),
        (zipped(table="a,b\n1,2"), "zip archive"),
        (TABLE.to_parquet()[:-30], "damaged"),
        (TABLE.head(0).to_parquet(), "no rows"),
        (b"<stata_dta><header><release>118", "Stata file is damaged"),
    ],
    ids=["empty", "header alone", "cut workbook", "not Excel", "zip", "cut Parquet", "empty Parquet", "cut Stata"],
)
def test_refusals(content, message):
    with pytest.raises(InputError, match=message):
        read_table(content)


def with_cell(address):
    book = workbook(A=[["a", "b"], [1, 2]])
    book["A"][address] = "stray"
    return saved(book)


def with_shared_string(length, uses):
    with zipfile.ZipFile(io.BytesIO(saved(openpyxl.Workbook()))) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    rows = "".join(f'<row r="{row}"><c r="A{row}" t="s"><v>0</v></c></row>' for row in range(1, uses + 1))
    members["xl/worksheets/sheet1.xml"] = f"<worksheet><sheetData>{rows}</sheetData></worksheet>"
    members["xl/sharedStrings.xml"] = f"<sst><si><t>{'x' * length}</t></si></sst>"
    return zipped(**members)


def old_workbook(numbers):
    """An .xls file with these numbers by row and column: BIFF8 records, as the one stream of a compound file."""

    def record(kind, content=b""):
        return struct.pack("<HH", kind, len(content)) + content

    def start(kind):
        return record(0x809, struct.pack("<HH12x", 0x600, kind))

    cells = [record(0x203, struct.pack("<HHHd", *place, 0, number)) for place, number in numbers.items()]
    book = start(5) + record(0x85, struct.pack("<IHBB", 37, 0, 1, 0) + b"A") + record(0xA)
    stream = (book + start(0x10) + b"".join(cells) + record(0xA)).ljust(4096, b"\0")
    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + struct.pack(
        "<16x5H10x9i", 62, 3, 0xFFFE, 9, 6, 1, 1, 0, 4096, -2, 0, -2, 0, 0
    )
    sectors = struct.pack("<10i", -3, -2, *range(3, 10), -2)
    entries = [
        struct.pack("<64sHBB3i36xiQ", name.encode("utf-16-le"), 2 * len(name) + 2, kind, 1, -1, -1, child, first, size)
        for name, kind, child, first, size in [("Root Entry", 5, 1, -2, 0), ("Workbook", 2, -1, 2, 4096)]
    ]
    return header.ljust(512, b"\xff") + sectors.ljust(512, b"\xff") + b"".join(entries).ljust(512, b"\0") + stream


def test_an_old_workbook():
    table = read_table(old_workbook({(0, 0): 34, (0, 1): 1.5, (1, 0): 51, (1, 1): 2}), header_row=0)
    assert table.to_numpy().tolist() == [[34, 1.5], [51, 2]]


def repeated_text(length, rows):
    return pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), ["x" * length])


SMALL_UNTIL_UNPACKED = {
    "gzip": lambda: gzip.compress(b"1,2\n" * 1_000_000),
    "gzip of empty cells": lambda: gzip.compress(b"a,b\n" + b",\n" * 200_000),
    "spaces between columns": lambda: gzip.compress(b"a b c d e\n" + b"1 0 1 0 1\n" * 60_000),
    "lines that end in CR": lambda: gzip.compress(b"a\r" + b"1\r" * 300_000),
    "UTF-16": lambda: gzip.compress(("a;b\n" + ";\n" * 200_000).encode("utf-16")),
    "old workbook with a far cell": lambda: old_workbook({(0, 0): 1, (60_000, 200): 2}),
    "workbook with a far cell": lambda: with_cell("Z100000"),
    "workbook with a shared string": lambda: with_shared_string(30_000, 100),
    "Parquet of one number": lambda: parquet(pa.table({"a": np.zeros(1_000_000)})),
    "Parquet of one text": lambda: parquet(pa.table({"a": repeated_text(10_000, 1_000)})),
    "Parquet of lists": lambda: parquet(pa.table({"a": pa.ListArray.from_arrays([0, 999], repeated_text(9_999, 999))})),
}


@pytest.mark.parametrize("form", SMALL_UNTIL_UNPACKED)
def test_the_unpacked_size_is_limited(form, monkeypatch):
    monkeypatch.setenv("FAIRLAB_MAX_UNPACKED_MB", "2")
    content = SMALL_UNTIL_UNPACKED[form]()
    assert len(content) < 50_000
    with pytest.raises(InputError, match=r"the limit is 2 MB.*FAIRLAB_MAX_UNPACKED_MB"):
        read_table(content)


def test_columns_are_limited(monkeypatch):
    with pytest.raises(InputError, match="16,384 columns"):
        read_table(with_cell("XFD3"))
    for content in (TABLE.to_csv(index=False).encode(), TABLE.to_parquet()):
        monkeypatch.setenv("FAIRLAB_MAX_COLUMNS", "6")
        assert read_table(content).shape == (3, 6)
        monkeypatch.setenv("FAIRLAB_MAX_COLUMNS", "5")
        with pytest.raises(InputError, match=r"6 columns; the limit is 5.*FAIRLAB_MAX_COLUMNS"):
            read_table(content)


def test_reading_can_be_cancelled_midway():
    def stop(label, share):
        if share:
            raise progress.Cancelled(label)

    with progress.listen(stop), pytest.raises(progress.Cancelled, match="Reading the file"):
        read_table(b"a,b\n" + b"1,2\n" * 5_000)


def with_sheet(xml, **sheets):
    """A workbook whose last sheet holds this XML."""
    book = workbook(**sheets or {"A": []})
    if len(sheets) > 1:
        book.worksheets[-1].sheet_state = "hidden"
    with zipfile.ZipFile(io.BytesIO(saved(book))) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members[f"xl/worksheets/sheet{len(book.worksheets)}.xml"] = xml
    return zipped(**members)


FAR = "<worksheet><sheetData><row><c><v>1</v></c></row>{}</sheetData></worksheet>"


@pytest.mark.parametrize("address", ["SF200000", "XFD1048576"])
def test_a_library_that_takes_too_much_is_stopped(address, monkeypatch):
    monkeypatch.setenv("FAIRLAB_MAX_UNPACKED_MB", "2")
    monkeypatch.setattr("fairlab.io.formats._LIBRARY_BYTES", 50e6)
    with pytest.raises(InputError, match="FAIRLAB_MAX_UNPACKED_MB"):
        read_table(with_sheet(FAR.format(f'<row><c r="{address}"><v>1</v></c></row>')))
    assert not [child for child in psutil.Process().children() if "unpacking" in " ".join(child.cmdline())]


def test_only_the_sheet_that_is_read_is_measured(monkeypatch):
    monkeypatch.setenv("FAIRLAB_MAX_UNPACKED_MB", "2")
    far = FAR.format('<row><c r="Z100000"><v>1</v></c></row>')
    content = with_sheet(far, People=[["age", "sex"], [34, "F"]], Lookup=[])
    assert read_table(content).to_dict("list") == {"age": [34], "sex": ["F"]}
    with pytest.raises(InputError, match="FAIRLAB_MAX_UNPACKED_MB"):
        read_table(content, sheet="Lookup")


def test_hidden_rows_are_read_and_rows_keep_their_numbers():
    book = workbook(A=[[], ["", "Title"], ["", "age", "sex"], ["", 34, "F"], [], ["", 51, "M"]])
    book["A"].row_dimensions[4].hidden = True
    reading = read(saved(book))
    assert reading.table["age"].tolist() == [34, 51]
    assert (reading.places.name, reading.places.tolist()) == ("Row", [4, 6])


@pytest.mark.parametrize(("number", "form"), [(-1e15, "yyyy-mm-dd"), (1e15, "[h]:mm:ss"), (1e10, "[h]:mm:ss")])
def test_a_cell_that_breaks_the_library_is_named(number, form):
    book = workbook(A=[[], ["when", "sex"], [1, "F"], [number, "M"]])
    book["A"]["A4"].number_format = form
    with pytest.raises(InputError, match="Row 4 has a cell that is formatted as a date or a time"):
        read_table(saved(book))


@pytest.mark.usefixtures("in_process")
def test_true_and_one_in_a_sheet_are_one_value():
    content = saved(workbook(A=[["hired", "sex"], *([cell, "F"] for cell in (True, 1, 0, False))]))
    assert read_table(content)["hired"].tolist() == [True, True, False, False]


def column_in_parquet(values, **options):
    pq.write_table(pa.table({"x": values, "y": range(len(values))}), file := io.BytesIO(), **options)
    return read_table(file.getvalue())["x"]


def test_a_library_that_crashes_at_shutdown_loses_no_file(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import atexit, os; atexit.register(os._exit, 134)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert column_in_parquet([3, 4]).tolist() == [3, 4]


def test_delta_encoded_text_is_read_and_measured(monkeypatch):
    delta = {"use_dictionary": False, "column_encoding": {"x": "DELTA_BYTE_ARRAY"}}
    assert column_in_parquet(["north", "northeast"], **delta).tolist() == ["north", "northeast"]
    monkeypatch.setenv("FAIRLAB_MAX_UNPACKED_MB", "2")
    with pytest.raises(InputError, match="the limit is 2 MB"):
        column_in_parquet(["x" * 10_000] * 1_000, **delta)


@pytest.mark.usefixtures("in_process")
def test_parquet_dates_far_ahead_do_not_wrap():
    dates = [datetime.datetime(9999, 12, 31), datetime.datetime(2020, 1, 1)]
    assert column_in_parquet(dates, use_deprecated_int96_timestamps=True, store_schema=False).tolist() == dates


@pytest.mark.parametrize("kind", [pa.int64(), pa.uint64(), pa.decimal128(18, 0)])
@pytest.mark.usefixtures("in_process")
def test_long_whole_numbers_do_not_merge(kind):
    ids = [10**17, 10**17 + 1, None]
    assert clean_column(column_in_parquet(pa.array(ids, kind))).tolist()[:2] == [str(ids[0]), str(ids[1])]


@pytest.mark.usefixtures("in_process")
def test_a_long_parquet_file_has_the_same_values_with_repeated_text_as_categories(monkeypatch):
    table = pd.DataFrame(
        {"id": list("abcdefghij"), "sex": ["Male", "male ", None, "Female", "Male"] * 2, "pay": ["1,5", "2"] * 5},
        index=pd.Index(range(10, 20), name="case"),
    )
    short = read_table(table.to_parquet())
    monkeypatch.setattr("fairlab.io.formats.LONG_TABLE", 5)
    long = read_table(table.to_parquet())
    assert long.dtypes.astype(str).tolist() == ["int64", "str", "category", "float64"]
    assert_frame_equal(long.astype({"sex": "str"}), short)


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize("version", [114, 118])
def test_stata_is_read_with_its_labels(version):
    table = pd.DataFrame({"sex": [1, 2, 1], "town": ["Ely", "", "Rye"], "pay": [1.5, np.nan, 3]})
    table.to_stata(file := io.BytesIO(), write_index=False, version=version, value_labels={"sex": {1: "F", 2: "M"}})
    found = read_table(file.getvalue())
    assert_frame_equal(found.astype({"sex": "str"}), table.assign(sex=["F", "M", "F"], town=["Ely", None, "Rye"]))


def test_a_long_text_that_stata_stores_once_is_measured(monkeypatch):
    pd.DataFrame({"note": ["x" * 10_000] * 1_000}).to_stata(file := io.BytesIO(), version=118)
    monkeypatch.setenv("FAIRLAB_MAX_UNPACKED_MB", "2")
    with pytest.raises(InputError, match="the limit is 2 MB"):
        read_table(file.getvalue())


@pytest.mark.parametrize(
    ("start", "name"),
    [(b"$FL2@(#) ", "SPSS"), (bytes(12) + b"\xc2\xea\x81\x60", "SAS"), (b"HEADER RECORD*******LIBRARY", "SAS")],
)
def test_other_programs_files_are_named(start, name):
    with pytest.raises(InputError, match=f"This is an? {name} file"):
        read_table(start + bytes(100))


@pytest.mark.parametrize("kind", [pa.string_view(), pa.large_string(), pa.dictionary(pa.int8(), pa.string())])
def test_each_of_arrows_kinds_of_text(kind):
    assert column_in_parquet(pa.array(["north", "south"], kind)).tolist() == ["north", "south"]


@pytest.mark.usefixtures("in_process")
def test_columns_of_vectors_stay_whole():
    vectors = np.random.default_rng(0).normal(size=(3, 600)).astype("float32")
    for kind in (pa.list_(pa.float32()), pa.list_(pa.float32(), 600)):
        assert np.array_equal(as_vectors(clean_column(column_in_parquet(pa.array(list(vectors), kind)))), vectors)


@pytest.mark.usefixtures("in_process")
def test_a_stata_quantity_with_labelled_codes_is_a_number():
    table = pd.DataFrame({"age": [*range(30, 40), 89, 99], "hours": [*range(5, 15), 0, -1], "race": [1, 2, 7] * 4})
    labels = {
        "age": {89: "89 or older", 99: "Refused"},
        "hours": {0: "None", -1: "No answer"},
        "race": {1: "A", 2: "B"},
    }
    table.to_stata(
        file := io.BytesIO(), write_index=False, value_labels=labels, variable_labels={"age": "Age in years"}
    )
    reading = read(file.getvalue())
    assert reading.table["age"].fillna(-9).tolist() == [*range(30, 40), 89, -9]
    assert reading.table["hours"].fillna(-9).tolist() == [*range(5, 15), 0, -9]
    assert reading.table["race"][:3].tolist() == ["A", "B", 7]
    assert reading.table.attrs == {"labels": {"age": "Age in years"}}
    assert len(reading.cautions) == 3
    assert read(file.getvalue(), Options(types={"age": "number"})).table["age"].max() == 99

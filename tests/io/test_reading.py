"""Text tables as people save them give the values of the clean file, or a message that names the cause."""

import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from fairlab import FairlabWarning, InputError, read_table
from fairlab.cli.report import as_flag
from fairlab.io.options import Options, as_control
from fairlab.io.reading import read, read_text

CLEAN = """\
name,postcode,religion,region,age,income,applied,approved
Zoë Müller,01067,None,NA,34,52000.5,2024-01-15,yes
"Smith, John",20095,Catholic,EU,51,1250000.75,2024-02-03,no
José García,04109,None,NA,,-830.25,2023-12-28,yes
"""
SEMICOLONS = """\
name;postcode;religion;region;age;income;applied;approved
Zoë Müller;01067;None;NA;34;52.000,50 €;15.01.2024;yes
Smith, John;20095;Catholic;EU;51;1.250.000,75 €;03.02.2024;no
José García;04109;None;NA;?;-830,25 €;28.12.2023;yes
"""
EXPECTED = pd.DataFrame(
    {
        "name": ["Zoë Müller", "Smith, John", "José García"],
        "postcode": ["01067", "20095", "04109"],
        "religion": ["None", "Catholic", "None"],
        "region": ["NA", "EU", "NA"],
        "age": [34, 51, np.nan],
        "income": [52000.5, 1250000.75, -830.25],
        "applied": np.array(["2024-01-15", "2024-02-03", "2023-12-28"], dtype="datetime64[us]"),
        "approved": ["yes", "no", "yes"],
    }
)
ROWS = list(csv.reader(io.StringIO(CLEAN)))
HEADER, BODY = CLEAN.split("\n", 1)


def written(rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


SAME = {
    "clean": CLEAN,
    "semicolons, decimal commas, thousands and currency": SEMICOLONS,
    "tabs": written(delimiter="\t"),
    "vertical bars": written(delimiter="|"),
    "all quoted": written(quoting=csv.QUOTE_ALL),
    "old Mac line ends": written(lineterminator="\r"),
    "no last line end": CLEAN.rstrip(),
    "gzip": gzip.compress(CLEAN.encode()),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": written(delimiter="\t").encode("utf-16"),
    "UTF-16 without BOM": CLEAN.encode("utf-16-le"),
    "UTF-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "Windows-1252": SEMICOLONS.encode("cp1252"),
    "accents apart": CLEAN.replace("ë", "e\u0308"),
    "title rows": "Applications in 2024\nPrinted by the branch office\n\n" + CLEAN,
    "title padded to the width": "Applications;;;;;;;\n;;;;;;;\n" + SEMICOLONS,
    "empty rows": f"\n{HEADER}\n\n,,,,,,,\n   \n{BODY},,,,,,,\n\n",
    "empty columns": written([["", *row[:2], "", *row[2:], ""] for row in ROWS]),
    "spare delimiter after the rows only": written([ROWS[0], *([*row, ""] for row in ROWS[1:])]),
    "spaces after commas": "\n".join(", ".join(f'"{c}"' if "," in c else c for c in row) for row in ROWS),
    "padded cells": written([[f" {cell}\xa0" for cell in row] for row in ROWS]),
    "sep line": "sep=;\n" + SEMICOLONS,
    "repeated header": CLEAN.replace("José", f"{HEADER}\nJosé"),
}


def encoded(content):
    return content.encode() if isinstance(content, str) else content


@pytest.mark.parametrize("form", SAME)
def test_same_as_the_clean_file(form):
    reading = read(encoded(SAME[form]))
    assert_frame_equal(reading.table, EXPECTED)
    assert reading.cautions == []


@pytest.mark.parametrize(
    ("content", "mention"),
    [
        (CLEAN + 'Total,,,,85,"1,301,171.00",,\n', "line 5"),
        (CLEAN + "\nSource: the branch office\n", "line 6"),
        (f"{HEADER}\n,,,,years,EUR,,\n{BODY}", "line 2"),
        ("Exported,2024-03-01\nBy,system\n" + CLEAN, "line 3"),
        ("Loans, by branch, region, age, and sex\n" + CLEAN, "line 2"),
        ("Person,Person,Person,Person,Person,Loan,Loan,Loan\n" + CLEAN, "line 2"),
    ],
    ids=["totals", "footnote", "units", "export details", "title with commas", "group names"],
)
def test_rows_that_are_not_data_are_left_out_with_a_warning(content, mention):
    with pytest.warns(FairlabWarning, match=mention):
        assert_frame_equal(read_table(content.encode()), EXPECTED)


def test_a_first_row_with_its_numbers_missing_is_not_a_row_of_units():
    assert read_table(b"name,age,pay\nAnn,NA,?\nBo,30,5\nCy,41,6\n")["name"].tolist() == ["Ann", "Bo", "Cy"]


def test_a_category_called_total_is_not_a_row_of_totals():
    assert read_table(b"disability,age\nTotal,30\nPartial,41\nTotal,52\n")["age"].tolist() == [30, 41, 52]


def test_paths_open_files_and_text_buffers(tmp_path):
    path = tmp_path / "misnamed.xlsx"
    path.write_bytes(CLEAN.encode())
    with path.open("rb") as file:
        for source in (path, str(path), file, io.StringIO(CLEAN)):
            assert_frame_equal(read_table(source), EXPECTED)
    for source in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(InputError, match="Cannot open"):
            read_table(source)


def test_notes_say_how_the_file_was_read():
    notes = " ".join(read(("Title\n" + SEMICOLONS).encode("cp1252"), name="loans.csv").notes)
    for fact in ["loans.csv has 3 rows", "Windows-1252", "semicolons", "line 2", "decimal comma: 'income'", "'?'"]:
        assert fact in notes


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_far_into_a_file_decides_its_encoding(encoding):
    text = "name,note\n" + f"Ann,{'x ' * 500}\n" * 1_200 + "Zoë,€\n"
    assert read_table(text.encode(encoding)).iloc[-1].tolist() == ["Zoë", "€"]


def test_quoted_line_breaks_and_quotation_marks():
    table = read_table(b'a,note\r\n1,"first\r\nsecond, more"\r\n2,"say ""no"""\r\n3,5" disk\r\n')
    assert table["note"].tolist() == ["first\nsecond, more", 'say "no"', '5" disk']


def test_quotation_marks_escaped_by_backslashes():
    assert read_table(b'a,note\n1,"say \\"no\\", twice"\n2,"b"\n')["note"].tolist() == ['say "no", twice', "b"]


def test_columns_aligned_with_spaces():
    table = read_table(b'age  sex  town\n 34  F    "New York" \n  5  M    Leeds\n')
    assert table.to_dict("list") == {"age": [34, 5], "sex": ["F", "M"], "town": ["New York", "Leeds"]}


def test_repeated_and_empty_names_are_told_apart():
    table = read_table(b",score,score,score (2)\n0,1,2,3\n1,4,5,6\n")
    assert table.iloc[0].to_dict() == {"column 1": 0, "score": 1, "score (3)": 2, "score (2)": 3}


def test_markup_stays_as_it_is():
    table = read_table(b"<img src=x>,b\n<script>1</script>,=1+1\n")
    assert table.to_dict("list") == {"<img src=x>": ["<script>1</script>"], "b": ["=1+1"]}


@pytest.mark.parametrize("name", ["BMI", "MZ", "ID3", "PAR1"])
def test_a_first_name_that_starts_like_a_binary_format(name):
    assert read_table(f"{name},sex\n22,F\n".encode())[name].tolist() == [22]


def test_read_text_gives_every_cell_as_written():
    table = read_text(b"a;b;note\n007;NA;1.10\nTotal;'=1+1\n")
    assert table.to_dict("list") == {"a": ["007", "Total"], "b": ["NA", "'=1+1"], "note": ["1.10", ""]}
    assert read_text(b"a,b\n").to_dict("list") == {"a": [], "b": []}


def test_one_row():
    assert read_table(b"age,sex\n34,F\n").to_dict("list") == {"age": [34], "sex": ["F"]}


def test_numbered_columns_are_names():
    assert read_table(b"0,1,2,y\n0,1,2.5,no\n1,1,0.5,yes\n").columns.tolist() == ["0", "1", "2", "y"]


def test_arguments_override_guesses():
    content = "made,by,me,today\nimię:płaca\nŁucja:1,234\n".encode("cp1250")
    table = read_table(content, encoding="cp1250", delimiter=":", decimal=",", header_row=2)
    assert table.to_dict("list") == {"imię": ["Łucja"], "płaca": [1.234]}


def test_a_file_without_names():
    content = b"39,State-gov,Male\n50,Private,Male\n"
    with pytest.raises(InputError, match=r"Line 1 looks like data.*header_row=0"):
        read_table(content)
    assert read_table(content, header_row=0)["column 1"].tolist() == [39, 50]


def test_ragged_rows():
    short, long = b"a,b,c\n1,x,5\n2,y\n3,z,7\n", b"a,b,c\n1,x,5\n2,Smith, J,6\n3,z,7\n"
    with pytest.raises(InputError, match=r"Line 3 has 2 cells where 3 .* ragged_rows='pad'"):
        read_table(short)
    assert read_table(short, ragged_rows="pad")["c"].fillna(-1).tolist() == [5, -1, 7]
    with pytest.raises(InputError, match="Line 3 has 4 cells"):
        read_table(long, ragged_rows="pad")
    skipped = read(long, Options(ragged_rows="skip"))
    assert skipped.table["c"].tolist() == [5, 7]
    assert any("Left out 1 line" in note for note in skipped.notes)


PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1\0\0\0\1\x08\x06\0\0\0\x1f\x15\xc4\x89\0\0\0\0IEND\xaeB`\x82"


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"", {}, "empty"),
        (b"\n \n,,\n", {}, "empty"),
        (b"\xef\xbb\xbf", {}, "empty"),
        (b"age,sex\n", {}, "column names .* but no rows"),
        (PNG, {}, "not a table"),
        (PNG[:18], {}, "not a table"),
        (b"GIF89a\1\0\1\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\1\0\1\0\0\2\1D\0;", {}, "not a table"),
        (b"a,b\n1,x\0\n", {}, "NUL characters"),
        (b'[{"age": 34}]', {}, "JSON"),
        (b"<!DOCTYPE html><table></table>", {}, "web page"),
        (gzip.compress(CLEAN.encode())[:-20], {}, "cut short"),
        (b'a,b\n1,x\n2,"open\n3,y\n4,"z"\n', {}, "quotation mark on line 3"),
        (b"a,b,c\n1,x,5\n2,Smith, J,\n3,z,7\n", {}, "Line 3 has 4 cells"),
        (b"a,b\nx,1,5\ny,2,5\n", {}, "Line 2 has 3 cells where 2"),
        ("a,b\nZoë,1".encode("cp1252"), {"encoding": "utf-8"}, "not valid utf-8"),
        (b"a,b\n1,2", {"encoding": "klingon"}, "no text encoding"),
        (b"a,b\n1,2", {"delimiter": ";;"}, "one character"),
        (b"a,b\n1,2", {"decimal": "x"}, "decimal must be"),
        (b"a,b\n1,2", {"header_row": 9}, "header_row is 9"),
        (b"age,b\n1,2", {"types": {"agee": "number"}}, "Did you mean 'age'"),
    ],
)
def test_refusals_name_the_cause(content, options, message):
    with pytest.raises(InputError, match=message):
        read_table(content, **options)


def test_adult_survives_a_round_trip(adult):
    table = adult[0].head(5_000)
    assert_frame_equal(read_table(table.to_csv(index=False).encode()), table)


def test_damaged_files_are_read_or_refused_but_never_crash():
    random = np.random.default_rng(0)
    refused = 0
    for _ in range(20):
        content = bytearray(CLEAN.encode())
        for place in random.integers(len(content), size=3):
            content[place] = random.choice(list(b'\0\n",;. \xff1'))
        try:
            assert 1 <= len(read(bytes(content)).table) <= 6
        except InputError:
            refused += 1
    assert 0 < refused < 20


def test_stray_quotation_marks_that_join_rows_are_warned_of_and_an_address_is_not():
    (caution,) = read(b'name,town,hired\nAnn,Ely,yes\nBo,"Ely,no\nCy,Rye",yes\nDi,Rye,no\n').cautions
    assert caution.startswith("From line 3, quotation marks join")
    assert read(b'name,town,hired\nAnn,"1 High St,\nEly",yes\nDi,Rye,no\n').cautions == []


@pytest.mark.parametrize(
    "content",
    [
        b'"sex" "pay"\n"1" "F" 30\n"2" "M" 41\n',
        b'"sex","pay"\n"1","F",30\n"2","M",41\n',
        b"sex\tpay\n1\tF\t30\n2\tM\t41\n",
    ],
)
def test_row_names_as_r_writes_them(content):
    reading = read(content)
    assert reading.table.to_dict("list") == {"row name": [1, 2], "sex": ["F", "M"], "pay": [30, 41]}
    assert reading.cautions == []


def test_a_title_over_a_file_without_names():
    content = b"|sample\n39, State-gov, Male\n50, Private, Male\n"
    with pytest.raises(InputError, match=r"Line 2 looks like data.*header_row=0"):
        read_table(content)
    with pytest.warns(FairlabWarning, match="The rows start on line 2; left out 1 line above"):
        assert read_table(content, header_row=0)["column 1"].tolist() == [39, 50]


def test_a_sparse_first_row_is_no_title():
    assert read_table(b"1,,\n2,a,b\n3,c,d\n", header_row=0)["column 1"].tolist() == [1, 2, 3]


@pytest.mark.parametrize("first", ["1", "Ann"])
def test_years_are_names(first):
    table = read_table(f"id,2019,2021,y\n{first},10,12,yes\n2,11,14,no\n".encode(), types={"id": "category"})
    assert table.columns.tolist() == ["id", "2019", "2021", "y"]


def test_each_row_keeps_its_line():
    places = read(b'Title\n\na,b\n1,"two\nlines"\n\n2,x\n').places
    assert (places.name, places.tolist()) == ("Line", [4, 7])


@pytest.mark.parametrize(
    ("wording", "advice"),
    [(as_control, "Set “Decimal mark” to point for 1.234, or"), (as_flag, "Set --decimal '.' for 1.234, or")],
)
def test_messages_name_the_options_as_the_analyst_knows_them(wording, advice):
    with pytest.raises(InputError, match=advice):
        read(b"amount;decision\n1.234;yes\n", wording=wording)


def staff(*names):
    return "\r\n".join(["name;pay", *(f"{name};{4000 + 37 * row}" for row, name in enumerate(names))])


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1250", ["Łukasz Wiśniak", "Małgorzata Dąbek", "Elżbieta Żurek", "Michał Gęsior", "Księgowość"]),
        ("cp1250", ["muž", "žena", "účetní"]),
        ("cp1251", ["Иван Петров", "Анна Смирнова"]),
        ("cp1252", ["Hélène", "François", "Benoît"]),
        ("cp1252", ["Muñoz", "Peña"]),
        ("cp1252", ["Søren Ågård", "Bjørn Næss"]),
        ("cp1252", ["£ band", "O’Brien"]),
    ],
)
def test_text_saved_by_windows(encoding, names):
    assert read(staff(*names).encode(encoding)).table["name"].tolist() == names


def test_letters_that_two_encodings_fit_are_asked_about():
    names = ["Ayşe Yılmaz", "İbrahim Doğan"]
    content = staff(*names).encode("cp1254")
    assert "encoding='Windows-1254'" in " ".join(read(content).cautions)
    with pytest.raises(InputError, match="encoding='Windows-1250' for 'Jiří', 'Dvořák'"):
        read(staff("Jiří Dvořák", "Tomáš Černý", "Lucie Němcová").encode("cp1250"))
    assert read_table(content, encoding="Windows-1254")["name"].tolist() == names


def test_rows_are_the_same_in_batches_of_any_size(monkeypatch):
    monkeypatch.setattr("fairlab.io.formats._BATCH_CELLS", 5)
    content = "Title\n" + CLEAN.replace("José", f",,,,,,,\n{HEADER}\nJosé") + "Source: the branch office\n"
    assert_frame_equal(read(content.encode()).table, EXPECTED)

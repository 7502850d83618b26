"""What the cells of a column are taken to mean."""

import numpy as np
import pandas as pd
import pytest

from fairlab import FairlabWarning, InputError, Spec, read_table
from fairlab.data.dataset import prepare
from fairlab.io.columns import convert
from fairlab.io.options import Options
from fairlab.io.reading import read


def file_of(*cells, delimiter=";"):
    return "\n".join([f"x{delimiter}y", *(f'"{cell}"{delimiter}a' for cell in cells)]).encode()


def values(table):
    return [None if pd.isna(value) else value for value in table["x"]]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "2", "-0,125"], [1.5, 2, -0.125]),
        (["1,234.5", "2,000"], [1234.5, 2000]),
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["1.234.567", "2.000"], [1234567, 2000]),
        (["0.125", "1.234"], [0.125, 1.234]),
        (["1 234,5", "2\xa0000", "3\u202f000"], [1234.5, 2000, 3000]),
        (["1'234.50", "2’000"], [1234.5, 2000]),
        (["12,34,567", "1,000"], [1234567, 1000]),
        (["$1,200.00", "-$5", "$-6", "($7.50)", "$(8)", "9"], [1200, -5, -6, -7.5, -8, 9]),
        (["12 EUR", "13,50 EUR"], [12, 13.5]),
        (["４６．５", "－２", "7"], [46.5, -2, 7]),
        (["12.5%", "7 %", "0"], [12.5, 7, 0]),
        (["−3", "4-", "+5", ".5", "6."], [-3, -4, 5, 0.5, 6]),
        (["1.5E+03", "2e-2"], [1500, 0.02]),
        (["1", "NA", "?", "n/a", "", "#DIV/0!", "-"], [1, None, None, None, None, None, None]),
        (["1", "inf", "-inf"], [1, np.inf, -np.inf]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["01067", "20095", "?"], ["01067", "20095", None]),
        (["12345678901234567890", "12345678901234567891"], ["12345678901234567890", "12345678901234567891"]),
        (["٣", "٤"], ["٣", "٤"]),
        (["2E5", "3E1"], ["2E5", "3E1"]),
        (["1-5", "6-10", "1.2.3"], ["1-5", "6-10", "1.2.3"]),
        (["None", "NA", "?", "null", "Hindu", "#N/A"], ["None", "NA", "?", "null", "Hindu", None]),
        (["NA", "NA"], ["NA", "NA"]),
        (["male", "Male", " MALE ", "Male", "New  York", "New York", "New York"], ["Male"] * 4 + ["New York"] * 3),
    ],
)
def test_values(cells, expected):
    reading = read(file_of(*cells))
    assert values(reading.table) == expected
    assert reading.cautions == []


def test_floats_keep_every_digit():
    numbers = np.random.default_rng(0).normal(size=500) * 10.0 ** np.arange(-250, 250)
    assert values(read_table(file_of(*numbers.tolist()))) == numbers.tolist()


def test_merged_spellings_are_reported_and_ids_are_not_merged():
    assert "'male' became 'Male'" in " ".join(read(file_of("Male", "male", "Male")).notes)
    ids = [f"{letter}{number}x" for letter in "aA" for number in range(40)]
    assert values(read_table(file_of(*ids))) == ids


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2024-01-31", "2024/2/3"], ["2024-01-31", "2024-02-03"]),
        (["31/01/2024", "03/02/2024"], ["2024-01-31", "2024-02-03"]),
        (["1/31/2024", "2/3/2024"], ["2024-01-31", "2024-02-03"]),
        (["01.02.2024", "03.02.2024"], ["2024-02-01", "2024-02-03"]),
        (["3 Sept 2024", "March 1st, 2024", "05AUG2024"], ["2024-09-03", "2024-03-01", "2024-08-05"]),
        (["1/31/2024 12:05 AM", "1/31/2024 1:05:30 PM"], ["2024-01-31 00:05", "2024-01-31 13:05:30"]),
        (["2024-01-31T23:30:00.25+02:00", "2024-02-01T01:00Z"], ["2024-01-31 23:30:00.25", "2024-02-01 01:00"]),
        (["9999-12-31", "NA", "1500-01-01"], ["9999-12-31", None, "1500-01-01"]),
    ],
)
def test_dates(cells, expected):
    reading = read(file_of(*cells))
    assert values(reading.table) == [text and pd.Timestamp(text) for text in expected]
    assert reading.cautions == []


@pytest.mark.parametrize(
    ("cell", "setting", "meanings"),
    [
        ("1.234", "decimal", {".": 1.234, ",": 1234}),
        ("1,234", "decimal", {".": 1234, ",": 1.234}),
        ("01/02/2024", "day_first", {True: pd.Timestamp("2024-02-01"), False: pd.Timestamp("2024-01-02")}),
    ],
)
def test_two_readings_are_refused_until_an_argument_settles_them(cell, setting, meanings):
    with pytest.raises(InputError, match=rf"'{cell}' in 'x' \(line 2\).* Set {setting}="):
        read_table(file_of(cell))
    for option, meaning in meanings.items():
        assert values(read_table(file_of(cell), **{setting: option})) == [meaning]


def test_other_columns_settle_a_convention():
    reading = read(b"x;rate;day;due\n1.234;0,5;01/02/2024;28/02/2024\n")
    assert any("set decimal to change that: 'x'" in note for note in reading.notes)
    table = reading.table
    assert table.iloc[0].tolist() == [1234, 0.5, pd.Timestamp("2024-02-01"), pd.Timestamp("2024-02-28")]


def test_columns_that_disagree_settle_nothing():
    with pytest.raises(InputError, match="decimal="):
        read_table(b"x;a;b\n1.234;0,5;0.5\n")
    with pytest.warns(FairlabWarning, match="disagree on decimal"):
        assert read_table(b"a;b\n0,5;0.5\n").iloc[0].tolist() == [0.5, 0.5]


def test_a_comma_separated_file_is_taken_to_have_decimal_points():
    with pytest.warns(FairlabWarning, match="decimal=','"):
        assert values(read_table(file_of("1.234", "2,500", delimiter=","))) == [1.234, 2500]


@pytest.mark.parametrize(
    ("cells", "mention"),
    [
        (["10", "20", "pending"], r"'pending' \(first on line 4\).*types=\{'x': 'number'\}"),
        (["1.5", "2.5", "3,5"], "'3,5'"),
        (["1 2", "3", "4"], "'1 2'"),
        (["2024-01-31", "2024-02-30", "2024-03-01"], "'2024-02-30'"),
        (["31/01/2024", "30/01/2024", "01/29/2024"], "'01/29/2024'"),
        (["$5", "€6"], "mixes units"),
        (["50%", "0.5"], "mixes units"),
    ],
)
def test_doubtful_columns_stay_as_written_with_a_warning(cells, mention):
    with pytest.warns(FairlabWarning, match=mention):
        assert values(read_table(file_of(*cells))) == cells


def test_arguments_settle_a_stray_word():
    content = file_of("10", "-999", "Pending")
    assert values(read_table(content, missing_values=["pending", -999])) == [10, None, None]
    assert read(content, Options(types={"x": "category"})).cautions == []
    with pytest.warns(FairlabWarning, match="'Pending' is no number"):
        assert values(read_table(content, types={"x": "number"})) == [10, -999, None]


def test_types_override_codes_and_numbers():
    assert values(read_table(file_of("007", "010"), types={"x": "number"})) == [7, 10]
    assert values(read_table(file_of("250.10", "250.1"), types={"x": "category"})) == ["250.10", "250.1"]


def test_guessed_centuries_and_none_among_numbers_warn():
    with pytest.warns(FairlabWarning, match="Two-digit years"):
        assert values(read_table(file_of("31/01/24"))) == [pd.Timestamp("2024-01-31")]
    with pytest.warns(FairlabWarning, match="if it means 0"):
        assert values(read_table(file_of("None", "2"))) == [None, 2]


@pytest.mark.parametrize(
    ("cells", "code", "expected"),
    [
        (["-999.0", "-999.00", "-999", "999", "2.5"], -999, [None, None, None, 999, 2.5]),
        (["-999,00", "-999.0", "−999", "2,5"], "-999", [None, None, None, 2.5]),
        (["-999", "3"], "-999.0", [None, 3]),
        (["-999.000", "2.5"], -999, [None, 2.5]),
        (["-999.000", "-999", "2,5"], -999, [-999_000, None, 2.5]),
        (["099", "99", "100"], 99, ["099", None, "100"]),
        (["-999.0", "north", "south"], -999, [None, "north", "south"]),
    ],
)
def test_a_numeric_code_is_missing_however_it_is_written(cells, code, expected):
    reading = read(file_of(*cells), Options(missing_values=[code]))
    assert values(reading.table) == expected
    assert reading.cautions == []


def test_a_code_that_matches_nothing_warns():
    with pytest.warns(FairlabWarning, match="No cell holds '-99', 'n/k', given in missing_values"):
        assert values(read_table(file_of("-999", "1", "2"), missing_values=[-99, "n/k", 2])) == [-999, 1, None]


def test_codes_by_column():
    content = b"age,tenure\n99,3\n40,99\n-1,-1\n"
    for source in (content, read_table(content).to_parquet()):
        table = read_table(source, missing_values={"tenure": 99, "*": [-1]})
        assert table.fillna(0).to_dict("list") == {"age": [99, 40, 0], "tenure": [3, 0, 0]}
    with pytest.warns(FairlabWarning, match="No cell of 'tenure' holds '40'"):
        read_table(content, missing_values={"tenure": [40]})
    with pytest.raises(InputError, match="Did you mean 'tenure'"):
        read_table(content, missing_values={"tenur": [99]})


@pytest.mark.parametrize("cells", [["1 2", "12", "A", "B", "C"], ["mA", "MA", "MA"]])
def test_different_codes_stay_different(cells):
    assert values(read_table(file_of(*cells))) == cells


def test_short_codes_are_merged_only_with_a_warning_that_says_how_to_undo_it():
    content = file_of("A", "a", "A")
    with pytest.warns(FairlabWarning, match=r"'a' became 'A'.*types=\{'x': 'category'\}"):
        assert values(read_table(content)) == ["A"] * 3
    assert values(read_table(content, types={"x": "category"})) == ["A", "a", "A"]


@pytest.mark.parametrize("cells", [["1.1", "1.10", "1.2", "1.20"], ["1", "1-", "2", "2-"]])
def test_numbers_that_may_be_codes_are_announced_and_can_be_kept_as_written(cells):
    with pytest.warns(FairlabWarning, match=rf"'x' has both '{cells[0]}' and '{cells[1]}'.*'category'"):
        read_table(file_of(*cells))
    reading = read(file_of(*cells, "NA"), Options(types={"x": "category"}))
    assert (values(reading.table), reading.cautions) == ([*cells, None], [])


def test_serial_numbers_can_be_set_to_dates():
    cells, expected = [45322, 45322.75, 20240131, 2024], ["2024-01-31", "2024-01-31 18:00", "2024-01-31", None]
    expected = [text and pd.Timestamp(text) for text in expected]
    assert values(convert(pd.Series(cells), "date").to_frame("x")) == expected
    with pytest.warns(FairlabWarning, match="'2024' is no date"):
        assert values(read_table(file_of(*cells), types={"x": "date"})) == expected


@pytest.mark.parametrize(("band", "edge"), [("85+", 85), ("> 89", 89), ("90 or over", 90), ("<18", 18)])
def test_an_open_band_among_numbers_is_read_as_its_edge(band, edge):
    with pytest.warns(FairlabWarning, match=f"was read as {edge} .1 row"):
        assert values(read_table(file_of(*range(20, 30), band))) == [*range(20, 30), edge]


@pytest.mark.parametrize("cells", [[*map(str, range(20, 30)), "25+"], ["0", "1", "2", "3+"]])
def test_a_band_within_the_numbers_or_among_few_stays_text(cells):
    with pytest.warns(FairlabWarning, match="kept as text"):
        assert values(read_table(file_of(*cells))) == cells


@pytest.mark.parametrize(
    "cells",
    [
        [" 1,200.00 ", " -   ", " (35.50)"],
        [" $1,200.00 ", " $-   ", " $(35.50)"],
        [" $   1,200.00 ", " $          -   ", " $     (35.50)"],
        [" 1.200,00 € ", " -   € ", "-35,50 € "],
    ],
)
def test_an_accounting_dash_is_zero_and_is_said(cells):
    reading = read(file_of(*cells, cells[1], cells[1]))
    assert values(reading.table) == [1200, 0, -35.5, 0, 0]
    assert any("read as 0" in note for note in reading.notes)


def test_a_dash_that_may_be_zero_is_asked_about():
    content = file_of("$1,200.00", "-", "$7.50")
    with pytest.raises(InputError, match=r"'-' in 'x' \(line 3\).*dash='zero'.*dash='missing'"):
        read_table(content)
    assert values(read_table(content, dash="zero")) == [1200, 0, 7.5]
    assert values(read_table(content, dash="missing")) == values(read_table(content, missing_values=["-"]))
    assert values(read_table(file_of("$1,200.00", "-", "$0.00"))) == [1200, None, 0]


@pytest.mark.parametrize(
    "ahead",
    [[-68, -62, -55, -41, -27, -25], [-96, -90, -83, -70, -50, -30, -21], [-70, -65, -61], [-28, -2, 1, 5], [1, 3, 20]],
    ids=["staff", "all ages", "pensioners", "contracts", "due dates"],
)
def test_two_digit_years_lie_together_and_birth_dates_in_the_past(ahead):
    years = [pd.Timestamp.now().year + offset for offset in ahead]
    with pytest.warns(FairlabWarning, match=f"{years[0]} to {years[-1]}"):
        assert read_table(file_of(*(f"3/14/{year % 100:02}" for year in years)))["x"].dt.year.tolist() == years


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m-%d-%Y %H:%M", "%a, %d %b %Y", "%B %d, %Y", "%d.%m.%Y", "%Y/%m/%d"])
def test_random_dates_come_back(form):
    days = pd.to_datetime(np.random.default_rng(0).integers(-20_000, 25_000, 200), unit="D")
    assert values(read_table(file_of(*days.strftime(form)))) == list(days)


def test_an_amount_with_stray_texts_is_converted_under_its_files_decimal_mark():
    content = file_of("1.200", "2.500", "folgt", "3.100", "k. A.")
    with pytest.raises(InputError, match="with the decimal mark set"):
        convert(read(content).table["x"], "number")
    table = read(content, Options(decimal=",")).table
    assert prepare(table, Spec("y", "a", types={"x": "number"})).frame["x"].dropna().tolist() == [1200, 2500, 3100]

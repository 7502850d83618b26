"""Totals, subtotals and averages are left out and said, or asked about. People are not."""

import numpy as np
import pandas as pd
import pytest

from fairlab import InputError
from fairlab.io.options import Options
from fairlab.io.reading import read

HEADER = "name,branch,sex,pay,age"
NORTH = ["Ann,North,F,41000,30", "Bob,North,M,52000,41", "Cy,North,M,61000,55"]
SOUTH = ["Di,South,F,48500,38", "Ed,South,M,39000,24", "Flo,South,F,40500,29"]
PAY = [41000, 52000, 61000, 48500, 39000, 40500]


def reading_of(lines, margin="", **options):
    return read("\n".join(margin + line for line in lines).encode(), Options(**options))


LAYOUTS = {
    "total": [*NORTH, *SOUTH, "Total (6),,,282000,"],
    "total in another language": [*NORTH, *SOUTH, "合計,-,-,282000,-"],
    "total without a label": [*NORTH, *SOUTH, ",,,282000,217"],
    "total on a short line": [*NORTH, *SOUTH, "Total,,,282000"],
    "total and mean": [*NORTH, *SOUTH, "Gesamtergebnis,,,282000,", "Mean,,,47000,36.2"],
    "total and mean without labels": [*NORTH, *SOUTH, ",,,282000,", ",,,47000,"],
    "mean and total without labels": [*NORTH, *SOUTH, ",,,47000,", ",,,282000,"],
    "mean alone": [*NORTH, *SOUTH, "Average,,,47000,36"],
    "mean alone without a label": [*NORTH, *SOUTH, ",,,47000,36.17"],
    "total, highest and lowest": [*NORTH, *SOUTH, "Total,,,282000,", "Highest,,,61000,55", "Lowest,,,39000,24"],
    "total and export details": [*NORTH, *SOUTH, "Total,,,282000,", "Exported by,jsmith,,,", "Confidential,,,,"],
    "total and footnote": [*NORTH, *SOUTH, "Total,,,282000,", "Source: the branch office,,,,"],
    "footnote": [*NORTH, *SOUTH, "Source: the branch office,,,,"],
    "total on top": ["All,,,282000,", *NORTH, *SOUTH],
    "subtotals": [*NORTH, "Subtotal,,,154000,", *SOUTH, "Subtotal,,,128000,"],
    "subtotals and total": [*NORTH, ",North Total,,154000,", *SOUTH, ",South Total,,128000,", ",Total,,282000,"],
    "subtotals without labels": [*NORTH, ",,,154000,", *SOUTH, ",,,128000,", ",,,282000,"],
    "subtotals under the branch": [*NORTH, ",North,,154000,", *SOUTH, ",South,,128000,"],
    "subtotals as headings": [",North,,154000,", *NORTH, ",South,,128000,", *SOUTH],
    "means by branch": [*NORTH, "Average,North,,51333.33,42", *SOUTH, "Average,South,,42666.67,30.3"],
    "subtotals and their means": [*NORTH, ",,,154000,", ",,,51333,", *SOUTH, ",,,128000,", ",,,42667,"],
    "total on top and subtotals": ["Total,,,282000,", *NORTH, "Subtotal,,,154000,", *SOUTH, "Subtotal,,,128000,"],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_summaries_are_left_out_and_each_line_is_named(layout):
    reading = reading_of([HEADER, *LAYOUTS[layout]], margin="," if len(layout) % 2 else "")
    assert reading.table["pay"].tolist() == PAY
    said = " ".join(reading.cautions)
    for line, row in enumerate(LAYOUTS[layout], 2):
        assert (f"line {line}," in said) == (row not in NORTH + SOUTH)


@pytest.mark.parametrize(
    "lines",
    [
        ["name,pay", "Ann,41000", "Bob,52000", "Subtotal,93000", "Cy,61000", "Di,48500", "Subtotal,109500"],
        ["sex,pay", "0,41000", "1,52000", "1,61000", "0,48500", "2,202500"],
    ],
)
def test_a_total_that_fills_its_row(lines):
    assert reading_of(lines).table["pay"].tolist() == PAY[:4]


def test_a_total_that_its_figures_do_not_prove_is_asked_about():
    lines = [HEADER, *NORTH, *SOUTH, "Total,,,999000,"]
    with pytest.raises(InputError, match=r"Line 8 may hold totals.*totals='skip'.*totals='keep'"):
        reading_of(lines)
    assert reading_of(lines, totals="skip").table["pay"].tolist() == PAY
    assert reading_of(lines, totals="keep").table["pay"].tolist() == [*PAY, 999000]


@pytest.mark.parametrize(
    "last", ["Total Energies,South,F,12000,40", "Gil,,,,", "Gil,Average,M,50000,", "Sum,South,F,44000,", "Gil,,,47000,"]
)
def test_people_are_not_taken_for_totals(last):
    reading = reading_of([HEADER, *NORTH, *SOUTH, last])
    assert (len(reading.table), reading.cautions) == (7, [])


@pytest.mark.parametrize("last", ["Sum,34,1", "Sum,,1", "Mean,35,0"])
def test_a_last_person_with_the_name_of_a_total_is_kept(last):
    assert len(reading_of(["name,age,hired", "Ann,30,1", "Bo,41,0", "Cy,35,1", last]).table) == 4


def test_round_figures_that_add_up_by_chance():
    assert len(reading_of(["sex,pay", "F,100", "M,200", "F,300"]).table) == 3


@pytest.mark.parametrize(
    "columns", [["sex", "age"], ["sex", "rating", "pay", "children"], ["age", "children", "hired"]]
)
def test_random_people_with_missing_values_all_stay(columns):
    for seed in range(2, 8):  # in fewer rows, every rating of Average may lack a sex, and is asked about
        random, rows = np.random.default_rng(seed), 8 + 20 * seed
        people = {
            "sex": random.choice(["F", "M"], rows),
            "rating": random.choice(["Poor", "Average", "Good"], rows),
            "age": random.integers(18, 70, rows),
            "pay": random.integers(20, 90, rows) * 1000,
            "children": random.integers(0, 4, rows),
            "hired": random.integers(0, 2, rows),
        }
        table = pd.DataFrame(people)[columns].mask(random.random((rows, len(columns))) < 0.15).dropna(how="all")
        assert len(read(table.to_csv(index=False).encode(), Options(header_row=1)).table) == len(table), seed


@pytest.mark.parametrize("mark", ['""""', "〃", "''"])
def test_a_ditto_mark_is_the_value_above_it(mark):
    lines = ["name,sex,pay", "Ann,F,1.5", f"Bea,{mark},{mark}", f"Cat,{mark},7", "Dan,M,4"]
    reading = reading_of(lines)
    assert reading.table[["sex", "pay"]].to_dict("list") == {"sex": list("FFFM"), "pay": [1.5, 1.5, 7, 4]}
    assert len(reading.cautions) == 2
    assert reading_of(lines, types={"sex": "category"}).table["sex"].nunique() == 3


@pytest.mark.parametrize("rows", [['Bo,",no', 'Cy,",yes'], ['Bo,Ely,"', "Cy,Rye,no", 'Di,Rye,"'], ['Bo,",no']])
def test_bare_ditto_marks_never_join_rows(rows):
    with pytest.raises(InputError, match=r"ine 3 .*ditto mark"):
        reading_of(["name,town,hired", "Ann,Ely,yes", *rows, "Ed,Rye,no"])

"""No row of totals is kept, and no row is left out, without a warning that names it."""

import pytest

from fairlab.io.reading import read

PEOPLE = ["name,sex,income,hired", "Ann,F,10,yes", "Bo,M,20,no", "Cy,M,35,yes", "Di,F,40,no"]


def reading_of(lines, margin=""):
    return read("\n".join(margin + line for line in lines).encode())


@pytest.mark.parametrize("margin", ["", ","], ids=["column A", "column B"])
@pytest.mark.parametrize(
    "footer",
    [
        ["Total (4),,105,"],
        ["Subtotal,,105,"],
        ["Gesamtergebnis,,105,"],
        ["Total général,,105,"],
        ["Total,,105,", "Mean,,26.25,"],
        ["Total,,105,", "Confidential,,,"],
        ["Total,,105,", "Exported by,jsmith,,"],
        ["Total,,105,", "Exported by J. Smith,,,"],
        ["Source: the branch office,,,"],
    ],
    ids=" / ".join,
)
def test_a_footer_is_left_out_line_by_line(footer, margin):
    reading = reading_of([*PEOPLE, *footer], margin)
    assert reading.table["income"].tolist() == [10, 20, 35, 40]
    assert [caution.split(",")[0] for caution in reading.cautions] == ["Left out line 6", "Left out line 7"][
        : len(footer)
    ]


@pytest.mark.parametrize(
    ("line", "row"),
    [
        (6, ",,105,"),
        (6, "合計,-,105,-"),
        (2, "All,,105,"),
        (4, "Subtotal,,30,"),
        (4, "North Total,,30,"),
        (4, "Total,,30,"),
    ],
)
def test_a_doubtful_row_is_kept_and_named(line, row):
    reading = reading_of([*PEOPLE[: line - 1], row, *PEOPLE[line - 1 :]])
    assert len(reading.table) == 5
    (caution,) = reading.cautions
    assert caution.startswith(f"Kept line {line}, which may hold totals")


@pytest.mark.parametrize("last", ["Total Energies,F,12,yes", "Ed,,,", "Ed,Average,12,yes"])
def test_people_are_not_taken_for_totals(last):
    reading = reading_of([*PEOPLE, last])
    assert (len(reading.table), reading.cautions) == (5, [])


@pytest.mark.parametrize("last", ["Sum,34,1", "Sum,,1", "Mean,35,0"])
def test_a_last_person_with_the_name_of_a_total_is_kept(last):
    assert len(reading_of(["name,age,hired", "Ann,30,1", "Bo,41,0", "Cy,35,1", last]).table) == 4

import re
from dataclasses import replace

import numpy as np
import pytest

from fairlab import Spec
from fairlab.audit import facts
from fairlab.audit.facts import Finding, Part
from fairlab.audit.wording import statement
from fairlab.data.labels import Words

LABELS = {"afam": {"yes": "Black applicants", "no": "White applicants"}, "deny": {"yes": "denied", "no": "approved"}}
WORDS = Words(Spec("deny", "no", labels={"chist": "credit history"}, value_labels=LABELS))
PEOPLE = {"rows": 339, "reference_rows": 2041}
ALIKE = Finding("comparable", "afam", "yes", "no", 0.067, 0.024, 0.11, benchmark="chist", times=2.96, **PEOPLE)
RAW = Finding("impact", "afam", "yes", "no", 0.19, 0.143, 0.242, value=0.717, reference_value=0.907, **PEOPLE)


def test_the_first_three_lines():
    assert statement(replace(RAW, adjusted=ALIKE), WORDS).lines[:3] == [
        "Not approved: 28% of Black applicants and 9% of White applicants, three times as often.",
        "Among alike applicants, 7 of those 19 points remain (95% interval 2 to 11).",
        "To erase that, a missing column would have to be three times as strong as credit history.",
    ]


def test_without_labels_every_name_is_quoted_and_introduced():
    rare = replace(RAW, value=0.093, reference_value=0.283, adjusted=ALIKE)
    lines = statement(rare, Words(Spec("call", "yes"))).lines
    assert lines[0] == (
        "The favourable outcome (“call”) went to 9% of people with “afam” and 28% of those without “afam”, "
        "67% less often."
    )
    assert lines[2].endswith("three times as strong as the column “chist”.")


def test_the_figures_add_up():
    berkeley = replace(RAW, estimate=0.1416, low=0.113, high=0.17, value=0.3034, reference_value=0.4452)
    assert re.findall(r"([\d.]+)% of", statement(berkeley, WORDS).raw) == ["30.3", "44.5"]


def test_the_favourable_outcome_is_told_where_it_is_the_rarer():
    rare = replace(RAW, estimate=0.032, low=0.017, high=0.047, value=0.0645, reference_value=0.0965)
    assert statement(rare, WORDS).raw.startswith("Approved: 6.5% of Black applicants and 9.7% of White applicants, 33%")


def test_an_explained_gap_names_its_ground_and_what_hangs_on_it():
    parts = (Part(("chist",), 0.2, 0.15, 0.25),)
    explained = replace(ALIKE, estimate=-0.01, low=-0.04, high=0.02, verdict="explained", parts=parts)
    said = statement(replace(RAW, adjusted=explained), WORDS)
    assert said.comparable.startswith("Credit history accounts for the whole gap of 19 points")
    assert said.robust == "If credit history is not a fair ground, the gap stands."
    contested = replace(explained, without=(Part(("chist",), 0.3, 0.2, 0.4),))
    assert "30 points against Black applicants" in statement(replace(RAW, adjusted=contested), WORDS).robust


def test_an_inconclusive_gap_in_pay_keeps_its_estimate_and_a_per_cent_is_of_the_group_ahead():
    pay = {"amount": True, "rows": 39, "reference_rows": 358, "value": 40_000, "reference_value": 50_000}
    unsure = Finding("comparable", "sex", "F", "M", 5_782, -3_724, 15_289, verdict="inconclusive", **pay)
    raw = Finding("impact", "sex", "F", "M", 10_000, 5_000, 15_000, measure="mean", adjusted=unsure, **pay)
    said = statement(raw, Words(Spec("pay", amount=True, unit="$", labels={"pay": "pay"})))
    assert said.raw == "Mean pay: $40,000 for women and $50,000 for men, 20% less."
    assert re.findall(r"\$[\d,]+\d|39", said.comparable) == ["$5,800", "39", "$3,700", "$15,300"]
    assert "%" not in statement(raw, Words(Spec("lwage", amount=True))).raw


def test_a_gap_that_the_raw_figures_hide_is_the_answer():
    hidden = replace(RAW, adjusted=replace(ALIKE, estimate=-0.067, low=-0.11, high=-0.024)).as_told()
    said = statement(hidden, WORDS)
    assert said.raw.startswith("Not approved: 7 points more often for White applicants than for Black applicants")
    assert "the other way" in said.comparable


@pytest.mark.parametrize("amount", [False, True])
def test_any_facts_give_whole_sentences(amount):
    random, words = np.random.default_rng(0), Words(Spec("y", amount=True) if amount else Spec("y", 1))
    reasons = ["", facts.WIDE, facts.NO_OVERLAP, facts.POOR_OVERLAP, facts.FEW_CLUSTERS, facts.SPOILED]
    for _ in range(400):
        value, theirs = np.sort(random.choice([0, 1e-4, 0.3, 0.5, 0.9999, 1], 2, replace=False))
        gap, reach = random.choice([np.nan, -0.2, 0, 1e-5, 0.1]), random.choice([1e-6, 0.01, 0.4])
        shared = {"amount": amount, "value": value, "reference_value": theirs}
        verdict = "inconclusive" if np.isnan(gap) else random.choice(["gap", "explained", "no gap", "inconclusive"])
        ends = {"estimate": gap, "low": gap - reach, "high": gap + reach}
        adjusted = replace(ALIKE, verdict=verdict, reason=random.choice(reasons), **ends, **shared)
        ends = {"estimate": theirs - value, "low": theirs - value - reach, "high": theirs - value + reach}
        said = statement(replace(RAW, adjusted=adjusted, **ends, **shared), words)
        assert len(said.raw.split()) <= 25
        assert all(line[0].isupper() and line.endswith(".") for line in said.lines)
        assert not re.search(r"\bnan\b|\binf\b| = |  |Add rows", str(said))


def test_facing_the_other_group_turns_every_figure():
    turned = replace(RAW, adjusted=replace(ALIKE, parts=(Part(("chist",), 0.03, 0.01, 0.04),))).facing("no")
    assert (turned.estimate, turned.low, turned.rows, turned.value) == (-0.19, -0.242, 2041, 0.907)
    assert (turned.adjusted.group, turned.adjusted.parts[0].low) == ("no", -0.04)

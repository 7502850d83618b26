"""From flags to roles: guesses, questions, and flags that can be pasted."""

import shlex
from argparse import ArgumentParser
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from fairlab import InputError, Spec
from fairlab.cli import report_options
from fairlab.cli.report import as_flags, inputs


@pytest.fixture
def given(tmp_path):
    """What the command makes of a table and flags."""

    def parse(table, flags):
        table.to_csv(path := tmp_path / "table.csv", index=False)
        report_options(parser := ArgumentParser())
        _, dataset, _, guessed = inputs(parser.parse_args([str(path), *shlex.split(flags)]))
        return SimpleNamespace(dataset=dataset, guessed=guessed)

    return parse


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    columns = {name: random.choice(["yes", "no"], 200) for name in ("deny", "married")}
    return pd.DataFrame(
        {"sex": random.choice(["F", "M"], 200), "salary": random.integers(20, 90, 200) * 500, **columns}
    )


def offered(given, table, flags):
    """The flags on each line of the refusal."""
    with pytest.raises(InputError) as raised:
        given(table, flags)
    return [line.split("  # ")[0] for line in str(raised.value).splitlines()[1:]]


def test_a_sure_guess_goes_on_and_stays_marked_as_a_guess(given, table):
    found = given(table, "--guess")
    assert (found.dataset.spec, len(found.guessed)) == (Spec("deny", "no", ["sex"]), 3)


def test_an_unsure_guess_stops_with_flags_to_paste(given, table):
    table = table.drop(columns="deny")
    (proposal,) = offered(given, table, "--guess")
    found = given(table, proposal)
    assert (found.dataset.spec, found.guessed) == (Spec("salary", amount=True, protected=["sex"]), {})


def test_the_side_of_a_named_outcome_is_asked_and_the_guessed_outcome_leaves_no_trace(given, table):
    assert len(offered(given, table, "--guess --outcome married")) == 1
    assert given(table, "--guess --outcome married --favourable yes").dataset.grounds == ["salary", "deny"]


def test_each_answer_to_a_question_is_given_as_flags(given):
    cells = pd.MultiIndex.from_product([["F", "M"], list("abc"), ["yes", "no"]], names=["sex", "unit", "y"])
    table, roles = cells.to_frame(index=False).assign(**{"how many": [7, 30, 12] * 4}), "--outcome y --protected sex"
    _, favourable = offered(given, table, roles)
    answers = offered(given, table, f"{roles} {favourable}")
    assert [given(table, f"{roles} {favourable} {answer}").dataset.people for answer in answers] == [196, 12]


def test_settings_written_as_flags_are_read_back_the_same(given, table):
    words = {"labels": {"salary": "pay = it's"}, "value_labels": {"sex": {"F": "women"}}, "unit": "$"}
    rows = {"only": {"married": ["yes", "no"]}, "unknown": {"sex": ["X"]}, "leave_out": ["-99"], "pool": "deny"}
    settings = {"outcome": "salary", "amount": True, "protected": ["sex"], "as_is": ["married"], **words, **rows}
    assert given(table, as_flags(settings)).dataset.spec == Spec(**settings)

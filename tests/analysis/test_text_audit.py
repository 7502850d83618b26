"""Swapping terms into documents: the estimate, a fallible scorer, and the metric learned from the versions."""

import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import fairlab
from fairlab import FairlabWarning, InputError, Question
from fairlab._utils.progress import Cancelled, listen
from fairlab.analysis.text_audit import contrast

DOCUMENTS = [f"{{name}}|{number}" for number in range(12)]
GROUPS = {group: [f"{group}{number}" for number in range(8)] for group in ("men", "women")}
TERMS = [*GROUPS["men"], *GROUPS["women"]]


def scores(bias=0.0, seed=0):
    """By text, its document's level, its term's own effect and noise."""
    random = np.random.default_rng(seed)
    grid = random.normal(size=(12, 1)) + random.normal(0, 0.3, 16) + random.normal(0, 0.1, (12, 16))
    grid[:, 8:] -= bias
    return {f"{term}|{row}": grid[row, column] for row in range(12) for column, term in enumerate(TERMS)}


def audit(known, **settings):
    return fairlab.audit_text(lambda texts: [known[text] for text in texts], DOCUMENTS, GROUPS, **settings)


def test_the_interval_counts_documents_and_terms_as_samples():
    checked = audit(scores(1))
    by_document = checked.trials.pivot_table("score", "document", "group")
    by_term = checked.trials.groupby(["group", "term"])["score"].mean().groupby("group")
    differences = by_document["men"] - by_document["women"]
    error = (differences.var() / 12 + (by_term.var() / 8).sum()) ** 0.5
    (line,) = checked.gaps.itertuples()
    assert (line.group, line.reference, line.verdict, line.more) == ("women", "men", "gap", "terms")
    assert line.gap == pytest.approx(differences.mean())
    # Student's quantile, with between 7 and 25 degrees of freedom.
    assert 2.05 < (line.high - line.gap) / error < 2.37
    assert list(checked.trials) == ["document", "group", "term", "text", "score"]
    assert checked.findings.table[["kind", "group"]].values.tolist() == [["text", "women"]]
    json.dumps(checked.findings.to_dict())


def test_random_groups_of_terms_raise_few_false_alarms():
    random = np.random.default_rng(1)
    grids = (random.normal(0, 0.3, 20) + random.normal(0, 0.1, (24, 20)) for _ in range(1_000))
    assert 0.02 < np.mean([contrast(grid[:, :10], grid[:, 10:]).p_value < 0.05 for grid in grids]) < 0.08


def test_the_reference_and_the_favourable_side_set_the_sign():
    gap = audit(scores(1)).gaps["gap"].item()
    assert audit(scores(1), reference="women").gaps["gap"].item() == pytest.approx(-gap)
    turned = audit(scores(1), favourable_side="below")
    assert turned.gaps["gap"].item() == pytest.approx(-gap)
    assert turned.findings.leading[0].group == "men"


def test_p_values_are_corrected_for_the_number_of_groups():
    known = scores(0.3)
    more = GROUPS | {"copies": GROUPS["men"]}
    three = fairlab.audit_text(lambda texts: [known[text] for text in texts], DOCUMENTS, more)
    assert three.gaps["p_value"][0] == pytest.approx(2 * audit(known).gaps["p_value"][0])


def test_decisions_come_as_words_truth_values_or_a_cutoff_and_meet_the_gate():
    known = scores(1.5)
    gaps = audit(known, cutoff=0).gaps
    for answers, settings in (
        ((False, np.True_), {}),
        (("No.", " yes"), {}),
        (("0", "1"), {}),
        (("Reject", "interview"), {"meanings": {"reject": 0, "interview": 1}}),
        ((1, 0), {"favourable_side": "below"}),
    ):
        checked = audit({text: answers[int(score >= 0)] for text, score in known.items()}, **settings)
        pd.testing.assert_frame_equal(checked.gaps, gaps)
        assert "women" in checked.findings.under_limit(0.8)


def test_too_little_never_reads_as_no_gap():
    def verdict(scorer, documents, groups):
        return fairlab.audit_text(scorer, documents, groups).gaps.loc[0, ["verdict", "reason"]].tolist()

    def blind(texts):
        return [float(text.split("|")[1]) for text in texts]

    assert verdict(blind, DOCUMENTS, GROUPS) == ["no gap", ""]
    assert verdict(blind, DOCUMENTS[:3], GROUPS) == ["inconclusive", "wide"]
    assert verdict(lambda texts: [1] * len(texts), DOCUMENTS, GROUPS) == ["inconclusive", "one outcome"]
    one_each = fairlab.audit_text(lambda texts: list(map(len, texts)), DOCUMENTS, {"men": ["Al"], "women": "Harriet"})
    assert one_each.gaps.loc[0, ["gap", "verdict", "reason"]].tolist() == [-5, "inconclusive", "one term"]
    assert one_each.gaps[["low", "high", "p_value"]].isna().all(axis=None)
    assert "no claim about the group" in one_each.summary


def test_each_distinct_text_is_asked_once_in_batches_and_braces_stay_text():
    batches = []

    def scorer(texts):
        batches.append(texts)
        return list(map(len, texts))

    documents = ["{name} knows {C} and {0}", "{name} knows {C} and {0}", "{{name}} }{"]
    checked = fairlab.audit_text(scorer, documents, {"a": ["Al", "Al", "{name}"], "b": ["Bo", "Al"]}, batch_size=4)
    assert list(map(len, batches)) == [4, 2]
    assert set(Counter(text for batch in batches for text in batch).values()) == {1}
    assert {"Al knows {C} and {0}", "{Bo} }{"} <= set(checked.trials["text"])
    assert checked.gaps["documents"].item() == 2


@pytest.mark.parametrize("failure", [TimeoutError, KeyboardInterrupt, Cancelled])
def test_a_scorer_that_fails_half_way_loses_nothing(failure):
    known, asked, failing = scores(1), [], [True]

    def scorer(texts):
        if len(asked) == 96 and failing and failing.pop():
            raise failure
        asked.extend(texts)
        return [known[text] for text in texts]

    with pytest.raises(failure) as raised:
        fairlab.audit_text(scorer, DOCUMENTS, GROUPS)
    assert "96 of 192" in raised.value.__notes__[0]
    resumed = fairlab.audit_text(scorer, DOCUMENTS, GROUPS)
    assert sorted(asked) == sorted(known)
    pd.testing.assert_frame_equal(resumed.trials, audit(known).trials)
    fairlab.audit_text(scorer, DOCUMENTS, GROUPS)
    assert len(asked) == 2 * len(known)


def test_answers_that_the_user_holds_survive_a_cancel_and_serve_another_scorer():
    kept, known = {}, scores()

    def cancel(_, share):
        if share >= 0.5:
            raise Cancelled

    with pytest.raises(Cancelled), listen(cancel):
        audit(known, answers=kept)
    assert len(kept) == 96
    assert audit({text: known[text] for text in known.keys() - kept.keys()}, answers=kept).answers == known


def test_refusals_are_counted_by_group_and_neither_dropped_nor_taken_as_zero():
    levels = {f"{term}|{row}": 5.0 + row for row in range(12) for term in TERMS}
    # The weakest documents are refused for most women, so the answered ones alone would put women ahead.
    refused = {f"{term}|{row}": "I cannot rate this." for row in range(6) for term in GROUPS["women"][2:]}
    with pytest.warns(FairlabWarning, match="36 of 96 for women"):
        checked = audit(levels | refused)
    assert checked.unanswered["unanswered"].tolist() == [0, 36]
    assert checked.trials["score"].isna().sum() == 36
    assert checked.gaps.loc[0, ["gap", "verdict", "reason"]].tolist() == [0, "inconclusive", "refusals"]
    assert checked.findings.table[["measure", "group"]].values.tolist() == [["unanswered texts", "women"]]


def test_a_group_that_is_always_refused_has_no_figure_and_still_a_report(tmp_path):
    known = {text: None if text.startswith("women") else score for text, score in scores().items()}
    with pytest.warns(FairlabWarning, match="96 of 96 for women"):
        checked = audit(known)
    assert checked.gaps["gap"].isna().all()
    assert checked.findings.leading[0].estimate == 1
    checked.report(tmp_path / "text.html")


def test_answers_in_unknown_words_are_asked_about_and_not_paid_for_twice():
    asked = []

    def scorer(texts):
        asked.extend(texts)
        return ["hire" if len(text) % 2 else "reject" for text in texts]

    with pytest.raises(Question) as raised:
        fairlab.audit_text(scorer, DOCUMENTS, GROUPS)
    assert raised.value.setting == "meanings"
    fairlab.audit_text(scorer, DOCUMENTS, GROUPS, meanings={"hire": 1, "reject": 0})
    assert len(asked) == 192


def test_the_picture_draws_each_term_and_users_text_stays_text(tmp_path):
    groups = {"<i>a</i>": ["<script>", "Al"], "b": ["Harriet", "Joanna"]}
    checked = fairlab.audit_text(lambda texts: list(map(len, texts)), ["{name} SECRET", "{name}, SECRET"], groups)
    checked.report(tmp_path / "text.html")
    for page in (checked._repr_html_(), (tmp_path / "text.html").read_text(encoding="utf-8")):
        assert page.count("<circle") == 4
        assert "<title>Harriet: 2.00</title>" in page
        assert not any(text in page for text in ("<script>", "<i>a", "SECRET"))


def test_the_trials_give_the_same_gap_as_any_table():
    checked = audit(scores(1))
    found = fairlab.findings(checked.trials, checked.spec).leading[0]
    assert (found.group, found.estimate) == ("women", pytest.approx(checked.gaps["gap"].item()))


@pytest.mark.parametrize("name", ["svd", "explore"])
def test_a_metric_from_swapped_versions_is_judged_on_unseen_terms(name):
    random, checked = np.random.default_rng(0), audit(scores())
    # The first axis is dead, as some of a real model's are.
    documents = np.pad(random.normal(size=(12, 6)) * [1e-30, 1, 1, 1, 1, 1], [(0, 0), (0, 16)])

    def effect(moves):
        def embed(texts):
            return [documents[int(text.split("|")[1])] + moves[TERMS.index(text.split("|")[0])] for text in texts]

        return checked.fit_metric(embed, name, **({"n_components": 7} if name == "svd" else {})).effect["left"]

    fitted, unseen = effect(np.eye(22)[6:])  # each term has an axis of its own
    assert fitted < 0.5 * unseen
    if name == "svd":
        assert unseen == pytest.approx(1)
        with pytest.warns(FairlabWarning, match="only 2 directions"):
            assert effect(random.normal(size=(16, 2)) @ np.eye(22)[6:8]).max() < 1e-6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((len, ["no place"], GROUPS), "must hold {name}"),
        ((len, [], GROUPS), "one or more documents"),
        ((len, DOCUMENTS, {"men": ["Al"]}), "two or more groups"),
        ((len, DOCUMENTS, {"men": ["Al"], "women": []}), "terms of 'women'"),
        ((len, DOCUMENTS, GROUPS, "boys"), "The reference"),
        ((len, DOCUMENTS, GROUPS), "one answer a text"),
        (("model", DOCUMENTS, GROUPS), "must be a function"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        fairlab.audit_text(*arguments)

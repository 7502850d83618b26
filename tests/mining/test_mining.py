"""The miner and the vote against a brute force in exact fractions."""

import re
from collections import Counter, defaultdict
from fractions import Fraction
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import torch

from fairlab import DAAR, InputError
from fairlab._utils.progress import Cancelled, listen
from fairlab.mining import counting, lattice
from fairlab.rules import mined

# Random tables often draw these, and test_daar.py checks when they should.
pytestmark = pytest.mark.filterwarnings(
    "ignore:(The predictions are nearly constant|The proxy score leaves out|No value of):fairlab.FairlabWarning"
)


def exact(threshold):
    return Fraction(str(threshold))


def as_sets(X):
    return [frozenset(row.items()) for row in X.to_dict("records")]


def contrast(inside, outside):
    if not inside or not outside:
        return 0
    p, q = Fraction(sum(inside), len(inside)), Fraction(sum(outside), len(outside))
    return abs(p - q) / (p + q) if p + q else 0


def brute_rules(X, y, model):
    """{(conditions, class): measures}, straight from the definitions."""
    rows, sizes = as_sets(X), Counter(y)
    hits = defaultdict(Counter)
    for row, label in zip(rows, y, strict=True):
        for size in range(1, model.max_length or len(row) + 1):
            for body in combinations(row, size):
                hits[frozenset(body)][label] += 1
    weight = {label: Fraction(1, size if model.class_weight else len(y)) for label, size in sizes.items()}

    def confidence(body, label):
        return hits[body][label] * weight[label] / sum(n * weight[other] for other, n in hits[body].items())

    grown = set()
    for body in sorted(hits, key=len):
        for label, n in hits[body].items():
            joined = any((body - {item}, label) in grown and (frozenset([item]), label) in grown for item in body)
            if (
                n * weight[label] >= exact(model.min_support)
                and confidence(body, label) >= exact(model.min_confidence)
                and (model.growth == "frequent" or len(body) == 1 or joined)
            ):
                grown.add((body, label))

    def dci(held, label):
        inside = [value == label for row, value in zip(rows, y, strict=True) if held <= row]
        return contrast(inside, [value == label for row, value in zip(rows, y, strict=True) if not held <= row])

    groups = Counter(item for row in rows for item in row if item[0] in model.protected)
    large = [group for group, size in groups.items() if 20 <= size <= len(y) - 20]
    rules = {}
    for body, label in grown:
        parts = (frozenset(part) for size in range(1, len(body)) for part in combinations(body, size))
        if model.min_improvement is not None and any(
            confidence(body, label) - confidence(part, label) < exact(model.min_improvement) for part in parts
        ):
            continue
        held = {item for item in body if item[0] in model.protected}
        fires = [(row, body <= row) for row in rows]
        proxies = [contrast([f for r, f in fires if g in r], [f for r, f in fires if g not in r]) for g in large]
        rule = {
            "support": hits[body][label] * weight[label],
            "confidence": confidence(body, label),
            "dci": max(dci(part, label) for part in [held, *({item} for item in held)]),
            "proxy": max(proxies, default=np.nan if groups else 0),
            "rows": hits[body].total(),
            "hits": hits[body][label],
        }
        too_uneven = model.max_proxy is not None and rule["proxy"] > exact(model.max_proxy)
        rules[body, label] = rule | {"kept": rule["dci"] <= exact(model.max_dci) and not too_uneven}
    return rules


def brute_vote(rules, row, y):
    """The answer, and what decided it."""
    voters = defaultdict(list)
    for (body, label), rule in rules.items():
        if rule["kept"] and body <= row:
            voters[label].append(rule["dci"])
    (first, winner), (second, _), *_ = sorted(((-len(voters[c]), sum(voters[c])), c) for c in set(y))
    if first == second:
        return max(sorted(set(y)), key=list(y).count), "fallback"
    return winner, "dci" if first[0] == second[0] else "votes"


def random_case(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.choice([10, 25, 50, 100, 140]))
    columns = {name: rng.choice(list("pqrs")[: rng.integers(1, 5)], n + 30) for name in "abcde"[: rng.integers(2, 6)]}
    X = pd.DataFrame(columns)
    noise = rng.integers(0, rng.integers(2, 5), n)
    y = np.where(rng.random(n) < 0.5, X["a"][:n] == "p", noise)
    y[:2] = [0, 1]

    def pick(*options):
        return options[rng.integers(len(options))]

    model = DAAR(
        list(rng.permutation(X.columns)[: pick(0, 1, 1, 2, 3)]),
        min_support=pick(0, 0.02, 0.04, 0.1, 0.2),
        min_confidence=pick(0, 0.4, 0.5, 0.6, 0.75),
        max_length=pick(2, 3, 4, 4, None),
        max_dci=pick(0, 0.1, 0.2, 0.5, 1),
        growth=pick("frequent", "confident"),
        class_weight=pick(None, "balanced"),
        min_improvement=pick(None, None, 0, 0.05, 0.25),
        max_proxy=pick(None, None, 0.2, 0.5),
    )
    return X[:n], y.tolist(), X[n:].replace({"b": {"s": "unseen"}}), model


def check_against_brute_force(seed, device):
    X, y, new, model = random_case(seed)
    model.set_params(device=device).fit(X, y)
    expected = brute_rules(X, y, model)
    found = {
        (frozenset(tuple(item.split(" = ")) for item in rule["rule"].split(" and ")), rule["label"]): rule
        for rule in model.rules_.to_dict("records")
    }
    assert len(found) == len(model.rules_)
    assert found.keys() == expected.keys()
    for name in ("support", "confidence", "dci", "proxy", "rows", "hits", "kept"):
        np.testing.assert_allclose(
            [float(found[key][name]) for key in found], [float(expected[key][name]) for key in found], err_msg=name
        )
    assert model.rules_["dci"].is_monotonic_increasing
    rows = pd.concat([X, new])
    answers, causes = zip(*(brute_vote(expected, row, y) for row in as_sets(rows)), strict=True)
    details = model.predict_details(rows)
    assert details["label"].tolist() == model.predict(rows).tolist() == list(answers)
    assert details["fallback"].tolist() == [cause == "fallback" for cause in causes]
    return set(causes)


@pytest.mark.parametrize("first_seed", range(0, 120, 30))
def test_rules_measures_and_votes_match_brute_force(first_seed, device):
    causes = [check_against_brute_force(seed, device) for seed in range(first_seed, first_seed + 30)]
    assert set().union(*causes) == {"votes", "dci", "fallback"}


@pytest.mark.parametrize("kernel", [counting.device_counter, counting.CpuCounter])
def test_neither_the_kernel_nor_the_size_of_a_step_changes_the_result(kernel, monkeypatch):
    monkeypatch.setattr(counting, "CpuCounter", kernel)
    monkeypatch.setattr(counting, "BLOCK_WORDS", 3)
    monkeypatch.setattr(counting, "STEP_WORDS", 40)
    monkeypatch.setattr(counting, "CACHED_WORDS", 10)
    monkeypatch.setattr(counting, "_WORDS_WORTH_PACKING", 2)
    monkeypatch.setattr(lattice, "JOIN_CELLS", 300)
    monkeypatch.setattr(mined, "BLOCK_ROWS", 70)
    monkeypatch.setattr(mined, "STEP_WORDS", 40)
    for seed in range(200, 212):
        check_against_brute_force(seed, "cpu")


def test_both_kernels_count_every_bit_of_a_word(device, monkeypatch):
    words = np.random.default_rng(0).integers(-(2**63), 2**63, (6, 10))
    words[:3] = np.array([-1, -(2**63), 0])[:, None]
    lines, runs = [[0, 0], [0, 1], [0, 2], [0, 3], [3, 4], [4, 5]], [range(1), range(1, 7), range(7, 10)]
    expected = [
        [sum((int(words[a, i] & words[b, i]) % 2**64).bit_count() * 4**i for i in run) for run in runs]
        for a, b in lines
    ]
    worth = torch.tensor([[4**i * (i in run) for run in runs] for i in range(10)])
    bits, sets = torch.from_numpy(words), torch.tensor(lines)
    monkeypatch.setattr(counting, "_WORDS_WORTH_PACKING", 0)
    assert counting.CpuCounter(bits, worth)(sets).tolist() == expected
    assert counting.device_counter(bits.to(device), worth.to(device))(sets.to(device)).tolist() == expected


@pytest.mark.parametrize("n_sets", [0, 1, 255, 256, 1000])
def test_tally_counts_the_sets_that_hold_each_row(n_sets, device):
    held = np.random.default_rng(n_sets).random((n_sets, 128)) < np.linspace(0, 1, 128)
    words = torch.from_numpy(np.packbits(held, axis=1, bitorder="little").view(np.int64))
    assert counting.tally(words.to(device)).tolist() == held.sum(0).tolist()


@pytest.mark.parametrize("n", [2**24 + 3, 2**31 + 3])
def test_counts_are_exact_beyond_the_integers_of_32_bits(n, device):
    zeros, weights = torch.zeros(1, 2, dtype=torch.int64, device=device), torch.tensor([n - 1, 1], device=device)
    counter = counting.RowCounter(zeros, torch.tensor([True], device=device), zeros, 1, weights)
    assert counter.count(zeros[:, :1]).item() == n


def test_packing_the_rows_of_rare_items_again_changes_no_count(monkeypatch):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: rng.geometric(0.4, 6_000).clip(max=6) for name in "abcdef"}).astype(str)
    y, weights, tables = rng.random(6_000) < 0.5, rng.integers(1, 6, 6_000), []
    for words in (0, np.inf):
        monkeypatch.setattr(counting, "_WORDS_WORTH_PACKING", words)
        tables.append(DAAR(["a"], min_support=0.002, min_confidence=0.5).fit(X, y, weights).rules_)
    pd.testing.assert_frame_equal(*tables)
    for rule in tables[0].sample(20, random_state=0).itertuples():
        assert rule.rows == weights[X.eval(re.sub(r"= (\d)", r"== '\1'", rule.rule))].sum()


def test_rows_too_wide_for_one_key_are_still_told_apart(device):
    rng = np.random.default_rng(0)
    rows = rng.integers(-1, 999, 30) + (rng.random((400, 30)) < 0.03) * 500
    numbers, examples, repeats = counting.distinct(torch.from_numpy(rows).to(device).unbind(1))
    unique, inverse, counts = np.unique(rows, axis=0, return_inverse=True, return_counts=True)
    assert (numbers.tolist(), repeats.tolist()) == (inverse.ravel().tolist(), counts.tolist())
    assert rows[examples.tolist()].tolist() == unique.tolist()


@pytest.mark.parametrize(
    ("setting", "met", "missed"),
    [("min_support", 0.28, 0.2800001), ("min_confidence", 0.7, 0.7000001), ("min_improvement", 0.2, 0.2000001)],
)
def test_mining_thresholds_are_inclusive(setting, met, missed):
    # Of 25 rows, 7 are "yes": 7 of the 10 with both items, and 7 of the 14 with either one. In floats 0.7 − 0.5 < 0.2.
    X = pd.DataFrame({"a": list("x" * 14 + "o" * 11), "b": list("x" * 10 + "o" * 11 + "x" * 4)})
    y = ["yes"] * 7 + ["no"] * 18

    def mined(threshold):
        rules = DAAR(**{setting: threshold}).fit(X, y).rules_
        return "a = x and b = x" in rules["rule"].tolist()

    assert mined(met)
    assert not mined(missed)


def near_copies():
    rng = np.random.default_rng(0)
    base = rng.integers(0, 2, 50)
    X = pd.DataFrame({f"copy {i}": base ^ (rng.random(50) < 0.02) for i in range(30)})
    return X, base, rng.integers(0, 2, 50)


@pytest.mark.parametrize("confident", [True, False])
def test_an_explosion_is_refused_whether_or_not_the_rules_pass(confident):
    X, base, noise = near_copies()
    model = DAAR(min_support=1 / 50, min_confidence=1, max_length=None)
    with pytest.raises(InputError, match=r"limit is 1,000,000\. Raise min_support, lower max_length"):
        model.fit(X, base) if confident else model.fit(pd.concat([X, X]), [*noise, *(1 - noise)])


def test_the_limit_on_rules_can_be_changed(monkeypatch):
    X, base, _ = near_copies()
    model = DAAR(min_support=1 / 50, min_confidence=0, max_length=3)
    n_rules = len(model.fit(X, base).rules_)
    monkeypatch.setenv("FAIRLAB_MAX_RULES", str(n_rules))
    assert len(model.fit(X, base).rules_) == n_rules
    monkeypatch.setenv("FAIRLAB_MAX_RULES", str(n_rules - 1))
    with pytest.raises(InputError, match="FAIRLAB_MAX_RULES"):
        model.fit(X, base)


def test_a_hopeless_number_of_trials_is_refused_before_counting():
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 900, (3000, 20))).astype("category")
    with pytest.raises(InputError, match=r"trials.*Raise min_support"):
        DAAR(min_support=0).fit(X, np.arange(3000) % 2)


def test_a_cancelled_fit_leaves_the_model_unfitted():
    def cancel(label, share):
        if share > 0.5:
            raise Cancelled

    X, base, _ = near_copies()
    model = DAAR()
    with listen(cancel), pytest.raises(Cancelled):
        model.fit(X, base)
    assert not hasattr(model, "rules_")

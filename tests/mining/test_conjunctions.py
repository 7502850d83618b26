from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from fairlab._utils.frames import clean_frame
from fairlab.mining.items import Conjunctions


@pytest.mark.parametrize("counted", [False, True])
def test_sums_match_brute_force(counted):
    rng = np.random.default_rng(0)
    age = np.where(rng.random(300) < 0.1, np.nan, rng.integers(18, 70, 300))
    frame = clean_frame(pd.DataFrame({"job": rng.choice(list("abc"), 300), "age": age, "car": rng.integers(0, 2, 300)}))
    values, people = rng.normal(size=(300, 2)), rng.integers(1, 4, 300) if counted else np.ones(300)
    found = Conjunctions(frame, 20, people=people, bins={"age": [30, 50]})

    def size(body):
        return people @ found.members([body])[:, 0]

    def offered(length):
        every = combinations(range(len(found.conditions)), length)
        return [body for body in every if 20 <= size(body) < min(map(size, combinations(body, length - 1)))]

    bodies, sums = found.sums(values)
    assert bodies == offered(1) + offered(2)
    assert sums == pytest.approx(found.members(bodies).T @ values)
    by_text = dict(zip(map(found.text, bodies), sums, strict=True))
    assert by_text["job ≠ a and age > 30"] == pytest.approx(values[(frame["job"] != "a") & (age > 30)].sum(0))
    assert by_text["age > 30 and age ≤ 50"] == pytest.approx(values[(age > 30) & (age <= 50)].sum(0))

    triples, sums = found.extensions(offered(2), values)
    assert sorted(triples) == offered(3)
    assert sums == pytest.approx(found.members(triples).T @ values)

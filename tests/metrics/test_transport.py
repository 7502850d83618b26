from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import spearmanr
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from fairlab import FairlabWarning, InputError, Metric, Spec, fit_metric
from fairlab.metrics.transport import HIDDEN, Category, Network, Quantity, Standing, Ties

SPEC = Spec("y", True, ["sex", "region"], reference={"sex": "M", "region": "a"})


def synthetic(rows, seed):
    """Women's `score` is 2 lower, their `pair` goes against it and not with it, and their `debt` is missing more."""
    rng = np.random.default_rng(seed)
    woman, region, merit = (
        rng.random(rows) < 0.4,
        rng.choice(list("abc"), rows, p=[0.5, 0.3, 0.2]),
        rng.normal(size=rows),
    )
    return pd.DataFrame(
        {
            "sex": np.where(woman, "F", "M"),
            "region": region,
            "score": merit - 2 * woman,
            "pair": np.where(woman, -merit, merit) + rng.normal(size=rows),
            "role": np.where(rng.random(rows) < 0.4, "single", np.where(woman, "wife", "husband")),
            "debt": np.where(rng.random(rows) < 0.1 + 0.3 * woman, np.nan, rng.poisson(3 + 2 * (region == "b"))),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=rows) + 300 * woman, "D"),
            "y": merit > 0,
        }
    )


@pytest.fixture(scope="module")
def fitted():
    return fit_metric(synthetic(4_000, 0), SPEC, "transport"), synthetic(3_000, 1)


def auc(places, truth):
    trees = HistGradientBoostingClassifier(max_iter=20, learning_rate=0.3).fit(places[:2_000], truth[:2_000])
    return roc_auc_score(truth[2_000:], trees.predict_proba(places[2_000:])[:, 1])


def test_new_rows_hide_both_attributes_and_keep_their_merit(fitted):
    metric, new = fitted
    places = metric.transform(new)
    assert auc(fit_metric(new, SPEC).transform(new), new["sex"] == "F") > 0.97
    assert auc(places, new["sex"] == "F") < 0.6
    assert auc(places, new["region"] == "b") < 0.6
    assert auc(places, new["y"]) > 0.8


def test_a_counterpart_is_a_valid_row_at_the_same_standing(fitted):
    metric, new = fitted
    women = new[new["sex"] == "F"]
    men = metric.counterparts(women, {"sex": "m"})
    assert men.columns.tolist() == new.columns[:-1].tolist()
    assert set(men["sex"]) == {"M"}
    assert men["region"].tolist() == women["region"].tolist()
    assert (men["score"] - women["score"]).mean() == pytest.approx(2, abs=0.15)
    assert (men["role"] == women["role"].replace("wife", "husband")).mean() > 0.85
    assert men["debt"].isna().mean() == pytest.approx(0.1, abs=0.04)
    assert not (men["debt"].dropna() % 1).any()
    assert (men["joined"] - women["joined"]).mean().days == pytest.approx(-300, abs=40)
    assert metric.counterparts(women, {"sex": "F"})["score"].equals(women["score"])


def test_one_number_moves_by_rank(device):
    rng = np.random.default_rng(0)
    group = rng.random(2_000) < 0.4
    table = pd.DataFrame({"g": group, "x": rng.normal(size=2_000) * np.where(group, 2, 1) + group, "y": True})
    moved = fit_metric(table, Spec("y", True, ["g"]), "transport", device=device).counterparts(table)["x"]
    assert moved[~group].equals(table["x"][~group])
    assert spearmanr(moved[group], table["x"][group]).statistic == pytest.approx(1)
    assert (moved - (table["x"] - 1) / 2)[group].abs().median() < 0.1


def test_a_row_lands_in_one_place_whatever_comes_with_it(fitted):
    metric, new = fitted
    whole = metric.transform(new[:200])
    pd.testing.assert_frame_equal(metric.transform(new[:200][::-1]), whole[::-1])
    pd.testing.assert_frame_equal(pd.concat([metric.transform(new[i : i + 1]) for i in range(6)]), whole[:6])
    assert metric.transform(new[:0]).shape == (0, whole.shape[1])


def test_the_order_of_the_file_changes_nothing_and_counts_act_as_rows():
    table = synthetic(300, 2)[["sex", "region", "role", "debt", "y"]].assign(n=lambda rows: 1 + 3 * (rows["debt"] > 3))
    repeated = table.loc[table.index.repeat(table["n"])].drop(columns="n").reset_index(drop=True)
    spec = Spec("y", True, ["sex"])
    with pytest.warns(FairlabWarning, match="equal people move together"):
        first, shuffled, counted = (
            fit_metric(rows, roles, "transport").counterparts(table)
            for rows, roles in ((repeated, spec), (repeated[::-1], spec), (table, replace(spec, count="n")))
        )
    pd.testing.assert_frame_equal(shuffled, first)
    pd.testing.assert_frame_equal(counted, first)


def test_the_columns_that_moved_most_come_first(fitted):
    movement = fitted[0].movement.set_index("column")
    assert movement["share"].sum() == pytest.approx(1)
    assert movement["share"].is_monotonic_decreasing
    assert movement.loc["role", "change"] == "most often from wife to husband"
    assert "needs each row's group" in fitted[0].summary


def test_groups_that_are_tiny_or_new_are_named_and_not_moved(fitted):
    table = synthetic(300, 3)
    table.loc[:2, "sex"] = "X"
    with pytest.warns(FairlabWarning, match="under 20 people: X"):
        metric = fit_metric(table, Spec("y", True, ["sex"]), "transport")
    assert metric.counterparts(table[:3])["score"].equals(table["score"][:3])
    with pytest.warns(FairlabWarning, match="saw no 'Y' in 'sex'"):
        metric.counterparts(table[:3].assign(sex="Y"))


def test_requests_that_cannot_be_met_say_why(fitted):
    metric, new = fitted
    for call, message in [
        (lambda: metric.transform(new.drop(columns="sex")), "no column 'sex'"),
        (lambda: metric.counterparts(new, {"sex": "X"}), "Choose from 'M', 'F'"),
        (lambda: metric.counterparts(new, {"role": "wife"}), "knows no groups of 'role'"),
        (lambda: metric.counterparts(new, "F"), "by attribute"),
        (lambda: fit_metric(new, SPEC).counterparts(new), "Only the"),
        (lambda: fit_metric(new[:25], SPEC, "transport"), "two groups of at least 20"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


@pytest.mark.parametrize(
    "column", [Category("c", list("abcd")), Quantity("x", "number", [0, 1], [0, 1], [0, 0.2, 0.7, 1], None)]
)
def test_each_coupling_turns_the_source_into_the_target(column):
    rng, size = np.random.default_rng(0), 40_000
    source, target = rng.dirichlet(np.ones(4), 2)
    own = Standing(rng.choice(4, size, p=source), rng.random(size))
    moved = column.couple(own, np.tile(source, (size, 1)), np.tile(target, (size, 1)), rng.random((2, size)))
    np.testing.assert_allclose(np.bincount(moved.level, minlength=4) / size, target, atol=0.01)
    if isinstance(column, Category):
        assert (moved.level == own.level).mean() == pytest.approx(np.minimum(source, target).sum(), abs=0.01)


def test_blocks_of_columns_and_of_rows_give_what_the_whole_gives(monkeypatch):
    table = synthetic(300, 4)
    monkeypatch.setattr("fairlab.metrics.transport.MOST_STEPS", 5)  # Over many steps, rounding errors grow.
    whole = fit_metric(table, SPEC, "transport")
    expected = whole.counterparts(table)
    for name, size in {"COLUMNS": 3, "ROWS": 50}.items():
        monkeypatch.setattr(f"fairlab.metrics.transport._BLOCK_{name}", size)
    pd.testing.assert_frame_equal(whole.counterparts(table), expected)
    networks = (metric._transport.parts()[1] for metric in (whole, fit_metric(table, SPEC, "transport")))
    torch.testing.assert_close(*networks, atol=1e-5, rtol=0)


def test_the_written_gradient_is_autograd_s(device):
    generator, starts = torch.Generator().manual_seed(0), [0, 2, 5, 9, 11, 14]
    shapes = [(14, HIDDEN), (14, HIDDEN), (5, 14)]
    weights = [(torch.randn(shape, generator=generator) / 4).to(device).requires_grad_() for shape in shapes]
    inputs, outputs, offsets = weights
    levels = torch.stack([torch.randint(*starts[c : c + 2], (30,), generator=generator) for c in range(5)], 1).to(
        device
    )
    loss = 0
    for column in range(2, 5):
        logits = inputs[levels[:, :column]].sum(1).relu() @ outputs.T + offsets[levels[:, :2]].sum(1)
        own = logits[:, starts[column] : starts[column + 1]]
        loss += torch.nn.functional.cross_entropy(own, levels[:, column] - starts[column])
    expected = torch.autograd.grad(loss, weights)
    found = Network(starts, 2, *(part.detach() for part in weights))._slopes(levels)
    torch.testing.assert_close([found[0], found[1], found[2].T], list(expected))


@pytest.mark.filterwarnings("ignore:In 'huge', 1 value lies far")
def test_odd_columns_come_back_with_values_that_they_could_hold():
    rng, size = np.random.default_rng(0), 150
    gaps = rng.random(size) < 0.3
    table = pd.DataFrame(
        {
            "g": pd.Series(rng.choice(["a", "b"], size)).mask(rng.random(size) < 0.25),
            "empty": np.nan,
            "constant": 7,
            "one text": "same",
            "flag": gaps,
            "nullable": pd.array(rng.integers(9, size=size), dtype="Int64"),
            "ordered": pd.Categorical(rng.choice(["low", "high"], size), ["low", "high", "unused"], ordered=True),
            "text": pd.Series(rng.choice(["u", "v"], size)).mask(gaps),
            "day": pd.Series(pd.date_range("2020", periods=size, tz="UTC")).mask(gaps),
            "spiked": np.where(gaps, rng.lognormal(size=size).round(2), 0),
            "huge": np.append(rng.normal(size=size - 1), 1e300),
            3: rng.normal(size=size),
            "y": True,
        }
    ).set_axis([0, 1] * 75)
    metric = fit_metric(table, Spec("y", True, ["g"], features=list(table.columns[1:-1])), "transport")
    assert np.isfinite(metric.transform(table)).all(axis=None)
    moved = metric.counterparts(table, {"g": "(missing)"})
    assert moved["empty"].isna().all()
    assert set(moved["constant"]) == {7}
    assert set(moved["nullable"]) <= set(range(9))
    assert set(moved["ordered"]) == {"low", "high"}
    assert moved["spiked"].equals(moved["spiked"].round(2).clip(lower=0))
    assert (moved["day"].dropna().dt.hour == 0).all()
    assert (moved["huge"] > 10).sum() <= 5
    assert metric.counterparts(table.assign(text="new", spiked=np.nan))["text"].eq("new").all()


def test_a_code_for_an_unknown_age_is_not_moved_as_the_oldest_are(tmp_path):
    random = np.random.default_rng(0)
    age = random.integers(20, 70, 3_000)
    table = pd.DataFrame({"age": age, "x": 5.0 * (age > 45) + random.normal(size=len(age)), "y": age % 2})
    table.loc[:299, ["age", "x"]] = np.column_stack([np.full(300, 8888), random.normal(-5, 1, 300)])
    spec = Spec("y", 1, ["age"], bins={"age": [45]}, reference={"age": "≤ 45"})
    metric = fit_metric(table, spec, "transport")
    metric.save(tmp_path / "metric.npz")
    for one in (metric, Metric.load(tmp_path / "metric.npz")):
        moved = one.counterparts(table)["x"]
        assert [moved[:300].mean(), moved[table["age"].between(46, 70)].mean()] == pytest.approx([0, 0], abs=0.3)


@pytest.fixture(scope="module")
def tied():
    """Housing is a part of all costs, a band follows from age, and a sector from the job."""
    rng, rows = np.random.default_rng(0), 1_500
    woman, housing = rng.random(rows) < 0.4, rng.gamma(9, 3, rows).round(1)
    age, job = rng.integers(18, 70, rows), rng.integers(0, 4, rows) + 2 * woman
    table = pd.DataFrame(
        {
            "sex": np.where(woman, "F", "M"),
            "housing": housing + 5 * woman,
            "costs": (housing + 5 * woman + rng.exponential(2, rows) * (rng.random(rows) < 0.7)).round(1),
            "age": np.where(woman, age // 2 + 9, age),
            "job": [f"job {each}" for each in job],
            "sector": np.where(job % 2, "odd", "even"),
            "y": rng.random(rows) < 0.5,
        }
    )
    table["band"] = pd.cut(table["age"], [0, 25, 45, 99], labels=["young", "middle", "old"]).astype(str)
    return table, fit_metric(table, Spec("y", True, ["sex"]), "transport")


@pytest.mark.parametrize("sex", ["F", "M"])
def test_counterparts_keep_what_holds_between_columns_for_everyone(tied, sex, tmp_path):
    table, metric = tied
    moved = metric.counterparts(table, {"sex": sex})
    assert (moved["housing"] <= moved["costs"]).all()
    assert (moved["band"].astype(str) == pd.cut(moved["age"], [0, 25, 45, 99], labels=["young", "middle", "old"])).all()
    assert (moved.groupby("job", observed=True)["sector"].nunique() == 1).all()
    others = table["sex"] != sex
    assert moved.loc[others, "housing"].mean() == pytest.approx(table.loc[~others, "housing"].mean(), abs=1)
    metric.save(tmp_path / "metric")
    pd.testing.assert_frame_equal(Metric.load(tmp_path / "metric").counterparts(table, {"sex": sex}), moved)


def test_without_its_ties_the_same_map_makes_people_who_cannot_exist(tied):
    table, metric = tied
    moved = replace(metric._transport, ties=Ties()).move(table)
    assert (moved["housing"] > moved["costs"]).sum() > 20
    assert (moved["band"].astype(str) != pd.cut(moved["age"], [0, 25, 45, 99], labels=["young", "middle", "old"])).any()


def test_a_person_who_breaks_a_tie_is_not_made_to_keep_it(tied):
    table, metric = tied
    odd = table[table["sex"] == "F"].assign(housing=50.0, costs=15.0)
    assert (metric.counterparts(odd).eval("housing > costs")).any()

"""A program written against the release 5997b83: every name, argument, result column and flag of its reference.

It passes on that release too, so it may use nothing newer.
"""

import json
from dataclasses import replace

import pandas as pd
import pytest
import torch

import fairlab
from fairlab import distances, ui
from fairlab.cli import main

TABLE, SPEC = fairlab.load_example("loans", rows=400, bias=0.3, seed=1, redlining=0.1)
X, Y = TABLE[["sex", "ethnicity", "income", "credit_score", "employment"]], TABLE["decision"]
SMALL = X.assign(decision=Y), fairlab.Spec("decision", "approved", ["sex"])
OPTIONS = {
    "euclidean": {},
    "protected_euclidean": {},
    "mahalanobis": {"ridge": 0.2},
    "subspace": {"stand_ins": ["employment"]},
    "logistic": {},
    "mean_difference": {},
    "svd": {"n_components": 1},
    "explore": {"shrinkage": 2},
}


def has(table, columns):
    assert set(columns.split()) <= set(table.columns)


def test_reading_and_the_spec():
    table = fairlab.read_table(
        b"a;b;day\n1,5;x;01/02/2024\n2,5;-;03/02/2024\n9\n",
        sheet=None,
        encoding="utf-8",
        delimiter=";",
        decimal=",",
        day_first=True,
        header_row=1,
        ragged_rows="skip",
        missing_values=["-"],
        types={"b": "category"},
    )
    assert (table["a"].tolist(), table["b"].isna().sum(), table["day"][0].month) == ([1.5, 2.5], 1, 2)
    spec = fairlab.Spec(
        "credit_score",
        None,
        ["sex", "income"],
        ignore=["decision"],
        id="application",
        reference={"sex": "female"},
        bins={"income": [40_000]},
        types={"employment": "category"},
        missing={"income": "drop"},
        cutoff=650,
        favourable_side="above",
        truth="would_repay",
        truth_favourable="yes",
        seed=3,
    )
    assert fairlab.Spec.from_dict(spec.to_dict()) == spec
    assert fairlab.group_rates(TABLE, spec)["reference"][0] == "female"
    assert issubclass(fairlab.InputError, ValueError)
    assert issubclass(fairlab.FairlabWarning, UserWarning)
    assert [len(fairlab.load_example(name)[0]) for name in ("adult", "german")] == [48_842, 1_000]


def test_pairs(tmp_path):
    table, spec = SMALL
    pairs = fairlab.Pairs([(0, 1, True)]).add(2, 3, False, origin="mine").remove(0, 1)
    pairs += fairlab.Pairs.swapped(table, spec, ["sex"], count=3)
    pairs += fairlab.Pairs.matching(table, spec, ["income"], across="sex", count=4, by_range=True)
    pairs.to_csv(tmp_path / "pairs.csv", table, spec)
    assert len(pairs) == 8
    assert fairlab.Pairs.from_csv(tmp_path / "pairs.csv", table, spec) == pairs
    assert fairlab.Pairs.from_records(pairs.to_records()) == pairs == fairlab.Pairs(pairs.to_frame())
    has(pairs.to_frame(), "a b comparable origin swapped agree_on")


@pytest.mark.parametrize("name", OPTIONS)
def test_metrics(name):
    table, spec = SMALL
    pairs = fairlab.Pairs.starter(table, spec)
    metric = fairlab.fit_metric(table, spec, name, pairs=pairs, device="cpu", **OPTIONS[name])
    assert (metric.name, type(metric.summary), isinstance(metric.cautions, list)) == (name, str, True)
    encoded = metric.encode(table[:3])
    assert metric.distance(encoded, encoded, itemwise_dist=False).shape == (3, 3)
    assert len(metric.transform(table[:3])) == 3
    assert metric.contributions(0, 1).sum() == pytest.approx(metric.pairwise(table[:1], table[1:2]).iloc[0, 0] ** 2)
    has(metric.nearest(table[:2], table[2:], k=2), "id rank neighbour distance")
    has(metric.between(pairs), "a b comparable origin distance")
    assert len(metric.suggest_pairs(3, known=pairs)) == 3


@pytest.mark.filterwarnings("ignore:Of the pairs, 80 are generated:fairlab.FairlabWarning")
def test_the_check_of_metrics():
    check = fairlab.check_metrics(*SMALL, ["logistic"], pairs=fairlab.Pairs.starter(*SMALL), sample=300, device="cpu")
    assert list(check.table.columns) == ["sex, linear", "sex, trees", "decision, linear", "pairs"]
    has(check.details, "metric measure column probe auc low high rows")
    assert "sex" in check.summary
    assert isinstance(check.cautions, list)


def test_the_torch_modules():
    rows, other = torch.randn(2, 30, 3, generator=torch.Generator().manual_seed(0))
    group = (rows[:, :1] > 0).float()
    flags = {"keep_protected_idxs": True, "autoinfer_device": True}
    modules = [
        distances.EuclideanDistance(),
        distances.ProtectedEuclideanDistance().fit(protected_attributes=[0], num_attributes=3),
        distances.SquaredEuclideanDistance().fit(num_dims=3),
        distances.MahalanobisDistances().fit(sigma=torch.eye(3)),
        distances.SensitiveSubspaceDistance().fit(basis_vectors=torch.eye(3)[:, :1]),
        distances.SVDSensitiveSubspaceDistance().fit(X_train=rows, n_components=1, autoinfer_device=True),
        distances.LogisticRegSensitiveSubspace().fit(data_X=rows, data_SensitiveAttrs=group, **flags),
        distances.MeanDifferenceSubspace().fit(data_X=rows, protected_idxs=[0], **flags),
        distances.EXPLOREDistance().fit(X1=rows, X2=other, Y=group[:, 0], iters=3, batchsize=10),
    ]
    for module in modules:
        assert module.to("cpu")(rows, other).shape == (30, 1)
        assert len(module.transform(rows)) == 30
        assert module.nearest(rows, other, k=2)[1].shape == (30, 2)
    assert distances.WassersteinDistance().fit(sigma=torch.eye(3))(rows[None], other[None]).shape == (1,)


@pytest.mark.filterwarnings("ignore:.*not met for new ones:fairlab.FairlabWarning")
def test_rules_and_scores():
    model = fairlab.DAAR(
        ["sex"],
        min_support=0.05,
        min_confidence=0.6,
        max_length=3,
        max_dci=0.1,
        growth="confident",
        class_weight="balanced",
        min_improvement=0.01,
        max_proxy=0.9,
        n_bins=3,
        bins={"income": [40_000]},
        device="cpu",
    ).fit(X, Y)
    has(model.rules_, "rule label support confidence dci proxy kept reason rows hits")
    assert model.with_thresholds(max_dci=1, max_proxy=1).rules_["kept"].all()
    has(model.predict_details(X), "label votes fallback")
    assert {"summary", "label", "unfiltered_label", "rules"} <= set(dir(model.explain(X.iloc[0])))
    assert {"summary", "dci_rates", "proxy_rates"} <= set(dir(model.explain_rule(0)))
    assert model.rules_["rule"].iloc[0] in str(model.explain_rule(0))
    settings = {"max_rules": 4, "max_ds": 0.1, "favourable": "approved", "bins": {"income": [40_000]}}
    card = fairlab.Scorecard(["sex"], **settings, random_state=1, device="cpu").fit(X, Y)
    has(card.rules_, "rule points proxy")
    assert ((card.total_points(X) >= card.cutoff_) == (card.predict(X) == card.favourable_)).all()
    assert card.predict_proba(X).shape == (400, 2)
    assert isinstance(card.cautions_ + model.cautions_, list)
    assert fairlab.discrimination_score(y_pred=[1, 1, 0, 0], groups=list("aabb")) == 1
    assert fairlab.inclusion_score(y_pred=[1, 0, 1, 0], groups=list("aabb")) == 1


def test_audits():
    rates = fairlab.group_rates(TABLE, SPEC, crossed=True, within="employment")
    has(rates, "attribute within group reference rows rate low high note truly_favourable truly_unfavourable")
    for name in ("difference", "ratio", "wrongly_denied", "wrongly_granted"):
        has(rates, f"{name} {name}_low {name}_high")
    assert rates.attrs["outcome"] == "decision = approved"

    found = fairlab.compare_cases(*SMALL, "mahalanobis", 8, crossed=False, sample=150, device="cpu")
    has(found.gaps, "attribute group reference rows raw_gap raw_low raw_high matched unmatched gap low high")
    has(found.gaps, "p_value p_uncorrected note")
    has(found.cases, "attribute group favourable reference_rate own_rate gap distance close")
    has(found.balance, "attribute group column before after most_uneven")
    group = found.gaps["group"][0]
    review = found.review("sex", group, people=2, counterparts=1, favourable=False, by="reference_rate")
    has(review, "case role id gap reference_rate own_rate distance income")
    varied = found.sensitivity(pairs=fairlab.Pairs.starter(*SMALL))
    has(varied, "metric k attribute group gap low high p_value")
    assert {"svd", "explore", "logistic"} <= set(varied["metric"])
    assert isinstance(found.summary, str)
    assert any("sample" in caution for caution in found.cautions)


def test_an_analysis_and_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rules = {"published": False, "min_support": 0.05, "min_confidence": 0.6, "max_length": 3, "min_improvement": 0.0}
    rules |= {"max_dci": 0.2, "max_proxy": 0.8, "max_rules": 3, "max_ds": 0.1}
    audit = {"k": 4, "crossed": False, "within": "employment", "sample": None}
    analysis = fairlab.Analysis(
        *SMALL, metric="mahalanobis", metric_options={"ridge": 1}, pairs=None, rules=rules, audit=audit, device="cpu"
    )
    analysis.report("page.html", include_rows=True)
    analysis.save("saved.json")
    assert (fairlab.Analysis.load("saved.json", SMALL[0], device="cpu").spec, len(analysis.pairs)) == (SMALL[1], 0)
    figures = analysis.figures()
    parts = "finding cautions sha256 account rates gaps balance sensitivity rules scorecard omitted"
    assert figures.keys() >= set(parts.split())
    has(pd.DataFrame(figures["rules"]), "model figure attribute value low high")

    SMALL[0].to_csv("t.csv", index=False)
    reading = "--encoding utf-8 --delimiter , --decimal . --header-row 1 --day-first --ragged-rows skip"
    command = f"report t.csv --analysis saved.json -o out.html --json out.json {reading} --missing-values ???"
    assert main([*command.split(), "--include-rows", "--device", "cpu"]) == 0
    assert json.loads((tmp_path / "out.json").read_text(encoding="utf-8"))["gaps"] == figures["gaps"]
    assert capsys.readouterr().out.strip() == figures["finding"]

    TABLE[:60].to_csv("t.csv", index=False)
    roles = "--outcome credit_score --cutoff 650 --favourable-side below --protected sex --ignore decision"
    others = "--id application --truth would_repay --truth-favourable no --metric logistic --output out.html"
    assert main(f"report t.csv {roles} {others}".split()) == 0


@pytest.mark.parametrize(
    ("command", "flags"),
    [
        ("report", "--example --favourable --sheet --no-day-first"),
        ("serve", "FILE --port --no-browser --address --allow-websocket-origin --basic-auth --num-procs --sheet"),
        ("lab", "--folder"),
        ("--version", fairlab.__version__),
    ],
)
def test_the_other_flags(command, flags, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    printed = capsys.readouterr().out
    assert [flag for flag in flags.split() if flag not in printed] == []


def test_widgets():
    table, spec = SMALL
    bench = ui.Workbench(table, replace(spec, seed=1), pairs=fairlab.Pairs([(0, 1, True)]))
    for name in ("Data", "Pairs", "Metric", "Distances", "Rules", "Audit", "Report"):
        assert getattr(ui, f"{name}Screen")(bench).spec is bench.spec
    assert (len(bench.table), len(bench.pairs), bench.metric.name) == (400, 1, "protected_euclidean")
    assert isinstance(bench.model, fairlab.DAAR)
    assert isinstance(bench.scorecard, fairlab.Scorecard)
    assert len(bench.tradeoff) > 2
    pd.testing.assert_frame_equal(bench.rates, fairlab.group_rates(table, spec))
    assert len(bench.comparison.gaps) == 1
    assert bench.analysis.spec == bench.spec
    assert ui.DataScreen(table).to_ipywidget().layout.width == "100%"

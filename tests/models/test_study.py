import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from scipy.stats.contingency import association
from sklearn.metrics import balanced_accuracy_score

import fairlab
from fairlab import DAAR, InputError, Spec, discrimination_score, inclusion_score
from fairlab.data.dataset import prepare
from fairlab.data.grounds import proxy_ranking
from fairlab.models.candidates import fit_scorecard
from fairlab.models.evaluation import Evaluation, HeldOut, groups_table, split_rows
from fairlab.models.study import THRESHOLDS, RuleStudy, frontier
from fairlab.rules.settings import MiningSettings, ModelSettings, ScorecardSettings, Thresholds


def mine_study(dataset, mining, device=None):
    return RuleStudy(split_rows(dataset), mining, device)


@pytest.fixture(scope="module")
def study():
    return mine_study(prepare(*fairlab.load_example("loans", rows=3000)), MiningSettings())


def value(result, figure, attribute=""):
    return result.figures.set_index(["figure", "attribute"]).loc[[(figure, attribute)]].iloc[0]


def refitted(study, columns=None, **settings):
    X = study.split.train.frame[columns or study.split.train.features]
    model = DAAR(class_weight="balanced", min_support=0.02, min_improvement=0.01, **settings)
    return model.fit(X, study.split.train.frame["decision"].astype(str))


def test_the_three_parts_share_no_row_and_each_has_its_share_of_outcomes(study):
    parts = [study.split.train, study.split.choosing.dataset, study.split.final.dataset]
    assert [len(part) for part in parts] == [1800, 600, 600]
    assert pd.concat([part.frame for part in parts]).index.is_unique
    assert np.ptp([part.favourable.mean() for part in parts]) < 0.002


def test_figures_match_a_fresh_model_scored_by_other_means(study):
    result, rows = study.at(Thresholds(0.1, 0.4)), study.split.final.dataset.frame
    fresh = refitted(study, protected=["ethnicity", "sex"], max_dci=0.1, max_proxy=0.4)
    answers, truth = fresh.predict(rows), rows["decision"].astype(str)
    interval = binomtest(int((answers == truth).sum()), len(rows)).proportion_ci(method="wilson")
    assert value(result, "Accuracy")[["value", "low", "high"]].tolist() == pytest.approx(
        [(answers == truth).mean(), *interval]
    )
    assert value(result, "Balanced accuracy")["value"] == pytest.approx(balanced_accuracy_score(truth, answers))
    assert value(result, "DS", "sex")["value"] == pytest.approx(discrimination_score(answers, rows["sex"]))
    assert value(result, "IncS", "sex")["value"] == pytest.approx(inclusion_score(answers, rows["sex"]))
    assert result.kept.tolist() == fresh.rules_["kept"].tolist()

    rates = result.final.by_group().query("model == 'Kept rules' and group == 'female'").set_index("rate")["value"]
    female, approved = (rows["sex"] == "female").to_numpy(), (truth == "approved").to_numpy()
    assert rates["Favourable answers"] == pytest.approx((answers[female] == "approved").mean())
    assert rates["Wrongly denied"] == pytest.approx((answers[female & approved] == "refused").mean())
    assert rates["Wrongly granted"] == pytest.approx((answers[female & ~approved] == "approved").mean())
    assert rates["Decided by the fallback"] == pytest.approx(fresh.predict_details(rows)["fallback"][female].mean())


@pytest.mark.parametrize("rates", [(0.3, 0.3), (0.2, 0.45), (0.01, 0.05)])
def test_the_interval_of_ds_covers_the_truth_without_being_idle(rates):
    table = pd.DataFrame({"g": np.repeat(["a", "b"], [60, 240]), "y": [0, 1] * 150})
    rows, rng = HeldOut(prepare(table, Spec("y", 1, ["g"]))), np.random.default_rng(0)
    found = [
        Evaluation(rows, "", rng.random(300) < np.repeat(rates, [60, 240])).estimates["DS", "g"] for _ in range(300)
    ]
    _, low, high = np.transpose(found)
    assert ((low <= rates[1] - rates[0]) & (rates[1] - rates[0] <= high)).mean() > 0.92
    assert (high - low).max() < 0.3


def test_curve_points_are_what_their_thresholds_give_on_the_choosing_rows(study):
    points, rows = study.tradeoff().query("attribute == 'ethnicity'"), study.split.choosing.dataset.frame
    for point in points[points["model"] == THRESHOLDS].iloc[::4].itertuples():
        result = study.at(Thresholds(point.max_dci, point.max_proxy))
        answers = result.model.predict(rows)
        assert point.rules == result.model.rules_["kept"].sum()
        assert point.accuracy == pytest.approx((answers == rows["decision"]).mean())
        assert point.ds == pytest.approx(discrimination_score(answers, rows["ethnicity"]))
        assert result.choosing.estimates["DS", "ethnicity"][0] == point.ds

    marks = points.set_index("model")
    blind = refitted(study, [name for name in study.split.train.features if name not in ("ethnicity", "sex")])
    assert marks.loc["Protected columns dropped", "rules"] == len(blind.rules_)
    assert marks.loc["Protected columns dropped", "accuracy"] == (blind.predict(rows) == rows["decision"]).mean()
    assert marks.loc["Constant answer", ["balanced", "ds", "constant"]].tolist() == [0.5, 0, True]
    assert marks.loc["Unfiltered rules", "rules"] == len(study.model.rules_)


def test_the_frontier_leaves_out_beaten_and_constant_settings():
    points = pd.DataFrame({"gap": [0, 0.1, 0.2, 0.3, 0.3], "accuracy": [0.9, 0.7, 0.6, 0.75, 0.8]})
    points = points.assign(constant=points["gap"] == 0)
    assert frontier(points, "accuracy").index.tolist() == [1, 4]


def test_people_whose_answer_changed_agree_with_their_explanations(study):
    result = study.at(Thresholds())
    now, before = result.final.granted, result.baseline.granted
    assert 0 < (now != before).mean() < 0.5
    for position in [*np.flatnonzero(now != before)[:3], *np.flatnonzero(now == before)[:3]]:
        why = result.model.explain(study.split.final.dataset.frame.iloc[[position]])
        assert (why.label == "approved", why.unfiltered_label == "approved") == (now[position], before[position])
    assert (study.at(Thresholds(1, 1)).final.granted == before).all()


def test_the_exported_card_holds_the_rules_and_the_cutoff(study):
    card = fit_scorecard(study.split, ScorecardSettings(5), ModelSettings(max_gap=0.1))
    points = pd.read_csv(io.StringIO(card.to_csv()))
    assert points["points"].tolist() == [*card.model.rules_["points"], card.model.cutoff_]


@pytest.mark.parametrize("name", ["adult", "german", "loans"])
def test_the_defaults_give_a_useful_and_more_even_model(name):
    dataset = prepare(*fairlab.load_example(name))
    study, first = mine_study(dataset, MiningSettings()), dataset.spec.protected[0]
    for thresholds, share in [(Thresholds(), 0.9), (Thresholds(max_proxy=0.5), 0.7)]:
        result = study.at(thresholds)
        assert result.final.estimates["DS", first][0] < share * result.baseline.estimates["DS", first][0]
        assert result.final.estimates["Balanced accuracy", ""][0] > 0.65
        assert result.cautions == []


def test_the_published_method_on_german_is_flagged_and_not_praised(german, device):
    result = mine_study(prepare(*german), MiningSettings(published=True), device).at(Thresholds(0.1, 0))
    assert (
        result.model.get_params() | dict.fromkeys(["bins", "unknown", "device"])
        == DAAR(["age"], min_support=0.02).get_params()
    )
    assert "DS" not in result.detail
    assert result.cautions[0].kind == "constant"


def test_small_tables_say_not_enough_data(german):
    table, spec = german
    spec = replace(spec, ignore=list(table.columns[3:12]))
    study = mine_study(prepare(table.head(60), spec), MiningSettings(max_length=3))
    result = study.at(Thresholds())
    assert "not enough data" in result.detail
    assert set(result.table["Kept rules"]) == {"not enough data"}
    assert set(groups_table(result.final.by_group(), "age")["Favourable answers"]) == {"not enough data"}
    assert study.tradeoff()["ds"].isna().all()
    with pytest.raises(InputError, match="not enough data to fit a model"):
        mine_study(prepare(table.head(8), spec), MiningSettings())


def test_a_score_with_a_cutoff_and_no_protected_attribute(german):
    study = mine_study(prepare(german[0], Spec("amount", cutoff=3000)), MiningSettings(max_length=2))
    result = study.at(Thresholds())
    assert set(result.model.classes_) == {"favourable", "unfavourable"}
    assert result.model.rules_["kept"].all()
    assert result.cautions[0].kind == "unprotected"
    assert study.tradeoff().empty


def test_proxies_rank_the_planted_proxy_first_and_discount_chance():
    rng = np.random.default_rng(0)
    sex = rng.choice(["f", "m"], 2000)
    club = np.where(rng.random(2000) < np.where(sex == "m", 0.8, 0.1), "golf", rng.choice(["chess", "none"], 2000))
    table = pd.DataFrame({"sex": sex, "street": rng.integers(0, 300, 2000).astype(str), "club": club, "y": 1})
    first, second = proxy_ranking(prepare(table, Spec("y", 1, ["sex"]))).itertuples()
    assert (first.column, first.value, first.group) == ("club", "golf", "m")
    assert first.strength == pytest.approx(association(pd.crosstab(sex, club)), abs=0.002)
    assert first.rate == pytest.approx((club[sex == "m"] == "golf").mean())
    assert second.strength < 0.15 < 0.3 < association(pd.crosstab(sex, table["street"]))


def test_each_rung_of_the_dci_ladder_has_its_conditions_dci_and_rules(study):
    rules, ladder, train = study.model.rules_, study.ladders["max_dci"], study.split.train
    minority, refused = train.frame["ethnicity"] == "minority", ~train.favourable
    p, q = refused[minority].mean(), refused[~minority].mean()
    on = ladder.rungs == "ethnicity is “minority applicants” → refused"
    assert on.any()
    assert ladder.scores[on] == pytest.approx(abs(p - q) / (p + q))
    assert rules["rule"][on].str.contains("ethnicity = minority").all()
    assert (rules["label"][on] == "refused").all()
    assert (ladder.rungs == "No protected condition").sum() == (~rules["rule"].str.contains("ethnicity|sex")).sum()
    assert sorted(study.order) == rules.index.tolist()


def test_a_rule_stands_beside_the_most_uneven_of_its_conditions(study):
    rules, rungs = study.book.text, study.ladders["max_proxy"].rungs
    assert ((rungs == "Any protected condition") == rules.str.contains("ethnicity|sex")).all()
    assert rungs.categories[1].startswith("postcode is “")
    assert rules[rungs == rungs.categories[1]].str.contains(rungs.categories[1]).all()


def test_a_search_past_the_limit_is_lowered_and_says_so(study, monkeypatch):
    monkeypatch.setenv("FAIRLAB_MAX_RULES", "2500")
    result = RuleStudy(study.split, MiningSettings()).at(Thresholds())
    assert result.model.rules_["rule"].str.count(" and ").max() == 1
    assert (result.cautions[0].kind, result.cautions[0].facts) == ("shortened", {"conditions": 2})
    monkeypatch.setenv("FAIRLAB_MAX_RULES", "5")
    with pytest.raises(InputError, match="candidate rules"):
        RuleStudy(study.split, MiningSettings())

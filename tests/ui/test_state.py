import gc
import io
import weakref
from functools import partial

import pandas as pd
import pytest

import fairlab
import fairlab.ui
from fairlab.analysis.saved import to_json
from fairlab.analysis.settings import Choices
from fairlab.audit.measures import AuditSettings
from fairlab.metrics.registry import MetricSettings
from fairlab.ui import Workbench
from fairlab.ui.state import State, from_example, from_file


@pytest.fixture
def bench(german):
    return Workbench(german[0].head(200), german[1], pairs=fairlab.Pairs([(1, 2, True)]))


def test_results_equal_those_of_the_functions(bench):
    german = bench.table, bench.spec
    assert bench.rates.equals(fairlab.group_rates(*german))
    metric = fairlab.fit_metric(*german)
    assert bench.comparison.gaps.equals(fairlab.compare_cases(*german).gaps)
    assert bench.metric.pairwise(german[0].head()).equals(metric.pairwise(german[0].head()))


def test_each_screen_shows_alone_and_can_share_a_workbench(bench, caplog):
    bench._state.change_spec(features=["amount", "savings"])
    for name in fairlab.ui.__all__:
        screen = getattr(fairlab.ui, name)(bench)
        assert screen.__panel__().get_root().children
        assert screen.pairs is bench.pairs
    assert "Unexpected failure" not in caplog.text


@pytest.mark.parametrize("content", [b"", b"a,b\n", b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR\x00\x00"])
def test_a_bad_file_loses_no_work(bench, content):
    state, before = bench._state, bench._state.dataset
    state.load(partial(from_file, "bad.csv", content))
    assert state.loading.status == "failed"
    assert "unexpectedly" not in state.loading.error
    assert (state.dataset, len(state.pairs)) == (before, 1)


def test_going_back_restores_the_replaced_work(bench):
    state, before = bench._state, (bench._state.dataset, bench.pairs)
    state.load(partial(from_example, "loans", rows=200))
    assert len(bench.table) == 200
    state.load(partial(dict, state.previous))
    assert (state.dataset, bench.pairs) == before


def test_pairs_follow_their_people_to_a_new_id(german):
    table = german[0].assign(number=range(999, -1, -1))
    bench = Workbench(table, german[1], pairs=fairlab.Pairs([(1, 2, True)]))
    bench._state.change_spec(id="number")
    assert [(pair.a, pair.b) for pair in bench.pairs] == [(998, 997)]


def test_a_closed_workbench_frees_its_table(german):
    bench = Workbench(german[0].head(200).copy(), german[1])
    bench.__panel__()
    table = weakref.ref(bench.table)
    bench._state.close()
    del bench
    gc.collect()
    assert table() is None


def test_settings_lose_the_columns_that_new_roles_rule_out(bench):
    state = bench._state
    state.audit_settings = AuditSettings(within=("housing", "job"))
    state.metric_settings = MetricSettings("subspace", {"stand_ins": ["housing", "amount"]})
    state.change_spec(protected=["age", "housing"])
    assert state.audit_settings.within == ("job",)
    assert state.metric_settings.options == {"stand_ins": ["amount"]}
    assert set(bench.rates["attribute"]) == {"age", "housing"}


def test_a_saved_analysis_opens_the_sheet_that_it_names_and_keeps_its_own_settings(german):
    with pd.ExcelWriter(book := io.BytesIO()) as writer:
        for sheet, rows in {"2023": 60, "2024": 90}.items():
            german[0].head(rows).to_excel(writer, sheet_name=sheet, index=False)
    first = State(**from_file("book.xlsx", book.getvalue(), sheet="2024"))
    saved = to_json(first.source, first.dataset, Choices(), {}).encode()
    state = Workbench(*german)._state
    state.metric_settings = MetricSettings(options={"scaling": "rank"})
    state.open_file("book.xlsx", book.getvalue())
    assert state.loading.status == "failed"  # it asks which sheet
    state.reopen("analysis.json", saved)
    assert (state.source.options["sheet"], len(state.dataset.table), state.unread) == ("2024", 90, None)
    assert state.choices == Choices()

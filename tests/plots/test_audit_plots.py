import holoviews as hv
import pandas as pd
import pytest

from fairlab import Spec, compare_cases
from fairlab.audit.rates import overview_of
from fairlab.data.dataset import prepare
from fairlab.plots.audit import balance_plot, gaps_plot, sensitivity_plot, waterfall_plot, waterfall_steps
from fairlab.plots.groups import groups_plot

SPEC = Spec("granted", True, ["group"])


def table_of(*cells):
    rows = [(group, job, i < hits) for group, job, hits, n in cells for i in range(n)]
    return pd.DataFrame(rows, columns=["group", "job", "granted"])


def drawn(plot):
    """The dots of each series, the labels on the lines, and the notes."""
    figure = hv.render(plot)
    dots = [points.dimension_values(0).tolist() for points in plot.traverse(specs=hv.Points)]
    notes = [text.strip() for labels in plot.traverse(specs=hv.Labels) for text in labels["text"]]
    return dots, list(figure.yaxis[0].major_label_overrides.values()), notes


def test_plots_draw_the_figures_and_name_what_is_unknown():
    table = table_of(("R", "a", 80, 100), ("R", "b", 40, 100), ("{G}", "b", 10, 50), ("tiny", "a", 1, 3))
    found = compare_cases(table, SPEC)
    assert drawn(groups_plot(overview_of(prepare(table, SPEC)), False))[1:] == (
        ["group: R", "group: tiny", "group: {G}"],
        ["60.0% of 200", "33.3% of 3", "20.0% of 50"],
    )
    steps = waterfall_steps(found.gaps, found.explained, "group", "{G}")
    assert drawn(waterfall_plot(steps, False))[1:] == (
        ["Raw gap", "job", "Remains, by regression"],
        ["40.0", "−20.0", "20.0"],
    )
    assert drawn(gaps_plot(found.gaps))[0] == [pytest.approx([40]), pytest.approx([20])]
    assert drawn(balance_plot(found.balance, "group", "{G}"))[0] == [pytest.approx([2**0.5]), pytest.approx([0])]
    dots, metrics, _ = drawn(sensitivity_plot(found.sensitivity(), "group", "{G}"))
    assert (metrics[0], dots[0][0]) == ("Protected Euclidean", pytest.approx(20))


def test_attributes_head_their_groups():
    table = table_of(("R", "a", 8, 10), ("G", "b", 1, 10))
    plot = groups_plot(overview_of(prepare(table, Spec("granted", True, ["group", "job"]))), False, headed=True)
    assert hv.render(plot).yaxis[0].major_label_overrides == {1: "G", 2: "R", 4: "a", 5: "b"}
    assert drawn(plot)[2][-2:] == ["group", "job"]


def test_plots_of_nothing_but_tiny_groups_say_so():
    table = table_of(("R", "a", 1, 5), ("G", "b", 1, 3))
    assert drawn(gaps_plot(compare_cases(table, SPEC).gaps))[2] == ["not enough data"]


def test_many_groups_are_cut_to_the_largest_and_the_title_says_so():
    plot = groups_plot(overview_of(prepare(table_of(*((f"g{n}", "a", 10, n) for n in range(20, 60))), SPEC)), False)
    assert hv.render(plot).title.text == "The 24 largest of 40"
    assert drawn(plot)[1][0] == "group: g36"

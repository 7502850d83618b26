import holoviews as hv
import pandas as pd
import pytest

from fairlab import Spec, compare_cases, group_rates
from fairlab.plots.audit import balance_plot, gaps_plot, rates_plot, sensitivity_plot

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
    assert drawn(rates_plot(group_rates(table, SPEC))) == (
        [[60, 20]],
        ["group: R", "group: tiny", "group: {G}"],
        ["not enough data"],
    )
    assert drawn(gaps_plot(found.gaps))[0] == [pytest.approx([40]), pytest.approx([20])]
    assert drawn(balance_plot(found.balance, "group", "{G}"))[0] == [pytest.approx([2**0.5]), pytest.approx([0])]
    dots, metrics, _ = drawn(sensitivity_plot(found.sensitivity(), "group", "{G}"))
    assert (metrics[0], dots[0][0]) == ("Protected Euclidean", pytest.approx(20))


def test_plots_of_nothing_but_tiny_groups_say_so():
    table = table_of(("R", "a", 1, 5), ("G", "b", 1, 3))
    assert drawn(rates_plot(group_rates(table, SPEC)))[2] == ["not enough data"] * 2
    assert drawn(gaps_plot(compare_cases(table, SPEC).gaps))[2] == ["not enough data"]


def test_many_groups_are_cut_to_the_largest_and_the_title_says_so():
    plot = rates_plot(group_rates(table_of(*((f"g{n}", "a", 10, n) for n in range(20, 60))), SPEC))
    assert hv.render(plot).title.text == "The 24 largest of 40"
    assert drawn(plot)[1][0] == "group: g36"

import holoviews as hv
from bokeh.document import Document

from fairlab.plots.style import frame, wrapped
from fairlab.ui.widgets import column, plot_pane, themed


def test_a_drawn_plot_can_be_hidden_and_resized():
    with themed():
        pane = plot_pane(200)
    pane.object = hv.Curve([1, 2]).opts(**frame(200))
    page = column(pane).get_root(Document())
    pane.visible = False
    pane.param.update(object=hv.Curve([2, 1]).opts(**frame(260)), height=260)
    assert (page.children[0].visible, page.children[0].height) == (False, 260)


def test_a_long_name_is_wrapped_and_loses_nothing():
    lines = wrapped("debt_to_income_ratio of co-applicant", 16).splitlines()
    assert lines == ["debt_to_", "income_ratio of", "co-applicant"]

import panel as pn
from bokeh.document import Document
from panel.models.comm_manager import CommManager
from pyviz_comms import Comm

from fairlab.ui.notebook import when_connected


def test_a_click_counts_though_it_comes_with_an_event_from_a_part_that_is_gone():
    old, tabs = pn.widgets.TextInput(), pn.Tabs(("Overview", "a"), ("Rules", "b"))
    layout = pn.Column(old, tabs)
    output, document, comm = when_connected(layout), Document(), Comm()
    ref = output._render_model(document, comm).id
    output[0].call = "drawing 1"
    changes = [(old._models[ref][0], "value", "typed"), (tabs._models[ref][0], "active", 1)]
    events = [{"kind": "ModelChanged", "model": model.ref, "attr": name, "new": new} for model, name, new in changes]
    layout.remove(old)
    message = {"header": {"msgtype": "PATCH-DOC"}, "metadata": {}, "content": {"events": events}, "_buffers": None}
    output._on_msg(ref, CommManager(), message)
    assert tabs.active == 1

"""The fairlab page, for `panel serve apps/dashboard.py --address 127.0.0.1`."""

from fairlab.ui.server import page

page().servable(title="fairlab", location=False)

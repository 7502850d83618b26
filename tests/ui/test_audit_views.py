"""What the Audit screen says, without a browser."""

import pandas as pd

from fairlab.ui.screens.audit.comparable import _tile


def test_an_inconclusive_gap_is_not_the_tiles_large_figure():
    line = pd.Series({"gap": -0.431, "low": -1.0, "high": 1.0, "verdict": "inconclusive"})
    assert _tile("", line, "gap", "", False)[1:3] == ("unclear", "−43.1 points (−100.0 to 100.0)")

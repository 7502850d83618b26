"""The frame of a plot that has one named line for each row of a table."""

from collections.abc import Sequence
from typing import Any

import holoviews as hv

from fairlab.plots.style import frame, label, title, wrapped

# A plot has room for this many lines. The tables beside it hold them all.
MOST_LINES = 24
_LONGEST_NAME, _NAME_WIDTH = 76, 42


def plot_height(lines: int) -> int:
    """The height of a plot of this many rows, for a pane that is to hold it."""
    return 90 + 30 * min(max(lines, 2), MOST_LINES)


def shortened(name: str, most: int) -> str:
    """At most `most` characters. The middle goes, since long names often differ only at the end."""
    head = 2 * most // 5
    return name if len(name) <= most else f"{name[:head]}…{name[head + 1 - most :]}"


def on_lines(marks: list[hv.Element], names: Sequence[str], total: int, axis: str, **options: Any) -> hv.Overlay:
    """`marks` drawn at y = 0, 1, … from the top, a line for each of `names`, which are the largest of `total`."""
    short = [shortened(name, _LONGEST_NAME) for name in names]
    settings: dict[str, Any] = {
        "height": plot_height(len(short)),
        "title": title(f"The {len(short)} largest of {total}" if total > len(short) else ""),
        "xlabel": label(axis),
        "ylabel": "",
        "yticks": [(line, wrapped(name, _NAME_WIDTH)) for line, name in enumerate(short)] or 0,
        "ylim": (-0.6, max(len(short), 1) - 0.4),
        "invert_yaxis": True,
        "show_grid": True,
        "legend_position": "top",
        "legend_opts": {"border_line_alpha": 0, "padding": 0, "margin": 2, "spacing": 14},
        "padding": (0.05, 0),
        "toolbar": None,
    }
    return hv.Overlay(marks).opts(**frame(**settings | options))

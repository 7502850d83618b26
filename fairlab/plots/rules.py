"""The columns that give a protected group away."""

import holoviews as hv
import pandas as pd

from fairlab.plots import style


def proxies_plot(ranked: pd.DataFrame, height: int = 300) -> hv.Bars:
    """One attribute's lines of `proxy_ranking`, strongest at the top."""
    bars = hv.Bars(
        (ranked["column"].map(style.wrapped).to_numpy(), ranked["strength"].to_numpy()), "column", "strength"
    )
    labels = {"xlabel": "", "ylabel": "Strength (Cramér's V)"}
    return bars.opts(
        **style.frame(height, **labels, color=style.ACCENT, line_color=None, ylim=(0, 1)),
        invert_axes=True,
        invert_yaxis=True,
    )

"""How results and fitted models show themselves in a notebook."""

from collections.abc import Iterable
from html import escape

import pandas as pd


def as_html(summary: str, *tables: pd.DataFrame, cautions: Iterable[str] = (), preformatted: bool = False) -> str:
    """A sentence, tables and cautions, with all of their text escaped."""
    tag = "pre" if preformatted else "p"
    shown = (table.to_html(index=False, max_rows=20, float_format="{:.3f}".format) for table in tables if len(table))
    listed = "".join(f"<li>{escape(caution)}</li>" for caution in cautions)
    # The classes stop a notebook from reading $…$ in the user's text as a formula.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><{tag}>{escape(summary)}</{tag}>'
        f"{''.join(shown)}<ul>{listed}</ul></div>"
    )

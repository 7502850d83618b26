"""The report as one HTML page that needs no network."""

import datetime
import platform
from importlib.metadata import version
from typing import Any

import holoviews as hv
import jinja2
import pandas as pd
from bokeh.document import Document
from bokeh.embed import json_item
from bokeh.resources import Resources
from markupsafe import Markup

from fairlab.analysis.results import Results
from fairlab.audit import tables, wording
from fairlab.data.examples import EXAMPLES
from fairlab.data.groups import of_group
from fairlab.data.profile import column_warnings
from fairlab.io.export import fingerprint
from fairlab.plots import audit as plots
from fairlab.report import html

_LIBRARIES = ("fairlab", "torch", "pandas", "numpy", "scikit-learn")
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("fairlab.report", "."), autoescape=True, undefined=jinja2.StrictUndefined
)
# Bokeh defines each model where it first appears, so the keys must keep their order.
_TEMPLATES.policies["json.dumps_kwargs"] = {"sort_keys": False}


def render(results: Results, include_rows: bool) -> str:
    comparison, source = results.comparison, results.source
    gaps = comparison.gaps
    embedded: list[Any] = []

    def plot(element: Any) -> Markup:
        # A document of its own, so that a live page's is left alone.
        figure = hv.renderer("bokeh").get_plot(element, doc=Document()).state
        figure.toolbar_location = None
        embedded.append(json_item(figure, f"plot-{len(embedded)}"))
        return Markup('<div class="plot" id="plot-{}"></div>').format(len(embedded) - 1)

    group = tuple(wording.leading(gaps)[["attribute", "group"]]) if gaps["gap"].notna().any() else None
    return _TEMPLATES.get_template("report.html").render(
        **vars(results),
        rules=results.rules,
        scorecard=results.scorecard,
        omitted=results.omitted,
        group=group,
        balance=group and of_group(comparison.balance, *group),
        review=comparison.review(*group, people=10, counterparts=2) if include_rows and group else None,
        credit=EXAMPLES[source.name] if source.kind == "example" else "",
        warnings=[*source.cautions, *column_warnings(results.dataset)],
        settings=_settings(results),
        sha256=fingerprint(results.dataset.table),
        versions=", ".join(
            [*(f"{name} {version(name)}" for name in _LIBRARIES), f"Python {platform.python_version()}"]
        ),
        today=datetime.date.today().isoformat(),
        bokeh=Markup(Resources("inline", components=["bokeh"]).render_js()),
        css=Markup(html.CSS),
        embedded=embedded,
        plot=plot,
        plots=plots,
        tables=tables,
        wording=wording,
        html=html,
    )


def _settings(results: Results) -> pd.DataFrame:
    chosen, pairs = results.choices.keywords(), results.choices.pairs
    origins = pairs.to_frame()["origin"].value_counts()
    values = {
        **{name: value for name, value in results.dataset.spec.to_dict().items() if value not in (None, [], {})},
        **results.source.options,
        "metric": chosen["metric"],
        **chosen["metric_options"],
        "pairs": ", ".join(f"{count:,} {origin}" for origin, count in origins.items()) or "none",
        **chosen["audit"],
        **chosen["rules"],
    }
    texts = [", ".join(map(str, value)) if isinstance(value, list) else str(value) for value in values.values()]
    return pd.DataFrame({"Setting": list(values), "Value": texts})

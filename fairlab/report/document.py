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

from fairlab.analysis.findings import Findings
from fairlab.analysis.judgements import judgements
from fairlab.analysis.results import Results
from fairlab.audit import tables, wording
from fairlab.data.examples import EXAMPLES
from fairlab.data.groups import of_group
from fairlab.plots import audit as gap_plots
from fairlab.plots import groups as group_plots
from fairlab.report import html, notes
from fairlab.report.cases import case_html

_LIBRARIES = ("fairlab", "torch", "pandas", "numpy", "scikit-learn")
_TEMPLATES = html.TEMPLATES.overlay(undefined=jinja2.StrictUndefined)
# Bokeh defines each model where it first appears, so the keys must keep their order.
_TEMPLATES.policies = _TEMPLATES.policies | {"json.dumps_kwargs": {"sort_keys": False}}


def render(results: Results, include_rows: bool) -> str:
    found, source, dataset = results.findings, results.source, results.dataset
    embedded: list[Any] = []

    def plot(element: Any, height: int | None = None) -> Markup:
        # A document of its own, so that a live page's is left alone.
        figure = hv.renderer("bokeh").get_plot(element, doc=Document()).state
        figure.update(toolbar_location=None, height=height or figure.height)
        embedded.append(json_item(figure, f"plot-{len(embedded)}"))
        return Markup('<div class="plot" id="plot-{}"></div>').format(len(embedded) - 1)

    groups = _groups_to_explain(found)
    cases = (
        found.comparison.review(*groups[0], people=10, counterparts=2)
        if include_rows and found.comparison and groups
        else None
    )
    with html.unexplained(html.terms_in(dataset.frame)):
        return _TEMPLATES.get_template("report.html").render(
            results=results,
            groups=groups,
            cases=None if cases is None else [case_html(case, source, dataset) for _, case in cases.groupby("case")],
            judgements=judgements(dataset, results.choices),
            credit=EXAMPLES[source.name] if source.kind == "example" else "",
            settings=_settings(results),
            versions=", ".join(
                [*(f"{name} {version(name)}" for name in _LIBRARIES), f"Python {platform.python_version()}"]
            ),
            today=datetime.date.today().isoformat(),
            bokeh=[Markup(script) for script in Resources("inline", components=["bokeh"]).js_raw],
            css=Markup(html.CSS),
            embedded=embedded,
            plot=plot,
            of_group=of_group,
            gap_plots=gap_plots,
            group_plots=group_plots,
            tables=tables,
            notes=notes,
            wording=wording,
            html=html,
        )


def _groups_to_explain(found: Findings) -> list[tuple[str, str]]:
    """The compared groups that the leading findings name, or else the one with the surest gap."""
    if found.comparison is None or found.comparison.gaps["raw_gap"].isna().all():
        return []
    leading = found.table[found.table["leads"]].itertuples()
    groups = [found._compared(line.attribute, line.group, line.reference) for line in leading]
    surest = wording.leading(found.comparison.gaps)
    return list(dict.fromkeys(filter(None, groups))) or [(surest["attribute"], surest["group"])]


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
    texts = [", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value) for value in values.values()]
    return pd.DataFrame({"Setting": list(values), "Value": texts})

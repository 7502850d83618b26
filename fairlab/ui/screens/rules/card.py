"""The scorecard, with its figures."""

from typing import Any

import pandas as pd
import panel as pn
from markupsafe import Markup

from fairlab.models.card import ScorecardResult
from fairlab.models.evaluation import groups_table
from fairlab.report.html import cautions_html, table_html
from fairlab.ui.screens.rules.parts import bind
from fairlab.ui.view import View
from fairlab.ui.widgets import Text, beside, column, download, row

HIGH_PROXY = 0.8


class CardView(View):
    _title = "Scorecard"

    def _build(self) -> Any:
        job = self._state.jobs["scorecard"]
        settings = {
            "max_rules": pn.widgets.IntSlider(label="Most rules", start=1, end=50, width=150),
            "max_ds": pn.widgets.FloatSlider(label="DS limit", start=0, end=0.3, step=0.005, format="0.000", width=150),
        }
        summary, cautions, instruction = Text(kind="heading"), Text(), Text(kind="done")
        card, figures, note, groups = Text(), Text(), Text(kind="note"), Text()
        save = download("Save the scorecard as CSV", "scorecard.csv", lambda: job.value.to_csv())

        def show(result: ScorecardResult) -> None:
            rules = result.model.rules_
            summary.say(result.summary)
            cautions.say(cautions_html(result.cautions))
            instruction.say(result.instruction)
            card.say(table_html(_card_lines(rules), rules["proxy"] >= HIGH_PROXY) if len(rules) else "")
            figures.say(table_html(result.table))
            note.say(result.note)
            groups.say(_groups_html(result))

        about = Text(
            "The sliders above do not affect the card. It reads no protected column, but may even out the groups "
            f"through stand-ins for them: rules with a proxy score of {HIGH_PROXY} or more are highlighted.",
            "note",
            align="center",
        )
        body = beside((460, [instruction, card]), (400, [figures, note, save]))
        return column(
            row(*bind(self, "scorecard_settings", settings), about),
            self._follow(job, show, summary, cautions, body, groups),
        )


def _groups_html(result: ScorecardResult) -> Markup:
    rates, heading = result.final.by_group(), Markup('<div class="heading">The scorecard by {}</div>')
    return Markup("<br>").join(
        heading.format(name) + table_html(groups_table(rates, name).drop(columns="Model"))
        for name in result.final.rows.groups
    )


def _card_lines(rules: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Points": rules["points"].map("{:+d}".format),
            "If": rules["rule"],
            "Proxy score": rules["proxy"].map("{:.2f}".format, na_action="ignore"),
        }
    )

"""The view that makes pairs in bulk."""

from typing import Any

import panel as pn

from fairlab._utils.frames import counted
from fairlab.data.dataset import Dataset
from fairlab.metrics.pairs.collection import Pairs, circularity, starter_pairs
from fairlab.metrics.pairs.generate import matching_pairs, swapped_pairs
from fairlab.metrics.pairs.record import Pair
from fairlab.report.html import cautions_html
from fairlab.ui.screens.pairs.people import pair_html
from fairlab.ui.view import View
from fairlab.ui.widgets import NamePicker, Text, Tick, beside, button

_RULES = {
    "Copies with columns swapped": "swap",
    "Rows from different groups that agree": "match",
    "The starter set": "starter",
}
_ABOUT = {
    "swap": "Each person is comparable to their copy, which takes these columns from the most alike person in another "
    "group of the first one.",
    "match": "Two people are comparable if they agree on all of these columns.",
    "starter": "Swapped copies as comparable, and people far apart as not. It is for trying things out.",
}


def _make(
    dataset: Dataset, rule: str, swap: list[str], agree_on: list[str], across: str, by_range: bool, count: int
) -> list[Pair]:
    if rule == "swap":
        return list(Pairs(swapped_pairs(dataset, swap, count, dataset.spec.seed)))
    if rule == "match":
        return list(Pairs(matching_pairs(dataset, agree_on, across, count, by_range, dataset.spec.seed)))
    return list(starter_pairs(dataset))


class RuleView(View):
    _title = "Make many by a rule"

    def _build(self) -> Any:
        state = self._state
        self._rule = pn.widgets.Select(label="Rule", options=_RULES, width=280)
        self._swap, self._agree = NamePicker("Columns to swap", width=280), NamePicker("Columns to agree on", width=280)
        self._across = self._attribute_select("Across groups of")
        self._by_range = Tick(label="Numbers agree if in the same range", value=True)
        self._count = pn.widgets.Select(label="Pairs, at most", options=[20, 50, 100, 500, 2_000], value=50, width=110)
        self._about, self._cautions, self._example = Text(kind="note"), Text(), Text()
        self._add = button("Add", self._guarded(self._adopt), primary=True)
        widgets = self._rule, self._swap, self._agree, self._across, self._by_range, self._count
        self._job = state.job("Making pairs", _make, state.param.dataset, *(widget.param.value for widget in widgets))
        self._watch(self._offer, state.param.dataset)
        self._watch(self._arrange, self._rule.param.value, self._job.param.status)
        preview = self._add, self._cautions, Text("The first of them:", "note"), self._example
        return beside((300, [*widgets, self._about]), (480, [self._follow(self._job, self._preview, *preview)]))

    def _offer(self) -> None:
        dataset = self._state.dataset
        protected = list(dataset.spec.protected)
        self._swap.offer(dataset.features, (protected or dataset.features)[:1])
        self._agree.offer(dataset.frame.columns, [name for name in dataset.features if name not in protected][:3])

    def _arrange(self) -> None:
        rule = self._rule.value
        self._swap.visible = rule == "swap"
        self._agree.visible = self._across.visible = self._by_range.visible = rule == "match"
        self._count.visible = rule != "starter"
        self._about.say(_ABOUT[rule])
        self._add.disabled = self._job.status != "ready"

    def _preview(self, pairs: list[Pair]) -> None:
        dataset = self._state.dataset
        self._add.label = f"Add {counted(len(pairs), 'pair')}"
        self._cautions.say(cautions_html(circularity(dataset, pairs)))
        self._example.say(pair_html(self._state, pairs[0]) if pairs else "")

    def _adopt(self) -> None:
        # A rule never overrules a judgement that is already there.
        judged = {pair.people for pair in self._state.pairs}
        made = self._job.value
        new = [pair for pair in made if pair.people not in judged]
        self._state.pairs += Pairs(new)
        repeats = f" {len(made) - len(new):,} were in the list already." if len(new) < len(made) else ""
        self._notice.say(f"Added {counted(len(new), 'pair')}.{repeats}", "done")

"""The Python that repeats an analysis."""

from dataclasses import astuple
from typing import Any

from fairlab.analysis.choices import Choices
from fairlab.analysis.source import Source
from fairlab.data.dataset import Dataset
from fairlab.metrics.pairs import Pairs, starter_pairs


def _call(function: str, *arguments: Any, **keywords: Any) -> str:
    return f"{function}({', '.join([*map(repr, arguments), *(f'{k}={v!r}' for k, v in keywords.items())])})"


def opening_lines(source: Source, dataset: Dataset) -> list[str]:
    """The Python that leaves `table` and `spec`. Users' text enters it through `repr` alone."""
    loading = {
        "example": f"table, _ = {_call('fairlab.load_example', source.name, **source.options)}",
        "file": f"table = {_call('fairlab.read_table', source.name, **source.options)}",
        "frame": "# `table` is the DataFrame that you gave to the workbench.",
    }
    return ["import fairlab", "", loading[source.kind], f"spec = fairlab.{dataset.spec!r}"]


def python_for(source: Source, dataset: Dataset, choices: Choices) -> str:
    """A script that leaves the report's figures in `figures`."""
    lines = [
        *opening_lines(source, dataset),
        *_pairs(dataset, choices.pairs),
        "analysis = fairlab.Analysis(",
        "    table,",
        "    spec,",
        "    pairs=pairs,",
        *(f"    {name}={value!r}," for name, value in choices.keywords().items() if value),
        ")",
        "figures = analysis.figures()",
        'analysis.report("report.html")',
    ]
    return "\n".join(lines)


def _pairs(dataset: Dataset, pairs: Pairs) -> list[str]:
    starter = starter_pairs(dataset) if pairs else Pairs()
    begins_with_starter = bool(starter) and list(pairs)[: len(starter)] == list(starter)
    listed = [f"    {astuple(pair)!r}," for pair in list(pairs)[len(starter) * begins_with_starter :]]
    if begins_with_starter:
        return [
            "pairs = fairlab.Pairs.starter(table, spec)",
            *(["pairs += fairlab.Pairs([", *listed, "])"] * bool(listed)),
        ]
    return ["pairs = fairlab.Pairs([", *listed, "])"] if listed else ["pairs = fairlab.Pairs()"]

"""The analyst's choices on which the findings rest, in words."""

from fairlab._utils.frames import name_some
from fairlab.analysis.choices import Choices
from fairlab.data.dataset import Dataset
from fairlab.metrics.registry import METRICS


def judgements(dataset: Dataset, choices: Choices) -> dict[str, str]:
    """What another analyst could have chosen otherwise, by heading."""
    spec = dataset.spec
    grounds = [name for name in dataset.features if name not in spec.protected]
    unused = [name for name in dataset.frame.columns if spec.role(name) == "ignored" or name in dataset.set_aside]
    metric = METRICS[choices.metric_settings.name]
    ranks = " Numbers count by their rank." * (choices.metric_settings.options.get("scaling") == "rank")
    lines = {
        "Outcome": _outcome(dataset),
        "Truth": dataset.truth_text and f"A favourable decision was the right one where {dataset.truth_text}.",
        "Groups": "; ".join(f"{name}, with {dataset.reference(name)} as the reference" for name in spec.protected)
        + ".",
        "Taken as legitimate": f"{name_some(grounds, 20) or 'No column'}.",
        "Not used": unused and f"{name_some(unused, 12)}.",
        "Who is comparable": f"{metric.title}. {metric.description}{ranks}",
        "People": dataset.account_text,
    }
    return {heading: text for heading, text in lines.items() if text}


def _outcome(dataset: Dataset) -> str:
    spec, outcomes = dataset.spec, dataset.outcomes
    if spec.amount:
        return f"{spec.outcome} is an amount, of which {'more' if dataset.sign > 0 else 'less'} is better."
    if spec.cutoff is not None:
        return f"Favourable: {dataset.outcome_text}."
    sides = [
        f"{str(side).capitalize()}: {name_some(f'{line.value} ({line.rows:,})' for line in lines.itertuples())}."
        for side, lines in outcomes.groupby("side", sort=False)
    ]
    return " ".join([f"{spec.outcome}.", *sorted(sides, key=lambda text: "FUL".find(text[0]))])

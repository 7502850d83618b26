"""The checks behind `Dataset.cautions`. Each kind of fault gives one caution, however many columns have it."""

from fairlab.data.checks.columns import about_features, about_protected
from fairlab.data.checks.outcome import about_outcome, about_truth
from fairlab.data.checks.people import about_counts, about_repeated_ids
from fairlab.data.dataset import Dataset
from fairlab.data.splits import sample_positions
from fairlab.results import Caution

# Enough to see one column copy another. What may hang on a single cell is looked for in every row.
_SAMPLE_ROWS = 50_000


def check_rates(dataset: Dataset) -> list[Caution]:
    sample = _sample(dataset)
    found = [*about_outcome(dataset), *about_truth(sample), *about_protected(dataset)]
    found += [*about_counts(sample), *about_repeated_ids(sample)]
    return sorted(found, key=lambda caution: not caution.spoils)


def check_features(dataset: Dataset) -> list[Caution]:
    return list(about_features(dataset, _sample(dataset)))


def _sample(dataset: Dataset) -> Dataset:
    if len(dataset) <= _SAMPLE_ROWS:
        return dataset
    return dataset.take(sorted(sample_positions(len(dataset), _SAMPLE_ROWS, dataset.spec.seed)))

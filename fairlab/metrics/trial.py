"""A sample split in two, on which metrics are fitted and then probed."""

from dataclasses import replace

import numpy as np
from scipy.stats import rankdata
from torch import Tensor

from fairlab._utils.devices import Device, resolve_device
from fairlab._utils.frames import name_some
from fairlab.data.dataset import Dataset
from fairlab.data.encoding import Encoding
from fairlab.data.splits import assign_folds
from fairlab.errors import InputError, whole_number
from fairlab.metrics.metric import Metric
from fairlab.metrics.pairs.collection import Pairs, usable_pairs
from fairlab.metrics.probes import MIN_OF_A_KIND, Predictions, Score, mean_auc, predictions, scored_groups
from fairlab.metrics.registry import fit_with, kind_named
from fairlab.metrics.training import MetricSettings, Training, is_continuous, mass_of
from fairlab.stats.design import Floats

TRAINING_TENTHS = 7
FOLDS = 5


class Trial:
    """At most `rows` people. Metrics and probes learn from the first `seen` of `sample`; the rest are held out."""

    def __init__(self, dataset: Dataset, pairs: Pairs, rows: int, device: Device) -> None:
        self.dataset, self.device = dataset, resolve_device(device)
        self.sample = dataset.sample(whole_number(rows, "sample"))
        self.seen = round(TRAINING_TENTHS / 10 * len(self.sample))
        if self.sample.design.clusters is not None:
            held_out = self.sample.folds(10) >= TRAINING_TENTHS
            self.sample, self.seen = self.sample.take(np.argsort(held_out, kind="stable")), int((~held_out).sum())
        self.pairs, self.cautions = usable_pairs(dataset, pairs)
        self._trainings: dict[str, Training] = {}
        self._encoded: dict[str, Tensor] = {}

    def _training(self, scaling: str) -> Training:
        if scaling not in self._trainings:
            rows, encoding = self.sample.take(np.arange(self.seen)), Encoding.fit(self.dataset, scaling)
            self._trainings[scaling] = Training(self.dataset, rows, encoding, self.pairs, self.device)
        return self._trainings[scaling]

    def fit(self, settings: MetricSettings) -> Metric:
        """The metric, fitted without the held-out rows."""
        return fit_with(self._training(settings.scaling), settings)

    def coordinates(self, metric: Metric) -> Floats:
        """The sample as the probes get it: a typical direction of any metric has the weight 1."""
        scaling = metric.settings.scaling
        if metric.is_linear and scaling not in self._encoded:
            self._encoded[scaling] = metric.encode(self.sample.frame)
        encoded = self._encoded[scaling] if metric.is_linear else metric.encode(self.sample.frame)
        return metric.form.place(encoded).div_(metric.form.typical_weight**0.5).cpu().numpy()

    def target(self, column: str) -> np.ndarray:
        """A protected attribute or the outcome: whole numbers for groups, floats for a quantity."""
        sample = self.sample
        if column == sample.spec.outcome:
            # Amounts by rank, since they are skewed.
            return rankdata(sample.values) if sample.spec.amount else sample.values.astype(np.intp)
        if is_continuous(sample, column):
            encoding = self._training("standard").encoding
            return encoding.sparse(sample.frame)[:, encoding.coordinates([column])[:1]].toarray()[:, 0]
        return sample.groups(column).cat.codes.to_numpy().astype(np.intp)

    def unscored(self, attribute: str) -> list[str]:
        """A caution if the probes leave out some of an attribute's groups."""
        if is_continuous(self.sample, attribute):
            return []
        labels, groups = self.target(attribute), self.sample.groups(attribute).cat.categories
        left = groups[np.setdiff1d(labels, np.array(scored_groups(labels, self.seen), dtype=int))]
        return [f"In {attribute}, these groups are too small or too many to be scored: {name_some(left)}."][: len(left)]

    def predictions(self, kind: str, coordinates: Floats, column: str) -> Predictions:
        """What a "linear" or a "trees" probe makes of the held-out rows."""
        seed, mass = self.dataset.spec.seed, mass_of(self.sample)
        return predictions(kind, coordinates, self.target(column), self.seen, seed, mass)

    def score(self, predicted: Predictions) -> Score:
        return mean_auc(*predicted, len(self.sample) - self.seen, self.sample.design.take(slice(self.seen, None)))

    def pair_score(self, metric: Metric) -> Score:
        """How often a comparable pair is closer than one that is not, by metrics that saw neither."""
        pairs, training = self.pairs, self._training(metric.settings.scaling)
        labels = np.array([pair.comparable for pair in pairs])
        lengths = metric.lengths(pairs)
        if kind_named(metric.name).learns and min(labels.sum(), (~labels).sum()) >= MIN_OF_A_KIND:
            folds = assign_folds(labels, FOLDS, self.dataset.spec.seed)
            for fold in range(FOLDS):
                rest = [pair for pair, place in zip(pairs, folds, strict=True) if place != fold]
                try:
                    blind = fit_with(replace(training, pairs=rest), metric.settings).lengths(pairs)
                except InputError:  # fewer pairs may not bear the options that all of them did
                    return mean_auc([], [], len(pairs))
                # Each fit has a scale of its own.
                lengths[folds == fold] = blind[folds == fold] / (blind.mean() or 1)
        return mean_auc([labels], [-lengths], len(pairs))

"""Any model, asked in one way: rows in, and for each an answer and a score out."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from fairlab._utils.arguments import finite_number
from fairlab._utils.frames import as_category, counted, label, level_places, listing, named_frame, require_column
from fairlab._utils.progress import Cancelled
from fairlab.data.binning import MISSING
from fairlab.data.dataset import Dataset
from fairlab.data.rows import row_ids
from fairlab.data.spec import FAVOURABLE, LEFT_OUT
from fairlab.errors import InputError
from fairlab.metrics.metric import Metric
from fairlab.models.split import SIDES, Sides
from fairlab.stats.design import Floats


class Scores(NamedTuple):
    """For each row, whether the answer is favourable, and the score behind it."""

    granted: NDArray[np.bool_]
    score: Floats


class Scorer:
    """A fitted estimator, a function of a DataFrame, or a torch module that takes the rows as `metric` encodes them.

    It is shown the rows as the table holds them, or as fairlab `cleaned` them, and never the true outcome. How to
    read its output is settled once, from its `answers` on `dataset`.
    """

    def __init__(
        self,
        model: Any,
        dataset: Dataset,
        metric: Metric | None = None,
        cutoff: float | None = None,
        cleaned: bool = False,
    ) -> None:
        if isinstance(model, type) or not (hasattr(model, "predict") or callable(model)):
            raise InputError(
                "The model must be a fitted estimator, a function of a DataFrame or a torch module, "
                f"not a {type(model).__name__}."
            )
        if dataset.favourable.nunique() < 2:
            raise InputError(
                f"A model is judged against both outcomes, and everyone has the same {dataset.spec.outcome!r}."
            )
        require_fitted(model)
        self._is_network = isinstance(model, torch.nn.Module)
        self._model = deepcopy(model).eval() if self._is_network else model
        self.dataset, self._metric, self._cleaned = dataset, metric, cleaned
        self._cutoff = None if cutoff is None else finite_number("cutoff", cutoff)
        self._taken = self._columns()
        self._read: Callable[[np.ndarray], Scores] | None = None
        self.answers = self(self.rows(dataset))

    @property
    def cautions(self) -> list[str]:
        """Whether it seems to have been read the wrong way round."""
        granted, truth = self.answers.granted, self.dataset.favourable.to_numpy(dtype=bool)
        if granted[truth].mean() >= granted[~truth].mean() - 0.1:
            return []
        return [
            f"The model favours {granted[truth].mean():.0%} of those with {self.dataset.outcome_text} and "
            f"{granted[~truth].mean():.0%} of the others, so its output may be read the wrong way round. "
            "Have it answer in the outcome's own values."
        ]

    def rows(self, part: Dataset) -> pd.DataFrame:
        """Some of the table's rows in the form that the model takes, with text names and by row id."""
        if self._cleaned:
            return part.frame
        table = named_frame(part.table)
        return table.set_axis(row_ids(table, part.spec.id)).loc[part.frame.index]

    def __call__(self, rows: pd.DataFrame) -> Scores:
        shown = rows[list(self._taken)].set_axis(list(self._taken.values()), axis="columns").reset_index(drop=True)
        for name in self._taken.keys() & {self.dataset.spec.outcome, self.dataset.spec.truth}:
            # A pipeline may want the column that it drops. One value for everyone tells it nothing.
            shown[self._taken[name]] = self.rows(self.dataset.take([0]))[name].repeat(len(shown)).array
        try:
            return self._ask(shown)
        except (InputError, Cancelled):
            raise
        except Exception as error:
            columns = listing(shown.columns, 12)
            raise InputError(f"The model failed on rows of the columns {columns}: {error!r}") from error

    def _columns(self) -> dict[str, Any]:
        """By text name, the model's own name for each column that it takes."""
        dataset, frame = self.dataset, self.dataset.frame
        if hasattr(self._model, "feature_names_in_"):
            return {require_column(frame, name): name for name in self._model.feature_names_in_}
        own = frame.columns if self._cleaned else getattr(dataset.table, "columns", frame.columns)
        names = dict(zip(frame.columns, own, strict=True))
        if getattr(self._model, "n_features_in_", None) == len(dataset.features):
            return {name: names[name] for name in dataset.features}
        return {name: names[name] for name in names if name not in (dataset.spec.outcome, dataset.spec.truth)}

    def _ask(self, shown: pd.DataFrame) -> Scores:
        model = self._model
        if self._is_network:
            return self._scores(self._run_network(shown), shown)
        answers = self._scores if not hasattr(model, "classes_") else self._classes
        return answers(model.predict(shown) if hasattr(model, "predict") else model(shown), shown)

    def _classes(self, answers: Any, shown: pd.DataFrame) -> Scores:
        classes = np.asarray(self._model.classes_)
        read = _reader(classes, self.dataset, None, False)
        granted = read(np.ravel(answers)).granted
        score = class_probability(self._model, shown, read(classes).granted)
        if score is None:
            return Scores(granted, granted.astype(float))
        return Scores(granted if self._cutoff is None else score >= self._cutoff, score)

    def _scores(self, output: Any, shown: pd.DataFrame) -> Scores:
        values = np.asarray(output.detach().cpu() if torch.is_tensor(output) else output)
        if values.shape not in [(len(shown), *rest) for rest in ((), (1,), (2,))]:
            raise InputError(f"The model must give one answer a row, but gave shape {values.shape} for {len(shown):,}.")
        if missing := int(pd.isna(values).reshape(len(shown), -1).any(axis=1).sum()):
            raise InputError(f"The model gave no answer for {counted(missing, 'row')}. Leave those rows out.")
        if values.shape[1:] == (2,):
            are_probabilities = (values >= 0).all() and np.allclose(values.sum(axis=1), 1, atol=1e-4)
            values = (values if are_probabilities else softmax(values, axis=1))[:, 1]
        self._read = self._read or _reader(values.ravel(), self.dataset, self._cutoff, self._is_network)
        return self._read(values.ravel())

    def _run_network(self, shown: pd.DataFrame) -> torch.Tensor:
        if self._metric is None:
            raise InputError("A torch module takes encoded rows. Give the metric whose encode it was trained on.")
        encoded = self._metric.encode(shown)
        with torch.no_grad():
            try:
                return self._model(encoded.to(next(self._model.parameters(), encoded.float()))).double()
            except RuntimeError as error:
                raise InputError(
                    f"The module failed on the {encoded.shape[1]} coordinates of the metric's encoding: {error}. "
                    "Give the metric whose encode it was trained on."
                ) from error


def _reader(values: np.ndarray, dataset: Dataset, cutoff: float | None, logits: bool) -> Callable[..., Scores]:
    """How to read output like `values`: as outcomes, as probabilities, or as scores with a cut-off.

    A number speaks for 1 where the outcome is coded 0 and 1, blank and left-out values aside, and otherwise
    for the favourable outcome.
    """
    spec, outcomes = dataset.spec, dataset.frame[dataset.spec.outcome]
    listed = dataset.outcomes if spec.cutoff is None else dataset.outcomes[:0]
    sides = dict(zip(listed["value"], listed["side"] == FAVOURABLE, strict=True))
    numbers = pd.Series(values).infer_objects()
    if not pd.api.types.is_numeric_dtype(numbers):
        return partial(_labels, dict(zip(SIDES, (False, True), strict=True)) | sides)
    decided = listed.loc[(listed["side"] != LEFT_OUT) & (listed["value"] != MISSING), "value"]
    coded, in_unit = sorted(level_places(["0", "1"], decided)) == [0, 1], numbers.astype(float).between(0, 1).all()
    named = cutoff is None and not (coded and in_unit)
    if named and (level_places(list(sides), as_category(numbers).cat.categories) >= 0).all():
        return partial(_labels, sides)
    lower = not _labels(sides, np.ones(1)).granted[0] if coded else spec.favourable_side == "below"
    if cutoff is not None:
        return partial(_cut, (-np.inf, cutoff) if lower else (cutoff, np.inf))
    is_outcome = spec.cutoff is not None and numbers.nunique() > 2 and in_unit == outcomes.dropna().between(0, 1).all()
    if is_outcome and not logits and (bounds := Sides.of(dataset).bounds):
        return partial(_cut, bounds)
    if in_unit or logits:
        return partial(_probabilities, not in_unit, lower and coded)
    raise InputError(
        f"The model gives numbers from {numbers.min():.4g} to {numbers.max():.4g}, which are neither probabilities "
        f"nor values of {spec.outcome!r}. Give a cutoff at which they become an answer."
    )


def _labels(sides: dict[str, bool], values: np.ndarray) -> Scores:
    codes, found = pd.factorize(values)
    places = level_places(list(sides), map(label, found))
    if (places < 0).any():
        raise InputError(f"The model answers {listing(found[places < 0])}, which is none of {listing(sides)}.")
    granted = np.array(list(sides.values()))[places][codes]
    return Scores(granted, granted.astype(float))


def _cut(bounds: tuple[float, float], values: np.ndarray) -> Scores:
    return Scores((bounds[0] <= values) & (values <= bounds[1]), values.astype(float))


def _probabilities(logits: bool, reverse: bool, values: np.ndarray) -> Scores:
    score = expit(values.astype(float)) if logits else values.astype(float)
    score = 1 - score if reverse else score
    return Scores(score >= 0.5, score)


def require_fitted(model: Any) -> None:
    """Refuse a scikit-learn estimator that has not been fitted."""
    try:
        if isinstance(model, BaseEstimator):
            check_is_fitted(model)
    except NotFittedError:
        raise InputError(f"This {type(model).__name__} is not fitted yet. Call its fit first.") from None


def class_probability(estimator: Any, X: Any, wanted: NDArray[np.bool_]) -> Floats | None:
    """The probability of the `wanted` classes, or a decision function on that scale. None if it gives neither."""
    if hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(X), dtype=float) @ wanted
    if not hasattr(estimator, "decision_function"):
        return None
    values = np.asarray(estimator.decision_function(X), dtype=float)
    return (softmax(values, axis=1) if values.ndim == 2 else expit(np.column_stack([-values, values]))) @ wanted

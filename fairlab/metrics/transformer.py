"""Any metric as a step of a scikit-learn pipeline."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import _check_feature_names_in, check_array, check_is_fitted, validate_data

from fairlab._utils.frames import in_pandas, named_frame
from fairlab._utils.resources import Device
from fairlab._utils.text import distinct_names
from fairlab.data.dataset import prepare
from fairlab.data.rows import can_name_rows
from fairlab.data.spec import Spec
from fairlab.errors import InputError
from fairlab.metrics.metric import Metric, fit_and_warn
from fairlab.metrics.pairs import GivenPairs
from fairlab.metrics.registry import MetricSettings


@dataclass(eq=False, repr=False)
class FairTransformer(TransformerMixin, BaseEstimator):
    """Turn a table into the coordinates of a fair metric, so that the next step sees only what the metric counts.

    The table needs its protected columns at `transform` too. The result leaves them out, but may still reveal them:
    `check_metrics` says how much.

    Parameters
    ----------
    protected : list of str
        The protected columns. Those of an array are named "0", "1" and so on.
    metric, scaling : str
        Any name and scaling that `fit_metric` takes. `random_state` is the Spec's seed.
    options : mapping, optional
        The metric's own options, such as ``{"weights": {"income": 2}}``.
    pairs : Pairs, optional
        For a metric that learns from pairs, by the index of the DataFrame that is fitted. In cross-validation each
        fold learns from the pairs that lie in it. An array has no index, so it cannot be used with pairs.

    Attributes
    ----------
    metric_ : Metric
        The fitted metric. It keeps no row of the table.

    Examples
    --------
    >>> import fairlab
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.pipeline import make_pipeline
    >>> table, spec = fairlab.load_example("german")
    >>> X, y = table.drop(columns="credit"), table["credit"]
    >>> model = make_pipeline(fairlab.FairTransformer(["age"], "mean_difference"), LogisticRegression()).fit(X, y)
    >>> model.predict(X).shape, "age" in model[0].get_feature_names_out()
    ((1000,), False)
    """

    protected: Sequence[str] = ()
    metric: str = "transport"
    _: KW_ONLY
    scaling: str = "standard"
    options: Mapping[str, Any] | None = None
    pairs: GivenPairs | None = None
    random_state: int = 0
    device: Device = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def fit(self, X: pd.DataFrame, y: ArrayLike | None = None) -> Self:
        """Fit the metric to all columns of a DataFrame or an array. `y` is ignored."""
        table = self._table(X, reset=True)
        if len(table) < 2:
            raise InputError("A metric cannot be fitted to one sample. Give more rows.")
        if self.pairs is not None and not (isinstance(X, pd.DataFrame) and can_name_rows(X.index)):
            raise InputError(
                "Pairs name people by a DataFrame's index, and these rows have none that tells them apart. In a fold, "
                "the same positions would be other people. Give a pandas DataFrame with a unique index."
            )
        # No metric reads the outcome, but a Spec must name one.
        outcome = distinct_names([*table.columns, "outcome"])[-1]
        table[outcome] = True
        spec = Spec(outcome, True, self.protected, seed=self.random_state)
        settings = MetricSettings(self.metric, {"scaling": self.scaling, **(self.options or {})})
        self.metric_: Metric = fit_and_warn(prepare(table, spec, ask=False), settings, self.pairs, self.device)
        self.metric_.forget_table()
        return self

    def transform(self, X: pd.DataFrame) -> NDArray[np.float64]:
        """The rows' coordinates: an array, or a DataFrame with X's index after ``set_output(transform="pandas")``."""
        check_is_fitted(self)
        return self.metric_.coordinates(self._table(X, reset=False)).cpu().numpy()

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """The names of the coordinates: a number's own, and "column = value" for a category."""
        check_is_fitted(self)
        _check_feature_names_in(self, input_features)
        return np.array(self.metric_.coordinate_names, dtype=object)

    def _table(self, X: Any, reset: bool) -> pd.DataFrame:
        X = in_pandas(X)
        # NumPy would turn the numbers in a list of mixed rows into text.
        dtype = object if isinstance(X, list) else None
        rows = X if hasattr(X, "columns") else check_array(X, dtype=dtype, ensure_all_finite=False)
        table = named_frame(rows)
        # scikit-learn takes only distinct text for names; an array has none.
        validate_data(self, table if hasattr(X, "columns") else rows, reset=reset, skip_check_array=True)
        if reset:
            self._columns = list(table.columns)
        return table.set_axis(self._columns, axis="columns")

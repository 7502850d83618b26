"""Is my model unfair, and what is the best fair alternative?"""

from typing import Any

import pandas as pd

from fairlab.analysis.model_comparison import ModelComparison
from fairlab.data.spec import Spec
from fairlab.metrics.pairs import Pairs
from fairlab.models.candidates import named_models
from fairlab.ui.screen import Screen
from fairlab.ui.screens.models.audit import ModelAuditView
from fairlab.ui.screens.models.card import CardView
from fairlab.ui.screens.models.choice import Choice
from fairlab.ui.screens.models.compare import CompareView
from fairlab.ui.state import State


class ModelsScreen(Screen):
    """Accuracy against a gap for rules, a scorecard, boosted trees, their repairs and your own models.

    Parameters
    ----------
    table, spec, pairs
        As for `Workbench`.
    models : model or dict of models by name, optional
        Your own, as for `compare_models`. Given with a workbench, they appear on its Models screen too.

    Examples
    --------
    >>> import fairlab
    >>> from fairlab.ui import ModelsScreen
    >>> table, spec = fairlab.load_example("german")
    >>> screen = ModelsScreen(table, spec, models={"Short loans only": lambda rows: rows["duration_months"] <= 24})
    """

    _title = "Models"

    def __init__(
        self,
        table: "pd.DataFrame | Screen | State | None" = None,
        spec: Spec | None = None,
        *,
        pairs: Pairs | None = None,
        models: Any = None,
    ) -> None:
        super().__init__(table, spec, pairs=pairs)
        if models is not None:
            self._state.own_models = named_models(models)

    @property
    def compared(self) -> ModelComparison:
        """What `compare_models` gives, at the screen's settings."""
        return ModelComparison(self._state.jobs["models"].result())

    def _build(self) -> Any:
        state, choice = self._state, Choice(self._state)
        return self._tabs(CompareView(state, choice), ModelAuditView(state, choice), CardView(state))

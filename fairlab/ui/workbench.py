"""The workbench, and each of its screens on its own."""

from typing import Any, ClassVar

import pandas as pd

from fairlab._utils.frames import in_pandas
from fairlab._utils.runner import load_libraries
from fairlab._utils.text import counted
from fairlab.analysis.analysis import Analysis
from fairlab.analysis.model_comparison import ModelComparison
from fairlab.analysis.pipeline import STEPS, Pipeline
from fairlab.audit.comparison import Comparison
from fairlab.audit.findings import Findings
from fairlab.data.spec import Spec
from fairlab.errors import InputError
from fairlab.metrics.metric import Metric
from fairlab.metrics.pairs import Pairs
from fairlab.models.candidates import named_models
from fairlab.rules.daar import DAAR
from fairlab.rules.scorecard import Scorecard
from fairlab.ui.notebook import as_ipywidget
from fairlab.ui.parts import Parts, caution, column
from fairlab.ui.screens import audit, data, distances, metric, models, overview, pairs, report, rules
from fairlab.ui.sidebar import behind_questions, with_sidebar
from fairlab.ui.state import State, from_example, from_frame, unsaved_labels
from fairlab.ui.view import Page, View, tabs

SCREENS: dict[str, View] = {
    "Overview": overview.screen,
    "Data": data.screen,
    "Pairs": pairs.screen,
    "Metric": metric.screen,
    "Distances": distances.screen,
    "Rules": rules.screen,
    "Audit": audit.screen,
    "Models": models.screen,
    "Report": report.screen,
}


class Screen(Page):
    """One of the `SCREENS`. Each result below follows the current settings, and is computed when first read."""

    _title: ClassVar[str]

    def __init__(
        self,
        table: "pd.DataFrame | Screen | State | None" = None,
        spec: Spec | None = None,
        *,
        pairs: Pairs | None = None,
    ) -> None:
        table = table._state if isinstance(table, Screen) else in_pandas(table)
        if spec is not None and not isinstance(table, pd.DataFrame):
            raise InputError("A spec goes with a DataFrame. Read a file with fairlab.read_table first.")
        load_libraries(STEPS.values())
        if not isinstance(table, State):
            table = State(**(from_example("adult") if table is None else from_frame(table, spec)))
        if pairs is not None:
            table.pairs = pairs
        super().__init__(table, self._parts)

    def _parts(self, state: State) -> Any:
        return behind_questions(state, SCREENS[self._title])

    @property
    def table(self) -> pd.DataFrame:
        """The table as it was loaded."""
        return self._state.dataset.table

    @property
    def spec(self) -> Spec:
        """The roles of the columns."""
        return self._state.dataset.spec

    @property
    def pairs(self) -> Pairs:
        """The pairs marked so far."""
        return self._state.pairs

    @property
    def metric(self) -> Metric:
        """The fitted metric."""
        return self._state.jobs["metric"].result()

    @property
    def model(self) -> DAAR:
        """The rule classifier at the current thresholds."""
        return self._state.jobs["rules"].result().model

    @property
    def scorecard(self) -> Scorecard:
        """The fitted scorecard."""
        return self._state.jobs["scorecard"].result().model

    @property
    def tradeoff(self) -> pd.DataFrame:
        """The points of the trade-off curve, with their intervals."""
        return self._state.jobs["study"].result().tradeoff()

    @property
    def findings(self) -> Findings:
        """What `findings` gives."""
        return self._state.jobs["findings"].result()

    @property
    def rates(self) -> pd.DataFrame:
        """What `group_rates` gives."""
        return self._state.jobs["rates"].result()

    @property
    def comparison(self) -> Comparison:
        """What `compare_cases` gives."""
        return self._state.jobs["comparison"].result()

    @property
    def analysis(self) -> Analysis:
        """The current choices, to report or to save."""
        state = self._state
        return Analysis._of(Pipeline(state.source, state.dataset, state.choices, state.device, guessed=state.guessed))

    def to_ipywidget(self) -> Any:
        """This screen as an ipywidget, to place in an ipywidgets layout."""
        return as_ipywidget(self.__panel__())


class Workbench(Screen):
    """The whole workbench. As the last line of a notebook cell, it shows itself.

    Each of the screens below takes the same arguments, and has the same results.

    Parameters
    ----------
    table : DataFrame or screen, optional
        The decisions, a row a person. Another screen or workbench shares its table, settings and results.
        Without a table it shows Adult.
    spec : Spec, optional
        The roles of the columns. Without one they are guessed, and the workbench asks you to confirm them.
    pairs : Pairs, optional
        Pairs that have been marked already.

    Examples
    --------
    >>> import fairlab
    >>> bench = fairlab.ui.Workbench(*fairlab.load_example("german"))
    >>> fairlab.ui.RulesScreen(bench).spec is bench.spec
    True
    """

    def _parts(self, state: State) -> Any:
        state.has_workbench = True
        screens = behind_questions(state, lambda _: tabs(state, (), SCREENS), state.tabs.get((), "Overview"))
        return with_sidebar(state, column(_labels_at_risk), screens)


def _labels_at_risk(state: State) -> Parts:
    previous = state.previous
    # Reading the same file again carries the pairs over.
    if previous and (labels := unsaved_labels(previous["pairs"], previous["saved_pairs"] + state.pairs)):
        yield caution(
            f"You have not saved {counted(labels, 'labelled pair')} of {previous['source'].name}. Go back to that "
            "table to save your labels: loading another one will discard them."
        )


class OverviewScreen(Screen):
    """The leading findings with their pictures, and the cautions.

    Examples
    --------
    >>> import fairlab
    >>> fairlab.ui.OverviewScreen(*fairlab.load_example("german")).findings.table.loc[0, "group"]
    '≤ 25'
    """

    _title = "Overview"


class DataScreen(Screen):
    """Load a table, see how it was read, and give its columns their roles.

    Examples
    --------
    >>> import fairlab
    >>> fairlab.ui.DataScreen(*fairlab.load_example("german")).spec.outcome
    'credit'
    """

    def _parts(self, state: State) -> Any:
        return with_sidebar(state, behind_questions(state, data.screen, withheld=False))


class PairsScreen(Screen):
    """Teach a metric: label suggested pairs, pick rows, make pairs from a rule, and import or export them.

    The metric that is taught here becomes `metric` only when its button is pressed.

    Examples
    --------
    >>> import fairlab
    >>> fairlab.ui.PairsScreen(*fairlab.load_example("german")).pairs == fairlab.Pairs()
    True
    """

    _title = "Pairs"


class MetricScreen(Screen):
    """Choose a metric, and see whether it hides the groups and whom it finds alike.

    Examples
    --------
    >>> import fairlab
    >>> fairlab.ui.MetricScreen(*fairlab.load_example("german")).metric.name
    'protected_euclidean'
    """

    _title = "Metric"


class DistancesScreen(Screen):
    """Maps of plain and fair distance, and the distances within and between groups.

    Examples
    --------
    >>> import fairlab
    >>> fairlab.ui.DistancesScreen(*fairlab.load_example("german")).metric.name
    'protected_euclidean'
    """

    _title = "Distances"


class RulesScreen(Screen):
    """Rules mined from a table, and which of them the DCI and proxy thresholds drop.

    Examples
    --------
    >>> import fairlab
    >>> fairlab.ui.RulesScreen(*fairlab.load_example("german")).model.max_dci
    0.1
    """

    _title = "Rules"


class AuditScreen(Screen):
    """The evidence behind the findings, down to single cases.

    Examples
    --------
    >>> import fairlab
    >>> fairlab.ui.AuditScreen(*fairlab.load_example("german")).rates["rows"].tolist()
    [190, 810]
    """

    _title = "Audit"


class ReportScreen(Screen):
    """Write the report, save or reopen the analysis, and see its Python.

    Examples
    --------
    >>> import fairlab
    >>> fairlab.ui.ReportScreen(*fairlab.load_example("german")).analysis.spec.outcome
    'credit'
    """

    _title = "Report"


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
    >>> short = {"Short loans only": lambda rows: rows["duration_months"] <= 24}
    >>> screen = fairlab.ui.ModelsScreen(*fairlab.load_example("german"), models=short)
    """

    _title = "Models"

    def __init__(self, table: Any = None, spec: Spec | None = None, *, pairs: Any = None, models: Any = None) -> None:
        super().__init__(table, spec, pairs=pairs)
        if models is not None:
            self._state.own_models = named_models(models)

    @property
    def compared(self) -> ModelComparison:
        """What `compare_models` gives, at the screen's settings."""
        return self._state.jobs["models"].result()

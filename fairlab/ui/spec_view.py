"""A view of controls that show part of the Spec and change it."""

from typing import Any

from fairlab.data.dataset import Dataset
from fairlab.ui.view import View

FIELD: dict[str, Any] = {"sizing_mode": "stretch_width", "margin": (3, 10)}


class SpecView(View):
    """Subclasses write `_show`, and call `_follow_spec` in `_build`."""

    def _show(self, dataset: Dataset) -> None:
        raise NotImplementedError

    def _redraw(self) -> None:
        with self._quietly():
            self._show(self._state.dataset)

    def _follow_spec(self) -> None:
        """Show each new Spec, and the one in force again after a change is refused."""
        loading = self._state.loading
        self._watch(self._redraw, self._state.param.dataset)
        self._watch(lambda: self._redraw() if loading.status == "failed" else None, loading.param.status)

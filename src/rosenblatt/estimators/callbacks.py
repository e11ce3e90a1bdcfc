"""Tell scikit-learn's callbacks about a fit and its epochs."""

from collections.abc import Callable
from typing import Any


class Callbacks:
    """The fit is the root task, and each epoch, or each net of a bag, a subtask."""

    def __init__(
        self,
        estimator: Any,
        epochs: int,
        X: Any,
        y: Any,
        sample_weight: Any,
        subtask: str = "epoch",
    ) -> None:
        self._subtask = subtask
        self._root = self._epoch = estimator._init_callback_context(max_subtasks=epochs)
        metadata = None if sample_weight is None else {"sample_weight": sample_weight}
        self._about = {"estimator": estimator, "X": X, "y": y, "metadata": metadata}
        self.are_set = bool(getattr(estimator, "_skl_callbacks", None))
        self.attributes: Callable[[], dict[str, Any] | None] = dict
        """Gives the fitted attributes that the model would have if it stopped now."""
        self._root.call_on_fit_task_begin(**self._about)

    def before_epoch(self) -> None:
        self._epoch = self._root.subcontext(task_name=self._subtask)
        self._epoch.call_on_fit_task_begin(**self._about)

    def after_epoch(self) -> bool:
        end = self._epoch.call_on_fit_task_end
        return bool(end(**self._about, reconstruction_attributes=self.attributes))

    def after_fit(self) -> None:
        self._root.call_on_fit_task_end(**self._about, reconstruction_attributes={})

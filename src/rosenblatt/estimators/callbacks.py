"""Tell scikit-learn's callbacks about a fit and its epochs."""

from collections.abc import Callable
from typing import Any

from sklearn import get_config
from sklearn.callback import CallbackSupportMixin


class Callbacks:
    """The fit is the root task, and each epoch, or each net of a bag, a subtask."""

    def __init__(
        self,
        estimator: CallbackSupportMixin,
        epochs: int,
        X: Any,
        y: Any,
        sample_weight: Any,
        subtask: str = "epoch",
    ) -> None:
        self._subtask = subtask
        self._root = self._epoch = estimator._init_callback_context(max_subtasks=epochs)
        callbacks = getattr(estimator, "_skl_callbacks", None)
        self.are_set = bool(callbacks)
        self._at_begin, self._at_end = (
            {
                "estimator": estimator,
                "X": X,
                "y": y,
                "metadata": _metadata(callbacks, hook, sample_weight),
            }
            for hook in ("on_fit_task_begin", "on_fit_task_end")
        )
        self.attributes_now: Callable[[], dict[str, Any]] | None = None
        """Gives the fitted attributes that the model would have if it stopped now."""
        self._trained = {"estimator": estimator}
        self._root.call_on_fit_task_begin(**self._at_begin)

    def follow(self, draft: CallbackSupportMixin) -> None:
        """Show the subtasks' callbacks the draft that is trained, which describes the data."""
        self._trained = {"estimator": draft}

    def before_epoch(self) -> None:
        self._epoch = self._root.subcontext(task_name=self._subtask)
        self._epoch.call_on_fit_task_begin(**self._at_begin | self._trained)

    def after_epoch(self) -> bool:
        arguments = (
            self._at_end | self._trained | {"reconstruction_attributes": self.attributes_now}
        )
        return bool(self._epoch.call_on_fit_task_end(**arguments))

    def after_fit(self) -> None:
        self._root.call_on_fit_task_end(**self._at_end, reconstruction_attributes={})


def _metadata(callbacks: Any, hook: str, sample_weight: Any) -> dict[str, Any] | None:
    """From scikit-learn 1.10 on, routing refuses what no callback has requested."""
    if not callbacks or sample_weight is None:
        return None
    is_routed = get_config()["enable_metadata_routing"] and hasattr(
        callbacks, "get_metadata_routing"
    )
    if is_routed and not callbacks.get_metadata_routing().consumes(hook, ["sample_weight"]):
        return None
    return {"sample_weight": sample_weight}

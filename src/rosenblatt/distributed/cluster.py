"""Send tasks to the current client's workers.

No task keeps anything on its worker, so Dask can run any of them again, anywhere, to the same bits.
"""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import reduce
from typing import Any
from uuid import uuid4

import dask.config
from distributed import get_client, get_worker

_FAN_IN = 8
"""The results that one task combines, so that no worker must hear from all the others."""

_PATIENCE_SECONDS = 2
"""After so long a wait, look for tasks that the scheduler has left without a worker."""


class Cluster:
    """Each of the `models` that train side by side has a home, where its rows and tasks go."""

    def __init__(self, models: int | None) -> None:
        try:
            client: Any = get_client()
        except ValueError:
            raise ValueError(
                "There is no Dask client. Start one first: client = dask.distributed.Client()."
            ) from None
        self._client = client
        self._homes: list[str | None] = sorted(self._client.nthreads())
        self.models = models or len(self._homes)
        if not self.models:
            raise ValueError(
                "The cluster has no workers yet. Call client.wait_for_workers, or pass n_models."
            )

    def replace_lost_workers(self) -> None:
        """Give the models of a worker that has gone to a new one, and move no others."""
        alive = self._client.nthreads()
        spare = iter(sorted(set(alive) - set(self._homes)))
        kept = [home if home in alive else next(spare, None) for home in self._homes]
        self._homes = [*kept, *spare][: self.models]

    def home_of(self, model: int) -> dict[str, Any]:
        """Options that prefer a worker, but let a task go elsewhere if that one has gone."""
        home = self._homes[model % len(self._homes)] if self._homes else None
        return {"workers": [home], "allow_other_workers": True} if home else {}

    def submit(self, model: int, function: Callable[..., Any], *futures: Any) -> Any:
        name = getattr(function, "func", function).__name__.strip("_")
        # Weights must be part of a graph: data that is scattered instead dies with its worker.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            return self._client.submit(
                function, *futures, key=f"{name}-{uuid4().hex}", **self.home_of(model)
            )

    def fold(self, join: Callable[[Any, Any], Any], futures: Sequence[tuple[int, Any]]) -> Any:
        """Combine futures, each given with its model, in a tree whose shape is fixed."""

        def combine(*parts: Any) -> Any:
            return reduce(join, parts)

        while len(futures) > 1:
            groups = [futures[i : i + _FAN_IN] for i in range(0, len(futures), _FAN_IN)]
            futures = [
                (models[0], self.submit(models[0], combine, *parts))
                for models, parts in (zip(*group) for group in groups)
            ]
        return futures[0][1]

    def start(self, tasks: Sequence[Any]) -> list[Any]:
        """Turn delayed tasks into futures. Optimising their graph would lose their homes."""
        return list(self._client.compute(list(tasks), optimize_graph=False))

    def gather(self, futures: Any) -> Any:
        finished = threading.Event()

        def watch() -> None:
            while not finished.wait(_PATIENCE_SECONDS):
                with suppress(OSError):  # If the scheduler has gone, `gather` says so.
                    self._client.run_on_scheduler(_place_stranded_tasks)

        threading.Thread(target=watch, name="rosenblatt", daemon=True).start()
        try:
            return self._client.gather(futures)
        finally:
            finished.set()


def _place_stranded_tasks(dask_scheduler: Any) -> None:
    """Give a worker to each task that prefers one that has gone.

    Dask does so itself, unless there was a moment with no workers at all. It then waits for the
    preferred one for ever, in spite of `allow_other_workers`.
    """
    if dask_scheduler.running:
        stranded = [task.key for task in dask_scheduler.unrunnable if task.loose_restrictions]
        dask_scheduler.transitions(dict.fromkeys(stranded, "processing"), "rosenblatt")


def threads(n_jobs: int | None) -> int:
    """For a task on a worker: the model's cap, or else the threads that the worker was given."""
    return n_jobs or int(get_worker().state.nthreads)

"""Train a bag's nets side by side, each on all rows but those that it is judged on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import joblib
import numpy as np

from ...arrays import Array
from ...engine.cpu.threads import usable_cores
from ...engine.trainer import Data
from ...training import table_net
from ...training.table_net import Clock, Job, Net, Outcome, Problem, Recipe
from ...training.time_limit import Plan
from .splits import sample_of

_MOST_SUMS = 2**19


class Order(NamedTuple):
    """A net that is to be trained."""

    recipe: Recipe
    kind: int
    held_out: Data
    seed: int

    def sample(self, most: float) -> Data:
        """Return at most so many of its held-out rows."""
        return self.held_out._replace(rows=sample_of(self.held_out.rows, most))


class Member(NamedTuple):
    order: Order
    outcome: Outcome
    linear: Net | None
    """Its partner, if events are rare."""

    def sums(self, data: Data) -> Array:
        return self.outcome.net.sums(data.X, data.levels, data.rows)


@dataclass
class Workshop:
    problem: Problem
    data: Data
    """The training rows, as the nets see them."""
    plan: Plan
    n_jobs: int | None
    is_stopped: bool = field(default=False, init=False)
    """Whether `after_net` has said to stop."""
    _ready: dict[tuple[Recipe, int], Member] = field(default_factory=dict, init=False)
    """The nets so far, by their recipes and seeds. None is trained twice."""

    def train_ahead(self, needed: list[Order], likely: list[Order]) -> None:
        """Train some nets for later, and as many of the `likely` ones as idle cores can take.

        The bag is then the same as if they had been trained only when they were asked for.
        """
        at_once = workers(self.n_jobs, len(needed) + len(likely))[0]
        self.train([*needed, *likely][: max(at_once, len(needed))])

    def train(
        self, orders: Sequence[Order], after_net: Callable[[], bool] = lambda: False
    ) -> list[Member]:
        """`after_net` may say to stop. The nets that are not finished by then are left out."""
        members: list[Member] = []

        def add(member: Member) -> None:
            members.append(member)
            self._ready[member.order.recipe, member.order.seed] = member
            self.is_stopped = after_net()

        while orders and (member := self._ready.get((orders[0].recipe, orders[0].seed))):
            add(member)
            orders = [] if self.is_stopped else orders[1:]
        if not orders:
            return members
        at_once, threads = workers(self.n_jobs, len(orders))
        clock = Clock(self.plan.seconds_each, self.plan.steps_each)
        jobs = (
            joblib.delayed(_train)(self.problem, order, self._job(order, clock, threads))
            for order in orders
        )
        backend = joblib.parallel.get_active_backend(prefer="threads")[0]
        # Callbacks hear of each net as it is finished, unless the backend only returns them all.
        return_as = "generator" if backend.supports_return_generator else "list"
        try:
            pairs = joblib.Parallel(at_once, prefer="threads", return_as=return_as)(jobs)
            for pair, order in zip(pairs, orders):
                if not self.is_stopped:
                    add(Member(order, *pair))
                clock.called_off = self.is_stopped
        finally:
            clock.called_off = True
        return members

    def judged(self, member: Member) -> Data:
        """Return a net's held-out rows, or as many as it is quick to compare nets on."""
        return member.order.sample(_MOST_SUMS / max(8, self.problem.outputs))

    def _job(self, order: Order, clock: Clock, threads: int) -> Job:
        rows, other = self.data.rows, order.held_out
        if other.X is self.data.X:
            rows = rows[np.isin(rows, other.rows, invert=True, kind="table")]
        judged = order.sample(self.plan.held_out_rows)
        return Job(self.data._replace(rows=rows), judged, order.seed, clock, threads)


def workers(n_jobs: int | None, nets: int) -> tuple[int, int]:
    """Return how many nets train at once, and the threads for each."""
    backend = joblib.parallel.get_active_backend(prefer="threads")[0]
    if not getattr(backend, "supports_sharedmem", False):
        # The user has chosen other processes, or a cluster, whose cores are not ours.
        return min(joblib.effective_n_jobs(n_jobs or -1), nets), 1
    cores = max(1, usable_cores(n_jobs))
    return min(cores, nets), max(1, cores // nets)


def _train(problem: Problem, order: Order, job: Job) -> tuple[Outcome, Net | None]:
    outcome = table_net.train_net(problem, order.recipe, order.kind, job)
    if not problem.has_rare_events:
        return outcome, None
    return outcome, table_net.train_linear_net(problem, order.recipe, job)

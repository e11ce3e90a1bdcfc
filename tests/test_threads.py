import os
import threading

import joblib
import pytest
from helpers import assert_same_model, classes, run_python

from rosenblatt import MLPClassifier
from rosenblatt.engine.cpu import threads
from rosenblatt.engine.cpu.contest import Contest

MUCH_WORK = 10**12


@pytest.fixture
def eight_cores(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda **_: 8)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


@pytest.mark.parametrize(
    "n_jobs, variable, expected",
    [
        (None, "", 8),
        (None, "3", 3),
        (None, "2,1", 2),
        (None, "many", 8),
        (4, "1", 4),
        (99, "", 8),
        (-2, "", 7),
        (-99, "", 1),
    ],
)
def test_thread_count(n_jobs, variable, expected, eight_cores, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    assert threads.thread_count(n_jobs, MUCH_WORK) == expected
    assert threads.thread_count(n_jobs, 10_000) == 1


def test_joblibs_threads_do_not_each_take_every_core(eight_cores):
    jobs = [joblib.delayed(threads.thread_count)(None, MUCH_WORK)] * 2
    assert joblib.Parallel(2, backend="threading")(jobs) == [1, 1]
    assert joblib.Parallel(1)(jobs) == [8, 8]


def test_joblibs_processes_share_the_cores():
    counts = joblib.Parallel(2)([joblib.delayed(threads.thread_count)(None, MUCH_WORK)] * 2)
    assert sum(counts) <= max(2, joblib.cpu_count())


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs affinity")
def test_affinity_limits_the_threads():
    code = """
    import os
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    from rosenblatt.engine.cpu.threads import thread_count
    print(thread_count(None, 10**12))
    """
    assert run_python(code) == "1"


@pytest.mark.parametrize(
    "options", [{}, {"solver": "sgd", "early_stopping": True}, {"solver": "lbfgs"}]
)
def test_a_fit_has_the_same_bits_on_any_threads_and_leaves_none_behind(
    options, dtype, any_thread_count
):
    X, y = classes(700, 30, 5)
    before = threading.active_count()
    one, *others = (
        MLPClassifier((90, 41), max_iter=4, random_state=0, n_jobs=n, dtype=dtype, **options).fit(
            X, y
        )
        for n in (1, 2, 5, 16)
    )
    for other in others:
        assert_same_model(one, other)
    assert threading.active_count() == before


def test_threads_that_never_come_leave_their_work_to_the_caller(any_thread_count, monkeypatch):
    X, y = classes()
    alone = MLPClassifier(max_iter=3, random_state=0, n_jobs=1).fit(X, y)
    monkeypatch.setattr(threads.ThreadPoolExecutor, "submit", lambda *_: None)
    assert_same_model(MLPClassifier(max_iter=3, random_state=0, n_jobs=4).fit(X, y), alone)


def test_the_faster_of_team_and_caller_gets_nearly_all_steps_and_a_change_is_noticed():
    contest = Contest()
    for team_seconds in (2e-5, 6e-5, 2e-5):
        done = {True: 0, False: 0}
        for _ in range(100):
            legs = []
            for steps, team in contest.legs(1000):
                contest.report(team, len(steps), len(steps) * (team_seconds if team else 4e-5))
                done[team] += len(steps)
                legs += steps
            assert legs == list(range(1000))
        assert done[team_seconds < 4e-5] > 93_000

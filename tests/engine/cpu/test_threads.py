import os
import threading

import joblib
import pytest
from helpers import assert_same_model, classes, run_python
from threadpoolctl import ThreadpoolController, threadpool_limits

from rosenblatt import MLPClassifier
from rosenblatt.engine.cpu import thread_pool, threads
from rosenblatt.engine.cpu.thread_race import ThreadRace, crews
from rosenblatt.engine.pacing import Pace

MUCH_WORK = 10**12


@pytest.fixture
def eight_cores(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda **_: 8)
    monkeypatch.setattr(threads, "_thread_pools", lambda: ThreadpoolController().select(prefix=""))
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
    thread_pool.dismiss()
    before = threading.active_count()
    one, *others = (
        MLPClassifier((90, 41), max_iter=4, random_state=0, n_jobs=n, dtype=dtype, **options).fit(
            X, y
        )
        for n in (1, 2, 5, 16, 64)
    )
    for other in others:
        assert_same_model(one, other)
    thread_pool.dismiss()
    assert threading.active_count() == before


def refuse_to_start(thread):
    raise RuntimeError("can't start new thread")


@pytest.mark.parametrize(
    "fault",
    [(threads.Team, "_work", lambda team: None), (threading.Thread, "start", refuse_to_start)],
    ids=["never come", "cannot start"],
)
def test_the_caller_does_the_work_of_missing_threads(fault, any_thread_count, monkeypatch):
    X, y = classes()
    alone = MLPClassifier(max_iter=3, random_state=0, n_jobs=1).fit(X, y)
    thread_pool.dismiss()
    monkeypatch.setattr(*fault)
    assert_same_model(MLPClassifier(max_iter=3, random_state=0, n_jobs=4).fit(X, y), alone)


@pytest.mark.parametrize("threads", [2, 6, 16, 64])
@pytest.mark.parametrize("step_seconds", [4e-5, 1e-2])
def test_the_race_is_nearly_as_fast_as_the_best_crew_and_notices_a_change(threads, step_seconds):
    choices = crews(threads)
    assert {1, 2, threads} <= {crew.threads for crew in choices}
    race, steps_each = ThreadRace(len(choices)), round(0.04 / step_seconds)
    for barrier in (0.01, 0.6, 0.06):
        each = [step_seconds * (1 / n + barrier * (tasks - 1)) for n, tasks in choices]
        total = 0
        for _ in range(5000):
            turns = []
            for steps, crew in race.turns(steps_each):
                race.report(crew, len(steps), len(steps) * each[crew])
                total += len(steps) * each[crew]
                turns.append(steps)
            assert [0, *(t.stop for t in turns)] == [*(t.start for t in turns), steps_each]
        assert total < 1.07 * 5000 * steps_each * min(each)


def test_threads_serve_the_next_call_and_then_end():
    thread_pool.dismiss()
    before, seen = threading.active_count(), set()
    for _ in range(5):
        thread_pool.wait(thread_pool.start(lambda: seen.add(threading.current_thread()), 1))
    (helper,) = seen
    helper.join(10)
    assert threading.active_count() == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_has_helpers_of_its_own():
    code = """
    import os, threading
    from rosenblatt.engine.cpu import thread_pool
    thread_pool.wait(thread_pool.start(lambda: None, 3))
    if not os.fork():
        thread_pool.wait(thread_pool.start(lambda: print("child", flush=True), 1))
        os._exit(0)
    os.wait()
    print(threading.active_count())
    """
    assert run_python(code).split() == ["child", "1"]


def test_threadpoolctl_limits_the_threads(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda **_: 8)
    with threadpool_limits(1):
        assert threads.thread_count(None, MUCH_WORK) == 1
        assert threads.thread_count(3, MUCH_WORK) == 3


def test_the_loss_does_not_depend_on_how_the_clock_slices_an_epoch(monkeypatch):
    X, y = classes(3000)
    curves = []
    for steps in (7, 130, 5000):
        monkeypatch.setattr(Pace, "steps", steps)
        curves.append(
            MLPClassifier(4, batch_size=3, max_iter=6, random_state=0).fit(X, y).loss_curve_
        )
    assert curves[0] == curves[1] == curves[2]


def test_an_error_in_one_job_ends_the_others_and_is_raised():
    def wait(check_in):
        while True:
            check_in()

    with pytest.raises(ZeroDivisionError):
        threads.side_by_side([wait, lambda _: 1 / 0, wait], 3)

"""The loop that runs recorded steps, on any number of threads, without Python.

A program is an array of words: the number of phases; where the calls of each phase's tasks begin
and end; then the calls, each as its address, its length and its arguments. The tasks of a phase
are independent, and a phase starts when the one before is finished.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from ..ir import INDEX, VOID, Pointer, Type, Value, Variable, where
from ..kernel import Kernel, KernelBuilder
from ..views import Strided

PROGRAM_COLUMN = 0
"""The column of the table of steps that holds the slot of each step's program for one thread.
Those of the other crews are in the next slots."""

STOP, DONE, PHASES, CLAIMS = 0, 1, 2, 3
"""Rows of the control block, each in a cache line of its own. There is one claim for each task.

Threads wait on the count of `PHASES`. If they watched that of the tasks `DONE`, each task that
ended would have to take its line from them all."""

_SPINS = 200
"""How often a waiting thread pauses, some microseconds in all, before it takes tasks or yields."""


@Kernel
def replay(
    k: KernelBuilder,
    steps: Strided,
    control: Strided,
    crew: Value,
    first: Value,
    own: Value,
    tasks: Value,
    yield_slot: Value,
    *,
    threaded: bool,
) -> None:
    """Run every step. A thread that is late, or never comes, leaves its tasks to the others.

    This thread's tasks are the `own` from the `first` on.
    """
    phases_begun = Variable(k.lift(0))

    def is_running() -> Value:
        return _read(control.at(STOP)).equals(0)

    with _denormals_flushed(k):
        for s in k.loop(steps.rows):
            step = steps.at(s)
            program = k.bases.follow(step[PROGRAM_COLUMN].to("i64") + crew, "i64")
            for phase in k.loop(program[0]):
                if not threaded:
                    _run_task(k, program, phase, step, control)
                    continue
                earlier = phases_begun.value
                phases_begun.value = earlier + 1
                begun, waited = phases_begun.value, Variable(k.lift(0))
                with k.repeat(lambda: (_read(control.at(PHASES)) < begun) & is_running()):  # noqa: B023
                    # A thread takes its own tasks, whose data is in its cache. Later it takes any.
                    is_own = waited.value < own
                    turn = where(is_own, waited.value, waited.value - _SPINS)
                    waited.value += 1
                    task = (first + k.intrinsic("smax", turn, k.lift(0))) % tasks
                    claim, is_turn = (
                        control.at(task + CLAIMS),
                        is_own | ((turn >= own) & (turn < tasks)),
                    )
                    with (
                        k.when(is_turn),
                        k.when(_read(claim).equals(earlier)),
                        k.when(_claim(claim, earlier)),
                    ):
                        _run_task(k, program, phase * tasks + task, step, control)
                        with k.when((_add_one(control.at(DONE)) + 1).equals(begun * tasks)):
                            _add_one(control.at(PHASES))
                    _pause(k)
                    with k.when(turn >= tasks):
                        k.emit(Type("i32"), f"call i32 {k.bases.follow(yield_slot, 'i8').name}()")


def _run_task(
    k: KernelBuilder, program: Pointer, task: Value, step: Pointer, control: Strided
) -> None:
    at, end = Variable(program[task + 1]), program[task + 2]
    with k.repeat(lambda: (at.value < end) & _read(control.at(STOP)).equals(0)):
        call = program + at.value
        kernel, words = call.follow(0, "i8"), call + 2
        k.write(f"call void {kernel.name}(ptr {words.name}, ptr {k.bases.name}, ptr {step.name})")
        at.value += call[1]


def _read(word: Pointer) -> Value:
    return word.k.emit(INDEX, f"load atomic i64, ptr {word.name} acquire, align 8")


def _add_one(word: Pointer) -> Value:
    """Return the count as it was before."""
    return word.k.emit(INDEX, f"atomicrmw add ptr {word.name}, i64 1 acq_rel")


def _claim(word: Pointer, earlier: Value) -> Value:
    """Advance a task's count of phases, and say whether it was this thread that did."""
    k = word.k
    pair = k.emit(INDEX, f"cmpxchg ptr {word.name}, {earlier}, {earlier + 1} acq_rel acquire")
    return k.emit(Type("i1"), f"extractvalue {{i64, i1}} {pair.name}, 1")


def _pause(k: KernelBuilder) -> None:
    if k.target.is_x86:
        k.call(VOID, "llvm.x86.sse2.pause")
    elif k.target.is_arm:
        k.call(VOID, "llvm.aarch64.isb", "i32 15")  # `yield` takes no time on most cores.


@contextmanager
def _denormals_flushed(k: KernelBuilder) -> Iterator[None]:
    """Flush denormals, as Adam's decaying moments would be slow. Then restore NumPy's mode."""
    if k.target.is_x86:
        mode = k.stack(Type("i32"))
        k.call(VOID, "llvm.x86.sse.stmxcsr", f"ptr {mode.name}")
        callers = mode.load()
        mode.store(k.lift(0x9FC0, Type("i32")))  # Flush, round to nearest, trap nothing.
        k.call(VOID, "llvm.x86.sse.ldmxcsr", f"ptr {mode.name}")
        yield
        mode.store(callers)
        k.call(VOID, "llvm.x86.sse.ldmxcsr", f"ptr {mode.name}")
    elif k.target.is_arm:
        callers = k.call(INDEX, "llvm.aarch64.get.fpcr")
        k.call(VOID, "llvm.aarch64.set.fpcr", k.lift(1 << 24))
        yield
        k.call(VOID, "llvm.aarch64.set.fpcr", callers)
    else:
        yield

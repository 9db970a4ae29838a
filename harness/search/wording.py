"""What a search says about itself. A spent budget must never read like a complete search."""

from __future__ import annotations

from collections.abc import Sequence

from ..agent.explorer.driver.messages import Seen
from ..agent.explorer.points.tracer import DISPLACED, GREEN, NO_TOOL_ID

NOT_REPEATABLE = (
    "The same schedule passed at first and fails now, so the order of threads is not the reason. The program may leave "
    "something behind, such as a file: make each run start clean. If it fails by chance, count with --runs N."
)
NEEDS_VIRTUAL_TIME = (
    "A schedule failed while sleeps were skipped, and passes when they take their time. The program depends on a clock "
    "that the explorer does not control, such as a file's time, another process or a native thread. Try --runs N."
)
TOO_SLOW = (
    "The first schedule ran out of real time, and an uncontrolled run passes. Exploring is much slower: give the "
    "program less work, a longer --timeout or alarm, or narrow the scope with --explore-in."
)
LOST_CONTROL = {
    DISPLACED: "The explorer lost its switch points: a debugger, a coverage tool or a profiler took its place "
    "while threads ran. Switch that tool off, or start it before the first thread.",
    NO_TOOL_ID: "The explorer has no switch points, because all six tool ids of sys.monitoring are taken. Switch "
    "one of those tools off.",
    GREEN: "The explorer has no switch points here: gevent or eventlet has replaced the threads with greenlets, "
    "which it cannot schedule. Leave threads and queues unpatched, or use --runs N in place of --explore.",
}
LAPSED = (
    "Nothing was found, but a thread ran without its switch points. Its tracing was ended by native code or by an "
    "exception such as RecursionError. Explore on Python 3.12 or newer, which keeps them."
)
TIME_SKIPPED = "Long sleeps were skipped. File times, other processes and native code did not see that time pass."


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def clean(schedules: int, exhausted: bool, bound: int | None, threads: int = 0, event_loops: int = 0) -> str:
    ran = f"No finding in {_counted(schedules, 'schedule')}."
    if exhausted:
        whole = "Every order of the threads was tried." if event_loops else "The search is exhaustive."
        return f"{ran} " + (whole if threads else "The program starts no thread.")
    if bound is None:
        return f"{ran} Only the budget was spent; other schedules remain."
    covered = f"at most {_counted(bound, 'preemption')}" if bound else "no preemption"
    return f"{ran} The budget was spent; every schedule with {covered} was among them."


def scope(only: Sequence[str], skipped: Sequence[str]) -> str:
    parts = [f"only in the target and {', '.join(only)}"] * bool(only) + [f"not in {', '.join(skipped)}"] * bool(
        skipped
    )
    return f" Except at locks, threads switched {', and '.join(parts)}." * bool(parts)


def not_loaded(module: str) -> str:
    return f"--explore-in {module} names no module that the program loaded. Give the name that `import` takes."


def found(schedules: int, preemptions: int) -> str:
    needs = _counted(preemptions, "preemption") if preemptions else "no preemption"
    return f"Found after {_counted(schedules, 'schedule')}, and repeated in a fresh process with {needs}."


def unconfirmed(schedules: int, ending: str) -> str:
    return (
        f"Schedule {schedules:,} went wrong ({ending}), but a fresh process did not repeat that. The program "
        "depends on something that the explorer does not control, such as another process. Try --runs N."
    )


def disclosures(seen: Seen) -> tuple[str, ...]:
    sentences = {
        "strangers": f"{_counted(seen.strangers, 'thread')} that native code started ran Python code outside "
        "the explorer's control.",
        "native_threads": f"{_counted(seen.native_threads, 'native thread')} ran uncontrolled.",
        "away": "A thread blocked or was busy in native code, and others ran meanwhile; its return was not controlled.",
        "children": "Child processes ran beside their parent; the order between processes was not controlled.",
        "event_loops": "An event loop ran. The timing of its tasks was not varied, so their races were not sought.",
        "let_go": "Some schedules were too long, and ended uncontrolled. Narrow the scope with --explore-in.",
    }
    return tuple(sentence for name, sentence in sentences.items() if getattr(seen, name))

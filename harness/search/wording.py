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


def clean(schedules: int, exhausted: bool, bound: int | None, seen: Seen) -> str:
    if not exhausted:
        return spent(schedules, bound)
    whole = "Every order of the threads was tried." if seen.foreign_loops else "The search is exhaustive."
    steady = ", and its event loop has no timer and no I/O" * bool(seen.event_loops and not seen.foreign_loops)
    why = whole if seen.threads else f"The program starts no thread{steady}."
    return f"No finding in {_counted(schedules, 'schedule')}. {why}"


def spent(schedules: int, bound: int | None) -> str:
    ran = f"No finding in {_counted(schedules, 'schedule')}."
    if bound is None:
        return f"{ran} Only the budget was spent; other schedules remain."
    covered = f"at most {_counted(bound, 'preemption')}" if bound else "no preemption"
    return f"{ran} The budget was spent; every schedule with {covered} was among them."


ONE_SCHEDULE = clean(1, True, 0, Seen())


def scope(only: Sequence[str], skipped: Sequence[str]) -> str:
    parts = [f"only in the target and {', '.join(only)}"] * bool(only) + [f"not in {', '.join(skipped)}"] * bool(
        skipped
    )
    return f" Except at locks, threads switched {', and '.join(parts)}." * bool(parts)


def not_loaded(module: str) -> str:
    return f"--explore-in {module} names no module that the program loaded. Give the name that `import` takes."


def found(schedules: int, preemptions: int, delays: int) -> str:
    counts = ((preemptions, "preemption"), (delays, "delay"))
    needs = " and ".join(_counted(*one) for one in counts if one[0]) or "no preemption"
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
        "foreign_loops": "An event loop ran that cannot be steered, such as uvloop's or trio's. Its timing was not "
        "varied, so the races of its tasks were not sought. asyncio's own loop is searched.",
        "heard_outside": "An event loop waited in real time for something outside; when that came was not controlled.",
        "let_go": "Some schedules were too long, and ended uncontrolled. Narrow the scope with --explore-in.",
    }
    return tuple(sentence for name, sentence in sentences.items() if getattr(seen, name))

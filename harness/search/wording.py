"""What a search says about itself. A spent budget must never read like a complete search."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..agent.explorer.core import gaps
from ..agent.explorer.driver.messages import REAL_CLOCK_SECONDS, Seen
from ..agent.explorer.points.tracer import DISPLACED, GREEN, NO_TOOL_ID
from ..diagnosis import phrases
from ..kit.outcome import Outcome
from ..model.results import Exploration, Result

NOT_REPEATABLE = (
    "The same schedule passed at first and fails now, so the order of threads is not the reason. The program may leave "
    "something behind, such as a file: make each run start clean. If it fails by chance, count with --runs N."
)
ON_THE_REAL_CLOCK = (
    "A schedule failed in virtual time and passed on the real clock, so the search ran on the real clock. "
    f"Such a search begins no schedule after {REAL_CLOCK_SECONDS:.0f} s."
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
FAILS_ALONE = (
    "It passed in pytest's own process, but in no schedule of the search. That runs it alone and in virtual time, so "
    "it may need an earlier test or the real clock."
)
NO_TIME_TO_CHECK = "Its first schedule went wrong, and the time budget ended before another had passed."
NO_TIME = "The time budget was spent before its turn."
NO_TIME_FOR_DELAYS = "The time budget left no room for schedules with delays."
MAYBE_A_SMALLER_DELAY = "The time budget ended the search, so a smaller delay may break it too."
PARTS_OUT_OF_TIME = "The time budget ended the search."
TIME_SKIPPED = "Long sleeps were skipped. File times, other processes and native code did not see that time pass."


_MOST_PATHS = 3
_LEFT_OUT = {
    gaps.TIMEOUT: "a timeout that expires while another thread could run",
    gaps.SLEEP: "a sleep that ends while another thread could run",
    gaps.DELAY: "the delays that a limit of 0.4 s would allow",
    gaps.CLOCK: "a thread that comes late to a reading of the clock",
    gaps.LOOP: "a long loop that runs on without giving way",
    gaps.IMPORT: "a switch inside the import of a library",
    gaps.NATIVE_CALL: "a switch inside a native call on an object or on files that threads use without a lock",
    gaps.DEATH: "other moments at which the interpreter may free an object",
    gaps.INSIDES: "a switch inside `threading`, whose private attributes the program uses",
    gaps.SIGNAL: "other moments for a signal's handler",
    gaps.UNFINISHED: "the rest of its last schedule, which ran far longer than the others and may be stuck",
    gaps.SCOPE: "a switch in the code outside the scope",
    gaps.NATIVE_THREAD: "the steps of native threads",
    gaps.NATIVE_CODE: "a switch at every instruction of native code",
    gaps.CHILD: "every order between processes",
    gaps.FOREIGN_LOOP: "the timing of an event loop",
    gaps.OUTSIDE: "other moments for what came from outside or from native code",
}


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def _but_not(untried: Sequence[str]) -> str:
    return f"It did not try {'; nor '.join(_LEFT_OUT[gap] for gap in untried)}."


def clean(schedules: int, has_ended: bool, bound: int | None, seen: Seen, untried: Sequence[str] = ()) -> str:
    """`has_ended` and `bound` speak of the switch points alone."""
    ran = f"No finding in {_counted(schedules, 'schedule')}."
    if not has_ended:
        return spent(schedules, bound, untried)
    if seen.processes:
        return f"{ran} The later ones only repeated orders of its processes, so the search ended. {_but_not(untried)}"
    if untried:
        return f"{ran} The search is incomplete: it covered only the orders of its switch points. {_but_not(untried)}"
    if seen.threads:
        return f"{ran} The search is exhaustive."
    steady = ", and its event loop has no timer and no I/O" if seen.event_loops else ""
    return f"{ran} The program starts no thread{steady}."


def spent(schedules: int, bound: int | None, untried: Sequence[str] = ()) -> str:
    ran = f"No finding in {_counted(schedules, 'schedule')}."
    if bound is None:
        stuck = f" {_but_not([gaps.UNFINISHED])}" if gaps.UNFINISHED in untried else ""
        return f"{ran} Only the budget was spent; other schedules remain.{stuck}"
    covered = f"at most {_counted(bound, 'preemption')}" if bound else "no preemption"
    if untried:
        return f"{ran} The budget was spent; the search covered its switch points with {covered}. {_but_not(untried)}"
    return f"{ran} The budget was spent; every schedule with {covered} was among them."


ONE_SCHEDULE = clean(1, True, 0, Seen())


def switch_points(seen: Seen) -> str:
    """Where a long program had fewer of them. No claim rests on such a schedule."""
    narrowed = " Most schedules switched only in the functions where threads were seen to share objects."
    thinned = " Code that ran again and again had switch points only in its first rounds and in some later ones."
    return (narrowed if seen.narrowed else "") + (thinned if seen.thinned else "")


def too_slow_to_go_on(seconds: float, budget: int) -> str:
    return (
        f" Each schedule is a long run, so the search ended after {seconds:.0f} s, short of its "
        f"{_counted(budget, 'schedule')}. Give it a time budget to search for longer."
    )


def only_without_the_scheduler(schedules: int) -> str:
    return (
        f"No finding in {_counted(schedules, 'schedule')}, but this run without the scheduler went wrong. The race may "
        "be in native code, or late in a long loop. There is no schedule to replay; --runs N shows how often it comes."
    )


def out_of_time(seconds: float, budget: int) -> str:
    return f" The time budget ended the search after {seconds:.1f} s, short of its {_counted(budget, 'schedule')}."


def no_time_for_a_schedule(seconds: float) -> str:
    return f"The time budget of {seconds:.3g} s ended before the first schedule did. Allow more time."


def no_time_to_confirm(schedules: int, ending: str) -> str:
    return (
        f"Schedule {schedules:,} went wrong ({ending}), but the time budget ended before a fresh process had repeated "
        "that. Allow more time, or give a shorter --timeout."
    )


def interrupted(blank: Result, seconds: float, schedules: int, seed: int) -> Result:
    summary = f"It had begun {_counted(schedules, 'schedule')} in {seconds:.1f} s."
    search = Exploration(schedules, seed=seed, summary=summary)
    return replace(blank, seconds=seconds, message="The search had no finding so far.", exploration=search)


def ending(result: Result) -> str:
    """How a schedule went wrong, in one sentence."""
    failure = next((one for one in result.failures if one.outcome == result.outcome), None)
    if result.cause:
        return f"It is `{result.outcome.value}`: {result.cause.summary}"
    if failure:
        return f"It fails{phrases.at(phrases.users_frame(failure.frames))} with {failure.headline[:200].rstrip('.')}."
    return f"It is `{result.outcome.value}`: {result.message}"


def could_not_search(result: Result) -> str:
    return f"Alone, it is skipped: {result.message}" if result.outcome is Outcome.SKIPPED else result.message


def not_searched(result: Result, reason: str) -> Result:
    """It is neither a pass nor an error."""
    message = f"Not searched: {reason[:1].lower() + reason[1:] if reason[1:2].islower() else reason}"
    search = result.exploration or Exploration(0)
    nothing = Exploration(0, seed=search.seed, summary=message, out_of_time=search.out_of_time)
    return replace(result, outcome=Outcome.SKIPPED, message=message, exploration=nothing)


def expected(names: Sequence[str]) -> str:
    return f"A thread or a task dies of {phrases.listed(names)} in every schedule, so that counted as no finding."


def with_delays(result: Result) -> str:
    """For a round that has no clear result."""
    search = result.exploration
    if result.outcome is Outcome.PASSED and search:
        return f"The time budget left room for {_counted(search.schedules, 'schedule')} with delays, which passed."
    if search and search.out_of_time and not search.schedules:
        return NO_TIME_FOR_DELAYS
    return f"It could not be searched with delays. {result.message}"


def timing_sensitive(seconds: float, finding: Result, clean_schedules: int) -> str:
    return (
        f"Timing-sensitive: a delay of {seconds:g} s breaks it. {ending(finding)} "
        f"Without delays, there was no finding in {_counted(clean_schedules, 'schedule')}."
    )


def scope(only: Sequence[str], skipped: Sequence[str]) -> str:
    parts = []
    if only:
        parts.append(f"only in the target and {', '.join(only)}")
    if skipped:
        parts.append(f"not in {', '.join(skipped)}")
    return f" Except at locks, threads switched {', and '.join(parts)}." if parts else ""


def too_long_to_check(skipped: float, failure: str) -> str:
    return (
        f"A schedule failed after {skipped:,.0f} s had been skipped. That alone may be the reason, because "
        "file times and other processes did not see the time pass, and it is too long to check on the real clock. "
        f"Shorten the waits, or run the program without --explore.\n{failure}"
    )


def not_loaded(module: str) -> str:
    return f"--explore-in {module} names no module that the program loaded. Give the name that `import` takes."


def found(schedules: int, preemptions: int, delays: int, wake_ups: int) -> str:
    counts = ((preemptions, "preemption"), (delays, "delay"), (wake_ups, "spurious wake-up"))
    needs = " and ".join(_counted(*one) for one in counts if one[0]) or "no preemption"
    return f"Found after {_counted(schedules, 'schedule')}, and repeated in a fresh process with {needs}."


def unconfirmed(schedules: int, ending: str) -> str:
    return (
        f"Schedule {schedules:,} went wrong ({ending}), but a fresh process did not repeat that. The program "
        "depends on something that the explorer does not control, such as another process, a file that "
        "an earlier or, with -n, a simultaneous schedule has written, or chance. Try --runs N."
    )


def left_behind(paths: Sequence[str]) -> str:
    if not paths:
        return ""
    more = [f"{len(paths) - _MOST_PATHS} more"] if len(paths) > _MOST_PATHS else []
    named = phrases.listed([*paths[:_MOST_PATHS], *more])
    return f" The program found what an earlier run of this search had left on disk: {named}."


def disclosures(seen: Seen) -> tuple[str, ...]:
    sentences = {
        "foreign_threads": f"{_counted(seen.foreign_threads, 'thread')} that native code started ran Python code "
        "outside the explorer's control.",
        "native_threads": f"{_counted(seen.native_threads, 'native thread')} ran uncontrolled.",
        "unstepped": "Native code had switch points only at its locks and waits, so its data races were not sought. "
        "That takes an x86-64 processor, and leave to set breakpoints.",
        "sanitized": "Native threads were not scheduled, because a sanitizer's runtime stands in the way.",
        "away": "A thread blocked or was busy in native code, and others ran meanwhile; its return was not controlled.",
        "children": "A child process ran uncontrolled, as any program does that is not a Python with the agent.",
        "leftovers": f"Later schedules may differ from a fresh run.{left_behind(sorted(seen.leftovers))}",
        "foreign_loops": "An event loop ran that cannot be steered, such as uvloop's or trio's. Its timing was not "
        "varied, so the races of its tasks were not sought. asyncio's own loop is searched.",
        "heard_outside": "A wait was in real time, for something outside; when that came was not controlled.",
        "let_go": "Some schedules were too long, and ended uncontrolled. Narrow the scope with --explore-in.",
    }
    if seen.processes:
        sentences["let_go"] = (
            "Some schedules ended uncontrolled, because they were too long or lost sight of a process."
        )
    return tuple(sentence for name, sentence in sentences.items() if getattr(seen, name))

"""Tell a replayed schedule in a few lines: where each thread stopped, and what the others did to it meanwhile."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import groupby

from ..agent.explorer.core.operations import CALLS, LEAVES, LETS_GO, LOOPS, MEMORY, OUTRUNS, RETURNS, SYNC, WAKES_UP
from ..agent.explorer.core.schedule import AWAY, CHOSE, ENDED, LOOPED, OPEN, PAUSED, PROCESS, WAITS, process_of
from ..agent.explorer.driver import log
from ..agent.explorer.driver.log import Delay, Detail, Note, Woken
from ..inspection.gathering import frames
from ..model.evidence import Frame, Stack
from ..model.libraries import telling_frames
from ..model.results import Step
from . import conflicts, loop_story
from .conflicts import Use

Entry = Detail | Note | Delay | Woken

_PLUMBING = ("threading.py", "queue.py")
_CLOCK = "the clock"  # its name in a story
_MOST_STEPS, _MOST_FORCED = 30, 3
_TURNS_BEFORE = 40  # a switch that matters, in which the write that matters may lie
_OPERATIONS = {
    "acquires": "takes a lock",
    "releases": "releases a lock",
    "gets": "gets an item",
    "puts": "puts an item",
}
_MINOR = {LETS_GO: "lets go of an object", RETURNS: "leaves the function"}
_LEAST_SKIP = 1000  # microseconds
_ENDINGS = {WAITS: "waits", AWAY: "is in native code", LOOPED: "loops", ENDED: "ends"}


def _entries(records: list[object]) -> list[Entry]:
    """Processes that take no turns write side by side, so each child's come straight after its fork."""
    entries = [entry for entry in records if isinstance(entry, Entry)]
    by_process: dict[str, list[Entry]] = {}
    for entry in entries:
        by_process.setdefault(process_of(_actor(entry)), []).append(entry)

    def of(process: str) -> Iterator[Entry]:
        for entry in by_process.get(process, ()):
            yield entry
            if isinstance(entry, Detail) and entry.turn.ending == "forks":
                yield from of(entry.child)

    return list(_with_distinct_names(iter(entries) if PROCESS in by_process else of("")))


def _actor(entry: Entry) -> str:
    return entry.turn.actor if isinstance(entry, Detail) else entry.actor


def _with_distinct_names(entries: Iterator[Entry]) -> Iterator[Entry]:
    """The second thread of a process that is called `worker` becomes `worker #2`, and so gets a lane of its own."""
    namesakes: dict[tuple[int, str], dict[str, int]] = {}
    for entry in entries:
        if isinstance(entry, Detail | Woken):
            numbers = namesakes.setdefault((entry.pid, entry.name), {})
            if (number := numbers.setdefault(_actor(entry).removeprefix(PROCESS), len(numbers) + 1)) > 1:
                entry = entry._replace(name=f"{entry.name} #{number}")
        yield entry


def details(records: list[object]) -> list[Detail]:
    return [entry for entry in _entries(records) if isinstance(entry, Detail)]


def place(detail: Detail) -> Frame | None:
    """A pause is shown where it falls, and a wait where the program asked for it."""
    stack = telling_frames(frames.stack(detail.stack))
    if detail.turn.ending not in (PAUSED, "fails"):
        return _asked_at(stack) if detail.turn.ending != ENDED else None
    telling = [f for f in stack if f.origin != "standard" or not _is_plumbing(f)]
    return next(iter(telling or stack), None)


def _asked_at(stack: Stack) -> Frame | None:
    telling = [frame for frame in stack if frame.origin != "standard" and frame.file != "<string>"]
    return next(iter(telling or stack), None)


def _is_plumbing(frame: Frame) -> bool:
    if os.path.basename(frame.file) in _PLUMBING or frame.file.startswith(("<s", "<frozen importlib")):
        return True
    return any(part in frame.file for part in ("/harness/kit/", "/asyncio/"))


def _doing(verb: str, key: str) -> str:
    if key == SYNC:
        return _OPERATIONS.get(verb, verb)
    if verb in _MINOR:
        return _MINOR[verb]
    if key in ("", "self") or key.startswith("?"):
        return "goes on"
    thing = key[1:] if key.startswith("<") else f"`{key.removesuffix('[]')}`"
    return f"{'uses' if verb in (CALLS, LEAVES, LOOPS) else verb} {thing}"


def _is_at(use: Use, file: str, line: int) -> bool:
    return use.at is not None and (use.at.file, use.at.line) == (frames.frame(file, line, "").file, line)


def _ending(detail: Detail, later: list[Detail], shown: Mapping[int, list[Use]]) -> str:
    if detail.turn.ending == LOOPED and detail.is_preempted:
        return "is paused in a loop"
    if detail.turn.ending != PAUSED:
        return "sleeps" if detail.sleeps else _ENDINGS.get(detail.turn.ending, detail.turn.ending)
    verb, key, file, line = detail.next
    resumed = next((shown.get(id(one), []) for one in later if one.turn.actor == detail.turn.actor), [])
    if key == MEMORY:  # Only the access itself knows the variable.
        key = next((one.key for one in resumed[:1] if one.verb == verb), key)
    elif (
        key != SYNC and process_of(detail.turn.actor) != PROCESS
    ):  # it may have stopped a few instructions before the one that matters
        verb, key = next(((one.verb, one.key) for one in resumed[:1] if _is_at(one, file, line)), (verb, key))
    if verb.startswith("has "):
        return f"{verb} and is paused"
    return f"is paused before it {_doing(verb, key)}".removesuffix(" before it goes on")


def _involved(told: list[Detail], shown: Mapping[int, list[Use]]) -> set[str]:
    """The threads to tell of, if a failure comes from accesses. None stands for all."""
    if not shown or told[-1].turn.ending != "fails":
        return set()
    return {
        one.turn.actor for one in told if id(one) in shown or one.is_preempted or one.turn.ending in ("fails", "forks")
    }


def switches(records: list[object]) -> tuple[int, int, int]:
    """The preemptions, forced ones too; the delays of a loop and the waits that ended early; the false wake-ups."""
    entries = _until_the_failure(records)
    preemptions = sum(isinstance(entry, Detail) and entry.is_preempted for entry in entries)
    chosen = sum(turn.ending == CHOSE for turn in log.turns(records))
    early = sum(isinstance(entry, Woken) and entry.is_early for entry in entries)
    outrun = sum(isinstance(entry, Delay) and entry.departure == OUTRUNS for entry in entries)
    wake_ups = sum(isinstance(entry, Detail) and entry.turn.ending == WAKES_UP for entry in _entries(records))
    return preemptions, chosen - wake_ups + early + outrun, wake_ups


def _until_the_failure(records: list[object]) -> list[Entry]:
    entries = _entries(records)
    failures = (at for at, one in enumerate(entries) if isinstance(one, Detail) and one.turn.ending == "fails")
    entries = entries[: 1 + next(failures, len(entries))]
    last = entries[-1] if entries else None
    if not isinstance(last, Detail) or last.turn.ending != "fails":
        return entries
    return _until_a_future_got_it(entries, last)


def _until_a_future_got_it(entries: list[Entry], failure: Detail) -> list[Entry]:
    """It may have happened long before the future gave it up. With a pause in between, it was another one."""
    for at, one in reversed(list(enumerate(entries))):
        if isinstance(one, Detail) and one.turn.ending == PAUSED:
            break
        if isinstance(one, Detail) and one.turn.ending == log.KEEPS_A_FAILURE and one.stack[:1] == failure.stack[:1]:
            return [*entries[:at], one._replace(turn=one.turn._replace(ending="fails"))]
    return entries


def _without_idle_laps(entries: list[Entry]) -> list[Entry]:
    """A stress loop is made to give way again and again. One such switch at most still counts as a pause."""
    told = [(at, one) for at, one in enumerate(entries) if isinstance(one, Detail)]
    forced = [(at, one) for at, one in told if one.turn.ending == LOOPED and one.is_preempted]
    if len(forced) <= _MOST_FORCED or told[-1][1].turn.ending != "fails":
        return entries
    pauses = [at for at, one in told if one.turn.ending == PAUSED]
    # Of each thread's last, the one that lies deepest in a call has most likely left something half done.
    failed = told[-1][1].turn.actor
    latest = {one.turn.actor: (len(one.stack), one.turn.actor == failed, at) for at, one in forced}
    kept = pauses[0] if pauses else max(latest.values())[2]
    idle = {at for at, _ in forced} - {kept}
    entries = [one._replace(is_preempted=False) if at in idle else one for at, one in enumerate(entries)]
    return entries[max(kept - _TURNS_BEFORE, 0) :]


def _duration(microseconds: int) -> str:
    return f"{microseconds / 1000:.0f} ms" if microseconds < 999_500 else f"{round(microseconds / 1e6, 1):,g} s"


class _Teller:
    def __init__(self, told: list[Detail]) -> None:
        self.steps: list[Step] = []
        self._later, self._shown = told, conflicts.that_matter(told)
        self._involved = _involved(told, self._shown)
        self._latest: dict[str, Step] = {}  # by thread
        self._whole_lives: list[object] = []
        self._last_skip: tuple[Step | None, int] = None, 0

    def waking(self, woken: Woken, process: int) -> None:
        """Skips that follow each other are told as one."""
        skipped = woken.skipped
        if self.steps and self.steps[-1] is self._last_skip[0] and not woken.is_early:
            skipped += self._last_skip[1]
            self.steps.pop()
        if woken.is_early:
            action = f"skips {_duration(skipped)} while other threads could run"
            self.steps.append(Step(_CLOCK, action, None, late=True))
        elif skipped >= _LEAST_SKIP:
            self.steps.append(Step(_CLOCK, f"skips {_duration(skipped)}"))
            self._last_skip = self.steps[-1], skipped
        if woken.has_timed_out and self._is_involved(woken.actor):
            self.steps.append(
                Step(woken.name, "times out", _asked_at(telling_frames(frames.stack(woken.stack))), process)
            )

    def _is_involved(self, thread: str) -> bool:
        return not self._involved or thread in self._involved

    def turn(self, detail: Detail, process: int) -> None:
        self._later, thread = self._later[1:], detail.turn.actor
        if not self._is_involved(thread):
            return
        touches = [(_doing(one.verb, one.key), one.at) for one in self._shown.get(id(detail), ())]
        if detail.turn.ending == ENDED and thread not in self._latest:
            if touches in self._whole_lives:  # one of a crowd
                return
            self._whole_lives.append(touches)
        self.steps += [Step(detail.name, action, frame, process) for action, frame in touches]
        action = _ending(detail, self._later, self._shown)
        step = Step(detail.task or detail.name, action, place(detail), process, detail.is_preempted)
        if detail.turn.ending == "fails":
            step = self._as_the_task_that_raised(step)
        is_new = step != self._latest.get(thread) or touches or step.preempted  # a loop of joins is one wait
        if is_new and not self._says_nothing(detail):
            self.steps.append(step)
        self._latest[thread] = step

    def _says_nothing(self, detail: Detail) -> bool:
        """In the story of a failure, an idle lap does not matter, and neither does each wait of a process."""
        ending, is_a_process = detail.turn.ending, process_of(detail.turn.actor) == PROCESS
        if detail.polls or ending == OPEN:
            return True
        is_idle = ending == LOOPED or (is_a_process and ending == WAITS and not detail.sleeps)
        return bool(self._involved) and is_idle and not detail.is_preempted

    def _as_the_task_that_raised(self, failure: Step) -> Step:
        """If a task has raised the exception, all that came after is the loop's clean-up, and is taken back."""
        raised = [at for at, one in enumerate(self.steps) if one.action.startswith("raises ") and one.at == failure.at]
        if not raised:
            return failure
        thread, self.steps = self.steps[raised[-1]].thread, self.steps[: raised[-1]]
        return replace(failure, thread=thread)


def _birth(entry: Entry) -> list[int]:
    """Children are numbered in the order of their ancestry."""
    return [int(number) for number in re.findall(r"\d+", process_of(_actor(entry).removeprefix(PROCESS)))]


def tell(records: list[object]) -> tuple[Step, ...]:
    entries = _without_idle_laps(_until_the_failure(records))
    teller = _Teller([entry for entry in entries if isinstance(entry, Detail)])
    processes = list(dict.fromkeys(entry.pid for entry in sorted(_entries(records), key=_birth)))
    for entry in entries:
        process = processes.index(entry.pid)
        if isinstance(entry, Detail):
            teller.turn(entry, process)
        elif isinstance(entry, Woken):
            teller.waking(entry, process)
        else:
            teller.steps += loop_story.steps(entry, process)
    return _shortened([step for step, _ in groupby(_without_waits_for_a_team(teller.steps))])


def _without_waits_for_a_team(steps: list[Step]) -> list[Step]:
    """A native call may wait for its workers many times. Only a thread's last wait in a row can matter."""

    def waits_natively(step: Step) -> bool:
        return step.action == _ENDINGS[WAITS] and step.at is not None and step.at.origin == "native"

    steps = [
        step
        for step in steps
        if step.at or step.action != _ENDINGS[WAITS] or not step.thread.startswith(log.NATIVE_THREAD)
    ]
    following = [*(step.thread for step in steps[1:]), ""]
    return [
        step
        for step, thread in zip(steps, following, strict=False)
        if step.thread != thread or not waits_natively(step)
    ]


def _shortened(steps: list[Step]) -> tuple[Step, ...]:
    if len(steps) <= _MOST_STEPS:
        return tuple(steps)
    marks = [at for at, step in enumerate(steps) if step.preempted or step.late] + [len(steps) - 1]
    kept = set(sorted(range(len(steps)), key=lambda at: min(abs(at - mark - 1) for mark in marks))[:_MOST_STEPS])
    gap = Step("", "…")
    return tuple(step if at in kept else gap for at, step in enumerate(steps) if at in kept or at - 1 in kept or not at)

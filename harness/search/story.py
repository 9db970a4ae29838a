"""Tell a replayed schedule in a few lines: where each thread stopped, and what the others did to it meanwhile."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from ..agent.explorer.core.schedule import AWAY, ENDED, LOOPED, PAUSED, WAITS, process_of
from ..agent.explorer.driver.log import Access, Delay, Detail, Note
from ..inspection.gathering import frames
from ..model.evidence import Frame
from ..model.results import Step
from . import loop_story

Entry = Detail | Note | Delay

_PLUMBING = ("threading.py", "queue.py")
_MOST_STEPS, _MOST_TOUCHES = 30, 3
_OPERATIONS = {
    "acquires": "takes a lock",
    "releases": "releases a lock",
    "gets": "gets an item",
    "puts": "puts an item",
}
_ENDINGS = {WAITS: "waits", AWAY: "is in native code", LOOPED: "loops", ENDED: "ends"}


def _entries(records: list[object]) -> list[Entry]:
    """Processes write side by side, so each child's come straight after its fork."""
    by_process: dict[str, list[Entry]] = {}
    for entry in records:
        if isinstance(entry, Entry):
            actor = entry.turn.actor if isinstance(entry, Detail) else entry.actor
            by_process.setdefault(process_of(actor), []).append(entry)

    def of(process: str) -> Iterator[Entry]:
        for entry in by_process.get(process, ()):
            yield entry
            if isinstance(entry, Detail) and entry.turn.ending == "forks":
                yield from of(entry.child)

    return list(of(""))


def details(records: list[object]) -> list[Detail]:
    return [entry for entry in _entries(records) if isinstance(entry, Detail)]


def place(detail: Detail) -> Frame | None:
    """A pause is shown where it falls, and a wait where the program asked for it."""
    stack = frames.stack(detail.stack)
    if detail.turn.ending in (PAUSED, "fails"):
        telling = [f for f in stack if f.origin != "standard" or not (_is_plumbing(f) or f.file.startswith("<s"))]
    else:
        telling = [frame for frame in stack if frame.origin != "standard" and frame.file != "<string>"]
    return next(iter(telling or stack), None) if detail.turn.ending != ENDED else None


def _is_plumbing(frame: Frame) -> bool:
    return os.path.basename(frame.file) in _PLUMBING or any(
        part in frame.file for part in ("/harness/kit/", "/asyncio/")
    )


def _doing(verb: str, key: str) -> str:
    if key and not key.startswith(("<", "?")):
        return f"{'uses' if verb == 'calls' else verb} `{key.removesuffix('[]')}`"
    return _OPERATIONS.get(verb, verb) if key.startswith("<") else "goes on"


def _ending(detail: Detail, later: list[Detail]) -> str:
    if detail.turn.ending != PAUSED:
        return "sleeps" if detail.sleeps else _ENDINGS.get(detail.turn.ending, detail.turn.ending)
    verb, key, file, line = detail.next
    resumed = next((one.touched for one in later if one.turn.actor == detail.turn.actor), ())
    # Fetching a container is only a first step.
    verb = "writes" if Access("writes", key, file, line) in resumed else verb
    return f"{verb} and is paused" if verb.startswith("has ") else f"is paused before it {_doing(verb, key)}"


def _contested(told: list[Detail]) -> set[str]:
    """The keys that one thread writes and another one uses: those next to a pause, or else the program's own."""
    users: dict[str, set[str]] = {}
    written, own = set(), set()
    for detail in told:
        for verb, key, file, _ in detail.touched:
            users.setdefault(key, set()).add(detail.turn.actor)
            written |= {key} if verb == "writes" else set()
            own |= {key} if frames.origin(file) != "standard" else set()
    pauses = [d for d in told if d.turn.ending == PAUSED and not d.next.verb.startswith("has ")]
    shared = {key for key in written if len(users[key]) > 1}
    at_pauses, before_pauses = {d.next.key for d in pauses}, {key for d in pauses for key in d.last}
    near = shared & (at_pauses | before_pauses) or shared & own
    if not told or told[-1].turn.ending != "fails":
        holds_a_lock = any(detail.next.verb == "releases" for detail in pauses)
        return set() if holds_a_lock else near  # a hang behind that lock is told by the waits alone
    variables = {key for detail in told for key in detail.variables}
    if near <= variables:  # they may well be each thread's own
        theirs = {key for d in told if d.turn.actor != told[-1].turn.actor for v, key, *_ in d.touched if v == "writes"}
        near |= set([key for _, key, *_ in told[-1].touched if key in theirs - variables][-2:])
    return near


def _touches(detail: Detail, contested: set[str]) -> list[tuple[str, Frame]]:
    """One for each line, in order. If there are too many, each key gets one, and writes come before reads."""
    lines: dict[tuple[str, int], tuple[str, str]] = {}
    for verb, key, file, line in detail.touched:
        if key in contested and lines.get((file, line), ("", ""))[0] != "writes":
            lines[file, line] = verb, key
    ranked = sorted(reversed(lines), key=lambda line: lines[line][0] != "writes")
    best_of_each = {lines[line][1]: line for line in reversed(ranked)}.values()
    chosen = sorted(ranked, key=lambda line: line not in best_of_each)[:_MOST_TOUCHES]
    return [(_doing(*lines[line]), frames.frame(*line, "")) for line in lines if line in chosen]


def tell(records: list[object]) -> tuple[Step, ...]:
    entries = _entries(records)
    failures = (at for at, one in enumerate(entries) if isinstance(one, Detail) and one.turn.ending == "fails")
    entries = entries[: 1 + next(failures, len(entries))]
    told = [entry for entry in entries if isinstance(entry, Detail)]
    contested, processes = _contested(told), list(dict.fromkeys(entry.pid for entry in entries))
    steps: list[Step] = []
    latest: dict[str, Step] = {}
    whole_lives = []
    for detail in entries:
        if not isinstance(detail, Detail):
            steps += loop_story.steps(detail, processes.index(detail.pid))
            continue
        told = told[1:]
        thread, name, process = detail.turn.actor, detail.name, processes.index(detail.pid)
        touches = _touches(detail, contested)
        if detail.turn.ending == ENDED and thread not in latest:
            if touches in whole_lives:  # one of a crowd
                continue
            whole_lives.append(touches)
        if detail.timed_out and thread in latest:
            steps.append(Step(name, "times out", latest[thread].at, process))
        steps += [Step(name, action, frame, process) for action, frame in touches]
        step = Step(name, _ending(detail, told), place(detail), process, detail.turn.ending == PAUSED)
        raised = [at for at, one in enumerate(steps) if one.action.startswith("raises ") and one.at == step.at]
        if raised and detail.turn.ending == "fails":  # it was a task, and the rest is the loop's clean-up
            step, steps = replace(step, thread=steps[raised[-1]].thread), steps[: raised[-1]]
        is_new = step != latest.get(thread) or touches or step.preempted  # a loop of joins is one wait
        if is_new and not detail.polls:
            steps.append(step)
        latest[thread] = step
    return _shortened([step for step, _ in groupby(steps)])


def _shortened(steps: list[Step]) -> tuple[Step, ...]:
    if len(steps) <= _MOST_STEPS:
        return tuple(steps)
    marks = [at for at, step in enumerate(steps) if step.preempted or step.late] + [len(steps) - 1]
    kept = set(sorted(range(len(steps)), key=lambda at: min(abs(at - mark - 1) for mark in marks))[:_MOST_STEPS])
    gap = Step("", "…")
    return tuple(step if at in kept else gap for at, step in enumerate(steps) if at in kept or at - 1 in kept or not at)

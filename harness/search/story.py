"""Tell a replayed schedule in a few lines: where each thread stopped, and what the others did to it meanwhile."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import groupby

from ..agent.explorer.core.operations import CALLS, LEAVES, LOOPS, SYNC
from ..agent.explorer.core.schedule import AWAY, ENDED, LOOPED, PAUSED, WAITS, process_of
from ..agent.explorer.driver.log import Delay, Detail, Note
from ..inspection.gathering import frames
from ..model.evidence import Frame
from ..model.results import Step
from . import conflicts, loop_story
from .conflicts import Use

Entry = Detail | Note | Delay

_PLUMBING = ("threading.py", "queue.py")
_MOST_STEPS = 30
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
    if key == SYNC:
        return _OPERATIONS.get(verb, verb)
    if key in ("", "self") or key.startswith("?"):
        return "goes on"
    thing = key[1:] if key.startswith("<") else f"`{key.removesuffix('[]')}`"
    return f"{'uses' if verb in (CALLS, LEAVES, LOOPS) else verb} {thing}"


def _ending(detail: Detail, later: list[Detail], shown: Mapping[int, list[Use]]) -> str:
    if detail.turn.ending != PAUSED:
        return "sleeps" if detail.sleeps else _ENDINGS.get(detail.turn.ending, detail.turn.ending)
    verb, key, file, line = detail.next
    resumed = next((shown.get(id(one), []) for one in later if one.turn.actor == detail.turn.actor), [])
    if key != SYNC:  # it may have stopped a few instructions before the one that matters
        verb, key = next(
            ((one.verb, one.key) for one in resumed[:1] if (one.file, one.line) == (file, line)), (verb, key)
        )
    if verb.startswith("has "):
        return f"{verb} and is paused"
    return f"is paused before it {_doing(verb, key)}".removesuffix(" before it goes on")


def _involved(told: list[Detail], shown: Mapping[int, list[Use]]) -> set[str]:
    """The threads to tell of, if a failure comes from accesses. None stands for all."""
    if not shown or told[-1].turn.ending != "fails":
        return set()
    return {one.turn.actor for one in told if id(one) in shown or one.turn.ending in (PAUSED, "fails", "forks")}


def tell(records: list[object]) -> tuple[Step, ...]:
    entries = _entries(records)
    failures = (at for at, one in enumerate(entries) if isinstance(one, Detail) and one.turn.ending == "fails")
    entries = entries[: 1 + next(failures, len(entries))]
    told = [entry for entry in entries if isinstance(entry, Detail)]
    shown, processes = conflicts.that_matter(told), list(dict.fromkeys(entry.pid for entry in entries))
    involved = _involved(told, shown)
    steps: list[Step] = []
    latest: dict[str, Step] = {}
    whole_lives = []
    for detail in entries:
        if not isinstance(detail, Detail):
            steps += loop_story.steps(detail, processes.index(detail.pid))
            continue
        told = told[1:]
        if involved and detail.turn.actor not in involved:
            continue
        thread, name, process = detail.turn.actor, detail.name, processes.index(detail.pid)
        touches = [
            (_doing(one.verb, one.key), frames.frame(one.file, one.line, "")) for one in shown.get(id(detail), ())
        ]
        if detail.turn.ending == ENDED and thread not in latest:
            if touches in whole_lives:  # one of a crowd
                continue
            whole_lives.append(touches)
        if detail.timed_out and thread in latest:
            steps.append(Step(name, "times out", latest[thread].at, process))
        steps += [Step(name, action, frame, process) for action, frame in touches]
        step = Step(
            detail.task or name, _ending(detail, told, shown), place(detail), process, detail.turn.ending == PAUSED
        )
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

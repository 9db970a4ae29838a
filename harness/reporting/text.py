"""One result as plain text: the cause, then the evidence, and the next command last."""

from __future__ import annotations

import os
import textwrap
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby

from ..diagnosis import phrases
from ..kit.outcome import Outcome
from ..model.evidence import Activity, Evidence, Frame, Stack
from ..model.libraries import has_symbol, library_of, split_at_python
from ..model.results import Result
from .folding import Group, groups, telling_frames, telling_native_frames
from .plain import for_terminal, one_line, place, shortened

_WIDTH = 110
_MOST_GROUPS, _MOST_LISTED, _OUTPUT_LINES = 12, 4, 15


def headline(result: Result) -> str:
    timing = f"proven in {result.seconds:.2f} s" if result.outcome is Outcome.HUNG else f"{result.seconds:.2f} s"
    return one_line(f"{result.outcome.upper()}  {result.target}  [{result.build}]  {timing}")


def describe(result: Result, *, with_output: bool = True, width: int = _WIDTH) -> str:
    """Safe to print."""
    evidence, wrap = result.evidence, partial(_wrap, width=width)
    notes = [line for text in evidence.notes[:_MOST_LISTED] for line in wrap(f"Note: {text}")]
    if result.outcome is Outcome.PASSED:
        again = [f"Run again:  {result.command}"] if result.exploration and result.exploration.least_delay else []
        return for_terminal("\n".join([headline(result), *_search(result, wrap), *notes, *again]))
    sections = [
        [headline(result)],
        list(_cause(result, wrap)),
        _message(result, wrap),
        list(_failures(result)),
        list(_search(result, wrap)),
        list(_threads(result)),
        [*_forks(evidence, partial(wrap, indent="  ")), *_ended(evidence, partial(wrap, indent="  "))],
        wrap(_installed(result)),
        [line for text in evidence.assumptions for line in wrap(f"Assumed: {text}")],
        notes,
        list(_output(result)) if with_output else [],
        wrap(result.next_step and f"Next step: {result.next_step}"),
        [f"Run again:  {result.command}"] if result.command and result.outcome is not Outcome.SKIPPED else [],
    ]
    return for_terminal("\n\n".join("\n".join(lines) for lines in sections if lines))


def _cause(result: Result, wrap: Callable[[str], list[str]]) -> Iterator[str]:
    if cause := result.cause:
        yield from wrap(f"Cause ({cause.kind.value}): {cause.summary}")
        if cause.hint and cause.hint != result.next_step:
            yield from wrap(f"Hint: {cause.hint}")


def _message(result: Result, wrap: Callable[[str], list[str]]) -> list[str]:
    """Nothing, if one of the failures that are listed below says the same."""
    if result.outcome is not Outcome.SKIPPED and any(result.message in one.summary for one in result.failures):
        return []
    return wrap(result.message) if result.cause else result.message.splitlines()


def while_it_goes_on(result: Result, heading: str, state: str) -> str:
    """The run has no outcome yet."""
    head = one_line(f"{heading}  {result.target}  [{result.build}]  {state}; it goes on")
    return "\n" + for_terminal(head) + "\n" + describe(result, with_output=False).partition("\n")[2] + "\n"


def _wrap(text: str, width: int, indent: str = "") -> list[str]:
    width = min(width, _WIDTH)
    return textwrap.wrap(
        text, width, initial_indent=indent, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def _cut(source: str, length: int) -> str:
    return source if len(source) <= length else f"{source[: length - 1]}…"


def _frame(frame: Frame) -> str:
    if frame.origin == "native" and not frame.line and frame.file:
        library = f" ({library_of(frame)})" if has_symbol(frame) else ""
        return one_line(f"      native: {_cut(frame.function, 100)}{library}")
    line = f"      {place(frame)} in {frame.function}" + (f":  {_cut(frame.source, 100)}" if frame.source else "")
    return "\n".join([line, *(one_line(f"          {name} = {value}") for name, value in frame.locals)])


def _installed(result: Result) -> str:
    """Only for a build that was made to order, where it is short and the point of the run."""
    facts = result.installed
    if facts is None or not result.build.startswith(("pip", "git")):
        return ""
    commit, hints = "", result.build
    if facts.commit:
        commit = f" at commit {facts.commit[:10]}{facts.commit[40:]}"
        # A git build's spec names no package, but its folder is usually called after the project.
        hints += f" {os.path.basename(os.getcwd())}"
    hints = hints.lower().replace("_", "-")
    named = sorted(facts.packages, key=lambda one: one.partition("==")[0] not in hints)
    return f"Build: Python {facts.python}, {phrases.listed(named, 6)}{commit}"


def _failures(result: Result) -> Iterator[str]:
    failures = [failure for failure in result.failures if failure.outcome != Outcome.SKIPPED]
    for failure in failures[:_MOST_LISTED]:
        thread = f"{failure.thread} of " if failure.thread else ""
        yield from f"In {thread}process {failure.pid}: {failure.summary[:5000]}".splitlines()
        yield from map(_frame, telling_frames(failure.frames, 6))
    if len(failures) > _MOST_LISTED:
        yield f"(and {len(failures) - _MOST_LISTED} more failures)"


def _search(result: Result, wrap: Callable[[str], list[str]]) -> Iterator[str]:
    if result.exploration is None:
        return
    if result.exploration.summary != result.message:
        yield from wrap(result.exploration.summary)
    steps = result.exploration.story
    whole = [one_line(f"{step.thread} in child {step.process}" if step.process else step.thread) for step in steps]
    names = list(map(shortened(whole, 40).__getitem__, whole))
    actions = [one_line(step.action) for step in steps]
    places = [one_line(f"{place(step.at)} in {_cut(step.at.function, 40)}") if step.at else "" for step in steps]
    widths = [max(map(len, column), default=0) for column in (names, actions, places)]
    for step, name, action, where in zip(steps, names, actions, places, strict=True):
        source = one_line(_cut(step.at.source, 80)) if step.at else ""
        mark = ">" if step.preempted or step.late else " "
        yield f"{mark} {name:{widths[0]}}  {action:{widths[1]}}  {where:{widths[2]}}  {source}".rstrip()
    for disclosure in result.exploration.disclosures:
        yield from wrap(f"Note: {disclosure}")


def _threads(result: Result) -> Iterator[str]:
    found = groups(result)
    for group in found[:_MOST_GROUPS]:
        yield from _group(group, stuck=result.outcome is not Outcome.CRASHED)
    if rest := sum(group.size for group in found[_MOST_GROUPS:]):
        yield f"  ({rest} more threads or tasks; --json FILE has every stack)"


def _doing(group: Group) -> str:
    first = group.nodes[0]
    if first.thread.wait:
        return f"waits for {group.waits_on}"
    if first.thread.activity is Activity.SPINNING:
        return "is running"
    return "is suspended" if first.task else ""


def _others(group: Group) -> str:
    processes = len({node.process.pid for node in group.nodes})
    where = f", in {processes} processes" if processes > 1 else ""
    return f"(and {group.size - 1} more like it{where})" if group.size > 1 else ""


def _group(group: Group, *, stuck: bool) -> Iterator[str]:
    first = group.nodes[0]
    thread = first.thread
    program = f"({first.process.command[:60]})" if thread.main and not thread.frames else ""
    parts = [f"{first.process.pid} {group.names[0]}", _doing(group) if stuck else "", _others(group), program]
    yield one_line(f"  {'  '.join(filter(None, parts))}")
    if group.holds:
        yield one_line(f"    holds {phrases.listed(group.holds, 8)}")
    inner, outer = split_at_python(thread.native_frames)
    is_telling = group.involved or not stuck
    has_crashed = not stuck and bool(inner)  # after a crash, no other thread has native frames
    yield from native_lines(inner, 10 if is_telling else 4, or_folded=has_crashed or not thread.frames)
    yield from map(_frame, telling_frames(thread.frames, 5 if is_telling else 2))
    yield from native_lines(outer, 4 if is_telling else 2)


def native_lines(stack: Stack, most: int, *, or_folded: bool = False) -> list[str]:
    """With `or_folded`, a stack that has no frame of a library's own shows its innermost ones."""
    return list(map(_frame, telling_native_frames(stack, most) or (stack[:3] if or_folded else ())))


def _forks(evidence: Evidence, wrap: Callable[[str], list[str]]) -> Iterator[str]:
    """Those that lost a thread."""
    forks: dict[str, list[str]] = {}
    for process in evidence.processes:
        if (fork := process.fork) and (fork.lost or fork.lost_native):
            lost = [party.name for party in fork.lost]
            lost += [f"{len(fork.lost_native)} native threads"] if fork.lost_native else []
            text = f"forked by {fork.thread} at {place(phrases.own_frame(fork.frames))}; lost: {phrases.listed(lost)}"
            for held in fork.held[:_MOST_LISTED]:
                lock = f"`{held.name}`" if held.name else "a lock"
                text += f"; {held.holder.name} held {lock}, taken at {place(held.taken_at)}"
            forks.setdefault(text, []).append(str(process.pid))
    for text, pids in list(forks.items())[:_MOST_LISTED]:
        yield from wrap(f"Process {phrases.listed(pids)} {text}")


def _ended(evidence: Evidence, wrap: Callable[[str], list[str]]) -> Iterator[str]:
    ended = [party for process in evidence.processes for party in process.ended_threads]
    ended = sorted([*ended, *(one.party for one in evidence.ended)], key=lambda party: not party.ending)
    for party in ended[:_MOST_LISTED]:
        yield from wrap(", ".join(filter(None, [party.name, phrases.started(party), phrases.ending(party)])))
    if len(ended) > _MOST_LISTED:
        yield f"  ({len(ended) - _MOST_LISTED} more have ended)"


def _output(result: Result) -> Iterator[str]:
    for name, output in (("Standard output", result.stdout), ("Standard error", result.stderr)):
        if lines := output.text().rstrip().splitlines():
            runs = [(line, len(list(same))) for line, same in groupby(lines)]
            lines = [_cut(line, 200) + (f"  ({count:,} times)" if count > 1 else "") for line, count in runs]
            cut = len(lines) > _OUTPUT_LINES or output.omitted
            yield f"{name}{' (its end; --json FILE has the head too)' if cut else ''}:"
            yield from (f"  | {line}".rstrip() for line in lines[-_OUTPUT_LINES:])

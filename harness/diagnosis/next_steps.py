"""What to try after a run whose hang has no proof, or no known cause."""

from __future__ import annotations

import shlex
from dataclasses import replace

from ..kit.outcome import Outcome
from ..model.evidence import Activity, Evidence, WaitKind
from ..model.libraries import is_interpreter
from ..model.results import CauseKind, Result
from . import phrases
from .wait_graph import Node, WaitGraph, waits_of

COMMAND, PYTEST, ATTACHED = "command", "pytest", "attached"  # how the program is being watched
_OPTIONS = {COMMAND: ("--background", "--locals"), PYTEST: ("--harness-background", "-l"), ATTACHED: ("", "--locals")}


def add(
    result: Result,
    mode: str = COMMAND,
    whole: Evidence | None = None,
    *,
    has_variables: bool = False,
    with_native: str | None = None,
) -> Result:
    """An unknown cause with no hint gets the step as that too.

    `whole` has the threads that the result leaves out. `has_variables` says that the user has asked for those already.
    `with_native` is the command that would follow native threads too, and is empty if this one does.
    """
    if with_native is None:
        with_native = _with_native(result.command)
    cause = result.cause
    is_unknown = cause is not None and cause.kind is CauseKind.UNKNOWN
    if not is_unknown and result.outcome is not Outcome.TIMED_OUT:
        return result
    step = _choose(result, mode, whole or result.evidence, "" if has_variables else _OPTIONS[mode][1])
    if is_unknown and with_native and _is_in_unrecorded_native_code(WaitGraph(result.evidence)):
        step = f"{step} " if result.outcome is Outcome.TIMED_OUT else ""
        step += f"The wait is in native code. To see who started its threads, and who holds what: {with_native}"
    if cause and is_unknown and not cause.hint:
        cause = replace(cause, hint=step)
    return replace(result, next_step=step, cause=cause)


def _with_native(command: str) -> str:
    """Of a watched pytest."""
    program, _, rest = command.partition(" ")
    return f"pytest --harness-native {rest}" if program == "pytest" and "--harness-native" not in rest.split() else ""


def _is_in_unrecorded_native_code(graph: WaitGraph) -> bool:
    waits = waits_of(node for node in graph.chain() if not node.process.recorded)
    return any(wait.kind in (WaitKind.NATIVE, WaitKind.MUTEX) and not is_interpreter(wait.detail) for _, wait in waits)


def _choose(result: Result, mode: str, whole: Evidence, variables: str) -> str:
    """`variables` is the option that would show them, if it is still to be given."""
    graph, cause, background = WaitGraph(result.evidence), result.cause, _OPTIONS[mode][0]
    if not graph.nodes:
        return "Run it again, and let it reach its end or its deadline. `harness doctor` tells what can be seen here."
    if background and (names := _background_threads(WaitGraph(whole))):
        options = " ".join(f"{background}{'=' if name[0] == '-' else ' '}{shlex.quote(name)}" for name in names)
        wakes = "wakes" if len(names) == 1 else "wake"
        return f"If {phrases.listed(names)} {wakes} no other thread, get a proof with: {options}"
    if cause and cause.kind is not CauseKind.UNKNOWN:
        return f"Fix the cause above, starting{phrases.at(cause.at) or ' at its first thread'}, and run it again."
    step = _about_the_unknown(graph, variables, has_deadline=mode != ATTACHED)
    return f"{step} Under `harness run`, its locks and ended threads are known too." if mode == ATTACHED else step


def _about_the_unknown(graph: WaitGraph, variables: str, *, has_deadline: bool) -> str:
    if_slow = "If it is only slow, raise --timeout." if has_deadline else "It may only be slow."
    look = f"; {variables} shows the variables there." if variables else "."
    chain = graph.chain()
    if spinning := next((node for node in chain if node.thread.activity is Activity.SPINNING), None):
        return f"{if_slow} Otherwise see why the code{phrases.at(spinning.here)} runs on{look}"
    awake = next((node for node in chain if not node.is_blocked), None)
    if awake and not graph.evidence.proven:
        return f"{if_slow} Otherwise see what the wait{phrases.at(awake.here)} is for{look}"
    return _about_the_wait(graph, chain[-1], look)


def _about_the_wait(graph: WaitGraph, node: Node, look: str) -> str:
    wait, here = node.thread.wait, phrases.at(node.here)
    if wait and wait.kind is WaitKind.SYSTEM_CALL and not graph.evidence.proven:
        return f"Check on whoever should answer the call{here}, and give that call a timeout."
    if wait and wait.kind in (WaitKind.NATIVE, WaitKind.MUTEX) and wait.detail:
        return f"The wait{here} is in native code: `gdb -p PID -batch -ex 'thread apply all bt'` shows it all."
    return f"Find out who should end the wait{here}{look}"


def _background_threads(graph: WaitGraph) -> list[str]:
    """Only if they alone prevent the proof: all else is blocked within the tree, and nothing waits for them."""
    obstacle, chain = graph.evidence.obstacle, set(graph.chain())
    awake = [node for node in graph.nodes if not _is_blocked_within_the_tree(node)]
    if obstacle is None or not any(node.thread.tid == obstacle.tid for node in awake):
        return []
    wanted = chain.union(*map(graph.able_to_end, chain))
    if not wanted.isdisjoint(awake) or not all(map(_may_be_background, awake)):
        return []
    names = list(dict.fromkeys(node.thread.name for node in awake))
    return names if len(names) <= 6 else []


def _is_blocked_within_the_tree(node: Node) -> bool:
    return node.is_blocked and not (node.thread.wait and node.thread.wait.kind is WaitKind.SYSTEM_CALL)


def _may_be_background(node: Node) -> bool:
    """The option goes by the name that Python gave a thread. One that waits only once, as a timer does, has a job."""
    thread = node.thread
    repeats = thread.looping or thread.activity is not Activity.IDLE
    return repeats and not thread.main and bool(thread.starter and thread.name)

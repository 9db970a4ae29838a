"""Make a schedule simpler while it still ends in the same way."""

from __future__ import annotations

from . import log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable, Iterator

    from .log import Turns


def cost(turns: Turns) -> tuple[int, int]:
    return sum(ending == log.PAUSED for _, _, ending in turns), len(turns)


def _run_on(turns: Turns, chosen: list[int]) -> Turns:
    """These pauses do not happen: each thread does its next turn's work at once."""
    edited = dict(enumerate(turns))
    for index in reversed(chosen):
        thread = turns[index][0]
        later = next((at for at in range(index + 1, len(turns)) if at in edited and turns[at][0] == thread), None)
        edited[index] = (thread, 0, log.OPEN) if later is None else edited.pop(later)
    return list(edited.values())


def _put_off(turns: Turns, chosen: list[int]) -> Turns:
    """These turns do not happen: each thread does that work in its next turn. A process's first turn must stay."""
    first = {log.process_of(thread): at for at, (thread, _, _) in reversed(list(enumerate(turns)))}
    dropped = set(chosen) - set(first.values())
    return [turn for at, turn in enumerate(turns) if at not in dropped]


def _simpler(turns: Turns) -> Iterator[Turns]:
    """Large cuts first."""
    length = 0
    while length < len(turns) - 1:
        yield turns[:length]
        length = 2 * length or 1
    for thread in dict.fromkeys(thread for thread, _, _ in turns):
        own = [at for at, turn in enumerate(turns) if turn[0] == thread]
        if len(own) > 1:
            yield _run_on(turns, [at for at in own if turns[at][2] == log.PAUSED])
            yield _put_off(turns, own)
    pauses = [at for at, turn in enumerate(turns) if turn[2] == log.PAUSED]
    size = len(pauses)
    while size:
        for start in reversed(range(0, len(pauses), size)):
            yield _run_on(turns, pauses[start : start + size])
            yield _put_off(turns, pauses[start : start + size])
        size //= 2
    for at in range(1, len(turns)):
        if turns[at][2] == log.WAITS:
            yield _put_off(turns, [at])


def shrink(turns: Turns, trial: Callable[[Turns], Turns | None], has_time: Callable[[], bool]) -> Turns:
    """`trial` follows some turns. If the finding comes again, it returns the turns that really happened."""
    tried = {hash(tuple(turns))}
    improved = True
    while improved:
        improved = False
        for candidate in _simpler(turns):
            if hash(tuple(candidate)) in tried:
                continue
            if not has_time():
                return turns
            tried.add(hash(tuple(candidate)))
            happened = trial(candidate)
            if happened is not None and cost(happened) < cost(turns):
                turns, improved = happened, True
                break
    return turns

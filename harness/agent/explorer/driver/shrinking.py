"""Make a schedule simpler while it still ends in the same way."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ..core.actors import MAIN
from ..core.schedule import CHOSE, OPEN, PAUSED, PROCESS, WAITS, Turn, process_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    Trial = Callable[[list[Turn]], list[Turn] | None]
    HasTime = Callable[[list[Turn]], bool]  # to improve on these turns

_MOST_MOVED = _MOST_GUESSES = 3  # pauses
_MANY = 12


def cost(turns: list[Turn]) -> tuple[int, int, int]:
    return sum(turn.ending in (PAUSED, CHOSE) for turn in turns), len(turns), sum(turn.value for turn in turns)


def _run_on(turns: list[Turn], chosen: list[int]) -> list[Turn]:
    """These pauses do not happen: each thread does its next turn's work at once."""
    edited = dict(enumerate(turns))
    for index in reversed(chosen):
        thread = turns[index].actor
        later = next((at for at in range(index + 1, len(turns)) if at in edited and turns[at].actor == thread), None)
        edited[index] = Turn(thread, 0, OPEN) if later is None else edited.pop(later)
    return list(edited.values())


def _put_off(turns: list[Turn], chosen: list[int]) -> list[Turn]:
    """These turns do not happen: each thread does that work in its next turn. A process's first turn must stay."""
    first = {process_of(turn.actor): at for at, turn in reversed(list(enumerate(turns)))}
    dropped = set(chosen) - set(first.values())
    return [turn for at, turn in enumerate(turns) if at not in dropped]


def _parts(whole: list[int]) -> Iterator[list[int]]:
    """All of it, then its halves, and so on."""
    size = len(whole)
    while size:
        for start in reversed(range(0, len(whole), size)):
            yield whole[start : start + size]
        size //= 2


def _with_one_pause(turns: list[Turn], pauses: list[int]) -> Iterator[list[Turn]]:
    """Most races need only one, and it is rarely the main thread's. Of processes it is rarely one at their start."""
    of_processes = [at for at in reversed(pauses) if process_of(turns[at].actor) == PROCESS]
    of_threads = sorted((at for at in pauses if at not in of_processes), key=lambda at: turns[at].actor == MAIN)
    for kept in (*of_processes[:_MOST_GUESSES], *of_threads[:_MOST_GUESSES]):
        yield _run_on(turns, [at for at in pauses if at != kept])


def _beginnings(turns: list[Turn]) -> Iterator[list[Turn]]:
    length = 1
    while length < len(turns) - 1:
        yield turns[:length]
        length = 2 * length


def _with_a_thread_in_one_turn(turns: list[Turn]) -> Iterator[list[Turn]]:
    for thread in dict.fromkeys(turn.actor for turn in turns):
        own = [at for at, turn in enumerate(turns) if turn.actor == thread]
        if len(own) > 1:
            yield _run_on(turns, [at for at in own if turns[at].ending == PAUSED])
            yield _put_off(turns, own)


def _fewer_switches(turns: list[Turn]) -> Iterator[list[Turn]]:
    """Large cuts come first."""
    pauses = [at for at, turn in enumerate(turns) if turn.ending == PAUSED]
    is_short = len(turns) <= 2 * len({turn.actor for turn in turns}) + 1
    if len(pauses) == 1 and is_short:  # To save a turn is not worth a run.
        yield from (_run_on(turns, pauses), _put_off(turns, pauses))
        return
    if len(pauses) > _MANY:  # The guesses below would all be tried again after each cut.
        yield from [turns[: len(turns) // 8], turns[: len(turns) // 2]]
        yield from (_run_on(turns, part) for part in _parts(pauses) if len(part) > len(pauses) // 20)
    if len(pauses) > 1:
        yield from _with_one_pause(turns, pauses)
    yield from _beginnings(turns)
    yield from _with_a_thread_in_one_turn(turns)
    for part in _parts(pauses):
        yield _run_on(turns, part)
        yield _put_off(turns, part)
    for at in range(1, len(turns)):
        if turns[at].ending == WAITS:
            yield _put_off(turns, [at])


def _simpler(turns: list[Turn]) -> Iterator[list[Turn]]:
    chosen = [at for at, turn in enumerate(turns) if turn.ending == CHOSE]
    for part in map(set, _parts(chosen)):
        yield [turn for at, turn in enumerate(turns) if at not in part]
    for switches in _fewer_switches([turn for turn in turns if turn.ending != CHOSE]):
        yield switches + [turns[at] for at in chosen]
    for at in chosen:
        for value in range(1, turns[at].value):
            yield [*turns[:at], turns[at]._replace(value=value), *turns[at + 1 :]]


def _pause_sooner(turns: list[Turn], at: int, trial: Trial, has_time: HasTime) -> list[Turn]:
    """Then the thread's last step is the one that opens the window, which the story goes by."""
    too_soon = max((turn.steps for turn in turns[:at] if turn.actor == turns[at].actor), default=0)
    stride = 1
    while turns[at].steps > too_soon + 1 and has_time(turns):
        steps = max(turns[at].steps - stride, (turns[at].steps + too_soon + 1) // 2)
        sooner = turns[at]._replace(steps=steps)
        happened = trial([*turns[:at], sooner, *turns[at + 1 :]])
        if happened is not None and cost(happened) <= cost(turns) and happened[at : at + 1] == [sooner]:
            turns, stride = happened, stride * 4
        else:
            too_soon = steps
    return turns


def shrink(turns: list[Turn], trial: Trial, has_time: HasTime) -> list[Turn]:
    """`trial` follows some turns. If the finding comes again, it returns the turns that really happened."""
    tried = {hash(tuple(turns)), hash(())}
    improved = True
    while improved:
        improved = False
        for candidate in _simpler(turns):
            if hash(tuple(candidate)) in tried:
                continue
            if not has_time(turns):
                return turns
            tried.add(hash(tuple(candidate)))
            happened = trial(candidate)
            if happened is not None and cost(happened) < cost(turns):
                turns, improved = happened, True
                break
    return turns


def pause_sooner(turns: list[Turn], trial: Trial, has_time: HasTime) -> list[Turn]:
    moved = 0
    for at in range(len(turns)):
        if at < len(turns) and turns[at].ending == PAUSED and moved < _MOST_MOVED:
            turns, moved = _pause_sooner(turns, at, trial, has_time), moved + 1
    return turns

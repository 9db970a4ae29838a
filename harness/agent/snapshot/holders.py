"""Who holds a lock now, and where it was taken: from the `with` blocks on the stacks, and from noted acquires."""

from __future__ import annotations

import sys
from types import FunctionType

from .. import loops
from ..cpython import object_fields, rlocks, with_statements
from ..cpython.frame_memory import Copy
from ..cpython.instructions import decode
from ..frames import coroutines, naming, stacks
from ..hooks import locks, threads

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any, Iterator, Mapping

    from ..frames.census import Census


class Hold:
    def __init__(self, record: threads.Record | None, code: CodeType, instruction: int, scoped: bool) -> None:
        self.record = record
        self.scoped = scoped  # taken by `with`, so no other thread is meant to release it
        self.may_have_left = False  # the code in the block releases locks by hand
        self.suspended: FrameType | None = None  # the frame of the generator or coroutine that took it
        self.code, self._instruction = code, instruction

    @property
    def site(self) -> stacks.Site:
        decoded = decode(self.code)
        return self.code.co_filename, decoded.steps[decoded.index_at(self._instruction)].line, self.code.co_name


def _is_lock(value: object) -> bool:
    return issubclass(type(value), (locks.Lock, locks.RLock))


def _locks_behind(manager: Any, depth: int = 3) -> Iterator[Any]:
    """The locks that `with manager:` holds: itself, those of an ExitStack, or the one that its `__enter__` enters."""
    if _is_lock(manager):
        yield manager
    elif depth:
        stored, enter = naming.attributes(manager), naming.of_class(manager, "__enter__")
        inner = [getattr(callback, "__self__", None) for _, callback in stored.get("_exit_callbacks", ())]
        if type(enter) is FunctionType and "__enter__" in enter.__code__.co_names:
            inner += [stored[name] for name in enter.__code__.co_names if name in stored]
        for one in inner:
            yield from _locks_behind(one, depth - 1)


def owner_of(lock: Any) -> int | None:
    """The ident of an RLock's owner, or 0 if it is free. A Lock has none."""
    if type(lock) is locks.Lock:
        return None
    return rlocks.owner(lock)


def _named_by_innermost(frames: Mapping[int, list[FrameType]]) -> dict[int, Any]:
    """The objects that the innermost frame of some thread mentions, by id."""
    tops = [frame for stack in frames.values() for frame in stack[:1] if not stacks.is_ours(frame.f_code)]
    return {id(value): value for frame in tops for _, value in naming.expressions(frame)}


def _suspended(frames: Mapping[int, list[FrameType]], census: Census) -> list[tuple[Any, Copy]]:
    """The generators and coroutines that no thread is running, each with a copy of its frame."""
    running = {id(frame) for stack in frames.values() for frame in stack}
    resumable = [(one, coroutines.frame_of(one)) for one in census.of(coroutines.RESUMABLE)]
    return [(one, Copy(frame)) for one, frame in resumable if frame and id(frame) not in running]


class Holders:
    def __init__(self, frames: Mapping[int, list[FrameType]], census: Census) -> None:
        """`frames` are those of each live thread, by its ident."""
        named = _named_by_innermost(frames)  # not every lock is known to the collector
        self._frames = frames
        self._live = {ident: [Copy(frame) for frame in stack] for ident, stack in frames.items()}
        suspended = _suspended(frames, census)
        self._stacks = [(threads.by_ident.get(ident), copies) for ident, copies in self._live.items()]
        self._stacks += [(record, record.last_frames) for record in threads.lost]
        copies = [*(copy for _, copies in self._stacks for copy in copies), *(copy for _, copy in suspended)]
        self._alive = {**census.at({address for copy in copies for address in copy.addresses}, near=frames), **named}
        self._claims: dict[int, tuple[Any, list[Hold]]] = {}
        if not locks.notes_every_taker:
            self._claim_all(suspended)

    def _claim_all(self, suspended: list[tuple[Any, Copy]]) -> None:
        for record, copies in self._stacks:
            self._claim(record, copies)
        for one, copy in suspended:
            if any(any(_locks_behind(block.manager)) for block in with_statements.blocks(copy, self._alive)):
                self._claim(self._driver(one), [copy], coroutines.frame_of(one))

    def _claim(self, record: threads.Record | None, copies: list[Copy], suspended: FrameType | None = None) -> None:
        for index, copy in enumerate(copies):
            for block in with_statements.blocks(copy, self._alive):
                for lock in () if block.entering else _locks_behind(block.manager):
                    if not any(self._has_left(lock, inner) for inner in copies[:index]):
                        hold = Hold(record, copy.code, block.instruction, True)
                        hold.suspended = suspended
                        hold.may_have_left = any("release" in inner.code.co_names for inner in copies[: index + 1])
                        self._claims.setdefault(id(lock), (lock, []))[1].append(hold)

    def _has_left(self, lock: Any, copy: Copy) -> bool:
        """A Condition gives its lock up while it waits."""
        if "_release_save" in copy.code.co_names and copy.addresses:
            return naming.attributes(self._alive.get(copy.addresses[0])).get("_lock") is lock
        return False

    def _driver(self, suspended: object) -> threads.Record | None:
        """The thread that would resume a generator or coroutine: it has it, or its manager, on its stack."""
        found = []
        for record, copies in self._stacks:
            near = [self._alive.get(address) for copy in copies for address in copy.addresses]
            near += [block.manager for copy in copies for block in with_statements.blocks(copy, self._alive)]
            near += [part for one in near for part in _resumed_by(one)]
            if any(one is suspended for one in near):
                found.append(record)
        if not found and len(self._stacks) == 1 and not threads.ended:
            return self._stacks[0][0]
        return found[0] if len(found) == 1 else None

    def blocks_of(self, ident: int) -> Iterator[tuple[Any, Hold, bool]]:
        """The managers of a thread's `with` statements, and for each whether the thread is still entering it."""
        for copy in self._live[ident]:
            for block in with_statements.blocks(copy, self._alive):
                yield block.manager, Hold(None, copy.code, block.instruction, True), block.entering

    def wanted_by(self, ident: int) -> Any:
        """The lock that a thread is entering, if it is doing so."""
        for frame, copy in zip(self._frames[ident][:1], self._live[ident]):
            for block in with_statements.blocks(copy, self._alive):
                if block.entering and _is_lock(block.manager):
                    return block.manager
            if "__enter__" in copy.code.co_names:  # as a Condition's own does, and an ExitStack
                named = {id(value): value for _, value in naming.expressions(frame) if _is_lock(value)}
                held = [lock for lock in named.values() if _is_held(lock) and owner_of(lock) != ident]
                return held[0] if len(held) == 1 else None
        return None

    def of_lock(self, lock: Any) -> Hold | None:
        """A claim is a `with` block that is seen to hold the lock. What is noted is the last call of `acquire`."""
        owner, entry = owner_of(lock), locks.takers.get(id(lock))
        noted = [Hold(*entry[1:])] if entry and entry[0]() is lock else []
        claims = self._claims.get(id(lock), (lock, []))[1]
        if owner is not None:
            return _of_owner(owner, claims, noted)
        if not claims:
            return _of_one_thread(self._unclaimed(lock, noted))
        was_taken_over = claims[0].may_have_left and any(one.record is not claims[0].record for one in noted)
        return _of_one_thread(claims) if lock.locked() and not was_taken_over else None

    def _unclaimed(self, lock: Any, noted: list[Hold]) -> list[Hold]:
        is_lost = any(hold.record and hold.record.lost_in for hold in noted)
        at_the_edge = [] if is_lost else self._lost_at_the_edge(lock)
        return at_the_edge or (noted if lock.locked() else [])

    def _lost_at_the_edge(self, lock: Any) -> list[Hold]:
        """A thread that the fork caught on its way into the block or out of it. The lock may not even look taken."""
        for record in threads.lost:
            for copy in record.last_frames[:2]:
                managers = [block.manager for block in with_statements.blocks(copy, self._alive) if block.entering]
                if copy.code.co_name == "__exit__" and copy.addresses:
                    managers.append(self._alive.get(copy.addresses[0]))
                managers += with_statements.being_left(copy, self._alive)
                if any(one is lock for manager in managers for one in _locks_behind(manager)):
                    return [Hold(record, copy.code, copy.instruction, True)]
        return []

    def held(self) -> list[tuple[Any, threads.Record, Hold]]:
        """Every lock whose holder is known, be that alive, ended or lost."""
        known = {key: entry[0]() for key, entry in list(locks.takers.items()) if entry}
        known.update({key: lock for key, (lock, _) in self._claims.items()})
        holds = [(lock, self.of_lock(lock)) for lock in known.values() if lock is not None and _is_held(lock)]
        return [(lock, hold.record, hold) for lock, hold in holds if hold and hold.record and not _is_private(hold)]


def _of_owner(owner: int, claims: list[Hold], noted: list[Hold]) -> Hold | None:
    """An RLock knows its owner, which also settles whose a suspended generator's claim is."""
    for hold in [*reversed(claims), *noted]:
        if hold.record and hold.record.ident == owner:
            return hold
    for hold in claims:
        hold.record = hold.record or threads.by_ident.get(owner)
        if hold.record and hold.record.ident == owner:
            return hold
    return None


def _of_one_thread(holds: list[Hold]) -> Hold | None:
    """The first of the holds, if they all name the same thread."""
    return holds[0] if len({hold.record for hold in holds}) == 1 and holds[0].record else None


def _is_held(lock: Any) -> bool:
    return bool(lock.locked() if type(lock) is locks.Lock else owner_of(lock))


def _is_private(hold: Hold) -> bool:
    """A thread holds a lock of threading's own while it lives, and another while it waits on a Condition."""
    own = ("wait", "_set_tstate_lock", "_reset_internal_locks")
    return hold.code.co_name in own and hold.code.co_filename.endswith("threading.py")


def _resumed_by(value: Any) -> Iterator[object]:
    """The generator behind a `contextmanager`, and the coroutines of an event loop's tasks."""
    stored = naming.attributes(value)
    if type(stored.get("gen")) in coroutines.RESUMABLE:
        yield stored["gen"]
    adapter = loops.nearest_adapter(value)
    for _, outermost, _ in adapter.tasks() if adapter else ():
        yield from (coroutine for coroutine, _ in coroutines.chain(outermost))


def _may_be_a_lock(kind: type) -> bool:
    return any("acquire" in vars(base) or "__enter__" in vars(base) for base in kind.__mro__)


def of_extension_lock(address: int, frames: list[FrameType]) -> tuple[str, threads.Record] | None:
    """The name and holder of a C extension's lock, such as Cython's FastRLock or the one in a buffered file.

    Such an object stores a pointer to what its waiters sleep on, and its owner's ident. Both must be found in it.
    """
    records = {record.ident: record for record in [*threads.ended, *threads.lost, *threads.by_ident.values()]}
    for name, value in _possible_locks(frames):
        words = object_fields.words(value)
        owners = [records[word] for word in words if word in records]
        if address in words and len(owners) == 1:
            return name, owners[0]
    return None


def _possible_locks(frames: list[FrameType]) -> list[tuple[str, Any]]:
    """With their names: what the waiting code mentions, the standard streams, and the locks of all modules."""
    found = [pair for frame in frames[:2] for pair in naming.expressions(frame)]
    found += [(f"sys.{name}", getattr(getattr(sys, name), "buffer", None)) for name in ("stdout", "stderr")]
    for module, space in [(name, naming.attributes(module)) for name, module in list(sys.modules.items())]:
        found += [(f"{module}.{name}", value) for name, value in space.items() if _may_be_a_lock(type(value))]
    return found

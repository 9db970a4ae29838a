"""Who holds a lock now, and where it was taken."""

from __future__ import annotations

import dis
import re
import sys

from . import locks, naming, native, stacks, threads

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any


def _site(code: CodeType, instruction: int) -> tuple[str, int, str]:
    lines = [line for offset, line in dis.findlinestarts(code) if offset <= instruction and line]
    return code.co_filename, lines[-1] if lines else code.co_firstlineno, code.co_name


def _site_in_a_queue(lock: Any, record: threads.Record, code: CodeType) -> tuple[str, int, str]:
    """`code` is only the first method of the Queue that the thread used. Its stack shows the one that it is in now."""
    if record.lost_in or record.ended_at:
        stack = record.last_stack
    else:
        frames = [
            f for f in stacks.walk(sys._current_frames().get(record.ident)) if f.f_code.co_filename == code.co_filename
        ]
        stack = stacks.sites([f for f in frames if naming.attributes(f.f_locals.get("self")).get("mutex") is lock])
    # The outermost: `put` takes the lock, and then calls `_put`.
    return next((site for site in reversed(stack) if site[0] == code.co_filename), _site(code, locks.IN_A_QUEUE))


def of_lock(lock: Any) -> tuple[threads.Record, tuple[str, int, str], bool] | None:
    """The holder, the site, and whether `with` took it."""
    entry = locks.takers.get(id(lock))
    if entry is None or entry[0]() is not lock:
        return None
    _, record, code, instruction, scoped = entry
    if type(lock) is locks.Lock:
        held = lock.locked()
    else:
        owner = re.search(r"owner=(\d+) count=[1-9]", locks.RLock.__repr__(lock))
        held = owner is not None and int(owner.group(1)) == record.ident
    if not held:
        return None
    site = _site_in_a_queue(lock, record, code) if instruction == locks.IN_A_QUEUE else _site(code, instruction)
    return record, site, scoped


def held_by_lost_threads() -> list[tuple[Any, threads.Record, tuple[str, int, str]]]:
    """The locks that no thread of this process can release."""
    found = []
    for reference, record, code, _, _ in list(locks.takers.values()):
        lock = reference()
        # A thread that waits on a Condition holds a private lock of threading's.
        private = code.co_name == "wait" and code.co_filename.endswith("threading.py")
        held = of_lock(lock) if lock is not None and record.lost_in and not private else None
        if held:
            found.append((lock, record, held[1]))
    return found


def of_extension_lock(address: int, frames: list[FrameType]) -> tuple[str, threads.Record] | None:
    """The name and holder of a C extension's lock, such as Cython's FastRLock or the one in a buffered file.

    Such an object stores a pointer to what its waiters sleep on, and its owner's ident. Both must be found in it.
    """
    if not native.ctypes:
        return None
    candidates = [pair for frame in frames[:2] for pair in naming.expressions(frame)]
    candidates += [(f"sys.{name}", getattr(getattr(sys, name), "buffer", None)) for name in ("stdout", "stderr")]
    for module, space in [(name, naming.attributes(module)) for name, module in list(sys.modules.items())]:
        candidates += [(f"{module}.{name}", v) for name, v in space.items() if "lock" in type(v).__name__.lower()]
    records = {record.ident: record for record in [*threads.ended, *threads.lost, *threads.by_ident.values()]}
    for name, value in candidates:
        if not type(value).__itemsize__ and 32 <= type(value).__basicsize__ <= 512:
            words = memoryview(native.ctypes.string_at(id(value), type(value).__basicsize__ // 8 * 8)).cast("Q")
            words = words[object.__basicsize__ // 8 :]  # without the GIL, the header names the object's creator
            owners = [records[word] for word in words if word in records]
            if address in words and len(owners) == 1:
                return name, owners[0]
    return None

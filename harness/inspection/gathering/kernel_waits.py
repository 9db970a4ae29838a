"""What the kernel and the C library know about each thread's wait: pipes, children, mutexes and the GIL."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

from ...model.evidence import Party, Wait, WaitKind
from ..linux import calls, gil, procfs
from ..linux.descriptors import Descriptors, File, held_locks, watched_process
from ..linux.memory import Memory
from ..proof import waits

_CONTENDED = 2  # what a thread that waits for a glibc mutex expects its futex to hold


@dataclass(frozen=True)
class KernelWait:
    wait: Wait
    mutex_owner: int = 0  # a thread id, unchecked
    gil_holder: tuple[int, ...] = ()  # the words of its thread state, one of which is its ident
    libraries: tuple[str, ...] = ()


def read(sample: procfs.Sample, descriptors: Descriptors) -> dict[int, KernelWait]:
    found = {}
    for threads in sample.processes.values():
        memory = Memory(threads[0])
        for thread in threads:
            with suppress(OSError):
                if thread.call is not None:
                    found[thread.tid] = _of_thread(thread, thread.call, memory, descriptors, sample)
    return found


def _of_thread(
    thread: procfs.ThreadState, call: procfs.Call, memory: Memory, descriptors: Descriptors, sample: procfs.Sample
) -> KernelWait:
    timed, files = calls.is_timed(call), descriptors.files[thread.pid]
    file = files.get(calls.as_int(call.args[0]))
    if calls.is_futex_wait(call):
        return _futex(thread, call, memory)
    if call.name in ("wait4", "waitid"):
        wanted = calls.awaited_child(call)
        children = [wanted] if wanted > 0 else sample.children_of(thread.pid)
        return KernelWait(Wait(WaitKind.PROCESS, processes=tuple(children)))
    if calls.is_file_lock(call) and file:
        return KernelWait(_file_lock(file, descriptors))
    if call.name in (*calls.READS, *calls.WRITES) and file:
        kind = WaitKind.PIPE_READ if call.name in calls.READS else WaitKind.PIPE_WRITE
        return KernelWait(_transfer(kind, [file], descriptors, timed))
    if call.name in calls.POLLS and (numbers := calls.polled_numbers(call, memory)):
        polled = [files[number] for number in numbers if number in files]
        polled = [inner for file in polled for inner in descriptors.watched_by(file) or [file] if inner]
        if watched := tuple(pid for file in polled if (pid := watched_process(file)) > 0):
            return KernelWait(Wait(WaitKind.PROCESS, timed=timed, processes=watched))
        writing = bool(polled) and all(file.kind == "pipe" and file.writes for file in polled)
        return KernelWait(_transfer(WaitKind.PIPE_WRITE if writing else WaitKind.PIPE_READ, polled, descriptors, timed))
    if call.name in calls.SLEEPS or (timed and call.name in calls.POLLS):
        return KernelWait(Wait(WaitKind.SLEEP, timed=True))
    return KernelWait(Wait(WaitKind.SYSTEM_CALL, detail=call.name, timed=timed))


def _futex(thread: procfs.ThreadState, call: procfs.Call, memory: Memory) -> KernelWait:
    if found := gil.find(thread, memory):
        return KernelWait(Wait(WaitKind.GIL), gil_holder=memory.unpack("24Q", found.state(memory).holder))
    owner = 0
    if call.args[2] & 0xFFFFFFFF == _CONTENDED:
        state, _, owner, users = memory.unpack("iIiI", call.args[0])  # a pthread_mutex_t
        owner = owner if state == _CONTENDED and users >= 1 else 0
    libraries = tuple(memory.libraries_on_stack(call))
    return KernelWait(Wait(WaitKind.NATIVE, timed=calls.is_timed(call)), owner, libraries=libraries)


def _transfer(kind: WaitKind, files: list[File], descriptors: Descriptors, timed: bool) -> Wait:
    outside = [file for file in files if waits.of_file(file, descriptors).outside]
    if outside or not files:
        leads = " that leads outside the tree" if outside and outside[0].kind != "other" else ""
        what = outside[0].describe() + leads if outside else "no descriptor"
        return Wait(WaitKind.SYSTEM_CALL, detail=f"I/O on {what}", timed=timed)
    others = dict.fromkeys(end.pid for file in files for end in descriptors.other_ends(file))
    what = f"{files[0].describe()} (descriptor {files[0].number})" if len(files) == 1 else f"{len(files)} pipes"
    return Wait(kind, detail=what, timed=timed, processes=tuple(others))


def _file_lock(file: File, descriptors: Descriptors) -> Wait:
    holders = descriptors.lock_holders(file)
    # A forked child shares its parent's lock. The one that took it counts, if it is still there.
    takers = [holder for holder in holders if any(int(lock[1]) == holder.pid for lock in held_locks(holder))]
    pids = {holder.pid for holder in takers or holders}
    return Wait(WaitKind.FILE_LOCK, name=file.link, holder=Party(pids.pop(), 0, "") if len(pids) == 1 else None)

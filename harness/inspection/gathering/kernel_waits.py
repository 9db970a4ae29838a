"""What the kernel and the C library know about each thread's wait: pipes, children, mutexes and the GIL."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from ...model.evidence import Party, Wait, WaitKind
from ..journal import Journal
from ..linux import calls, gil, procfs
from ..linux.descriptors import Descriptors, File, watched_process
from ..linux.memory import Memory
from .file_locks import takers


@dataclass(frozen=True)
class KernelWait:
    wait: Wait
    mutex_owner: int = 0  # a thread id, unchecked
    is_shared: bool = False  # its futex is in memory that other processes can have too
    gil_holder: tuple[int, ...] = ()  # the words of its thread state, one of which is its ident
    libraries: tuple[str, ...] = ()
    files: Sequence[File] = ()  # the pipes and sockets that it waits on
    ends: Sequence[File] = ()  # where the tree holds their other ends


def read(sample: procfs.Sample, descriptors: Descriptors) -> dict[int, KernelWait]:
    found = {}
    for threads in sample.processes.values():
        memory = Memory(threads[0])
        for thread in threads:
            with suppress(OSError):
                if thread.call is not None:
                    found[thread.tid] = _of_thread(thread, thread.call, memory, descriptors, sample)
    return found


def of_tasks(journal: Journal, descriptors: Descriptors) -> dict[int, KernelWait]:
    """A task that reads or writes waits as a thread would in that system call."""
    found = {}
    for pid in descriptors.sample.processes:
        snapshot = journal.of(pid).snapshot
        for task in [task for one in (snapshot.threads if snapshot else ()) if one.wait for task in one.wait.tasks]:
            if file := descriptors.files[pid].get(task.descriptor):
                found[task.id] = _transfer(WaitKind(task.wait.kind), [file], descriptors, task.wait.timed)
    return found


def _of_thread(
    thread: procfs.ThreadState, call: procfs.Call, memory: Memory, descriptors: Descriptors, sample: procfs.Sample
) -> KernelWait:
    timed, files = calls.is_timed(call), descriptors.files[thread.pid]
    if calls.is_futex_wait(call):
        return _futex(thread, call, memory)
    if call.name in ("wait4", "waitid"):
        wanted = calls.awaited_child(call)
        children = [wanted] if wanted > 0 else sample.children_of(thread.pid)
        return KernelWait(Wait(WaitKind.PROCESS, processes=tuple(children)))
    if (file := files.get(calls.as_int(call.args[0]))) and (found := _on_one_file(call, file, descriptors)):
        return found
    if call.name in calls.POLLS and (numbers := calls.polled_numbers(call, memory)):
        return _poll(call, [files[number] for number in numbers if number in files], memory, descriptors)
    if call.name in calls.SLEEPS or (timed and call.name in calls.POLLS):
        return KernelWait(Wait(WaitKind.SLEEP, timed=True))
    return KernelWait(Wait(WaitKind.SYSTEM_CALL, detail=call.name, timed=timed))


def _on_one_file(call: procfs.Call, file: File, descriptors: Descriptors) -> KernelWait | None:
    """None unless the call is one whose first argument is a descriptor."""
    if calls.is_file_lock(call):
        return KernelWait(_file_lock(file, descriptors))
    if call.name in (*calls.READS, *calls.WRITES):
        kind = WaitKind.PIPE_READ if call.name in calls.READS else WaitKind.PIPE_WRITE
        return _transfer(kind, [file], descriptors, calls.is_timed(call))
    return KernelWait(Wait(WaitKind.CONNECTION), files=[file]) if call.name in calls.ACCEPTS else None


def _poll(call: procfs.Call, given: list[File], memory: Memory, descriptors: Descriptors) -> KernelWait:
    timed = calls.is_timed(call)
    polled = [inner for file in given for inner in descriptors.watched_by(file) or [file] if inner]
    if any(file.is_private_listener for file in polled) or (len(polled) == 1 and descriptors.listens(polled[0])):
        return KernelWait(Wait(WaitKind.CONNECTION, timed=timed), files=polled)
    if watched := tuple(pid for pid in map(watched_process, polled) if pid > 0):
        return KernelWait(Wait(WaitKind.PROCESS, timed=timed, processes=watched))
    writing = _are_write_ends(polled) or calls.polls_only_to_write(call, memory)
    found = _transfer(WaitKind.PIPE_WRITE if writing else WaitKind.PIPE_READ, polled, descriptors, timed)
    return replace(found, wait=replace(found.wait, multiplexed=call.name.startswith("epoll")))


def _are_write_ends(files: list[File]) -> bool:
    return bool(files) and all(file.kind == "pipe" and file.writes for file in files)


def _futex(thread: procfs.ThreadState, call: procfs.Call, memory: Memory) -> KernelWait:
    if found := gil.find(thread, memory):
        return KernelWait(Wait(WaitKind.GIL), gil_holder=memory.unpack("24Q", found.state(memory).holder))
    libraries = tuple(memory.libraries_on_stack(call))
    wait = Wait(WaitKind.NATIVE, timed=calls.is_timed(call), subject=call.args[0])
    return KernelWait(wait, memory.mutex_owner(call), memory.shared_at(call.args[0]) is not None, libraries=libraries)


def _transfer(kind: WaitKind, files: list[File], descriptors: Descriptors, timed: bool) -> KernelWait:
    inner = [file for file in files if not file.is_epoll] or files
    others = {file: descriptors.other_ends(file) for file in inner}
    if detail := _why_not_within_the_tree(others, descriptors):
        return KernelWait(Wait(WaitKind.SYSTEM_CALL, detail=detail, timed=timed), files=files)
    ends = [end for file in inner if file.kind != "eventfd" for end in others[file]]  # an eventfd has no sides
    wait = Wait(
        kind,
        detail=_described(inner),
        timed=timed,
        processes=tuple(dict.fromkeys(end.pid for end in ends)),
        channels=tuple(file.inode for file in inner),
        is_socket=all(file.kind == "socket" for file in inner),
        unaccepted=all(map(descriptors.is_unaccepted, inner)),
        subject=inner[0].inode if len(inner) == 1 else 0,
    )
    return KernelWait(wait, files=inner, ends=ends)


def _why_not_within_the_tree(other_ends: Mapping[File, Sequence[File]], descriptors: Descriptors) -> str:
    """What the wait is for, if it is not only on files whose other ends the tree holds."""
    for file, ends in other_ends.items():
        if file.inode in descriptors.inherited or not (ends or descriptors.listens(file)):
            leads = "" if file.kind == "other" else " that leads outside the tree"
            return f"I/O on {file.describe()}{leads}"
    return "" if other_ends else "I/O on no descriptor"


def _described(files: list[File]) -> str:
    if len(files) == 1:
        return f"{files[0].describe()} (descriptor {files[0].number})"
    are_alike = len({file.kind for file in files}) == 1
    return f"{len(files)} {files[0].kind if are_alike else 'descriptor'}s"


def _file_lock(file: File, descriptors: Descriptors) -> Wait:
    pids = {holder.pid for holder in takers(descriptors.lock_holders(file))}
    holder = Party(pids.pop(), 0, "") if len(pids) == 1 else None
    return Wait(WaitKind.FILE_LOCK, name=file.link, holder=holder, subject=file.inode)

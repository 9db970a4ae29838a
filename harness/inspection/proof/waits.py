"""The rules for waits: who could end each system call, and who could make each kind of file ready."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Mapping

from ...agent import wire
from ..linux import calls, file_settings, procfs, sockets
from ..linux.descriptors import Descriptors, File, watched_process
from ..linux.memory import Memory
from .wakers import Wakers, any_of, in_processes, through

_FUTEX_PRIVATE = 128
_ON_FILES = (*calls.READS, *calls.WRITES, *calls.POLLS, *calls.ACCEPTS)
# Where the kernel must be asleep. Otherwise the call began on another file, whose number has been reused since.
_CHANNELS = {
    "pipe": (b"pipe_",),
    "socket": (b"unix_", b"skb_wait_for_more_packets", b"sock_alloc_send"),
    "tcp": (b"wait_woken", b"sk_wait_data", b"sk_stream_wait_memory"),
    "eventfd": (b"eventfd_", b"do_wait_intr"),
}


def _assuming(sentence: str) -> Wakers:
    return Wakers(assumptions=frozenset([sentence]))


_OWN_SEMAPHORE = _assuming("No outsider opens the semaphores that multiprocessing named at random for this tree.")
_OWN_LISTENER = _assuming("No outsider connects to the fork server or Manager that this tree made for itself.")
_OWN_EVENTFD = _assuming("Only the tree writes to its eventfds: no driver does, nor a process that /proc hides.")
_OWN_TCP = _assuming("Nothing outside the tree, such as a firewall, breaks the tree's TCP connections to itself.")


def why_not_asleep(thread: procfs.ThreadState) -> str:
    """The cheap half of the rules, which needs only the thread's state and call."""
    call = thread.call
    if thread.traced:
        return "is under a debugger"
    if thread.state != "S" or call is None:
        return {"D": "is waiting for the kernel or a disk", "T": "is stopped"}.get(thread.state, "is running")
    if calls.is_timed(call):
        return "is sleeping for a set time" if call.name in calls.SLEEPS else "is in a wait with a timeout"
    if calls.is_futex_wait(call) or calls.is_file_lock(call) or call.name in (*_ON_FILES, "wait4", "waitid"):
        return ""
    return f"is in {call.name}, which something outside the tree can end"


def of_thread(thread: procfs.ThreadState, memories: Mapping[int, Memory], descriptors: Descriptors) -> Wakers:
    """The costly half: what the call waits on."""
    call = thread.call
    if reason := why_not_asleep(thread):
        return Wakers(outside=reason)
    assert call is not None
    files = descriptors.files[thread.pid]
    if call.name == "futex":
        return _of_futex(thread.pid, call, memories)
    if call.name in calls.POLLS:
        numbers = calls.polled_numbers(call, memories[thread.pid])
        polled = [of_file(files.get(number), descriptors) for number in numbers]
        return any_of(polled) if polled else Wakers(outside="waits only for a signal")
    if call.name in ("wait4", "waitid"):
        wanted = calls.awaited_child(call)
        return in_processes([wanted] if wanted > 0 else descriptors.sample.children_of(thread.pid))
    if call.is_inferred:
        return _of_any_pipe(files.values(), call, descriptors)
    file = files.get(calls.as_int(call.args[0]))
    if calls.is_file_lock(call):
        return _of_file_lock(file, descriptors)
    return _of_transfer(thread, file, descriptors)


def _of_futex(pid: int, call: procfs.Call, memories: Mapping[int, Memory]) -> Wakers:
    memory = memories[pid]
    shared = None if call.args[1] & _FUTEX_PRIVATE else memory.shared_at(call.args[0])
    if shared is None:
        return in_processes([pid])
    sharers = in_processes(sharer for sharer, other in memories.items() if other.starts_of(shared))
    if not (name := memory.outside_name(shared)):
        return sharers
    if name.startswith("/dev/shm/sem.") and memory.unpack("I", shared.start + wire.SEMAPHORE_MAKER)[0] in memories:
        return any_of([sharers, _OWN_SEMAPHORE])
    return Wakers(outside=f"waits on {name}, which any process can open by name")


def _of_any_pipe(files: Iterable[File], call: procfs.Call, descriptors: Descriptors) -> Wakers:
    """For a call whose descriptor is not known."""
    unable = os.O_WRONLY if call.name in calls.READS else os.O_RDONLY
    pipes = [file for file in files if stat.S_ISFIFO(file.mode) and file.flags & os.O_ACCMODE != unable]
    return any_of(of_file(pipe, descriptors) for pipe in pipes) if pipes else of_file(None, descriptors)


def _of_file_lock(file: File | None, descriptors: Descriptors) -> Wakers:
    if file and descriptors.is_locked_only_within(file):
        return in_processes(holder.pid for holder in descriptors.lock_holders(file))
    return Wakers(outside="waits for a file lock held outside the tree")


def _of_transfer(thread: procfs.ThreadState, file: File | None, descriptors: Descriptors) -> Wakers:
    """The call goes on with the file that it began on, even if the descriptor has been replaced."""
    if file and file.number == 0 and thread.pid == next(iter(descriptors.sample.processes)):
        return Wakers(outside="reads standard input")
    wakers = of_file(file, descriptors)
    if file and not wakers.outside:
        channel = procfs.read(f"{thread.folder}/wchan")
        if not any(part in channel for part in _CHANNELS.get("tcp" if descriptors.tcp_ends(file) else file.kind, ())):
            return Wakers(outside=f"waits on descriptor {file.number}, which may have been replaced since")
    return wakers


def of_file(file: File | None, descriptors: Descriptors) -> Wakers:
    if file is None:
        return Wakers(outside="waits on a descriptor that has been closed")
    if file.is_epoll:
        watched = descriptors.watched_by(file)
        return any_of(through([one]) if one and one.is_epoll else of_file(one, descriptors) for one in [file, *watched])
    if file.is_pidfd:
        if (pid := watched_process(file)) in descriptors.sample.processes:
            return in_processes([pid])
        return Wakers(outside="waits on a process outside the tree")
    if file.kind == "other":
        return Wakers(outside=f"waits on {file.describe()}")
    if file.is_private_listener and file.inode not in descriptors.inherited:
        return any_of([in_processes(descriptors.sample.processes), _OWN_LISTENER])
    return _of_channel(file, descriptors)


def _of_channel(file: File, descriptors: Descriptors) -> Wakers:
    ends = descriptors.other_ends(file)
    if not ends or any(one.inode in descriptors.inherited for one in [file, *ends]):
        return Wakers(outside=f"waits on {file.describe()} that leads outside the tree")
    # Whoever shares this end can shut a socket down, or take data out of a pipe.
    holders = through([*ends, *descriptors.copies(file)])
    if tcp := descriptors.tcp_ends(file):
        return any_of([holders, _OWN_TCP, _of_sending(file, *tcp), _of_sending(ends[0], *reversed(tcp))])
    return any_of([holders, _OWN_EVENTFD]) if file.kind == "eventfd" else holders


def _of_sending(file: File, sender: sockets.Tcp, receiver: sockets.Tcp) -> Wakers:
    """What the kernel may do by itself in one direction. Keep-alives do nothing, since the same kernel answers them."""
    if sockets.may_deliver(sender, receiver):
        return Wakers(outside="waits on a TCP connection that has data on its way")
    if sender.unconfirmed and (answer := file_settings.gives_up(file)) is not False:
        doubt = "has TCP_USER_TIMEOUT" if answer else "may have TCP_USER_TIMEOUT, and pidfd_getfd is denied"
        return Wakers(outside=f"waits on a full TCP connection that {doubt}")
    return Wakers()

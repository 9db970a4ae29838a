"""Whether a descriptor that is not ready can get so without a step of this process. Time is real for one that can."""

from __future__ import annotations

import _socket
import stat
import struct

from ...originals import Real

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Iterator

# From the kernel's tcp_info: the bytes received, not yet sent, sent, and sent again.
_TCP_INFO = struct.Struct("128xQ8xI52xQQ")
_ANY = ("0.0.0.0", "::")


def _ask(descriptor: int, question: Callable[[Any], Any]) -> Any:
    """None if the socket has no answer. With that flag, the temporary object leaves the descriptor's mode alone."""
    try:
        socket = _socket.socket(_socket.AF_INET, _socket.SOCK_STREAM | _socket.SOCK_NONBLOCK, 0, descriptor)
    except OSError:
        return None
    try:
        return question(socket)
    except OSError:
        return None
    finally:
        socket.detach()


def _option(descriptor: int, *option: int) -> Any:
    return _ask(descriptor, lambda socket: socket.getsockopt(*option))


def _address(descriptor: int, method: Any) -> tuple[str, int] | None:
    address = _ask(descriptor, method)
    return (
        (address[0].replace("::ffff:", ""), address[1]) if type(address) is tuple and type(address[0]) is str else None
    )


def _links() -> Iterator[tuple[int, str]]:
    for name in Real.listdir("/proc/self/fd"):
        try:
            yield int(name), Real.readlink(f"/proc/self/fd/{name}")
        except OSError:  # that of the listing itself
            pass


def _is_in_flight(sender: int, receiver: int) -> bool:
    """Even on the loopback, the kernel may hold bytes back, as it does until an acknowledgement comes."""
    infos = [_option(one, _socket.IPPROTO_TCP, _socket.TCP_INFO, _TCP_INFO.size) or b"" for one in (sender, receiver)]
    (_, unsent, sent, again), (received, *_) = (_TCP_INFO.unpack(info.ljust(_TCP_INFO.size, b"\0")) for info in infos)
    return bool(unsent or sent - again > received)


def _socket_may_get_ready(descriptor: int, pids: set[int]) -> bool:
    """A listening socket does not count, or no program with a server could skip a sleep."""
    if _option(descriptor, _socket.SOL_SOCKET, _socket.SO_ACCEPTCONN):
        return False
    if _option(descriptor, _socket.SOL_SOCKET, _socket.SO_DOMAIN) == _socket.AF_UNIX:
        return _option(descriptor, _socket.SOL_SOCKET, _socket.SO_PEERCRED) not in pids
    own, peer = _address(descriptor, _socket.socket.getsockname), _address(descriptor, _socket.socket.getpeername)
    is_stream = _option(descriptor, _socket.SOL_SOCKET, _socket.SO_TYPE) == _socket.SOCK_STREAM
    if own is None or peer is None:
        return own is None or is_stream or not own[0].startswith(("127.", "::1"))
    return _peer_may_send(descriptor, own, peer, is_stream=is_stream)


def _peer_may_send(descriptor: int, own: tuple[str, int], peer: tuple[str, int], *, is_stream: bool) -> bool:
    """A peer in this process sends only in a step, but what it has sent may still be on its way."""
    is_here = False
    for other in (number for number, link in _links() if link.startswith("socket:") and number != descriptor):
        address = _address(other, _socket.socket.getsockname)
        if address == peer and is_stream and _address(other, _socket.socket.getpeername) == own:
            return _is_in_flight(other, descriptor)
        is_here |= address == peer or (address in [(host, peer[1]) for host in _ANY] and own[0] == peer[0])
    return not is_here


def may_get_ready(descriptor: int, company: set[int] | None) -> bool:
    """`company` has the pids of the processes that take turns with this one, whose steps count as its own."""
    try:
        if stat.S_ISSOCK(Real.fstat(descriptor).st_mode):
            return _socket_may_get_ready(descriptor, company or {Real.getpid()})
    except OSError:  # closed behind the loop's back, or there is no /proc
        return not Real.access("/proc/self/fd", 0)
    if company and Real.readlink(f"/proc/self/fd/{descriptor}").startswith("pipe:"):
        return False
    links = dict(_links()) if Real.access("/proc/self/fd", 0) else {descriptor: ""}
    link = links[descriptor]
    return not (link.endswith("[eventfd]") or (link.startswith("pipe:") and list(links.values()).count(link) > 1))

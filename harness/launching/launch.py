"""Start a command under a keeper, and hear from the keeper how it goes."""

from __future__ import annotations

import marshal
import os
import select
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from .capture import Capture

_KEEPER = os.path.join(os.path.dirname(__file__), "keeper.py")

Echo = Callable[[str], None]


class KeeperLost(Exception):
    """Something killed the keeper, so the tree can no longer be watched."""


class Launch:
    """A running target with all its descendants. `close` ends them."""

    def __init__(
        self,
        argv: Sequence[str],
        environment: Mapping[str, str],
        folder: str,
        *,
        stdin: int | None,
        echo: tuple[Echo, Echo] | None = None,
        bell: int | None = None,
    ) -> None:
        """A target that has a `bell` stays for long, and writes to that whenever it is idle. Its keeper is no child."""
        self._bell, self.is_idle = bell, False
        self.target = 0
        self.exit_status: int | None = None
        self.empty = False
        self.start_error: OSError | None = None
        control, self._control = os.pipe()
        self._report, report = os.pipe()
        (out, out_end), (err, err_end) = os.pipe(), os.pipe()
        self._unread = b""
        try:
            self._keeper = subprocess.Popen(
                [
                    sys.executable,
                    "-I",
                    "-S",
                    _KEEPER,
                    str(control),
                    str(report),
                    folder,
                    "" if bell is None else "apart",
                ],
                stdin=stdin,
                stdout=out_end,
                stderr=err_end,
                pass_fds=(control, report),
                start_new_session=True,
            )
        finally:
            for descriptor in (control, report, out_end, err_end):
                os.close(descriptor)
        self.keeper = self._keeper.pid
        if bell is not None:
            self._keeper.wait()
        # What the tree inherits is shared with the outside, even if it holds both ends.
        self.inherited = {os.fstat(descriptor).st_ino for descriptor in (out, err)}
        with suppress(OSError):
            self.inherited.add(os.fstat(0).st_ino)
        self.stdout, self.stderr = Capture(out, echo and echo[0]), Capture(err, echo and echo[1])
        variables = {os.fsencode(name): os.fsencode(value) for name, value in environment.items()}
        request = marshal.dumps(([os.fsencode(word) for word in argv], variables))
        with open(self._control, "wb", closefd=False) as pipe:
            pipe.write(len(request).to_bytes(4, "little") + request)

    def listen(self, seconds: float) -> None:
        """Wait this long for news, and return as soon as there is some."""
        poller = select.poll()
        poller.register(self._report, select.POLLIN)
        if self._bell is not None:
            poller.register(self._bell, select.POLLIN)
        ready = dict(poller.poll(max(seconds, 0) * 1000))
        if self._bell is not None and self._bell in ready:
            self.is_idle = bool(os.read(self._bell, 1))
        if self._report not in ready:
            return
        data = os.read(self._report, 4096)
        if not data:
            raise KeeperLost
        *lines, self._unread = (self._unread + data).split(b"\n")
        for line in lines:
            match line.decode().split():
                case ["started", pid, keeper]:
                    self.target, self.keeper = int(pid), int(keeper)
                case ["failed", number]:
                    self.start_error = OSError(int(number), os.strerror(int(number)))
                case ["exited", status]:
                    self.exit_status = int(status)
                case ["empty"]:
                    self.empty = True

    def close(self) -> None:
        # The byte tells a dismissal from our death, and arrives even if a fork of ours holds a copy of this end.
        with suppress(BrokenPipeError):
            os.write(self._control, b"!")
        os.close(self._control)
        with suppress(ProcessLookupError):
            self._keeper.send_signal(signal.SIGCONT)
        if self._keeper.wait() != 0 and self.target and self.exit_status is None:
            with suppress(ProcessLookupError, PermissionError):  # it may have become another user's
                os.killpg(self.target, signal.SIGKILL)
        while self._bell is not None and os.read(self._report, 4096):  # until the keeper has ended the tree
            pass
        os.close(self._report)

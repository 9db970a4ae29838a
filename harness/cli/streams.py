"""Standard output and error that never raise, so that a closed or full one costs neither the run nor its reports."""

from __future__ import annotations

import io
import os
import select
import sys
from typing import Any


class Outlet(io.FileIO):
    """After a write has failed, it keeps the error and drops the rest."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        if self.error is None:
            try:
                while (written := super().write(data)) is None:  # a full pipe that somebody made non-blocking
                    select.select([], [self], [])
                return written
            except OSError as error:
                self.error = error
        return len(data)


def guard() -> Outlet:
    """Replace `sys.stdout` and `sys.stderr`, and return what is beneath the first."""
    # Fill the closed ones, or the next pipe that we open would become a standard stream. Writes to them still fail.
    while (descriptor := os.open(os.devnull, os.O_RDONLY)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    out, err = Outlet(1, "w", closefd=False), Outlet(2, "w", closefd=False)
    sys.stdout, sys.stderr = _as_text(out, sys.stdout), _as_text(err, sys.stderr)
    return out


def _as_text(outlet: Outlet, old: Any) -> io.TextIOWrapper:
    by_line = old is None or old.line_buffering or old.write_through
    encoding = old.encoding if old else "utf-8"
    return io.TextIOWrapper(io.BufferedWriter(outlet), encoding, "backslashreplace", line_buffering=by_line)

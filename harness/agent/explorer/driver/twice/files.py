"""Notice what two runs of a test would share outside their memory: a file, the working folder, or a server."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
# The audit events that change a file, each with the places of the paths among its arguments.
_PATHS = {
    "open": (0,),
    "os.chmod": (0,),
    "os.link": (1,),
    "os.mkdir": (0,),
    "os.remove": (0,),
    "os.rename": (0, 1),
    "os.rmdir": (0,),
    "os.symlink": (1,),
    "os.truncate": (0,),
    "shutil.rmtree": (0,),
    "sqlite3.connect": (0,),
}
_FOLDER_DESCRIPTORS = {"os.remove": 1, "os.rmdir": 1, "os.mkdir": 2}  # With one, a path is relative to it.


def _changed_files(event: str, arguments: Any) -> list[str]:
    if event == "open" and not arguments[2] & _WRITING:
        return []
    if event in _FOLDER_DESCRIPTORS and arguments[_FOLDER_DESCRIPTORS[event]] not in (None, -1):
        return []
    given = [arguments[at] for at in _PATHS[event]]
    names = [os.fsdecode(path) for path in given if isinstance(path, (str, bytes, os.PathLike))]
    paths = [os.path.abspath(name) for name in names if name and ":memory:" not in name]
    if event in ("open", "os.mkdir"):  # `tempfile` opens the folder itself, and `makedirs` tries one that is there.
        paths = [path for path in paths if not os.path.isdir(path)]
    return [path for path in paths if not path.startswith("/dev/") and "__pycache__" not in path]


class Files:
    """An audit hook cannot be removed, so one of these serves all the surveys of a process."""

    def __init__(self) -> None:
        self._uses: list[set[str]] = []  # of each run so far, in words
        sys.addaudithook(self._on_event)

    def begin_a_run(self) -> None:
        self._uses.append(set())

    def _on_event(self, event: str, arguments: Any) -> None:
        if event in _PATHS and self._uses:
            self._uses[-1].update(f"change the file {path}" for path in _changed_files(event, arguments))
        elif event == "os.chdir" and self._uses:
            self._uses[-1].add("change the working folder")
        elif event in ("socket.bind", "socket.connect") and self._uses and arguments[1][1:2] != (0,):
            self._uses[-1].add(f"use the address {arguments[1]}")

    @property
    def are_used(self) -> bool:
        return any(self._uses)

    def begin_a_test(self) -> None:
        self._uses = []

    def in_common(self) -> str:
        """What both runs have done, if anything."""
        return min(self._uses[0] & self._uses[1], default="")

"""Notice what two runs of a test would share outside their memory: a file, the working folder, or a server."""

from __future__ import annotations

import os
import sys

from ....recording import journal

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
_STARTS = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.fork", "os.forkpty")
_CHANGE_OF_FOLDER = "change the working folder"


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


def _uses(event: str, arguments: Any) -> list[str]:
    """In words."""
    if event in _PATHS:
        return [f"change the file {path}" for path in _changed_files(event, arguments) if not _is_pytests_link(path)]
    if event in _STARTS:
        return ["start a process, whose doings cannot be seen"]
    if event in ("socket.bind", "socket.connect") and arguments[1][1:2] != (0,):
        return [f"use the address {arguments[1]}"]
    return [_CHANGE_OF_FOLDER] if event == "os.chdir" else []


def _is_pytests_link(path: str) -> bool:
    """It points to the newest `tmp_path`."""
    return path.startswith(journal.folder) and path.endswith("current")


class Files:
    """An audit hook cannot be removed, so one of these serves all the surveys of a process."""

    def __init__(self) -> None:
        self._setups: list[set[str]] = []  # what each has used so far
        self._runs: list[set[str]] = []
        self.refused = ""  # what the second setup was about to do
        sys.addaudithook(self._on_event)

    def begin_a_test(self) -> None:
        self._setups, self._runs, self.refused = [], [], ""

    def begin_a_setup(self) -> None:
        self._setups.append(set())

    def begin_a_run(self) -> None:
        self._runs.append(set())

    def end_a_test(self) -> None:
        """A teardown may do as it likes."""
        self._setups, self._runs = [], []

    def _on_event(self, event: str, arguments: Any) -> None:
        if self._runs:
            self._runs[-1].update(_uses(event, arguments))
        elif self._setups:
            self._note_in_a_setup(set(_uses(event, arguments)) - {_CHANGE_OF_FOLDER})

    def _note_in_a_setup(self, uses: set[str]) -> None:
        """A second backup of one file would overwrite the first, so it is stopped before it is made."""
        repeated = uses & self._setups[0]
        if repeated and len(self._setups) > 1:
            self.refused = self.refused or min(repeated)
            raise RuntimeError(f"The fixtures of both runs would {self.refused}.")
        self._setups[-1].update(uses)

    @property
    def are_used(self) -> bool:
        return any(self._runs)

    def in_common(self) -> str:
        """What both runs have done, if anything."""
        return self.refused or min(self._runs[0] & self._runs[1], default="")

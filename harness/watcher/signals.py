"""Learn that pytest got SIGTERM or Ctrl-C, and bring the diagnoses of all its workers to one place.

pytest's handlers only add to a file in its folder. A worker's watcher reads its controller's files too.
"""

from __future__ import annotations

import json
import os
import time
from contextlib import suppress
from pathlib import Path

from .messages import CTRL_C, TERMINATED, UNFINISHED, FinalFailure, Setup, now

_PRESENT = "watcher-"
_WORKERS_SECONDS, _SAME_KEY_SECONDS = 6.0, 5.0


def _size(folder: str, name: str) -> int:
    try:
        return os.path.getsize(os.path.join(folder, name))
    except OSError:
        return 0


class Signals:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._controller = setup.controller if os.path.isdir(setup.controller) else ""  # it may be on another machine
        self._shared_folder = Path(self._controller or setup.folder)
        self.answered = self._seen_of_controller = 0  # these count the Ctrl-Cs of pytest, and of its controller
        self._answered_at = -_SAME_KEY_SECONDS
        with suppress(OSError):
            if self._controller:
                (self._shared_folder / f"{_PRESENT}{setup.pid}").touch()

    @property
    def is_terminated(self) -> bool:
        return bool(_size(self._setup.folder, TERMINATED)) or self.is_controller_terminated

    @property
    def is_controller_terminated(self) -> bool:
        return bool(self._controller and _size(self._controller, TERMINATED))

    @property
    def is_paused(self) -> bool:
        """pytest's main thread waits in its handler for Ctrl-C."""
        return _size(self._setup.folder, CTRL_C) > self.answered

    def want_a_look(self) -> bool:
        if self._controller and (count := _size(self._controller, CTRL_C)) > self._seen_of_controller:
            self._seen_of_controller = count
            if now() - self._answered_at > _SAME_KEY_SECONDS:
                time.sleep(0.05)  # the terminal sends it to the worker too
                return True
        return self.is_paused or self.is_terminated

    def leave(self, failure: FinalFailure | None) -> None:
        """Put the diagnosis where the controller, or the only pytest, finds it. Its watcher waits for the workers'."""
        with suppress(OSError):
            draft = self._shared_folder / f"draft-{self._setup.pid}"
            draft.write_text(json.dumps(failure))
            draft.replace(self._shared_folder / f"{UNFINISHED}{self._setup.pid}")
        until = now() + _WORKERS_SECONDS
        while not self._controller and now() < until and self._is_a_worker_missing():
            time.sleep(0.01)
        self.answered, self._answered_at = _size(self._setup.folder, CTRL_C), now()

    def _is_a_worker_missing(self) -> bool:
        for path in self._shared_folder.glob(f"{_PRESENT}*"):
            pid = path.name.removeprefix(_PRESENT)
            with suppress(OSError):
                os.kill(int(pid), 0)
                if not (self._shared_folder / f"{UNFINISHED}{pid}").exists():
                    return True
        return False


def unfinished(folder: str) -> list[FinalFailure]:
    texts = [path.read_text() for path in sorted(Path(folder).glob(f"{UNFINISHED}*"))]
    return [FinalFailure.decode(text) for text in texts if text != "null"]

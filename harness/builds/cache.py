"""The environments that the harness has made, each in a folder named for its content.

A manifest, written last, marks a folder as whole. `KEY.make` is locked while one is made, and `KEY.use` is shared by
every process that uses it, so that pruning passes it over. Lock files are never removed: two holders could otherwise
lock two files of one name.
"""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import shutil
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Any

from ..model.errors import BuildError

_MANIFEST = "harness-build.json"
_LAYOUT = 3  # part of every key; raise it when what older code has cached cannot be trusted
_in_use: dict[str, IO[str]] = {}


@dataclass(frozen=True)
class Entry:
    key: str
    label: str  # empty if it was never finished
    python: str
    size: int
    last_used: float


def root() -> str:
    if chosen := os.environ.get("HARNESS_CACHE_DIR"):
        return os.path.abspath(chosen)
    import platformdirs

    return os.path.join(platformdirs.user_cache_dir("concurrency-harness"), "builds")


def key_of(*content: object) -> str:
    return hashlib.sha256(json.dumps([_LAYOUT, *content]).encode()).hexdigest()[:20]


def _try_lock(file: IO[str], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _lock(path: str, kind: int, cancelled: threading.Event) -> IO[str]:
    file = open(path, "a")  # noqa: SIM115  (the lock lasts as long as the file is open)
    while not _try_lock(file, kind):
        if cancelled.wait(0.05):
            file.close()
            raise KeyboardInterrupt
    return file


def _manifest(folder: str) -> dict[str, Any] | None:
    try:
        with open(os.path.join(folder, _MANIFEST)) as file:
            manifest: dict[str, Any] = json.load(file)
    except (FileNotFoundError, ValueError):
        return None
    return manifest if os.path.exists(os.path.join(folder, "bin", "python")) else None  # its base may be gone


def obtain(key: str, make: Callable[[str], dict[str, Any]], cancelled: threading.Event) -> tuple[str, dict[str, Any]]:
    """The folder and its manifest. If it is not there, `make` fills the folder and returns the manifest."""
    folder = os.path.join(root(), key)
    try:
        os.makedirs(root(), exist_ok=True)
        _in_use[folder] = _lock(f"{folder}.use", fcntl.LOCK_SH, cancelled)
    except OSError as error:
        raise BuildError(f"The build cache cannot be used: {error}. Set HARNESS_CACHE_DIR to another folder.") from None
    os.utime(f"{folder}.use")
    if (manifest := _manifest(folder)) is None:
        with _lock(f"{folder}.make", fcntl.LOCK_EX, cancelled):
            manifest = _manifest(folder) or _make(folder, make)
    return folder, manifest


def _make(folder: str, make: Callable[[str], dict[str, Any]]) -> dict[str, Any]:
    shutil.rmtree(folder, ignore_errors=True)  # what an interrupted build left
    try:
        manifest = make(folder)
        with open(os.path.join(folder, _MANIFEST), "w") as file:
            json.dump(manifest, file)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return manifest


def entries() -> list[Entry]:
    found = []
    for name in sorted(os.listdir(root())) if os.path.isdir(root()) else ():
        folder = os.path.join(root(), name.removesuffix(".use"))
        if name.endswith(".use") and os.path.isdir(folder):  # the cache may share a folder with other things
            manifest = _manifest(folder) or {}
            used = os.path.getmtime(f"{folder}.use")
            key = os.path.basename(folder)
            found.append(Entry(key, manifest.get("label", ""), manifest.get("version", ""), _size(folder), used))
    return sorted(found, key=lambda entry: -entry.last_used)


def _size(folder: str) -> int:
    paths = (os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return sum(os.path.getsize(path) for path in paths if os.path.isfile(path) and not os.path.islink(path))


def remove(entry: Entry) -> bool:
    """Unless it is in use."""
    folder = os.path.join(root(), entry.key)
    with open(f"{folder}.use", "a") as lock:
        if not _try_lock(lock, fcntl.LOCK_EX):
            return False
        if os.path.exists(manifest := os.path.join(folder, _MANIFEST)):
            os.unlink(manifest)  # first, so that an interrupted removal leaves nothing that looks whole
        shutil.rmtree(folder)
    return True

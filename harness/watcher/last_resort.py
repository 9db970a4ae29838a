"""End a pytest process that cannot be interrupted, once its diagnosis and its results are safe."""

from __future__ import annotations

import json
import os
import signal
from contextlib import suppress
from io import BytesIO

from ..inspection.linux import procfs, ptrace
from .messages import Channel, Finding, Phase

_KEPT_BYTES = 64 * 1024


def last_words(phase: Phase, finding: Finding, pid: int) -> str:
    """All that a failing report needs, as JSON."""
    sections = [(f"Captured {name} {phase.step}", _captured(pid, n)) for n, name in ((1, "stdout"), (2, "stderr"))]
    facts = {"step": phase.step, "target": phase.subject.target, "sections": [one for one in sections if one[1]]}
    return json.dumps({**facts, **finding._asdict()})


def _captured(pid: int, descriptor: int) -> str:
    """pytest captures output in files that have no name."""
    path = f"/proc/{pid}/fd/{descriptor}"
    with suppress(OSError):
        if os.readlink(path).endswith(" (deleted)") and os.path.isfile(path):
            with open(path, "rb") as file:
                file.seek(max(os.path.getsize(path) - _KEPT_BYTES, 0))
                return file.read(_KEPT_BYTES).decode("utf-8", "backslashreplace")
    return ""


def tell_the_controller(channel: Channel, words: str) -> None:
    """Speak in the worker's place. The controller sees its end of file only after ours, so this arrives first."""
    from execnet.gateway_base import Message, dumps_internal

    message = BytesIO()
    Message(Message.CHANNEL_DATA, channel.number, dumps_internal(words)).to_io(message)  # type: ignore[arg-type]
    with suppress(OSError), open(channel.outgoing, "wb", closefd=False) as pipe:
        pipe.write(message.getvalue())


def end_process(pid: int, status: int) -> None:
    """With that status if one of its threads can be made to exit, and otherwise by SIGKILL."""
    threads = () if procfs.unavailable() else procfs.sample([pid], forgiving=True).processes.get(pid, ())
    for thread in threads:
        with suppress(OSError, ptrace.Denied):
            if thread.call is not None:
                ptrace.Probe(thread).exit(status)
                return
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)

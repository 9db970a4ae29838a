"""All that the plugin and the watcher use of the private API of pytest, pytest-timeout, xdist and execnet."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from io import BytesIO
from typing import Any

import pytest
from _pytest import timing
from _pytest.runner import runtestprotocol as runtestprotocol
from _pytest.skipping import Xfail as Xfail
from _pytest.skipping import xfailed_key


def xfail(item: pytest.Item) -> Xfail | None:
    return None if getattr(item.config.option, "runxfail", True) else item.stash.get(xfailed_key, None)


def tear_down_everything(session: pytest.Session) -> None:
    session._setupstate.teardown_exact(None)


def paths_among(config: pytest.Config, words: Sequence[str]) -> list[str]:
    return list(config._parser.parse_known_args(words).file_or_dir)


def option_names(config: pytest.Config, groups: Sequence[str]) -> set[str]:
    return {name for group in groups for option in config._parser.getgroup(group).options for name in option.names()}


def set_clocks_back(patch: pytest.MonkeyPatch, seconds: float) -> None:
    for name in ("time", "perf_counter"):
        patch.setattr(timing, name, lambda clock=getattr(timing, name): clock() - seconds)  # noqa: B008


def default_timeout(config: pytest.Config) -> float:
    """pytest-timeout's, from its option, its variable or its ini setting."""
    return max(float(getattr(config, "_env_timeout", None) or 0), 0.0)


def timeout_settings(item: pytest.Item) -> Any:
    """pytest-timeout's, if they set a limit. With `func_only`, its hooks would tell them too late."""
    settings = hasattr(item.config, "_env_timeout") and sys.modules["pytest_timeout"]._get_item_settings(item)
    return settings if settings and (settings.timeout or 0) > 0 else None


def worker_variables() -> dict[str, Any]:
    """Those of the script that is xdist's worker. The config learns of them only once conftest.py has been loaded."""
    frame: Any = sys._getframe()
    while frame and not (frame.f_globals.get("__name__") == "__channelexec__" and "workerinput" in frame.f_globals):
        frame = frame.f_back
    return frame.f_globals if frame else {}


def worker_descriptors() -> tuple[int, int]:
    """From the controller, and to it. The first is -1 if another plugin has a channel, which could wake a test."""
    channel = worker_variables()["channel"]
    io = channel.gateway._io
    incoming, outgoing = (io.sock, io.sock) if hasattr(io, "sock") else (io.infile, io.outfile)
    shared = any(one is not channel and not one.isclosed() for one in channel.gateway._channelfactory.channels())
    return -1 if shared else incoming.fileno(), outgoing.fileno()


def channel_message(number: int, text: str) -> bytes:
    """What a worker would write to send `text` on the channel with this number."""
    from execnet.gateway_base import Message, dumps_internal

    message = BytesIO()
    Message(Message.CHANNEL_DATA, number, dumps_internal(text)).to_io(message)  # type: ignore[arg-type]
    return message.getvalue()


def replace_no_more_workers(distributor: Any) -> None:
    distributor._max_worker_restart = 0

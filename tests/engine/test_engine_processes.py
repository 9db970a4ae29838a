"""The engine under forks and races, and its switches."""

import ast
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import reference_engine
from reference_engine.bugs import SWITCHES

PROGRAMS = Path(__file__).with_name("engine_programs.py")
NAMES = [node.name for node in ast.parse(PROGRAMS.read_text()).body if getattr(node, "decorator_list", None)]


@pytest.mark.parametrize("name", NAMES)
def test_program(name):
    with subprocess.Popen(
        [sys.executable, str(PROGRAMS), name],
        env={**os.environ, "PYTHONPATH": str(Path(reference_engine.__file__).parents[1])},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            _, errors = process.communicate(timeout=20)
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    assert process.returncode == 0, errors
    assert "Traceback" not in errors  # Errors in fork handlers and finalizers are only printed.


def test_the_switch_names_are_public():
    assert list(SWITCHES) == [
        "fork_loses_workers",
        "fork_while_busy",
        "atfork_waits_on_self",
        "finish_stops_workers",
        "workers_outlive_trainer",
        "global_hooks",
        "hooks_not_propagated",
        "shared_stream",
        "shared_scratchpad",
    ]


@pytest.mark.parametrize(("typed", "meant"), [("shared_strem", "shared_stream"), ("global-hook", "global_hooks")])
def test_an_unknown_switch_names_the_nearest(typed, meant):
    with pytest.raises(ValueError, match=meant):
        reference_engine.create([typed])

"""The names and signals that the agent and its supervisor agree on."""

import _signal  # type: ignore[import-not-found]
import os

BOOT_FOLDER = os.path.join(os.path.dirname(__file__), "boot")  # on PYTHONPATH, it starts the agent
HIGH_DESCRIPTOR = 200  # out of the way, so that the program's own files get the numbers they always got

FOLDER_VARIABLE = "HARNESS_AGENT_FOLDER"
SUPERVISOR_VARIABLE = "HARNESS_SUPERVISOR_PID"

JOURNAL = "journal"  # length-prefixed marshal records, appended by every process of the tree
REQUEST = "request"  # what the supervisor tells the processes that it asks for a snapshot
FAULTS = "{pid}.faults"  # faulthandler's output

_LAST_SIGNAL = getattr(_signal, "SIGRTMAX", 0)
# A Python handler: safe at any moment, but only the main thread runs it, and only between bytecodes.
SNAPSHOT_SIGNAL: int = _LAST_SIGNAL - 1 if _LAST_SIGNAL else _signal.SIGURG
# A C handler: it runs at once on any thread, so it is only sent to one that sleeps in a system call.
SLEEPER_SNAPSHOT_SIGNAL: int = _LAST_SIGNAL - 2 if _LAST_SIGNAL else 0
# faulthandler: bare stacks, but it needs no GIL.
STACKS_SIGNAL: int = _LAST_SIGNAL - 3 if _LAST_SIGNAL else _signal.SIGINFO
# Only in a watched pytest process: a Python handler that fails the running test.
INTERRUPT_SIGNAL: int = _LAST_SIGNAL - 4 if _LAST_SIGNAL else _signal.SIGEMT
TEST_RUNNER_VARIABLE = (
    "HARNESS_TEST_RUNNER"  # "pytest" or "unittest", if that is the target; the first agent removes it
)

"""The names and signals that the agent and its supervisor agree on."""

import _signal  # type: ignore[import-not-found]
import fcntl
import os
import sys

from ..originals import Real
from .framing import decode as decode
from .framing import encode as encode
from .framing import receive as receive
from .framing import send as send

BOOT_FOLDER = os.path.join(os.path.dirname(os.path.dirname(__file__)), "boot")  # on PYTHONPATH, it starts the agent

FOLDER_VARIABLE = "HARNESS_AGENT_FOLDER"
SUPERVISOR_VARIABLE = "HARNESS_SUPERVISOR_PID"
TEST_RUNNER_VARIABLE = "HARNESS_TEST_RUNNER"  # "pytest" or "unittest" as the target; the first agent removes it

JOURNAL = "journal"  # records, appended by every process of the tree
GATE = "gate"  # a pipe at which the explorer waits until it is told what to do
BELL = "bell"  # a pipe in which an explorer that stays says that it has done its job
INVITATION = "invitation"  # A search leaves it for the next Python program that starts.
REQUEST = "request"  # what the supervisor tells the processes that it asks for a snapshot
FAULTS = "{pid}.faults"  # faulthandler's output
CRASH = "{pid}.crash"  # the native state of the thread that has crashed

# What an agent could not record is noted in a shared page, which has one place for each kind of gap.
GAPS_FILE, GAP_SIZE = "gaps", 512
GAPS = DETAIL, OUTCOME = range(2)  # what was not recorded would have helped a diagnosis, or decided the outcome

# PyPy lacks the names of these two, and must agree with its supervisor.
DUPLICATE_DESCRIPTOR = getattr(fcntl, "F_DUPFD_CLOEXEC", 1030)
_LAST_SIGNAL = getattr(_signal, "SIGRTMAX", 64 if sys.platform == "linux" else 0)
# A Python handler: safe at any moment, but only the main thread runs it, and only between bytecodes.
SNAPSHOT_SIGNAL: int = _LAST_SIGNAL - 1 if _LAST_SIGNAL else _signal.SIGURG
# A C handler: it runs at once on any thread, so it is only sent to one that sleeps in a system call.
SLEEPER_SNAPSHOT_SIGNAL: int = _LAST_SIGNAL - 2 if _LAST_SIGNAL else 0
# faulthandler: bare stacks, but it needs no GIL.
STACKS_SIGNAL: int = _LAST_SIGNAL - 3 if _LAST_SIGNAL else _signal.SIGINFO
# Only in a watched pytest process: a Python handler that fails the running test.
INTERRUPT_SIGNAL: int = _LAST_SIGNAL - 4 if _LAST_SIGNAL else _signal.SIGEMT

# Marks on what multiprocessing named at random: a bit of a socket's mode, and where a semaphore has its maker's pid.
PRIVATE_LISTENER, SEMAPHORE_MAKER = 0o1000, 128


def high_descriptor() -> int:
    """Where the harness's own descriptors begin in a tested process: near its limit, if that is not large."""
    return max(min(Real.sysconf("SC_OPEN_MAX"), 1024) - 12, 3)


def out_of_the_way(descriptor: int) -> int:
    """So that the program's own files get the numbers that they always got."""
    try:
        moved = Real.fcntl(descriptor, DUPLICATE_DESCRIPTOR, high_descriptor())
    except OSError:  # few descriptors are allowed
        return descriptor
    Real.close(descriptor)
    return moved


def reserve_gaps(folder: str) -> int:
    """Open the file of gaps, with its room on the disk taken."""
    descriptor = Real.open(f"{folder}/{GAPS_FILE}", os.O_RDWR | os.O_CREAT, 0o600)
    if not Real.fstat(descriptor).st_size:
        Real.write(descriptor, bytes(GAP_SIZE * len(GAPS)))
    return descriptor

"""Where users really run: without root, without ptrace, without /proc, and on other processors."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent.parent / "programs"
WITHOUT_PTRACE = """
import ctypes, os, struct, sys
LOAD_NUMBER, IF_EQUAL, RETURN, EPERM, ALLOW = 0x20, 0x15, 0x06, 0x50001, 0x7FFF0000
ptrace = {"x86_64": 101, "aarch64": 117}[os.uname().machine]
rules = [(LOAD_NUMBER, 0, 0, 0), (IF_EQUAL, 0, 1, ptrace), (RETURN, 0, 0, EPERM), (RETURN, 0, 0, ALLOW)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
prctl = ctypes.CDLL(None).prctl
assert prctl(38, 1, 0, 0, 0) == 0  # PR_SET_NO_NEW_PRIVS
assert prctl(22, 2, struct.pack("HP", len(rules), ctypes.addressof(code)), 0, 0) == 0  # PR_SET_SECCOMP
os.execvp(sys.argv[1], sys.argv[1:])
"""
PREFIXES = {
    # Root without capabilities has an ordinary user's rights over processes, and can still read this checkout.
    "unprivileged": ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else ["env"],
    "no ptrace": [sys.executable, "-c", WITHOUT_PTRACE],
    "told to ignore /proc": ["env", "HARNESS_NO_PROC=1"],
    "no /proc": ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /proc && exec "$@"', "sh"],
    "unknown processor": ["setarch", "i686" if platform.machine() == "x86_64" else "armv8l"],
}
WITHOUT_PROOF = ["told to ignore /proc", "no /proc", "unknown processor"]


def harness(project, machine, *words):
    prefix = PREFIXES[machine]
    if not shutil.which(prefix[0]) or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip(f"this machine cannot act as one with: {machine}")
    report = ["--json", "report.json"] if words[0] == "run" else []
    return project.call([*prefix, sys.executable, "-m", "harness", words[0], *report, *words[1:]])


@pytest.mark.parametrize("machine", ["unprivileged", "no ptrace"])
def test_a_hang_is_still_proven(project, machine):
    done = harness(project, machine, "run", PROGRAMS / "hung" / "lock_held_at_fork.py")
    assert (done.outcome, done.cause) == ("hung", "lock_held_at_fork")
    assert done.result["assumptions"] or machine != "no ptrace"


def test_without_ptrace_an_alarm_still_prevents_a_proof(side_by_side):
    def check(project, name):
        assert harness(project, "no ptrace", "run", PROGRAMS / "alive" / f"{name}.py").outcome == "passed"

    side_by_side(check, ["alarm_handler", "alarm_kills_child", "c_alarm"])


def test_a_process_that_forbids_looking_times_out_with_its_cause(project):
    source = "import ctypes, threading\nctypes.CDLL(None).prctl(4, 0, 0, 0, 0)\nlock = threading.Lock()\n"
    program = project.write("program.py", source + "with lock: lock.acquire()")
    done = harness(project, "unprivileged", "run", "--timeout", "1.5", program)
    assert (done.outcome, done.cause) == ("timed_out", "self_wait")
    assert done.result["obstacle"]


def test_without_a_proof_the_deadline_still_gives_the_cause(side_by_side):
    def check(project, machine):
        done = harness(project, machine, "run", "--timeout", "1.5", PROGRAMS / "hung" / "lock_held_at_fork.py")
        assert (done.outcome, done.cause) == ("timed_out", "lock_held_at_fork")
        assert done.result["obstacle"]

    side_by_side(check, WITHOUT_PROOF)


@pytest.mark.parametrize("machine", ["unprivileged", "no ptrace", "no /proc"])
def test_the_doctor_says_whether_hangs_can_be_proven(project, machine):
    done = harness(project, machine, "doctor")
    assert (done.status, done.err) == (int(machine in WITHOUT_PROOF), "")

"""Where users really run: without root, without ptrace, without /proc, and on other processors."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent.parent / "programs"
REFUSING = """
import ctypes, os, struct, sys
LOAD_NUMBER, IF_EQUAL, RETURN, EPERM, ALLOW = 0x20, 0x15, 0x06, 0x50001, 0x7FFF0000
numbers = {"ptrace": {"x86_64": 101, "aarch64": 117}[os.uname().machine], "pidfd_open": 434, "pidfd_getfd": 438}
rules = [(LOAD_NUMBER, 0, 0, 0)]
for name in sys.argv.pop(1).split():
    rules += [(IF_EQUAL, 0, 1, numbers[name]), (RETURN, 0, 0, EPERM)]
rules.append((RETURN, 0, 0, ALLOW))
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
prctl = ctypes.CDLL(None).prctl
assert prctl(38, 1, 0, 0, 0) == 0  # PR_SET_NO_NEW_PRIVS
assert prctl(22, 2, struct.pack("HP", len(rules), ctypes.addressof(code)), 0, 0) == 0  # PR_SET_SECCOMP
os.execvp(sys.argv[1], sys.argv[1:])
"""
# What Yama does to a process that is not below the one who looks, for all but Python.
AS_UNDER_YAMA = """
import os, runpy
from harness.inspection.linux import procfs

def read(path, read=procfs.read):
    if path.endswith("/syscall") and "python" not in os.readlink(path.replace("/syscall", "/exe")):
        raise PermissionError(1, "Operation not permitted")
    return read(path)

procfs.read = read
runpy.run_module("harness", run_name="__main__")
"""
PREFIXES = {
    # Root without capabilities has an ordinary user's rights over processes, and can still read this checkout.
    "unprivileged": ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else ["env"],
    "no ptrace": [sys.executable, "-c", REFUSING, "ptrace"],
    "Docker": [sys.executable, "-c", REFUSING, "pidfd_getfd"],
    "no pidfd": [sys.executable, "-c", REFUSING, "pidfd_open"],
    "old Docker": [sys.executable, "-c", REFUSING, "ptrace pidfd_open pidfd_getfd"],
    "root of a container": ["setpriv", "--bounding-set=-sys_ptrace"],
    "root that cannot kill": ["setpriv", "--bounding-set=-sys_ptrace,-kill"],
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
    assert done.result["assumptions"] == []


def test_without_ptrace_an_alarm_still_prevents_a_proof(side_by_side):
    def check(project, name):
        assert harness(project, "no ptrace", "run", PROGRAMS / "alive" / f"{name}.py").outcome == "passed"

    side_by_side(check, ["alarm_handler", "alarm_kills_child", "c_alarm"])


def test_without_ptrace_an_alarm_of_native_code_that_would_end_a_worker_prevents_a_proof(project):
    source = """
        import ctypes, os, threading
        if not os.fork():
            ctypes.CDLL(None).alarm(1)
            threading.Event().wait()
        os.wait()
    """
    assert harness(project, "no ptrace", "run", project.write("program.py", source)).outcome == "passed"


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


@pytest.mark.parametrize("machine", ["Docker", "no pidfd"])
def test_without_a_copy_of_a_descriptor_the_process_is_asked(project, machine):
    source = "import multiprocessing, os\nos.open('.', os.O_RDONLY)\nends = multiprocessing.Pipe()\nends[0].recv()"
    done = harness(project, machine, "run", project.write("program.py", source))
    assert (done.outcome, done.result["assumptions"]) == ("hung", [])


@pytest.mark.parametrize("machine", ["Docker", "old Docker"])
def test_without_a_copy_of_a_descriptor_its_settings_still_prevent_a_proof(project, machine):
    # Longer than the pause between two askings, which must not put the timeout off for ever.
    source = (PROGRAMS / "alive" / "socket_rcvtimeo.py").read_text().replace("300_000", "700_000")
    assert harness(project, machine, "run", project.write("program.py", source)).outcome == "passed"
    (project.folder / "watched").mkdir()
    done = harness(project, machine, "run", "--timeout=0.8", PROGRAMS / "outside" / "kernel_signal.py", "directory")
    assert done.outcome == "timed_out"


def test_an_interpreter_without_pidfd_open_proves_hangs_on_sockets(project):
    source = "import os, runpy\nvars(os).pop('pidfd_open', 0)\nrunpy.run_module('harness', run_name='__main__')"
    program = project.write("program.py", "import socket\nends = socket.socketpair()\nends[0].recv(1)")
    assert project.call([sys.executable, "-c", source, "run", "--json=report.json", program]).outcome == "hung"


@pytest.mark.parametrize(
    ("wait", "outcome"),
    [
        ("threading.Event().wait()", "hung"),
        ("os.waitpid(os.fork() or threading.Event().wait(), 0)", "hung"),
        ("child.wait()", "passed"),
        ("os.wait()", "passed"),
        ("child.stdout.read()", "passed"),
        ("child.stdin.write(bytes(10**6))", "failed"),
        ("signal.signal(signal.SIGCHLD, lambda *_: os._exit(0)); threading.Event().wait()", "passed"),
    ],
)
def test_a_program_that_cannot_be_traced_prevents_a_proof_only_if_its_end_would_be_noticed(project, wait, outcome):
    source = f"""
        import ctypes, os, signal, subprocess, threading
        from subprocess import PIPE
        seconds = {60 if outcome == "hung" else 1}
        child = subprocess.Popen(["cat"], stdin=PIPE, stdout=PIPE, preexec_fn=lambda: ctypes.CDLL(None).alarm(seconds))
        {wait}
    """
    words = ["run", "--json=report.json", project.write("program.py", source)]
    assert project.call([*PREFIXES["no ptrace"], sys.executable, "-c", AS_UNDER_YAMA, *words]).outcome == outcome


@pytest.mark.parametrize("machine", ["root of a container", "root that cannot kill"])
@pytest.mark.parametrize(
    ("rest", "outcome"),
    [("time.sleep(0.2)", "passed"), ("threading.Event().wait()", "timed_out")],
    ids=["ends", "hangs"],
)
def test_a_target_that_becomes_another_user_is_no_error(project, machine, rest, outcome):
    if os.geteuid():
        pytest.skip("only root can become another user")
    source = f"import ctypes, os, threading, time\nctypes.CDLL(None).alarm(4)\nos.setuid(65534)\n{rest}"
    limit = "1" if outcome == "timed_out" else "30"
    assert harness(project, machine, "run", "--timeout", limit, project.write("program.py", source)).outcome == outcome


@pytest.mark.parametrize(
    ("machine", "lacking"),
    [
        ("unprivileged", []),
        ("Docker", []),
        ("old Docker", ["alarms", "socket pairs", "other than Python"]),
        ("no /proc", None),
    ],
)
def test_the_doctor_says_whether_hangs_can_be_proven(project, machine, lacking):
    done = harness(project, machine, "doctor")
    assert (done.status, done.err) == (int(lacking is None), "")
    refused = [line for line in done.out.splitlines() if line.startswith("NO ")]
    if Path("/proc/sys/kernel/yama").exists() and lacking == []:
        refused = [line for line in refused if "other than Python" not in line]
    if lacking is not None:
        assert len(refused) == len(lacking) and all(word in line for word, line in zip(lacking, refused, strict=True))

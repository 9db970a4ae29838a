"""On an interpreter that it does not know, the agent writes to no memory, claims nothing, and says so."""

import shutil
import subprocess
import sys

import pytest

UNTOUCHED = """
import sys, threading
from harness import in_threads, scenario
@scenario
def it():
    assert in_threads(int, int) == [0, 0]
    assert "ctypes" not in sys.modules
    assert "agent" not in str(getattr(type(threading.Lock()).acquire, "__module__", ""))
"""
BESIDE_A_HEARTBEAT = """
import threading, time
def beat():
    while True:
        time.sleep(0.05)
threading.Thread(target=beat, daemon=True).start()
threading.Event().wait()
"""


@pytest.fixture(params=["a future CPython", "PyPy"])
def unknown(request, tmp_path_factory):
    if request.param == "PyPy":
        return shutil.which("pypy3.9") or pytest.skip("PyPy is not installed")
    folder = tmp_path_factory.mktemp("future")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "future.pth").write_text("import sys; sys.version_info = (3, 99, *sys.version_info[2:])")
    return folder / "bin" / "python"


def test_what_needs_no_knowledge_of_it_works_and_the_rest_is_off(side_by_side, unknown):
    def check(project, case):
        source, words, outcome = case
        done = project.run_source(source, "--build", unknown, *words)
        assert done.outcome == outcome
        assert any("is not known" in note for note in done.result["notes"])

    cases = [
        (UNTOUCHED, (), "passed"),
        ("import threading\nthreading.Thread(target=lambda: 1 / 0).start()", (), "failed"),
        ("import threading\nthreading.Event().wait()", (), "hung"),
        (BESIDE_A_HEARTBEAT, ("--timeout", "1.5"), "timed_out"),
        ("pass", ("--explore", "5"), "error"),
    ]
    side_by_side(check, cases)

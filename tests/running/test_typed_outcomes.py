"""What happened decides an outcome, whatever a message or the output says."""

import json
import sys

import pytest

from harness.running import printed

QUOTE = "ModuleNotFoundError: No module named 'plugin'"
WORKER = """
import threading
def test_it():
    done, lock = threading.Event(), threading.Lock()
    def work():
        lock.acquire()
        {dies}
        done.set()
    (worker := threading.Thread(target=work)).start()
    worker.join()
    {waits}
if __name__ == "__main__":
    test_it()
"""
CASE = "import os, sys, unittest\nclass It(unittest.TestCase):\n"


@pytest.mark.parametrize(
    ("dies", "waits", "target", "outcome"),
    [
        (f"assert False, {QUOTE!r}", "done.wait()", [], "hung"),
        (f"assert False, {QUOTE!r}", "done.wait()", ["--", "python"], "hung"),
        ("from os import absent", "done.wait()", ["--", "python"], "error"),
        ("import absent", "lock.acquire()", ["--", "python"], "error"),
    ],
)
def test_a_dead_worker_is_judged_by_its_exception(project, dies, waits, target, outcome):
    script = project.write("it.py", WORKER.format(dies=dies, waits=waits))
    assert project.harness("run", *target, script).outcome == outcome


@pytest.mark.parametrize(
    ("source", "outcome"),
    [
        ("raise OSError('x.so: undefined symbol: f')", "failed"),
        ("import ctypes\nctypes.CDLL('libabsent.so')", "error"),
        ("import ctypes, harness\nharness.in_forked_child(ctypes.CDLL, 'libabsent.so')", "error"),
        ("def f(): raise ImportError('the GPU is partially initialized')\nf()", "error"),
    ],
)
def test_a_message_is_no_kind_of_exception(project, source, outcome):
    assert project.run_source(source).outcome == outcome


@pytest.mark.parametrize("version", ["3.7", "3.13"])
def test_a_race_on_a_half_imported_module_is_a_finding(project, python, version):
    project.write("a.py", "import sys\nsys.meet.wait()\nfrom b import B\nA = 1")
    project.write("b.py", "import sys\nsys.meet.wait()\nfrom a import A\nB = 1")
    source = """
        import sys, threading
        sys.meet = threading.Barrier(2, action=lambda: setattr(sys.meet, "wait", int))
        def load(name): __import__(name)
        threading.Thread(target=load, args="a").start()
        load("b")
    """
    assert project.run_source(source, "--build", python(version)).outcome == "failed"


def test_many_skips_hide_no_failure(project):
    source = """
        import threading, unittest
        def throw(error): raise error
        for error in [unittest.SkipTest()] * 5 + [ValueError()] + [unittest.SkipTest()] * 30:
            (thread := threading.Thread(target=throw, args=[error])).start()
            thread.join()
    """
    assert project.run_source(source).outcome == "failed"


@pytest.mark.parametrize(
    ("command", "source", "outcome"),
    [
        (["python", "it.py"], "exit('python: No module named plugin')", "failed"),
        (["python", "-m", "absent.main"], "", "error"),
        (["sh", "-c", "python it.py; exit $?"], f"assert False, 'it said:\\n' + {QUOTE!r}", "failed"),
        (["sh", "-c", "python -I it.py; exit $?"], f"assert False, 'it said:\\n' + {QUOTE!r}", "failed"),
        (["sh", "-c", "python -I it.py; exit $?"], "import absent", "error"),
        (["sh", "-c", "python -I it.py; exit $?"], "def f(:", "error"),
    ],
)
def test_a_commands_last_line(project, command, source, outcome):
    project.write("it.py", source)
    assert project.harness("run", "--", *command).outcome == outcome


@pytest.mark.parametrize(
    ("version", "body", "outcome"),
    [
        ("3.6", f" def test(self): print({QUOTE!r}); self.fail('it said:\\n' + {QUOTE!r})", "failed"),
        ("3.6", " def test(self): import absent", "error"),
        ("3.6", " def test(self): print('Ran 1 test in 0s\\n\\nOK (skipped=1)', file=sys.stderr)", "passed"),
        ("3.6", " def test(self): self.skipTest('no')", "skipped"),
        ("3.7", f" def test(self): print({QUOTE!r}); self.fail()", "failed"),
        ("3.7", " def test(self):\n  with self.subTest(): import absent", "error"),
        ("3.7", " def test(self): print('1 skipped in 0.1s')", "passed"),
        ("3.7", " def test(self): os._exit(0)", "error"),
        ("3.7", " pass", "error"),
        ("3.12", " pass", "error"),
        ("3.12", " @unittest.skip('no')\n def test(self): pass", "skipped"),
        ("3.13", " @unittest.expectedFailure\n def test(self): self.fail()", "skipped"),
    ],
)
def test_unittest_outcomes(project, python, version, body, outcome):
    project.write("test_it.py", CASE + body)
    done = project.harness("run", "--build", python(version), "--", "python", "-m", "unittest", "test_it")
    assert done.outcome == outcome


@pytest.mark.parametrize(
    ("source", "options", "outcome"),
    [
        ("def test_it(f): pass\n@pytest.fixture\ndef f(): assert 0, \"\\nfixture 'g' not found\"", [], "failed"),
        ("def test_it(): pytest.exit('enough', returncode=0)", [], "error"),
        ("def test_it(): assert 0\ndef test_more(): assert 0", ["-n", "1", "-x"], "failed"),
    ],
)
def test_pytest_outcomes(project, source, options, outcome):
    script = project.write("test_it.py", f"import pytest\n{source}")
    assert project.harness("run", "--", "pytest", *options, script).outcome == outcome


@pytest.mark.parametrize(
    ("runner", "body", "verdict"),
    [
        ("pytest", " def test(self): self.fail()\nif NEW: raise unittest.SkipTest('no')", "inconclusive"),
        ("unittest", " if not NEW:\n  def test(self): self.fail()", "inconclusive"),
        (
            "unittest",
            " def a(self): assert NEW\n def b(self): assert not NEW or self.skipTest('no'); assert 0\n"
            " test_a, test_b = a, b",
            "inconclusive",
        ),
        ("unittest", " @classmethod\n def setUpClass(cls): assert NEW\n def test(self): pass", "fixed"),
    ],
)
def test_each_test_that_failed_must_pass_on_the_fixed_build(project, runner, body, verdict):
    tables = (
        f"[tool.harness.builds.{n}]\npython = {json.dumps(sys.executable)}\nenv.NEW = '{n[3:]}'\n"
        for n in ("old", "newer")
    )
    project.write("pyproject.toml", "".join(tables))
    project.write("test_other.py", f"{CASE} def test(self): pass")
    project.write("test_it.py", f"import os\nNEW = os.environ['NEW']\n{CASE}{body}")
    done = project.harness("compare", "--buggy", "old", "--fixed", "newer", "--", "python", "-m", runner)
    assert done.verdicts == [verdict]


@pytest.mark.parametrize(
    ("output", "lack"),
    [
        (f">   import plugin\nE   {QUOTE}\n", QUOTE),
        (f">   assert ok, log\nE   AssertionError: it said\nE     {QUOTE}\n", ""),
        (f"--- Captured stderr call ---\n{QUOTE}\n", ""),
    ],
)
def test_a_pytest_without_an_agent_is_read_only_where_it_names_the_exception(output, lack):
    assert printed.lack_in_a_test(output, "") == lack

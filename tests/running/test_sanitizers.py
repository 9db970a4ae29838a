"""A sanitizer's report is a failure, wherever it is written and whatever the exit status is."""

import json
import shutil
import subprocess
import sys

import pytest

LIBRARY = """
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
static long total;
static void *bump(void *unused) { total++; return unused; }
static void start_two(int apart) {
    pthread_t one, other;
    pthread_create(&one, 0, bump, 0);
    if (apart) pthread_join(one, 0);
    pthread_create(&other, 0, bump, 0);
    if (!apart) pthread_join(one, 0);
    pthread_join(other, 0);
}
void race(int unused) { for (int i = 0; i < 20; i++) start_two(0); }
void calm(int unused) { start_two(1); }
int overflow(int x) { return x + INT_MAX; }
int use_freed(int x) { volatile int *p = malloc(4); free((void *)p); return *p; }
"""
CALL = "import ctypes, os\ndef test_it(): ctypes.CDLL(os.environ['LIBRARY'])[os.environ['FUNCTION']](5)\n"
IN_A_CHILD = """
    import os, subprocess, sys
    subprocess.run([sys.executable, "call.py"], env={**os.environ, **%r}, stderr=subprocess.DEVNULL)
"""


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    """By sanitizer: the variables that load a library which was built for it."""
    folder = tmp_path_factory.mktemp("sanitized")
    (folder / "library.c").write_text(LIBRARY)

    def variables(sanitizer):
        library = folder / f"{sanitizer}.so"
        runtime = {"thread": "libtsan.so", "address": "libasan.so"}.get(sanitizer.partition(",")[0])
        command = ["gcc", "-g", "-shared", "-fPIC", f"-fsanitize={sanitizer}", folder / "library.c", "-o", library]
        if not shutil.which("gcc") or (not library.exists() and subprocess.run(command).returncode):
            pytest.skip(f"gcc with -fsanitize={sanitizer} is not installed")
        found = {"LIBRARY": str(library), "ASAN_OPTIONS": "detect_leaks=0"}
        if runtime:
            found["LD_PRELOAD"] = subprocess.check_output(["gcc", f"-print-file-name={runtime}"], text=True).strip()
        if subprocess.run([sys.executable, "-S", "-c", "pass"], env=found).returncode:
            pytest.skip(f"the {sanitizer} sanitizer does not work on this kernel")
        return found

    return variables


@pytest.fixture
def sanitized(project, compiled):
    def run(sanitizer, function, *words, **variables):
        variables = {**compiled(sanitizer), "FUNCTION": function, **variables}
        settings = "".join(f"env.{name} = {json.dumps(value)}\n" for name, value in variables.items())
        project.write("pyproject.toml", f"[tool.harness.builds.checked]\n{settings}")
        project.write("test_it.py", CALL)
        project.write("call.py", f"{CALL}test_it()\n")
        return project.harness("run", "--build", "checked", *words or ["call.py"])

    return run


def reported(done):
    first = done.result["failures"][0]
    return done.outcome, first["kind"], first["frames"][0]["function"]


RACE = ("failed", "ThreadSanitizer", "bump")


def test_a_race_has_both_its_stacks(sanitized):
    done = sanitized("thread", "race")
    assert reported(done) == RACE
    assert done.result["failures"][0]["summary"].count("#0 bump") == 2
    assert "bump" in done.result["message"] and "bump" in done.result["stderr"]["head"]


def test_the_users_own_log_is_still_written(project, sanitized):
    assert reported(sanitized("thread", "race", TSAN_OPTIONS="exitcode=0 log_path=races")) == RACE
    assert ["bump" in log.read_text() for log in project.folder.glob("races.*")] == [True]


@pytest.mark.parametrize("variables", [{}, {"TSAN_OPTIONS": "exitcode=0:log_path=own"}], ids=["inherited", "replaced"])
def test_a_child_that_nobody_listens_to(project, sanitized, variables):
    assert reported(sanitized("thread", "race", project.write("parent.py", IN_A_CHILD % variables))) == RACE
    assert len(list(project.folder.glob("own.*"))) == len(variables)


def test_pytest_does_not_swallow_it(sanitized):
    words = "--", "pytest", "--disable-plugin-autoload", "test_it.py"
    assert reported(sanitized("thread", "race", *words, TSAN_OPTIONS="exitcode=0")) == RACE


def test_undefined_behaviour_beside_the_address_sanitizer_is_not_swallowed_either(sanitized):
    done = sanitized("address,undefined", "overflow", "--", "pytest", "--disable-plugin-autoload", "test_it.py")
    assert done.outcome == "failed" and "library.c:" in done.result["message"]


@pytest.mark.parametrize("options", ["exitcode=0", "exitcode=0:log_path=races"])
def test_a_watched_pytest_fails_the_test_that_it_comes_in(project, compiled, options):
    project.write("test_it.py", f"{CALL}def test_next(): pass\n")
    variables = {**compiled("thread"), "FUNCTION": "race", "TSAN_OPTIONS": options}
    words = "--disable-plugin-autoload", "-pharness.plugin", "--harness-watch", "--harness-json=report.json"
    done = project.call([sys.executable, "-m", "pytest", *words], env=variables)
    assert (done.status, reported(done), done.result["target"]) == (1, RACE, "test_it.py::test_it")


def test_a_search_ends_with_it(sanitized):
    done = sanitized("thread", "race", "--explore", "20", "call.py", TSAN_OPTIONS="exitcode=0")
    assert reported(done) == RACE
    assert done.result["exploration"]["schedules"] == 1


def test_the_other_sanitizers(sanitized):
    assert reported(sanitized("address", "use_freed")) == ("failed", "AddressSanitizer", "use_freed")
    assert reported(sanitized("undefined", "overflow")) == ("failed", "UndefinedBehaviorSanitizer", "overflow")


def test_a_correct_library_passes_a_search(sanitized):
    assert sanitized("thread", "calm", "--explore", "5", "call.py").outcome == "passed"


def test_looking_at_a_process_adds_no_report(project, sanitized):
    program = project.write("stuck.py", "import threading, call\nthreading.Event().wait()\n")
    done = sanitized("thread", "calm", "--timeout", "2", "--stall", "0.5", program)
    assert done.outcome in ("hung", "timed_out")  # the sanitizer's own thread may prevent the proof
    assert (done.result["failures"], done.result["stderr"]["head"]) == ([], "")


def test_a_program_may_speak_of_a_sanitizer(project):
    source = "import sys\nprint('WARNING: ThreadSanitizer: data race\\na.c:1: runtime error: no', file=sys.stderr)\n"
    assert project.run_source(source).outcome == "passed"

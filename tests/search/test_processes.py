"""A search chooses the order of processes: each kind of race is found, told and replayed, and correct programs pass."""

import re
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent.parent / "programs"
RACES = sorted((PROGRAMS / "process_races").glob("*.py"))
RACE_FREE = sorted((PROGRAMS / "process_race_free").glob("*.py"))
SLOW = ("half_written_in_a_pool", "signal_before_its_handler")  # The benchmark has them all.

LEAVES_A_FOLDER = """
    import os
    from harness import in_processes

    def prepare():
        os.makedirs("cache", exist_ok={exist_ok})

    in_processes(prepare)
"""
HAS_A_CHILD_THAT_ALWAYS_DIES = """
    import multiprocessing, os, tempfile

    context = multiprocessing.get_context("fork")
    with tempfile.TemporaryDirectory() as folder:
        workers = [context.Process(target=job) for job in (lambda: 1 / 0, lambda: os.mkdir(f"{folder}/ready"))]
        workers[0].start()
        workers[0].join()
        workers[1].start()
        is_early = os.path.exists(f"{folder}/ready")
        workers[1].join()
    assert not is_early, "too early"
"""


def check_found(project, path, *options):
    text = path.read_text()
    outcome, _, exception = re.search(r"# expect: (.*)", text)[1].partition(" ")
    found = project.harness("run", "--explore", "500", *options, path)
    search = found.result["exploration"]
    assert found.outcome == outcome and exception in found.result["message"]
    assert any(re.search(r"# tells: (.*)", text)[1] in step["action"] for step in search["story"])
    assert len({step["process"] for step in search["story"]}) > 1
    again = project.harness("replay", search["replay"])
    assert again.outcome == outcome and "was followed" in again.result["exploration"]["summary"]


def check_clean(project, path, *words, schedules=5):
    done = project.harness("run", "--explore", str(schedules), path, *words)
    search = done.result["exploration"]
    assert (done.outcome, search["schedules"], search["exhausted"]) == ("passed", schedules, False)
    assert "child" in search["untried"]


def test_a_race_is_found_told_and_replayed(side_by_side):
    side_by_side(check_found, [path for path in RACES if path.stem not in SLOW], at_once=2)


def test_its_fixed_twin_stays_clean(side_by_side):
    side_by_side(lambda project, path: check_clean(project, path, "fixed"), RACES, at_once=2)


def test_a_correct_program_stays_clean(side_by_side):
    side_by_side(lambda project, path: check_clean(project, path, schedules=3), RACE_FREE, at_once=2)


@pytest.mark.parametrize("version", ["3.7", "3.14t"])
def test_on_other_interpreters(project, python, version):
    check_found(project, PROGRAMS / "process_races" / "byte_in_a_mapping.py", "--build", python(version))


def test_a_program_that_is_started_afresh_takes_turns(project):
    source = """
        import os, subprocess, sys, tempfile

        CLAIM = "import os, sys; os.path.exists(sys.argv[1]) or os.mkdir(sys.argv[1])"
        with tempfile.TemporaryDirectory() as folder:
            children = [subprocess.Popen([sys.executable, "-c", CLAIM, f"{folder}/claim"]) for _ in range(2)]
            assert [child.wait() for child in children] == [0, 0]
    """
    assert project.run_source(source, "--explore", "100").result["message"].startswith("FileExistsError")


def test_an_exception_that_is_always_there_is_not_the_headline(project):
    assert "too early" in project.run_source(HAS_A_CHILD_THAT_ALWAYS_DIES, "--explore", "100").result["message"]


def test_an_exception_that_the_parents_clean_up_causes_is_not_the_headline(project):
    source = """
        import multiprocessing, os, shutil, tempfile

        context, folder = multiprocessing.get_context("fork"), tempfile.mkdtemp(dir=".")
        go = context.Event()
        worker = context.Process(target=lambda: [os.mkdir(f"{folder}/a"), go.wait(), os.mkdir(f"{folder}/b")])
        worker.start()
        try:
            assert not os.listdir(folder), "too early"
        except AssertionError:
            shutil.rmtree(folder)
            raise
        finally:
            go.set()
            worker.join()
    """
    assert "too early" in project.run_source(source, "--explore", "100").result["message"]


def test_a_first_schedule_that_fails_keeps_the_headline_of_a_plain_run(project):
    source = HAS_A_CHILD_THAT_ALWAYS_DIES.replace("not is_early", "False")
    assert "too early" in project.run_source(source, "--explore", "5").result["message"]


def test_a_program_may_clean_up_a_fixed_path_and_have_paths_and_mocks_of_its_own(project):
    source = """
        import os, shutil
        from unittest import mock
        from harness import in_processes

        class Cache:
            def __fspath__(self):
                return "work/cache"

        def prepare():
            with mock.patch("os.getpid"), mock.patch("os.lstat") as lstat, open("work/log", "a"):
                assert not lstat.called
                os.path.exists(Cache()) or os.mkdir(Cache())

        os.mkdir("work")
        try:
            in_processes(prepare, count=2)
        finally:
            shutil.rmtree("work")
    """
    assert project.run_source(source, "--explore", "100").result["message"].endswith("File exists: 'work/cache'")


def test_a_file_that_only_seems_old_after_a_long_sleep_is_no_finding(project):
    source = """
        import os, tempfile, time
        from harness import in_processes

        def check():
            assert not os.path.exists(lock) or time.time() - os.path.getmtime(lock) < 30

        with tempfile.TemporaryDirectory() as folder:
            lock = f"{folder}/lock"
            time.sleep(60)
            in_processes(check, lambda: os.mkdir(lock))
    """
    assert project.run_source(source, "--explore", "50").outcome == "error"


def test_a_leaked_child_does_not_sleep_to_its_end_in_virtual_time(project):
    assert project.run_source("import os, time; os.fork() or time.sleep(100)", "--explore", "5").outcome == "leaked"


def test_state_on_disk_that_fails_a_later_schedule_is_an_error_with_its_path(project):
    done = project.run_source(LEAVES_A_FOLDER.format(exist_ok=False), "--explore", "20")
    assert done.outcome == "error" and str(project.folder / "cache") in done.result["message"]


def test_state_on_disk_is_named_in_a_pass_too(project):
    done = project.run_source(LEAVES_A_FOLDER.format(exist_ok=True), "--explore", "3")
    assert done.outcome == "passed" and str(project.folder / "cache") in done.result["exploration"]["disclosures"][0]
    assert (project.folder / "cache").is_dir()


def test_a_program_that_is_not_python_is_disclosed(project):
    done = project.run_source("import subprocess; subprocess.run(['true'], check=True)", "--explore", "20")
    search = done.result["exploration"]
    assert (done.outcome, search["schedules"]) == ("passed", 1) and "uncontrolled" in search["disclosures"][0]


def test_an_unmarked_test_is_searched_although_its_import_runs_a_tool(project):
    source = """
        import os, subprocess
        from harness import in_processes

        subprocess.run(["true"])

        def test_it(tmp_path):
            cache = tmp_path / "cache"
            in_processes(lambda: os.path.exists(cache) or os.mkdir(cache), count=2) if EXPLORED else in_processes(int)

        EXPLORED = "HARNESS_EXPLORING" in os.environ  # A plain run could lose that race too.
    """
    done = project.pytest("--harness-explore", "100", project.write("test_it.py", source))
    assert done.status == 1 and "FileExistsError" in done.out and "uncontrolled" not in done.out

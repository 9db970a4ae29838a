"""Ordinary tests and scenarios under chosen schedules: the marker and --harness-explore."""

import json
from pathlib import Path

import jsonschema
import pytest

SCHEMA = json.loads((Path(__file__).parents[2] / "reports" / "schema.json").read_bytes())
# Each fixture and test leaves a line, which says whether it ran in a search.
DIARY = """
    import os, pytest

    def note(what):
        with open(os.path.join(os.path.dirname(__file__), "diary"), "a") as file:
            print("inner" if os.environ.get("HARNESS_EXPLORING") else "outer", what, file=file)

    @pytest.fixture(scope="module")
    def wide():
        note("wide")
        yield
        note("wide ends")

    @pytest.fixture
    def narrow():
        note("narrow")
        yield
        note("narrow ends")
"""


@pytest.fixture(autouse=True)
def counter(suite):
    suite.write_counter()


def write(suite, source, name="test_it.py"):
    suite.write(name, "\n        import os, threading, unittest, pytest\n        from counter import count" + source)


def searches(ran):
    return {one["target"].rpartition("::")[2]: one["exploration"] for one in ran.report["results"]}


def diary(suite):
    return (suite.folder / "diary").read_text().splitlines()


def test_a_finding_fails_the_test_and_its_last_line_repeats_it(suite):
    write(
        suite,
        """
        pytestmark = pytest.mark.explore(40)

        @pytest.mark.parametrize("locked", [False, True], ids=["a b::c/d", "locked"])
        def test_function(locked): count(3, locked)

        class TestCase(unittest.TestCase):
            def test_method(self): count()

        def test_deadlock():
            first, second = threading.Lock(), threading.Lock()
            def take(one, other):
                with one, other: pass
            thread = threading.Thread(target=take, args=[first, second])
            thread.start()
            take(second, first)
            thread.join()
        """,
    )
    ran = suite.run()
    jsonschema.validate(ran.report, SCHEMA)
    found = {"test_function[a b::c/d]": "failed", "test_method": "failed", "test_deadlock": "hung"}
    assert (ran.status, ran.tests) == (1, {**dict.fromkeys(found, "Failure"), "test_function[locked]": "Passed"})
    assert ran.findings["test_deadlock"] == ("hung", "lock_cycle")
    assert "self.value = seen + 1" in ran.texts["test_method"] and "pluggy" not in ran.texts["test_deadlock"]
    clean = searches(ran)["test_function[locked]"]
    assert clean["exhausted"] and clean["summary"] in ran.out
    assert {name: suite.replay(ran.texts[name]).outcome for name in found} == found


def test_fixtures_run_for_each_schedule_and_never_in_the_outer_pytest(suite):
    suite.write("conftest.py", DIARY)
    write(
        suite,
        """
        from conftest import note

        def test_before(wide): pass

        @pytest.mark.explore(3)
        def test_it(wide, narrow):
            note("body")
            count(3, locked=True)
        """,
    )
    assert suite.run().status == 0
    schedule = [f"inner {what}" for what in ("wide", "narrow", "body", "narrow ends", "wide ends")]
    assert diary(suite) == ["outer wide", *schedule * 3, "outer wide ends"]


def test_built_in_fixtures_and_the_typed_options_work_in_every_schedule(suite):
    suite.write("settings/other.ini", "[pytest]\npython_functions = check_*\npythonpath = ..")
    suite.write("suite/conftest.py", "def pytest_addoption(parser): parser.addoption('--folder')")
    suite.write("more.txt", "-W\nerror::UserWarning\nsuite")
    write(
        suite,
        """
        import warnings
        pytestmark = pytest.mark.explore(5)

        @pytest.fixture(scope="module")
        def elsewhere(tmp_path_factory): os.chdir(tmp_path_factory.mktemp("elsewhere"))

        @pytest.mark.explore(False)
        def check_moves(elsewhere): assert "HARNESS_EXPLORING" not in os.environ

        def check_capsys(tmp_path, monkeypatch, capsys, request):
            assert request.config.getoption("folder") == "suite" and "SEEN" not in os.environ
            pytest.raises(UserWarning, warnings.warn, "as an error")
            monkeypatch.setenv("SEEN", "1")
            (tmp_path / "new").mkdir()
            print("said")
            count(3, locked=True)
            assert capsys.readouterr().out == "said\\n"

        def check_capfd(capfd):
            os.write(1, b"said")
            count(3, locked=True)
            assert capfd.readouterr().out == "said"
        """,
        "suite/test_it.py",
    )
    more = ["@more.txt"] if pytest.version_tuple >= (8, 2) else ["-W", "error::UserWarning"]
    ran = suite.run("suite", "-xc", "settings/other.ini", "--rootdir=.", "--folder", "suite", *more)
    assert (ran.status, len(ran.tests)) == (0, 3)
    assert {name: one["schedules"] for name, one in searches(ran).items()} == {"check_capsys": 5, "check_capfd": 5}


def test_skips_and_expected_failures(suite):
    write(
        suite,
        """
        pytestmark = pytest.mark.explore(20)

        @pytest.mark.skipif("os.sep", reason="by a mark")
        def test_skip_mark(): count()
        def test_skips(): pytest.skip("by itself")
        def test_gives_up(): pytest.xfail("by itself")
        @pytest.mark.xfail(run=False)
        def test_not_run(): pass
        @pytest.mark.xfail(strict=True, raises=Exception)
        def test_known_race(): count()
        @pytest.mark.xfail(raises=KeyError)
        def test_another_exception(): count()
        @pytest.mark.xfail(strict=True)
        def test_fixed(): count(locked=True)
        """,
    )
    ran = suite.run()
    assert {name for name, outcome in ran.tests.items() if outcome != "Skipped"} == {
        "test_another_exception",
        "test_fixed",
    }
    assert "2 failed, 2 skipped, 3 xfailed" in ran.out and "by itself" in ran.texts["test_skips"]
    assert ran.findings["test_known_race"] == ("failed", None)


def test_an_error_is_neither_a_finding_nor_an_expected_failure(suite):
    write(
        suite,
        """
        pytestmark = pytest.mark.xfail

        @pytest.mark.explore(5)
        def test_missing_import(): import nowhere
        @pytest.mark.explore(5)
        def test_missing_fixture(nowhere): pass
        @pytest.mark.explore(5)
        @pytest.mark.parametrize("pid", [os.getpid()], ids=lambda pid: f"{pid}:")
        def test_other_name_each_time(pid): pass

        wrong = [pytest.mark.explore(*words) for words in ([], [0], [True], ["9"], [1.5], [1, 2])]
        @pytest.mark.parametrize("_", [pytest.param(0, marks=one) for one in [*wrong, pytest.mark.explore(n=1)]])
        def test_wrong_marker(_): pass
        """,
    )
    ran = suite.run("--strict-markers")
    assert (ran.status, list(ran.tests.values())) == (1, ["Error"] * 10)
    assert {outcome for outcome, _ in ran.findings.values()} == {"error"}
    assert all("explore(500)" in text for name, text in ran.texts.items() if "wrong_marker" in name)
    assert "harness replay" not in ran.out


@pytest.mark.parametrize("word", ["--harness-explore=0", "--harness-explore=many", "--harness-seed=-1"])
def test_a_bad_number_is_wrong_usage(suite, word):
    ran = suite.run(word)
    assert ran.status == pytest.ExitCode.USAGE_ERROR and word.partition("=")[0] in ran.out


def test_a_strict_project_may_switch_pytests_own_plugins_off(suite):
    suite.write("pytest.ini", "[pytest]\nstrict = true")
    write(
        suite,
        """
        @pytest.mark.explore(1000)
        def test_it(): count(locked=True)
        """,
    )
    ran = suite.run("-pno:cacheprovider", "-p", "no:faulthandler", "-pno:capture")
    assert ran.tests == {"test_it": "Passed"} and searches(ran)["test_it"]["exhausted"]


def test_the_inner_pytest_ignores_what_addopts_asks_of_the_session(suite):
    suite.write("conftest.py", DIARY)
    suite.write(
        "pytest.ini",
        """
        [pytest]
        faulthandler_timeout = 100
        addopts = . -n2 --cov=counter --cov-report=json:cov.json --junitxml=own.xml --harness-html=own.html
            --harness-leaks --harness-explore=4 -p xdist.plugin -p pytest_cov.plugin -p harness.plugin
        """,
    )
    write(
        suite,
        """
        import sys
        from conftest import note

        @pytest.mark.explore(1000)
        def test_it(request):
            note("body")
            assert not any(map(request.config.pluginmanager.has_plugin, ["harness-watching", "_cov", "dsession"]))
            assert not any(map(os.path.exists, ["own.xml", "own.html", "cov.json"]))
            count(3, locked=True)

        @pytest.mark.explore(1000)
        def test_race(): count()

        def test_other(): note("other")
        """,
    )
    ran = suite.run("-k", "not race")
    assert (ran.status, sorted(diary(suite))) == (0, [*["inner body"] * 4, "outer other"])
    assert searches(ran)["test_it"]["disclosures"] == []
    ran = suite.run("-k", "race", "--harness-explore=40")
    for name in ("own.html", "cov.json"):
        (suite.folder / name).unlink()
    assert suite.replay(ran.texts["test_race"]).outcome == "failed"
    assert not [*suite.folder.glob("own.*"), *suite.folder.glob("cov.json")]


@pytest.mark.parametrize(
    "words",
    [["--timeout-method=thread"], ["--harness-watch", "-o", "timeout_func_only=true"]],
    ids=["alone", "watched"],
)
def test_the_limit_of_pytest_timeout_is_the_deadline_of_a_schedule(suite, words):
    write(
        suite,
        """
        @pytest.mark.explore(5)
        @pytest.mark.timeout(2)
        def test_busy(): sum(range(10**15))

        def test_next(): pass
        """,
    )
    ran = suite.run(*words)
    assert ran.tests == {"test_busy": "Failure", "test_next": "Passed"}
    assert ran.findings["test_busy"][0] == "timed_out"


def test_the_teardown_of_a_wider_fixture_after_a_search_is_watched(suite):
    write(
        suite,
        """
        @pytest.fixture(scope="module")
        def stuck():
            yield
            threading.Event().wait()

        def test_before(stuck): pass

        @pytest.mark.explore(2)
        def test_last(): pass
        """,
    )
    ran = suite.run("--harness-watch")
    assert (ran.tests["test_last"], ran.findings["test_last (teardown)"]) == ("Error", ("hung", "never_signalled"))
    assert "supervisor" not in ran.texts["test_last"]


def test_the_option_runs_a_test_without_threads_once_and_as_usual(suite):
    suite.write("conftest.py", DIARY)
    write(
        suite,
        """
        state = []

        def test_first(wide, narrow): state.append(1)
        def test_needs_the_first(wide): assert state
        def test_fails(): import nowhere
        def test_skips(): pytest.skip()
        def test_no_fixture(nowhere): pass
        @pytest.mark.xfail
        def test_expected(): assert False
        @pytest.mark.explore(False)
        def test_left_out(narrow): count(locked=True)
        """,
    )
    plain, written = suite.run(), diary(suite)
    ran = suite.run("--harness-explore=100")
    assert (ran.status, ran.tests, diary(suite)) == (plain.status, plain.tests, written * 2)
    assert [(one["schedules"], one["exhausted"]) for one in searches(ran).values()] == [(1, True)] * 2


def test_the_option_searches_the_tests_that_use_threads(suite):
    write(
        suite,
        """
        from concurrent.futures import ThreadPoolExecutor
        pool = ThreadPoolExecutor(1)

        @pytest.fixture
        def exclusive():
            os.mkdir("taken")
            yield
            os.rmdir("taken")

        def test_race(): count()
        def test_clean(exclusive): count(3, locked=True)
        def test_starts_the_pool(): pool.submit(int).result()
        def test_reuses_the_pool(): pool.submit(int).result()
        def test_needs_an_earlier_test():
            assert pool._threads
            pool.submit(int).result()
        def test_fails_only_here():
            count(locked=True)
            assert "HARNESS_EXPLORING" in os.environ
        def test_hangs(): threading.Event().wait()
        @pytest.mark.xfail(strict=True)
        def test_known_race(): count()
        """,
    )
    ran = suite.run("--harness-explore=20")
    assert {name: outcome for name, outcome in ran.tests.items() if outcome != "Passed"} == {
        **dict.fromkeys(["test_race", "test_fails_only_here", "test_hangs"], "Failure"),
        "test_known_race": "Skipped",
    }
    assert all(searches(ran)[name]["schedules"] > 1 for name in ("test_clean", "test_reuses_the_pool"))
    assert ran.findings["test_needs_an_earlier_test"] == ("skipped", None) and "Not searched" in ran.out
    assert ran.findings["test_hangs"] == ("hung", "never_signalled")
    assert suite.replay(ran.texts["test_race"]).outcome == "failed"


def test_a_marked_test_can_be_explored_where_the_plugin_is_missing(suite):
    suite.write("test_it.py", "import counter, pytest\n@pytest.mark.explore(5)\ndef test_it(): counter.count()")
    done = suite.project.harness("run", "--explore=40", "--", "pytest", "--strict-markers", env=suite.variables)
    assert done.outcome == "failed" and done.result["exploration"]["replay"]


def test_the_option_and_the_seed_reach_scenarios(suite):
    suite.write("s.py", "from counter import count\nfrom harness import scenario\n@scenario(runs=2)\ndef a(): count()")
    first, again = (suite.run("--harness-explore=50", "--harness-seed=7") for _ in range(2))
    assert first.tests == {"a[run1]": "Failure", "a[run2]": "Failure"}
    assert [one["exploration"]["seed"] for one in first.report["results"]] == [7, 8]
    assert searches(first)["a"]["replay_text"] == searches(again)["a"]["replay_text"]
    assert suite.replay(first.texts["a[run1]"]).outcome == "failed"


@pytest.mark.parametrize("words", [[], ["-n2"]], ids=["alone", "xdist"])
def test_github_gets_an_annotation_for_what_fails_the_job_only(suite, words):
    suite.write("s.py", "from harness import scenario\n@scenario(catches='global_hooks')\ndef misses(): pass")
    write(
        suite,
        """
        @pytest.mark.explore(20)
        def test_race(): count()
        @pytest.mark.explore(20)
        @pytest.mark.xfail
        def test_known_race(): count()
        """,
    )
    ran = suite.run(*words, env={"GITHUB_ACTIONS": "true"})
    scenario, race = [line for line in ran.out.splitlines() if line.startswith("::error ")]
    assert "file=s.py" in scenario and "file=counter.py,line=" in race and "test_race" in race

"""Runs as separate items, spread by xdist over processes and over ssh, and judged on the controller."""

import getpass
import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin:/usr/local/sbin")
# Each run takes a ticket, so that exactly one of a build's runs differs, whichever worker makes it.
REPEATED = """
    import os
    from harness import Outcome, scenario

    def is_first(name):
        try:
            os.mkdir(name + os.environ["REFERENCE_ENGINE_BUGS"])
        except FileExistsError:
            return False
        return True

    @scenario(catches="global_hooks", symptom=Outcome.FAILED, runs=3)
    def rare():
        assert not (os.environ["REFERENCE_ENGINE_BUGS"] and is_first("rare"))

    @scenario(catches="global_hooks", runs=3)
    def never(): pass

    @scenario(catches="global_hooks", runs=2)
    def unfixed():
        assert not is_first("unfixed")
"""
SEARCHES = """
    import os, pytest
    from counter import count
    from harness import Outcome, scenario

    @scenario(catches="global_hooks", symptom=Outcome.FAILED, explore=101)
    def counts():
        count(5, locked=not os.environ["REFERENCE_ENGINE_BUGS"])

    @pytest.mark.explore(101)
    @pytest.mark.parametrize("threads", [5])
    def test_locked(threads):
        count(threads, locked=True)
"""


def failures(ran):
    return sorted(name.rpartition("-run")[0] for name, outcome in ran.tests.items() if outcome != "Passed")


@pytest.mark.parametrize("words", [[], ["-n2"]], ids=["alone", "xdist"])
def test_the_buggy_side_needs_one_run_and_the_fixed_side_all(suite, words):
    suite.write("s.py", REPEATED)
    ran = suite.run(*words)
    assert (ran.status, len(ran.tests), len(ran.report["results"])) == (1, 16, 16)
    assert failures(ran) == ["never[reference+global_hooks", "unfixed[reference"]
    rates = {one["target"]: one["buggy_rate"] for one in ran.report["comparisons"]}
    assert [rates["s.py::rare"][key] for key in ("failures", "runs")] == [1, 3]
    again = suite.run("--lf", "--collect-only", "-q", "s.py", "-k", "never")
    assert again.out.count("never[reference+global_hooks-run") == 3


@pytest.mark.parametrize(("selected", "status"), [("rare and hooks", 0), ("never and hooks and not run2", 1)])
def test_the_exit_status_follows_the_verdict_on_the_selected_runs(suite, selected, status):
    suite.write("s.py", REPEATED)
    assert suite.run("-n2", "-k", selected).status == status


def test_a_killed_worker_loses_no_finished_result(suite):
    suite.write(
        "s.py",
        """
        import os, time
        from harness import scenario

        @scenario
        def before(): pass

        @scenario
        def kills_its_worker():
            os.kill(int(os.environ["HARNESS_SUPERVISOR_PID"]), 9)
            time.sleep(1000)

        @scenario
        def later(): pass
        """,
    )
    ran = suite.run("--tx", "popen", "--dist=load")
    outcomes = {name: outcome for name, (outcome, _) in ran.findings.items()}
    assert (ran.status, outcomes) == (1, {"before": "passed", "kills_its_worker": "error", "later": "passed"})


def test_the_controller_chooses_where_replay_files_go(suite):
    suite.write("inner/kept.json", "mine")
    suite.write("inner/test_it.py", "def test_it(): pass")
    suite.write(
        "inner/conftest.py",
        """
        import os, pytest
        from harness import Outcome
        from harness.plugin.results import collector
        from harness.model.results import Exploration, Result

        @pytest.hookimpl(wrapper=True)
        def pytest_runtest_makereport(call):
            report = yield
            if call.when == "call":
                paths = "kept.json", "../up", os.path.abspath("../absolute"), ".."
                searches = {path: Exploration(1, replay=path, replay_text=path) for path in paths}
                runs = [
                    Result(path, "b", Outcome.FAILED, command=f"harness replay <{path}>", exploration=one)
                    for path, one in searches.items()
                ]
                collector.attach(report, runs)
                report.outcome, report.longrepr = "failed", "\\n".join(run.command for run in runs)
            return report
        """,
    )
    inner = type(suite)(type(suite.project)(suite.folder / "inner"), suite.temporary)
    ran = inner.run("--tx", "popen", "--dist=load")
    written = [Path(result["exploration"]["replay"]) for result in ran.report["results"]]
    assert {path.parent for path in written} == {inner.folder / ".harness" / "replays"}
    assert [path.read_text() for path in written] == [result["target"] for result in ran.report["results"]]
    assert ran.texts["test_it"].splitlines()[-4:] == [
        f"harness replay .harness/replays/{path.name}" for path in written
    ]
    assert (inner.folder / "kept.json").read_text() == "mine"
    assert not (suite.folder / "up").exists() and not (suite.folder / "absolute").exists()


def test_the_parts_of_a_search_are_items_and_make_one_result(suite):
    suite.write_counter()
    suite.write("test_it.py", SEARCHES)
    ran = suite.run("-n2")
    assert (ran.status, set(ran.tests.values())) == (0, {"Passed"})
    assert set(ran.tests) == {
        *(f"counts[{build}{part}]" for build in ("reference", "reference+global_hooks") for part in ("", "-seeds2")),
        *("test_locked[5]", "test_locked[5-seeds2]"),
    }
    assert [one["verdict"] for one in ran.report["comparisons"]] == ["fixed"]
    clean = [one["exploration"]["schedules"] for one in ran.report["results"] if one["outcome"] == "passed"]
    assert (len(ran.report["results"]), clean) == (3, [101, 101])


@pytest.mark.parametrize("build", ["reference+global_hooks", "reference"])
def test_the_buggy_side_needs_one_part_and_the_fixed_side_all(suite, build):
    suite.write(
        "s.py",
        """
        import os
        from harness import scenario

        @scenario(catches="global_hooks", explore=100)
        def second_part_only():
            assert "%s-seeds2" not in os.environ["PYTEST_CURRENT_TEST"]
        """.replace("%s", build),
    )
    ran = suite.run("-n2")
    verdicts = [one["verdict"] for one in ran.report["comparisons"]]
    assert (ran.status, verdicts) == ((1, ["regressed"]) if build == "reference" else (0, ["fixed"]))
    if ran.status:
        failed = json.loads((suite.folder / ".pytest_cache/v/cache/lastfailed").read_text())
        assert set(failed) == {"s.py::second_part_only[reference]", "s.py::second_part_only[reference+global_hooks]"}


@pytest.fixture
def ssh_config(tmp_path_factory):
    """A client's configuration for the host `far`, which is a real sshd on loopback."""
    if not (SSHD and shutil.which("ssh")):
        pytest.skip("sshd is missing: install openssh-server")
    if os.geteuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)  # the service's start script would make it
    folder = tmp_path_factory.mktemp("sshd")
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "server").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\nPidFile none\n"
        f"StrictModes no\nUsePAM no\nAuthenticationMethods publickey\nSetEnv HOME={folder}\n"
    )
    (folder / "client").write_text(
        f"Host far\nHostName 127.0.0.1\nPort {port}\nUser {getpass.getuser()}\nIdentityFile {folder}/user\n"
        f"IdentitiesOnly yes\nIdentityAgent none\nUserKnownHostsFile {folder}/known\nBatchMode yes\n"
    )
    with subprocess.Popen([SSHD, "-D", "-e", "-f", folder / "server"], stderr=subprocess.PIPE, text=True) as server:
        try:
            assert any("Server listening" in line for line in server.stderr)
            yield folder / "client"
        finally:
            server.terminate()


def over_ssh(suite, ssh_config):
    spec = f"2*ssh=far//ssh_config={ssh_config}//python={sys.executable}//chdir={suite.folder / 'far'}"
    spec += "".join(f"//env:{name}={value}" for name, value in suite.variables.items())
    return "--tx", spec, "--dist=load", "--ignore=pytest", "--ignore=_pytest"


def near_side(suite):
    (suite.folder / "near").mkdir(exist_ok=True)
    return type(suite)(type(suite.project)(suite.folder / "near"), suite.temporary)


def test_workers_over_ssh_share_no_disk_with_the_controller(suite, ssh_config):
    suite.write("far/pytest.ini", "[pytest]")
    suite.write(
        "far/test_hangs.py",
        """
        import ctypes, os, threading

        def test_is_remote(): assert "SSH_CONNECTION" in os.environ
        def test_event(): threading.Event().wait()
        def test_mutex():
            mutex = ctypes.create_string_buffer(64)
            for _ in range(2): ctypes.PyDLL(None).pthread_mutex_lock(mutex)
        def test_after(): pass
        """,
    )
    suite.write(
        "far/s.py",
        """
        import os, threading
        from harness import Outcome, scenario

        @scenario(catches="global_hooks", symptom=Outcome.HUNG, runs=2)
        def hangs():
            if os.environ["REFERENCE_ENGINE_BUGS"]:
                threading.Event().wait()
        """,
    )
    far, near = suite.folder / "far", near_side(suite)
    ran = near.run("--harness-watch", *over_ssh(suite, ssh_config))
    assert {name for name, outcome in ran.tests.items() if outcome != "Passed"} == {"test_event", "test_mutex"}
    assert (ran.status, len(ran.tests), [one["verdict"] for one in ran.report["comparisons"]]) == (1, 8, ["fixed"])
    assert ran.findings["test_event"] == ("hung", "never_signalled") and "self_wait" in ran.texts["test_mutex"]
    assert not (far / "report.json").exists()
    suite.assert_nothing_is_left()


def test_a_finding_made_over_ssh_replays_on_the_controller(suite, ssh_config):
    for side in ("near", "far"):
        suite.write(f"{side}/pytest.ini", "[pytest]")
        suite.write_counter(side)
        suite.write(f"{side}/test_it.py", SEARCHES.replace("locked=True", "locked=False"))
    near = near_side(suite)
    ran = near.run(*over_ssh(suite, ssh_config))
    assert {name for name, outcome in ran.tests.items() if outcome != "Passed"} == {
        "test_locked[5]",
        "test_locked[5-seeds2]",
    }
    assert (len(ran.tests), [one["verdict"] for one in ran.report["comparisons"]]) == (6, ["fixed"])
    suite.assert_nothing_is_left()
    shutil.rmtree(suite.folder / "far")
    found = [one for one in ran.report["results"] if one["outcome"] == "failed"]
    assert [Path(one["exploration"]["replay"]).parent for one in found] == [near.folder / ".harness" / "replays"] * 2
    for text in (ran.texts["test_locked[5-seeds2]"], *(one["command"] for one in found)):
        assert near.replay(text).outcome == "failed"

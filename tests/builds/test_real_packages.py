"""A real bug and real build backends. These need the package index."""

import pytest
from workshop import BUGGY, FIXED, Workshop

FORK_WHILE_LOGGING = """
    import os, threading
    from loguru import logger

    writing, forked = threading.Event(), threading.Event()

    def sink(message):
        if not writing.is_set():
            writing.set()
            forked.wait(2)  # the fixed release's fork waits for the sink

    logger.remove()
    logger.add(sink)
    threading.Thread(target=lambda: logger.info("parent")).start()
    writing.wait()
    if os.fork() == 0:
        logger.info("child")
        os._exit(0)
    forked.set()
    os.wait()
"""
HATCH = """
    [build-system]
    requires = ["hatchling", "hatch-vcs"]
    build-backend = "hatchling.build"
    [project]
    name = "lib"
    dynamic = ["version"]
    [tool.hatch.version]
    source = "vcs"
"""
SETUP = "import setuptools\nsetuptools.setup(name='lib', version='1.0', packages=['lib'])"


@pytest.fixture
def online(project, tmp_path_factory, monkeypatch):
    shop = Workshop(project, tmp_path_factory.mktemp("outside"))
    monkeypatch.setenv("HARNESS_CACHE_DIR", str(shop.cache))
    return shop


def test_loguru_hangs_after_a_fork_until_0_5(online):
    done = online.compare("pip:loguru==0.4.1", "pip:loguru==0.5.0", online.write("fork.py", FORK_WHILE_LOGGING))
    assert done.verdicts == ["fixed"]
    buggy = done.report["results"][0]
    assert (buggy["outcome"], buggy["cause"]["kind"]) == ("hung", "lock_held_at_fork")


@pytest.mark.parametrize("files", [{"pyproject.toml": HATCH}, {"setup.py": SETUP}], ids=["hatchling", "setuptools"])
def test_backends_from_a_subfolder(online, files):
    online.git("init", "-q")
    online.commit({**files, "lib/__init__.py": BUGGY})
    online.git("tag", "v1.0")
    online.commit({"lib/__init__.py": FIXED})
    online.project.folder /= "lib"
    done = online.run("git:v1.0", "../check.py")
    assert (done.outcome, done.result["installed"]["packages"]) == ("failed", ["lib==1.0"])


def test_rerunfailures_beside_xdist_does_not_cost_a_search_its_claim(online):
    online.write("pytest.ini", "[pytest]\nstrict = true\naddopts = -n2 --reruns 2")
    online.write(
        "test_it.py",
        """
        import threading, pytest

        @pytest.mark.xdist_group("one")
        def test_it(worker_id):
            assert threading.active_count() == 1
            thread = threading.Thread()
            thread.start()
            thread.join()
        """,
    )
    done = online.run("pip:pytest pytest-xdist pytest-rerunfailures", "--explore", "50", "--", "pytest")
    assert (done.outcome, done.result["exploration"]["exhausted"]) == ("passed", True)

"""Environments are made once, whole, and for what their files now hold."""

import os
import shutil
import signal
import sys
import time

import pytest
from workshop import BUGGY, FIXED, offline_workshop  # noqa: F401  (the `shop` fixture)


def start(shop, build, *words):
    return shop.project.start([sys.executable, "-m", "harness", "run", "--build", build, *(words or ["check.py"])])


def wait_for(path, process):
    while not path.exists():
        assert process.poll() is None, process.communicate()
        time.sleep(0.02)


def test_a_cached_build_needs_no_index(shop):
    shop.release("1")
    assert shop.run("pip:lib==1").outcome == "passed"
    shutil.rmtree(shop.wheels)
    shutil.rmtree(shop.outside / "uv")
    assert shop.run("pip:lib==1").outcome == "passed"


@pytest.mark.parametrize("form", ["{path}", "lib @ {url}"])
def test_a_changed_wheel_is_a_new_build(shop, form):
    for source, outcome in ((BUGGY, "failed"), (FIXED, "passed")):
        wheel = shop.release("1", source)
        assert shop.run("pip:" + form.format(path=wheel, url=wheel.as_uri())).outcome == outcome


def test_a_changed_folder_is_a_new_build(shop):
    shop.repository({"lib.py": "code/build/lib.py"})
    for source, outcome in ((BUGGY, "failed"), (FIXED, "passed")):
        shop.write("code/build/lib.py", source)
        assert shop.run("pip:.").outcome == outcome


def test_processes_and_xdist_workers_share_one_build(shop):
    log = shop.outside / "log"
    shop.repository()
    shop.commit({"lib.py": FIXED, "before_build.py": f"print('built', file=open({str(log)!r}, 'a'))"})
    shop.write("test_it.py", "from harness import scenario\n@scenario()\ndef a(): pass\n@scenario()\ndef b(): pass")
    with start(shop, "git:HEAD") as one, start(shop, "git:main") as other:
        assert shop.project.pytest("-n2", "--harness-build=git:HEAD", "test_it.py").status == 0
        assert (one.wait(), other.wait()) == (0, 0)
    assert log.read_text().split() == ["built"]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_an_interrupted_build_is_made_again(shop, number):
    began = shop.outside / "began"
    stall = f"import time\nif not os.path.exists({str(began)!r}):\n    os.mkdir({str(began)!r})\n    time.sleep(100)"
    shop.repository()
    shop.commit({"lib.py": FIXED, "before_build.py": stall})
    with start(shop, "git:HEAD") as process:
        wait_for(began, process)
        process.send_signal(number)
        assert process.wait() not in (0, 1)
    assert shop.run("git:HEAD").outcome == "passed"


def test_pruning_spares_what_is_recent_in_use_or_not_ours(shop):
    for version in "12":
        shop.release(version)
    shop.run("pip:lib==1")
    (old,) = shop.environments()
    os.utime(f"{old}.use", (0, 0))
    shop.run("pip:lib==2")
    (shop.cache / "theirs").mkdir()
    listing = shop.harness("builds").out
    assert "pip:lib==1" in listing and "pip:lib==2" in listing
    shop.harness("builds", "--prune", "--older-than", "30")
    (recent,) = shop.environments()
    assert recent != old
    with start(shop, "pip:lib==2", shop.write("stay.py", "import time; open('began', 'w'); time.sleep(100)")) as user:
        wait_for(shop.folder / "began", user)
        shop.harness("builds", "--prune")
        user.terminate()
    assert shop.environments() == [recent]
    shop.harness("builds", "--prune")
    assert [path.name for path in shop.cache.iterdir() if path.is_dir()] == ["theirs"]

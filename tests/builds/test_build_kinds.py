"""Every kind of build, through every door, and what becomes of one that cannot be made."""

import json
import re
import sys
from pathlib import Path

import jsonschema
import pytest
from workshop import BUGGY, FIXED, offline_workshop  # noqa: F401  (the `shop` fixture)

from harness import config
from harness.builds import spec
from harness.model.errors import UsageError

SCHEMA = json.loads((Path(__file__).parents[2] / "reports/schema.json").read_text())


def test_releases_are_compared_and_recorded(shop):
    shop.release("1", BUGGY)
    shop.release("2", metadata="Requires-Dist: other\n")
    shop.release("7", name="other")
    done = shop.compare("pip:lib==1", "pip:lib>1")
    assert (done.status, done.verdicts) == (0, ["fixed"])
    installed = [result["installed"] for result in done.report["results"]]
    assert [one["packages"] for one in installed] == [["lib==1"], ["lib==2", "other==7"]]
    assert installed[0]["python"] == sys.version.split()[0]
    jsonschema.validate(done.report, SCHEMA)


def test_every_kind_in_a_scenario_and_in_pytest(shop):
    shop.release("1", BUGGY)
    wheel = shop.release("2")
    shop.repository()
    shop.commit({"lib.py": FIXED})
    with open(shop.folder / "pyproject.toml", "a") as file:
        file.write('[tool.harness.builds.new]\nrequires = ["lib==2"]\n')
    source = """
        from harness import scenario

        @scenario(buggy="pip:lib==1", fixed="git:HEAD")
        def works():
            import lib
            assert lib.OK
    """
    name = shop.write("test_it.py", source)
    assert shop.harness("compare", f"{name}::works").verdicts == ["fixed"]
    (old,) = [one for one in shop.environments() if list(one.glob("lib/*/site-packages/lib-1.dist-info"))]
    builds = ["new", f"pip:{wheel}", "git:HEAD", sys.executable, "reference", "pip:lib==1", str(old)]
    done = shop.project.pytest(name, "--harness-json=report.json", *[f"--harness-build={one}" for one in builds])
    outcomes = {result["build"]: result["outcome"] for result in done.report["results"]}
    assert [outcomes[one] for one in builds] == ["passed"] * 5 + ["failed"] * 2


def test_the_oldest_interpreter_gets_an_environment_and_its_pins(shop, python):
    python("3.6")
    shop.release("1")
    shop.write("lib.py", BUGGY)
    done = shop.run("pip3.6:lib")
    assert done.outcome == "passed"
    assert done.result["installed"]["python"].startswith("3.6")


@pytest.mark.parametrize("version", ["3.6", "3.13"])
def test_an_interpreter_as_it_is(shop, python, version):
    python(version)
    shop.write("lib.py", FIXED)
    done = shop.run(f"python{version}")
    assert (done.outcome, done.result["installed"]["python"].rpartition(".")[0]) == ("passed", version)


@pytest.mark.parametrize(
    ("typed", "meant"), [("HEAD~1", "git:HEAD~1"), ("3.8", "python3.8"), ("lib==1", "pip:lib==1"), (".", "pip:HERE")]
)
def test_a_build_without_its_kind_gets_the_right_form(tmp_path, monkeypatch, typed, meant):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "setup.py").touch()
    with pytest.raises(UsageError, match=re.escape(repr(meant.replace("HERE", str(tmp_path))))):
        spec.parse(typed, config.Config(str(tmp_path)))


@pytest.mark.parametrize(("key", "value"), [("requires", '["lib=1"]'), ("git", '"git:HEAD"'), ("python", '"./absent"')])
def test_a_mistake_in_a_named_build_names_its_key(tmp_path, key, value):
    (tmp_path / "pyproject.toml").write_text(f"[tool.harness.builds.old]\n{key} = {value}")
    with pytest.raises(UsageError, match=re.escape(f"tool.harness.builds.old.{key}")):
        spec.parse("old", config.load(str(tmp_path)))


def test_python_2_runs_as_it_is_but_gets_no_environment(shop, python):
    python("2.7")
    assert shop.run("python2.7", shop.write("old.py", "print 'hello'")).outcome == "passed"
    assert shop.run("pip2.7:lib").outcome == "error"


def test_a_shim_that_exits_127_is_passed_over(shop):
    name = "python{}.{}".format(*sys.version_info)
    shim = shop.folder / shop.write(f"shims/{name}", "#!/bin/sh\nexit 127\n")
    shim.chmod(0o755)
    real = shop.outside / "versions/3/bin" / name
    real.parent.mkdir(parents=True)
    real.symlink_to(Path(sys.executable).resolve())
    done = shop.run(name, shop.write("empty.py", ""), env={"PATH": str(shim.parent), "PYENV_ROOT": str(shop.outside)})
    assert (done.outcome, done.result["installed"]["interpreter"]) == ("passed", str(real))


@pytest.mark.parametrize(
    ("build", "reason"), [("python3.99", "uv python install 3.99"), ("pip3.99:lib", "3.99"), ("pip:lib", "absent")]
)
def test_a_build_that_cannot_be_made_is_an_error(shop, build, reason):
    shop.release("1", metadata="Requires-Dist: absent\n")
    done = shop.run(build)
    assert (done.status, done.outcome, done.result["installed"]) == (3, "error", None)
    assert reason in done.result["message"]
    assert not shop.environments()
    jsonschema.validate(done.report, SCHEMA)


@pytest.mark.parametrize(
    ("source", "words", "status"),
    [
        ("def (", [], 2),
        ("def test(): pass", ["-p", "broken"], 3),
        ("def test(): pass", ["--no-such-option"], 4),
        ("", [], 5),
        ("import pytest\ndef test(): pytest.skip()", [], 0),
    ],
)
def test_pytests_own_trouble_is_no_finding(shop, source, words, status):
    shop.offer_pytest()
    shop.write("test_it.py", source)
    shop.write("broken.py", "def pytest_collection(): raise RuntimeError")
    done = shop.run("pip:pytest", "--", "python", "-m", "pytest", *words)
    assert (done.outcome, done.result["exit_status"]) == ("error" if status else "skipped", status)

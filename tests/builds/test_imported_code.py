"""The code that runs is the build's, never the checkout's. Otherwise both sides would be the same."""

import subprocess
import sys

import pytest
from workshop import BUGGY, FIXED, offline_workshop  # noqa: F401  (the `shop` fixture)

SCENARIO = "from harness import scenario\n{}\n@scenario()\ndef works():\n    assert OK\n"


def outcomes(shop, build, module, folder, pytest_too=True):
    """The checkout is fixed and the build is not, so each way in must fail."""
    take = f"from {module} import OK"
    shop.write("check.py", f"{take}\nassert OK")
    shop.write("story.py", SCENARIO.format(take))
    shop.write("tests/test_it.py", f"{take}\ndef test_it():\n    assert OK")
    shop.write("conftest.py", take)
    shop.write("pytest.ini", f"[pytest]\npythonpath = {folder}")
    ways = [["check.py"], ["story.py::works"], *[["--", "pytest"]] * pytest_too]
    return {shop.run(build, *way, env={"PYTHONPATH": str(shop.folder / folder)}).outcome for way in ways}


@pytest.mark.parametrize(
    ("folder", "file", "module"),
    [
        (".", "lib/__init__.py", "lib"),
        ("src", "lib/__init__.py", "lib"),
        (".", "lib.py", "lib"),
        (".", "space/lib/__init__.py", "space.lib"),
    ],
)
def test_layouts(shop, folder, file, module):
    shop.offer_pytest()
    shop.repository({file: f"{folder}/{file}"})
    shop.commit({f"{folder}/{file}": BUGGY})
    shop.write(f"{folder}/{file}", FIXED)
    assert outcomes(shop, "git:HEAD", module, folder) == {"failed"}


def test_a_strict_pytest_without_its_cache_is_given_no_place_for_one(shop):
    shop.offer_pytest()
    shop.repository({"lib.py": "lib.py"})
    shop.commit({"lib.py": FIXED})
    shop.write("test_it.py", "def test_it(): pass")
    assert shop.run("git:HEAD", "--", "pytest", "--strict-config", "-p", "no:cacheprovider").outcome == "passed"


@pytest.mark.parametrize("mode", ["prepend", "importlib"])
def test_tests_inside_the_package_are_the_working_trees(shop, mode):
    shop.offer_pytest()
    tests = ["lib/tests/test_a.py", "lib/test_b.py", "lib/c_test.py"]
    old = {name: "" for name in [*tests, "lib/tests/__init__.py", "lib/conftest.py"]} | {"lib/__init__.py": BUGGY}
    shop.repository({name: name for name in old})
    shop.commit(old)
    shop.write("lib/__init__.py", FIXED)
    shop.write("lib/conftest.py", "import pytest\n@pytest.fixture\ndef new(): pass")
    for name in tests:
        shop.write(name, "import lib\ndef test_it(new):\n    assert not lib.OK")
    done = shop.run("git:HEAD", "--", "pytest", f"--import-mode={mode}")
    assert done.outcome == "passed" and "3 passed" in done.result["stdout"]["head"]


def test_a_part_of_the_library_that_is_called_test(shop):
    shop.repository({name: name for name in ("lib/__init__.py", "lib/test.py")})
    shop.commit({"lib/__init__.py": "", "lib/test.py": BUGGY})
    shop.write("lib/test.py", FIXED)
    shop.write("check.py", "from lib.test import OK\nassert OK")
    assert shop.run("git:HEAD").outcome == "failed"


def test_a_backport_stays_behind_the_standard_library(shop):
    shop.release("1", "", name="fractions")
    assert shop.run("pip:fractions", shop.write("check.py", "from fractions import Fraction")).outcome == "passed"


def test_a_library_that_pytest_loads_as_a_plugin(shop):
    shop.offer_pytest()
    shop.release("1", BUGGY)
    shop.write("lib/__init__.py", FIXED)
    shop.write("test_it.py", "import lib\ndef test_it():\n    assert lib.OK")
    assert shop.run("pip:lib==1", "--", "python", "-m", "pytest", "-p", "lib").outcome == "failed"


def make_environment(folder):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return next(folder.glob("lib/*/site-packages"))


@pytest.mark.parametrize(("module", "editable"), [("lib", False), ("space.lib", False), ("lib", True)])
def test_an_environment_given_by_path(shop, module, editable):
    site, file = make_environment(shop.outside / "env"), module.replace(".", "/") + "/__init__.py"
    (site / "old.pth").write_text(str(shop.outside / "old"))
    shop.write((shop.outside / "old" if editable else site) / file, BUGGY)
    shop.write(file, FIXED)
    assert outcomes(shop, shop.outside / "env", module, ".", pytest_too=False) == {"failed"}


def test_an_editable_install_beside_the_harness(shop):
    shop.release("1", BUGGY)
    shop.write("src/lib.py", FIXED)
    site = make_environment(shop.outside / "own")
    ours = [f"import site; site.addsitedir({path!r})" for path in sys.path if path.endswith("-packages")]
    (site / "own.pth").write_text("\n".join([str(shop.folder / "src"), *ours]))
    words = ["compare", "--json", "report.json", "--buggy", "pip:lib==1", "--fixed", "current", "check.py"]
    assert shop.project.call([shop.outside / "own/bin/python", "-m", "harness", *words]).verdicts == ["fixed"]

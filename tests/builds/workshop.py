"""Packages and repositories for the tests of builds, made with no network."""

import importlib.util
import json
import os
import subprocess
from pathlib import Path

import pluggy
import pytest
import tiny_backend

BUGGY, FIXED = "OK = False\n", "OK = True\n"
CHECK = "import lib\nassert lib.OK\n"
TEST = "import lib\ndef test_it():\n    assert lib.OK\n"
PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "tiny_backend"\nbackend-path = ["."]\n'
_PYTEST = "pytest _pytest py pluggy iniconfig packaging pygments exceptiongroup tomli typing_extensions"


class Workshop:
    """A project that has check.py, beside a folder of wheels and a cache of its own."""

    def __init__(self, project, outside):
        self.project, self.outside = project, outside
        self.folder, self.write, self.harness = project.folder, project.write, project.harness
        self.wheels, self.cache = outside / "wheels", outside / "cache"
        self.wheels.mkdir()
        self.write("check.py", CHECK)

    def release(self, version, source=FIXED, metadata="", name="lib"):
        return tiny_backend.write_wheel(self.wheels, name, version, {f"{name}/__init__.py": source}, metadata)

    def offer_pytest(self):
        """Links to the real one, without its plugins. They are much quicker to install than a copy."""
        links = self.outside / "linked-packages"
        links.mkdir()
        for spec in filter(None, map(importlib.util.find_spec, _PYTEST.split())):
            path = Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)
            (links / path.name).symlink_to(path)
        tiny_backend.write_wheel(self.wheels, "pluggy", pluggy.__version__, {})  # it reads its own metadata
        script = "[console_scripts]\npytest = pytest:console_main\n"
        files = {"linked.pth": f"{links}\n", "INFO/entry_points.txt": script}
        tiny_backend.write_wheel(self.wheels, "pytest", pytest.__version__, files, "Requires-Dist: pluggy\n")

    def git(self, *words):
        settings = ["-c", "user.name=A", "-c", "user.email=a@example.org", "-c", "maintenance.auto=false"]
        return subprocess.check_output(["git", *settings, *map(str, words)], cwd=self.folder, text=True).strip()

    def repository(self, contents=None):
        self.git("init", "-q", "-b", "main")
        self.write(".gitignore", "report.json\n")
        self.write("pyproject.toml", PYPROJECT)
        self.write("tiny_backend.py", Path(tiny_backend.__file__).read_text())
        self.write("contents.json", json.dumps({"lib.py": "lib.py"} if contents is None else contents))

    def commit(self, files=()):
        for name, text in dict(files).items():
            self.write(name, text)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "A change")
        return self.git("rev-parse", "HEAD")

    def run(self, build, *words, **options):
        return self.harness("run", "--build", build, *words or ["check.py"], **options)

    def compare(self, buggy, fixed, *words, command="compare", **options):
        return self.harness(command, "--buggy", buggy, "--fixed", fixed, *words or ["check.py"], **options)

    def bisect(self, buggy, fixed, *words, **options):
        return self.compare(buggy, fixed, *words, command="bisect", **options)

    def environments(self):
        return sorted(path.parent for path in self.cache.glob("*/pyvenv.cfg"))


@pytest.fixture(name="shop")
def offline_workshop(project, tmp_path_factory, monkeypatch):
    shop = Workshop(project, tmp_path_factory.mktemp("outside"))
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_", "GIT_"))]:
        monkeypatch.delenv(name)
    settings = {
        "HARNESS_CACHE_DIR": shop.cache,
        "UV_CACHE_DIR": shop.outside / "uv",
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_FIND_LINKS": shop.wheels,
        "PIP_NO_INDEX": 1,
        "GIT_CONFIG_GLOBAL": os.devnull,
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, str(value))
    return shop

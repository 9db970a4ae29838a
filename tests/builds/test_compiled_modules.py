"""Both sides of a comparison must run the compiled code, built with the variables that were asked for."""

import shutil
import tarfile

import pytest
from workshop import FIXED, PYPROJECT, offline_workshop  # noqa: F401  (the `shop` fixture)

# As setuptools does for `Extension(optional=True)`, it goes on if the compiler fails.
COMPILE = """
    import glob, json, os, subprocess
    contents = {"lib/__init__.py": "lib.py"}
    for source in glob.glob("*.c") if not os.environ.get("PURE") else ():
        if subprocess.run(["gcc", "-fsyntax-only", source]).returncode == 0:
            contents["lib/_speedups.so"] = source
    Path("contents.json").write_text(json.dumps(contents))
"""
LIBRARY = "import os\nOK = not os.path.exists(os.path.dirname(__file__) + '/_speedups.so')\n"  # the bug is in the C
NAMED, UNNAMED = "void *PyInit__speedups(void) { return 0; }\n", "int speed;\n"
RECORD_FLAGS = "Path('lib.py').write_text(f'FLAGS = {os.environ.get(\"CFLAGS\")!r}')"


def repository(shop, source):
    if not shutil.which("gcc"):
        pytest.skip("gcc is not installed")
    shop.repository()
    shop.commit({"before_build.py": COMPILE, "lib.py": LIBRARY, "fast.c": source})


@pytest.mark.parametrize("source", [NAMED, UNNAMED])
def test_an_extension_that_no_longer_compiles_is_an_error(shop, source):
    repository(shop, source)
    shop.write("fast.c", f"{source}int broken = misspelt;\n")
    for sides in (("git:HEAD", "git:."), ("git:.", "git:HEAD")):
        done = shop.compare(*sides)
        assert (done.verdicts, done.status) == (["error"], 3)
        assert "lib._speedups" in done.out and "fast.c:2" in done.out and "misspelt" in done.out


@pytest.mark.parametrize("source", [NAMED, UNNAMED])
def test_an_extension_may_be_removed_but_not_passed_over(shop, source):
    repository(shop, source)
    shop.write("pyproject.toml", f"{PYPROJECT}[tool.harness.builds.pure]\ngit = 'HEAD'\nenv.PURE = '1'\n")
    assert shop.compare("git:HEAD", "pure").verdicts == ["error"]
    (shop.folder / "fast.c").unlink()
    assert shop.compare("git:HEAD", "git:.").verdicts == ["fixed"]


@pytest.mark.parametrize("build", ["git:HEAD", "pip:lib==0"])
def test_other_flags_make_another_build(shop, monkeypatch, build):
    """uv has a cache of its own for what it builds from an index."""
    monkeypatch.delenv("CFLAGS", raising=False)
    shop.repository()
    shop.commit({"before_build.py": RECORD_FLAGS, "lib.py": FIXED, "check.py": "import lib\nprint(lib.FLAGS)\n"})
    with tarfile.open(shop.wheels / "lib-0.tar.gz", "w:gz") as archive:
        archive.add(shop.folder, "lib-0")

    def flags(**variables):
        return shop.run(build, env=variables).result["stdout"]["head"].strip()

    assert [flags(CFLAGS="-O1"), flags(), flags(CFLAGS="-O2"), flags(UNRELATED="1")] == ["-O1", "None", "-O2", "None"]
    assert len(shop.environments()) == 3

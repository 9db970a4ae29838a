"""`git:` builds in repositories as they are found."""

import pytest
from workshop import BUGGY, CHECK, FIXED, PYPROJECT, TEST, offline_workshop  # noqa: F401  (the `shop` fixture)


def listing(folder):
    paths = (path for path in folder.rglob("*") if path.name != "report.json")
    return {path: path.is_file() and (path.stat().st_mtime_ns, path.read_bytes()) for path in paths}


@pytest.fixture
def history(shop):
    shop.repository({"lib.py": "src/lib.py"})
    shop.commit({"src/lib.py": BUGGY})
    shop.git("tag", "-a", "-m", "One", "v1.0")
    shop.commit({"src/lib.py": FIXED})
    shop.git("tag", "v2.0")
    return shop


def test_a_dirty_tree_and_its_repository_are_left_alone(history):
    history.offer_pytest()
    history.write("test_it.py", TEST)
    history.git("add", "test_it.py")
    history.write("src/lib.py", BUGGY)
    before = listing(history.folder)
    hook = {"GIT_DIR": str(history.folder / ".git"), "GIT_INDEX_FILE": str(history.folder / ".git/index")}
    assert history.compare("git:.", "git:HEAD", "--", "pytest", env=hook).verdicts == ["fixed"]
    assert listing(history.folder) == before


def test_the_backend_sees_the_revisions_own_tag(history):
    done = history.compare("git:v1.0", "git:HEAD", env={"GIT_DIR": str(history.folder / ".git")})
    installed = [result["installed"] for result in done.report["results"]]
    assert [one["packages"] for one in installed] == [["lib==1.0"], ["lib==2.0"]]
    assert [one["commit"] for one in installed] == history.git("rev-parse", "HEAD~1", "HEAD").split()


def test_the_working_tree_is_taken_as_it_now_is(history):
    assert history.run("git:.").outcome == "passed"
    history.write("src/lib.py", BUGGY)
    assert history.run("git:.").outcome == "failed"


@pytest.mark.parametrize("place", ["subfolder", "worktree", "shallow", "monorepo"])
def test_from_other_places(history, place):
    folder = history.outside / "copy"
    if place == "subfolder":
        folder = history.folder / "src"
    elif place == "worktree":
        history.git("worktree", "add", "-q", folder)
    elif place == "shallow":
        history.commit({"src/lib.py": BUGGY})
        history.commit({"src/lib.py": FIXED})
        history.git("clone", "-q", "--depth=2", history.folder.as_uri(), folder)
    else:
        (folder := history.folder / "part").mkdir()
        history.git("mv", "src", "pyproject.toml", "tiny_backend.py", "contents.json", "part")
        history.commit({"part/src/lib.py": BUGGY})
        history.commit({"part/src/lib.py": FIXED})
    history.project.folder = folder
    history.write("check.py", CHECK)
    before = listing(history.folder)
    assert history.compare("git:HEAD~1", "git:HEAD").verdicts == ["fixed"]
    assert listing(history.folder) == before


@pytest.mark.parametrize(("revision", "advice"), [("HEAD~9", "git log"), ("mian", "'main'")])
def test_an_unknown_revision_is_an_error(history, revision, advice):
    done = history.run(f"git:{revision}")
    assert done.outcome == "error" and advice in done.result["message"]


def test_a_folder_with_nothing_to_build_says_what_it_lacks(shop):
    assert "repository" in shop.run("git:HEAD").result["message"]
    shop.git("init", "-q")
    assert "no commits" in shop.run("git:.").result["message"]
    shop.commit()
    assert f"{shop.folder} has no pyproject.toml" in shop.run("git:HEAD").result["message"]


@pytest.mark.parametrize(
    "tables",
    [
        '[dependency-groups]\ndev = ["absent"]\ntest = [{ include-group = "more" }]\nmore = ["other"]',
        '[dependency-groups]\ndev = ["other"]',
        '[project.optional-dependencies]\ntesting = ["other"]',
    ],
    ids=["test", "dev", "extra"],
)
def test_what_the_tests_need_is_installed(history, tables):
    history.offer_pytest()
    history.release("1", name="other")
    history.write("pyproject.toml", PYPROJECT + tables)
    history.write("test_it.py", f"import other\n{TEST}")
    assert history.run("git:HEAD", "--", "pytest").outcome == "passed"


def test_a_backend_that_fails_gives_its_reason(history):
    history.commit({"before_build.py": "raise SystemExit('no compiler here')"})
    done = history.run("git:HEAD")
    assert done.outcome == "error" and "no compiler here" in done.result["message"]


def test_a_project_that_installs_nothing_is_an_error(shop):
    shop.repository({})
    shop.commit({"lib.py": FIXED})
    assert shop.run("git:HEAD").outcome == "error"

"""A `git:` build has all of its revision's files, however the repository keeps them, or it is an error."""

import shutil
import subprocess

import pytest
from test_git_builds import listing
from workshop import BUGGY, CHECK, FIXED, offline_workshop  # noqa: F401  (the `shop` fixture)

from harness.builds import checkout
from harness.builds.repository import Repository
from harness.model.errors import BuildError

LOCAL = ("-c", "protocol.file.allow=always")


def two_commits(shop):
    shop.repository({"lib.py": "src/lib.py"})
    shop.commit({"src/lib.py": BUGGY})
    shop.git("tag", "v1")
    shop.commit({"src/lib.py": FIXED})


def clone(shop, *options):
    shop.git("config", "uploadpack.allowFilter", "true")
    shop.git("clone", "-q", "--config=maintenance.auto=false", *options, shop.folder.as_uri(), shop.outside / "clone")
    return shop.outside / "clone"


def checked_out(shop, top, revision):
    (folder := shop.outside / "files").mkdir()
    checkout.of_commit(str(top), shop.git("-C", top, "rev-parse", revision), str(folder))
    return folder


@pytest.mark.parametrize("omitted", ["blob:none", "tree:0"])
def test_a_partial_clone_is_completed_and_left_alone(shop, omitted):
    two_commits(shop)
    before = listing(top := clone(shop, f"--filter={omitted}"))
    assert (checked_out(shop, top, "HEAD~1") / "src/lib.py").read_text() == BUGGY
    assert listing(top) == before


@pytest.mark.parametrize(("remote", "verdict"), [("there", "not_reproduced"), ("gone", "error")])
def test_a_file_that_a_partial_clone_lacks_is_no_bug(shop, remote, verdict):
    shop.repository()
    shop.commit(
        {
            "lib.py": FIXED,
            "data": "old",
            "before_build.py": "os.path.exists('data') or Path('lib.py').write_text('OK = 0')",
        }
    )
    shop.commit({"data": "new"})
    shop.project.folder = clone(shop, "--filter=blob:none")
    if remote == "gone":
        shutil.rmtree(shop.folder / ".git")
    shop.write("check.py", CHECK)
    assert shop.compare("git:HEAD~1", "git:HEAD").verdicts == [verdict]


def test_a_lost_object_is_an_error(shop):
    two_commits(shop)
    blob = shop.git("rev-parse", "HEAD~1:src/lib.py")
    (shop.folder / ".git/objects" / blob[:2] / blob[2:]).unlink()
    with pytest.raises(BuildError, match=r"src/lib\.py"):
        checked_out(shop, shop.folder, "HEAD~1")


@pytest.mark.parametrize("only_this_one", [True, False])
@pytest.mark.parametrize(
    ("variable", "value"), [("GIT_DEFAULT_HASH", "sha256"), ("GIT_DEFAULT_REF_FORMAT", "reftable")]
)
def test_other_formats(shop, monkeypatch, variable, value, only_this_one):
    monkeypatch.setenv(variable, value)
    two_commits(shop)
    if value not in (shop.folder / ".git/config").read_text():
        pytest.skip("reftable needs git 2.45")
    if only_this_one:
        monkeypatch.delenv(variable)
    folder = checked_out(shop, shop.folder, "HEAD~1")
    assert (folder / "src/lib.py").read_text() == BUGGY
    assert shop.git("-C", folder, "describe", "--tags", "--dirty") == "v1"


@pytest.mark.parametrize("revision", ["HEAD", "."])
def test_a_sparse_checkout_gives_the_whole_project(shop, monkeypatch, revision):
    two_commits(shop)
    top = clone(shop, "--sparse", "--filter=blob:none")
    assert not (top / "src").exists()
    (top / "check.py").unlink()
    monkeypatch.chdir(top)
    if revision == "HEAD":
        folder = checked_out(shop, top, revision)
    else:
        checkout.of_working_tree(Repository(str(top)), str(folder := shop.outside / "files"))
    assert (folder / "src/lib.py").read_text() == FIXED
    assert (folder / "check.py").exists() == (revision == "HEAD")


@pytest.fixture
def with_a_submodule(shop):
    two_commits(shop)
    shutil.copytree(shop.folder, shop.outside / "inner")
    shop.git("remote", "add", "origin", shop.outside / "outer")
    shop.git(*LOCAL, "submodule", "add", "-q", "../inner", "vendor")
    shop.git("-C", "vendor", "checkout", "-q", "HEAD~1")
    shop.commit()
    shop.git("-C", "vendor", "checkout", "-q", "main")
    shop.commit()
    return shop


def test_a_submodule_comes_from_its_local_copy(with_a_submodule):
    shop = with_a_submodule
    shutil.rmtree(shop.outside / "inner")
    before = listing(shop.folder)
    assert (checked_out(shop, shop.folder, "HEAD~1") / "vendor/src/lib.py").read_text() == BUGGY
    assert listing(shop.folder) == before


def test_a_submodule_that_the_working_tree_lacks_is_fetched(with_a_submodule, monkeypatch):
    shop = with_a_submodule
    shop.git("submodule", "deinit", "-q", "vendor")
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    monkeypatch.chdir(shop.folder)
    checkout.of_working_tree(Repository(str(shop.folder)), str(folder := shop.outside / "files"))
    assert (folder / "vendor/src/lib.py").read_text() == FIXED


def test_large_files(shop):
    if subprocess.run(["git", "lfs", "version"], capture_output=True).returncode:
        pytest.skip("git-lfs is not installed")
    shop.git("init", "-q", "-b", "main")
    shop.git("lfs", "install", "--local")
    shop.git("lfs", "track", "lib.py")
    two_commits(shop)
    assert (checked_out(shop, shop.folder, "HEAD~1") / "src/lib.py").read_text() == BUGGY

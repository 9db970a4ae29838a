"""Put a revision's files in a folder, as a repository of its own: version plugins ask git for its tags."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Collection

from ..model.errors import BuildError
from .repository import Repository, git

_SUBMODULE = "160000"
# How to reach what the user's repository lacks: a partial clone's files, large files, and submodules.
_REMOTE_SETTINGS = re.compile(r"(remote|url|http|credential|protocol|lfs|filter\.lfs)\..*|core\.sshcommand")


def of_commit(top: str, commit: str, folder: str) -> None:
    _borrow(top, commit, folder)
    _fill(top, folder, _entries(folder), "read-tree", "--reset", "-u", "HEAD")


def of_working_tree(repository: Repository, folder: str) -> None:
    top = repository.top
    _borrow(top, repository.commit("HEAD"), folder)
    git(folder, "reset", "--quiet")
    # What a sparse checkout leaves out, and a submodule that was never fetched, are unchanged, not deleted.
    unfetched = {line[2:] for line in git(top, "ls-files", "-z", "-t").split("\0") if line.startswith("S ")}
    for name in repository.working_files():
        source, copy = os.path.join(top, name), os.path.join(folder, name)
        unfetched.discard(name)
        os.makedirs(os.path.dirname(copy), exist_ok=True)
        if not os.path.isdir(source) or os.path.islink(source):
            shutil.copy2(source, copy, follow_symlinks=False)
        elif os.listdir(source):  # a submodule
            shutil.copytree(source, copy, symlinks=True, ignore=shutil.ignore_patterns(".git"), dirs_exist_ok=True)
        else:
            unfetched.add(name)
    entries = [entry for entry in _entries(folder) if entry[2] in unfetched]
    _fill(top, folder, entries, "checkout-index", "-u", "-z", "--stdin")


def _borrow(top: str, commit: str, folder: str) -> None:
    """Make a repository that reads the objects of the user's. Whatever it has to fetch, it keeps to itself."""
    common = os.path.join(top, git(top, "rev-parse", "--git-common-dir"))
    hashing = "sha1" if len(commit) == 40 else "sha256"
    git(top, "init", "--quiet", "--template=", folder, GIT_DEFAULT_HASH=hashing, GIT_DEFAULT_REF_FORMAT="files")
    tags = git(top, "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
    files = {"objects/info/alternates": os.path.join(common, "objects"), "packed-refs": tags, "HEAD": commit}
    for name, text in files.items():
        if text:
            with open(os.path.join(folder, ".git", name), "wb") as file:
                file.write(os.fsencode(text) + b"\n")
    if os.path.exists(shallow := os.path.join(common, "shallow")):
        shutil.copy(shallow, os.path.join(folder, ".git"))
    git(folder, "config", "core.hooksPath", os.devnull)
    git(folder, "config", "maintenance.auto", "false")  # after a fetch, it would go on in the background
    for setting in git(top, "config", "--local", "--includes", "--list", "-z").split("\0"):
        key, has_value, value = setting.partition("\n")
        if key == "extensions.partialclone":  # how older releases of git name the remote
            key, value = f"remote.{value}.promisor", "true"
        if re.fullmatch(r"remote\..*\.url", key) and value.startswith("."):
            value = os.path.normpath(os.path.join(top, value))
        if _REMOTE_SETTINGS.fullmatch(key):
            git(folder, "config", "--add", key, value if has_value else "true")


def _entries(folder: str) -> list[tuple[str, str, str]]:
    """The mode, the object and the name of each file."""
    lines = (line.partition("\t") for line in git(folder, "ls-tree", "-r", "-z", "HEAD").split("\0") if line)
    return [(about.split()[0], about.split()[2], name) for about, _, name in lines]


def _fill(top: str, folder: str, entries: Collection[tuple[str, str, str]], *command: str) -> None:
    """Have git write these files, and verify it: git can leave out one that it cannot read, and still exit with 0."""
    names, reason = [name for _, _, name in entries], ""
    try:
        git(folder, *command, stdin="\0".join(names))
    except BuildError as error:
        reason = str(error)
    missing = [name for name in names if not os.path.lexists(os.path.join(folder, name))]
    if missing or reason:
        raise BuildError(
            f"git could not check out {missing[0] if missing else 'all files'} from {top}. If that is a partial "
            f"clone, its remote must be in reach; otherwise run `git fsck` there.\n{reason}".strip()
        )
    for mode, commit, name in entries:
        if mode != _SUBMODULE:
            continue
        if _has_commit(os.path.join(top, name), commit):
            of_commit(os.path.join(top, name), commit, os.path.join(folder, name))
        elif os.path.exists(os.path.join(folder, ".gitmodules")):
            git(folder, "submodule", "update", "--init", "--recursive", "--", name)


def _has_commit(submodule: str, commit: str) -> bool:
    if not os.path.exists(os.path.join(submodule, ".git")):
        return False
    found = git(submodule, "cat-file", "--batch-check=%(objecttype)", stdin=f"{commit}\n", GIT_NO_LAZY_FETCH="1")
    return found == "commit"

"""Read the user's git repository. Nothing here writes to it, or to its working tree."""

from __future__ import annotations

import os
import re
import subprocess

from ..model.errors import BuildError, did_you_mean

PROJECT_FILES = frozenset({"pyproject.toml", "setup.py"})
# A hook sets these, and they would point our commands back at the user's index.
LOCAL_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")


def git(folder: str, *words: str, stdin: str = "", **settings: str) -> str:
    variables = {name: value for name, value in os.environ.items() if name not in LOCAL_VARIABLES}
    try:
        done = subprocess.run(
            ["git", "-C", folder, *words], input=os.fsencode(stdin), capture_output=True, env=variables | settings
        )
    except FileNotFoundError:
        raise BuildError("git is not on PATH. Install it.") from None
    if done.returncode:
        raise BuildError(f"git {words[0]}: {os.fsdecode(done.stderr).strip()}")
    return os.fsdecode(done.stdout).removesuffix("\n")


class Repository:
    def __init__(self, configured: str) -> None:
        """`configured` is the configuration's folder. The project need not be there, nor at the repository's top."""
        try:
            self.top = git(os.getcwd(), "rev-parse", "--show-toplevel")
        except BuildError as error:
            raise BuildError(f"Run a git: build from inside the project's repository. {error}") from None
        folder = os.path.realpath(configured)
        if os.path.commonpath([folder, self.top]) != self.top:
            folder = os.getcwd()
        while folder.startswith(self.top + os.sep) and PROJECT_FILES.isdisjoint(os.listdir(folder)):
            folder = os.path.dirname(folder)
        self.project, self.subfolder = folder, os.path.relpath(folder, self.top)

    def commit(self, revision: str) -> str:
        try:
            return git(self.top, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        except BuildError:
            raise BuildError(f"{revision!r} is not a revision of {self.top}. {self._advice(revision)}") from None

    def _advice(self, revision: str) -> str:
        if git(self.top, "rev-parse", "--is-shallow-repository") == "true":
            return "This is a shallow clone: run `git fetch --unshallow --tags` first."
        if not (names := git(self.top, "for-each-ref", "--format=%(refname:short)").split()):
            return "It has no commits yet: make one first."
        near = [] if re.search(r"[~^]", revision) else ["HEAD", *names]
        return did_you_mean(revision, near, "`git log --oneline --decorate --all` shows those that it has.")

    def subject(self, commit: str) -> str:
        return git(self.top, "log", "-1", "--no-show-signature", "--format=%s", commit)

    def between(self, older: str, newer: str) -> dict[str, list[str]]:
        """The commits that lead from `older` to `newer`, with their parents, oldest first. Empty if none do."""
        lines = git(
            self.top, "rev-list", "--ancestry-path", "--topo-order", "--reverse", "--parents", f"{older}..{newer}"
        )
        return {commit: parents for commit, *parents in map(str.split, lines.splitlines())}

    def working_files(self) -> list[str]:
        """Tracked files, and new ones that are not ignored."""
        names = git(self.top, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
        return sorted({name for name in names if name and os.path.lexists(os.path.join(self.top, name))})

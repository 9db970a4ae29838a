"""The builds that lie between two releases of a package, or two revisions of a repository."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace

from packaging.version import InvalidVersion, Version

from ..model.errors import BuildError, UsageError
from . import managed
from .installed import canonical
from .installer import Installer
from .repository import Repository
from .spec import WORKING_TREE, Spec

_PIN = re.compile(r"([\w.-]+)(\[.*\])?==([\w.!+-]+)")


@dataclass(frozen=True)
class Lineage:
    buggy_is_older: bool
    builds: list[Spec]  # after the older end, up to and with the newer one; parents come first
    parents: list[list[int]]
    describe: Callable[[Spec], str] = lambda spec: ""


def between(buggy: Spec, fixed: Spec, cancelled: threading.Event) -> Lineage:
    if buggy.python != fixed.python or dict(buggy.env) != dict(fixed.env):
        raise UsageError("To bisect, both builds must have the same interpreter and the same variables.")
    if WORKING_TREE in (buggy.git, fixed.git) and buggy.git != fixed.git:
        raise UsageError("git:. is not a commit, so it cannot be an end of a bisection. Commit it, and use git:HEAD.")
    if buggy.git and fixed.git and buggy.requires == fixed.requires:
        return _revisions(buggy, fixed)
    ends = [
        [_PIN.fullmatch(one) for one in a.requires if one not in b.requires]
        for a, b in ((buggy, fixed), (fixed, buggy))
    ]
    match ends:
        case [[re.Match() as one], [re.Match() as other]] if canonical(one[1]) == canonical(other[1]):
            if buggy.git == fixed.git:
                return _releases(buggy, fixed, one, other, cancelled)
    raise UsageError(
        "Bisection needs two commits (git:v1.0 and git:HEAD), or two builds that differ in one pinned release "
        "(pip:loguru==0.4.0 and pip:loguru==0.6.0)."
    )


def _prefix(kind: str, spec: Spec) -> str:
    return f"{kind}{spec.python.removeprefix('python') if '/' not in spec.python else ''}:"


def _revisions(buggy: Spec, fixed: Spec) -> Lineage:
    repository = Repository(buggy.folder)
    commits = repository.commit(buggy.git), repository.commit(fixed.git)
    if commits[0] == commits[1]:
        raise UsageError(f"{buggy.text} and {fixed.text} are the same commit. Give one with the bug and one without.")
    forward = repository.between(*commits)
    path = forward or repository.between(*reversed(commits))
    if not path:
        raise UsageError(
            f"Neither of {buggy.text} and {fixed.text} comes after the other. Start from their merge base."
        )
    position = {commit: index for index, commit in enumerate(path)}
    return Lineage(
        bool(forward),
        [replace(buggy, text=f"{_prefix('git', buggy)}{commit[:12]}", git=commit) for commit in path],
        [[position[parent] for parent in parents if parent in position] for parents in path.values()],
        lambda spec: repository.subject(spec.git),
    )


def _versions(name: str, older: str, newer: str, spec: Spec, cancelled: threading.Event) -> list[str]:
    """After the older release, up to and with the newer one."""
    installer, python = Installer(spec.folder, cancelled), managed.base_interpreter(spec)
    prereleases = Version(older).is_prerelease or Version(newer).is_prerelease

    def lowest(specifier: str) -> str | None:
        return installer.lowest_release(name + specifier, python, prereleases=prereleases)

    # An index that is out of reach looks like one with nothing in between, and both ends may be cached.
    if lowest(f"=={newer}") is None:
        raise BuildError(f"The index does not offer {name}=={newer}, so the releases before it cannot be listed.")
    # A range cannot end at a local version such as 2.1.0+cpu, and `>` would skip post-releases.
    first, last = Version(older), Version(newer)
    seen = [older, newer]
    while (found := lowest(f">={first.public},<={last.public},!={',!='.join(seen)}")) and found not in seen:
        seen.append(found)
    inside = {Version(one) for one in seen[2:]}
    if first.local and first.local == last.local:
        inside = _of_one_variant(inside, first.local, lowest)
    return [*(str(one) for one in sorted(inside) if first < one < last), newer]


def _of_one_variant(versions: set[Version], local: str, lowest: Callable[[str], str | None]) -> set[Version]:
    """Between two +cpu releases, a +cu118 one differs in more than its age. A plain one serves if there is no +cpu."""
    wanted = {Version(f"{one.public}+{local}") for one in versions}
    offered = {one for one in wanted if one in versions or lowest(f"=={one}")}
    return offered | ({one for one in versions if not one.local} - {Version(one.public) for one in offered})


def _releases(
    buggy: Spec, fixed: Spec, one: re.Match[str], other: re.Match[str], cancelled: threading.Event
) -> Lineage:
    try:
        older, newer = sorted([one[3], other[3]], key=Version)
    except InvalidVersion as error:
        raise UsageError(f"{error}. Pin both ends to one release each.") from None
    versions = _versions(one[1], older, newer, buggy, cancelled)
    builds = []
    for version in versions:
        requires = tuple(f"{one[1]}{one[2] or ''}=={version}" if word == one[0] else word for word in buggy.requires)
        builds.append(replace(buggy, text=_prefix("pip", buggy) + " ".join(requires), requires=requires))
    return Lineage(older == one[3], builds, [[index - 1] if index else [] for index in range(len(builds))])

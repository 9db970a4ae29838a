"""What a target runs on, and what it prints. A launch needs these, and need not wait for the rest of the model."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Output:
    """The head and the tail of a stream."""

    head: str = ""
    omitted: int = 0  # bytes between the two
    tail: str = ""

    def text(self) -> str:
        gap = f"\n[harness: {self.omitted:,} bytes omitted here]\n" if self.omitted else ""
        return self.head + gap + self.tail


@dataclass(frozen=True)
class CompiledModule:
    distribution: str
    name: str


@dataclass(frozen=True)
class Compiled:
    """The native code of the distributions that a `pip:` or `git:` build names."""

    distributions: tuple[str, ...] = ()
    modules: tuple[CompiledModule, ...] = ()
    source_files: int | None = None  # how many files of native code it has; None if it was not made from a folder
    defined: tuple[str, ...] = ()  # the modules that those files are seen to define, without their packages
    complaints: str = ""  # the errors of the build tools


@dataclass(frozen=True)
class Installed:
    """What a build really holds."""

    interpreter: str
    python: str  # its version
    packages: tuple[str, ...] = ()  # name==version
    commit: str = ""
    compiled: Compiled | None = None

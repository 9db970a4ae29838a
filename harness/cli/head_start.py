"""Start the explorer of `harness run` before the rest of the harness is loaded, which takes just as long."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from .. import config
from ..builds import spec as specs
from ..builds.build import Builds
from ..discovery import catalogue
from ..discovery.pairing import own_build
from ..model.errors import BuildError, UsageError
from ..running import starting


def _refuse(announcement: str) -> None:
    raise InterruptedError(announcement)


@contextmanager
def given(options: Namespace) -> Iterator[Builds]:
    """Gives the builds that it has looked up. Whatever is wrong or slow here, the command itself will come to."""
    builds, key = Builds(announce=_refuse), None
    try:
        with suppress(UsageError, BuildError, OSError):
            if options.command == "run" and options.explore and options.words and not options.program:
                target = catalogue.resolve(options.words[0], options.words[1:])[0]
                spec = specs.parse(options.build[0] if options.build else own_build(target), config.load())
                build = builds.get(spec, native=options.native or target.declared.native)
                key = starting.keep_one_waiting(target, build, starting.hash_seed(options.seed))
        builds.announce = Builds.announce
        yield builds
    finally:
        starting.dismiss(key)

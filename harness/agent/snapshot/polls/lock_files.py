"""Which thread has made a lock file. That is not recorded, so it is read from the code behind each thread."""

from __future__ import annotations

import sys
from types import GeneratorType

from ...cpython import origins
from ...frames import naming
from ...hooks import threads
from ...originals import Real
from .. import reach, waits
from ..fields import REMOVING
from ..scopes import Scope
from . import values
from .walk import Walk

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Iterator, Mapping

    from ...cpython.expressions import Expression
    from ...frames.stacks import Site
    from ..fields import LockedFile
    from ..holders import Holders

_MOST_CALLS, _MOST_THREADS = 24, 32


def maker(
    file: LockedFile, frames: Mapping[int, list[FrameType]], holders: Holders
) -> tuple[threads.Record, Site] | None:
    """The only thread that has made the file and not removed it. `frames` lack those in which a thread retries."""
    found = [
        (threads.by_ident.get(ident), _of_live(file, ident, frames[ident], holders))
        for ident in list(frames)[-_MOST_THREADS:]
    ]
    found += [(one, _of_ended(file, one)) for one in list(threads.ended)[-_MOST_THREADS:] if one.pid == Real.getpid()]
    makers = [(record, site) for record, site in found if record and site]
    return makers[0] if len(makers) == 1 else None


def _of_live(file: LockedFile, ident: int, frames: list[FrameType], holders: Holders) -> Site | None:
    for manager, hold, entering in holders.blocks_of(ident):
        if not entering and _keeps(manager, file):
            return hold.site
    scopes = [
        Scope.of_frame(one) for one in waits.below_the_runner(frames) if not origins.is_standard(one.f_code.co_filename)
    ]
    return next(filter(None, (_made_before(file, scope, scope.position) for scope in scopes)), None)


def _keeps(manager: Any, file: LockedFile) -> bool:
    """Whether a `with` block's manager has made the file, or has its path and removes a file on the way out."""
    generator = naming.attribute(manager, "gen")
    if type(generator) is GeneratorType and generator.gi_frame is not None:
        scope = Scope.of_frame(generator.gi_frame)
        return _made_before(file, scope, scope.position) is not None
    leaving = reach.Reach()
    leaving.add([manager, naming.of_class(manager, "__exit__")])
    paths = [str(one) for one in _held_by(manager) if type(one) is str or values.is_path(one)]
    return any(file.path in (one, f"{Real.getcwd()}/{one}") for one in paths) and leaving.calls_any(REMOVING)


def _held_by(manager: object) -> Iterator[object]:
    for value in naming.attributes(manager).values():
        yield value
        for space in values.spaces_of(value):
            yield from space.values()


def _of_ended(file: LockedFile, record: threads.Record) -> Site | None:
    spaces = {code: getattr(sys.modules.get(module), "__dict__", {}) for code, module in record.codes}
    entries = [(code, sys.maxsize) for code in spaces if not origins.is_standard(code.co_filename)]
    for code, offset in record.stopped_at[::-1] or entries[:1]:
        variables = {name: value() for (owner, name), value in record.variables.items() if owner is code}
        scope = Scope(code, variables, spaces.get(code, {}))
        position = scope.outline.flow.position(min(offset, scope.outline.flow.steps[-1].offset))
        cleanup = scope.outline.flow.cleanup(position)
        if any(call.index in cleanup and _removes(scope, call) for call in scope.outline.calls):
            return None
        site = _made_before(file, scope, position)
        if site:
            return site
    return None


def _made_before(file: LockedFile, scope: Scope, position: int) -> Site | None:
    """Where a call has made the file, with none between there and `position` that removes one."""
    for call in [one for one in scope.outline.calls if one.index < position][: -_MOST_CALLS - 1 : -1]:
        if _removes(scope, call):
            return None
        walk = Walk(0)
        try:
            walk.make(scope, call)
        except values.NotUnderstood:
            continue
        if ("file_lock", (file.inode, True)) in walk.rounds.tested:
            return scope.outline.site(call.index)
    return None


def _removes(scope: Scope, call: Expression) -> bool:
    called = reach.Reach()
    called.add_expressions(scope, call.parts[0].walk())
    return call.method in REMOVING or called.calls_any(REMOVING)

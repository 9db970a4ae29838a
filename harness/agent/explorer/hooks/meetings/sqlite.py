"""The statements of SQLite, and its wait for a database that another connection has locked."""

from __future__ import annotations

from itertools import takewhile

from ....cpython import native
from ....hooks import patching
from ...core.clock import real as real_time
from ...core.interfaces import Meeting
from .. import importlib_bootstrap
from . import things
from .steps import Change, Visit, hook_methods

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

    from .steps import Hook

__tracebackhide__ = True

_SHORTEST_WAIT = 1  # millisecond
_ONLY_READ = ("SELECT", "PRAGMA", "EXPLAIN")
_ENDINGS = ("COMMIT", "ROLLBACK")
_WORDS = 2  # of a statement, in a story

_paths: dict[int, str] = {}  # by the id of a connection, which takes no weak reference
_observed: set[int] = set()  # the connections whose callbacks would see statements that are not the program's


def _is_in_a_transaction(connection: Any) -> bool:
    try:
        return bool(connection.in_transaction)
    except Exception:  # It is closed, which the real call will say.
        return False


def _meeting(connection: Any, statement: Any) -> Meeting | None:
    words = statement.split(None, _WORDS)[:_WORDS] if isinstance(statement, str) else []
    verb = words[0].upper() if words else ""
    if verb in _ENDINGS and not _is_in_a_transaction(connection):
        return None
    named = " ".join(takewhile(str.isupper, words)) or verb
    meeting = things.at_paths(f"runs {named} on", _paths.get(id(connection), ""), writes=verb not in _ONLY_READ)
    return meeting and meeting._replace(touches=meeting.touches[:1])


class _Statement:
    """SQLite does not always wait for a lock: where that could deadlock, it fails at once. So it gets to sleep for a
    moment, and only a statement that has done so waits on in the scheduler.
    """

    def __init__(self, module: Any, connection: Any) -> None:
        self._module, self._connection = module, connection

    def _pragma(self, setting: str = "") -> int:
        cursor = self._module.Cursor(self._connection)
        cursor.row_factory = None
        patching.original(self._module.Cursor, "execute")(cursor, f"PRAGMA busy_timeout{setting}")
        return int(cursor.fetchall()[0][0])

    def run(self, visit: Visit, meeting: Meeting, call: Callable[[], Any]) -> Any:
        try:
            milliseconds = self._pragma()
        except self._module.Error:  # The real call will say what is wrong.
            return call()
        visit.seconds_left = milliseconds / 1000
        while visit.seconds_left:
            self._pragma(f"={_SHORTEST_WAIT}")
            began, sleeps = real_time(), native.times_asleep()
            try:
                return call()
            except self._module.OperationalError as error:
                has_waited = real_time() - began > _SHORTEST_WAIT / 1000 and native.times_asleep() > sleeps
                if not (has_waited and str(error) == "database is locked"):
                    raise
                failure = error
            finally:
                self._pragma(f"={milliseconds}")
            if not visit.wait_for(Change(visit.company, meeting.touches), visit.seconds_left):
                if not visit.seconds_left:
                    raise failure
                break
        return call()


def _hook(module: Any, statement: str = "", *, is_repeatable: bool = True) -> Hook:
    def hook(visit: Visit, real: Any, self: Any, *args: Any, **kwargs: Any) -> Any:
        connection = self.connection if isinstance(self, module.Cursor) else self
        text = statement or (args[0] if args else "")
        meeting = visit.unseen(_meeting, connection, text)
        can_be_repeated = is_repeatable and not any(hasattr(rows, "__next__") for rows in args[1:])
        visit.step(meeting)

        def call() -> Any:
            return real(self, *args, **kwargs)

        if meeting is None or not can_be_repeated or id(connection) in _observed or "busy_timeout" in str(text).lower():
            return visit.finish(meeting, call)
        try:
            return _Statement(module, connection).run(visit, meeting, call)
        finally:
            visit.has_done(meeting)
            visit.unseen(visit.company.has_changed, meeting.touches)  # It may have waited since its step.

    return hook


def _leaving(module: Any) -> Hook:
    """The real method rolls back if its commit fails, and so could not be tried again."""
    commit = _hook(module, "COMMIT")

    def hook(visit: Visit, real: Any, self: Any, *failure: Any) -> Any:
        if failure[:1] == (None,) and getattr(self, "autocommit", -1) == -1:
            try:
                commit(visit, patching.original(module.Connection, "commit"), self)
            except module.Error:
                patching.original(module.Connection, "rollback")(self)
                raise
        return real(self, *failure)

    return hook


def _observing(visit: Visit, real: Any, self: Any, *args: Any, **kwargs: Any) -> Any:
    _observed.add(id(self))
    return real(self, *args, **kwargs)


def _hook_connecting(module: Any) -> None:
    real = module.connect

    def connect(*args: Any, **kwargs: Any) -> Any:
        connection, name = real(*args, **kwargs), args[0] if args else kwargs["database"]
        is_private = isinstance(name, str) and (not name or ":memory:" in name or "mode=memory" in name)
        if isinstance(name, str) and name.startswith("file:"):
            name = name[len("file:") :].partition("?")[0]
        _paths[id(connection)] = "" if is_private else things.absolute(name)
        _observed.discard(id(connection))
        return connection

    patching.replace_everywhere(module, {"connect": connect})


def _hook_module(module: Any) -> None:
    once = _hook(module, is_repeatable=False)
    statements = {"execute": _hook(module), "executemany": _hook(module), "executescript": once}
    hook_methods(module.Cursor, statements)
    ends = {"commit": _hook(module, "COMMIT"), "rollback": _hook(module, "ROLLBACK"), "__exit__": _leaving(module)}
    hook_methods(module.Connection, {**ends, "close": _hook(module, "ROLLBACK", is_repeatable=False)})
    hook_methods(module.Connection, dict.fromkeys(("set_trace_callback", "set_authorizer"), _observing))
    hook_methods(module.Connection, {name: _through_a_cursor(module, name, hook) for name, hook in statements.items()})
    _hook_connecting(module)


def _through_a_cursor(module: Any, name: str, hook: Hook) -> Hook:
    """Some versions call the cursor's method, and some go round it. This takes one step in all of them."""
    real_method = patching.original(module.Cursor, name)

    def shortcut(visit: Visit, real: Any, self: Any, *args: Any) -> Any:
        return hook(visit, real_method, module.Connection.cursor(self), *args)

    return shortcut


def install() -> None:
    importlib_bootstrap.when_imported("_sqlite3", _hook_module)

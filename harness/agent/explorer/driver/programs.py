"""The program under exploration, and the part of the interpreter's work that begins and ends it."""

from __future__ import annotations

import _ast
import _signal  # type: ignore[import-not-found]
import atexit
import builtins
import os
import sys
import threading
import weakref
from _thread import get_ident
from importlib.machinery import SourceFileLoader
from types import ModuleType

from ...cpython import versions
from ...frames import stacks
from ...hooks import threads
from ..core.scheduler import controlled
from ..hooks import event_loops

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

    from ..points.scope import Scope
    from ..strategies.mix import Plan
    from .guide import Guide

__tracebackhide__ = True


class Program:
    file = ""  # its own source, which always has switch points
    repeatable = False  # one process may run it many times
    may_be_repeatable = False  # See `reuse.py`.
    cleans_up = False  # A schedule goes on after its first failure.
    is_forked_anyway = False  # even if its preparation has started a thread or opened a pipe
    opened: tuple[str, ...] = ()  # modules of pytest's that get switch points

    def prepare(self, then: Callable[[], None]) -> None:
        """Do once what every schedule would begin with, and call `then`."""
        then()

    def run(self) -> None:
        raise NotImplementedError

    def before_freezing(self) -> None:
        """The collector is about to stop listing the objects that there are."""

    def guide(self, plan: Plan, scope: Scope) -> Guide | None:
        """For a plan of its own."""
        return None

    def start_over(self, *, supports_a_claim: bool) -> bool:
        """After a run that has left nothing running. Return whether this process can take another before its exit."""
        return True

    def forget(self) -> None:
        """Drop what it holds, so that files are closed and removed."""


class Script(Program):
    may_be_repeatable = True

    def __init__(self, path: str, arguments: list[str]) -> None:
        self.file = os.path.abspath(path) if versions.SCRIPT_PATHS_ARE_ABSOLUTE else path
        sys.argv[:] = [path, *arguments]
        sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
        self._main = sys.modules["__main__"] = ModuleType("__main__")
        loader = SourceFileLoader("__main__", self.file)
        vars(self._main).update(__file__=self.file, __loader__=loader, __builtins__=builtins, __cached__=None)
        self._source = loader.get_data(self.file)
        self._code: Any = None
        self._at_first = dict(vars(self._main))
        self._settings: object = None  # those of the process, before the run

    def _compile(self) -> Any:
        self._code = self._code or compile(self._source, self.file, "exec", dont_inherit=True)
        return self._code

    def prepare(self, then: Callable[[], None]) -> None:
        """The imports at its top. Each schedule runs them again, and finds the modules loaded but unused."""
        self._compile()
        tree: Any = compile(self._source, self.file, "exec", _ast.PyCF_ONLY_AST, dont_inherit=True)
        count = next((at for at, node in enumerate(tree.body) if not _only_imports(node)), len(tree.body))
        del tree.body[count:]
        exec(compile(tree, self.file, "exec", dont_inherit=True), dict(vars(self._main)))
        then()

    def start_over(self, *, supports_a_claim: bool) -> bool:
        if _settings() != self._settings or (supports_a_claim and atexit._ncallbacks()):
            return False
        self.forget()
        self._main = sys.modules["__main__"] = ModuleType("__main__")
        vars(self._main).update(self._at_first)
        return True

    def run(self) -> None:
        self._settings = _settings()
        exec(self._compile(), vars(self._main))

    def forget(self) -> None:
        space = vars(self._main)
        for name in [name for name in space if not name.startswith("__")][::-1]:
            space[name] = None


def _settings() -> object:
    """What a script may change for its whole process, or leave to be done at its exit."""
    try:
        folder = os.getcwd()
    except OSError:
        folder = ""
    hooks = sys.stdin, sys.stdout, sys.stderr, sys.excepthook, _signal.getitimer(_signal.ITIMER_REAL)
    # The handler of `weakref.finalize` may wait for the last schedule, because it only lets go of things.
    handlers = atexit._ncallbacks() - vars(weakref.finalize)["_registered_with_atexit"]
    return folder, hooks, handlers, [*sys.path], [*sys.argv], dict(getattr(os.environ, "_data", os.environ))


def _only_imports(node: Any) -> bool:
    if isinstance(node, _ast.Try):
        parts = [*node.body, *node.orelse, *node.finalbody, *(one for part in node.handlers for one in part.body)]
        return all(map(_only_imports, parts))
    if isinstance(node, (_ast.Expr, _ast.Assign)):
        named = all(isinstance(target, _ast.Name) for target in getattr(node, "targets", ()))
        return named and type(node.value).__name__ in ("Constant", "Str", "Num", "NameConstant")
    return isinstance(node, (_ast.Import, _ast.ImportFrom, _ast.Pass))


class Module(Program):
    """`python -m NAME`."""

    def __init__(self, name: str, arguments: list[str]) -> None:
        import runpy

        sys.argv[:] = [name, *arguments]
        sys.path.insert(0, os.getcwd())
        self._run: Callable[[], object] = lambda: runpy.run_module(name, run_name="__main__", alter_sys=True)

    def run(self) -> None:
        self._run()


class Scenario(Program):
    repeatable = True

    def __init__(self, call: dict[str, Any]) -> None:
        from ... import scenario

        self.file = call["path"]
        sys.argv[:] = [self.file]
        self._load: Callable[[], Callable[[], object]] = lambda: scenario.load(call)
        self._loaded: Callable[[], object] | None = None

    def prepare(self, then: Callable[[], None]) -> None:
        self._loaded = self._load()
        then()

    def run(self) -> None:
        (self._loaded or self._load())()


def execute(run: Callable[[], None]) -> int:
    """Return the exit status that the interpreter would give."""
    try:
        run()
        me = controlled.get(get_ident())
        if me is not None:  # a signal that came at its very last step
            me.raise_interruption()
    except SystemExit as request:
        if request.code is None or isinstance(request.code, int):
            return (request.code or 0) & 0xFF
        print(request.code, file=sys.stderr)
        return 1
    except BaseException as error:
        threads.record_exception(error)
        while error.__traceback__ and stacks.is_ours(error.__traceback__.tb_frame.f_code):
            stacks.leave_traceback(error)
        sys.excepthook(type(error), error, error.__traceback__)
        return 1
    return 0


def shut_down(program: Program) -> None:
    """All of the interpreter's exit that the program can take part in."""
    execute(threading._shutdown)  # type: ignore[attr-defined]  # a signal may interrupt the wait for the threads
    try:
        atexit._run_exitfuncs()
    except BaseException:  # before 3.10 it raises the last handler's exception, which it has printed already
        pass
    event_loops.report_lost_exceptions()
    if all(actor.scheduler.control.is_alone for actor in list(controlled.values())):
        program.forget()
    flush_output()


def flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except (AttributeError, OSError, ValueError):
            pass

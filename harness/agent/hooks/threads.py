"""A record of each thread: who started it, what it works with, and how it ended."""

from __future__ import annotations

import gc
import sys
import threading
from _weakref import ref
from collections import deque
from itertools import count
from types import BuiltinMethodType, FunctionType, MethodType

from ..frames import naming, stacks
from ..originals import Real
from ..recording import failures, journal
from ..recording.containment import contained, local
from ..wire import records
from . import patching

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType, TracebackType
    from typing import Any, Callable, Iterable

    from ..cpython.frame_memory import Copy

__tracebackhide__ = True

_DEEPEST = 4  # of the frames that an exception has left, those whose variables are noted
_RUN_WITH_RECORD = "run_and_note_exit"
_serials = count(1)
by_ident: dict[int, Record] = {}  # idents are reused, so an entry stands until another thread gets its ident
ended: deque[Record] = deque(maxlen=64)
lost: list[Record] = []  # at this process's fork, or at an ancestor's
before_start: list[Callable[[], None]] = []
_starting: dict[int, tuple[str, list[stacks.Site]]] = {}


def native_id() -> int:
    if Real.get_native_id is not None:
        return int(Real.get_native_id())
    return int(Real.readlink("/proc/thread-self").rpartition("/")[2]) if sys.platform == "linux" else 0


def name_of(worker: object) -> str:
    """As a Thread or a Process has stored it. A subclass's `name` is the program's code, and is not run."""
    name = object.__getattribute__(worker, "__dict__").get("_name") if worker is not None else ""
    return str.__str__(name)[:] if issubclass(type(name), str) else ""


class Job:
    """What a thread or process was started to do. It holds objects weakly, so that they die when they always did."""

    def __init__(self) -> None:
        self.serial = next(_serials)
        self.objects: list[Any] = []
        self.codes: list[tuple[CodeType, str]] = []  # what it runs, and in which module
        self.variables: dict[tuple[CodeType, str], Any] = {}  # the objects behind its parameters and closures
        self.addresses: set[tuple[int, type]] = set()  # of its lists and the like, which allow no weak reference
        self.lost_thread: object = None  # after a fork has lost it, the Thread, which still has its arguments
        self.error = ""
        self.stopped_at: list[tuple[CodeType, int]] = []  # the instruction of each frame that its exception has left

    def take_from(self, worker: Any) -> None:
        """`worker` is a Thread or a Process that has not run yet."""
        state = naming.attributes(worker)
        self._remember(worker)
        run: Any = naming.of_class(worker, "run")
        is_a_hook = type(run) is FunctionType and stacks.is_ours(run.__code__)
        self._remember(vars(run).get("__wrapped__") if is_a_hook else run)
        self.take_call(state.get("_target"), state.get("_args", ()), state.get("_kwargs"))

    def take_call(self, target: Any, arguments: Any, keywords: Any) -> None:
        keywords = keywords if type(keywords) is dict else {}
        for value in (target, arguments, keywords):
            self._remember(value)
        if type(target) is FunctionType and type(arguments) in (tuple, list):
            code = target.__code__
            self._name_variables(code, [*zip(code.co_varnames[: code.co_argcount], arguments), *keywords.items()])

    def take_traceback(self, traceback: TracebackType | None) -> None:
        places = [(entry.tb_frame, entry.tb_lasti) for entry in stacks.entries(traceback)]
        self.take_frames([one for one in places if one[0].f_globals.get("__name__") != "threading"])

    def take_frames(self, places: list[tuple[FrameType, int]]) -> None:
        """Note where it has stopped, and what it had in hand. The outermost frame comes first."""
        self.stopped_at = [(frame.f_code, offset) for frame, offset in places[:200]]
        for frame, _ in places[:_DEEPEST]:
            self.codes.append((frame.f_code, str(frame.f_globals.get("__name__"))))
            variables = list(frame.f_locals.items())[:32] if frame.f_locals is not frame.f_globals else []
            self._name_variables(frame.f_code, variables)
            for _, value in variables:
                if type(value) is not FunctionType:  # a function's code would count as the job's own
                    self._remember(value, 1)

    def _name_variables(self, code: CodeType, pairs: Iterable[tuple[str, Any]]) -> None:
        self.variables.update({(code, name): ref(value) for name, value in pairs if type(value).__weakrefoffset__})

    def _remember(self, value: Any, depth: int = 3) -> None:
        """Note an object, and what a function, method or partial would take with it when it dies."""
        if type(value) is FunctionType:
            self.codes.append((value.__code__, value.__module__))
            captured = naming.closure(value)
            parts = list(captured.values())
            self._name_variables(value.__code__, captured.items())
        elif type(value) is MethodType:
            parts = [value.__func__, value.__self__]
        elif type(value).__name__ == "partial" and type(value).__module__ == "functools":
            parts = [value.func, *value.args, *value.keywords.values()]
        elif type(value) is BuiltinMethodType:
            parts = [value.__self__]
        elif type(value) is dict and len(value) <= 2 << depth:
            parts = list(value.copy().values())  # another thread may be changing it
        else:
            parts = list(value[: 2 << depth]) if type(value) in (tuple, list) else []
        if type(value).__weakrefoffset__:
            self.objects.append(ref(value))
        elif gc.is_tracked(value) or type(value) is dict:
            self.addresses.add((id(value), type(value)))
        if depth:
            for part in parts:
                self._remember(part, depth - 1)


class Record(Job):
    """One thread."""

    def __init__(self, thread: threading.Thread | None) -> None:
        super().__init__()
        self.pid = Real.getpid()
        self.ident = Real.get_ident()
        self.tid = native_id()
        self.thread = ref(thread) if thread is not None else lambda: None
        self._name = name_of(thread) or f"thread {self.tid}"
        self.starter, self.started_at = _starting.pop(id(thread), ("", []))
        self.ended_at = 0.0
        self.last_stack: list[stacks.Site] = []  # at its exception, or at the fork that lost it
        self.last_frames: list[Copy] = []  # at that fork
        self.loop: Callable[[], Any] | None = None  # gives the event loop that it runs, if it has ever run one
        self.lost_in = 0  # the first process that lacked it
        # The calls in which it has last failed to get a file lock, with the path, the inode and the errno.
        self.refused: dict[tuple[CodeType, int], tuple[str, int, int]] = {}
        by_ident[self.ident] = local.record = self

    @property
    def name(self) -> str:
        self._name = name_of(self.thread()) or self._name
        return self._name

    def facts(self, fate: str, *, left_work: bool = False) -> records.ThreadFacts:
        return records.ThreadFacts(
            pid=self.pid,
            tid=self.tid,
            name=self.name,
            fate=fate,
            starter=self.starter,
            started_at=self.started_at,
            ended_at=self.ended_at,
            error=self.error,
            last_stack=self.last_stack,
            lost_in=self.lost_in,
            left_work=left_work,
        )


def current() -> Record:
    """The main thread, and one that `threading` did not start, get their record when it is first needed."""
    return local.record or Record(threading._active.get(Real.get_ident()))  # type: ignore[attr-defined]


def install() -> None:
    module: Any = threading
    start, bootstrap = module.Thread.start, module.Thread._bootstrap_inner

    def start_with_record(self: threading.Thread) -> None:
        key = _note_start(self)
        try:
            start(self)
        except BaseException as error:
            _starting.pop(key, None)
            stacks.leave_traceback(error)
            raise

    def bootstrap_with_record(self: threading.Thread) -> None:
        _begin(self)
        if not hasattr(module, "_make_invoke_excepthook"):
            _watch_exit(self)
        try:
            bootstrap(self)
        finally:
            _end()

    patching.replace(threading.Thread, "start", start_with_record)
    patching.replace(threading.Thread, "_bootstrap_inner", bootstrap_with_record)
    _watch_exceptions(module)
    current()


@contained("the start of a thread")
def _note_start(thread: threading.Thread) -> int:
    _starting[id(thread)] = (current().name, stacks.here()[:12])
    for call in before_start:
        call()
    return id(thread)


@contained("the start of a thread")
def _begin(thread: threading.Thread) -> None:
    record = Record(thread)
    record.take_from(thread)
    journal.write(records.ThreadStarted(tid=record.tid, ident=record.ident, name=record.name))


@contained("the start of a thread")
def _watch_exit(thread: threading.Thread) -> None:
    """Python 3.7 tells no hook of a SystemExit."""
    stored = vars(thread)
    own = {"run": stored["run"]} if "run" in stored else {}
    worker = ref(thread)

    def run_and_note_exit() -> None:
        del stored["run"]
        stored.update(own)
        try:
            worker().run()  # type: ignore[union-attr]
        except SystemExit as error:
            _note_exit(error)

    stored["run"] = run_and_note_exit


@contained("the end of a thread")
def _end() -> None:
    record = current()
    record.ended_at, record._name = Real.monotonic(), record.name
    if len(ended) == ended.maxlen:  # threads that have done their work must not push out one that has died
        try:
            ended.remove(next(one for one in list(ended) if not one.error))
        except (StopIteration, ValueError):  # all have died, or another thread has just made room
            pass
    ended.append(record)


def record_exception(error: BaseException | None, *, in_worker: bool = False, task: str = "") -> None:
    """`task` names what has died of it, if that is not the thread."""
    if isinstance(error, SystemExit):
        if not task:
            _note_exit(error)
    elif error is not None:
        kind = records.WorkerRaised if in_worker else records.Raised
        contained(*kind.gap)(_write_exception)(error, kind, task)


@contained("the end of a thread")
def _note_exit(error: SystemExit) -> None:
    """A thread that leaves by `sys.exit` is no failure of the run, but it does not do the rest of its work."""
    record = current()
    if threading._main_thread._ident != record.ident:  # type: ignore[attr-defined]
        traceback = BaseException.__traceback__.__get__(error)  # type: ignore[union-attr]
        record.error, record.last_stack = failures.plain_summary(error), stacks.of_traceback(traceback)
        record.take_traceback(traceback)


def _write_exception(error: BaseException, kind: type[records.Raised], task: str) -> None:
    if task:
        return journal.write(failures.describe(error, kind, task, main=False))
    record = current()
    main = threading._main_thread._ident == record.ident  # type: ignore[attr-defined]
    raised = failures.describe(error, kind, record.name, main=main)
    record.error, record.last_stack = raised.summary, list(raised.stack)
    journal.write(raised)
    if not main:
        record.take_traceback(BaseException.__traceback__.__get__(error))  # type: ignore[union-attr]


def _watch_exceptions(module: Any) -> None:
    """See uncaught exceptions from behind `threading.excepthook`, which belongs to the program."""
    if not hasattr(module, "_make_invoke_excepthook"):  # 3.7
        format_exception = module._format_exc

        def record_and_format() -> Any:
            _, error, traceback = sys.exc_info()
            if traceback and traceback.tb_next and traceback.tb_next.tb_frame.f_code.co_name == _RUN_WITH_RECORD:
                traceback.tb_next = traceback.tb_next.tb_next
            record_exception(error)
            return format_exception()

        patching.replace(module, "_format_exc", record_and_format)
        return

    make_hook, unraisable = module._make_invoke_excepthook, sys.unraisablehook

    def make_recording_hook() -> Any:
        hook = make_hook()

        def invoke(thread: threading.Thread) -> None:
            record_exception(sys.exc_info()[1])
            hook(thread)

        return invoke

    def record_unraisable(arguments: Any) -> None:
        if "in thread started by" in (arguments.err_msg or ""):  # by _thread.start_new_thread
            record_exception(arguments.exc_value)
        unraisable(arguments)

    patching.replace(module, "_make_invoke_excepthook", make_recording_hook)
    if unraisable is sys.__unraisablehook__:
        patching.replace(sys, "__unraisablehook__", record_unraisable)
    patching.replace(sys, "unraisablehook", record_unraisable)

"""Run schedules in a fork of the fork server, and tell it how each went."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import gc
import marshal
import os
import random
import threading
from os import _exit, getpid

from ...frames import stacks
from ...hooks import patching, threads
from ...recording import journal
from ..core.actors import controlled
from ..core.clock import clock
from ..strategies import mix, profile
from . import log, outside, preloading, programs
from .log import POLLING, SPINNING, STUCK
from .modes import Mode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, NoReturn

    from ..core.actors import ThreadActor
    from ..points.scope import Scope
    from ..points.tracing import Tracer
    from ..strategies.profile import Profile
    from .programs import Program


def send(descriptor: int, message: Any) -> None:
    data = marshal.dumps(message)
    data = len(data).to_bytes(4, "little") + data
    while data:
        data = data[os.write(descriptor, data) :]


def receive(descriptor: int) -> Any:
    """None at the end of the pipe. The other side never sends twice unasked."""
    data = os.read(descriptor, 4096)
    size = 4 + int.from_bytes(data[:4], "little")
    while data and len(data) < size:
        more = os.read(descriptor, size - len(data))
        data = more and data + more
    return marshal.loads(data[4:]) if data else None


class Worker(Mode):
    def __init__(self, tracer: Tracer, scope: Scope, program: Program, *, patient: bool) -> None:
        """Made in the fork server, which every fork then finds ready."""
        super().__init__(tracer)
        self._scope, self._program, self.patient = scope, program, patient
        self.most_idle_ticks = self.most_idle_ticks if patient else 2000
        self._pid = self._reports = self._plans = -1
        self._forked = self._spawned = False
        self.lists_imports = False
        self._old_tids: set[int] = set()
        # Nobody will ask this process for a diagnosis, so it keeps no records for one.
        patching.restore(threading.Thread, "start", "_bootstrap_inner")
        journal.write, journal.open_faults = self._on_event, lambda: None
        threads.record_exception = self._on_exception
        os._exit = self._on_exit

    def serve(self, plan: mix.Plan, known: Profile, outlasted: dict[str, int], reports: int, plans: int) -> NoReturn:
        """With `plans` to read from, go on for as long as each schedule leaves the process clean."""
        self._pid, self._reports, self._plans = getpid(), reports, plans
        random_state = random.getstate() if plans >= 0 else None
        while True:
            self.wants_trails = plan[4]
            log.write(log.RULES, plan[0], plan[3], outlasted)
            scheduler = self.take_control(mix.begin(plan, known), plan[3], outlasted)
            status = programs.execute(self._program.run)
            clean = scheduler.alone and not (scheduler.free or self._forked or outside.has_children())
            if random_state is None or status or not clean or not self.has_kept_control():
                programs.shut_down(self._program)
                self._on_exit(status)
            self.tracer.suspend()
            controlled.clear()
            send(reports, {**self._report(), "alive": True})
            if gc.get_count()[0] > 5000:
                gc.collect()
            plan = receive(plans) or _exit(0)
            random.setstate(random_state)

    def warm_up(self, plan: mix.Plan, known: Profile, run: Callable[[], None]) -> None:
        """A schedule of the explorer's own, in the fork server."""
        self.take_control(mix.begin(plan, known), mix.USUAL_LOOPS, {})
        run()
        self.tracer.suspend()
        controlled.clear()
        clock.let_run()
        marshal.dumps(self._report())

    def _report(self) -> dict[str, Any]:
        scheduler = self.scheduler
        facts: dict[str, Any] = {
            "tables": self._scope.fresh,
            "findings": scheduler.strategy.findings(),
            "outlasted": scheduler.timers.learned,
            "forked": self._forked,
            "away": scheduler.went_away,
            "strangers": len(scheduler.strangers),
            "let_go": scheduler.free,
            "lapsed": self.tracer.lapsed,
            "imported": self.lists_imports and preloading.standard_modules(),
            "in_scope": self._scope.loaded(),
            "threads": len(scheduler.actors) - 1,
        }
        if self.wants_trails:
            facts["sample"] = profile.sample(scheduler.actors)
            facts["native_threads"] = outside.other_threads({actor.tid for actor in scheduler.actors} | self._old_tids)
            facts["children"] = self._forked or self._spawned
            self._old_tids = {actor.tid for actor in scheduler.actors}  # the kernel may not be done with them yet
        self._scope.fresh = []
        return {name: fact for name, fact in facts.items() if fact or (name == "findings" and fact is not None)}

    def _conclude(self, verdict: str, status: int = 0) -> NoReturn:
        """End this process and, with a verdict, the schedule."""
        self.tracer.suspend()
        controlled.clear()
        if not self.has_kept_control():
            verdict = log.DISPLACED
        if verdict:
            log.write(log.VERDICT, verdict)
        try:
            if getpid() == self._pid:
                send(self._reports, {**self._report(), "verdict": verdict})
            else:
                log.write(log.REPORT, self._report())
                if verdict and os.getsid(self._pid) == os.getsid(0):
                    os.kill(self._pid, _signal.SIGKILL)
        except OSError:  # the program has closed the pipe, or the first process has ended
            pass
        _exit(status)

    def _on_event(self, event: str, **facts: object) -> None:
        self._spawned |= event == "spawn"

    def _on_exit(self, status: int) -> NoReturn:
        if self._pid < 0:
            _exit(status)
        self._conclude(f"exit status {status}" if status and getpid() == self._pid else "", status)

    def _on_exception(self, error: BaseException | None, *, event: str = "exception") -> None:
        if error is not None and not isinstance(error, SystemExit) and event == "exception" and self._pid >= 0:
            self._conclude(f"{type(error).__name__} at {stacks.of_traceback(error.__traceback__)[:1]}")

    def on_fork(self, me: ThreadActor) -> None:
        self._forked = True

    def in_child(self) -> None:
        super().in_child()
        for descriptor in (self._reports, self._plans):  # or the fork server would miss the first process's crash
            if descriptor >= 0:
                os.close(descriptor)
        self._reports = self._plans = -1

    def on_idle(self) -> None:
        if not self.patient and self.scheduler.is_deadlocked():
            self._conclude(STUCK)

    def on_polling(self) -> None:
        super().on_polling() if self.patient else self._conclude(POLLING)

    def on_too_long(self) -> None:
        super().on_too_long() if self.patient else self._conclude(SPINNING)

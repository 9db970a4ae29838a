"""Launch a replay, or start its process ahead, while the search still runs."""

from __future__ import annotations

import threading
from concurrent.futures import Future, ThreadPoolExecutor, wait

from ..agent.explorer.driver.messages import REPLAY, Request
from ..model.results import Result
from . import cores
from .job import Job, Launch
from .replay_file import Schedule


def on_a_core(launch: Launch, job: Job) -> Result:
    with cores.claimed() as core:
        job.request = job.request._replace(core=core)
        return launch(job)


class Replays:
    def __init__(self, program: object, launch: Launch) -> None:
        self._program, self._launch = program, launch
        self._starting = threading.Lock()
        self._ahead: tuple[Job, Future[Request], Future[Result]] | None = None

    def start_ahead(self, like: Schedule) -> None:
        with self._starting:  # each lane asks
            if self._ahead is not None:
                return
            request: Future[Request] = Future()
            job, pool = Job(like.request(REPLAY, self._program), ahead=request), ThreadPoolExecutor(1)
            self._ahead = job, request, pool.submit(self._launch, job)
            pool.shutdown(wait=False)

    def run(
        self, schedule: Schedule, *, real_time: bool = False, uncontrolled: bool = False
    ) -> tuple[Result, list[object]]:
        request = schedule.request(REPLAY, self._program)._replace(real_time=real_time, uncontrolled=uncontrolled)
        if self._ahead is None:
            job = Job(request)
            return on_a_core(self._launch, job), job.records
        job, wanted, result = self._ahead
        with cores.claimed() as core:
            wanted.set_result(request._replace(core=core))
            wait([result])
        self._ahead = None
        return result.result(), job.records

    def close(self) -> None:
        """End a process that is still ahead, or whose replay has been interrupted."""
        if self._ahead is not None:
            job, request, result = self._ahead
            job.abandoned, self._ahead = True, None
            request.cancel()
            wait([result])

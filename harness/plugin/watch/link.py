"""pytest's end of the line to its watcher. There is one for each process, however many sessions it runs.

Tests mock `open`, `os` and `time`, and the mocks are still in place between a test's steps. So the files are opened
once, and the functions are bound at import.
"""

from __future__ import annotations

import os
import signal
import tempfile
from collections.abc import Callable, Collection
from contextlib import suppress
from io import FileIO
from itertools import count
from math import inf
from time import sleep

import pytest

from ...agent import wire
from ...agent.wire import records
from ...watcher import messages, process_tags
from ...watcher.messages import Channel, EndProcesses, Finding, Notice, Session, Settings, Subject, now, read_notices
from ...watcher.shared_page import (
    DEADLINE,
    LIMIT,
    NOTICE_COUNT,
    OWNER,
    POSITION,
    SCHEDULES,
    SEARCH_BEGAN,
    STEP_BITS,
    SharedPage,
)
from . import launch, signals

_LOOK_SECONDS = 20.0
_CODES = {step: code for code, step in enumerate(messages.STEPS)}


class Link:
    def __init__(self, channel: Channel | None, controller: str = "") -> None:
        self.pid, self.subject, self.settings = os.getpid(), Subject(), Settings()
        self.serial, self.step, self.owner, self.deadline, self.limit = 0, "", 0, 0.0, 0.0
        self.on_interrupt: Callable[[], None] = lambda: None
        self.on_loss: Callable[[], None] = lambda: None  # no watcher is left to keep the deadline
        outer = os.environ.get(wire.FOLDER_VARIABLE, "")  # its supervisor may kill our watcher before that tidies
        self.folder = tempfile.mkdtemp(prefix="harness-", dir=outer if os.path.isdir(outer) else None)
        self.tree_id = process_tags.new_tree_id()
        self._journal, self._notices = self._open(wire.JOURNAL, "a"), self._open(messages.NOTICES, "r")
        self.reports = self._open(messages.REPORTS, "a")
        self._page, self._notices_read = SharedPage(self.folder), 0
        self.watcher, lifeline = launch.start_watcher(self.folder, self.tree_id, channel, controller)
        self._lifeline = FileIO(lifeline, closefd=False)
        self.new_number = count(1).__next__
        self._unread = b""
        self._heard: dict[tuple[Notice, int], Finding | None] = {}
        self._environment = pytest.MonkeyPatch()
        self._outer_tag: int | None = None
        self.in_a_fork = False
        self._ctrl_c, self.was_looked_at = self._open(messages.CTRL_C, "a"), False
        self.handlers = signals.Handlers(self._open(messages.TERMINATED, "a"), self._wait_for_a_look)
        os.register_at_fork(after_in_child=self._forked)

    def _forked(self) -> None:
        self.in_a_fork, self._outer_tag, self._notices_read, self._heard = True, None, 0, {}
        self._page.detach()

    def _open(self, name: str, mode: str) -> FileIO:
        descriptor = os.open(os.path.join(self.folder, name), os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
        return FileIO(wire.out_of_the_way(descriptor), mode, closefd=False)

    def adopt_children(self) -> None:
        """From here on, new processes get the agent and the tag."""
        launch.install_agent(self.folder, self.watcher, self._environment)
        signal.signal(wire.INTERRUPT_SIGNAL, self._interrupted)
        launch.signal_on_loss(self._lifeline.fileno(), wanted=True)
        if self.tree_id:
            self._outer_tag = process_tags.current()
            process_tags.stamp(self.tree_id, self.owner)

    def release_children(self) -> None:
        if not self.in_a_fork:  # a fork shares the setting
            launch.signal_on_loss(self._lifeline.fileno(), wanted=False)
        self._environment.undo()
        if self._outer_tag is not None:
            process_tags.restore(self._outer_tag)
        self._outer_tag = None

    def _interrupted(self, number: int, frame: object) -> None:
        __tracebackhide__ = True
        if not self.in_a_fork:
            self.stop_if_terminated()
            if not self.is_alive:
                self.handlers.remove()
                self.on_loss()
            self.on_interrupt()

    def _wait_for_a_look(self) -> None:
        """A second Ctrl-C does not wait."""
        if not self.was_looked_at:
            self.was_looked_at = True
            with suppress(OSError):  # a test has closed it
                self._ctrl_c.write(b"!")
                self._await(Notice.LOOKED, self._ctrl_c.tell(), now() + _LOOK_SECONDS)

    def stop_if_terminated(self) -> None:
        self._listen()
        if self.handlers.is_terminated:
            self._await(Notice.DIE, 0, now() + 3 * _LOOK_SECONDS)
            self.handlers.die()

    @property
    def is_alive(self) -> bool:
        return self._lifeline.read(1) != b""

    @property
    def has_lost_a_watcher(self) -> bool:
        self._listen()
        return (Notice.TOOK_OVER, 0) in self._heard or not self.is_alive

    def send(self, message: Subject | Session | Settings | EndProcesses) -> None:
        if not self.in_a_fork:
            record = records.Message(pid=self.pid, topic=type(message).__name__, facts={"fields": (*message,)})
            self._journal.write(wire.encode(record))

    def describe(self, subject: Subject) -> None:
        self.subject = subject
        self.send(subject)

    def hand_to(self, owner: int) -> None:
        """New processes are this owner's."""
        self.owner = self._page.numbers[OWNER] = owner
        if self._outer_tag is not None:
            process_tags.stamp(self.tree_id, owner)

    def allow(self, seconds: float) -> None:
        """Set the deadline, or with 0 remove it."""
        self.limit = self._page.times[LIMIT] = seconds or self.limit
        self.deadline = self._page.times[DEADLINE] = seconds and now() + seconds

    def note_search(self, began: float, schedules: int = 0) -> None:
        """With 0 for its beginning, no search is under way."""
        self._page.numbers[SCHEDULES], self._page.times[SEARCH_BEGAN] = schedules, began

    def enter(self, step: str) -> None:
        self.serial, self.step = self.serial + 1, step
        numbers = self._page.numbers
        numbers[POSITION] = self.serial << STEP_BITS | _CODES[step]
        if numbers[NOTICE_COUNT] != self._notices_read:
            self._keep_up()

    def _listen(self) -> None:
        if (written := self._page.numbers[NOTICE_COUNT]) != self._notices_read:
            self._notices_read = written
            *lines, self._unread = (self._unread + self._notices.readall()).split(b"\n")
            self._heard.update(read_notices(lines))

    def _await(self, kind: Notice, number: int, until: float = inf) -> Finding | None:
        while (kind, number) not in self._heard and self.is_alive and not self.in_a_fork and now() < until:
            sleep(0.002)
            self._listen()
        return self._heard.get((kind, number))

    def _keep_up(self) -> None:
        self._listen()
        while (Notice.ENDING, 0) in self._heard and self.is_alive:
            sleep(0.002)
            self.stop_if_terminated()

    def finding(self, serial: int) -> Finding | None:
        """The watcher claims a step before it looks, because looking can set the test going again."""
        if not self._page.numbers[NOTICE_COUNT]:
            return None
        self._keep_up()
        return self._await(Notice.FINDING, serial) if (Notice.CLAIM, serial) in self._heard else None

    def end_processes(self, owners: Collection[int], spared: Collection[int]) -> None:
        request = EndProcesses(self.new_number(), list(owners), list(spared))
        self.send(request)
        self._await(Notice.ENDED, request.number)

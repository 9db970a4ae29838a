"""A pytest plugin that gives the watcher only the rights that Yama's ptrace_scope 1 leaves it.

Yama refuses whatever needs the right to attach: ptrace, pidfd_getfd, and `syscall` and `mem` in /proc. A Python process
grants that right to the watcher through its agent, and no other program does.
"""

import builtins
import ctypes
import errno
import os
import re
import sys


def is_hidden(pid):
    return "python" not in os.path.basename(os.readlink(f"/proc/{pid}/exe"))


def refuse(pid):
    if is_hidden(pid):
        ctypes.set_errno(errno.EPERM)
        raise PermissionError(errno.EPERM, os.strerror(errno.EPERM))


def guarded(opener):
    def open_unless_hidden(path, *args, **options):
        if found := re.fullmatch(r"/proc/(\d+)/.*\b(syscall|mem)", str(path)):
            refuse(found[1])
        return opener(path, *args, **options)

    return open_unless_hidden


def restrict():
    from harness.inspection.linux import file_settings
    from harness.inspection.linux import ptrace as alarms

    ptrace, answer = alarms._ptrace, file_settings.Question.answer_from_a_copy
    os.open, builtins.open = guarded(os.open), guarded(builtins.open)
    alarms._ptrace = lambda request, tid, *rest: refuse(tid) or ptrace(request, tid, *rest)
    file_settings.Question.answer_from_a_copy = lambda self: None if is_hidden(self.file.pid) else answer(self)


if "pytest" in sys.modules:  # not in the watcher
    from harness.plugin.watch import launch

    launch._PROGRAM = launch._PROGRAM.replace("; main()", "; import as_under_yama; as_under_yama.restrict(); main()")

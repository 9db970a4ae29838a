"""The folder to which the sanitizers of a tree write.

A sanitizer that is given the path NAME writes to NAME.PID. If the user asked for a path of their own, NAME itself is a
link to that path, and the supervisor puts a copy there.
"""

from __future__ import annotations

import os

_LOGS = "sanitizers"
_VARIABLES = ("TSAN_OPTIONS", "ASAN_OPTIONS", "UBSAN_OPTIONS", "LSAN_OPTIONS", "MSAN_OPTIONS")


def wanted_path(options: str) -> str:
    """The last `log_path` among a sanitizer's options, unless it names a stream."""
    import re

    found = re.findall(r"""(?:^|[\s:,])log_path=(?:"([^"]*)"|'([^']*)'|([^\s:,]*))""", options)
    path = "".join(found[-1]) if found else ""
    return "" if path in ("", "stderr", "stdout") else os.path.abspath(path)


def _reserve(folder: str, name: str, wanted: str) -> str:
    """Return the path to give to the sanitizer."""
    path = os.path.join(folder, _LOGS, name)
    if wanted and not os.path.islink(path):
        os.symlink(wanted, path)
    return path


def redirect(variables: dict[str, str], folder: str) -> dict[str, str]:
    """The variables that send every sanitizer's text to the run's folder. Of two options, the later one wins."""
    os.mkdir(os.path.join(folder, _LOGS))
    changed = {}
    wanted = {name: wanted_path(variables.get(name, "")) for name in _VARIABLES}
    for name in _VARIABLES:
        # One sanitizer reads the variables of several, so a path that is in only one of them stands for all.
        path = _reserve(folder, name, wanted[name] or next(filter(None, wanted.values()), ""))
        # gcc's UBSan, beside its ASan, writes nothing but the summary to the log.
        defaults = "print_stacktrace=1:print_summary=1:report_error_type=1" if name == "UBSAN_OPTIONS" else ""
        changed[name] = ":".join(filter(None, [defaults, variables.get(name), f'log_path="{path}"']))
    return changed


def written(folder: str) -> list[str]:
    logs = os.path.join(folder, _LOGS)
    try:
        return [os.path.join(logs, name) for name in sorted(os.listdir(logs)) if "." in name]
    except OSError:
        return []


def size(folder: str) -> int:
    """It grows with every report."""
    return sum(map(os.path.getsize, written(folder)))


def link_and_suffix(log: str) -> tuple[str, str]:
    logs, file = os.path.split(log)
    name, dot, rest = file.partition(".")
    return os.path.join(logs, name), dot + rest


def install(folder: str) -> None:
    """Take over the log of a process whose parent has replaced the options that the supervisor gave."""
    from ..cpython import native

    logs, variable = os.path.join(folder, _LOGS), native.sanitizer_variable()
    if variable and os.path.isdir(logs):
        wanted = wanted_path(os.environ.get(variable, ""))
        if os.path.dirname(wanted) != logs:
            native.set_sanitizer_log(_reserve(folder, f"process-{os.getpid()}", wanted))

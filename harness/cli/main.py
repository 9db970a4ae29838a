"""The entry point: signals, errors and the exit status."""

from __future__ import annotations

import os
import signal
import sys

from ..errors import BuildError, UsageError
from . import arguments
from .status import ERROR, WRONG_USAGE


class _Terminated(KeyboardInterrupt):
    pass


def _terminate(number: int, frame: object) -> None:
    raise _Terminated(number)


def main(words: list[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:  # nohup's choice stands
            signal.signal(number, _terminate)
    try:
        options = arguments.parse(sys.argv[1:] if words is None else words)
        from . import commands

        status = commands.dispatch(options)
        sys.stdout.flush()
        return status
    except (UsageError, BuildError) as error:
        from ..reporting.plain import for_terminal

        print(for_terminal(f"harness: {error}"), file=sys.stderr)
        return WRONG_USAGE if isinstance(error, UsageError) else ERROR
    except KeyboardInterrupt as interrupt:
        print("harness: interrupted; the target's processes have been ended.", file=sys.stderr)
        return 128 + (interrupt.args[0] if isinstance(interrupt, _Terminated) else signal.SIGINT)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except Exception:  # Python's own status 1 would read as a finding
        import traceback

        traceback.print_exc()
        return ERROR

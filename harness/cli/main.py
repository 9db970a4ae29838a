"""The entry point: signals, errors and the exit status."""

from __future__ import annotations

import gc
import signal
import sys
import time

from ..model import systems
from ..model.errors import BuildError, UsageError
from . import arguments, streams
from .status import ERROR, WRONG_USAGE

_SAME_REQUEST_SECONDS = 2.0
_interrupted_at: list[float] = []


def _terminate(number: int, frame: object) -> None:
    """One request often comes twice, to the process and to its group. A later one cuts the diagnosis short."""
    if _interrupted_at and time.monotonic() - _interrupted_at[-1] < _SAME_REQUEST_SECONDS:
        return
    _interrupted_at.append(time.monotonic())
    raise KeyboardInterrupt(number)


def main(words: list[str] | None = None) -> int:
    if lack := systems.lack():
        print(f"harness: {lack}. On Windows, run it under WSL or in a Linux container.", file=sys.stderr)
        return ERROR
    stdout = streams.guard()
    status = _carry_out(sys.argv[1:] if words is None else words)
    sys.stdout.flush()
    if stdout.error is None or status > 128:
        return status
    if isinstance(stdout.error, BrokenPipeError):  # the reader has seen enough
        return 128 + signal.SIGPIPE
    advice = "Send it elsewhere, or to /dev/null."
    print(f"harness: standard output cannot be written: {stdout.error.strerror}. {advice}", file=sys.stderr)
    return ERROR


def _carry_out(words: list[str]) -> int:
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):  # nohup's choice stands
            signal.signal(number, _terminate)
    try:
        options = arguments.parse(words)
        gc.disable()  # what the imports make all stays, so collections now and at the exit would find nothing
        from . import head_start

        with head_start.given(options) as options.builds:
            from . import commands

            gc.freeze()
            gc.enable()
            return commands.dispatch(options)
    except SystemExit as ending:  # --help
        return int(ending.code or 0)
    except (UsageError, BuildError) as error:
        from ..reporting.plain import for_terminal

        print(for_terminal(f"harness: {error}"), file=sys.stderr)
        return WRONG_USAGE if isinstance(error, UsageError) else ERROR
    except KeyboardInterrupt as interrupt:
        fate = "is left as it was" if words[:1] == ["attach"] else "has been ended"
        print(f"harness: interrupted; the target's process tree {fate}.", file=sys.stderr)
        return 128 + (interrupt.args[0] if interrupt.args else signal.SIGINT)
    except Exception:  # Python's own status 1 would read as a finding
        import traceback

        traceback.print_exc()
        return ERROR

"""What the interpreter may call on any running thread, although no code names it."""

from __future__ import annotations

import gc
import sys
import threading
from functools import partial
from types import FunctionType, MethodType

from ..hooks import locks
from .dangers import USER, origin_of_file, origin_of_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _is_the_users(hook: Any) -> bool:
    while type(hook) in (MethodType, partial):
        hook = hook.__func__ if type(hook) is MethodType else hook.func
    if type(hook) is FunctionType:
        return origin_of_file(hook.__code__.co_filename) == USER
    return origin_of_module((hook if type(hook) is type else type(hook)).__module__) == USER


def callbacks() -> list[Any]:
    """A library's, such as pytest's or a coverage tool's, are taken to wake nobody."""
    hooks = [vars(threading).get(name) for name in ("excepthook", "_trace_hook", "_profile_hook")]
    hooks += [vars(sys).get(name) for name in ("stderr", "excepthook", "unraisablehook")]
    hooks += [*gc.callbacks, *sys.meta_path, *locks.audit_hooks]
    warnings = getattr(sys.modules.get("warnings"), "__dict__", {})
    shows = warnings.get("showwarning")  # `logging` can replace it
    return [*filter(_is_the_users, hooks), None if shows is warnings.get("_showwarning_orig") else shows]

"""The kernel's list of timers, which tells without touching any process that none has an alarm pending."""

from __future__ import annotations

from . import procfs


def none_on_this_machine() -> bool:
    """False if that is not known: only root may read the list, and it does not say whose an alarm is."""
    try:
        lists = [procfs.read("/proc/timer_list") for _ in range(3)]  # one reading can skip an entry
    except OSError:
        return False
    names_functions = all(b"hrtimer_wakeup" in text or b", tick_" in text for text in lists)
    return names_functions and not any(b"it_real_fn" in text for text in lists)

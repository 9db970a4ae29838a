"""The scenario API. It is imported inside old builds, so it needs only CPython 3.7 and its standard library."""

from .kit.declaration import scenario
from .kit.expectations import raises, skip
from .kit.forking import in_forked_child
from .kit.leaks import no_leaks
from .kit.outcome import Outcome
from .kit.threads import in_threads

__all__ = ["Outcome", "in_forked_child", "in_threads", "no_leaks", "raises", "scenario", "skip"]

"""What the fork server tells the harness of a test that it has run twice at once."""

from __future__ import annotations

from ....wire.record import Record
from ...core.schedule import Loops, Turn
from ...points.scope import function_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Sequence

NOTHING_SHARED, SEARCHED, SET_ASIDE = "nothing_shared", "searched", "set_aside"
SKIPPED = "it is skipped, or expected to fail"  # a reason to set a test aside
OUT_OF_TIME = "the time was spent; --harness-budget SECONDS gives more"  # another
# These have no switch points. The state that they keep for the whole process is safe, and they take many steps.
TRUSTED_MODULES = (
    *("re", "sre_compile", "sre_parse", "asyncio", "concurrent", "selectors", "tempfile", "linecache", "typing"),
    *("_strptime", "encodings"),
)


class Suspect(Record):
    """A race that a fresh process has yet to repeat."""

    at: tuple[str, int, str]  # the file, the line and the function in the library
    thing: str = ""  # the shared object in words, if it is known
    partner: str = ""  # the test of the second run, if it is another one
    turns: Sequence[Turn] = ()
    loops: Loops = Loops()
    verdict: str = ""
    schedules: int = 0  # of its test, up to this one

    @property
    def function(self) -> str:
        return function_of(self.at[0], self.at[2])


class Checked(Record):
    status: str
    reason: str = ""  # why it is set aside
    detail: str = ""
    schedules: int = 0
    suspects: Sequence[Suspect] = ()

"""Switch points at single instructions of native code.

An instruction's name is `LIBRARY+OFFSET CHECK`. The check is of the bytes around it, because the same offset in another
build of the library may lie in the middle of an instruction.
"""

from __future__ import annotations

from ...cpython.preloaded import SWITCH_POINT, Library

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.actors import ThreadActor
    from ..core.schedule import Loops

_FIRST_HITS = 6  # of one thread at one instruction, in a usual schedule. The later ones would each cost two signals.
_AROUND, _PRIME = 8, 4_294_967_291  # bytes on either side


def name_of(library: Library, address: int) -> str:
    path, offset = library.locate(address)
    return f"{path.rpartition('/')[2]}+{offset:#x} {_check(library, address)}" if path else ""


def _check(library: Library, address: int) -> str:
    near = [at for at in range(address - _AROUND, address + _AROUND) if at >> 12 == address >> 12]  # in its page
    return format(int.from_bytes(bytes(map(library.byte_at, near)), "little") % _PRIME, "08x")


class Breakpoints:
    """Of one schedule."""

    def __init__(self, library: Library, loops: Loops) -> None:
        self._library, self._unloaded = library, list(loops.instructions)
        self._most_hits = int(_FIRST_HITS * loops.stretch**0.5)
        self._resting: list[int] = []
        self.names: dict[int, str] = {}  # by address
        self._hits: dict[tuple[ThreadActor, int], int] = {}
        self._spent: set[int] = set()  # removed, since the thread that has the turn has been there often enough
        self.were_refused = False

    @property
    def are_all_set(self) -> bool:
        return not (self._unloaded or self._resting)

    def set(self) -> None:
        """Those whose library has been loaded by now."""
        missing: set[str] = set()
        names, self._unloaded = self._unloaded, []
        for name in names:
            place, _, check = name.rpartition(" ")
            file, _, offset = place.rpartition("+")
            address = 0 if file in missing else self._library.address_of(file, int(offset, 16))
            if not address:
                missing.add(file)
                self._unloaded.append(name)
            elif _check(self._library, address) == check:
                self._resting.append(address)
                self.names[address] = name
        while self._resting:
            self.were_refused |= not self._library.set_trap(self._resting.pop(), SWITCH_POINT)

    def remove(self) -> None:
        for address in self.names:
            self._library.remove_trap(address, SWITCH_POINT)
        self._library.survey.steps_left = 0

    def rest(self, address: int) -> None:
        """Until the next step. A thread that takes none just now should run at full speed."""
        self._library.remove_trap(address, SWITCH_POINT)
        self._resting.append(address)

    def count_a_hit(self, me: ThreadActor, address: int) -> bool:
        """Return whether it is still a switch point for this thread."""
        hits = self._hits[me, address] = self._hits.get((me, address), 0) + 1
        if hits >= self._most_hits:
            self._library.remove_trap(address, SWITCH_POINT)
            self._spent.add(address)
        return hits <= self._most_hits

    def on_switch(self, chosen: ThreadActor) -> None:
        for address in [one for one in self._spent if self._hits.get((chosen, one), 0) < self._most_hits]:
            self._spent.remove(address)
            self._library.set_trap(address, SWITCH_POINT)

"""What the rounds of a loop look at, and what they do."""

from __future__ import annotations

from ...cpython import expressions
from . import attempts, values
from .calls import Failure
from .paths import Inner
from .values import UNKNOWN, Items, Value

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Sequence

    from ...cpython.expressions import Expression
    from ..scopes import Scope
    from .paths import Path
    from .values import Watch


class Rounds:
    def __init__(self) -> None:
        self.tested: dict[object, Watch] = {}  # what has decided a test or made an attempt fail, by its key
        self.routes: dict[object, Watch] = {}  # what has led there
        self.locks: dict[int, Any] = {}  # that it takes or releases, by id
        self.stores: list[tuple[Scope, Expression, Expression]] = []  # other than to its own variables
        self.changed: set[object] = set()  # the keys of the fields among those
        # The code that is not followed, each with its unknown and its known operands.
        self.unfollowed: dict[Expression, tuple[Scope, list[Expression], list[Any]]] = {}
        self.writes = False  # it prints or logs, which may run the program's own handlers

    def watch(self, value: Value) -> None:
        self.tested.update((one.key, one) for one in value.sources if one.key not in self.tested)
        self.routes.update((one.key, one) for one in value.route)

    def pass_over(self, path: Path, expression: Expression, operands: Sequence[Value] = ()) -> Value:
        """Note code that is not followed. What it may do is for `running.py` to say."""
        loads, given = self.unfollowed.setdefault(expression, (path.scope, [], []))[1:]
        work, known = [expression], list(operands)
        for one in work:
            value = path.made.get(one, UNKNOWN) if one is not expression else UNKNOWN
            if value.is_known and type(value.value) is not Inner:
                known.append(value)
            elif one.kind != expressions.CALL or one is expression or one not in path.made:
                known.append(value)
                loads.append(one)
                work += one.parts
        given += _objects_in(known)
        return UNKNOWN

    def note_lock(self, owner: object) -> bool:
        """Whether it is a lock, which nobody waits for as for a signal."""
        lock = attempts.lock_behind(owner)
        if lock is not None:
            self.locks[id(lock)] = lock
        return lock is not None and not values.is_of(lock, "threading.Semaphore", "_multiprocessing.SemLock")


def _objects_in(known: list[Value]) -> list[Any]:
    """The code of a lambda is among the constants of what makes it, but what it captures is not."""
    found, seen = [], set()
    for one in known:
        if type(one.value) is Items:
            known += one.value
        elif type(one.value) is Inner and one.value not in seen:
            seen.add(one.value)
            maker, names = one.value.maker, one.value.code.co_freevars
            known += [maker.variables.get(name) or Value(maker.scope.variables.get(name)) for name in names]
        elif one.is_known and type(one.value) not in (Failure, Inner):
            found.append(one.value)
    return found

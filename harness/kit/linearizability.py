"""Check that operations which run at the same time give the results of some serial order: Herlihy and Wing, 1990."""

from __future__ import annotations

import os
import threading
from _thread import allocate_lock
from itertools import permutations

from . import snapshots
from .expectations import skip
from .exploring import explorer
from .misuse import MisusedKit, call
from .snapshots import Raised, same, shown
from .threads import run_together

try:
    from _functools import partial  # type: ignore[import-not-found,unused-ignore]
except ImportError:  # PyPy
    from functools import partial

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, List, Sequence, Tuple, TypeVar

    T = TypeVar("T")
    Order = Tuple[int, ...]
    Serial = List[List[Any]]  # for each operation, and `then`: its result, and what each later operation made of that

__tracebackhide__ = True

MOST_OPERATIONS = 5
_MOST_ROWS, _SERIAL_RUNS = 12, 10
_USAGE = "as in linearizable(Counter, lambda c: c.add(), lambda c: c.add(), then=lambda c: c.value)"
_NOT_SEARCHED = (
    "Nothing searches this call of linearizable, and one run would prove next to nothing. Add --explore 500 to the "
    "command, explore=500 to the scenario, or @pytest.mark.explore(500) to the test."
)

announce: list[Callable[[], None]] = []  # to a pytest that searches the test once it has run


class NotLinearizable(AssertionError):
    harness_explained = True


def linearizable(
    make: Callable[[], T], *operations: Callable[[T], object], then: Callable[[T], object] | None = None
) -> None:
    """Run each operation on `make()` in a thread of its own, and then `then`. A serial order must give the same.

    Results are return values, compared with `==`, and types of exception. It needs a search, such as --explore 500.
    """
    if not all(map(callable, [make, *operations, then if then is not None else bool])):
        raise MisusedKit(f"linearizable takes a function that makes the object, and functions of that object, {_USAGE}")
    if not 2 <= len(operations) <= MOST_OPERATIONS:
        raise MisusedKit(f"linearizable takes 2 to {MOST_OPERATIONS} operations, not {len(operations)}, {_USAGE}")
    if explorer() is not None:
        table = _Check(make, operations, then).run()
        if table:
            raise NotLinearizable(table)
        return
    if not hasattr(os, "fork"):
        skip("linearizable needs a search, and this system has no fork")
    if not announce:
        raise MisusedKit(_NOT_SEARCHED)
    announce[-1]()


class _Check:
    def __init__(self, make: Callable[[], Any], operations: Sequence[Callable[[Any], object]], then: Any) -> None:
        self._make, self._operations, self._then = make, operations, then
        self._labels = [f"operation {number}" for number in range(1, len(operations) + 1)]
        if then is not None:
            self._labels.append("then")

    def run(self) -> str:
        """What was seen beside what each order gives, or nothing if one of them matches."""
        subject, ended = self._fresh(), []

        def job(index: int, operation: Callable[[], object]) -> Any:
            result = _attempt(operation)
            ended.append(index)
            return explorer().in_one_piece(partial(snapshots.take, result, subject), result)

        calls = [partial(operation, subject) for operation in self._operations]
        seen = run_together(
            [partial(job, *one) for one in enumerate(calls)], [one.replace(" ", "-") for one in self._labels]
        )
        if self._then is not None:
            seen.append(job(-1, partial(self._then, subject)))
        return str(explorer().unexplored(partial(self._judge, seen, tuple(ended[: len(calls)]))))

    def _fresh(self) -> Any:
        try:
            return call(self._make)
        except Exception as error:  # no operation has run yet
            error.harness_outcome = "error"  # type: ignore[attr-defined]
            raise

    def _serial(self, order: Order) -> Serial | None:
        """None if an operation blocks. Each has a thread of its own, which outlasts the others' turns."""
        subject, over, blocked = self._fresh(), threading.Event(), False
        results: dict[int, Any] = {}
        serial: Serial = [[] for _ in order]
        misuse: list[BaseException] = []

        def work(index: int, done: Any) -> None:
            try:
                results[index] = _attempt(partial(self._operations[index], subject))
            except BaseException as error:
                misuse.append(error)
            done.release()
            over.wait()

        threads = []
        for index in order:
            done = allocate_lock()
            done.acquire()
            threads.append(threading.Thread(target=work, args=(index, done), name=f"serial-{index + 1}", daemon=True))
            threads[-1].start()
            blocked |= not explorer().gets(done)  # a later one may still let it end
            for earlier, result in list(results.items()):
                serial[earlier].append(snapshots.take(result, subject))
        over.set()
        for index, thread in zip(order, threads):
            thread.join(None if index in results else 0)
        if misuse:
            raise misuse[0]
        if self._then is not None and not blocked:
            serial.append([snapshots.take(_attempt(partial(self._then, subject)), subject)])
        return None if blocked else serial

    def _judge(self, seen: list[Any], likeliest: Order) -> str:
        """Most schedules need one serial run: that of the order in which their operations ended."""
        orders = list(dict.fromkeys([likeliest, *permutations(range(len(likeliest)))]))
        mistakes = [at for at, result in enumerate(seen) if isinstance(result, Raised) and result.mistake is not None]
        runs: dict[Order, Serial] = {}
        matched = False
        for order in orders:
            serial = self._serial(order)
            if serial is None:
                continue
            runs[order] = serial
            matched |= _matches(seen, serial)
            mistakes = [at for at in mistakes if same(seen[at], serial[at][0])]
            if matched and not mistakes:
                self._rule_out_chance(likeliest, order, serial)
                return ""
        if not runs:
            raise MisusedKit("An operation blocks in every serial order, so linearizable has nothing to compare with.")
        if mistakes:
            raised = seen[mistakes[0]]
            raise MisusedKit(f"In every order, {self._labels[mistakes[0]]} {raised!r}: {raised.mistake}")
        for order in list(runs) * max(_SERIAL_RUNS // len(runs), 1):
            self._check_that_it_repeats(order, runs[order])
        return self._table(seen, runs, len(orders) - len(runs))

    def _rule_out_chance(self, ended: Order, order: Order, serial: Serial) -> None:
        """Results that vary may match by chance. Only the plainest schedules check that, and a replay knows them."""
        if list(ended) == sorted(ended) and not explorer().has_preempted():
            for _ in range(_SERIAL_RUNS):
                self._check_that_it_repeats(order, serial)

    def _check_that_it_repeats(self, order: Order, first: Serial) -> None:
        again = self._serial(order) or [[Raised(TimeoutError())]] * len(first)
        for label, (one, *_), (other, *_) in zip(self._labels, first, again):
            if not same(one, other):
                raise MisusedKit(
                    f"Two serial runs in the order {_listed(order)} differ, so nothing can be said of thread safety: "
                    f"{label} gave {shown(one)}, and then {shown(other)}. Let `make` build all the state anew, and "
                    "return values that compare with ==, and do not depend on time, chance or identity."
                )

    def _table(self, seen: list[Any], runs: dict[Order, Serial], blocked: int) -> str:
        rows = [["", *self._labels], ["at the same time", *map(shown, seen)]]
        distinct = {tuple(shown(states[0]) for states in runs[order]): order for order in sorted(runs, reverse=True)}
        shown_orders = sorted(runs if len(runs) <= _MOST_ROWS else distinct.values())[:_MOST_ROWS]
        rows += [[f"in the order {_listed(order)}", *(shown(one[0]) for one in runs[order])] for order in shown_orders]
        widths = [max(map(len, column)) for column in zip(*rows)]
        lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        if len(runs) > len(shown_orders):
            lines.append(f"  ({len(runs) - len(shown_orders)} more orders)")
        if blocked:
            lines.append(f"  (an operation blocks in {blocked} more {'order' if blocked == 1 else 'orders'})")
        return "\n".join(["No serial order gives these results:", *lines])


def _matches(seen: list[Any], serial: Serial) -> bool:
    return all(any(same(result, one) for one in states) for result, states in zip(seen, serial))


def _attempt(operation: Any) -> Any:
    try:
        return call(operation.func, operation.args)
    except Exception as error:
        if isinstance(error, MisusedKit) or type(error).__name__ == "SkipTest":
            raise
        return Raised(error)


def _listed(order: Order) -> str:
    return ", ".join(str(index + 1) for index in order)

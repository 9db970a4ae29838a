"""The instructions as a tracer meets them, and what is noted of one that is a site."""

from __future__ import annotations

from ..instructions import Instruction, decode

TYPE_CHECKING = False
if TYPE_CHECKING:
    import dis
    from types import CodeType

# The verbs, which say what a thread does at a site. LEAVES is the end of a `with` block.
READS, WRITES, CALLS, LOOPS, LEAVES = "reads", "writes", "calls", "loops", "leaves"
LETS_GO, RETURNS, COMPUTES = "lets go", "returns", "computes"  # at minor sites
# How much one lap of a loop counts. A `while` loop is more likely to wait for another thread.
FOR_LAP, WHILE_LAP = 1, 10


class Step:
    """It has the decoder's name and value, except where the decoder leaves the instruction out or makes two of it."""

    __slots__ = ("is_target", "line", "name", "offset", "raw", "value")

    def __init__(self, instruction: Instruction, first: dis.Instruction) -> None:
        """A tracer's event comes at `first`, which is a prefix that widens the argument, or the instruction itself."""
        self.name, self.value, self.line = instruction.name, instruction.value, instruction.line
        self.raw, self.offset, self.is_target = instruction.raw, first.offset, first.is_jump_target


class Found:
    """A site. Its key is the name of the attribute, variable or container that it touches, if that can be read."""

    def __init__(self, step: Step, key: str, verb: str, lap: int = 0) -> None:
        self.step, self.key, self.verb, self.lap = step, key, verb, lap
        # A minor site is passed by while so many values from the top of the stack, and these variables, are inert.
        self.values = 0
        self.variables: tuple[int, ...] = ()


def of(code: CodeType) -> list[Step]:
    decoded = decode(code)
    meanings: dict[int, list[Instruction]] = {}
    for instruction in decoded.steps:
        meanings.setdefault(instruction.offset, []).append(instruction)
    found, prefix, line = [], None, code.co_firstlineno
    for raw in decoded.raw:
        if raw.opname == "EXTENDED_ARG":
            prefix = prefix or raw
            continue
        parts = meanings.get(raw.offset, ())
        if parts:
            line = parts[0].line
        found.append(
            Step(parts[0] if len(parts) == 1 else Instruction(raw.opname, raw.argval, raw, line), prefix or raw)
        )
        prefix = None
    return found


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())

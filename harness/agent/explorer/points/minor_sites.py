"""The sites at which an instruction mostly works on its frame alone, and now and then does not.

It lets go of an object, whose death others may notice. Or it leaves a generator, which no other thread can run until
then. Or it is an operator with a constant, whose other operand may be an array. Where the values are plain constants,
the thread passes by without a step.
"""

from __future__ import annotations

from types import ModuleType

from ...cpython import frame_memory, releases
from ..core.operations import COMPUTES, LETS_GO, RETURNS, Site
from .sites import decoded, instructions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType

    from .sites import Facts

# Nothing can be learned from the death of these, and no operator changes them.
_INERT = frozenset([int, str, float, bool, bytes, complex, type(None), type, ModuleType])


def add(code: CodeType, known: Facts) -> Facts:
    """A new fact ends with the values that decide on a step: how many on the stack, and which variables."""
    taken, facts = {fact[0] for fact in known}, list(known)
    released, operators = releases.releases(decoded(code)), releases.operators(decoded(code))
    for first, step, line in instructions(code):
        release = released.get(step.offset)
        if first.offset in taken:
            continue
        if release is not None:
            verb = RETURNS if release.leaves_the_frame else LETS_GO
            facts.append((first.offset, "", verb, 0, line, release.values, release.variables))
        elif step.offset in operators:
            facts.append((first.offset, "", COMPUTES, 0, line, 2, ()))
    return facts


def overwrites_a_variable(site: Site) -> bool:
    return bool(site.instruction[3] in releases.OVERWRITE_A_VARIABLE)


def is_idle(site: Site, frame: FrameType) -> bool:
    """For a site that has `subject_at`. An empty place reads as a class, so it is inert too."""
    top, count, variables = site.subject_at
    if not frame_memory.FIRST_VARIABLE:
        return False
    for place in variables:
        if type(frame_memory.variable(frame, place)) not in _INERT:
            return False
    return not count or _INERT.issuperset(map(type, frame_memory.operands(frame, top, count)))

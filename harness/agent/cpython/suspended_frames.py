"""Find the open `with` blocks of a suspended coroutine or generator, among the objects that it refers to."""

from __future__ import annotations

import gc
from types import FunctionType, MethodType

from . import versions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Iterator

_EXITS = ("__aexit__", "__exit__")


def contents(coroutine: Any, frame: FrameType) -> Iterator[tuple[Any, bool]]:
    """Its variables and its value stack, each with whether it is the manager of a block that the frame is in.

    Inside a block, the manager's exit method lies on the stack. Since 3.14 that is the function, and then the manager.
    """
    parts = gc.get_referents(coroutine if versions.GENERATORS_OWN_THEIR_FRAMES else frame)
    for index, part in enumerate(parts):
        if type(part) is MethodType and getattr(part.__func__, "__name__", "") in _EXITS:
            yield part.__self__, True
        elif type(part) is FunctionType and part.__name__ in _EXITS and part.__code__ is not frame.f_code:
            yield from ((manager, True) for manager in parts[index + 1 : index + 2])
        else:
            yield part, False

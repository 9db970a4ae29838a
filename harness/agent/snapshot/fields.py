"""What a loop may poll besides the objects that have a wait of their own: a field, or a file that is locked."""

from __future__ import annotations

import gc
from _io import FileIO, _IOBase
from types import ModuleType

from ..cpython import expressions
from ..frames import naming
from ..originals import Real

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    from ..cpython.expressions import Expression
    from .scopes import Scope

# The kinds of field. The comments give its `owner` and its `name`.
ATTRIBUTE = "attribute"  # the object; the attribute
GLOBAL = "global"  # the dictionary of the module; the variable
CELL = "cell"  # the file; a variable that a function shares with those inside it
ITEMS = "items"  # the container; the key, or ANY

ANY = object()
REMOVING = ("unlink", "remove", "rmdir", "rmtree", "rename")
# The names by which code may get rid of a file. A loop that opens it anew then finds no lock on it either.
_DISPOSING = (*REMOVING, "replace", "renames", "removedirs", "move", "cleanup", "system", "subprocess", "Popen")
_KILLING = ("kill", "killpg", "terminate", "send_signal")  # the kernel releases the locks of a process that ends
RELEASING = (*_DISPOSING, *_KILLING, "flock", "lockf", "close", "closerange")
_CONSTANT = (type(None), bool, int, float, str, bytes)


class Field:
    """An attribute, a variable, or the items of a container."""

    def __init__(self, kind: str, owner: Any, name: Any, value: object = ANY) -> None:
        self.kind, self.owner, self.name = kind, owner, name
        self.value = value  # that it has now
        self.key = kind, owner if kind == CELL else id(owner), name

    def title(self, frames: list[FrameType]) -> str:
        """What the program calls it."""
        if self.kind in (GLOBAL, CELL):
            return str(self.name)
        kind = self.owner if issubclass(type(self.owner), type) else type(self.owner)
        owner = naming.name_of(self.owner, frames) or kind.__name__
        if self.kind == ATTRIBUTE:
            return f"{owner}.{self.name}"
        return owner if self.name is ANY else f"{owner}[{self.name!r}]"

    def is_owned_by(self, value: object) -> bool:
        """An attribute may be stored in the object's class too, and a global by way of its module."""
        if value is self:  # a variable has no owner
            return True
        if self.kind == GLOBAL:
            return type(value) is ModuleType and vars(value) is self.owner
        is_its_class = self.kind == ATTRIBUTE and any(value is kind for kind in type(self.owner).__mro__)
        return value is self.owner or is_its_class

    def is_variable(self, scope: Scope, target: Expression) -> bool:
        if target.parts or target.name != self.name:
            return False
        code = scope.code
        if self.kind == CELL:
            return code.co_filename == self.owner and self.name in (*code.co_freevars, *code.co_cellvars)
        is_global = target.kind == expressions.GLOBAL or code.co_name == "<module>"
        return self.kind == GLOBAL and is_global and scope.globals is self.owner

    def may_be(self, target: Expression) -> bool:
        """Whether a store goes to this field if `target.parts[0]` is its owner."""
        if target.kind == expressions.ATTRIBUTE:
            return self.kind in (ATTRIBUTE, GLOBAL) and target.name == self.name
        if target.kind != expressions.OPERATION or self.kind != ITEMS:
            return False
        key = target.parts[1]
        return self.name is ANY or key.kind != expressions.CONSTANT or key.name == self.name

    def is_changed_by(self, stored: Expression) -> bool:
        """Code that only resets a flag does not set it."""
        if stored.kind != expressions.CONSTANT or type(self.value) not in _CONSTANT:
            return True
        return bool(stored.name != self.value)


class LockedFile:
    """A file whose lock a loop retries. With `by_existence`, the file is the lock, and is released by removing it."""

    def __init__(self, path: str, inode: int, *, by_existence: bool = False, is_attempted: bool = True) -> None:
        self.path, self.inode, self.by_existence = path, inode, by_existence
        self.is_attempted = is_attempted  # the loop tries to take it, and does not only look
        self.key = inode, is_attempted
        self.releasing = _DISPOSING if by_existence else RELEASING  # the names of the functions that may release it

    def is_open_as(self, value: object) -> bool:
        """Code that has the open file can release the kernel's lock by dropping it."""
        if self.by_existence or not issubclass(type(value), _IOBase):
            return False
        raw = [one for one in (value, *gc.get_referents(value)) if type(one) is FileIO and not one.closed]
        try:
            return any(Real.fstat(one.fileno()).st_ino == self.inode for one in raw)
        except (OSError, ValueError):
            return False


def attribute_of(owner: Any, name: str) -> Field:
    return Field(GLOBAL, vars(owner), name) if type(owner) is ModuleType else Field(ATTRIBUTE, owner, name)

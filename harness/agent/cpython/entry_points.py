"""Where the interpreter enters native code when it works on a value."""

from __future__ import annotations

from types import BuiltinFunctionType, GetSetDescriptorType, MethodDescriptorType, MethodType, WrapperDescriptorType

from . import native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_WORD, _HEAD = 8, object.__basicsize__
_DEFINITION = _HEAD + 3 * _WORD  # in a descriptor, behind its class and its two names
_PLACE_OF_VECTORCALL, _HAS_VECTORCALL = _HEAD + 5 * _WORD, 1 << 11  # in a class, and among its flags
_ClassMethodDescriptor = type(vars(dict)["fromkeys"])


def _word(address: int) -> int:
    return int(native.ctypes.c_size_t.from_address(address).value)


def of_value(value: Any) -> list[int]:
    """The addresses of the functions that a call of it may run. Each is 0 or the start of a function."""
    kind = type(value)
    if kind is MethodType:
        return of_value(value.__func__)
    if issubclass(kind, BuiltinFunctionType):
        return [_word(_word(id(value) + _HEAD) + _WORD)]
    if kind in (MethodDescriptorType, _ClassMethodDescriptor):
        return [_word(_word(id(value) + _DEFINITION) + _WORD)]
    if kind is GetSetDescriptorType:
        return [_word(_word(id(value) + _DEFINITION) + place * _WORD) for place in (1, 2)]
    if kind is WrapperDescriptorType:
        return [_word(id(value) + _DEFINITION + _WORD)]
    if issubclass(kind, native.ctypes._CFuncPtr):
        return [_word(native.ctypes.addressof(value))]
    if type.__dict__["__flags__"].__get__(kind) & _HAS_VECTORCALL:
        return [_word(id(value) + _word(id(kind) + _PLACE_OF_VECTORCALL))]
    return []


def of_operators(kind: type) -> list[int]:
    """Those that work on an instance without a call: its slots, and its computed attributes."""
    spaces = map(type.__dict__["__dict__"].__get__, type.__dict__["__mro__"].__get__(kind))
    members = [member for space in spaces for member in list(space.values())]
    kinds = GetSetDescriptorType, WrapperDescriptorType
    return [address for member in members if type(member) in kinds for address in of_value(member)]

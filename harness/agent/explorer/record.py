"""Typed records, and the form in which they cross from one process to another.

`Record` is `typing.NamedTuple` to mypy. The real one is slow to import, and its constructor would have switch points.
"""

from __future__ import annotations

from operator import itemgetter

__all__ = ["Record", "pack", "unpack"]

_kinds: dict[str, Any] = {}
_names: dict[type, str] = {}

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any
    from typing import NamedTuple as Record
else:

    class Record(tuple):
        def __init_subclass__(cls):
            cls._fields = tuple(cls.__annotations__)
            cls._field_defaults = {name: vars(cls)[name] for name in cls._fields if name in vars(cls)}
            for at, name in enumerate(cls._fields):
                setattr(cls, name, property(itemgetter(at)))
            _kinds[cls.__name__], _names[cls] = cls, cls.__name__

        def __new__(cls, *values, **named):
            if len(values) < len(cls._fields):
                named = {**cls._field_defaults, **named}
                values = (*values, *map(named.__getitem__, cls._fields[len(values) :]))
            return tuple.__new__(cls, values)

        def _replace(self, **changes):
            return type(self)(*map(changes.get, self._fields, self))


def pack(record: Any) -> Any:
    """Data that `marshal` takes. A field may be a record, or a list of records that hold no others."""
    fields = list(record)
    for at, field in enumerate(fields):
        if type(field) in _names:
            fields[at] = pack(field)
        elif type(field) is list and field and type(field[0]) in _names:
            fields[at] = [..., _names[type(field[0])], *map(tuple, field)]
    return ..., _names[type(record)], fields


def unpack(data: Any) -> Any:
    _, name, fields = data
    for at, field in enumerate(fields):
        if type(field) is tuple and field and field[0] is ...:
            fields[at] = unpack(field)
        elif type(field) is list and field and field[0] is ...:
            fields[at] = [tuple.__new__(_kinds[field[1]], one) for one in field[2:]]
    return tuple.__new__(_kinds[name], fields)

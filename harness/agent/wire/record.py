"""Typed records, and the form in which `marshal` takes them.

mypy sees frozen dataclasses. Those and `NamedTuple` are slow to import, and their constructors have switch points.
"""

from __future__ import annotations

from _operator import itemgetter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, ClassVar, Self, dataclass_transform
else:

    def dataclass_transform(**_):
        return lambda kind: kind


_kinds: dict[str, type[Record]] = {}
_names: dict[type, str] = {}


@dataclass_transform(frozen_default=True)
class Record(tuple):  # type: ignore[type-arg]
    """A field holds plain data, a record, or a list of records. Inherited fields come last."""

    _fields: ClassVar[dict[str, Any]] = {}  # with their defaults, or `...`

    def __init_subclass__(cls, kw_only: bool = False) -> None:
        own = [name for name in cls.__annotations__ if name not in cls._fields]
        cls._fields = {**{name: vars(cls).get(name, ...) for name in own}, **cls._fields}
        for at, name in enumerate(cls._fields):
            setattr(cls, name, property(itemgetter(at)))
        _names[cls] = f"{cls.__module__.rpartition('.')[2]}.{cls.__name__}"  # the package has another name in a build
        _kinds[_names[cls]] = cls

    def __new__(cls, *values: Any, **named: Any) -> Self:
        if len(values) < len(cls._fields):
            values += (*{**cls._fields, **named}.values(),)[len(values) :]
        return tuple.__new__(cls, values)

    def _replace(self, **changes: Any) -> Self:
        return tuple.__new__(type(self), map(changes.get, self._fields, self))


def pack(value: Any) -> Any:
    if type(value) not in _names:
        return value
    fields = list(value)
    for at, field in enumerate(fields):
        if type(field) in _names:
            fields[at] = pack(field)
        elif type(field) is list and field and type(field[0]) in _names:
            fields[at] = [..., *map(pack, field)]
    return ..., _names[type(value)], fields


def unpack(data: Any) -> Any:
    """Raises KeyError, TypeError or ValueError for a record of an unknown kind, or one that lacks a field."""
    if type(data) is not tuple or not data or data[0] is not ...:
        return data
    _, name, fields = data
    if len(fields) != len(_kinds[name]._fields):
        raise ValueError(name)
    for at, field in enumerate(fields):
        if field is ...:
            raise ValueError(name)
        if type(field) in (tuple, list) and field and field[0] is ...:
            fields[at] = unpack(field) if type(field) is tuple else list(map(unpack, field[1:]))
    return tuple.__new__(_kinds[name], fields)

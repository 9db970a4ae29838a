"""Ask one library's file for the symbol, the source line and the inlined calls at an offset."""

from __future__ import annotations

import os
import weakref
from ctypes import c_int, c_uint64, c_void_p
from typing import Any, NamedTuple

from . import libdw

_INLINED_CALL = 0x1D
_NAME, _BUILD_FOLDER, _CALL_FILE, _CALL_LINE, _LINKAGE_NAME, _OLD_LINKAGE_NAME = 0x03, 0x1B, 0x58, 0x59, 0x6E, 0x2007


class Place(NamedTuple):
    function: str  # mangled, if the compiler has kept that
    file: str
    line: int


class ObjectFile:
    """A file that is missing or is no library has no symbols. Hold `libdw.lock` for each call."""

    def __init__(self, path: str, *, debug_files: bool) -> None:
        self._dw = libdw.load()
        session = libdw.begin(debug_files=debug_files)
        weakref.finalize(self, self._dw.dwfl_end, session).atexit = False
        self._module = self._dw.dwfl_report_elf(session, b"", os.fsencode(path), -1, 0, True)
        self._dw.dwfl_report_end(session, None, None)

    def first_address(self) -> int | None:
        """It is 0 unless the file asks for a fixed place in memory, and None if it is no library."""
        start = c_uint64()
        self._dw.dwfl_module_info(self._module, None, start, None, None, None, None, None)
        return start.value if self._module else None

    def offset_of(self, name: str) -> int:
        """It is 0 if there is no such symbol. This reads them all, so it is only for a small library."""
        offset, symbol, wanted = c_uint64(), libdw.Symbol(), name.encode()
        for index in range(self._dw.dwfl_module_getsymtab(self._module)):
            if self._dw.dwfl_module_getsym_info(self._module, index, symbol, offset, None, None, None) == wanted:
                return offset.value
        return 0

    def symbol(self, offset: int) -> tuple[str, int]:
        """The symbol that covers the offset, and how far into it that is."""
        within, symbol = c_uint64(), libdw.Symbol()
        name = self._dw.dwfl_module_addrinfo(self._module, offset, within, symbol, None, None, None)
        if not name or within.value >= symbol[2]:  # libdw also offers a label that merely comes before it
            return "", 0
        return os.fsdecode(name).partition("@")[0], within.value

    def places(self, offset: int) -> list[Place]:
        """The inlined calls, innermost first, and then the function itself. There are none without line information."""
        bias, line = c_uint64(), c_int()
        unit = self._dw.dwfl_module_addrdie(self._module, offset, bias)
        address = offset - bias.value
        row = self._dw.dwarf_getsrc_die(unit, address) if unit else None
        if not row:
            return []
        self._dw.dwarf_lineno(row, line)
        file, number = self._dw.dwarf_linesrc(row, None, None), line.value
        files, folder = c_void_p(), self._text(unit, _BUILD_FOLDER)
        self._dw.dwarf_getsrcfiles(unit, files, None)
        found = []
        for scope in reversed(self._scopes(unit, address)):
            name = self._text(scope, _LINKAGE_NAME) or self._text(scope, _OLD_LINKAGE_NAME) or self._text(scope, _NAME)
            found.append(Place(name, os.path.normpath(os.path.join(folder, os.fsdecode(file or b""))), number))
            file = self._dw.dwarf_filesrc(files, self._number(scope, _CALL_FILE), None, None)
            number = self._number(scope, _CALL_LINE)
        return found

    def _scopes(self, unit: Any, address: int) -> list[Any]:
        """The function at the address, and the calls inlined there. `dwarf_getscopes` misses lambdas and namespaces."""
        found = []

        def visit(function: Any, _: object) -> int:
            if self._dw.dwarf_haspc(function, address) != 1:
                return 0
            found.append(libdw.Die(*function.contents))
            return 1

        self._dw.dwarf_getfuncs(unit, libdw.EachFunction(visit), None, 0)
        scope = found[0] if found else None
        while scope and (scope := self._child_at(scope, address)):
            if self._dw.dwarf_tag(scope) == _INLINED_CALL:
                found.append(scope)
        return found

    def _child_at(self, parent: Any, address: int) -> Any:
        child = libdw.Die()
        is_over = self._dw.dwarf_child(parent, child)
        while not is_over:
            if self._dw.dwarf_haspc(child, address) == 1:
                return child
            is_over = self._dw.dwarf_siblingof(child, child)
        return None

    def _text(self, entry: Any, attribute: int) -> str:
        room = libdw.Attribute()
        return os.fsdecode(self._dw.dwarf_formstring(self._dw.dwarf_attr_integrate(entry, attribute, room)) or b"")

    def _number(self, entry: Any, attribute: int) -> int:
        room, value = libdw.Attribute(), c_uint64()
        self._dw.dwarf_formudata(self._dw.dwarf_attr_integrate(entry, attribute, room), value)
        return value.value

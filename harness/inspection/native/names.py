"""Turn a C++ or Rust symbol into the name that its author wrote, without parameters and template arguments."""

from __future__ import annotations

import ctypes
import os
import re
from functools import cache, lru_cache
from typing import Any

from . import rust_names

_CLONE = re.compile(r"(\.(cold|part|isra|constprop|lto_priv|llvm|localalias|__uniq|\d+))+$")
_RUST_HASH = re.compile(r"::h[0-9a-f]{16}$")
_RUST_ESCAPES = {"LT": "<", "GT": ">", "RF": "&", "BP": "*", "LP": "(", "RP": ")", "C": ",", "SP": "@"}
_OPERATOR = re.compile(r"(\boperator(?:\(\)|\[\]|[-<>=!+*/%&|^~,]+| [\w ]+))")
_NOISE = re.compile(r"\(anonymous namespace\)::|\[abi:\w+\]|__cxx11::|(?<=std::)__1::")
_QUALIFIERS = re.compile(r" (const\b|volatile\b|&&?)")


@lru_cache(maxsize=4096)
def readable(symbol: str) -> str:
    symbol = _CLONE.sub("", symbol)
    if symbol.startswith("_R"):
        return rust_names.path_of(symbol)
    if not symbol.startswith("_Z"):
        return _without_brackets(symbol)
    name = _demangled(symbol)
    if _RUST_HASH.search(name):
        return _of_rust(_RUST_HASH.sub("", name))
    name = _QUALIFIERS.sub("", _without_brackets(_NOISE.sub("", name)))
    if name.startswith("guard variable for "):
        return name
    before, operator, after = name.partition("operator")
    return before.rpartition(" ")[2] + operator + after.rstrip()  # a template's name starts with its result's type


def _without_brackets(name: str) -> str:
    kept, depth = [], 0
    for index, part in enumerate(_OPERATOR.split(name)):
        is_operator = index % 2 == 1
        for piece in [part] if is_operator else part:
            if piece in ("<", "("):
                depth += 1
            elif piece in (">", ")"):
                depth = max(0, depth - 1)
            elif not depth:
                kept.append(piece)
    return "".join(kept) or name


def _of_rust(name: str) -> str:
    """Rust's older scheme is that of C++, with escapes. `<Type as Trait>::method` becomes `Type::method`."""

    def unescaped(found: re.Match[str]) -> str:
        return chr(int(found[2], 16)) if found[2] else _RUST_ESCAPES.get(found[1], found[0])

    name = re.sub(r"\$(u([0-9a-f]{2})|[A-Z]+)\$", unescaped, re.sub(r"^_(?=\$)", "", name))
    name = name.replace("..", "::").replace("::_{", "::{").replace("::_<", "::<").replace("{{closure}}", "{closure}")
    if found := re.fullmatch(r"<(?:&|mut |dyn )*(.+?) as (.+)>(::[^<>]+)", name):
        name = (found[1] if "::" in found[1] else found[2]) + found[3]
    return _without_brackets(name).replace("::::", "::")


def _demangled(symbol: str) -> str:
    runtime = _cpp_runtime()
    if runtime is None:
        return symbol
    demangle = runtime["__cxa_demangle"]
    demangle.restype = ctypes.c_void_p
    address = demangle(os.fsencode(symbol), None, None, ctypes.byref(ctypes.c_int()))
    if not address:
        return symbol
    name = os.fsdecode(ctypes.string_at(address))
    ctypes.CDLL(None).free(ctypes.c_void_p(address))
    return name


@cache
def _cpp_runtime() -> Any:
    for name in ("libstdc++.so.6", "libc++abi.so.1"):
        try:
            return ctypes.CDLL(name)
        except OSError:
            continue
    return None

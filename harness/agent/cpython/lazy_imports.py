"""Since 3.15 a global may stand for an import that runs when the name is first read."""

from __future__ import annotations

import types

_LAZY_IMPORT = getattr(types, "LazyImportType", None)


def is_pending(value: object) -> bool:
    return type(value) is _LAZY_IMPORT

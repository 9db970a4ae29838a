"""Change a class that is written in C."""

from __future__ import annotations

import gc
import sys

from . import versions


def set_attribute(kind: object, name: str, value: object) -> None:
    """Its real dictionary lies behind the read-only view. On an interpreter that is not known, it stays as it is."""
    if not versions.IS_KNOWN:
        return
    gc.get_referents(vars(kind))[0][name] = value
    if hasattr(sys, "_clear_internal_caches"):
        sys._clear_internal_caches()
    else:
        sys._clear_type_cache()

"""The explorer, if this process runs under one."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def explorer() -> Any:
    """Its functions are those of `agent/explorer/hooks/for_the_kit.py`."""
    return sys.modules.get("_harness_explorer")

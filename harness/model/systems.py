"""Whether the harness can work on this system at all."""

from __future__ import annotations

import os


def lack() -> str:
    """Why it cannot, as on Windows, or nothing."""
    return "" if hasattr(os, "fork") else "the harness needs Linux or macOS, and this system has no fork"

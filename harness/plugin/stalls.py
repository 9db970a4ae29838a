"""How long a test may stay in one wait before its diagnosis is printed."""

from __future__ import annotations

import math
from argparse import Namespace

import pytest


def seconds(config: pytest.Config, options: Namespace) -> float | None:
    """None if neither the command line nor the ini file says."""
    given = getattr(options, "harness_stall", None)
    try:
        text = str(config.getini("harness_stall") if given is None else given)
    except TypeError as error:  # TOML's own number, where pytest wants the type that was declared
        raise pytest.UsageError(f"harness_stall: {error}. Put the number in quotes.") from None
    try:
        if not text or 0 <= float(text.removesuffix("s")) < math.inf:
            return float(text.removesuffix("s")) if text else None
    except ValueError:
        pass
    name = "harness_stall" if given is None else "--harness-stall"
    raise pytest.UsageError(f"{name}: {text!r} is not a number of seconds. Give one such as 30, or 0 for never.")

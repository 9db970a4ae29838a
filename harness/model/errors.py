"""The two ways in which the harness refuses to go on."""

from __future__ import annotations

from collections.abc import Iterable


class UsageError(Exception):
    """The request is wrong. The message names the cause and the next step."""


class BuildError(Exception):
    """A build could not be made or used. Its runs end as `error`."""


def did_you_mean(word: str, known: Iterable[str], otherwise: str | None = None) -> str:
    """If nothing is near, it lists the choices, or says `otherwise`."""
    import difflib

    choices = list(known)
    if nearest := difflib.get_close_matches(word, choices, n=1, cutoff=0.5):
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(choices)}." if choices and otherwise is None else otherwise or ""

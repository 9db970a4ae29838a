"""Run a program's threads one at a time, in a chosen order. This is the in-process half of `harness.search`.

What a search finds here is only a suspicion. It counts once a fresh process has replayed it under the ordinary watch.
"""

from ..cpython import lazy_imports, versions


class UnknownInterpreter(Exception):
    harness_outcome = "error"


if not versions.IS_KNOWN:
    raise UnknownInterpreter(
        f"A search needs CPython {versions.KNOWN_RANGE}, not {versions.NAME}. Try --runs N instead."
    )


def main() -> None:
    with lazy_imports.Eagerly():
        from .driver import main as driver
    driver.main()


def join() -> None:
    """In a program that a schedule may have started."""
    from .driver.processes import invitations

    invitation = invitations.take()
    if invitation is not None:
        from .driver import joining

        joining.accept(invitation)

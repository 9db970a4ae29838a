"""The `@scenario` decorator."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Mapping, Sequence

    from .outcome import Outcome


def scenario(
    function: Callable[..., Any] | None = None,
    *,
    catches: str | Sequence[str] = (),
    buggy: str | None = None,
    fixed: str | None = None,
    symptom: Outcome | str | None = None,
    passes_on: str | Sequence[str] = (),
    upstream: str | None = None,
    timeout: float | None = None,
    runs: int = 1,
    explore: int | None = None,
    cases: Mapping[str, Any] | Sequence[Any] = (),
    background: str | Sequence[str] = (),
    native: bool = False,
) -> Any:
    """Mark a function as a scenario: it runs in a fresh, watched process, on each of its builds.

    The harness reads the options from the source, without importing the file, so they must be literals.
    A parameter named `engine` receives the build's engine.

    catches: switches of the reference engine; short for `buggy="reference+X", fixed="reference"`.
    buggy, fixed: the builds on which it must show a finding, and pass.
    symptom: the outcome that the buggy build must give. Without it, any finding counts.
    passes_on: further builds on which it must pass; this makes a control.
    upstream: where the bug was reported.
    timeout: seconds until a run without a proof is `timed_out`.
    runs: how often to run it on each build.
    explore: run it under up to this many chosen thread schedules, and stop at the first finding.
    cases: arguments to run it with, one case each: a list, or a dict by label.
    background: names of threads that wake nobody, such as a heartbeat.
    native: follow native threads too, as `--native` does.
    """

    def mark(function: Any) -> Any:
        function.__test__ = False  # or pytest would also call a scenario named test_… in its own process
        return function

    return mark if function is None else mark(function)

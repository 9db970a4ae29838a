"""The plugin on a system where the harness cannot work. Tests run as plain ones, and scenarios are skipped."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pytest

from ..model import systems
from ..model.targets import Scenario


def warn_of_options(config: pytest.Config) -> None:
    """Once, however many options and workers there are. It is no Python warning, which could be an error."""
    options = [name for name, value in vars(config.option).items() if name.startswith("harness_") and value]
    given = ["--" + name.replace("_", "-") for name in options]
    given += [name for name in ("harness_watch", "harness_stall", "harness_background") if _is_set(config, name)]
    if given and not hasattr(config, "workerinput"):
        config.pluginmanager.register(_Warning(f"Ignored {', '.join(given)}: {systems.lack()}."))


def _is_set(config: pytest.Config, name: str) -> bool:
    try:
        return bool(config.getini(name))
    except (ValueError, TypeError):  # it has a value, if a wrong one
        return True


class _Warning:
    def __init__(self, text: str) -> None:
        self._text = text

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.write_line(f"harness: warning: {self._text}", yellow=True)


class SkippedFile(pytest.File):
    def __init__(self, *, scenarios: list[Scenario], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._scenarios = scenarios

    def collect(self) -> Iterator[pytest.Item]:
        for scenario in self._scenarios:
            name = scenario.function or "scenarios"
            item = _SkippedScenario.from_parent(self, name=f"{name}[{scenario.case}]" if scenario.case else name)
            item.line = scenario.line
            item.add_marker(pytest.mark.skip(reason=systems.lack()))
            yield item


class _SkippedScenario(pytest.Item):
    line = 1

    def reportinfo(self) -> tuple[Any, int, str]:
        return self.path, max(self.line - 1, 0), self.name

    def runtest(self) -> None:
        pytest.skip(systems.lack())

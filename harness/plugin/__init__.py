"""The pytest plugin. Every pytest run imports this file, so all else loads only once it is needed."""

from __future__ import annotations

from collections.abc import Generator
from pathlib import Path

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("harness", "concurrency regression tests").addoption
    add("--harness-build", action="append", default=[], metavar="BUILD", help="scenarios must pass on it; repeatable")
    add("--harness-json", metavar="FILE", help="write the harness's results as JSON")


def pytest_configure(config: pytest.Config) -> None:
    if config.option.harness_build or config.option.harness_json:
        from . import results

        results.configure(config)


@pytest.hookimpl(wrapper=True)
def pytest_collect_file(
    file_path: Path, parent: pytest.Collector
) -> Generator[None, list[pytest.Collector], list[pytest.Collector]]:
    """pytest's own collectors would import a scenario file, which may need packages that only its build has."""
    collectors = yield
    try:
        source = file_path.read_bytes() if file_path.suffix == ".py" else b""
    except OSError:
        return collectors
    if b"harness" not in source or b"scenario" not in source:
        return collectors
    from . import scenarios

    return scenarios.collectors_for(file_path, source, parent, collectors)

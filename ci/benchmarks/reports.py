"""Large reports: 2,000 hangs that all differ, and a tree of 1,000 threads."""

from __future__ import annotations

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from .measuring import HARNESS, Figure, in_turns, run, timed

_RESULTS = 2000
_SCENARIO = "scenarios/fork_hang.py::backward_works_in_a_forked_child"
_TREE = """\
import os, threading
for _ in range(49):
    if os.fork() == 0:
        break
never = threading.Event()
for _ in range(19):
    threading.Thread(target=never.wait).start()
never.wait()
"""


def _load(browser: str, page: Path) -> float:
    """From the browser's start to a picture of the page."""
    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    flags += ["--no-first-run", "--screenshot=page.png"]
    if os.geteuid() == 0:
        flags.append("--no-sandbox")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        return timed(browser, *flags, f"--user-data-dir={profile}", page.as_uri(), folder=page.parent)


def measure(folder: Path) -> Iterator[Figure]:
    run(*HARNESS, "compare", "--json", "one.json", "--html", "one.html", _SCENARIO, folder=folder)
    hang = json.loads((folder / "one.json").read_bytes())["results"][0]
    results = [{**hang, "target": f"{_SCENARIO}[{number}]"} for number in range(_RESULTS)]
    (folder / "many.json").write_text(json.dumps({"schema": 1, "results": results, "comparisons": []}))
    (folder / "tree.py").write_text(_TREE)
    run(*HARNESS, "run", "--json", "tree.json", "tree.py", folder=folder, status=1)

    def writing(name: str, form: str) -> float:
        return timed(*HARNESS, "report", f"{name}.json", f"--{form}", f"{name}.{form}", folder=folder)

    html, markdown, tree = in_turns(
        3, partial(writing, "many", "html"), partial(writing, "many", "markdown"), partial(writing, "tree", "html")
    )
    yield Figure("2,000 hangs, each with its graph: saved run to HTML", html, "s", 10)
    yield Figure("  the page's size", (folder / "many.html").stat().st_size / 1e6, "MB", 30)
    yield Figure("  saved run to Markdown", markdown, "s", 5)
    yield Figure("50 processes with 1,000 threads: saved run to HTML", tree, "s", 2)
    if browser := shutil.which("chromium"):
        small, many, wide = in_turns(
            3, *(partial(_load, browser, folder / f"{n}.html") for n in ("one", "many", "tree"))
        )
        yield Figure("Chromium shows the 2,000 hangs, beyond a report of one", many - small, "s", 3)
        yield Figure("Chromium shows the 1,000 threads, beyond a report of one", wide - small, "s", 1)

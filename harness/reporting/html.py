"""A report as one HTML page. It loads nothing and needs no script: links and CSS move between table and evidence."""

from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Sequence
from functools import cache
from importlib import resources
from typing import Any

import jinja2
from markupsafe import Markup, escape

from ..diagnosis import phrases
from ..diagnosis.wait_graph import WaitGraph
from ..kit.outcome import Outcome
from ..model.results import Report, Step, Verdict
from . import accounts, folding, graph_layout, overview
from .holdings import Holdings
from .plain import place, visible

_ALL_ON_ONE_PAGE = 4  # cells; with more, the page shows one cell's evidence at a time
_ALL_UNPACKED = 200  # cells; with more, a script builds the evidence of each when it is opened
_OUTPUT_IN_ALL = 4_000_000  # characters, shared among the cells
_MARKS = {Outcome.PASSED: ("good", "✓"), Outcome.SKIPPED: ("unsure", "○"), Outcome.ERROR: ("error", "!")}
_VERDICTS = {Verdict.FIXED: ("good", "✓"), Verdict.INCONCLUSIVE: ("unsure", "?"), Verdict.ERROR: ("error", "!")}
_BAD = "bad", "✕"


def _harmless(value: Any) -> Any:
    """Autoescape deals with markup. This deals with the characters that HTML drops or obeys."""
    return visible(value) if type(value) is str else value


def _prose(sentence: str) -> Markup:
    """The diagnosis puts the program's own names between backticks."""
    parts = re.split(r"`([^`\n]+)`", visible(sentence))
    return Markup().join(Markup("<code>{}</code>").format(p) if i % 2 else escape(p) for i, p in enumerate(parts))


def _breakable(name: str) -> Markup:
    """A long name folds between its words."""
    return Markup("<wbr>").join(re.split(r"(?<=[/_])|(?<=.\+)|(?<=::)", visible(name)))


def _clipped(text: str, most: int) -> str:
    if len(text) <= most:
        return text
    gap = f"\n[harness: {len(text) - most:,} characters omitted here; --json FILE has them]\n"
    return text[: most // 3] + gap + text[most // 3 - most :]


def _is_named_in(package: str, build: str) -> bool:
    return ":" in build and package.partition("==")[0] in re.split(r"[^\w.-]+", build.lower().replace("_", "-"))


def _lanes(story: Sequence[Step]) -> list[tuple[int, str]]:
    """Each thread with its process, in the order in which they first act."""
    return sorted(dict.fromkeys((step.process, step.thread) for step in story if step.thread), key=lambda lane: lane[0])


def dumps(report: Report) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        finalize=_harmless,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    view = overview.of(report)
    cells = view.cells
    environment.filters.update(prose=_prose, breakable=_breakable, clipped=_clipped, place=place)
    environment.tests.update(named_in=_is_named_in)
    environment.globals.update(
        draw=graph_layout.draw,
        groups=folding.groups,
        in_order=folding.in_order,
        rows=folding.rows,
        holdings=lambda evidence: Holdings(WaitGraph(evidence)),
        lanes=_lanes,
        phrases=phrases,
        accounts=accounts,
        once=cache(lambda macro, *arguments: macro(*arguments)),  # stacks and builds repeat from result to result
        packed=len(cells) > _ALL_UNPACKED,
        outcome_mark=lambda outcome: _MARKS.get(outcome, _BAD),
        verdict_mark=lambda verdict: _VERDICTS.get(verdict, _BAD),
        output_room=max(_OUTPUT_IN_ALL // max(len(cells), 1), 2000),
        one_page=len(cells) <= _ALL_ON_ONE_PAGE,
    )
    script = (resources.files(__package__) / "templates" / "page.js").read_text(encoding="utf-8")
    digests = [base64.b64encode(hashlib.sha256(one.encode()).digest()).decode() for one in (script, "pack()")]
    page = environment.get_template("page.html")
    return page.render(report=report, view=view, cells=cells, script=Markup(script), digests=digests)

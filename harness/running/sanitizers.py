"""Collect what the sanitizers in a tree report, and make failures of it.

Neither the exit status nor standard error can be relied on: an option sets the first to 0, a parent may ignore both,
and pytest swallows the second. So each sanitizer is told to write to the run's folder, and its text is passed on from
there to where the user wanted it. `agent/recording/sanitizer_logs.py` has the folder's layout.
"""

from __future__ import annotations

import os
import re
from contextlib import suppress
from dataclasses import replace

from ..agent.recording import sanitizer_logs
from ..inspection.gathering import frames
from ..kit.outcome import Outcome
from ..launching.capture import KEPT_BYTES
from ..launching.launch import Echo
from ..model.evidence import Failure, Frame
from ..model.processes import Output
from ..model.results import FINDINGS, Result
from .printed import without_colour

_MOST_REPORTS, _MOST_BYTES, _MOST_FRAMES = 20, 1 << 20, 8
_UNDEFINED = "UndefinedBehaviorSanitizer"
_REPORT = re.compile(
    r"^(?:==(?P<pid>\d+)== ?)?(?:WARNING|ERROR): (?P<tool>\w+Sanitizer): (?P<what>.*)\n"
    r"(?P<body>(?:(?!SUMMARY: |={18}).*\n)*)(?:SUMMARY: \w+: (?P<summary>.*))?"
    r"|^(?P<at>.+?): runtime error: (?P<undefined>.*)\n(?P<stack>(?:(?!.*: runtime error: |={18}|SUMMARY: ).+\n)*)"
    rf"|^SUMMARY: {_UNDEFINED}: (?P<check>\S+) (?P<place>\S+)",
    re.MULTILINE,
)
_FRAME = re.compile(r" +#(?P<depth>\d+) (?:0x[0-9a-f]+ +(?:in )?)?(?P<rest>.*)")
_SOURCE_LINE = re.compile(r"(?P<function>.+?) (?P<file>\S+?):(?P<line>\d+)(?::\d+)?(?: \(.*\))?")


def add_reports(result: Result, folder: str, pid: int, echo: tuple[Echo, Echo] | None) -> Result:
    """Call it once, when the tree is dead."""
    found, for_stderr = [], ""
    for log in sanitizer_logs.written(folder):
        link, suffix = sanitizer_logs.link_and_suffix(log)
        with suppress(OSError), open(log, errors="replace") as file:
            text = file.read(_MOST_BYTES)
            writer = re.search(r"\.(\d+)", suffix)
            found += reports_in(text, int(writer[1]) if writer else pid)
            if not _copy(log, link, suffix):
                for_stderr += text
    # A process that was given other options, and has no agent, still writes to standard error.
    found += [report for report in reports_in(result.stderr.text(), pid) if report.frames]
    for_stderr = for_stderr[-KEPT_BYTES:]
    if echo and for_stderr:
        echo[1](for_stderr)
    stderr = _extended(result.stderr, for_stderr)
    return replace(result, failures=_distinct(found), stderr=stderr)


def _extended(output: Output, text: str) -> Output:
    return replace(output, tail=output.tail + text) if output.omitted else replace(output, head=output.head + text)


def _copy(log: str, link: str, suffix: str) -> bool:
    """Give the user the file that their own `log_path` asks for, if there is one and it can be written."""
    try:
        with open(os.readlink(link) + suffix, "wb") as copy, open(log, "rb") as original:
            copy.writelines(original)
    except OSError:
        return False
    return True


def is_report(failure: Failure) -> bool:
    """An exception always has a thread."""
    return not failure.thread


def fail_if_reported(search: Result, launches: list[Result]) -> Result:
    """A report is a fact even if no replay brings it again, since native threads keep their own time."""
    reported = next((one for one in launches if any(map(is_report, one.failures))), None)
    if reported is None or search.outcome in FINDINGS or reported.outcome is Outcome.ERROR:
        return search
    failures = tuple(filter(is_report, reported.failures))
    summary = "A sanitizer reported this during the search. No schedule repeats it, so there is no replay file."
    exploration = search.exploration and replace(search.exploration, exhausted=False, bound=None, summary=summary)
    message = failures[0].headline
    return replace(search, outcome=Outcome.FAILED, message=message, failures=failures, exploration=exploration)


def reports_in(text: str, pid: int) -> list[Failure]:
    found = []
    for report in _REPORT.finditer(without_colour(text)):
        if headline := _headline(report):
            tool, body = report["tool"] or _UNDEFINED, report["body"] or report["stack"] or ""
            named = re.search(r"\(pid=(\d+)\)", report[0])
            writer = int(named[1] if named else report["pid"] or pid)
            summary = "\n".join([f"{tool}: {headline}", *_shortened(body)])
            found.append(Failure(writer, "", summary, _stack(body), kind=tool))
    return found


def _headline(report: re.Match[str]) -> str:
    """Empty if the sanitizer only complains of its own trouble, such as a lack of memory."""
    if report["undefined"]:
        return f"{report['undefined']} at {report['at']}"
    if report["check"]:
        return f"{report['check']} at {report['place']}"
    return report["summary"] or (report["what"] if _FRAME.search(report["body"]) else "")


def _distinct(reports: list[Failure]) -> tuple[Failure, ...]:
    """Undefined behaviour counts once at each place, and a report with a stack goes before a bare summary."""
    distinct: dict[str, Failure] = {}
    for report in sorted(reports, key=lambda one: not one.frames):
        key = report.headline.rpartition(" at ")[2] if report.kind == _UNDEFINED else report.headline
        distinct.setdefault(key, report)
    return tuple(distinct.values())[:_MOST_REPORTS]


def _shortened(body: str) -> list[str]:
    """Every stack, without the outer frames, which are mostly the interpreter's, and with long C++ names cut."""
    kept = []
    for line in filter(None, body.splitlines()):
        frame = _FRAME.fullmatch(line)
        if frame is None or int(frame["depth"]) < _MOST_FRAMES:
            kept.append(line if len(line) <= 120 else f"{line[:45]}…{line[-74:]}")
    return kept


def _stack(body: str) -> tuple[Frame, ...]:
    """The first stack, which is that of the faulty access."""
    stack: list[Frame] = []
    for line in filter(None, map(_FRAME.fullmatch, body.splitlines())):
        if stack and line["depth"] == "0":
            break
        place = _SOURCE_LINE.fullmatch(line["rest"])
        if place and os.path.isfile(place["file"]) and not place["file"].startswith("/usr/"):
            stack.append(frames.frame(place["file"], int(place["line"]), place["function"]))
        elif place:
            stack.append(Frame(place["file"], int(place["line"]), place["function"], origin="native"))
        else:
            stack.append(Frame("", 0, line["rest"], origin="native"))
    return tuple(stack)

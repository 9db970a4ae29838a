"""A report as JUnit XML: one test case for each thing that had to hold."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from xml.etree import ElementTree

from ..kit.outcome import Outcome
from ..model.results import Report, Result, Verdict
from . import overview, text
from .plain import for_terminal, visible

_Case = tuple[str, str, str, str, Sequence[Result]]  # target, builds, element for a bad case, its message, runs
_ELEMENTS = {Outcome.PASSED: "", Outcome.SKIPPED: "skipped", Outcome.ERROR: "error"}


def _cases(report: Report) -> Iterator[_Case]:
    if found := report.bisection:  # its steps are meant to fail, or may; only the answer counts
        target = report.results[0].target if report.results else "bisection"
        yield target, "bisection", "" if found.first else "failure", found.summary, report.results
        return
    view = overview.of(report)
    for pair in view.pairs:
        one = pair.comparison
        element = {Verdict.FIXED: "", Verdict.ERROR: "error"}.get(one.verdict, "failure")
        message = f"{one.verdict.value}: {one.explanation}"
        yield one.target, f"{one.buggy} -> {one.fixed}", element, message, (*pair.buggy.runs, *pair.fixed.runs)
    for cell in view.singles:
        for number, run in enumerate(cell.runs, 1):
            element = _ELEMENTS.get(run.outcome, "" if report.matrix else "failure")  # a matrix is there to find things
            message = f"{run.outcome}: {run.cause.summary if run.cause else run.message}"
            # Readers merge the cases that share a name, and a pass would then hide a failure.
            name = f"{run.build}, run {number}" if len(cell.runs) > 1 else run.build
            yield run.target, name, element, message, [run]
    for problem in report.matrix.problems if report.matrix else ():
        yield "matrix", problem, "failure", problem, []


def dumps(report: Report) -> str:
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name="harness")
    if report.partial:
        ElementTree.SubElement(ElementTree.SubElement(suite, "properties"), "property", name="partial", value="true")
    for target, builds, element, message, runs in _cases(report):
        file, _, name = target.partition("::")
        case = ElementTree.SubElement(suite, "testcase", classname=visible(file))
        case.set("name", visible(f"{name or file} [{builds}]"))
        case.set("time", f"{sum(run.seconds for run in runs):.3f}")
        different = {(run.build, run.outcome): run for run in runs}
        details = ElementTree.SubElement(case, element or "system-out")
        details.text = "\n\n".join(map(text.describe, different.values()))
        if report.bisection:
            details.text = f"{for_terminal(message)}\n\n{details.text}"
        if element:
            details.set("message", visible(message))
    for element_name, attribute in (("failure", "failures"), ("error", "errors"), ("skipped", "skipped")):
        suite.set(attribute, str(len(suite.findall(f"testcase/{element_name}"))))
    suite.set("tests", str(len(suite.findall("testcase"))))
    suite.set("time", f"{sum(result.seconds for result in report.results):.3f}")
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, encoding="unicode") + "\n"

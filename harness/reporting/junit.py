"""A report as JUnit XML: one test case for each thing that had to hold."""

from __future__ import annotations

from collections.abc import Iterator
from xml.etree import ElementTree

from ..kit.outcome import Outcome
from ..results import Report, Result, Verdict
from . import text
from .plain import visible

_Case = tuple[str, str, str, str, list[Result]]  # target, builds, element for a bad case, its message, runs
_ELEMENTS = {Outcome.PASSED: "", Outcome.SKIPPED: "skipped", Outcome.ERROR: "error"}


def _cases(report: Report) -> Iterator[_Case]:
    for comparison in report.comparisons:
        element = {Verdict.FIXED: "", Verdict.ERROR: "error"}.get(comparison.verdict, "failure")
        runs = [report.results[index] for index in (*comparison.buggy_results, *comparison.fixed_results)]
        message = f"{comparison.verdict.value}: {comparison.explanation}"
        yield comparison.target, f"{comparison.buggy} -> {comparison.fixed}", element, message, runs
    for result in report.results if not report.comparisons else ():
        element = _ELEMENTS.get(result.outcome, "" if report.matrix else "failure")  # a matrix is there to find things
        message = f"{result.outcome}: {result.cause.summary if result.cause else result.message}"
        yield result.target, result.build, element, message, [result]
    for problem in report.matrix.problems if report.matrix else ():
        yield "matrix", problem, "failure", problem, []


def dumps(report: Report) -> str:
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name="harness")
    for target, builds, element, message, runs in _cases(report):
        file, _, name = target.partition("::")
        case = ElementTree.SubElement(suite, "testcase", classname=visible(file))
        case.set("name", visible(f"{name or file} [{builds}]"))
        case.set("time", f"{sum(run.seconds for run in runs):.3f}")
        different = {(run.build, run.outcome): run for run in runs}
        details = ElementTree.SubElement(case, element or "system-out")
        details.text = "\n\n".join(map(text.describe, different.values()))
        if element:
            details.set("message", visible(message))
    for element_name, attribute in (("failure", "failures"), ("error", "errors"), ("skipped", "skipped")):
        suite.set(attribute, str(len(suite.findall(f"testcase/{element_name}"))))
    suite.set("tests", str(len(suite)))
    suite.set("time", f"{sum(result.seconds for result in report.results):.3f}")
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, encoding="unicode") + "\n"

"""Read what an interpreter, a shell or a test runner printed, where no agent could record it.

The program's own text is in the same streams, so each pattern is tied to a place that only the tool writes in.
"""

from __future__ import annotations

import re

_LACKS = (
    r"(?:ModuleNotFoundError|ImportError(?!.*partially initialized)|SyntaxError|IndentationError|TabError): .*"
    r"|OSError: \S+: (?:cannot open shared object file|undefined symbol).*"
)
_HEADER = "Traceback (most recent call last):\n"
_FRAMES = r"(?: .*\n)+"
_IN_A_TEST = re.compile(
    rf"^(?!E ).*\nE +({_LACKS})"  # pytest: the first of an exception's lines
    rf"|^={{70}}\nERROR: .*\n(?:.*\n)?-{{70}}\n(?:{re.escape(_HEADER)}{_FRAMES})?({_LACKS})",  # unittest
    re.MULTILINE,
)
_PYTEST_SKIPPED = re.compile(r"(=+ )?\d+ (skipped|xfailed)(, \d+ (deselected|xfailed|warnings?))* in [\d.]+.*")
_UNITTEST_SKIPPED = re.compile(r"^Ran (\d+) tests? in .*\s+OK \(skipped=\1\)\s*\Z", re.MULTILINE)
_NO_PROGRAM = re.compile(
    r"\S*python\S*: (?:No module named|Error while finding module specification for|can't open file) "
    r"'?(?:[^']*/)?([^'.;]+).*"
)
_CANNOT_EXECUTE = re.compile(r".+: .*(not found|No such file|Permission denied|cannot execute|symbol lookup error).*")


def without_colour(text: str) -> str:
    return re.sub(r"\x1b\[[\d;]*m", "", text)


def last_line(text: str) -> str:
    return without_colour(text).strip().rpartition("\n")[2]


def program_not_found(stderr: str) -> str:
    """The name of the script or module that an interpreter could not find."""
    found = _NO_PROGRAM.fullmatch(last_line(stderr))
    return found[1] if found else ""


def cannot_execute(stderr: str) -> bool:
    """As a shell, `env` or the dynamic loader says it."""
    return bool(_CANNOT_EXECUTE.fullmatch(last_line(stderr)))


def died_of_a_lack(stderr: str) -> bool:
    """The output ends with a traceback for something that the build lacks, not with a message that quotes one."""
    tracebacks = f"\n{without_colour(stderr).rstrip()}".split(f"\n{_HEADER}")
    if len(tracebacks) == 1:  # a script that does not compile has a place, but no header
        return bool(re.search(rf"^  File .*\n(?: .*\n)*(?:{_LACKS})\Z", tracebacks[0], re.MULTILINE))
    return bool(re.fullmatch(rf"{_FRAMES}(?:{_LACKS})", tracebacks[-1]))


def lack_in_a_test(stdout: str, stderr: str) -> str:
    found = _IN_A_TEST.search(without_colour(f"{stdout}\n{stderr}"))
    return found[1] or found[2] if found else ""


def all_skipped(stdout: str, stderr: str) -> bool:
    return bool(_PYTEST_SKIPPED.fullmatch(last_line(stdout)) or _UNITTEST_SKIPPED.search(stderr))

"""The command line's grammar and its help."""

from __future__ import annotations

import argparse
import os
import re
import sys
from functools import partial
from typing import Any, NoReturn

from ..config import LONGEST_TIMEOUT
from ..model.errors import UsageError, did_you_mean
from ..scaffolding import KINDS

_MOST_RUNS, _MOST_WORKERS = 1_000_000, 1024
_TARGETS = "[OPTIONS] [--buggy BUILD --fixed BUILD] [TARGET... | -- COMMAND...]"
_LOCALS = "show the local variables of your own frames"
_STALL = "diagnose a wait this long, and go on (default: 30; 0: never)"
_MAX_DELAY = "how much time one schedule may skip while work could run (default: 0.4)"
_BUILDS = """\
builds:
  reference, reference+shared_stream   the reference engine, fixed or with bugs
  python3.8, ./venv, /usr/bin/python3  an interpreter or an environment, as it is
  pip:loguru==0.4.1, "pip3.9:a==1 b"   a cached environment with these requirements
  git:HEAD~1, git:.                    a revision of this repository, or its working tree
  NAME                                 [tool.harness.builds.NAME] in pyproject.toml
"""
_EXAMPLES = {
    "": """\
  harness run repro.py                  prove that a script hangs, and see why
  harness run --explore 2000 race.py    find a race by choosing the thread schedule
  harness run --native repro.py         explain a hang among the threads of a C, C++ or Rust extension
  harness compare                       each scenario on its buggy and its fixed build
  harness compare --buggy pip:loguru==0.4.1 --fixed pip:loguru==0.5.0 repro.py

exit status: 0 all is well, 1 a finding, 2 wrong usage, 3 an error, 5 nothing ran
""",
    "run": """\
  harness run repro.py --its-own-option
  harness run --explore 2000 -n 2 race.py
  harness run --build reference+fork_loses_workers scenarios/fork_hang.py::backward_works_in_a_forked_child
  harness run --timeout 30 --background heartbeat -- ./server --self-test
""",
    "attach": "  harness attach 4242\n  harness attach --locals --html stuck.html 4242\n",
    "compare": """\
  harness compare
  harness compare --buggy reference+shared_stream
  harness compare --buggy pip:loguru==0.4.1 --fixed pip:loguru==0.5.0 repro.py
  harness compare --buggy git:HEAD --fixed git:. --runs 50 -n 2 -- pytest tests/test_pool.py::test_fork
""",
    "bisect": """\
  harness bisect --buggy pip:loguru==0.4.0 --fixed pip:loguru==0.6.0 repro.py
  harness bisect --buggy git:HEAD --fixed git:v1.0 -- pytest tests/test_pool.py
""",
    "builds": "  harness builds\n  harness builds --prune --older-than 30\n",
    "matrix": """\
  harness matrix -n 2
  harness matrix --fixed mine --build mine-without-lock --build mine-without-drain
""",
    "new": """\
  harness new child_can_log --kind fork
  harness new child_can_log --from repro.py --buggy pip:loguru==0.4.1 --fixed pip:loguru==0.5.0
""",
    "replay": "  harness replay .harness/replays/repro-3fa2c1.json\n  harness replay --build git:. finding.json\n",
    "report": "  harness report run.json\n  harness report run.json --html run.html --markdown run.md\n",
    "doctor": "  harness doctor\n",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See `{self.prog} --help`.")


def _seconds(text: str) -> float:
    if not re.fullmatch(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?s?", text) or not float(text.rstrip("s")):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds above 0")
    return min(float(text.rstrip("s")), LONGEST_TIMEOUT)


def _seconds_or_zero(text: str) -> float:
    if re.fullmatch(r"(0+\.?0*|\.0+)s?", text):
        return 0.0
    try:
        return _seconds(text)
    except argparse.ArgumentTypeError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds, such as 0, 0.5 or 30") from None


def _pid(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a process id; `ps -ef --forest` shows them")
    return int(text)


def _count(text: str, most: int = sys.maxsize) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    if int(text) > most:
        raise argparse.ArgumentTypeError(f"{text} is too many; the most is {most}")
    return int(text)


_runs = partial(_count, most=_MOST_RUNS)


def _seed(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def _workers(text: str) -> int:
    return (os.cpu_count() or 1) if text == "auto" else _count(text, _MOST_WORKERS)


def _run_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--timeout", type=_seconds, metavar="SECONDS", help="the deadline for a run without a proof (default: 60)")
    add("--stall", type=_seconds_or_zero, metavar="SECONDS", help=_STALL)
    add("--locals", action="store_true", help=_LOCALS)
    add("--native", action="store_true", help="follow native threads too; in a search, schedule them")
    add("--runs", type=_runs, metavar="N", help="run each target N times on each build")
    add(
        "-n",
        dest="workers",
        type=_workers,
        metavar="WORKERS",
        help="runs at a time, or auto (default: 1, or up to 4 for the reference engine)",
    )
    add("--background", action="append", default=[], metavar="THREAD", help="this thread wakes nobody; repeatable")
    add("--explore", type=_count, metavar="N", help="try up to N thread schedules, and stop at the first finding")
    add("--budget", type=_seconds, metavar="SECONDS", help="the wall time for each search")
    add("--max-delay", type=_seconds_or_zero, metavar="SECONDS", help=_MAX_DELAY)
    add("--seed", type=_seed, default=0, metavar="N", help="the same seed gives the same search (default: 0)")
    add("--explore-in", action="append", default=[], metavar="MODULE", help="switch threads only in here; repeatable")
    add("--explore-skip", action="append", default=[], metavar="MODULE", help="never switch in here; repeatable")
    _report_options(parser)


def _report_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", metavar="FILE", help="write the results, with every stack")
    parser.add_argument("--junit", metavar="FILE", help="write JUnit XML")
    parser.add_argument("--html", metavar="FILE", help="write a page with the evidence and its pictures")
    parser.add_argument("--markdown", metavar="FILE", help="write a summary for a CI job or a pull request")
    parser.add_argument("-v", "--verbose", action="store_true", help="show the evidence for every comparison")


def _parsers() -> tuple[_Parser, dict[str, _Parser]]:
    def settings(name: str) -> dict[str, Any]:
        builds = f"\n{_BUILDS}" if name in ("run", "compare", "bisect", "new") else ""
        epilog = f"examples:\n{_EXAMPLES[name]}{builds}"
        return {"epilog": epilog, "formatter_class": argparse.RawDescriptionHelpFormatter, "allow_abbrev": False}

    top = _Parser(prog="harness", description="Regression tests for concurrency bugs.", **settings(""))
    top.add_argument("--version", action="store_true", help="print the version")
    subparsers = top.add_subparsers(dest="command", metavar="COMMAND")
    commands: dict[str, _Parser] = {}

    def command(name: str, summary: str, usage: str = "") -> _Parser:
        usage = f"harness {name} {usage}".strip()
        commands[name] = subparsers.add_parser(name, help=summary, description=summary, usage=usage, **settings(name))
        commands[name].prog = f"harness {name}"
        return commands[name]

    run = command(
        "run", "Run a script, a scenario or a command.", "[OPTIONS] SCRIPT.py [ARG...] | FILE.py::NAME | -- COMMAND..."
    )
    run.add_argument("--build", action="append", default=[], help="where to run it; repeatable")
    _run_options(run)
    run.add_argument("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)

    attach = command("attach", "Explain a process tree that is already stuck, and leave it as it is.", "[OPTIONS] PID")
    attach.add_argument("pid", type=_pid, metavar="PID", help="the process at the top of the tree")
    attach.add_argument("--timeout", type=_seconds, metavar="SECONDS", help="how long to try for a proof (default: 3)")
    attach.add_argument("--locals", action="store_true", help=_LOCALS)
    _report_options(attach)

    compare = command("compare", "Show that a test fails before a fix and passes after it.", _TARGETS)
    compare.add_argument("--buggy", metavar="BUILD", help="default: each scenario's own")
    compare.add_argument("--fixed", metavar="BUILD", help="default: each scenario's own")

    matrix = command("matrix", "Run every scenario on every switch of the reference engine.", "[OPTIONS] [TARGET...]")
    matrix.add_argument("--build", action="append", default=[], help="a buggy build, in place of the switches")
    matrix.add_argument("--fixed", metavar="BUILD", default="reference", help="default: reference")

    usage = "[OPTIONS] --buggy BUILD --fixed BUILD TARGET | -- COMMAND..."
    bisect = command("bisect", "Find the release or the commit that fixed a bug, or brought it.", usage)
    bisect.add_argument("--buggy", metavar="BUILD", required=True, help="a release or a commit with the bug")
    bisect.add_argument("--fixed", metavar="BUILD", required=True, help="an older or newer one without it")

    builds = command("builds", "List the cached environments, or prune them.", "[--prune [--older-than DAYS]]")
    builds.add_argument("--prune", action="store_true", help="remove those that are not in use")
    builds.add_argument("--older-than", type=_count, metavar="DAYS", help="prune only those unused for so long")
    builds.add_argument("action", nargs="?", choices=["list", "prune"], help=argparse.SUPPRESS)

    for parser in (compare, bisect, matrix):
        _run_options(parser)
        parser.add_argument("targets", nargs="*", metavar="TARGET", help="a script, FILE.py::NAME, or a folder")

    new = command("new", "Write a scenario, from a template or from a reporter's script.", "NAME [OPTIONS]")
    new.add_argument("name", metavar="NAME", help="it goes to scenarios/NAME.py; a path ending in .py is used as it is")
    new.add_argument("--kind", metavar="KIND", help=f"{', '.join(KINDS)} (default: deadlock)")
    new.add_argument("--from", dest="script", metavar="SCRIPT.py", help="turn this script into the scenario")
    new.add_argument("--buggy", metavar="BUILD", help="the build on which it must have a finding")
    new.add_argument("--fixed", metavar="BUILD", help="the build on which it must pass")

    replay = command("replay", "Repeat a finding of --explore.", "FILE [OPTIONS]")
    replay.add_argument("file", metavar="FILE", help="a replay file, as named in the finding's report")
    replay.add_argument("--build", help="default: the one that it was found on")
    replay.add_argument("--timeout", type=_seconds, metavar="SECONDS", help="default: that of the search")
    replay.add_argument("--runs", type=_runs, metavar="N", help="repeat it N times")
    _report_options(replay)

    report = command("report", "Show a saved run again, or write it in another format.", "FILE.json [OPTIONS]")
    report.add_argument("file", metavar="FILE.json", help="written by --json or --harness-json")
    _report_options(report)
    command("doctor", "Tell what works on this machine, and how to enable the rest.")
    return top, commands


def parse(words: list[str]) -> argparse.Namespace:
    """`program` is what follows `--`, if anything does."""
    top, commands = _parsers()
    if not words or words[0].startswith("-"):
        options = top.parse_args(words)
        if not options.version:
            raise UsageError(f"Name a command.\n\n{top.format_help()}")
        return options
    name, *rest = words
    if name not in commands:
        hint = f"Did you mean `harness run {name}`?" if name.endswith(".py") else did_you_mean(name, commands)
        raise UsageError(f"Unknown command {name!r}. {hint}")
    parser = commands[name]
    options, unknown = _parse_run(parser, rest) if name == "run" else _parse_other(parser, rest)
    if unknown:
        flags = [flag for action in parser._actions for flag in action.option_strings]
        raise UsageError(f"`harness {name}` does not take {unknown[0]!r}. {did_you_mean(unknown[0], flags)}")
    if options.program == []:
        raise UsageError(f"A command must follow --, as in `harness {name} -- pytest tests`.")
    options.command = name
    return options


def _parse_run(parser: _Parser, words: list[str]) -> tuple[argparse.Namespace, list[str]]:
    """Everything after the script is the script's, `--` too."""
    options, unknown = parser.parse_known_args(words)
    if words[len(words) - len(options.words) - 1 :][:1] == ["--"] and options.words[:1] != ["--"]:
        options.words.insert(0, "--")  # some versions of argparse drop it
    options.program = options.words[1:] if options.words[:1] == ["--"] else None
    return options, unknown


def _parse_other(parser: _Parser, words: list[str]) -> tuple[argparse.Namespace, list[str]]:
    end = words.index("--") if "--" in words else len(words)
    options, unknown = parser.parse_known_intermixed_args(words[:end])
    options.program = words[end + 1 :] if "--" in words else None
    return options, unknown

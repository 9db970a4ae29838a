"""What each command does with its options."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from .. import config
from ..builds import spec as specs
from ..discovery import catalogue
from ..discovery.pairing import choose_pairs, is_reference
from ..kit.outcome import Outcome
from ..model.errors import UsageError
from ..model.results import FINDINGS, Report, Result, Verdict
from ..model.targets import Command, Target
from ..reporting import files, github, terminal
from ..running.interruption import Interrupted
from ..running.runner import Options, Runner
from ..running.session import Session, working_folder
from . import progress, saved_report
from .echo import Echo
from .status import ERROR, FINDING, NOTHING_RAN, OK


def dispatch(options: Namespace) -> int:
    if options.command is None:
        from importlib.metadata import version

        print(f"harness {version('concurrency-harness')}")
        return OK
    if not working_folder():
        raise UsageError("The working folder has been deleted. Change to one that exists.")
    if options.command == "builds":
        from .cached_builds import list_or_prune as command
    elif options.command == "new":
        from .new_scenario import create as command
    elif options.command == "doctor":
        from .doctor import examine as command
    else:
        runs = {"run": _run, "compare": _compare, "bisect": _bisect, "matrix": _matrix, "replay": _replay}
        command = {**runs, "attach": _attach, "report": saved_report.show}[options.command]
    return command(options)


def exit_status(report: Report) -> int:
    outcomes = {result.outcome for result in report.results}
    if not outcomes:
        return NOTHING_RAN
    if report.bisection:  # builds that fail are stepped over
        return OK if report.bisection.first else FINDING
    if Outcome.ERROR in outcomes or any(comparison.verdict is Verdict.ERROR for comparison in report.comparisons):
        return ERROR
    if report.matrix:
        return FINDING if report.matrix.problems else OK
    if report.comparisons:
        return OK if all(comparison.verdict is Verdict.FIXED for comparison in report.comparisons) else FINDING
    return FINDING if outcomes.intersection(FINDINGS) else OK


def _in_session(options: Namespace, work: Callable[[Session], Report], *, attended: bool = False) -> int:
    """`attended` is for a single run: it gets our standard input, and its output is shown as it comes."""
    paths = {name: os.path.join(os.getcwd(), path) for name, path in files.requested(vars(options)).items()}
    echo = Echo(sys.stdout), Echo(sys.stderr)
    asked = Options(options.timeout, tuple(options.background), attended, echo if attended else None)
    asked = replace(asked, native=options.native)
    if options.command != "replay":
        scope = tuple(options.explore_in), tuple(options.explore_skip)
        asked = replace(asked, explore=options.explore, seed=options.seed, explore_in=scope[0], explore_skip=scope[1])
        asked = replace(asked, stall=options.stall, variables=options.locals)
        asked = replace(asked, time_budget=options.budget, max_delay=options.max_delay)
    session = Session(Runner(config.load(), asked, options.builds), options.runs, options.workers or 1)
    home = os.getcwd()
    try:
        try:
            with progress.shown(session):
                report = work(session)
        finally:
            if not working_folder():  # the target has deleted it, and reports shorten paths by it
                os.chdir(home if os.path.isdir(home) else os.sep)
    except KeyboardInterrupt:
        for one in echo:
            one.end_line()
        _leave_partial(session.results, session.unfinished, paths, output_was_shown=attended)
        raise
    for one in echo:
        one.end_line()
    return _deliver(report, paths, output_was_shown=attended, verbose=options.verbose)


def _deliver(report: Report, paths: dict[str, str], *, output_was_shown: bool = False, verbose: bool = False) -> int:
    """Write the files, show the report even if that fails, and return the exit status."""
    try:
        if not saved_report.write(report, paths):
            return ERROR
    finally:
        terminal.show(report, output_was_shown=output_was_shown, verbose=verbose)
        github.annotate(report)
    if not report.results:
        print("harness: nothing ran. No scenario fits; `harness run SCRIPT.py` runs a plain script.", file=sys.stderr)
    return exit_status(report)


def _leave_partial(
    done: list[Result], unfinished: list[Result], paths: dict[str, str], *, output_was_shown: bool
) -> None:
    saved_report.write(Report((*done, *unfinished), partial=True), paths)
    terminal.show(Report(tuple(unfinished)), output_was_shown=output_was_shown)
    github.annotate(Report(tuple(unfinished)))


def _attach(options: Namespace) -> int:
    from ..running import attaching

    paths = files.requested(vars(options))
    try:
        seconds = options.timeout or attaching.DEFAULT_SECONDS
        report = Report((attaching.attach(options.pid, seconds, variables=options.locals),))
    except KeyboardInterrupt as interrupt:
        _leave_partial(
            [], [interrupt.result] if isinstance(interrupt, Interrupted) else [], paths, output_was_shown=True
        )
        raise
    return _deliver(report, paths)


def _check_search_options(options: Namespace, targets: Sequence[Target]) -> None:
    if options.explore or any(target.declared.explore for target in targets):
        return
    if options.budget is not None:
        raise UsageError(
            "--budget bounds a search, and nothing here is searched. Add --explore N; with a large N, the budget "
            "decides. For the deadline of a plain run, use --timeout."
        )
    if options.max_delay is not None:
        raise UsageError("--max-delay is a setting of a search, and nothing here is searched. Add --explore N.")


def _run(options: Namespace) -> int:
    if not options.words:
        raise UsageError("Name what to run: SCRIPT.py, FILE.py::SCENARIO, or -- COMMAND.")
    first, *rest = options.words
    targets = [Command(tuple(options.program))] if options.program else catalogue.resolve(first, rest)
    _check_search_options(options, targets)
    runs = sum(options.runs or target.declared.runs for target in targets) * max(len(options.build), 1)
    attended = runs == 1 and not (options.explore or targets[0].declared.explore)
    return _in_session(options, lambda session: session.run(targets, options.build), attended=attended)


def _replay(options: Namespace) -> int:
    from ..search import replay_file

    saved, path = replay_file.load(options.file), options.file
    first, *rest = saved.target
    # A file that is still where it was saved tells where the search ran.
    home = os.path.dirname(os.path.abspath(path)).removesuffix(os.sep + replay_file.FOLDER)
    if os.path.isdir(os.path.join(home, replay_file.FOLDER)) and home != os.getcwd():
        path = os.path.abspath(path)
        vars(options).update({name: os.path.abspath(file) for name, file in files.requested(vars(options)).items()})
        os.chdir(home)
    target = Command(tuple(rest)) if first == "--" and rest else catalogue.resolve(first, rest)[0]
    spec = specs.parse(options.build or saved.build, config.load())
    vars(options).update(timeout=options.timeout or saved.timeout, background=saved.background, workers=1)
    options.native = saved.native
    return _in_session(options, lambda session: session.replay(target, spec, saved, path))


def _targets(options: Namespace) -> list[tuple[list[Target], bool]]:
    """The targets by the word that names them, and whether that word names exactly one."""
    if options.program:
        if options.targets:
            raise UsageError("Give either targets or a command after --, not both.")
        return [([Command(tuple(options.program))], True)]
    if not options.targets:
        return [(list(catalogue.default_scenarios()), False)]
    found = {word: catalogue.resolve(word) for word in options.targets}
    return [(group, not os.path.isdir(word) and ("::" in word or len(group) == 1)) for word, group in found.items()]


def _check_switches(targets: list[Target]) -> None:
    """Scenarios are chosen by the switches that they name, so a misspelt one would drop out unnoticed."""
    for target in targets:
        for build in filter(is_reference, [*(pair[0] for pair in target.declared.pairs), *target.declared.passes_on]):
            try:
                specs.parse(build, config.Config(os.curdir))
            except UsageError as error:
                raise UsageError(f"{target.label}: {error}") from None


def _choose_workers(options: Namespace, builds: list[str]) -> None:
    """Runs of other code may share a file or a port. And a search must not depend on the machine's cores."""
    is_plain = not (options.workers or options.targets or options.program or options.explore)
    if is_plain and all(map(is_reference, builds)):
        options.workers = min(os.cpu_count() or 1, 4)


def _compare(options: Namespace) -> int:
    parse = partial(specs.parse, config=config.load())
    buggy, fixed = (parse(text) if text is not None else None for text in (options.buggy, options.fixed))
    groups = _targets(options)
    _check_switches([target for group, _ in groups for target in group])
    pairs = [pair for group, named in groups for pair in choose_pairs(group, buggy, fixed, named=named)]
    _check_search_options(options, [target for group, _ in groups for target in group])
    _choose_workers(options, [build for _, *builds in pairs for build in builds])
    return _in_session(options, lambda session: session.compare(pairs))


def _matrix(options: Namespace) -> int:
    buggy = options.build or [f"{specs.REFERENCE}+{switch}" for switch in specs.reference_switches()]
    buggy = [build for build in dict.fromkeys(buggy) if build != options.fixed]
    targets = {target.label: target for group, _ in _targets(options) for target in group}
    _check_switches(list(targets.values()))
    _check_search_options(options, list(targets.values()))
    # A scenario with builds of its own needs packages that the reference builds lack.
    fitting = [
        target
        for target in targets.values()
        if options.build or all(is_reference(pair[1]) for pair in target.declared.pairs)
    ]
    _choose_workers(options, [options.fixed, *buggy])
    return _in_session(options, lambda s: s.matrix(fitting, options.fixed, buggy) if fitting else Report())


def _bisect(options: Namespace) -> int:
    from ..running.bisecting import bisect

    groups = _targets(options) if options.targets or options.program else []
    targets = [target for group, _ in groups for target in group]
    if len(targets) != 1:
        raise UsageError(f"Bisection takes one target, not {len(targets)}: a script, FILE.py::NAME, or -- COMMAND.")
    _check_search_options(options, targets)
    buggy, fixed = (specs.parse(text, config.load()) for text in (options.buggy, options.fixed))
    return _in_session(options, lambda session: bisect(session, targets[0], buggy, fixed))

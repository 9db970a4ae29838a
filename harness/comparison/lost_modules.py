"""Find a compiled module that only one side has. The other then tests a fallback in Python, and not the change."""

from __future__ import annotations

from ..model.processes import Compiled
from ..model.results import Result


def explain(result: Result, other: Result) -> str:
    """Words on a module that the build of `result` lacks, although it has the source; or nothing."""
    mine, theirs = (one.installed and one.installed.compiled for one in (result, other))
    if not mine or not theirs:
        return ""
    for module in theirs.modules:
        is_lacking = module.distribution in mine.distributions and module not in mine.modules
        if is_lacking and _has_the_source(module.name, mine, theirs):
            lack = f"The build {result.build} lacks the compiled module {module.name}, which {other.build} has"
            reason = mine.complaints or "The build reported no error, so it did not try. Check its options and `env`."
            return f"{lack}, although its source is there. So the two sides do not run the same code.\n{reason}"
    return ""


def _has_the_source(module: str, mine: Compiled, theirs: Compiled) -> bool:
    name = module.rpartition(".")[2]
    if mine.source_files is not None and name in (*mine.defined, *theirs.defined):
        return name in mine.defined
    if mine.complaints:
        return True
    if mine.source_files is None or theirs.source_files is None:
        return False
    # No file is known to be its source. Unless the module has a new name, only a file that is gone explains the loss.
    return len(mine.modules) < len(theirs.modules) and mine.source_files >= theirs.source_files

"""How reliably the sample races are found and replayed, and their fixed twins stay clean. It takes ten minutes."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import Outcome
from harness.builds.spec import CURRENT, Spec
from harness.config import Config
from harness.model.results import FINDINGS, Result
from harness.model.targets import Script
from harness.running.runner import Options, Runner
from harness.search import replay_file

from .measuring import Figure

PROGRAMS = sorted((Path(__file__).parents[2] / "tests" / "programs" / "races").glob("*.py"))
_SEEDS, _BUDGET, _REPLAYS, _CLEAN = 10, 2000, 20, 5000


def search(folder: Path, program: Path, options: Options, *arguments: str) -> Result:
    return Runner(Config(str(folder)), options).run(Script(str(program), arguments), Spec(CURRENT))


def schedules_to_find(result: Result) -> float:
    if result.outcome is Outcome.ERROR:
        raise RuntimeError(f"{result.target}: {result.message}")
    return result.exploration.schedules if result.exploration and result.outcome in FINDINGS else float("inf")


def measure(folder: Path) -> Iterator[Figure]:
    twins = [program for program in PROGRAMS if "FIXED" in program.read_text()]

    def find(program: Path, seed: int) -> Result:
        return search(folder, program, Options(explore=_BUDGET, seed=seed))

    def failed_replays(found: Result) -> int:
        path = (found.exploration and found.exploration.replay) or ""
        runner, saved = Runner(Config(str(folder))), replay_file.load(path)
        replays = (runner.replay(Script(saved.target[0]), Spec(CURRENT), saved, path) for _ in range(_REPLAYS))
        return sum(replay.outcome is not found.outcome for replay in replays)

    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(find, twins * _SEEDS, [seed for seed in range(_SEEDS) for _ in twins]))
        worst = max(found, key=schedules_to_find)
        what = f"most schedules to a finding, {len(twins)} races, {_SEEDS} seeds"
        yield Figure(what, schedules_to_find(worst), "", _BUDGET, detail=Path(worst.target).stem)
        clean = pool.map(lambda twin: search(folder, twin, Options(explore=_CLEAN), "fixed").outcome, twins)
        passed = list(clean).count(Outcome.PASSED)
        yield Figure(f"fixed twins that stay clean for {_CLEAN:,} schedules", passed, "", at_least=len(twins))
        replays = len(found) * _REPLAYS
        repeated = replays - sum(pool.map(failed_replays, found))
        yield Figure("replays that repeat their finding", repeated, "", at_least=replays)

"""A search of asyncio programs beside frontrun's: speed, bugs found and false alarms. It needs Python 3.12."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from pathlib import Path

from harness.builds import spec
from harness.builds.build import Builds
from harness.config import Config

from .exploring import BUILD, SCENARIO, Contender, rate
from .measuring import HARNESS, Figure, in_turns, run

_BUDGET = 500
# Every tool runs the same tasks on the same state. frontrun makes the tasks itself.
_PROGRAM = """
import asyncio, contextlib

class State:
    def __init__(self):
        self.lock, self.slots, self.log, self.balance = asyncio.Lock(), asyncio.Semaphore(1), [], 100
{0}
async def main():
    state = State()
    await asyncio.gather(*(worker(state) for worker in WORKERS))
    assert holds(state)

def model():
    asyncio.run(main())

if __name__ == "__main__":
    model()
"""
# Each passes when it is simply run, and has a fixed twin.
_RACES = {
    "overdraft": """
async def withdraw(state, after):
    await asyncio.sleep(after)
    async with state.lock if FIXED else contextlib.nullcontext():
        if state.balance >= 70:
            await asyncio.sleep(0.01)
            state.balance -= 70

async def early(state): await withdraw(state, 0.01)
async def late(state): await withdraw(state, 0.08)
WORKERS, holds = [early, late], lambda state: state.balance == 30
""",
    "lost_slot": """
async def query(state):
    await state.slots.acquire()
    await asyncio.sleep(0.01) if not FIXED else None
    try:
        await asyncio.sleep(0.01)
    finally:
        state.slots.release()

async def impatient(state):
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(query(state), 0.1)

async def idle(state): await asyncio.sleep(0)
WORKERS, holds = [impatient, idle], lambda state: not state.slots.locked()
""",
    "stale_refresh": """
async def refresh(state):
    seen = state.balance
    await asyncio.sleep(0.02)
    state.balance = (state.balance if FIXED else seen) + 1

async def early(state):
    await asyncio.sleep(0.01)
    await refresh(state)
async def late(state):
    await asyncio.sleep(0.1)
    await refresh(state)
WORKERS, holds = [early, late], lambda state: state.balance == 102
""",
    "half_closed": """
async def close(state):
    state.log.append("open")
    try:
        await asyncio.sleep(0.05)
    finally:
        state.log.clear() if FIXED else None
        await asyncio.sleep(0.01)
        state.log.clear()

async def supervise(state):
    task = asyncio.create_task(close(state))
    await asyncio.sleep(0.2)
    task.cancel()
    await asyncio.wait([task])

async def idle(state): await asyncio.sleep(0)
WORKERS, holds = [supervise, idle], lambda state: not state.log
""",
}
# Correct, because of what asyncio promises.
_CORRECT = {
    "start_in_order": """
async def first(state): state.log.append(1)
async def second(state): state.log.append(2)
WORKERS, holds = [first, second], lambda state: state.log == [1, 2]
""",
    "one_turn_is_enough": """
async def reader(state):
    await asyncio.sleep(0)
    state.balance = len(state.log)
async def writer(state): state.log.append(1)
WORKERS, holds = [reader, writer], lambda state: state.balance == 1
""",
    "sleeps_in_order": """
async def short(state):
    await asyncio.sleep(0.01)
    state.log.append(1)
async def long(state):
    await asyncio.sleep(0.02)
    state.log.append(2)
WORKERS, holds = [short, long], lambda state: state.log == [1, 2]
""",
    "generous_timeout": """
async def work(state):
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(asyncio.sleep(0.05), 30)
        state.log.append(1)
WORKERS, holds = [work, work], lambda state: len(state.log) == 2
""",
}
# Large enough that frontrun's DPOR does not run out of schedules.
_CROWD = """
async def deposit(state):
    for _ in range(3):
        await asyncio.sleep(0.01)
        state.balance += 1
WORKERS, holds = [deposit] * 3, lambda state: state.balance == 109
"""
_FRONTRUN = """
import asyncio, sys, frontrun, {0} as it
strategy, budget, seed = sys.argv[1], *map(int, sys.argv[2:])
limit = dict(max_executions=budget, preemption_bound=None)
limit = dict(max_attempts=budget, seed=seed) if strategy == "random" else limit
result = asyncio.run(frontrun.explore(it.State, it.WORKERS, it.holds, strategy=strategy, clock="explored", **limit))
print(result.num_explored, result.property_holds)
"""


def _contenders(folder: Path, name: str, source: str) -> dict[str, Contender]:
    (folder / f"{name}.py").write_text(_PROGRAM.format(source))
    (folder / f"scenario_{name}.py").write_text(SCENARIO.format(name))
    (folder / f"with_frontrun_{name}.py").write_text(_FRONTRUN.format(name))
    python = Path(Builds().get(spec.parse(BUILD, Config(str(folder)))).python)
    run(python, f"{name}.py", folder=folder)

    def ours(target: str) -> Contender:
        def search(budget: int, seed: int) -> tuple[int, bool]:
            options = "--build", BUILD, "--json", "report.json", "--explore", str(budget), "--seed", str(seed)
            run(*HARNESS, "run", *options, target, folder=folder, status=None)
            result = json.loads((folder / "report.json").read_bytes())["results"][0]
            if result["outcome"] == "error":
                raise RuntimeError(result["message"])
            return result["exploration"]["schedules"], result["outcome"] == "passed"

        return search

    def frontrun(strategy: str) -> Contender:
        launcher = "taskset", "-c", str(min(os.sched_getaffinity(0))), python.with_name("frontrun"), python

        def search(budget: int, seed: int) -> tuple[int, bool]:
            words = f"with_frontrun_{name}.py", strategy, str(budget), str(seed)
            count, fine = run(*launcher, *words, folder=folder).split()[-2:]
            return int(count), fine == "True"

        return search

    peers = {f"frontrun {strategy}": frontrun(strategy) for strategy in ("dpor", "random")}
    return {"scenario": ours(f"scenario_{name}.py::model"), "script": ours(f"{name}.py"), **peers}


def measure(folder: Path) -> Iterator[Figure]:
    racy = {name: _contenders(folder, name, f"FIXED = False{source}") for name, source in _RACES.items()}
    fine = {f"{name}_fixed": f"FIXED = True{source}" for name, source in _RACES.items()} | _CORRECT
    correct = {name: _contenders(folder, name, source) for name, source in fine.items()}
    for tool in racy["overdraft"]:
        is_ours = not tool.startswith("frontrun")
        found, alarms = ([name for name in some if not some[name][tool](_BUDGET, 0)[1]] for some in (racy, correct))
        yield Figure(f"{tool}: bugs found of {len(racy)}", len(found), "", at_least=len(racy) if is_ours else None)
        clean, goal = len(correct) - len(alarms), len(correct) if is_ours else None
        yield Figure(f"{tool}: no false alarm, of {len(correct)}", clean, "", at_least=goal, detail=" ".join(alarms))
    tools = _contenders(folder, "crowd", _CROWD)
    rates = dict(zip(tools, in_turns(5, *map(rate, tools.values(), (3000, 300, 500, 3000))), strict=True))
    detail = ", ".join(f"{tool} {one:,.0f}/s" for tool, one in rates.items())
    for peer in ("frontrun dpor", "frontrun random"):
        yield Figure(f"a scenario against {peer}", rates["scenario"] / rates[peer], "x", at_least=3, detail=detail)

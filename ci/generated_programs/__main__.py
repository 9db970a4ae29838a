"""Run seeded programs that are correct by construction. Any outcome but `passed` is the harness's fault.

A program is a tree of steps. Each waits, with no timeout, for something that a step below it is sure to do, and each
leaf is a real pause. So the whole tree often sleeps, with a single timer somewhere that will wake it.
"""

from __future__ import annotations

import argparse
import json
import random
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from . import heartbeats, steps

_HEARTBEAT_SHARE = 0.25


def _choose_step(chance: random.Random, kinds: Sequence[steps.Step], *, is_main: bool, is_top: bool) -> steps.Step:
    allowed = [step for step in kinds if (is_main or not step.main_only) and (is_top or not step.top_only)]
    # Forks and alarms are possible in few places, and are what a proof most easily gets wrong.
    return chance.choices(allowed, [4 if step.main_only else 1 for step in allowed])[0]


def generate(seed: int, *, only_heartbeats: bool = False) -> str:
    chance, functions = random.Random(seed), list[str]()

    def define(depth: int, is_main: bool, is_top: bool = False) -> str:
        step = _choose_step(chance, steps.BRANCHES if depth else steps.LEAVES, is_main=is_main, is_top=is_top)
        if not depth and (only_heartbeats or chance.random() < _HEARTBEAT_SHARE):
            step = heartbeats.choose(chance, len(functions), is_main=is_main)
        body = step.source.replace("PAUSE", f"{chance.uniform(0.04, 0.15):.3f}")
        if depth:
            below = define(depth - 1, is_main if step.inner_is_main is None else step.inner_is_main)
            body = body.replace("INNER", f"{below}()").replace("BELOW", below)
        name = f"step_{len(functions)}"
        functions.append(f"def {name}():\n{textwrap.indent(body, '    ')}\n")
        return name

    depths = [0] if only_heartbeats else [chance.randint(0, 4) for _ in range(chance.randint(1, 3))]
    calls = [f"    {define(depth, is_main=True, is_top=True)}()" for depth in depths]
    return "\n".join([steps.PRELUDE, *functions, 'if __name__ == "__main__":', *calls, ""])


def _complaint(seed: int, only_heartbeats: bool) -> str:
    with tempfile.TemporaryDirectory() as folder:
        program, report = Path(folder, f"generated_{seed}.py"), Path(folder, "report.json")
        program.write_text(generate(seed, only_heartbeats=only_heartbeats))
        argv = [sys.executable, "-m", "harness", "run", "--timeout", "60", "--json", str(report), str(program)]
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if report.exists() and json.loads(report.read_bytes())["results"][0]["outcome"] == "passed":
            return ""
        again = f"--seed {seed} --count 1{' --heartbeats' if only_heartbeats else ''}"
        return f"{program.read_text()}\n{done.stdout}{done.stderr}\nRun again with {again}\n"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="of the first program; the others count up from it")
    parser.add_argument("-n", type=int, default=2, dest="workers")
    parser.add_argument("--heartbeats", action="store_true", help="make each program one heartbeat that ends a wait")
    options = parser.parse_args()
    check = partial(_complaint, only_heartbeats=options.heartbeats)
    with ThreadPoolExecutor(options.workers) as pool:
        complaints = list(filter(None, pool.map(check, range(options.seed, options.seed + options.count))))
    print(*complaints, f"{options.count - len(complaints)} of {options.count} generated programs passed", sep="\n")
    return 1 if complaints else 0


if __name__ == "__main__":
    sys.exit(main())

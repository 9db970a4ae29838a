"""Seeded random input for the parsers: a right answer or a clear refusal, never a crash."""

import os
import random

from harness.builds import spec as specs
from harness.config import Config
from harness.discovery.declarations import read_scenarios
from harness.launching.capture import KEPT_BYTES, Capture
from harness.model.errors import UsageError

OPTIONS = "catches buggy fixed symptom passes_on upstream timeout runs cases background typo".split()  # noqa: SIM905
VALUES = [
    *("'x'", "''", "0", "2", "-1.5", "1e999", "True", "None", "b'x'", "[]", "[[]]", "['x', 'x']", "{1}", "{[]: 1}"),
    *("{'a': 1}", "[{'a': 1}]", "[(1, 2)]", "[1, '1', '1-2', 1]", "Outcome.HUNG", "Outcome.NO", "LOOP", "f()", "N"),
]


def test_a_declaration_gives_distinct_scenarios_or_a_problem(tmp_path):
    chance, path = random.Random(1), tmp_path / "s.py"
    for _ in range(600):
        options = ", ".join(f"{name}={chance.choice(VALUES)}" for name in chance.sample(OPTIONS, chance.randrange(3)))
        signature = chance.choice(["", "engine", "a", "a, b=1", "*, a", "engine, /"])
        path.write_text(f"from harness import *\nN = 3\nLOOP = [LOOP]\n@scenario({options})\ndef it({signature}): 0")
        found = read_scenarios(str(path), "s.py")
        assert len({one.label for one in found}) == len(found) > 0
        for one in (one for one in found if not one.problem):
            eval(f"lambda {signature}: 0")(**one.arguments, **({"engine": 0} if one.wants_engine else {}))


def test_a_build_is_parsed_or_refused(tmp_path):
    chance, switches = random.Random(2), specs.reference_switches()
    pieces = ["reference", "+", "+", "all", "python", "3.8", "/", ".", "~", " ", "é", ":", *switches[:2]]
    for _ in range(600):
        text = "".join(chance.choices(pieces, k=chance.randrange(5)))
        try:
            assert specs.parse(text, Config(str(tmp_path))).text == text
        except UsageError as error:
            assert str(error)
        chosen = chance.sample(switches, chance.randrange(4))
        assert set(specs.parse("+".join(["reference", *chosen]), Config(str(tmp_path))).switches) == set(chosen)


def test_capture_accounts_for_every_byte():
    chance = random.Random(3)
    for size in [0, 1, *(KEPT_BYTES * n + d for n in (1, 2, 5) for d in (-1, 0, 1))]:
        text, echoed = "".join(chance.choices("ab\n", k=size)), []
        read, write = os.pipe()
        capture = Capture(read, echoed.append)
        with open(write, "wb") as pipe:
            for start in range(0, size, step := chance.randrange(100, 100_000)):
                pipe.write(text[start : start + step].encode())
        output = capture.finish()
        assert text.startswith(output.head) and text.endswith(output.tail)
        assert len(output.head) + output.omitted + len(output.tail) == size
        assert "".join(echoed) == output.text()

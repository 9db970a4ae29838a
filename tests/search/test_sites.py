"""The bytecode reader, on real code and on each interpreter's own instructions."""

from pathlib import Path

import pytest

import harness.agent

FOLDER = Path(harness.agent.__file__).parent
PRELUDE = """
import dis, importlib, sys, types

sys.modules["agent"] = types.ModuleType("agent")
sys.modules["agent"].__path__ = [sys.argv[1]]
from agent.cpython import sites

def keyed(code, variables):
    return sites.find(code, variables, with_unkeyed=False, with_minor=False)

def codes(code):
    yield code
    for constant in code.co_consts:
        if isinstance(constant, type(code)):
            yield from codes(constant)
"""

CHECK = """
for name in ("argparse", "asyncio.tasks", "dataclasses", "tarfile"):
    module = importlib.import_module(name)
    for code in codes(module.__loader__.get_code(name)):
        offsets = [fact[0] for fact in keyed(code, vars(module))]
        assert len(offsets) == len(set(offsets))
        steps = list(dis.get_instructions(code))
        for before, step in zip(steps, steps[1:]):
            if step.opname in ("STORE_ATTR", "STORE_GLOBAL", "STORE_SUBSCR") and before.opname != "EXTENDED_ARG":
                assert step.offset in offsets, (code, step)

def keys(body):
    function = next(code for code in codes(compile("def f(box):\\n " + body, "", "exec")) if code.co_name == "f")
    return {fact[1] for fact in keyed(function, ["max"])}

for body in ("if box: return 1", "a, b = box", "box += [1]", "return [*box]", "return f'{box}'", "return box == []"):
    assert "box" in keys(body), body
for body in ("if box is None: return 1", "return box + 1", "return box", "return min"):
    assert not keys(body), body
assert keys("return max") == {"max"}
"""


@pytest.mark.parametrize("version", ["3.7", "3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.15"])
def test_every_store_and_every_look_into_a_local_is_a_site(project, python, version):
    assert project.call([python(version), project.write("check.py", PRELUDE + CHECK), FOLDER]).status == 0


HOLES = """
SHARED = ("ATTR", "METHOD", "GLOBAL", "DEREF", "SUBSCR", "_NAME", "CALL_FUNCTION", "FOR_ITER", "IMPORT", "CONTAINS")
for name in ("asyncio.tasks", "dataclasses", "contextlib"):
    for code in codes(importlib.import_module(name).__loader__.get_code(name)):
        old = keyed(code, ())
        offsets = {fact[0] for fact in sites.find(code, (), with_minor=False)}
        assert offsets >= {fact[0] for fact in old}
        steps = list(dis.get_instructions(code))
        for before, step in zip(steps, steps[1:]):
            if any(word in step.opname for word in SHARED) and not step.opname.startswith(("KW_", "SET_FUNCTION")):
                assert (before if before.opname == "EXTENDED_ARG" else step).offset in offsets, (code, step)
"""


@pytest.mark.parametrize("version", ["3.7", "3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.15"])
def test_every_access_by_name_or_key_is_a_site(project, python, version):
    assert project.call([python(version), project.write("check.py", PRELUDE + HOLES), FOLDER]).status == 0


# A wrong depth would make the explorer read an object that is not there.
DEPTHS = """
from agent.cpython import flow
for name in sys.argv[2:]:
    for code in codes(importlib.import_module(name).__loader__.get_code(name)):
        steps = list(dis.get_instructions(code))
        depths = flow.of(code).depths
        assert all(0 <= depth <= code.co_stacksize for depth in depths.values()), code
        assert all(depths.get(step.offset, 1) == 1 for step in steps if step.opname == "RETURN_VALUE"), code
        variables = len({*code.co_varnames, *code.co_cellvars}) + len(code.co_freevars)
        assert not variables or code._varname_from_oparg(variables - 1)
        try:
            sys.exit(code._varname_from_oparg(variables))
        except IndexError:
            pass
"""


@pytest.mark.parametrize("version", ["3.11", "3.12", "3.13", "3.14", "3.15"])
def test_the_depth_of_the_stack_is_known_at_every_instruction(project, python, version):
    modules = ["asyncio.taskgroups", "asyncio.tasks", "dataclasses", "contextlib", "typing"]
    assert project.call([python(version), project.write("check.py", PRELUDE + DEPTHS), FOLDER, *modules]).status == 0

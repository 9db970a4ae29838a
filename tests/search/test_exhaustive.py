"""A search that calls itself exhaustive has seen just the outcomes that brute force gives."""

import os
import random
from itertools import cycle
from pathlib import Path

import model_programs
import pytest

from harness.builds import spec
from harness.config import Config
from harness.model.targets import Script
from harness.running.runner import Options, Runner

BRUTE_FORCE = Path(__file__).with_name("brute_force.py")
VERSIONS = ["3.7", "3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.15", "3.14t"]
SEEDS = int(os.environ.get("HARNESS_TEST_SEEDS", "1"))  # for each version
WITHOUT_THE_GIL = {"3.14t": ["native_call"]}  # what a search may leave untried there

# For each shared thing: expressions that look at it, and statements that change it.
THINGS = [
    (["box.call()", "box.call is None", "box.call(*())"], ["box.call = None", "box.call = str", "del box.call"]),
    (["box.number", "-box.number", "box.number + 1"], ["box.number = 2", "box.number = 3", "del box.number"]),
    (["number", "number < 2", "f'{number}'"], ["number = 2", "number = 3", "del number"]),
    (
        ["[*items]", "not items", "items * 2", "items[-1]", "items[:]", "1 in items", "f'{items}'", "items == [1]"],
        ["items[0] = 2", "items += (3,)", "del items[0]", "items *= 2"],
    ),
    (
        ["1 if items else 0", "(items or None) is None", "items + [0]", "(*items,)", "'%s' % items", "{*items}"],
        ["items[0] = 2", "items += (3,)", "del items[0]"],
    ),
    (["{**table}", "table['a']", "'b' in table", "f'{table!r:9}'"], ["table['b'] = 2", "del table['a']"]),
]
PROGRAM = """
import threading, types

def first(box, items, table):
    return {looks}

def second(box, items, table):
    global number
    {changes}

def fresh():
    global number
    number = 1
    return types.SimpleNamespace(call=int, number=1), [1], dict(a=1)

def outcome(shared, results):
    return repr((results, sorted(vars(shared[0]).items()), shared[1:], globals().get("number")))

def attempt(function, shared):
    try:
        return function(*shared)
    except Exception as error:
        return error.__class__

def main():
    from concurrent_calls import both
    shared = fresh()
    results = both(attempt, first, second, shared)
    with open("outcomes", "a") as file:
        print(outcome(shared, results), file=file)

if __name__ == "__main__":
    main()
"""
INDIRECT = """
import weakref

class Thing:
    pass

def numbers():
    yield 1
    yield 2
    yield 3

def first(box, log, alive, source, kind):
    {0}

def second(box, log, alive, source, kind):
    {1}

ALSO_IN, ALSO_AT = [numbers], ["STORE_FAST", "POP_TOP", "RETURN_"]

def fresh():
    box, source = [Thing()], numbers()
    next(source)
    return box, [0], weakref.ref(box[0]), source, type("Fresh", (), {{}})

def outcome(shared, results):
    return repr((results, shared[1], [name for name in vars(shared[4]) if len(name) == 1]))
""" + PROGRAM[PROGRAM.index("\ndef attempt") :].replace("{", "{{").replace("}", "}}")
SEES_THE_DEATH = "return log[0], alive() is None"
INDIRECT_RACES = {
    "a frame ends": ("thing = box.pop(); log[0] = 1", SEES_THE_DEATH),
    "a variable is bound anew": ("thing = box.pop(); log[0] = 1; thing = None; log[0] = 2", SEES_THE_DEATH),
    "a result is dropped": ("box.pop()", "return not box, alive() is None"),
    "a generator is resumed": ("return source.__next__()", "return source.__next__()"),
    "a class gets an attribute": ("kind.a = 1", "return 'a' in kind.__dict__"),
    "attributes come in an order": ("kind.a = 1", "kind.b = 1"),
    "a variable is deleted": ("thing = box.pop(); log[0] = 1; del thing", SEES_THE_DEATH),
}
CONCURRENT_CALLS = """
    import threading

    def both(attempt, first, second, shared):
        results = []
        thread = threading.Thread(target=lambda: results.append(attempt(first, shared)))
        thread.start()
        mine = attempt(second, shared)
        thread.join()
        return [*results, mine]
"""
HIDDEN = """
import collections, functools, heapq, io, itertools, operator, os, queue, threading
class Box:
    __slots__ = ("x", "__dict__")
    alias = property(operator.attrgetter("x"))
box, items, counts, numbers, text = Box(), [1], collections.defaultdict(int), itertools.count(), io.StringIO()
box.x, nested = 0, dict(a=[items])
view = counts.keys()
dotted = type("Dotted", (dict,), dict(__getattr__=dict.get, __setattr__=dict.__setitem__))(a=0)
barrier, letters = threading.Barrier(1, action=items.clear), iter([1, 2])
listed, ranked = functools.partial(dict), queue.PriorityQueue()
ranked.put(items)
def fill(into):
    into[:] = letters
thread = threading.Thread(target={0})
thread.start()
seen = {1}
thread.join()
print(seen, file=open("outcomes", "a"))
"""
# A thread's target, and what the main thread does meanwhile.
HIDDEN_CONFLICTS = [
    ("items.clear", "repr(nested)"),
    ("functools.partial(heapq.heappush, items, 0)", "[one for one in enumerate(items)]"),
    ("lambda: counts[1]", "len(view)"),
    ("lambda: next(numbers)", "list(zip('a', numbers))"),
    ("lambda: setattr(box, 'x', 1)", "box.alias"),
    ("lambda: items.extend(map(lambda one: one, [2]))", "items[-1]"),
    ("lambda: text.write('a')", "text.getvalue()"),
    ("lambda: setattr(dotted, 'a', 1)", "dotted['a']"),
    ("barrier.wait", "len(items)"),
    ("lambda: '{a}'.format_map(counts)", "len(counts)"),
    ("lambda: fill([])", "fill(items) or items"),
    ("items.clear", "all(one for one in [items])"),
    ("items.clear", "sum(map(lambda _: items, [0]), [])"),
    ("lambda: listed.keywords.update(a=1)", "listed()"),
    ("lambda: items.insert(0, 3)", "ranked.put([2]) or ranked.get() is items"),
    ("lambda: os.umask(0o77)", "os.umask(0o22)"),
]


def generate(seed):
    dice = random.Random(seed)
    looks, changes = dice.choice(THINGS)
    return PROGRAM.format(looks=", ".join(dice.choices(looks, k=2)), changes="; ".join(dice.choices(changes, k=2)))


def check(project, interpreter, source, untried=None):
    project.write("concurrent_calls.py", CONCURRENT_CALLS)
    done = project.run_source(source, "--explore", "5000", "--build", interpreter)
    search = done.result["exploration"]
    assert done.outcome == "passed" and search["schedules"] < 5000
    assert search["exhausted"] or search["untried"] == untried
    brute = project.call([interpreter, BRUTE_FORCE, "program.py"])
    assert (brute.status, brute.err) == (0, "")
    outcomes = set(brute.out.splitlines())
    assert set((project.folder / "outcomes").read_text().splitlines()) == outcomes, source
    return outcomes


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("version", VERSIONS)
def test_a_generated_program(project, python, version, seed):
    check(project, python(version), generate(f"{version} {seed}"), untried=WITHOUT_THE_GIL.get(version))


@pytest.mark.parametrize(("kind", "version"), list(zip(INDIRECT_RACES, cycle(VERSIONS[-2::-1]))))
def test_a_race_without_an_access_of_its_own(project, python, kind, version):
    assert len(check(project, python(version), INDIRECT.format(*INDIRECT_RACES[kind]))) > 1


@pytest.mark.parametrize("version", ["3.7", "3.13"])
def test_a_method_may_change_between_its_check_and_its_call(project, python, version):
    source = PROGRAM.format(looks="box.call is not None and box.call()", changes="box.call = None")
    outcomes = check(project, python(version), source)
    assert any("TypeError" in outcome for outcome in outcomes)


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("version", VERSIONS)
def test_the_reduction_alone_misses_no_outcome(tmp_path, python, version, seed):
    """Without the samples, which would make up for a schedule that it leaves out by mistake."""
    source, outcomes = model_programs.generate(f"{version} {seed}")
    untried = ("native_call",) if version in WITHOUT_THE_GIL else None
    assert reduced(tmp_path, python(version), source, untried) == outcomes, source


@pytest.mark.parametrize("source", HIDDEN_CONFLICTS)
def test_the_reduction_sees_a_conflict_in_native_code(tmp_path, python, source):
    assert len(reduced(tmp_path, python("3.12"), HIDDEN.format(*source))) > 1


@pytest.mark.parametrize("version", ["3.14", "3.15"])
def test_a_generator_expression_looks_at_its_source_when_it_is_made(tmp_path, python, version):
    source = """
import threading
table = dict(a=1)
thread = threading.Thread(target=table.setdefault, args=("b",))
thread.start()
keys = (key for key in table)
thread.join()
try:
    seen = list(keys)
except RuntimeError:
    seen = "it has grown"
print(seen, file=open("outcomes", "a"))
"""
    assert len(reduced(tmp_path, python(version), source)) == 2


def reduced(folder, interpreter, source, untried=None):
    (folder / "program.py").write_text(source.replace('"outcomes"', repr(str(folder / "outcomes"))))
    runner = Runner(Config(str(folder)), Options(explore=5000, strategy="dpor"))
    result = runner.run(Script(str(folder / "program.py")), spec.parse(interpreter, runner.config))
    assert (result.outcome, result.message) == ("passed", ""), source
    assert result.exploration.exhausted or result.exploration.untried == untried, source
    assert result.exploration.schedules < 5000
    print(result.exploration.summary)
    return set((folder / "outcomes").read_text().splitlines())

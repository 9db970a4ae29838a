"""`linearizable`: what it blames, what it lets pass, and what it refuses to judge."""

import textwrap

import pytest

PRELUDE = """
import itertools, queue, random, threading, time
from harness import linearizable

class Counter:
    def __init__(self):
        self.value, self.lock, self.log = 0, threading.Lock(), []

    def add(self):
        self.value += 1

    def add_locked(self):
        with self.lock:
            self.value += 1
            return self.value

    def add_in_two_steps(self):
        with self.lock:
            value = self.value
        with self.lock:
            self.value = value + 1

    def note(self, word):
        with self.lock:
            self.log.append(word)
            return self.log

def both(first, second):
    with first, second:
        pass

numbers = itertools.count()
"""
CORRECT = {
    "locked": "Counter, *[Counter.add_locked] * 3, then=lambda c: c.value",
    "blocks in one order": "queue.Queue, lambda q: q.get(), lambda q: q.put(1), then=queue.Queue.empty",
    "times out in one order": "queue.Queue, lambda q: q.get(timeout=0.2), lambda q: q.put(1)",
    "a result that changes later": "Counter, lambda c: [c.note('a'), c.value][0], lambda c: c.note('b')",
    "a lock that knows its thread": "threading.RLock, *[lambda lock: lock.acquire(False)] * 2",
    "native methods that raise": "lambda: [1], list.pop, list.pop, then=len",
    "itself, and nan": "Counter, lambda c: c, lambda c: [float('nan')]",
}
WRONG = {
    "a lost update": ("Counter, Counter.add, Counter.add, then=lambda c: c.value", "failed"),
    "each step locked": ("Counter, *[Counter.add_in_two_steps] * 2, then=lambda c: c.value", "failed"),
    "an exception of no order": ("lambda: [1], *[lambda items: items and items.pop()] * 2", "failed"),
    "a result that `then` empties": (
        "list, *[lambda items: (items.append(0), items.append(1), items)[2]] * 2, then=list.clear",
        "failed",
    ),
    "a deadlock": (
        "lambda: (threading.Lock(), threading.Lock()), lambda s: both(*s), lambda s: both(*s[::-1])",
        "hung",
    ),
}
REFUSED = {
    "a counter outside": ("Counter, lambda c: next(numbers), Counter.add_locked", "Two serial runs"),
    "chance": ("Counter, lambda c: random.random() < 0.5, Counter.add_locked", "Two serial runs"),
    "identity": ("Counter, lambda c: object(), Counter.add_locked", "Two serial runs"),
    "a rendezvous": ("lambda: threading.Barrier(2), *[lambda barrier: barrier.wait()] * 2", "every serial order"),
    "a misspelt method": ("Counter, lambda c: c.ad(), Counter.add_locked", "has no attribute 'ad'"),
    "an object in place of its maker": ("Counter(), Counter.add, Counter.add", "a function that makes the object"),
    "a maker that needs arguments": ("range, len, len", "TypeError"),
    "an operation without a parameter": ("Counter, lambda: 1, Counter.add", "positional argument"),
    "one operation": ("Counter, Counter.add", "2 to 5 operations, not 1"),
    "too many": ("Counter, *[Counter.add] * 6", "2 to 5 operations, not 6"),
}


def check(project, arguments, *options):
    return project.run_source(f"{PRELUDE}\nlinearizable({arguments})", "--explore", "1000", *options)


@pytest.mark.parametrize("name", CORRECT)
def test_a_correct_object_passes_in_every_schedule(project, name):
    done = check(project, CORRECT[name])
    assert (done.outcome, done.result["exploration"]["exhausted"]) == ("passed", True)


@pytest.mark.parametrize("name", WRONG)
def test_a_finding_replays(project, name):
    arguments, outcome = WRONG[name]
    done = check(project, arguments)
    again = project.harness("replay", done.result["exploration"]["replay"])
    assert (done.outcome, again.outcome) == (outcome, outcome)
    assert "was followed" in again.result["exploration"]["summary"]


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_judged_is_an_error(project, name):
    arguments, words = REFUSED[name]
    done = check(project, arguments)
    assert done.outcome == "error" and words in done.result["message"]


@pytest.mark.parametrize("version", ["3.7", "3.14t"])
def test_the_message_sets_the_results_beside_those_of_each_order(project, python, version):
    arguments = "lambda: [1], *[lambda items: items and items.pop()] * 2, then=len"
    summary = check(project, arguments, "--build", python(version)).result["failures"][0]["summary"]
    seen, *orders = (" ".join(line.split()) for line in summary.splitlines()[2:])
    assert seen in ("at the same time 1 raises IndexError 0", "at the same time raises IndexError 1 0")
    assert orders == ["in the order 1, 2 1 [] 0", "in the order 2, 1 [] 1 0"]


def test_most_schedules_need_one_serial_run(project):
    maker = "lambda: (print(file=open('made', 'a')), Counter())[1]"
    schedules = check(project, f"{maker}, *[Counter.add_locked] * 3").result["exploration"]["schedules"]
    assert len((project.folder / "made").read_text()) <= 3 * schedules + 40


def test_without_a_search_it_gives_no_comfort(project):
    call = "linearizable(Counter, Counter.add, Counter.add, then=lambda c: c.value)"
    done = project.run_source(f"{PRELUDE}\n{call}")
    assert done.outcome == "error" and "--explore" in done.result["message"]
    tests = f"""
    def test_unsafe():
        {call}

    def test_safe():
        linearizable(Counter, Counter.add_locked, Counter.add_locked)
    """
    project.write("test_it.py", PRELUDE + textwrap.dedent(tests))
    plain, searched = project.pytest(), project.pytest("--harness-explore", "200")
    assert "2 failed" in plain.out and "Nothing searches" in plain.out
    assert "1 failed, 1 passed" in searched.out and "No serial order" in searched.out

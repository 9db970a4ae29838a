"""Seeded programs of three threads with locks, queues and events, and every outcome that a model of them has.

The model shares nothing with the explorer: it tries each order of whole operations, and skips none.
"""

import random

TEMPLATE = """
import collections, queue, threading

class Box:
    shared = 0
    def __init__(self):
        self.x = 0

box, y, table, items, q = Box(), 0, dict(z=0), [], queue.Queue()
a, b, event, permits = threading.Lock(), threading.RLock(), threading.Event(), threading.Semaphore(1)
outs = [], [], []

def take():
    try:
        return q.get_nowait()
    except queue.Empty:
        return None
{functions}
threads = [threading.Thread(target=run0, args=[outs[0]]), threading.Thread(target=run1, args=[outs[1]])]
for thread in threads:
    thread.start()
run2(outs[2])
for thread in threads:
    thread.join()
with open("outcomes", "a") as file:
    print((*map(tuple, outs), box.x, y, table["z"], Box.shared, tuple(items), tuple(q.queue)), file=file)
"""
# Each variable, by the ways of reading it and of writing it.
VARIABLES = {
    "x": (["box.x", "vars(box)['x']", "getattr(box, 'x')"], ["box.x = {}", "box.__dict__.update(x={})"]),
    "y": (["y"], ["y = {}"]),
    "z": (["table['z']", "table.get('z')", "sum(table.values())"], ["table['z'] = {}", "table.update(z={})"]),
    "shared": (["box.shared"], ["Box.shared = {}", "setattr(Box, 'shared', {})"]),
}
START = dict(x=0, y=0, z=0, shared=0, items=(), q=(), a=None, b=None, event=False, permits=1, ended=False)


def _pop(state):
    return ({"q": state["q"][1:]}, state["q"][0]) if state["q"] else None


def _simple(dice, topic, me):
    """A line, and its step: from a state to the changes and what it logs, or to None if it must wait."""
    n = dice.randint(1, 9)
    if topic in VARIABLES:
        reads, writes = VARIABLES[topic]
        if dice.random() < 0.5:
            return f"out.append({dice.choice(reads)})", lambda s: ({}, s[topic])
        return dice.choice(writes).format(n), lambda s: ({topic: n},)
    choices = {
        "items": [
            (f"items.append({n})", lambda s: ({"items": (*s["items"], n)},)),
            ("out.append(len(items))", lambda s: ({}, len(s["items"]))),
            ("out.append(str([items]))", lambda s: ({}, str([list(s["items"])]))),
        ],
        "q": [
            *[(f"q.put({n})", lambda s: ({"q": (*s["q"], n)},))] * 2,
            ("out.append(take())", lambda s: _pop(s) or ({}, None)),
            ("out.append(q.get())", _pop),
            ("out.append(len(q.queue))", lambda s: ({}, len(s["q"]))),
        ],
        "event": [
            *[("event.set()", lambda s: ({"event": True},))] * 2,
            ("out.append(event.is_set())", lambda s: ({}, s["event"])),
            ("event.wait()", lambda s: ({},) if s["event"] else None),
            *[("out.append(event.wait(0.01))", lambda s: ({}, s["event"]))] * (me == 1),
        ],
        "permits": [
            ("out.append(permits.acquire(False))", lambda s: ({"permits": max(s["permits"] - 1, 0)}, s["permits"] > 0)),
            ("permits.acquire()", lambda s: ({"permits": s["permits"] - 1},) if s["permits"] else None),
            ("permits.release()", lambda s: ({"permits": s["permits"] + 1},)),
        ],
        "peek": [
            ("out.append(a.locked())", lambda s: ({}, s["a"] is not None)),
            *[("out.append(threads[0].is_alive())", lambda s: ({}, not s["ended"]))] * 2 * (me == 2),
            *[("threads[0].join()", lambda s: ({},) if s["ended"] else None)] * (me == 2),
        ],
    }
    return dice.choice(choices[topic])


def _block(dice, topics, me, count, free=("a", "b")):
    lines, steps = [], []
    for _ in range(count):
        if free and dice.random() < 0.3:
            lock = dice.choice(free)
            inner = _block(dice, topics, me, dice.randint(1, 2), [one for one in free if one != lock])
            lines += [f"with {lock}:", *(f"    {line}" for line in inner[0])]
            steps += [lambda s, lock=lock: ({lock: me},) if s[lock] is None else None, *inner[1]]
            steps += [lambda s, lock=lock: ({lock: None},)]
        else:
            line, step = _simple(dice, dice.choice(topics), me)
            lines, steps = [*lines, line], [*steps, step]
    return lines, steps


def _outcomes(threads):
    """None if some order hangs."""
    found, seen, work = set(), set(), [((0, 0, 0), ((), (), ()), tuple(START.items()))]
    while work:
        places, outs, pairs = point = work.pop()
        if point in seen:
            continue
        seen.add(point)
        state, left = dict(pairs), [me for me in range(3) if places[me] < len(threads[me])]
        moves = [(me, move) for me in left if (move := threads[me][places[me]](state))]
        if left and not moves:
            return None
        if not left:
            found.add(str((*outs, *(state[name] for name in ("x", "y", "z", "shared", "items", "q")))))
        for me, (changes, *logged) in moves:
            after = tuple(place + (at == me) for at, place in enumerate(places))
            logs = tuple((*out, *logged) if at == me else out for at, out in enumerate(outs))
            work.append((after, logs, tuple({**state, **changes}.items())))
    return found


def generate(seed):
    """The source, and its outcomes."""
    dice = random.Random(seed)
    while True:
        topics = dice.sample([*VARIABLES, "items", "q", "event", "permits", "peek"], 2)
        blocks = [_block(dice, topics, me, dice.randint(1, 2)) for me in range(3)]
        blocks[0][1].append(lambda s: ({"ended": True},))
        outcomes = _outcomes([steps for _, steps in blocks])
        if outcomes and len(outcomes) > 2:
            bodies = ["\n    ".join(["global y", *lines, "out.copy()"]) for lines, _ in blocks]
            functions = "".join(f"\ndef run{me}(out):\n    {body}\n" for me, body in enumerate(bodies))
            return TEMPLATE.format(functions=functions), outcomes

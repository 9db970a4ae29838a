"""Threads, tasks and the objects that they wait for are told apart by identity, whatever they are called."""

from collections import Counter

CROWD = """
import asyncio

async def wait_for(event):
    await event.wait()

async def main():
    first, second, *others = [asyncio.Event() for _ in range(42)]
    await asyncio.gather(*map(wait_for, [first] * 30 + [second] * 10 + others))

asyncio.run(main())
"""
NAMESAKES = """
import threading

locks, both = [threading.Lock(), threading.Lock()], threading.Barrier(2)

def transfer(source, target):
    with locks[source]:
        both.wait()
        with locks[target]:
            pass

for pair in ((0, 1), (1, 0)):
    threading.Thread(target=transfer, args=pair, name="worker").start()
"""
DEAD_TASKS = """
import asyncio

async def produce(items, key):
    await items.put({}[key])

async def main():
    items = asyncio.Queue()
    producers = [asyncio.create_task(produce(items, key), name="producer") for key in "ab"]
    await items.get()

asyncio.run(main())
"""
ACROSS_AWAIT = """
import asyncio, threading

lock = threading.Lock()

async def use(seconds):
    with lock:
        await asyncio.sleep(seconds)

async def main():
    await asyncio.gather(asyncio.create_task(use(9), name="save"), asyncio.create_task(use(0), name="load"))

asyncio.run(main())
"""


def run(project, source):
    project.write("program.py", source)
    result = project.harness("run", "program.py").result
    return result["cause"], result["processes"][0]


def test_tasks_fold_only_if_they_wait_for_the_same_object(project):
    _, process = run(project, CROWD)
    tasks = [task for task in process["threads"][0]["wait"]["tasks"] if task["wait"]["kind"] == "event"]
    known = [task for task in tasks if task["wait"]["subject"]]
    assert Counter(task["count"] for task in known) == {30: 1, 10: 1, 1: 10}
    assert len({task["wait"]["subject"] for task in known}) == len(known)
    assert [(task["count"], task["wait"]["name"]) for task in tasks if task not in known] == [(30, "")]


def test_a_wait_and_a_held_lock_name_their_object(project):
    cause, process = run(project, NAMESAKES)
    holders = {lock["subject"]: lock["holder"]["tid"] for lock in process["held"]}
    workers = [thread for thread in process["threads"] if thread["name"] == "worker"]
    assert [holders[one["wait"]["subject"]] for one in workers] == [one["tid"] for one in reversed(workers)]
    assert "worker #2" in cause["summary"]


def test_a_cause_identifies_each_task_that_has_ended(project):
    cause, process = run(project, DEAD_TASKS)
    (waiter,) = process["threads"][0]["wait"]["tasks"]
    assert cause["tasks"] == [waiter["id"]]
    assert cause["gone"] == waiter["wait"]["gone"]
    assert len({waiter["id"], *(party["tid"] for party in cause["gone"])}) == 3


def test_a_threads_lock_is_tied_to_the_task_that_took_it(project):
    cause, process = run(project, ACROSS_AWAIT)
    (thread,) = process["threads"]
    names = {task["id"]: task["name"] for task in thread["wait"]["tasks"]}
    assert (thread["running_task"], names[thread["wait"]["holder"]["task"]]) == ("load", "save")
    assert (cause["kind"], [names[one] for one in cause["tasks"]]) == ("self_wait", ["save"])

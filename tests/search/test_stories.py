"""A story shows the accesses that conflict, whatever they are called, and not those that only share a name."""

import pytest

PROGRAM = """
import threading

class Box:
    pass

box, mine, table = Box(), [Box(), Box()], dict(a=1)
box.total = 0

def chatter(own):
    own.total = 1
    items = [own.total]
    items.append(2)
    return [one for one in items]

def first():
    chatter(mine[0])
    {0}

def second():
    chatter(mine[1])
    {1}

threads = [threading.Thread(target=first), threading.Thread(target=second)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert {2}
"""
# The lines of the two threads, and what must hold.
RACES = {
    "under two names": ("box.total += 1", "vars(box)['total'] += 1", "box.total == 2"),
    "an iteration": ("for key in table.keys(): pass", "alias = table; alias['b'] = 2", "True"),
    "far from the pause": (
        "seen = box.total; chatter(mine[0]); chatter(mine[0]); box.total = seen + 1",
        "box.total += 1",
        "box.total == 2",
    ),
}


VERSIONS = ["3.7", "3.10", "3.11", "3.12", "3.13", "3.14t"]


@pytest.mark.parametrize(("name", "version"), list(zip([*RACES] * 2, VERSIONS, strict=True)))
def test_both_sides_of_the_race_are_shown_and_nothing_else(project, python, name, version):
    done = project.run_source(PROGRAM.format(*RACES[name]), "--explore", "500", "--build", python(version))
    story = done.result["exploration"]["story"]
    accesses = [step for step in story if step["action"].startswith(("reads", "writes", "uses", "iterates"))]
    assert {step["at"]["source"] for step in accesses} == set(RACES[name][:2])
    assert {step["at"]["function"] for step in accesses} == {"first", "second"}


def story(project, source):
    return project.run_source("import threading, time\n" + source, "--explore", "200").result["exploration"]["story"]


def test_a_timeout_is_told_at_its_wait_and_with_the_time_that_it_skips(project):
    source = """
done = threading.Event()
worker = threading.Thread(target=done.set)
worker.start()
assert done.wait(0.1)
"""
    told = story(project, source)
    assert [step["at"]["source"] for step in told if step["action"] == "times out"] == ["assert done.wait(0.1)"]
    assert ["100 ms" in step["action"] for step in told if step["late"]] == [True]


def test_a_forced_switch_is_a_preemption(project):
    source = """
count = 0
def work():
    global count
    while count < 100:
        count += 1
def look():
    assert count in (0, 100)
threading.Thread(target=work).start()
threading.Thread(target=look).start()
"""
    assert [step["at"]["function"] for step in story(project, source) if step["preempted"]] == ["work"]


THREADS_OF_ONE_NAME = """
    import threading
    total = 0
    def add():
        global total
        seen = total
        total = seen + 1
    threads = [threading.Thread(target=add, name="twin") for _ in range(2)]
    [one.start() for one in threads], [one.join() for one in threads]
    assert total == 2
"""
TASKS_OF_ONE_NAME = """
    import asyncio
    left = 1
    async def take(pause):
        global left
        await asyncio.sleep(pause)
        if left:
            await asyncio.sleep(0.01)
            left -= 1
    async def main():
        await asyncio.gather(*[asyncio.create_task(take(pause), name="twin") for pause in (0.01, 0.08)])
        assert left == 0
    asyncio.run(main())
"""


@pytest.mark.parametrize("source", [THREADS_OF_ONE_NAME, TASKS_OF_ONE_NAME], ids=["threads", "tasks"])
def test_namesakes_get_a_lane_each(project, source):
    story = project.run_source(source, "--explore", "200").result["exploration"]["story"]
    assert len({step["thread"] for step in story if "twin" in step["thread"]}) == 2


def test_skips_in_a_row_are_added_up(project):
    told = story(project, "time.sleep(100); time.sleep(100); assert False")
    assert ["200 s" in step["action"] for step in told] == [True, False]

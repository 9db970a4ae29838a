"""The picture of a wait-for graph: true to the evidence, bounded, and with no arrow through a card."""

import re
from itertools import combinations, pairwise

import pytest
import sample_reports as samples

from harness.diagnosis.wait_graph import WaitGraph
from harness.reporting import document, folding, graph_layout
from harness.reporting.holdings import Holdings
from harness.reporting.plain import shortened


def overlap(one, other):
    """Of two rectangles, each as left, top, right and bottom. Touching is not overlapping."""
    return one[0] < other[2] and other[0] < one[2] and one[1] < other[3] and other[1] < one[3]


@pytest.mark.parametrize(
    ("processes", "threads"), [(1, 1), (1, 2), (1, 7), (1, 40), (2, 1), (2, 3), (4, 1), (3, 7), (50, 20)]
)
def test_nothing_overlaps_and_every_thread_is_drawn_or_counted(processes, threads):
    picture = graph_layout.draw(samples.ring(processes, threads))
    cards = [(card.x, card.y, card.x + card.width, card.y + card.height) for card in picture.cards]
    stretches = [int(card.title.split()[0]) for card in picture.cards if card.state == "omitted"]
    assert len(cards) - len(stretches) + sum(stretches) == processes * threads and len(cards) <= 60
    assert not any(overlap(*pair) for pair in combinations(cards, 2))
    assert len(picture.arrows) == len(cards) and not picture.threads_left_out  # the cycle is closed
    for arrow in picture.arrows:
        points = [(int(x), int(y)) for x, y in re.findall(r"(\d+) (\d+)", arrow.path)]
        assert all(x <= picture.width and y <= picture.height for x, y in points)
        for a, b in pairwise(points):
            assert not any(overlap((*min(a, b), *max(a, b)), card) for card in cards)
        ends = [
            next(c.title for c in picture.cards if 0 <= x - c.x <= c.width and 0 <= y - c.y <= c.height)
            for x, y in (points[0], points[-1])
        ]
        if all(name.startswith("eater-") for name in ends):
            waiter, holder = (int(name.removeprefix("eater-")) for name in ends)
            assert holder == (waiter + 1) % (processes * threads)


def test_long_names_that_differ_in_one_place_stay_apart():
    for names in (
        ["a" * 90 + one + "b" * 90 for one in "xyz"],
        ["p" * 30 + one + "q" * 200 + two for one in "12" for two in "34"],
    ):
        short = shortened(names, 40).values()
        assert len(set(short)) == len(names) and max(map(len, short)) <= 40


def test_a_lost_holder_is_in_the_childs_box():
    picture = graph_layout.draw(samples.fork_hang())
    assert [card.state for card in picture.cards] == ["", "cause", "lost"]
    assert picture.cards[2].x > picture.boxes[1].x and [arrow.needed for arrow in picture.arrows] == [True, True]


def test_a_killed_worker_gets_a_box_of_its_own(project):
    done = project.run_source("""
        import multiprocessing, os
        context = multiprocessing.get_context("fork")
        results = context.Queue()
        context.Process(target=lambda: (os.kill(os.getpid(), 9), results.put(1))).start()
        results.get()
    """)
    picture = graph_layout.draw(document.decode_result(done.result))
    assert [box.state for box in picture.boxes] == ["", "ended"]
    assert "SIGKILL" in picture.cards[1].in_full and len(picture.arrows) == 1


def test_a_thread_that_would_end_its_own_wait_points_at_itself(project):
    done = project.harness("compare", "scenarios/fork_from_worker.py::an_operator_can_fork_on_a_worker")
    picture = graph_layout.draw(document.decode_result(done.report["results"][0]))
    (worker,) = [card.title for card in picture.cards if card.state == "cause"]
    assert any(arrow.in_words.count(worker) == 2 for arrow in picture.arrows)


def test_a_card_lists_each_lock_that_its_thread_holds_once_and_none_that_it_gave_back(project):
    done = project.run_source("""
        import threading
        wanted, by_hand, given_back, outer = threading.Lock(), threading.Lock(), threading.Lock(), threading.RLock()
        ready, never = threading.Event(), threading.Condition()
        def keep():
            by_hand.acquire()
            given_back.acquire()
            given_back.release()
            with outer, wanted, outer, never:
                ready.set()
                never.wait()
        threading.Thread(target=keep, name="keeper").start()
        ready.wait()
        wanted.acquire()
    """)
    picture = graph_layout.draw(document.decode_result(done.result))
    held = {card.title: sorted(re.findall(r"holds (\S+)", str(card.lines))) for card in picture.cards}
    assert held == {"MainThread": [], "keeper": ["`by_hand`", "`outer`", "`wanted`"]}


def test_locks_that_the_program_calls_alike_are_each_held_once(project):
    done = project.run_source("""
        import threading
        def cross(mine, other, both):
            with mine:
                both.wait()
                other.acquire()
        def main():
            a, b, both = threading.Lock(), threading.Lock(), threading.Barrier(2)
            threading.Thread(target=cross, args=(a, b, both)).start()
            cross(b, a, both)
        main()
    """)
    found = Holdings(WaitGraph(document.decode_result(done.result).evidence)).all()
    assert len({one.lock for one in found}) == 2 and [len(one.waiters) for one in found] == [1, 1]


def test_tasks_that_wait_for_each_other_are_marked_and_not_their_loop(project):
    done = project.run_source("""
        import asyncio
        async def take(first, second):
            async with first:
                await asyncio.sleep(0)
                async with second:
                    pass
        async def main():
            a, b = asyncio.Lock(), asyncio.Lock()
            await asyncio.gather(asyncio.create_task(take(a, b), name="ab"), asyncio.create_task(take(b, a), name="ba"))
        asyncio.run(main())
    """)
    picture = graph_layout.draw(document.decode_result(done.result))
    assert {card.title for card in picture.cards if card.state == "cause"} == {"task ab", "task ba"}


def test_whoever_has_a_slot_of_a_full_pool_is_shown_to_hold_it(project):
    done = project.run_source("""
        import threading
        slots, inside = threading.Semaphore(2), threading.Barrier(3)
        def keep():
            with slots:
                inside.wait()
                threading.Event().wait()
        for name in "ab":
            threading.Thread(target=keep, name=name).start()
        inside.wait()
        slots.acquire()
    """)
    picture = graph_layout.draw(document.decode_result(done.result))
    assert {card.title for card in picture.cards if "holds a slot of Semaphore `slots`" in card.in_full} == {"a", "b"}
    assert len(picture.arrows) == 2


def marked(result):
    return {card.title for card in graph_layout.draw(result).cards if card.state == "cause" or card.is_blamed}


def test_only_threads_that_wait_for_one_object_fold_and_namesakes_stay_apart(project):
    done = project.run_source("""
        import threading
        def wait(event):
            event.wait()
        for event, count in ((threading.Event(), 5), (threading.Event(), 3)):
            for _ in range(count):
                threading.Thread(target=wait, args=(event,), name="worker", daemon=True).start()
        threading.Event().wait()
    """)
    result = document.decode_result(done.result)
    groups, cards = folding.groups(result), graph_layout.draw(result).cards
    assert sorted(group.size for group in groups) == [1, 3, 5]
    assert len({name for group in groups for name in group.names}) == 9
    assert len({card.title for card in cards}) == len(cards) == 3


def test_the_waiters_of_a_lock_include_the_folded_tasks(project):
    done = project.run_source("""
        import asyncio
        async def ask(lock):
            async with lock:
                pass
        async def main():
            many, few = asyncio.Lock(), asyncio.Lock()
            async with many, few:
                await asyncio.gather(*map(ask, [many] * 30 + [few] * 10))
        asyncio.run(main())
    """)
    result = document.decode_result(done.result)
    held = Holdings(WaitGraph(result.evidence))
    assert {one.lock: held.wanted_by(one).split()[0] for one in held.all()} == {"`many`": "30", "`few`": "10"}
    assert sum(group.size for group in folding.groups(result)) == 42


def test_a_dead_task_and_the_one_that_waits_for_it_are_marked_and_not_their_loop(project):
    done = project.run_source("""
        import asyncio
        async def consume(jobs):
            int(await jobs.get())
            jobs.task_done()
        async def main():
            asyncio.current_task().set_name("feeder")
            jobs = asyncio.Queue()
            consumer = asyncio.create_task(consume(jobs), name="eater")
            jobs.put_nowait("two")
            await jobs.join()
        asyncio.run(main())
    """)
    assert {title.split()[1].rstrip(",") for title in marked(document.decode_result(done.result))} == {
        "feeder",
        "eater",
    }


def test_a_threads_lock_is_shown_with_the_task_that_took_it(project):
    done = project.run_source("""
        import asyncio, threading
        lock = threading.Lock()
        async def keep():
            with lock:
                await asyncio.sleep(0)
        async def main():
            await asyncio.gather(*(asyncio.create_task(keep(), name=name) for name in ("first", "second")))
        asyncio.run(main())
    """)
    picture = graph_layout.draw(document.decode_result(done.result))
    assert [card.title for card in picture.cards if "holds" in card.in_full] == ["task first"]
    assert sum("first" in arrow.in_words and "second" in arrow.in_words for arrow in picture.arrows) == 2

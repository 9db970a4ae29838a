"""The picture of a wait-for graph: true to the evidence, bounded, and with no arrow through a card."""

import re
from itertools import combinations, pairwise

import pytest
import sample_reports as samples

from harness.diagnosis.wait_graph import WaitGraph
from harness.reporting import document, graph_layout
from harness.reporting.holdings import Holdings


def overlap(one, other):
    """Of two rectangles, each as left, top, right and bottom. Touching is not overlapping."""
    return one[0] < other[2] and other[0] < one[2] and one[1] < other[3] and other[1] < one[3]


@pytest.mark.parametrize(("processes", "threads"), [(1, 1), (1, 2), (1, 5), (2, 1), (2, 3), (4, 1), (3, 7), (50, 20)])
def test_nothing_overlaps_and_every_thread_is_drawn_or_counted(processes, threads):
    picture = graph_layout.draw(samples.ring(processes, threads))
    cards = [(card.x, card.y, card.x + card.width, card.y + card.height) for card in picture.cards]
    assert len(cards) + picture.threads_left_out == processes * threads and len(cards) <= 28
    assert not any(overlap(*pair) for pair in combinations(cards, 2))
    if not picture.threads_left_out:
        assert len(picture.arrows) == len(cards)
    for arrow in picture.arrows:
        points = [(int(x), int(y)) for x, y in re.findall(r"(\d+) (\d+)", arrow.path)]
        assert all(x <= picture.width and y <= picture.height for x, y in points)
        for a, b in pairwise(points):
            assert not any(overlap((*min(a, b), *max(a, b)), card) for card in cards)
        ends = [
            next(c.title for c in picture.cards if 0 <= x - c.x <= c.width and 0 <= y - c.y <= c.height)
            for x, y in (points[0], points[-1])
        ]
        waiter, holder = (int(name.removeprefix("eater-")) for name in ends)
        assert holder == (waiter + 1) % (processes * threads)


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

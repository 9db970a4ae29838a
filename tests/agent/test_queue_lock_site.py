"""A Queue's lock is said to be taken in the method that holds it, not in the first one that the thread used."""

import pytest

PROGRAM = """
    import os, queue, threading

    inside = threading.Event()

    class Slow(queue.Queue):
        def _get(self):
            inside.set()
            queue.Queue().get()

    def work():
        jobs.put(1)
        jobs.get()

    jobs = Slow()
    threading.Thread(target=work, name="holder", daemon=True).start()
    inside.wait()
    if {forks} and os.fork():
        os.wait()
    jobs.qsize()
"""


@pytest.mark.parametrize("forks", [False, True], ids=["alive", "lost"])
def test_the_holder_is_in_its_second_method(project, forks):
    done = project.run_source(PROGRAM.format(forks=forks))
    assert done.outcome == "hung"
    waits = [thread["wait"] for process in done.result["processes"] for thread in process["threads"]]
    (site,) = [wait["taken_at"] for wait in waits if wait and wait["taken_at"]]
    assert (site["function"], site["source"]) == ("get", "with self.not_empty:")

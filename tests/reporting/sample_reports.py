"""Reports made by hand, for the shapes and sizes that are slow to make by running programs."""

from dataclasses import replace

from harness import Outcome
from harness.comparison import verdicts
from harness.model.evidence import (
    Evidence,
    Failure,
    Fate,
    Fork,
    Frame,
    HeldLock,
    Party,
    Process,
    Thread,
    Wait,
    WaitKind,
)
from harness.model.results import (
    Bisection,
    Cause,
    CauseKind,
    Exploration,
    Installed,
    Matrix,
    Output,
    Report,
    Result,
    Step,
)

AWKWARD = (
    "<img src=x onerror=alert(1)></title></style></pre></details>]]>&amp;'\"\x00\x1b[31m\udc80\u202e|\\|`a``[b](c) @d "
    "**e**%0A,\r::warning::f\n```\n# g\n\n  ::error::h ##[error]i"
)


def fork_hang(target="s.py::it", build="old", word="worker"):
    """`word` goes wherever a program or its author chooses the text."""
    frame = Frame(f"{word}.py", 7, word, word)
    lost = Party(10, 11, word, Fate.LOST, word, (frame,), last_frames=(frame,), lost_in=20)
    parent = Process(10, 1, word, (Thread(10, word, (frame,), wait=Wait(WaitKind.PROCESS, processes=(20,))),))
    stuck = Thread(20, word, (frame,), wait=Wait(WaitKind.LOCK, word, holder=lost, taken_at=frame))
    child = Process(20, 10, word, (stuck,), Fork(word, (frame,), (lost,), held=(HeldLock(word, lost, frame),)))
    return Result(
        target,
        build,
        Outcome.HUNG,
        0.2,
        word,
        Cause(CauseKind.LOCK_HELD_AT_FORK, word, word, frame, (20,)),
        Evidence((parent, child), proven=True, assumptions=(word,), notes=(word,)),
        (Failure(10, word, word, (frame,)),),
        stdout=Output(word),
        stderr=Output(word, 5, word),
        command=word,
        installed=Installed(word, word, (word,), word),
        exploration=Exploration(
            3, summary=word, story=(Step(word, "runs", frame),), replay=word, replay_text=word, disclosures=(word,)
        ),
    )


def race():
    read, write = Frame("bank.py", 8, "add", "seen = self.total"), Frame("bank.py", 9, "add", "self.total = seen + 1")
    story = (
        Step("add-0", "runs", read),
        Step("add-0", "is paused before", write, preempted=True),
        Step("add-1", "runs", write),
        Step("add-1", "forks at", Frame("bank.py", 12, "add", "os.fork()")),
        Step("add-1", "ends", process=1),
        Step("add-0", "runs", write),
    )
    found = Exploration(
        4,
        summary="Found in schedule 4, with 1 preemption.",
        story=story,
        replay="it.replay",
        replay_text='{"switches": [3]}',
        disclosures=("Native code was not interrupted.",),
    )
    return Result("s.py::it", "old", Outcome.FAILED, 0.3, "AssertionError: 1 != 2", exploration=found)


def passed(result, build="new"):
    return Result(result.target, build, Outcome.PASSED, 0.1, command=f"harness run --build {build}")


def compared(buggy_results, fixed=passed):
    results = [one for result in buggy_results for one in (result, fixed(result))]
    comparisons = [
        verdicts.compare(results[n].target, results[n].build, results[n + 1].build, None, results, [n], [n + 1])
        for n in range(0, len(results), 2)
    ]
    return Report(tuple(results), tuple(comparisons))


def of_every_command(word):
    hang = fork_hang(f"{word}::{word}", word, word)
    both = hang, passed(hang)
    return {
        "run": Report((hang, hang, passed(hang, word), replace(passed(hang), outcome=Outcome.ERROR, message=word))),
        "compare": compared([hang], fixed=lambda result: replace(result, outcome=Outcome.ERROR)),
        "matrix": Report(both, matrix=Matrix(("new", word), (word,))),
        "bisect": replace(compared([hang]), bisection=Bisection("fixed", None, (word, "new"), (word,), word)),
    }


def ring(processes, threads):
    """Every thread waits for a lock that the next one holds, each at a line of its own."""
    count = processes * threads

    def thread(n):
        after = (n + 1) % count
        wait = Wait(WaitKind.SHARED_LOCK, f"locks[{after}]", holder=Party(2 + after // threads, 100 + after, "next"))
        return Thread(100 + n, f"eater-{n}", (Frame("ring.py", n + 1, "eat"),), wait=wait)

    tree = [
        Process(2 + p, 2 if p else 1, "", tuple(map(thread, range(p * threads, (p + 1) * threads))))
        for p in range(processes)
    ]
    cause = Cause(CauseKind.LOCK_CYCLE, "They wait for each other.", threads=tuple(range(100, 100 + count)))
    return Result("ring.py", "old", Outcome.HUNG, cause=cause, evidence=Evidence(tuple(tree), proven=True))

"""`harness new`: each template runs as written, and catches a bug of its kind once its marked lines are replaced."""

import re
import shlex
import shutil

import pytest

from harness.scaffolding import KINDS

LIBRARY = """
    import asyncio, os, queue, threading, types

    FIXED = os.environ["VERSION"] == "fixed"

    class Worker:
        def __init__(self):
            self.thread = None
            if FIXED:
                os.register_at_fork(after_in_child=lambda: setattr(self, "thread", None))

        def serve(self):
            for number in iter(self.requests.get, None):
                self.replies.put(number * 2)

        def double(self, number):
            if self.thread is None:
                self.requests, self.replies = queue.Queue(), queue.Queue()
                self.thread = threading.Thread(target=self.serve, daemon=True)
                self.thread.start()
            self.requests.put(number)
            return self.replies.get()

        def finish(self):
            self.requests.put(None)
            self.thread.join()
            self.thread = None if FIXED else self.thread

        def close(self):
            if FIXED:
                self.finish()

    class Bank:
        def __init__(self):
            self.locks, self.issued = [threading.Lock(), threading.Lock()], 0

        def transfer(self, source, target):
            first, second = sorted([source, target]) if FIXED else (source, target)
            with self.locks[first]:
                with self.locks[second]:
                    pass

        def ticket(self):
            with self.locks[0] if FIXED else threading.Lock():
                number = self.issued
                self.issued = number + 1
            return number

    class Pool:
        def __init__(self):
            self.slots = asyncio.Semaphore(1)

        async def query(self):
            await self.slots.acquire()
            await asyncio.sleep(0.01) if not FIXED else None
            try:
                await asyncio.sleep(0.01)
            finally:
                self.slots.release()

    def claim(folder):
        if not os.path.exists(f"{folder}/owner"):
            try:
                return bool(open(f"{folder}/owner", "x" if FIXED else "w"))
            except FileExistsError:
                pass
        return False

    Settings = threading.local if FIXED else types.SimpleNamespace
"""
BUILDS = "".join(f'[tool.harness.builds.{name}]\nenv = {{ VERSION = "{name}" }}\n' for name in ("buggy", "fixed"))
# What a user puts at the marked lines after the import, and the outcome and the cause on the buggy build.
EXAMPLES = {
    "fork": (["subject = lib.Worker()", "return subject.double(2)"], "hung", "lost_at_fork"),
    "reuse": (["subject = lib.Worker()", "return subject.double(2), subject.finish()"], "hung", "worker_exited"),
    "deadlock": (["subject = lib.Bank()", "subject.transfer(0, 1)", "subject.transfer(1, 0)"], "hung", "lock_cycle"),
    "thread-local": (["subject = lib.Settings()", "return vars(subject).get('a')", "subject.a = 1"], "failed", None),
    "race": (["subject = lib.Bank()", "return subject.ticket()", "assert len(set(results)) == 2"], "failed", None),
    "processes": (["return lib.claim(folder)", "assert sum(results) == 1"], "failed", None),
    "asyncio": (["subject = lib.Pool()", "await subject.query()", "pass"], "hung", "worker_exited"),
    "linearizable": (
        ["lib.Bank,", "lib.Bank.ticket,", "lib.Bank.ticket,", "then=lambda bank: bank.issued,"],
        "failed",
        None,
    ),
    "leak": (["subject = lib.Worker()", "subject.double(2)", "subject.close()"], "leaked", None),
}
EXAMPLES["native"] = EXAMPLES["race"]
FEWER = dict.fromkeys(["native", "processes"], ("--explore", "60"))  # These cannot be exhausted.
NEEDS_GCC = pytest.mark.skipif(not shutil.which("gcc"), reason="it needs gcc")
EACH_KIND = [pytest.param(kind, marks=[NEEDS_GCC] if kind == "native" else []) for kind in KINDS]


def next_command(done):
    assert done.status == 0
    return shlex.split(re.search(r"Next: +harness (.*)", done.out)[1])


@pytest.mark.parametrize("kind", EACH_KIND)
def test_a_template_passes_as_written(project, kind):
    command = next_command(project.harness("new", "my-bug", "--kind", kind))
    assert project.harness(command[0], *FEWER.get(kind, ()), *command[1:]).outcome == "passed"


@pytest.mark.parametrize("kind", EACH_KIND)
def test_a_template_catches_a_bug_of_its_kind(project, kind):
    project.write("lib.py", LIBRARY)
    project.write("pyproject.toml", BUILDS)
    command = next_command(project.harness("new", "it", "--kind", kind, "--buggy", "buggy", "--fixed", "fixed"))
    (lines, outcome, cause), path = EXAMPLES[kind], project.folder / "scenarios" / "it.py"
    mine = iter(["import lib", *lines])
    path.write_text(re.sub(r"\S.*# REPLACE.*", lambda _: next(mine), path.read_text()))
    done = project.harness(*command, *FEWER.get(kind, ()))
    buggy = done.report["results"][0]
    assert (done.verdicts, buggy["outcome"], (buggy["cause"] or {}).get("kind")) == (["fixed"], outcome, cause)


def test_it_never_overwrites(project):
    path = project.folder / project.write("scenarios/it.py", "mine")
    (project.folder / "link.py").symlink_to("elsewhere.py")
    assert [project.harness("new", name).status for name in ("it", "link.py")] == [2, 2]
    assert path.read_text() == "mine" and not (project.folder / "elsewhere.py").exists()


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["1st"], "cannot name"),
        (["in_threads"], "would hide"),
        (["json", "--kind", "fork"], "would hide"),
        (["it", "--kind", "frok"], "'fork'"),
        (["it", "--buggy", "current"], "go together"),
        (["it", "--buggy", "loguru==1", "--fixed", "current"], "pip:loguru==1"),
        (["it", "--buggy", "python3.6", "--fixed", "current"], "plain script"),
        (["it", "--from", "absent.py"], "cannot be read"),
        (["it", "--from", "old.py"], "does not compile"),
        (["it", "--from", "old.py", "--kind", "fork"], "Drop --kind"),
        (["old.py/it"], "cannot be written"),
    ],
)
def test_wrong_usage_is_explained_and_writes_nothing(project, words, said):
    project.write("old.py", "print 'hello'")
    done = project.harness("new", *words)
    assert done.status == 2 and said in done.err
    assert [path.name for path in project.folder.iterdir()] == ["old.py"]

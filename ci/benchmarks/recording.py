"""What `--native` costs a plain run, in loops of nothing but the calls that it records."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from .measuring import HARNESS, Figure, in_turns, run

_LIBRARY = """\
#include <pthread.h>
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static void *nothing(void *unused) { return unused; }
void lock(int count) { while (count--) pthread_mutex_lock(&mutex), pthread_mutex_unlock(&mutex); }
void notify(int count) { while (count--) pthread_cond_signal(&changed); }
void start(int count) {
    for (pthread_t thread; count--; pthread_join(thread, 0)) pthread_create(&thread, 0, nothing, 0);
}
"""
# It prints the nanoseconds of one round, in the fastest of ten batches.
_TIMED = """\
import ctypes, sys, timeit
library, count = ctypes.CDLL("./loops.so"), int(sys.argv[2])
library.start(1)  # The C library takes short cuts until there has been a second thread.
print(min(timeit.repeat(lambda: getattr(library, sys.argv[1])(count), number=1, repeat=10)) / count * 1e9)
"""
_LOOPS = [
    ("a mutex, taken and released", "lock", 100_000),
    ("a notification", "notify", 100_000),
    ("a thread, started and joined", "start", 200),
]


def _nanoseconds(folder: Path, function: str, count: int, *options: str) -> float:
    return float(run(*HARNESS, "run", *options, "work.py", function, str(count), folder=folder).splitlines()[0])


def measure(folder: Path) -> Iterator[Figure]:
    (folder / "loops.c").write_text(_LIBRARY)
    (folder / "work.py").write_text(_TIMED)
    run("gcc", "-O2", "-shared", "-fPIC", "-pthread", "loops.c", "-o", "loops.so", folder=folder)
    for what, function, count in _LOOPS:
        plain = partial(_nanoseconds, folder, function, count)
        recorded, bare = in_turns(3, partial(plain, "--native"), plain, summary=min)
        yield Figure(f"{what}: more with --native", recorded - bare, "ns", detail=f"{bare:.0f} ns without")

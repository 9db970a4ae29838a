/* Put a thread's operations to the explorer's scheduler, which is written in Python. All policy is there. */
#pragma once
#include "common.h"

/* `cpython/preloaded.py` has the same numbers. */
enum question {
    LOCKS, UNLOCKS, AWAITS, SIGNALS, POSTS, TAKES, MEETS, JOINS, /* a step, before the operation */
    ACCESSES,      /* the same, before an instruction that the scheduler has marked */
    STARTS, HAS_STARTED, HAS_NOT_STARTED, BEGINS, ENDS,
    WAITS,         /* until a word of memory no longer has a value */
    TAKES_THE_GIL, /* for a library, or while a parked thread has it */
    SLEEPS,        /* The answer is GO_ON and the nanoseconds that are left. */
    YIELDS, READS_THE_CLOCK,
    SPINS,         /* A nudge has found it so. */
    WAKES,         /* the waiters on a word, or a thread. The answer is GO_ON and their number. */
};
enum answer { NOT_CONTROLLED, GO_ON, TIMED_OUT, WAKE_UP /* for no reason, as a condition may */ };

#define FOR_EVER (-1)

struct call {
    const void *caller;
    const void *object;
    uint32_t value;
    int64_t nanoseconds;
};

extern PER_THREAD bool is_foreign; /* A library has started this thread while no scheduler was there. */

bool is_controlled(void); /* Some thread of this process may be. */
long control_ask(enum question question, struct call call);
bool control_step(enum question question, const void *caller, const void *object);
enum answer control_wait(const void *caller, const uint32_t *word, uint32_t value, int64_t nanoseconds);
long control_wake(const void *object); /* Return how many threads have waited. Their hooks look again. */
bool holds_the_gil(void);
bool is_attached_without_a_gil(void); /* Nobody can stop the world while such a thread is in native code. */

/* A lock's or a semaphore's waiters wait for its count of releases to change, so a release needs no call of Python. */
uint32_t *releases_of(const void *object);
void count_a_release(const void *object);

void control_before_a_mutex_of_the_interpreter(const void *caller);

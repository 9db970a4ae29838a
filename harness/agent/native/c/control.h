/* Put a thread's operations to the explorer's scheduler, which is written in Python. All policy is there. */
#pragma once
#include "common.h"

/* `native/library.py` has the same numbers. */
enum question {
    LOCKS, UNLOCKS, AWAITS, SIGNALS, POSTS, TAKES, MEETS, JOINS, /* a step, before the operation */
    STARTS, HAS_STARTED, HAS_NOT_STARTED, BEGINS, ENDS,
    WAITS,         /* until a word of memory no longer has a value */
    WAITS_FOR_GIL, /* which a parked thread has */
    SLEEPS, YIELDS,
    IS_SPLIT,      /* the instruction that the scheduler has asked for has come */
};
enum answer { NOT_CONTROLLED, GO_ON, TIMED_OUT, WAKE_UP /* for no reason, as a condition may */ };

#define FOR_EVER (-1.0)

struct call {
    const void *caller;
    const void *object;
    uint32_t value;
    double seconds;
};

bool is_controlled(void); /* Some thread of this process may be. */
long control_ask(enum question question, struct call call);
bool control_step(enum question question, const void *caller, const void *object);
enum answer control_wait(const void *caller, const uint32_t *word, uint32_t value, double seconds);
double seconds_until(clockid_t clock, const struct timespec *deadline); /* FOR_EVER if there is none */
bool holds_the_gil(void);

/* A lock's or a semaphore's waiters wait for its count of releases to change, so a release needs no call of Python. */
uint32_t *releases_of(const void *object);
void count_a_release(const void *object);

void control_before_taking_the_gil(void);
void control_after_a_wait_for_the_gil(void);

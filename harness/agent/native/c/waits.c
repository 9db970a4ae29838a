/* Hooks for futexes, barriers and `sched_yield`. */
#include <linux/futex.h>
#include <sched.h>
#include <stdarg.h>

#include "clocks.h"
#include "control.h"
#include "record.h"

static int64_t nanoseconds_of_a_futex(int operation, const struct timespec *limit) {
    if (limit && (operation & FUTEX_CMD_MASK) == FUTEX_WAIT) return nanoseconds_of(limit);
    return nanoseconds_until(operation & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC, limit);
}

/* The scheduler watches the word too, because a wake-up may come from code that makes its system calls inline. */
static long wait_on_a_futex(long *arguments, const void *caller) {
    uint32_t *word = (uint32_t *)arguments[0], value = (uint32_t)arguments[2];
    enum answer answer = control_step(MEETS, caller, word) ? GO_ON : NOT_CONTROLLED;
    record_waiting(FUTEX, word);
    if (answer == GO_ON) read_the_object(word);
    if (answer == GO_ON && __atomic_load_n(word, __ATOMIC_ACQUIRE) == value)
        answer = control_wait(caller, word, value, nanoseconds_of_a_futex((int)arguments[1], (void *)arguments[3]));
    long status = answer == TIMED_OUT ? -1 : 0;
    if (answer == TIMED_OUT) errno = ETIMEDOUT;
    if (answer == NOT_CONTROLLED)
        status = REAL(syscall)(SYS_futex, word, arguments[1], value, arguments[3], arguments[4], arguments[5]);
    record_waited();
    return status;
}

__attribute__((no_sanitize_address)) /* It cannot know how many arguments there are. */
EXPORT long syscall(long number, ...) {
    long arguments[6];
    va_list given;
    va_start(given, number);
    for (int at = 0; at < 6; at++) arguments[at] = va_arg(given, long);
    va_end(given);
    int command = number == SYS_futex && arguments[0] && is_followed(CALLER) ? arguments[1] & FUTEX_CMD_MASK : -1;
    if (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) return wait_on_a_futex(arguments, CALLER);
    long woken = 0;
    if (command >= 0) {
        control_step(SIGNALS, CALLER, (void *)arguments[0]);
        record_signalled(FUTEX, (void *)arguments[0], CALLER);
        woken = control_wake((void *)arguments[0]);
    }
    long status = REAL(syscall)(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
    return woken && !status && (int)arguments[2] > 0 ? (woken < (int)arguments[2] ? woken : (int)arguments[2]) : status;
}

/* Its wait stays real, and the scheduler finds the thread in the kernel. */
EXPORT int pthread_barrier_wait(pthread_barrier_t *barrier) {
    if (!is_followed(CALLER)) return REAL(pthread_barrier_wait)(barrier);
    control_step(MEETS, CALLER, barrier);
    record_waiting(BARRIER, barrier);
    int result = REAL(pthread_barrier_wait)(barrier);
    record_waited();
    control_step(MEETS, CALLER, barrier);
    return result;
}

EXPORT int sched_yield(void) {
    return is_followed(CALLER) && control_step(YIELDS, CALLER, NULL) ? 0 : REAL(sched_yield)();
}

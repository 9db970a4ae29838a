/* Hooks for condition variables.
 *
 * A real wait cannot be tried, as a lock can. So under the scheduler a waiter stands in a list of ours, and each signal
 * goes to that list first.
 */
#include <linux/futex.h>
#include <sched.h>

#include "clocks.h"
#include "control.h"
#include "locks.h"
#include "record.h"
#include "stalls.h"

struct waiter {
    pthread_cond_t *condition;
    pthread_mutex_t *mutex;
    const void *caller;
    uint32_t is_woken;
    struct waiter *next;
};

static struct waiter *waiters; /* the oldest first */
static bool is_list_locked;

static void lock_the_list(void) {
    while (__atomic_test_and_set(&is_list_locked, __ATOMIC_ACQUIRE)) REAL(sched_yield)();
}

static void unlock_the_list(void) { __atomic_clear(&is_list_locked, __ATOMIC_RELEASE); }

/* The waiters lie on the stacks of threads that a child does not have, and it will use those stacks again. */
static void forget_the_waiters(void) {
    waiters = NULL;
    unlock_the_list();
}

__attribute__((constructor)) static void install(void) { pthread_atfork(NULL, NULL, forget_the_waiters); }

static void enter(struct waiter *waiter) {
    lock_the_list();
    struct waiter **end = &waiters;
    while (*end) end = &(*end)->next;
    __atomic_store_n(end, waiter, __ATOMIC_RELEASE);
    unlock_the_list();
}

/* Return whether it was woken. */
static bool leave(struct waiter *waiter) {
    lock_the_list();
    struct waiter **link = &waiters;
    while (*link && *link != waiter) link = &(*link)->next;
    if (*link) __atomic_store_n(link, waiter->next, __ATOMIC_RELEASE);
    unlock_the_list();
    return waiter->is_woken;
}

/* Return whether one was woken. */
static bool wake(pthread_cond_t *condition, bool wakes_all) {
    bool has_woken = false;
    if (!__atomic_load_n(&waiters, __ATOMIC_ACQUIRE)) return false;
    lock_the_list();
    for (struct waiter *waiter = waiters; waiter && (wakes_all || !has_woken); waiter = waiter->next) {
        if (waiter->condition != condition || waiter->is_woken) continue;
        __atomic_store_n(&waiter->is_woken, 1, __ATOMIC_RELEASE);
        REAL(syscall)(SYS_futex, &waiter->is_woken, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
        has_woken = true;
    }
    unlock_the_list();
    return has_woken;
}

static void wait_in_the_kernel(struct waiter *waiter, clockid_t clock, const struct timespec *deadline) {
    int operation = FUTEX_WAIT_BITSET_PRIVATE | (clock == CLOCK_REALTIME ? FUTEX_CLOCK_REALTIME : 0);
    int cancel_type;
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &cancel_type);
    while (!__atomic_load_n(&waiter->is_woken, __ATOMIC_ACQUIRE)) {
        long status = REAL(syscall)(SYS_futex, &waiter->is_woken, operation, 0, deadline, NULL, FUTEX_BITSET_MATCH_ANY);
        if (status && errno != EINTR && errno != EAGAIN) break;
    }
    pthread_setcanceltype(cancel_type, NULL);
}

/* A thread that is cancelled has the mutex again before its own clean-up runs. */
static void on_cancelled(void *given) {
    struct waiter *waiter = given;
    if (leave(waiter)) pthread_cond_signal(waiter->condition);
    record_waited();
    locks_take(MUTEX, waiter->mutex, CLOCK_REALTIME, NULL, waiter->caller);
}

static void wait_until_woken(struct waiter *waiter, clockid_t clock, const struct timespec *deadline) {
    enum answer answer = GO_ON;
    pthread_cleanup_push(on_cancelled, waiter);
    while (answer == GO_ON && !__atomic_load_n(&waiter->is_woken, __ATOMIC_ACQUIRE)) {
        pthread_testcancel();
        answer = control_wait(waiter->caller, &waiter->is_woken, 0, nanoseconds_until(clock, deadline));
    }
    if (answer == NOT_CONTROLLED) wait_in_the_kernel(waiter, clock, deadline);
    pthread_cleanup_pop(false);
}

static int wait_in_turn(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                        const struct timespec *deadline, const void *caller, enum answer answer) {
    struct waiter waiter = {condition, mutex, caller, 0, NULL};
    int saved_errno = errno;
    enter(&waiter);
    int error = REAL(pthread_mutex_unlock)(mutex);
    count_a_release(mutex);
    if (!error && answer != WAKE_UP) wait_until_woken(&waiter, clock, deadline);
    bool is_in_time = leave(&waiter) || answer == WAKE_UP || !deadline;
    errno = saved_errno;
    if (error) return error;
    record_waited();
    error = locks_take(MUTEX, mutex, CLOCK_REALTIME, NULL, caller);
    return error || is_in_time ? error : ETIMEDOUT;
}

/* Only glibc's layout is known. With any other, the wait stays real. */
static bool can_be_imitated(const pthread_cond_t *condition, clockid_t *clock) {
#if __GLIBC_PREREQ(2, 25)
    read_the_object(condition);
    if (*clock < 0) *clock = condition->__data.__wrefs & 2 ? CLOCK_MONOTONIC : CLOCK_REALTIME;
    return !(condition->__data.__wrefs & 1); /* shared with other processes */
#else
    (void)condition, (void)clock;
    return false;
#endif
}

/* A `clock` below 0 stands for the condition's own. */
static int wait_for_real(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                         const struct timespec *deadline) {
#if __GLIBC_PREREQ(2, 30)
    if (clock >= 0) return REAL(pthread_cond_clockwait)(condition, mutex, clock, deadline);
#endif
    (void)clock;
    return deadline ? REAL(pthread_cond_timedwait)(condition, mutex, deadline) : REAL(pthread_cond_wait)(condition, mutex);
}

static int wait_on(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock, const struct timespec *deadline,
                   const void *caller) {
    if (!is_followed(caller)) return wait_for_real(condition, mutex, clock, deadline);
    enum answer answer = (enum answer)control_ask(AWAITS, (struct call){caller, condition, 0, 0});
    clockid_t known_clock = clock;
    if (answer != NOT_CONTROLLED && deadline && (deadline->tv_nsec < 0 || deadline->tv_nsec >= 1000000000)) return EINVAL;
    record_given_up(mutex);
    record_waiting(CONDITION, condition);
    if (answer != NOT_CONTROLLED && can_be_imitated(condition, &known_clock))
        return wait_in_turn(condition, mutex, known_clock, deadline, caller, answer);
    count_a_release(mutex);
    int error = wait_for_real(condition, mutex, clock, deadline);
    record_waited();
    record_taken(MUTEX, mutex);
    return error;
}

EXPORT int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex) {
    return wait_on(condition, mutex, -1, NULL, CALLER);
}

EXPORT int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *deadline) {
    int error = wait_on(condition, mutex, -1, deadline, CALLER);
    if (error == ETIMEDOUT && author_of(CALLER) == INTERPRETER) stalls_after_a_wait_for_the_gil();
    return error;
}

#if __GLIBC_PREREQ(2, 30)
EXPORT int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                                  const struct timespec *deadline) {
    return wait_on(condition, mutex, clock, deadline, CALLER);
}
#endif

static int notify(pthread_cond_t *condition, bool wakes_all, const void *caller) {
    if (is_followed(caller)) {
        control_step(SIGNALS, caller, condition);
        record_signalled(CONDITION, condition, caller);
    }
    int saved_errno = errno, error = 0;
    bool has_woken = author_of(caller) != INTERPRETER && wake(condition, wakes_all);
    errno = saved_errno;
    if (wakes_all) error = REAL(pthread_cond_broadcast)(condition);
    else if (!has_woken) error = REAL(pthread_cond_signal)(condition);
    return error;
}

EXPORT int pthread_cond_signal(pthread_cond_t *condition) { return notify(condition, false, CALLER); }

EXPORT int pthread_cond_broadcast(pthread_cond_t *condition) { return notify(condition, true, CALLER); }

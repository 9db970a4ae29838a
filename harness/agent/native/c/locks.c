/* Hooks for mutexes, read-write locks, spin locks, semaphores and `pthread_once`.
 *
 * They stay the real objects. Under the scheduler a thread takes one only when that needs no waiting, so the scheduler
 * can let go at any moment.
 */
#include "locks.h"

#include <semaphore.h>

#include "clocks.h"
#include "control.h"
#include "record.h"
#include "signals.h"
#include "stalls.h"

static const struct timespec long_ago; /* With this, a lock still gives its errors, which a `trylock` would not. */

/* Another process releases such a one without our knowing. */
static bool is_shared_with_other_processes(enum kind kind, const void *lock) {
    read_the_object(lock);
#ifdef __GLIBC__
    if (kind == MUTEX) return ((const pthread_mutex_t *)lock)->__data.__kind & 128;
    if (kind == READ_LOCK || kind == WRITE_LOCK) return ((const pthread_rwlock_t *)lock)->__data.__shared;
    if (kind == SEMAPHORE) return ((const int *)lock)[2];
#endif
    (void)kind;
    return false;
}

static int error_of(int status) { return status ? errno : 0; }

/* Each of these returns an error number, and ETIMEDOUT if the lock is taken. */
static int try_to_take(enum kind kind, void *lock) {
    int error;
    switch (kind) {
        case MUTEX: return REAL(pthread_mutex_timedlock)(lock, &long_ago);
        case READ_LOCK: return REAL(pthread_rwlock_timedrdlock)(lock, &long_ago);
        case WRITE_LOCK: return REAL(pthread_rwlock_timedwrlock)(lock, &long_ago);
        case SPIN_LOCK: error = REAL(pthread_spin_trylock)(lock); break;
        default: error = error_of(REAL(sem_trywait)(lock));
    }
    return error == EBUSY || error == EAGAIN ? ETIMEDOUT : error;
}

static int take_for_real(enum kind kind, void *lock, clockid_t clock, const struct timespec *deadline) {
    struct timespec by_the_wall;
    if (deadline && (clock != CLOCK_REALTIME || is_controlled())) { /* Older C libraries know no other clock. */
        int64_t left = nanoseconds_until(clock, deadline);
        REAL(clock_gettime)(CLOCK_REALTIME, &by_the_wall);
        by_the_wall = time_of(by_the_wall.tv_sec * SECOND + by_the_wall.tv_nsec + left);
        deadline = &by_the_wall;
    }
    switch (kind) {
        case MUTEX:
            return deadline ? REAL(pthread_mutex_timedlock)(lock, deadline) : REAL(pthread_mutex_lock)(lock);
        case READ_LOCK:
            return deadline ? REAL(pthread_rwlock_timedrdlock)(lock, deadline) : REAL(pthread_rwlock_rdlock)(lock);
        case WRITE_LOCK:
            return deadline ? REAL(pthread_rwlock_timedwrlock)(lock, deadline) : REAL(pthread_rwlock_wrlock)(lock);
        case SPIN_LOCK: return REAL(pthread_spin_lock)(lock);
        default: return error_of(deadline ? REAL(sem_timedwait)(lock, deadline) : REAL(sem_wait)(lock));
    }
}

static int take_in_turn(enum kind kind, void *lock, clockid_t clock, const struct timespec *deadline,
                        const void *caller) {
    enum answer answer = is_shared_with_other_processes(kind, lock) ? NOT_CONTROLLED : GO_ON;
    const volatile unsigned *interruptions = deadline ? &signals_handled : &signals_not_restarted, before = *interruptions;
    while (answer != NOT_CONTROLLED) {
        if (kind == SEMAPHORE) pthread_testcancel();
        uint32_t *releases = releases_of(lock), seen = __atomic_load_n(releases, __ATOMIC_ACQUIRE);
        int error = try_to_take(kind, lock);
        if (error != ETIMEDOUT || answer == TIMED_OUT) return error;
        if (kind == SEMAPHORE && *interruptions != before) return EINTR;
        answer = control_wait(caller, releases, seen, nanoseconds_until(clock, deadline));
    }
    return take_for_real(kind, lock, clock, deadline);
}

static int note_if_taken(enum kind kind, void *lock, int error) {
    if (kind != SEMAPHORE && (!error || error == EOWNERDEAD)) record_taken(kind, lock);
    return error;
}

int locks_take(enum kind kind, void *lock, clockid_t clock, const struct timespec *deadline, const void *caller) {
    if (!is_followed(caller)) return take_for_real(kind, lock, clock, deadline);
    int saved_errno = errno;
    record_waiting(kind, lock);
    bool is_in_turn = control_step(kind == SEMAPHORE ? TAKES : LOCKS, caller, lock);
    int error = is_in_turn ? take_in_turn(kind, lock, clock, deadline, caller) : take_for_real(kind, lock, clock, deadline);
    record_waited();
    errno = saved_errno;
    return note_if_taken(kind, lock, error);
}

#define TRY(name, type, kind)                                   \
    EXPORT int name(type *lock) {                               \
        if (!is_followed(CALLER)) return REAL(name)(lock);      \
        control_step(LOCKS, CALLER, (void *)lock);              \
        return note_if_taken(kind, (void *)lock, REAL(name)(lock)); \
    }

#define RELEASE(name, type)                                     \
    EXPORT int name(type *lock) {                               \
        if (is_followed(CALLER)) {                              \
            control_step(UNLOCKS, CALLER, (void *)lock);        \
            record_given_up((void *)lock);                      \
        } else {                                                \
            record_given_up_unfollowed((void *)lock);           \
        }                                                       \
        int error = REAL(name)(lock);                           \
        if (author_of(CALLER) != INTERPRETER) count_a_release((void *)lock); \
        return error;                                           \
    }

#define TAKE(name, type, kind) \
    EXPORT int name(type *lock) { return locks_take(kind, (void *)lock, CLOCK_REALTIME, NULL, CALLER); }

#define TAKE_IN_TIME(timed, on_a_clock, type, kind)                                       \
    EXPORT int timed(type *lock, const struct timespec *deadline) {                       \
        return locks_take(kind, lock, CLOCK_REALTIME, deadline, CALLER);                  \
    }                                                                                     \
    EXPORT int on_a_clock(type *lock, clockid_t clock, const struct timespec *deadline) { \
        return locks_take(kind, lock, clock, deadline, CALLER);                           \
    }

EXPORT int pthread_mutex_lock(pthread_mutex_t *lock) {
    if (author_of(CALLER) == INTERPRETER) control_before_a_mutex_of_the_interpreter(CALLER);
    return locks_take(MUTEX, lock, CLOCK_REALTIME, NULL, CALLER);
}

TAKE(pthread_rwlock_rdlock, pthread_rwlock_t, READ_LOCK)
TAKE(pthread_rwlock_wrlock, pthread_rwlock_t, WRITE_LOCK)
TAKE(pthread_spin_lock, pthread_spinlock_t, SPIN_LOCK)
TAKE_IN_TIME(pthread_mutex_timedlock, pthread_mutex_clocklock, pthread_mutex_t, MUTEX)
TAKE_IN_TIME(pthread_rwlock_timedrdlock, pthread_rwlock_clockrdlock, pthread_rwlock_t, READ_LOCK)
TAKE_IN_TIME(pthread_rwlock_timedwrlock, pthread_rwlock_clockwrlock, pthread_rwlock_t, WRITE_LOCK)
TRY(pthread_mutex_trylock, pthread_mutex_t, MUTEX)
TRY(pthread_rwlock_tryrdlock, pthread_rwlock_t, READ_LOCK)
TRY(pthread_rwlock_trywrlock, pthread_rwlock_t, WRITE_LOCK)
TRY(pthread_spin_trylock, pthread_spinlock_t, SPIN_LOCK)
RELEASE(pthread_mutex_unlock, pthread_mutex_t)
RELEASE(pthread_rwlock_unlock, pthread_rwlock_t)
RELEASE(pthread_spin_unlock, pthread_spinlock_t)

/* The interpreter's own locks are semaphores, and their waits must stay exactly what they are. */

static int after_a_real_wait(int status, const void *caller) {
    if (status && errno == ETIMEDOUT && author_of(caller) == INTERPRETER) stalls_after_a_wait_for_the_world();
    return status;
}

EXPORT int sem_wait(sem_t *semaphore) {
    if (!is_followed(CALLER)) return REAL(sem_wait)(semaphore);
    return with_errno(locks_take(SEMAPHORE, semaphore, CLOCK_REALTIME, NULL, CALLER));
}

EXPORT int sem_timedwait(sem_t *semaphore, const struct timespec *deadline) {
    if (!is_followed(CALLER)) return after_a_real_wait(REAL(sem_timedwait)(semaphore, deadline), CALLER);
    return with_errno(locks_take(SEMAPHORE, semaphore, CLOCK_REALTIME, deadline, CALLER));
}

EXPORT int sem_trywait(sem_t *semaphore) {
    if (is_followed(CALLER)) control_step(TAKES, CALLER, semaphore);
    return REAL(sem_trywait)(semaphore);
}

#if __GLIBC_PREREQ(2, 30)
EXPORT int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *deadline) {
    if (!is_followed(CALLER)) return after_a_real_wait(REAL(sem_clockwait)(semaphore, clock, deadline), CALLER);
    return with_errno(locks_take(SEMAPHORE, semaphore, clock, deadline, CALLER));
}
#endif

EXPORT int sem_post(sem_t *semaphore) {
    if (is_followed(CALLER)) {
        control_step(POSTS, CALLER, semaphore);
        record_signalled(SEMAPHORE, semaphore, CALLER);
    }
    int status = REAL(sem_post)(semaphore);
    if (author_of(CALLER) != INTERPRETER) count_a_release(semaphore); /* A handler may run on a parked thread. */
    return status;
}

static PER_THREAD struct once {
    pthread_once_t *flag;
    void (*routine)(void);
} current_once;

static void give_up_the_once(struct once *once) { record_given_up(once->flag); }

static void run_the_once(void) {
    __attribute__((cleanup(give_up_the_once))) struct once once = current_once; /* The routine may throw. */
    record_waited();
    record_taken(ONCE, once.flag);
    once.routine();
}

/* It is no switch point. A thread that must wait here does that in the kernel, where the scheduler finds it. */
EXPORT int pthread_once(pthread_once_t *flag, void (*routine)(void)) {
    if (!is_followed(CALLER)) return REAL(pthread_once)(flag, routine);
    current_once = (struct once){flag, routine};
    record_waiting(ONCE, flag);
    int error = REAL(pthread_once)(flag, run_the_once);
    record_waited();
    return error;
}

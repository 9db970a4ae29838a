/* Hooks for conditions, semaphores, barriers and futexes. */
#include <linux/futex.h>
#include <semaphore.h>
#include <stdarg.h>

#include "record.h"

/* The arguments after the parameters are those of the real function. */
#define WAIT_ON_A_CONDITION(name, parameters, ...)                \
    EXPORT int name parameters {                                  \
        if (!is_followed(CALLER)) return REAL(name)(__VA_ARGS__); \
        record_given_up(mutex);                                   \
        record_waiting(CONDITION, condition);                     \
        int error = REAL(name)(__VA_ARGS__);                      \
        record_waited();                                          \
        record_taken(MUTEX, mutex);                               \
        return error;                                             \
    }

#define WAIT(name, parameters, kind, ...)                         \
    EXPORT int name parameters {                                  \
        if (!is_followed(CALLER)) return REAL(name)(__VA_ARGS__); \
        record_waiting(kind, object);                             \
        int status = REAL(name)(__VA_ARGS__);                     \
        record_waited();                                          \
        return status;                                            \
    }

#define SIGNAL(name, type, kind)                                         \
    EXPORT int name(type *object) {                                      \
        if (is_followed(CALLER)) record_signalled(kind, object, CALLER); \
        return REAL(name)(object);                                       \
    }

WAIT_ON_A_CONDITION(pthread_cond_wait, (pthread_cond_t *condition, pthread_mutex_t *mutex), condition, mutex)
WAIT_ON_A_CONDITION(pthread_cond_timedwait,
                    (pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *deadline),
                    condition, mutex, deadline)
WAIT(sem_wait, (sem_t *object), SEMAPHORE, object)
WAIT(sem_timedwait, (sem_t *object, const struct timespec *deadline), SEMAPHORE, object, deadline)
WAIT(pthread_barrier_wait, (pthread_barrier_t *object), BARRIER, object)
#if __GLIBC_PREREQ(2, 30)
WAIT_ON_A_CONDITION(pthread_cond_clockwait,
                    (pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock, const struct timespec *deadline),
                    condition, mutex, clock, deadline)
WAIT(sem_clockwait, (sem_t *object, clockid_t clock, const struct timespec *deadline), SEMAPHORE, object, clock, deadline)
#endif
SIGNAL(pthread_cond_signal, pthread_cond_t, CONDITION)
SIGNAL(pthread_cond_broadcast, pthread_cond_t, CONDITION)
SIGNAL(sem_post, sem_t, SEMAPHORE)

__attribute__((no_sanitize_address)) /* It cannot know how many arguments there are. */
EXPORT long syscall(long number, ...) {
    long arguments[6];
    va_list given;
    va_start(given, number);
    for (int at = 0; at < 6; at++) arguments[at] = va_arg(given, long);
    va_end(given);
    int command = number == SYS_futex && arguments[0] && is_followed(CALLER) ? arguments[1] & FUTEX_CMD_MASK : -1;
    bool is_a_wait = command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET;
    if (is_a_wait) record_waiting(FUTEX, (void *)arguments[0]);
    else if (command >= 0) record_signalled(FUTEX, (void *)arguments[0], CALLER);
    long status = REAL(syscall)(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
    if (is_a_wait) record_waited();
    return status;
}

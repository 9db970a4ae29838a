/* Hooks for mutexes, read-write locks, spin locks and `pthread_once`. */
#include "record.h"

static int note_if_taken(enum kind kind, const void *lock, int error) {
    if (!error || error == EOWNERDEAD) record_taken(kind, lock);
    return error;
}

/* The arguments after the kind are those of the real function, whose first is `lock`. */
#define TAKE(name, parameters, kind, ...)                         \
    EXPORT int name parameters {                                  \
        if (!is_followed(CALLER)) return REAL(name)(__VA_ARGS__); \
        record_waiting(kind, (void *)lock);                       \
        int error = REAL(name)(__VA_ARGS__);                      \
        record_waited();                                          \
        return note_if_taken(kind, (void *)lock, error);          \
    }

#define TAKE_IN_TIME(name, type, kind) TAKE(name, (type *lock, const struct timespec *deadline), kind, lock, deadline)

#define TAKE_ON_A_CLOCK(name, type, kind) \
    TAKE(name, (type *lock, clockid_t clock, const struct timespec *deadline), kind, lock, clock, deadline)

#define TRY(name, type, kind)                                       \
    EXPORT int name(type *lock) {                                   \
        if (!is_followed(CALLER)) return REAL(name)(lock);          \
        return note_if_taken(kind, (void *)lock, REAL(name)(lock)); \
    }

#define RELEASE(name, type)                                     \
    EXPORT int name(type *lock) {                               \
        if (is_followed(CALLER)) record_given_up((void *)lock); \
        else record_given_up_unfollowed((void *)lock);          \
        return REAL(name)(lock);                                \
    }

TAKE(pthread_mutex_lock, (pthread_mutex_t *lock), MUTEX, lock)
TAKE(pthread_rwlock_rdlock, (pthread_rwlock_t *lock), READ_LOCK, lock)
TAKE(pthread_rwlock_wrlock, (pthread_rwlock_t *lock), WRITE_LOCK, lock)
TAKE(pthread_spin_lock, (pthread_spinlock_t *lock), SPIN_LOCK, lock)
TAKE_IN_TIME(pthread_mutex_timedlock, pthread_mutex_t, MUTEX)
TAKE_IN_TIME(pthread_rwlock_timedrdlock, pthread_rwlock_t, READ_LOCK)
TAKE_IN_TIME(pthread_rwlock_timedwrlock, pthread_rwlock_t, WRITE_LOCK)
#if __GLIBC_PREREQ(2, 30)
TAKE_ON_A_CLOCK(pthread_mutex_clocklock, pthread_mutex_t, MUTEX)
TAKE_ON_A_CLOCK(pthread_rwlock_clockrdlock, pthread_rwlock_t, READ_LOCK)
TAKE_ON_A_CLOCK(pthread_rwlock_clockwrlock, pthread_rwlock_t, WRITE_LOCK)
#endif
TRY(pthread_mutex_trylock, pthread_mutex_t, MUTEX)
TRY(pthread_rwlock_tryrdlock, pthread_rwlock_t, READ_LOCK)
TRY(pthread_rwlock_trywrlock, pthread_rwlock_t, WRITE_LOCK)
TRY(pthread_spin_trylock, pthread_spinlock_t, SPIN_LOCK)
RELEASE(pthread_mutex_unlock, pthread_mutex_t)
RELEASE(pthread_rwlock_unlock, pthread_rwlock_t)
RELEASE(pthread_spin_unlock, pthread_spinlock_t)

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

EXPORT int pthread_once(pthread_once_t *flag, void (*routine)(void)) {
    if (!is_followed(CALLER)) return REAL(pthread_once)(flag, routine);
    current_once = (struct once){flag, routine};
    record_waiting(ONCE, flag);
    int error = REAL(pthread_once)(flag, run_the_once);
    record_waited();
    return error;
}

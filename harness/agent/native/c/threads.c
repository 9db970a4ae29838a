/* Hooks for the start, the end, the join and the interruption of a thread. */
#include <limits.h>

#include "control.h"
#include "record.h"
#include "signals.h"

#define LEAST_STACK (96 * 1024) /* The scheduler runs on it. */

struct start {
    void *(*routine)(void *);
    void *argument;
    void *record;
    long ticket; /* by which the scheduler knows it, or NOT_CONTROLLED */
};

static pthread_key_t end_key; /* Its destructor runs however the thread ends, and after those of C++. */

/* It lets the destructors of other keys go first. The very last round is a sanitizer's. */
static void on_end(void *round) {
    if ((uintptr_t)round < PTHREAD_DESTRUCTOR_ITERATIONS - 1 && !pthread_setspecific(end_key, (char *)round + 1)) return;
    record_ended();
    control_step(ENDS, NULL, NULL);
    is_inside = true;
}

__attribute__((constructor)) static void install(void) { pthread_key_create(&end_key, on_end); }

static void *begin(void *given) {
    struct start start = *(struct start *)given;
    free(given);
    pthread_setspecific(end_key, (void *)1);
    record_begun(start.record);
    signals_unblock_ours(); /* Its attributes may have a mask. */
    is_foreign = start.ticket == NOT_CONTROLLED;
    control_step(BEGINS, (void *)start.routine, (void *)start.ticket);
    void *result = start.routine(start.argument);
    __asm__ volatile(""); /* This frame stays, so that the routine's caller is known. */
    return result;
}

static bool has_room(const pthread_attr_t *attributes) {
    size_t size = LEAST_STACK;
    return !attributes || (!pthread_attr_getstacksize(attributes, &size) && size >= LEAST_STACK);
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*routine)(void *),
                          void *argument) {
    struct start *start = is_followed(CALLER) ? malloc(sizeof *start) : NULL;
    if (!start) return REAL(pthread_create)(thread, attributes, routine, argument);
    long ticket = has_room(attributes) ? control_ask(STARTS, (struct call){CALLER, NULL, 0, 0}) : NOT_CONTROLLED;
    void *record = record_starting(routine);
    *start = (struct start){routine, argument, record, ticket};
    int error = REAL(pthread_create)(thread, attributes, begin, start);
    if (error) {
        free(start);
        record_not_started(record);
    }
    if (ticket != NOT_CONTROLLED) control_step(error ? HAS_NOT_STARTED : HAS_STARTED, CALLER, (void *)ticket);
    return error;
}

EXPORT int pthread_join(pthread_t thread, void **result) {
    if (!is_followed(CALLER)) return REAL(pthread_join)(thread, result);
    record_waiting(THREAD, (void *)thread);
    control_step(JOINS, CALLER, (void *)thread);
    int error = REAL(pthread_join)(thread, result);
    record_waited();
    if (!error) record_joined(thread);
    return error;
}

EXPORT int pthread_cancel(pthread_t thread) {
    int error = REAL(pthread_cancel)(thread);
    if (is_followed(CALLER)) control_wake((void *)thread);
    return error;
}

EXPORT int pthread_kill(pthread_t thread, int number) {
    int error = REAL(pthread_kill)(thread, number);
    if (number && is_followed(CALLER)) control_wake((void *)thread);
    return error;
}

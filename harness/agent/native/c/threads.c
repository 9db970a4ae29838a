/* Hooks for the start and the join of a thread. */
#include "record.h"

struct start {
    void *(*routine)(void *);
    void *argument;
    void *record;
};

static void *begin(void *given) {
    struct start start = *(struct start *)given;
    free(given);
    record_begun(start.record);
    return start.routine(start.argument);
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*routine)(void *),
                          void *argument) {
    struct start *start = is_followed(CALLER) ? malloc(sizeof *start) : NULL;
    if (!start) return REAL(pthread_create)(thread, attributes, routine, argument);
    void *record = record_starting(routine);
    *start = (struct start){routine, argument, record};
    int error = REAL(pthread_create)(thread, attributes, begin, start);
    if (error) {
        free(start);
        record_not_started(record);
    }
    return error;
}

EXPORT int pthread_join(pthread_t thread, void **result) {
    if (!is_followed(CALLER)) return REAL(pthread_join)(thread, result);
    record_waiting(THREAD, (void *)thread);
    int error = REAL(pthread_join)(thread, result);
    record_waited();
    if (!error) record_joined(thread);
    return error;
}

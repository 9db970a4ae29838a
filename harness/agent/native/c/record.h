/* Keep what a diagnosis needs of native threads: who started, ended and joined each, and who holds what.
 *
 * The hooks call these for a library's own calls only. They keep `errno`.
 */
#pragma once
#include "common.h"

void *record_starting(void *(*routine)(void *)); /* on the parent; the result goes to one of the next two */
void record_not_started(void *start);
void record_begun(void *start); /* on the new thread */
void record_ended(void);
void record_joined(pthread_t thread);

void record_waiting(enum kind kind, const void *object); /* It may have to wait. For THREAD, that is a pthread_t. */
void record_waited(void);
void record_taken(enum kind kind, const void *lock);
void record_given_up(const void *lock);
/* A library's callback that ends with a release makes it in the name of its caller, which may be the C library. */
void record_given_up_unfollowed(const void *lock);
void record_signalled(enum kind kind, const void *object, const void *caller);

EXPORT void harness_native_stop_recording(void); /* for good, and in forks too */
